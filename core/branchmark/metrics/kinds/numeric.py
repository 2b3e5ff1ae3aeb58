"""The metric for answers that are numbers."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import ClassVar

from pydantic import Field

from branchmark.metrics.base import OUTPUT, Case, Metric, Need, Score
from branchmark.metrics.numbers import Number
from branchmark.metrics.stated import answer_number
from branchmark.model.test import Test

# By its last number, 01.03.2024 would equal 02.03.2024.
_DATE = re.compile(r"\d\d?\.\d\d?\.\d{4}")


class NumericMatch(Metric):
    """The number that the output states as its answer, else its last, equals the expected one.

    It reads thousands marks, decimal commas, currency, fractions, exponents, LaTeX, "1.5 million" and English words.
    50% equals both 50 and 0.5. An expression, a range, a time, a ratio or a date is no number.
    """

    kind: ClassVar = "numeric_match"
    title: ClassVar = "Numeric match"
    picks_one: ClassVar = True
    argument: ClassVar = "tolerance"
    tolerance: float = Field(0, ge=0)
    """How far off it may be."""
    relative_tolerance: float = Field(0, ge=0)
    """How far off it may be, as a share of the expected number. Either tolerance is enough."""
    decimal_comma: bool = False
    """Read 1.234 as a thousand and more, and 1,234 as one and a bit. Other forms need no setting."""

    @property
    def needs(self) -> Sequence[Need]:
        return OUTPUT, Need("expected", self._missing_number)

    def _missing_number(self, test: Test) -> str | None:
        return None if _expected(test.expected, self.decimal_comma) else "a number in the expected answer"

    async def score(self, case: Case) -> Score:
        expected = _expected(case.test.expected, self.decimal_comma)
        given = answer_number(case.reply.output, self.decimal_comma)
        if given is None:
            return Score(False, 0.0, f"Its answer is no single number, and {expected[0]} is expected.")
        for number in expected:
            if given == number or self._close(given, number):
                return Score(True, 1.0, f"Its answer is {given}.")
        return Score(False, 0.0, f"Its answer is {given}, and {expected[0]} is expected.")

    def _close(self, given: Number, expected: Number) -> bool:
        readings = [given.value]
        if given.percent != expected.percent:
            readings.append(given.value.scaleb(-2 if given.percent else 2))
        if not (self.tolerance or self.relative_tolerance):
            return expected.value in readings
        allowed = max(Decimal(str(self.tolerance)), Decimal(str(self.relative_tolerance)) * abs(expected.value))
        return any(abs(reading - expected.value) <= allowed for reading in readings)

    def summary(self) -> str:
        margins = [f"{self.tolerance:g}"] * bool(self.tolerance)
        margins += [f"{self.relative_tolerance * 100:g}%"] * bool(self.relative_tolerance)
        return f"The number is within {' or '.join(margins)} of the expected one." if margins else super().summary()


@lru_cache(maxsize=2048)  # more than the tests in flight, as each is read to see if it applies and again to score it
def _expected(answers: tuple[str, ...], decimal_comma: bool) -> list[Number]:
    numeric = (answer for answer in answers if not _DATE.fullmatch(answer.strip()))
    return [number for answer in numeric if (number := answer_number(answer, decimal_comma)) is not None]
