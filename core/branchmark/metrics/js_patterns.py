"""A JavaScript regular expression without flags, written so that it matches the same in Python."""

import re

from branchmark.errors import BadInput

_PIECE = re.compile(r"\\k<\w+>|\\.|\[(?:\\.|[^\]\\])*\]|\(\?[a-zA-Z#>]|\{,\d*\}|.", re.DOTALL)
_WIDE_SPACES = r"\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_REWRITTEN = {"$": r"\Z", "[^]": r"[\s\S]", "[]": "(?!)"}
# Python gives these a meaning that JavaScript does not.
_FOREIGN = re.compile(r"\\[aehmpzAGKMNPRUXZ]|\(\?.|\{,\d*\}")


def python_pattern(pattern: str) -> str:
    pieces = _PIECE.findall(pattern)
    escapes = set(re.findall(r"\\.", pattern))
    if foreign := next(filter(_FOREIGN.fullmatch, [*pieces, *sorted(escapes)]), None):
        raise BadInput(f"The assertion `regex` holds `{foreign}`, which promptfoo's JavaScript does not support.")
    is_ascii = not escapes.isdisjoint({r"\d", r"\D", r"\w", r"\W", r"\b", r"\B"})
    return "(?a)" * is_ascii + "".join(_rewritten(piece, is_ascii) for piece in pieces)


def _rewritten(piece: str, is_ascii: bool) -> str:
    """JavaScript's digits and letters are ASCII, but its spaces are not."""
    if piece in _REWRITTEN:
        return _REWRITTEN[piece]
    if piece.startswith(r"\k<"):
        return f"(?P={piece[3:-1]})"
    if is_ascii and piece in (r"\s", r"\S"):
        return f"(?u:{piece})"
    if piece.startswith("[") and len(piece) > 1:
        inside = {"[": r"\[", r"\s": _WIDE_SPACES * is_ascii + r"\s"}
        return "[" + re.sub(r"\\.|\[", lambda found: inside.get(found[0], found[0]), piece[1:])
    return piece
