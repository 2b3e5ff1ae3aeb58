"""Fitting text on the canvas, where nothing wraps or clips by itself."""

import unicodedata
from functools import lru_cache

FONT = "Helvetica, Arial, Liberation Sans, DejaVu Sans Condensed, sans-serif"  # all about as wide as the first
_EMS = {
    **dict.fromkeys("ijl'", 0.24),
    **dict.fromkeys(" .,:;!ftI/[]·", 0.29),
    **dict.fromkeys("r-()", 0.34),
    **dict.fromkeys("cksvxyz", 0.5),
    "w": 0.73,
    **dict.fromkeys("mM%", 0.86),
    **dict.fromkeys("W@→…▲▼★", 1.0),
}


@lru_cache(maxsize=4096)
def width(text: str, size: float, *, bold: bool = False) -> float:
    """An estimate in pixels, as the browser does the drawing."""
    return sum(map(_ems, text)) * size * (1.07 if bold else 1)


def fit(text: str, room: float, size: float, *, bold: bool = False) -> str:
    """One line. The middle gives way, as names that begin alike often differ at their end."""
    line = one_line(text)
    if width(line, size, bold=bold) <= room:
        return line
    tail = _head(line[::-1], room * 0.3, size, bold)[::-1].lstrip()
    return _head(line, room - width(f"…{tail}", size, bold=bold), size, bold).rstrip() + f"…{tail}"


def wrap(text: str, room: float, size: float, limit: int) -> list[str]:
    """At most `limit` lines. A line that must break does so after a colon or an arrow where it can."""
    rest, lines = one_line(text), list[str]()
    while rest and len(lines) < limit:
        line = _head(rest, room, size)
        if line != rest and len(lines) == limit - 1:
            line = _head(rest, room - size, size).rstrip() + "…"
        elif line != rest:
            ends = (rest.rfind(mark, 0, len(line) + 1) + 1 for mark in (": ", "→ ", " ", "_", "-"))
            line = rest[: next((end for end in ends if len(line) / 4 < end <= len(line) + 1), len(line))]
        lines.append(line.strip())
        rest = rest[len(line) :].lstrip()
    return lines


def one_line(text: str) -> str:
    """Without the characters that an image cannot hold, or that would reorder its line."""
    return "".join(filter(str.isprintable, " ".join(text[:400].split())))


def _head(text: str, room: float, size: float, bold: bool = False) -> str:
    for length, character in enumerate(text):
        room -= width(character, size, bold=bold)
        if room < 0:
            return text[:length]
    return text


def _ems(character: str) -> float:
    if character in _EMS:
        return _EMS[character]
    if character.isascii():
        return 0.71 if character.isupper() else 0.56
    return 1.15 if unicodedata.east_asian_width(character) in "WF" else 0.66
