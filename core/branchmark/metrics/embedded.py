"""Finding JSON in the middle of prose."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from branchmark.metrics.base import MetricError

MAX_FALSE_STARTS = 1000

# What an object or array looks like at its start, which braces in prose and code rarely do
_START = re.compile(r'\{\s*["}]|\[\s*(?:["\[\]{\d-]|true|false|null)')
OBJECT_START = re.compile(r'\{\s*["}]')
_FENCED = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL | re.IGNORECASE)


class Embedded(NamedTuple):
    value: Any
    start: int
    end: int


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


STRICT = json.JSONDecoder(parse_constant=_no_constant)
_WITH_LINE_BREAKS = json.JSONDecoder(parse_constant=_no_constant, strict=False)


def embedded_json(text: str, *, line_breaks: bool = False, arrays: bool = True) -> Iterator[Embedded]:
    """Each outermost object and array, in order. `line_breaks` lets strings hold them unescaped."""
    decoder, at, false_starts = _WITH_LINE_BREAKS if line_breaks else STRICT, 0, 0
    while start := (_START if arrays else OBJECT_START).search(text, at):
        try:
            value, at = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            # Go on from the fault, so that a whole part of a broken value does not pass for the value.
            fault = getattr(error, "pos", None)
            at = max(fault or 0, start.start() + 1)
            false_starts += 20 if fault is None else 1  # without a place to go on from, the same text is read again
            if false_starts > MAX_FALSE_STARTS:
                raise MetricError("The text has too many broken pieces of JSON to search.") from None
        else:
            yield Embedded(value, start.start(), at)


def unfenced(text: str) -> str:
    """What is inside the code fence, if the text is just one."""
    fenced = _FENCED.fullmatch(text.strip())
    return fenced[1] if fenced else text
