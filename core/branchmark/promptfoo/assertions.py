"""A test's assertions as its checks, with promptfoo's weights, thresholds and sets."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

import orjson

from branchmark.endpoints.prices import prices_for
from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.metrics.definitions import define
from branchmark.metrics.promptfoo import JUDGED, RUN_CODE, SUPPORTED, as_text, check_from_entry
from branchmark.metrics.scoring import unused_name
from branchmark.model.base import MAX_NAME, nested
from branchmark.model.metric import MetricDef
from branchmark.promptfoo.cases import Case, Placed, placed_assertions
from branchmark.promptfoo.folder import FILE
from branchmark.promptfoo.losses import Lost, as_mapping, as_number, require_known
from branchmark.promptfoo.nunjucks import stringify
from branchmark.promptfoo.parameters import DEFAULTS
from branchmark.promptfoo.providers import DEFAULT_MODEL, Provider, read_provider
from branchmark.promptfoo.source import Source

_KEYS = ("type", "value", "threshold", "weight", "metric", "provider", "description")
_OTHER_VERDICT = {
    **dict.fromkeys(
        ("is-refusal", "not-is-refusal"), "knows other phrases than our `refusal` metric (--metric refusal)"
    ),
    "not-contains-json": "also fails on braces that only read as YAML, which our check would pass",
}
_REFUSED_VALUES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("contains", "icontains"), (bool,)),
    **dict.fromkeys(("starts-with", "regex", "levenshtein"), (bool, int, float)),
}
_JSON_SPACING = re.compile(r"""["\]}]\s*[:,]|[:,]\s*(\\?["\[{]|\\s)|[\[{]\s*["{]|"\s*[\]}]""")


class Assertions:
    """`helpers` gathers the endpoints of the graders. `grader` is the config's own default, if it has one."""

    def __init__(self, source: Source, providers: list[Provider], grader: Any) -> None:
        self._source, self._providers, self._grader = source, providers, grader
        self._judges: dict[bytes, dict[str, Any]] = {}
        self._reads_objects = any(provider.gives_objects for provider in providers)
        self._may_read_objects = self._reads_objects or any(provider.body is not None for provider in providers)
        self.helpers: dict[str, dict[str, Any]] = {}
        self.left_out: list[str] = []  # of the last test

    def checks(self, case: Case) -> list[MetricDef]:
        self.left_out = []
        return self._group(case, case.asserts, case.rest.get("threshold"), "check: threshold") if case.asserts else []

    def _group(self, case: Case, asserts: list[Placed], threshold: float | None, name: str) -> list[MetricDef]:
        """Without a threshold all must pass, so each is a check of its own."""
        if threshold is not None:
            reported: list[MetricDef] = []
            return self._weighted(case, asserts, threshold, name, reported) + reported
        checks: list[MetricDef] = []
        for where, entry in asserts:
            try:
                weight = _weight(entry, where)
                if entry["type"] == "assert-set":
                    checks += self._group(case, *self._set(case, entry, where))
                else:
                    checks.append(self._check(case, entry, where).model_copy(update={"report_only": not weight}))
            except Lost as reason:
                self._source.losses.add("assertion", where, reason)
                self.left_out.append(entry["type"])
        return checks

    def _set(self, case: Case, entry: dict[str, Any], place: str) -> tuple[list[Placed], float | None, str]:
        require_known(entry, ("type", "assert", "threshold", "weight", "metric", "config", "description"))
        threshold = None if entry.get("threshold") is None else as_number(entry["threshold"], f"{place}.threshold")
        asserts = placed_assertions(self._source, entry.get("assert"), place)
        if any(each["type"] == "assert-set" for _, each in asserts):
            raise BadInput(f"{place}: an `assert-set` cannot hold another.")
        return asserts, threshold, self._name(case, entry)

    def _weighted(
        self, case: Case, asserts: list[Placed], threshold: float, name: str, reported: list[MetricDef]
    ) -> list[MetricDef]:
        """All of it or nothing, as the rest would pass more easily. What has no weight goes to `reported`."""
        highest = 1 if any(_weight(entry, where) for where, entry in asserts) else 0
        if threshold > highest:
            raise Lost("No output reaches its `threshold`, which is above 1 or has no assertion with a weight")
        parts: dict[str, dict[str, Any]] = {}
        for where, entry in sorted(asserts, key=lambda each: each[1]["type"] == "assert-set"):  # as promptfoo adds them
            weight = _weight(entry, where)
            if not (weight and threshold > 0):
                own = self._group(case, [(where, entry)], None, name)
                reported += [check.model_copy(update={"report_only": True}) for check in own]
                continue
            try:
                if entry["type"] == "assert-set":  # only its score counts, not its own threshold
                    inner, _, label = self._set(case, entry, where)
                    [check] = self._weighted(case, inner, 1, label, reported)
                elif entry["type"].removeprefix("not-") in JUDGED:
                    raise Lost(f"`{entry['type']}` adds its grader's score, and a judge cannot be weighted")
                else:
                    check = self._check(case, entry, where)
            except Lost as reason:
                raise Lost(f"{str(reason).rstrip('.')}. A `threshold` needs every assertion") from None
            parts[unused_name(check.name, set(parts))] = {"kind": check.kind, "weight": weight, **check.config}
        return [define(name, "weighted", checks=parts, threshold=threshold)] if parts else []

    def _check(self, case: Case, entry: dict[str, Any], place: str) -> MetricDef:
        kind = entry["type"].removeprefix("not-")
        if kind in RUN_CODE:
            raise Lost(f"`{kind}` runs code. Write it as a Python metric (--metric FILE.py:FUNCTION)")
        if kind not in SUPPORTED:
            raise Lost(f"`{shorten(kind, 60)}` has no counterpart")
        if why := _OTHER_VERDICT.get(entry["type"]):
            raise Lost(f"`{entry['type']}` {why}")
        require_known(entry, _KEYS)
        judge = self._judged(case, entry, place) if kind in JUDGED else {}
        given = {key: entry[key] for key in ("type", "value", "threshold") if key in entry}
        if "value" in given:
            given["value"] = self._value(given["value"], case)
        if kind in JUDGED and isinstance(given.get("value"), dict | list):
            given["value"] = stringify(given["value"])
        if type(given.get("value")) in _REFUSED_VALUES.get(kind, ()):
            raise Lost(f"promptfoo fails every output, as the value of `{kind}` is no text. Put it in quotes")
        self._require_same_input(kind, given.get("value"))
        try:
            check = _defined(orjson.dumps(given))
        except BadInput as error:
            raise Lost(error) from None
        return check.model_copy(update={"name": self._name(case, entry), "config": check.config | judge})

    def _name(self, case: Case, entry: dict[str, Any]) -> str:
        name = self._source.nunjucks.render(as_text(entry.get("metric")), case.vars)
        return "".join(filter(str.isprintable, shorten(name, MAX_NAME - 10))).strip() or f"check: {entry['type']}"

    def _value(self, value: Any, case: Case, within_list: bool = False) -> Any:
        if isinstance(value, list) and not within_list:
            return [self._value(each, case, True) for each in value]
        if not isinstance(value, str):
            return value
        if not value.startswith((FILE, "package:")):
            return self._source.nunjucks.render(value, case.vars)
        self._source.find(value)  # refuses code
        content = self._source.folder.loaded(self._source.fixed(value))
        return content.strip() if isinstance(content, str) else content

    def _require_same_input(self, kind: str, value: Any) -> None:
        if kind == "cost":
            for provider in self._providers:
                if not prices_for(provider.config, None, provider.params):
                    raise Lost(f"`cost` needs the prices of {provider.name}. Give it `inputCost` and `outputCost`")
        reads_text = not (kind in JUDGED or kind.endswith("-json") or isinstance(value, dict))
        texts = (each for each in nested(value) if isinstance(each, str))
        is_spaced = self._may_read_objects and reads_text and any(map(_JSON_SPACING.search, texts))
        if is_spaced or (self._reads_objects and kind == "word-count"):
            raise Lost(f"`{kind}` depends on the spaces in JSON, which promptfoo takes out of this provider's output")

    def _judged(self, case: Case, entry: dict[str, Any], place: str) -> dict[str, Any]:
        require_known(case.options, case.options.keys() - {"rubricPrompt", "factuality"}, "options.")
        return self._judge(entry.get("provider") or case.options.get("provider") or self._grader, place)

    def _judge(self, grader: Any, place: str) -> dict[str, Any]:
        """The fields of a judge metric that asks this grader."""
        key = orjson.dumps(grader)
        if key not in self._judges:
            if isinstance(grader, dict) and grader.keys() & {"text", "embedding"}:
                grader = as_mapping(grader, place).get("text")
            provider = read_provider(self._source, grader, f"the grader of {place}") if grader else self._usual_grader()
            if provider.body is not None:
                raise Lost("Its grader is an HTTP provider, which has no counterpart")
            known = (name for name, endpoint in self.helpers.items() if endpoint == provider.endpoint)
            name = next(known, f"judge-{len(self.helpers) + 1}" if self.helpers else "judge")
            self.helpers[name] = provider.endpoint
            is_plain = provider.params.items() <= DEFAULTS.items()
            self._judges[key] = ({} if name == "judge" else {"endpoint": name}) | (
                {} if is_plain else {"params": provider.params}
            )
        return self._judges[key]

    def _usual_grader(self) -> Provider:
        """promptfoo picks one by the keys that it finds, OpenAI's first. The providers tell which those are."""
        models = [each for each in self._providers if each.body is None]
        if models and not any(each.endpoint.get("api_key_env") == "OPENAI_API_KEY" for each in models):
            provider = replace(models[0], params={})
        else:
            provider = read_provider(self._source, f"openai:chat:{DEFAULT_MODEL}", "the grader")
        where = f"{provider.endpoint['model']} at {provider.config.host}"
        self._source.notes.append(f"The config names no grader, so the judge is {where}. It is under `helpers`.")
        return provider


@lru_cache(maxsize=1024)
def _defined(entry: bytes) -> MetricDef:
    return check_from_entry(orjson.loads(entry), None)


def _weight(entry: dict[str, Any], place: str) -> float:
    weight = 1 if entry.get("weight") is None else as_number(entry["weight"], f"{place}.weight")
    if weight < 0:
        raise Lost("A negative `weight` has no counterpart")
    return weight
