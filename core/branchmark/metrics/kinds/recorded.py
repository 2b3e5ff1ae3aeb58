"""The metric kind that takes a score which the file holds already."""

from contextlib import suppress
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from branchmark.formats import shorten
from branchmark.metrics.base import Case, Metric, MetricError, Need, Score
from branchmark.model.base import Name

_LONGEST_REASON = 10_000
_VERDICTS = {
    **dict.fromkeys(("true", "yes", "y", "pass", "passed", "correct", "c", "success", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "no", "n", "fail", "failed", "incorrect", "i", "failure", "falsch", "faux"), False),
}


class Recorded(Metric):
    """A column of the scored file says so.

    It holds a verdict, such as `true`, `pass` or `no`, or a number. The value is that number, scaled to 0..1.
    """

    kind: ClassVar = "recorded"
    title: ClassVar = "Recorded score"
    needs: ClassVar = (Need("recorded"),)
    graded: ClassVar = True
    argument: ClassVar = "column"
    column: Name
    """The column's name. A blank cell is an error."""
    min_score: float = Field(0, title="Lowest score")
    """The bottom of the scale."""
    max_score: float = Field(1, title="Highest score")
    """The top of the scale, which is best."""
    threshold: float | None = None
    """The lowest number that passes. By default only the highest score does."""
    reason_column: Name | None = None
    """The column that says why, if there is one."""
    scored_with: str = ""
    """What made the scores, such as a judge's model. Two runs are scored alike only where it is the same."""

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if not self.min_score < self._lowest_pass <= self.max_score:
            raise ValueError("threshold must be above min_score, and at most max_score")
        return self

    @property
    def _lowest_pass(self) -> float:
        return self.max_score if self.threshold is None else self.threshold

    @property
    def variables(self) -> set[str]:
        return {self.column, self.reason_column or self.column}

    async def score(self, case: Case) -> Score:
        if (score := self.read(case.test.vars.get(self.column))) is None:
            raise MetricError(f"This test has no value in the column {self.column!r}.")
        if why := case.test.vars.get(self.reason_column or ""):
            score.reason = f"{score.reason} {str(why)[:_LONGEST_REASON]}"
        return score

    def read(self, cell: Any) -> Score | None:
        """None for a blank cell."""
        if cell is None or not (text := str(cell).strip()):
            return None
        if (passed := _VERDICTS.get(text.casefold())) is not None:
            return Score.of(passed, f"The file says {text}.")
        with suppress(ValueError):
            number = float(text.replace(",", ".").removesuffix("%"))
            number /= 100 if text.endswith("%") and self.max_score == 1 else 1
            if self.min_score <= number <= self.max_score:
                value = (number - self.min_score) / (self.max_score - self.min_score)
                return Score(number >= self._lowest_pass, value, f"The file says {text}; {self._lowest_pass:g} passes.")
        raise MetricError(
            f"{shorten(text, 40)!r} is neither a verdict, such as true or fail, nor a number from "
            f"{self.min_score:g} to {self.max_score:g}. For another scale, give the metric min_score and max_score."
        )

    def summary(self) -> str:
        return f"The column {self.column} holds a pass, or at least {self._lowest_pass:g}."
