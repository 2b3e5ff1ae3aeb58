"""How numbers read, the same in pages, the terminal and reports."""

import re
from decimal import Decimal

from branchmark.stats import Interval

NOTHING = "–"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def percent(rate: float | None) -> str:
    """Only all and none read as 100% and 0%."""
    if rate is None:
        return NOTHING
    return f"{min(max(rate, 0.001), 0.999) if 1e-9 < rate < 1 - 1e-9 else rate:.1%}"


def number(value: float | None) -> str:
    """A tracked score in its own units."""
    if value is None:
        return NOTHING
    size = abs(value)
    text = f"{value:,.0f}" if size >= 10_000 else f"{value:.3g}" if 0 < size < 0.001 else f"{value:,.3f}"
    return text.replace("-", "−", 1) if value < 0 else text


def amount(value: float) -> str:
    """As `number`, but a whole one has no decimals."""
    return number(value).removesuffix(".000")


def points(delta: float) -> str:
    """A change in a rate, in signed percentage points. A small change never rounds to zero."""
    size = abs(delta) * 100
    return _signed(delta, f"{size:.1g}" if 0 < size < 0.05 else f"{size:.1f}")


def score(value: float | None, kind: str) -> str:
    return percent(value) if kind == "evaluation" else number(value)


def delta(value: float, kind: str) -> str:
    return points(value) if kind == "evaluation" else _signed(value, number(abs(value)))


def rate_interval(interval: Interval) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}"


def delta_interval(interval: Interval, kind: str = "evaluation") -> str:
    return f"{delta(interval[0], kind)} to {delta(interval[1], kind)}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def pace(per_second: float) -> str:
    return f"{per_second:,.1f}/s" if per_second >= 1 else f"{per_second * 60:.1f}/min"


def money(dollars: float | None, *, at_most: bool = False) -> str:
    if dollars is None:
        return NOTHING
    amount = f"${Decimal(f'{dollars:.2g}'):f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"
    return f"at most {amount}" if at_most else amount


def count(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def shorten(text: str, width: int) -> str:
    """One line of at most `width` characters."""
    line = " ".join(text[: 4 * width].split())
    return line if len(line) <= width and len(text) <= 4 * width else line[: width - 1].rstrip() + "…"


def printable(text: str) -> str:
    """With control characters made visible, so that a terminal obeys none."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _signed(value: float, size: str) -> str:
    return ("+" if value > 0 else "−" if value < 0 else "") + size
