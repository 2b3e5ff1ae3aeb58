"""Users' regular expressions, bounded in the time that they take to compile and to search."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from branchmark.metrics.threads import QUICK_SECONDS

if TYPE_CHECKING:
    import regex

MAX_PATTERN = 10_000
MAX_UNROLLED = 100_000
PATTERN_SECONDS = 1.0

_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{([\d\s]+)(?:,[\d\s]*)?\}|.", re.DOTALL)
_COMMENTS = re.compile(r"\(\?(?:#|[a-zA-Z01]*x)")


@lru_cache(maxsize=512)
def compile_pattern(pattern: str, ignore_case: bool = False) -> "regex.Pattern[str]":
    """ValueError where it is no pattern, or too large."""
    import regex

    if len(pattern) > MAX_PATTERN:
        raise ValueError(f"a pattern may have up to {MAX_PATTERN:,} characters")
    if _unrolled(pattern) > MAX_UNROLLED:
        raise ValueError(f"the pattern's counted repeats come to more than {MAX_UNROLLED:,} characters")
    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(f"not a valid regular expression: {error}") from None


def search(pattern: "regex.Pattern[str]", text: str, seconds: float) -> str | None:
    """The first match. TimeoutError where it takes too long. No search gets more than `PATTERN_SECONDS`."""
    is_quick = seconds <= QUICK_SECONDS
    try:
        found = pattern.search(text, timeout=seconds if is_quick else PATTERN_SECONDS, concurrent=not is_quick)
    except (TimeoutError, MemoryError):
        raise TimeoutError(
            f"The pattern was stopped after {PATTERN_SECONDS:g} s. Nested repeats such as (a+)+ are the usual cause."
        ) from None
    return None if found is None else found[0]


def _unrolled(pattern: str) -> int:
    """The library writes out each counted repeat as it compiles, with no timeout: (a{9999}){9999} takes gigabytes."""
    nesting_is_plain = not _COMMENTS.search(pattern)  # a comment may hold brackets, so there every count multiplies
    groups, last = [0], 1
    for piece in _PIECE.finditer(pattern) if nesting_is_plain else re.finditer(r"\{([\d\s]+)|.", pattern):
        if digits := "".join((piece[1] or "").split()):
            times = max(int(digits[:12]), 1)
            groups[-1] += (last if nesting_is_plain else groups[-1]) * (times - 1)
            last *= times
        elif piece[0] == "(" and nesting_is_plain:
            groups.append(0)
        else:
            last = groups.pop() if piece[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)
