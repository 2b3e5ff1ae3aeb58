"""A whole config as the texts of our two files, with what could not be carried over."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from branchmark.actions.sweep import MAX_VALUES, Grid, distinct_grid
from branchmark.endpoints.templates import compile_prompt
from branchmark.errors import BadInput, validating
from branchmark.formats import printable, shorten
from branchmark.metrics.scoring import unused_name
from branchmark.model.address import looks_like_key
from branchmark.model.chat_template import template_text
from branchmark.model.metric import MetricDef
from branchmark.model.spec import RunSpec
from branchmark.promptfoo.assertions import Assertions
from branchmark.promptfoo.cases import Case, read_cases
from branchmark.promptfoo.losses import Loss, Lost
from branchmark.promptfoo.prompts import Prompt, read_prompts
from branchmark.promptfoo.providers import Pair, Provider, read_pairs
from branchmark.promptfoo.requests import Filled, Template, fill, fit_body, templates
from branchmark.promptfoo.settings import read_settings
from branchmark.promptfoo.source import Source
from branchmark.testsets.rows import TEMPLATED
from branchmark.yaml_text import write_yaml

SPEC_FILE, TESTS_FILE = "eval.yaml", "eval-tests.jsonl"
NAME_WIDTH = 70


@dataclass(frozen=True)
class Conversion:
    files: dict[str, bytes]  # by name; none where nothing is left to run
    tests: int
    runs: int
    losses: list[Loss]
    notes: list[str]
    sources: set[Path]  # the files that were read


def convert(path: Path, metrics: Sequence[str] = ()) -> Conversion:
    """`metrics` score every test, besides its own assertions."""
    source = Source(path)
    settings, prompts = read_settings(source), read_prompts(source)
    pairs = read_pairs(source, prompts)
    assertions = Assertions(source, _providers(pairs), settings.grader)
    (cases, lost), checks = read_cases(source), {}
    for case in cases:
        with source.losses.of("test", case.place):
            checks[id(case)] = _checks(assertions, case, metrics)
    unused = Assertions(source, _providers(pairs), settings.grader)  # so that its judges stay out of the files
    for case in lost:
        with suppress(Lost):  # only to list its assertions too
            unused.checks(case)
    prompts, tests = fill(source, prompts, cases)  # of all cases, so that one list names all that is lost
    tests = [test for test in tests if id(test.case) in checks]
    worded = templates(source, prompts, tests) if tests else {}
    pairs = _runs(source, [(provider, prompt) for provider, prompt in pairs if prompt in prompts], tests)
    source.environment.list_unread(source.losses)
    files = {}
    if pairs and tests:
        for provider in _providers(pairs):
            provider.endpoint |= settings.endpoint
        serial = {"concurrency": 1} if any(test.case.options.get("runSerially") for test in tests) else {}
        rest = {"metrics": list(metrics), "helpers": assertions.helpers, **settings.spec, **serial}
        files = {
            TESTS_FILE: b"".join(_record(test, checks[id(test.case)]) for test in tests),
            SPEC_FILE: _spec_text(source, path, pairs, worded, rest).encode(),
        }
    if read := list(source.environment.read):
        source.notes.append(f"The files hold today's value of {', '.join(read)}.")
    notes = list(dict.fromkeys(source.notes))
    return Conversion(files, len(tests), len(pairs), source.losses.all(), notes, source.folder.read)


def _checks(assertions: Assertions, case: Case, metrics: Sequence[str]) -> list[MetricDef]:
    checks = assertions.checks(case)
    if assertions.left_out:
        case.metadata = case.metadata | {"left_out": ", ".join(assertions.left_out)}
    can_fail = not all(check.report_only for check in checks)
    if assertions.left_out and not (can_fail or set(metrics) - {"answered"}):
        raise Lost(
            "It would have no assertion left, and pass any output. Give a metric other than `answered` (--metric)"
        )
    if not (can_fail or metrics):
        raise Lost("It has no assertion that can fail. Give every test a metric (--metric, such as answered)")
    return checks


def _runs(source: Source, pairs: list[Pair], tests: list[Filled]) -> list[Pair]:
    """Those that can be run."""
    runs: list[Pair] = []
    for provider in _providers(pairs):
        with source.losses.of("provider", provider.place):
            own = [prompt for each, prompt in pairs if each is provider]
            if provider.body is not None:
                fit_body(source, provider, own, tests)
            if len(runs) + len(own) > MAX_VALUES:
                raise Lost(f"A grid holds at most {MAX_VALUES} combinations of a provider and a prompt")
            runs += [(provider, prompt) for prompt in own]
    return runs


def _providers(pairs: list[Pair]) -> list[Provider]:
    return list({id(provider): provider for provider, _ in pairs}.values())


def _record(test: Filled, checks: list[MetricDef]) -> bytes:
    record: dict[str, Any] = {"prompt": test.prompt} if test.prompt else {"test_type": TEMPLATED}
    # A test needs an input, even where the template reads none.
    record["vars"] = test.vars or ({} if test.prompt else {"test": test.case.place})
    plain = {"mode": "json", "exclude_defaults": True, "exclude": {"config"}}
    record["checks"] = [check.model_dump(**plain) | check.config for check in checks]  # type: ignore[arg-type]
    record["metadata"] = test.case.metadata
    return orjson.dumps({key: value for key, value in record.items() if value}, option=orjson.OPT_APPEND_NEWLINE)


def _spec_text(
    source: Source, path: Path, pairs: list[Pair], worded: dict[Prompt, Template], rest: dict[str, Any]
) -> str:
    fields, grid = _layout(pairs, worded)
    fields |= {key: value for key, value in rest.items() if value}
    with validating("The run"):
        RunSpec.model_validate(fields)
    if grid:
        distinct_grid(grid)
    folder = path.resolve().parent.name or "promptfoo"
    suffix = path.stem.removeprefix("promptfooconfig").strip(".-_")
    tests: dict[str, Any] = {"file": TESTS_FILE, "name": _name("-".join(filter(None, (folder, suffix))))}
    # The import keeps a column that a template names as a variable.
    used = set().union(*(compile_prompt(template_text(each)).variables for each in worded.values()))
    used |= set().union(*(provider.config.names for provider, _ in pairs))
    if own := {name: name for name in ("test_type", "vars", "checks", "metadata") if name in used}:
        tests["map"] = own
    comments = [
        *filter(None, [shorten(str(source.config.get("description") or ""), 200)]),
        f"Converted from {path.name}. Run it with: branchmark run -c {SPEC_FILE}",
        *(f"Left out: {loss}" for loss in source.losses.all()),
    ]
    text = "".join(f"# {printable(' '.join(line.split()))}\n" for line in comments)
    text += write_yaml({"tests": tests, **fields, **({"grid": grid} if grid else {})})
    if looks_like_key(text) or any(key in text for key in source.keys if len(key) > 15):
        raise BadInput(f"A prompt or setting holds what looks like an API key, which {SPEC_FILE} may not. Remove it.")
    return text


def _layout(pairs: list[Pair], worded: dict[Prompt, Template]) -> tuple[dict[str, Any], Grid]:
    """What all runs share, and a grid of what they do not."""
    providers, prompts = _providers(pairs), list(dict.fromkeys(prompt for _, prompt in pairs))

    def of_provider(each: Provider) -> dict[str, Any]:
        return {"name": _name(each.name), "endpoint": each.endpoint, **({"params": each.params} if each.params else {})}

    def of_prompt(each: Prompt) -> dict[str, Any]:
        return {"name": _name(each.label or each.raw), "prompt_template": worded[each]}

    if len(pairs) < len(providers) * len(prompts):
        both = [(of_provider(provider), of_prompt(prompt)) for provider, prompt in pairs]
        variants = [one | other | {"name": f"{one['name']} · {other['name']}"} for one, other in both]
        return {}, {"variant": _named_apart(variants)}
    axes = {"provider": _named_apart(map(of_provider, providers)), "prompt": _named_apart(map(of_prompt, prompts))}
    shared = {key: value for each in axes.values() if len(each) == 1 for key, value in each[0].items() if key != "name"}
    return shared, {axis: variants for axis, variants in axes.items() if len(variants) > 1}


def _named_apart(variants: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    named: list[dict[str, Any]] = []
    for variant in variants:
        named.append(variant | {"name": unused_name(variant["name"], {each["name"] for each in named})})
    return named


def _name(label: str) -> str:
    return "".join(filter(str.isprintable, shorten(label, NAME_WIDTH))).strip() or "unnamed"
