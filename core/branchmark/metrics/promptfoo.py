"""promptfoo's assertions as a test's own checks. Each gives promptfoo's verdict, or is refused by name."""

import re
from collections.abc import Mapping
from typing import Any

import orjson

from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.metrics.definitions import define
from branchmark.metrics.js_patterns import python_pattern
from branchmark.metrics.judging import as_plain_rubric
from branchmark.model.base import nested
from branchmark.model.metric import MetricDef

Variables = Mapping[str, object]
Equivalent = tuple[str, dict[str, object]]  # a kind, and its fields

RUN_CODE = {"javascript", "python", "ruby", "webhook", "fn", "eval"}
_SHORT_FORMS = {"fn", "eval", "grade"}  # assertions only before a colon
JUDGED = {
    "llm-rubric": "Does the output meet this requirement?",
    "grade": "Does the output meet this requirement?",
    "model-graded-closedqa": "Does the output meet this requirement?",
    "factuality": "Is the output free of any disagreement with this reference? It may say more, or less.",
    "model-graded-factuality": "Is the output free of any disagreement with this reference? It may say more, or less.",
}
# With a threshold, promptfoo's grader must both pass the output and score it high enough.
_SCORED = "Give 0 if the output does not meet this requirement. Otherwise say how well it does, up to 1."
_LISTS = {"contains-any", "icontains-any", "contains-all", "icontains-all"}
SUPPORTED = {
    *("equals", "contains", "icontains", "starts-with", "regex", "is-json", "contains-json", "levenshtein"),
    *("latency", "cost", "word-count", "is-refusal", *_LISTS, *JUDGED),
}
_UNSUPPORTED = re.compile(
    r"answer-relevance|bleu|classifier|(contains|is)-(html|sql|xml)|context-(faithfulness|recall|relevance)"
    r"|conversation-relevance|finish-reason|g-eval|gleu|guardrails|is-valid-[a-z-]+-call|max-score|meteor|moderation"
    r"|perplexity(-score)?|pi|rouge-[nls]|search-rubric|select-best|similar|skill-used|tool-call-f1|trace-[a-z-]+"
    r"|trajectory:[a-z-]+|agent-rubric|assert-set|f-score"
)
_ASSERTION = re.compile(r"(not-)?((?:trajectory:)?[a-z][a-z1-]*)(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_ITEM = re.compile(r'[\s,]*+(?:"((?:\\["\\]|""|[^"])*+)"\s*+(?![^,])|([^",][^,]*+)|\Z)')
VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def check_from_assertion(text: str, variables: Variables | None = None) -> MetricDef:
    """The check for an `__expected` cell."""
    entry = entry_from_assertion(text)
    try:
        return check_from_entry(entry, variables or {})
    except BadInput as error:
        if (text := text.strip()).isalpha():
            raise BadInput(f"{error} To expect the word itself, write equals:{text}") from None
        raise


def entry_from_assertion(text: str) -> dict[str, Any]:
    """An `__expected` cell as an entry of `assert`. Text that names no assertion must equal the output."""
    text = text.strip()
    found = _ASSERTION.fullmatch(text)
    negated, name, limit, rest = found.groups("") if found else ("", "", "", "")
    is_known = name in SUPPORTED or name in RUN_CODE or name in _SHORT_FORMS or _UNSUPPORTED.fullmatch(name)
    if not is_known or (name in _SHORT_FORMS and ":" not in text):
        return {"type": "equals", "value": text}
    value = _items(rest) if name in _LISTS else rest if name.endswith("-json") else rest.strip()
    is_read = name == "llm-rubric" or name not in JUDGED
    threshold = float(limit) if limit and is_read else 0 if name == "levenshtein" else None
    return {"type": negated + name, "value": value, "threshold": threshold}


def check_from_entry(entry: Mapping[str, Any], variables: Variables | None) -> MetricDef:
    """The check for an entry of `assert`, whose value may be of any type. Without `variables` it is no template."""
    kind, threshold = str(entry["type"]), entry.get("threshold")
    _require_supported(kind.removeprefix("not-"))
    if unread := sorted(entry.keys() - {"type", "value", "metric", "threshold"}):
        raise BadInput(f"An assertion's `{unread[0]}` has no counterpart here.")
    if threshold is not None and type(threshold) not in (int, float):
        raise BadInput(f"The `threshold` of the assertion `{kind}` must be a number.")
    if "value" not in entry and kind.endswith("equals"):
        raise BadInput(f"The assertion `{kind}` needs a value.")
    name, value = kind.removeprefix("not-"), entry.get("value")
    if variables is not None:
        value = (
            [_rendered(each, variables) for each in value] if isinstance(value, list) else _rendered(value, variables)
        )
    equivalent, fields = _equivalent(name, value, threshold, negated=name != kind)
    return define(f"check: {kind}", equivalent, **fields)


def _require_supported(name: str) -> None:
    if name in RUN_CODE:
        does = "calls a URL" if name == "webhook" else "runs code"
        raise BadInput(f"The assertion `{name}:` {does}, which a test file may not. Use a Python metric in its place.")
    if name not in SUPPORTED:
        raise BadInput(
            f"The assertion `{shorten(name, 60)}` has no counterpart here. Remove it, and give the test set a metric."
        )


def _rendered(value: Any, variables: Variables) -> Any:
    if not isinstance(value, str):
        return value
    if value.startswith(("file://", "package:")):
        raise BadInput(f"The assertion's value {shorten(value, 60)!r} reads a file, which a test file may not.")
    unknown = [name for name in VARIABLE.findall(value) if name not in variables]
    if unknown or re.search(r"\{[{%#]", VARIABLE.sub("", value)):
        problem = f"there is no column {unknown[0]!r}" if unknown else "only {{ column }} is filled in"
        raise BadInput(f"The assertion's value {shorten(value, 60)!r} is a template, and {problem}.")
    return VARIABLE.sub(lambda found: as_text(variables[found[1]]), value)


def as_text(value: object) -> str:
    """The value as JavaScript would write it."""
    if isinstance(value, dict):
        raise BadInput(f"{shorten(orjson.dumps(value).decode(), 60)} is an object, where promptfoo needs text.")
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _equivalent(name: str, value: Any, threshold: float | None, negated: bool) -> Equivalent:
    if name == "is-refusal":
        return "refusal", {"negate": negated}
    if name in ("is-json", "contains-json"):
        fields: dict[str, object] = {"where": "whole" if name == "is-json" else "object", "negate": negated}
        return ("json_schema", {**fields, "json_schema": _schema(value)}) if value else ("valid_json", fields)
    if name == "equals" and isinstance(value, dict | list | None):
        return "json_schema", {"json_schema": {"const": value}, "negate": negated}
    if name == "equals" and value == "":
        return "regex", {"pattern": r"\A\Z", "negate": negated}
    if negated and name in ("latency", "cost", "levenshtein", "word-count"):
        raise BadInput(f"The assertion `not-{name}` has no counterpart here.")
    if name in ("latency", "cost"):
        if threshold is None:
            raise BadInput(f"The assertion `{name}` needs its limit in brackets, as in {name}(5), or as `threshold`.")
        return name, {"max_seconds": threshold / 1000} if name == "latency" else {"max_dollars": threshold}
    if value in (None, "", []):
        raise BadInput(f"The assertion `{name}` needs a value.")
    if name == "word-count":
        return "length", {"unit": "words", **_word_limits(value)}
    if name in _LISTS:
        return _strings(name, value if isinstance(value, list) else _items(as_text(value)), negated)
    if isinstance(value, dict | list):
        raise BadInput(f"The value of the assertion `{name}` must be text.")
    text = as_text(value)
    if name in JUDGED:
        if threshold and name == "llm-rubric" and not negated and 0 < threshold <= 1:
            scale = {"min_score": 0, "max_score": 1, "threshold": threshold}
            return "numeric_judge", {"rubric": as_plain_rubric(f"{_SCORED}\n\n{text}"), **scale}
        if threshold:
            raise BadInput(f"This `threshold` of the assertion `{name}` has no counterpart: its judge says yes or no.")
        rubric, passing = as_plain_rubric(f"{JUDGED[name]}\n\n{text}"), "no" if negated else "yes"
        return "categorical_judge", {"rubric": rubric, "categories": ["yes", "no"], "passing": [passing]}
    if name == "regex":
        return "regex", {"pattern": text, "javascript": True, "negate": negated}
    if name == "levenshtein":
        edits = 5 if threshold is None else int(threshold)
        return "similarity", {"reference": text, "max_edits": edits, "ignore_case": False, "verbatim": True}
    return _strings(name, [text], negated)


def _strings(name: str, items: list[Any], negated: bool) -> Equivalent:
    strings = list(map(as_text, items))
    if "" in strings:
        raise BadInput(f"The assertion `{name}` has an empty item, which every output holds.")
    where = {"equals": "whole", "starts-with": "start"}.get(name, "anywhere")
    fields = {"strings": strings, "ignore_case": name.startswith("i"), "where": where, "verbatim": True}
    if name.endswith("-all"):
        return "contains_all", {**fields, "negate": negated}
    return "contains_none" if negated else "contains_any", fields


def _word_limits(value: Any) -> dict[str, object]:
    if isinstance(value, dict):
        return {"at_least": value.get("min"), "at_most": value.get("max")}
    return {"at_least": value, "at_most": value}


def _schema(value: Any) -> object:
    """promptfoo takes YAML here, and reads it as draft 7."""
    from branchmark.metrics.schemas import format_checker
    from branchmark.yaml_text import read_yaml

    if isinstance(value, str):
        # A few aliases can stand for gigabytes. Each needs an anchor.
        if re.search(r"(?:^|[\s\[{,:?])&\S", value) and "*" in value:
            raise BadInput("An assertion's schema cannot hold YAML aliases. Use $ref.")
        value = read_yaml(value.encode(), "The assertion's schema")
    if not isinstance(value, dict):
        raise BadInput("An assertion's schema must be an object.")
    parts = [part for part in nested(value) if isinstance(part, dict)]
    for part in parts:
        if part.get("nullable") is True:
            raise BadInput('A schema\'s `nullable` has no counterpart here. Add "null" to its `type`.')
        if isinstance(name := part.get("format"), str) and format_checker(name) is None:
            raise BadInput(f"The schema's format `{shorten(name, 60)}` has no counterpart here.")
    # The newest draft is closest, as promptfoo too reads the keywords beside a `$ref`, but it has lost these two.
    is_older = any("dependencies" in part or isinstance(part.get("items"), list) for part in parts)
    try:
        named = _with_python_patterns({key: part for key, part in value.items() if key != "$schema"})
    except ValueError as error:
        raise BadInput(f"An assertion's schema is refused: {error}.") from None
    return {"$schema": "http://json-schema.org/draft-07/schema#", **named} if is_older else named


def _with_python_patterns(part: Any, key: str = "") -> Any:
    if isinstance(part, str):
        return python_pattern(part, unicode=True) if key == "pattern" else part
    if isinstance(part, list) and key != "enum":
        return list(map(_with_python_patterns, part))
    if not isinstance(part, dict) or key == "const":
        return part
    if key in ("properties", "patternProperties"):  # its keys are no keywords
        named = "pattern" if key == "patternProperties" else ""
        return {_with_python_patterns(name, named): _with_python_patterns(each) for name, each in part.items()}
    return {name: _with_python_patterns(each, name) for name, each in part.items()}


def _items(text: str) -> list[str]:
    """Splits at commas only. In quotes, an item keeps its commas and the space around it."""
    items, at = [], 0
    while at < len(text):
        found = _ITEM.match(text, at)
        if found is None:
            raise BadInput(f"The list {shorten(text, 60)!r} has a quote that does not end its item.")
        if found.lastindex:
            items.append(found[2].strip() if found[2] else re.sub(r'\\(["\\])|"(")', r"\1\2", found[1]))
        at = found.end()
    return items
