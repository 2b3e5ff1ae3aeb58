"""People's verdicts on results."""

from datetime import datetime
from typing import Literal

from sqlalchemy import String
from sqlmodel import Field

from branchmark import formats
from branchmark.model.base import Value
from branchmark.stats import Interval
from branchmark.store.columns import Json, Prose, created, owned_by, typed
from branchmark.store.tables.workspace import Table

ReviewVerdict = Literal["pass", "fail"]


class Review(Table, table=True):
    """A result's latest review counts. The earlier ones stay, so that undoing it brings the one before back."""

    run_id: str = owned_by("run.id", primary_key=True)
    position: int = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    number: int = Field(primary_key=True)  # from 1
    verdict: ReviewVerdict = typed(String)
    comment: str = typed(Prose, default="")
    created_by: str
    created_at: datetime = created()
    sampled: bool = False  # the result was in the run's audit when it got this review


class Audit(Table, table=True):
    """A random sample of a run's results: the start of an order that the seed decides."""

    run_id: str = owned_by("run.id", primary_key=True)
    seed: str  # the same for all runs that hold the same outputs
    sizes: list[int] = typed(Json(list[int]))  # as they were asked for, ascending
    reviews_alone: bool = False  # the metrics were chosen after the outputs were audited
    arrays: bytes = b""  # the sample and each test's verdicts, packed by `runs.audits`


class Correction(Value):
    """The pass rate that people would give."""

    rate: float
    interval: Interval
    reviews: int
    """Those that it rests on."""
    disputed: int = 0
    """Results among them whose reviewers disagree. The interval allows for either verdict."""

    def sentence(self, scored_by: str | None) -> str:
        what = f"The corrected {'pass rate' if scored_by else 'score'} is {formats.percent(self.rate)}"
        basis = formats.count(self.reviews, "review") + f" ({self.disputed:,} disputed)" * bool(self.disputed)
        return f"{what}, 95% interval {formats.rate_interval(self.interval)}, from {basis}."
