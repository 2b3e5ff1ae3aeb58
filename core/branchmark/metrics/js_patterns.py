"""A JavaScript regular expression, written so that it matches the same in Python."""

import re
from itertools import pairwise

_PIECE = re.compile(r"\\k<\w+>|\\[pP]\{.*?\}|\\.|\[(?:\\.|[^\]\\])*\]|\(\?[a-zA-Z#>]|\{[\d,]+\}|.", re.DOTALL)
# JavaScript's digits and letters are ASCII, and its spaces are not quite Python's.
_CLASSES = {
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\w": "0-9A-Z_a-z",
    r"\W": r"\x00-/:-@\[-^`{-\U0010ffff",
    r"\s": r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff",
    r"\S": r"\x00-\x08\x0e-\x1f!-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e\u2060-\u2fff"
    r"\u3001-\ufefe\uff00-\U0010ffff",
}
_REWRITTEN = {
    "$": r"\Z",
    ".": r"[^\n\r\u2028\u2029]",
    "[^]": "(?s:.)",
    "[]": "(?!)",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    **{escape: f"[{members}]" for escape, members in _CLASSES.items()},
    "{": r"\{",  # {e} would allow errors
}
# Python gives these a meaning that JavaScript does not.
_FOREIGN = re.compile(r"\\[aehmpzAGKLMNPRUXZ]|\(\?.|\{,\d*\}")
_REPEAT = re.compile(r"[*+?]|\{[\d,]+\}")
_IN_CLASS = re.compile(r"(-?)(\\[dswDSW])(-?)|\\.|\[", re.DOTALL)
_WIDE = re.compile("[\U00010000-\U0010ffff]")


def python_pattern(pattern: str, *, unicode: bool = False) -> str:
    """`unicode` is the flag u, which a JSON Schema has. Without it, the pattern is for a text's `code_units`."""
    pieces = _PIECE.findall(pattern if unicode else code_units(pattern))
    escapes = set(re.findall(r"\\.", pattern))
    for piece in (*pieces, *sorted(escapes)):
        if _FOREIGN.fullmatch(piece) and not (unicode and piece in (r"\p", r"\P")):
            raise ValueError(f"the pattern holds `{piece}`, which JavaScript does not support")
    for before, piece in pairwise(pieces):
        if _REPEAT.fullmatch(piece) and (
            before in ("^", "$", r"\b", r"\B") or (piece == "+" and _REPEAT.match(before))
        ):
            raise ValueError(f"the pattern holds `{before}{piece}`, which JavaScript does not support")
    return "".join(map(_rewritten, pieces))


def code_units(text: str) -> str:
    """As JavaScript sees it: an emoji is two characters."""
    return text if text.isascii() else _WIDE.sub(_halves, text)


def _halves(found: re.Match[str]) -> str:
    high, low = divmod(ord(found[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def _rewritten(piece: str) -> str:
    if piece in _REWRITTEN:
        return _REWRITTEN[piece]
    if piece.startswith(r"\k<"):
        return f"(?P={piece[3:-1]})"
    return "[" + _IN_CLASS.sub(_member, piece[1:]) if piece.startswith("[") else piece


def _member(found: re.Match[str]) -> str:
    if found[2]:  # a hyphen beside it is no range
        return r"\-" * len(found[1] + found[3]) + _CLASSES[found[2]]
    return r"\[" if found[0] == "[" else found[0]
