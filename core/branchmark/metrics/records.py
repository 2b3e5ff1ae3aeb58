"""Which field holds the number, where an answer is a JSON object or a few lines of "name: value"."""

import re
from typing import Any

from branchmark.metrics.json_answers import NoValue, answer_json, expected_json
from branchmark.model.base import nested

# The names of an answer's own field, the plainest first
_NAMES = ("finalanswer", "answer", "finalresult", "final", "result", "solution", "total", "value", "output")
_NUMERAL = re.compile(r"[-−$€£ ]*\.?\d[\d,./eE+-]*%?")
_LINE = re.compile(r"([A-Za-z_ ]{1,30}): *(\S+)")
_STATES = re.compile(r"answer(?: is|:)|\\boxed|####", re.IGNORECASE)
_STATES_NUMBER = re.compile(rf"(?:{_STATES.pattern})[^\w\n]{{,9}}\d", re.IGNORECASE)
_OBJECT = re.compile(r"""\{\s*["']""")
_DIGIT = re.compile(r"\d")


def answer_field(text: str) -> str | None:
    """The text of that field, which is empty where several could be meant. None where the answer is no such record."""
    if (record := _json_object(text) or _lines(text)) is None:
        return None
    within: Any = record
    while isinstance(within, dict) and (named := _named(within)):
        name, within = named
        if isinstance(within, dict | list):
            continue
        if "answer" in name:
            return f"Answer: {within}"
        return None if _STATES_NUMBER.search(_OBJECT.split(text, 1)[0]) else str(within)
    if within is record and _STATES.search(text):
        return None
    numbers = {str(value) for value in nested(within) if _is_number(value)}
    return None if not numbers else numbers.pop() if len(numbers) == 1 else ""


def _named(record: dict[str, Any]) -> tuple[str, Any] | None:
    """A word under another name than "answer" is a status, as in "result": "success"."""
    fields = {re.sub(r"[\W_]", "", key).lower(): value for key, value in record.items()}
    found = ((name, fields[name]) for name in _NAMES if name in fields)
    return next(
        ((name, own) for name, own in found if "answer" in name or own is None or _DIGIT.search(str(own))), None
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | str) and _NUMERAL.fullmatch(str(value)) is not None


def _lines(text: str) -> dict[str, Any] | None:
    """Only with a result that is a number: other such lines are read like any text."""
    lines = [_LINE.fullmatch(line.strip()) for line in text.strip().split("\n", 10)] if "esult:" in text else []
    record = {line[1].lower(): line[2] for line in lines if line}
    return record if all(lines) and _is_number(record.get("result")) else None


def _json_object(text: str) -> dict[str, Any] | None:
    """Only one that no digit follows, as it could otherwise be a part of the working."""
    if not ('":' in text or "':" in text) or _DIGIT.search(text, text.rfind("}") + 1):
        return None
    try:
        found = expected_json(text) if text.lstrip().startswith("{'") else answer_json(text)
    except NoValue:
        return None
    return found if isinstance(found, dict) else None
