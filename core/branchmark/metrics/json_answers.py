"""The one JSON value that an answer gives, or that a test expects."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Self

from branchmark.metrics.base import MetricError, quoted
from branchmark.metrics.call_matching import difference
from branchmark.metrics.embedded import OBJECT_START, STRICT, embedded_json, unfenced
from branchmark.model.literals import python_literal

# The start of an object as JSON, Python or JavaScript writes it, or more keys after an object that closed too early.
_LOOSE_OBJECT = re.compile(r"""\{\s*(?:["'}]|\w+\s*:\s)|\A\s*,\s*"[^"]*"\s*:""")


class NoValue(Exception):
    """Says, as a sentence, why there is no value to score. The answer then fails."""


class _WrittenFloat(float):
    """Its text is as it was written, so that 19.90 keeps its zero."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers disagree on which of two values for one key counts, so neither does."""
    found = dict(pairs)
    for key, value in pairs if len(found) < len(pairs) else ():
        if not same(value, found[key]):
            raise NoValue(f"It gives the key {quoted(key)} twice, with different values.")
    return found


_DECODER = json.JSONDecoder(parse_constant=STRICT.parse_constant, parse_float=_WrittenFloat, object_pairs_hook=_object)


def same(first: Any, second: Any) -> bool:
    return difference(first, second, exact=True) is None


def whole_json(text: str) -> Any:
    """Of a text that is JSON and nothing else, but for a code fence."""
    try:
        return _DECODER.decode(unfenced(text).strip().removeprefix("\ufeff"))
    except ValueError as error:
        raise NoValue(f"It is not JSON: {error}.") from None
    except RecursionError:
        raise NoValue("It is nested too deeply to read.") from None


def answer_json(text: str) -> Any:
    """Prose may stand around it. An answer that offers two values has given neither."""
    try:
        return whole_json(text)
    except NoValue:
        pieces = _pieces(text)
        if not pieces:
            raise
    first, *others = map(whole_json, pieces)
    if not all(map(partial(same, first), others)):
        raise NoValue(f"It holds {len(pieces):,} JSON values that differ.")
    return first


def _pieces(text: str) -> list[str]:
    try:
        found = list(embedded_json(text))
    except MetricError as error:
        raise NoValue(str(error)) from None
    starts, ends = [*(piece.start for piece in found), len(text)], [0, *(piece.end for piece in found)]
    prose = [text[end:start] for end, start in zip(ends, starts, strict=True)]
    if found and (any(map(_LOOSE_OBJECT.search, prose)) or _leaves_open(prose[:-1])):
        raise NoValue("It holds broken JSON.")  # of which a whole part must not pass for the answer
    pieces = [text[piece.start : piece.end] for piece in found]
    # Beside an object, a list without any is a citation such as [1].
    return [piece for piece in pieces if OBJECT_START.search(piece)] or pieces


def _leaves_open(prose: Iterable[str]) -> bool:
    return any(text.rfind(opening) > text.rfind(closing) for text in prose for opening, closing in ("{}", "[]"))


def expected_json(text: str) -> Any:
    """An expected object may also be as Python prints one, which is how pandas saves it."""
    if text.lstrip().startswith("{'") and (literal := python_literal(text)):
        with suppress(TypeError):
            text = json.dumps(literal)
    return whole_json(text)
