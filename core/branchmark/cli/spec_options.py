"""The flags that write a run spec."""

import json
import math
from pathlib import Path
from typing import Any

import click

from branchmark.cli.options import grouped, pairs
from branchmark.errors import BadInput
from branchmark.execution.code_files import from_folder, uses_in
from branchmark.execution.config import is_file, read_text
from branchmark.execution.inherit import TARGETS

option = click.option


answer_options = grouped(
    option("--endpoint", metavar="NAME", help="A stored endpoint, or FILE.py:FUNCTION."),
    option("--url", metavar="BASE_URL", help="An OpenAI-compatible API, such as http://127.0.0.1:8000/v1."),
    option("--api-key-env", metavar="VAR", help="The environment variable that holds the key for --url."),
    option("--output-column", metavar="COL", help="Score this column of the tests, and call no endpoint."),
    option("--transcript-column", metavar="COL", help="Score the chat messages in this column, steps included."),
    option("--logged", multiple=True, metavar="FIELD=COL", help="The column of tool_calls, context, latency or cost."),
    option("--model", metavar="M"),
    option("--system-prompt", metavar="TEXT|@FILE"),
    option("--prompt-template", metavar="TEXT|@FILE", help="Jinja text over `prompt` and the tests' variables."),
    option("--param", "params", multiple=True, metavar="K=V", help="Sent with each request; K=null removes it."),
    option("--setting", "settings", multiple=True, metavar="K=V", help="Recorded and diffed, never sent."),
    option("--stream/--no-stream", default=None, help="Ask for an event stream, and time the first token."),
    option("--simulated-user", metavar="ENDPOINT", help="The stored endpoint that plays the user."),
    option("--simulated-user-model", metavar="M"),
    option("--repeats", type=int, metavar="N", help="Execute each test this many times."),
    option("--behavior", "behaviors", multiple=True, metavar="NAME", help="Only the tests of this behavior."),
    option("--category", "categories", multiple=True, metavar="NAME", help="Only the tests of this category."),
    option("--sample", type=int, metavar="N", help="Only a seeded sample of this many tests."),
    option("--seed", type=int, metavar="N", help="Of the sample.  [default: 0]"),
    option("--all-tests", is_flag=True, help="Drop the filter and sample of the parent or config."),
)


scoring_options = grouped(
    option("--metric", "metrics", multiple=True, metavar="NAME", help="For this run only. Also FILE.py:FUNCTION."),
    option("--metrics-source", type=click.Choice(["custom", "test_set", "behavior"])),
    option("--score-by", metavar="METRIC", help="A graded metric whose mean is the score; '' for the pass rate."),
    option("--skip-unscorable", is_flag=True, default=None, help="Leave out the tests that no metric applies to."),
    option(
        "--reuse/--no-reuse",
        default=None,
        help="Take the parent's outputs where the request is unchanged, or not even its judges' verdicts.",
    ),
    option("--max-cost", type=float, metavar="DOLLARS", help="Stop before spending more, judges included."),
    option("--name", metavar="N"),
    option("--hypothesis", metavar="TEXT", help="What you expect of the change."),
    option("--constraint", is_flag=True, help="The change is required, whatever it does to the score."),
    option("--tag", "tags", multiple=True, metavar="T"),
    option("--sequential", is_flag=True, help="One test at a time, in file order."),
    option("--concurrency", type=int, metavar="N", help="Tests at once.  [default: 16]"),
)


stop_early_option = option(
    "--stop-early/--no-stop-early",
    default=None,
    help="Stop once the run is clearly better or worse than its parent. Several variants race each other instead.",
)


def spec_fields(flags: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """The run spec that the flags write over a config's. It holds only what was given, as the rest is inherited."""
    given = {name: value for name, value in flags.items() if value is not None and value != ()}
    given, fields = from_folder(Path(), given), dict(config)
    for name in (given.get("endpoint", ""), *given.get("metrics", ())):
        if isinstance(name, str) and name.endswith(".py") and is_file(Path(name)):
            raise BadInput(f"Say which function of the file to use: {name}:FUNCTION.")
    if sum(name in given for name in ("url", *TARGETS)) > 1:
        raise BadInput("Give only one of --endpoint, --url, --output-column and --transcript-column.")
    if given.keys() & {"url", "endpoint"}:
        fields = {name: value for name, value in fields.items() if name not in (*TARGETS[1:], "logged")}
    if given.keys() & set(TARGETS):
        fields = {name: value for name, value in fields.items() if name not in TARGETS}
    if "logged" in given:
        given["logged"] = fields.get("logged", {}) | pairs(given["logged"], "--logged")
    if inline := {name: given.pop(name) for name in ("url", "api_key_env") if name in given}:
        mapped = fields.get("endpoint")
        if "url" not in inline and not isinstance(mapped, dict):
            raise BadInput("--api-key-env goes with --url. A stored endpoint has its own key.")
        fields["endpoint"] = (mapped if isinstance(mapped, dict) else {}) | inline
    if "metrics" in given or "metrics_source" in given:
        fields.pop("metrics_source", None)
    for name in given.keys() & {"system_prompt", "prompt_template"}:
        given[name] = text_or_file(given[name])
    for name in given.keys() & {"params", "settings"}:
        own = {
            key: typed_value(text, exact=name == "settings")
            for key, text in pairs(given[name], f"--{name[:-1]}").items()
        }
        given[name] = fields.get(name, {}) | own
    if given.pop("sequential", False) and given.setdefault("concurrency", 1) != 1:
        raise BadInput("Give --sequential or --concurrency, not both.")
    if given.pop("all_tests", False):
        fields |= {"filter": {}, "sample": None}
    if given.get("score_by") == "":
        given["score_by"] = None
    if only := {name: given.pop(name) for name in ("behaviors", "categories") if name in given}:
        given["filter"] = fields.get("filter", {}) | only
    if given.pop("constraint", False):
        given["constraint"] = "constraint"
    _nest(given, "sample", "size", "seed", "seed")
    _nest(given, "simulated_user", "endpoint", "simulated_user_model", "model")
    _nest(given, "hypothesis", "expected", "constraint", "kind")
    return fields | given


def trust_named(fields: dict[str, Any], grid: dict[str, list[Any]]) -> None:
    """The user has named these functions in this command or its config."""
    if uses := uses_in(fields | {"grid": grid}):
        from branchmark.sdk.code_files import trust

        trust(reference for _, reference in uses)


def text_or_file(text: str) -> str:
    """`@FILE` is that file's text, and `@@` a text that begins with `@`."""
    if text.startswith("@@"):
        return text[1:]
    return read_text(Path(text[1:]).expanduser()) if text.startswith("@") else text


def typed_value(text: str, *, exact: bool) -> Any:
    """JSON where it is JSON, else the text. `exact` keeps as text a number that would read otherwise, such as 1.10."""
    try:
        value = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except (ValueError, RecursionError):
        return text
    if isinstance(value, float) and (not math.isfinite(value) or (exact and repr(value) != text)):
        return text
    return text if isinstance(value, int) and abs(value) >= 2**63 else value


def _nest(given: dict[str, Any], name: str, key: str, companion: str, companion_key: str) -> None:
    """Makes one field of a flag and of another that only goes with it."""
    if name in given:
        given[name] = {key: given[name]} | ({companion_key: given.pop(companion)} if companion in given else {})
    elif companion in given:
        raise BadInput(f"--{companion} goes with --{name}.".replace("_", "-"))
