"""Which field holds the number, where an answer is a JSON object or a few lines of "name: value"."""

import re
from typing import Any

from branchmark.metrics.json_answers import NoValue, answer_json, expected_json
from branchmark.model.base import nested

# The names of an answer's own field, the plainest first
_NAMES = ("finalanswer", "answer", "finalresult", "result", "solution", "total", "value", "output")
_NUMERAL = re.compile(r"[-−$€£ ]*\.?\d[\d,./eE+-]*%?")
_LINE = re.compile(r"([A-Za-z_ ]{1,30}): *(\S+)")
_DIGIT = re.compile(r"\d")


def answer_field(text: str) -> str | None:
    """The text of that field, which is empty where several could be meant. None where the answer is no such record."""
    if (record := _json_object(text)) is None:
        lines = [_LINE.fullmatch(line.strip()) for line in text.strip().split("\n", 10)] if "esult:" in text else []
        results = [line[2] for line in lines if line and line[1].lower() == "result"]
        return results[-1] if results and all(lines) else None
    fields = {re.sub(r"[\W_]", "", key).lower(): value for key, value in record.items()}
    for name in _NAMES:
        if name in fields and not isinstance(fields[name], dict | list):
            return str(fields[name])
    within = next((fields[name] for name in _NAMES if name in fields), record)
    if within is not record and isinstance(within, dict) and (own := within.keys() & _NAMES):
        within = within[min(own, key=_NAMES.index)]
    numbers = {str(value) for value in nested(within) if _is_number(value)}
    return None if not numbers else numbers.pop() if len(numbers) == 1 else ""


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | str) and _NUMERAL.fullmatch(str(value)) is not None


def _json_object(text: str) -> dict[str, Any] | None:
    """Only one that no digit follows, as it could otherwise be a part of the working."""
    if not ('":' in text or "':" in text) or _DIGIT.search(text, text.rfind("}") + 1):
        return None
    try:
        found = expected_json(text) if text.lstrip().startswith("{'") else answer_json(text)
    except NoValue:
        return None
    return found if isinstance(found, dict) else None
