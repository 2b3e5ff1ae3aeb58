"""What people's reviews say of a run: its reviewed score, and how well each metric agrees with them."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from sqlalchemy import Row, and_, select
from sqlmodel import Session, col

from branchmark import formats
from branchmark.metrics.resolve import helper_names
from branchmark.model.base import Value
from branchmark.runs.audits import originals_of
from branchmark.runs.results import load_vector
from branchmark.stats import Interval, wilson
from branchmark.store.tables.reviews import Review
from branchmark.store.tables.runs import Evaluation, ResultRow, Run

Reviews = Mapping[tuple[int, int], Review]  # by position and repeat


class Agreement(Value):
    metric: str
    judge: bool
    """A model gives its verdicts."""
    reviewed: int
    agreed: int
    too_strict: int
    """It failed a result that the reviewer passed."""
    too_lenient: int
    rate: float
    interval: Interval


class Rate(Value):
    wrong: int
    of: int
    rate: float | None
    interval: Interval | None

    @classmethod
    def of_counts(cls, wrong: int, right: int) -> Self:
        of = wrong + right
        return cls(wrong=wrong, of=of, rate=wrong / of if of else None, interval=wilson(wrong / of, of) if of else None)

    def __str__(self) -> str:
        return f"{self.wrong:,} of {self.of:,}, {formats.percent(self.rate)}" if self.of else formats.NOTHING


class Mistakes(Value):
    """A metric's, in an audit."""

    metric: str
    false_passes: Rate
    """Of the results that people failed, those that it passed."""
    false_failures: Rate
    """Of those that people passed, those that it failed."""


class Reviewed(Value):
    score: float | None
    """The machine's."""
    reviewed_score: float | None
    """With each overturned result counted as 1 or 0. None without reviews."""
    reviewed: int = 0
    total: int
    to_pass: int = 0
    """Results that a review turned into a pass."""
    to_fail: int = 0
    reviewers: list[str] = []
    agreement: list[Agreement] = []
    inherited: int = 0
    """Reviews of the same outputs in the run that this one re-scores. They count only towards agreement."""


def current_reviews(session: Session, run_id: str) -> dict[tuple[int, int], Review]:
    oldest_first = select(Review).where(col(Review.run_id) == run_id).order_by(col(Review.number))
    return {(review.position, review.repeat): review for review in session.scalars(oldest_first)}


def review_summary(session: Session, run: Run) -> Reviewed:
    own = current_reviews(session, run.id)
    by_run: dict[str, Reviews] = {run.id: own}
    known = set(own)
    for origin in (original.id for original in originals_of(session, run, ["rescore"])):
        by_run[origin] = {key: review for key, review in current_reviews(session, origin).items() if key not in known}
        known.update(by_run[origin])
    judged = [pair for origin, reviews in by_run.items() for pair in _with_results(session, run, origin, reviews)]
    overturned = [(review, row) for review, row in judged if review.run_id == run.id and review.verdict != row.verdict]
    return Reviewed(
        score=run.score,
        reviewed_score=_reviewed_score(session, run, overturned) if own else None,
        reviewed=len(own),
        total=run.total,
        to_pass=sum(review.verdict == "pass" for review, _ in overturned),
        to_fail=sum(review.verdict == "fail" for review, _ in overturned),
        reviewers=sorted({review.created_by for review in own.values()}),
        agreement=_agreement(session, run, judged) if judged else [],
        inherited=sum(review.run_id != run.id for review, _ in judged),
    )


def mistakes(session: Session, run: Run, reviews: Reviews) -> list[Mistakes]:
    """The rates hold for the run only where the reviews are of a random sample."""
    return [
        Mistakes(
            metric=name,
            false_passes=Rate.of_counts(counts[True, "fail"], counts[False, "fail"]),
            false_failures=Rate.of_counts(counts[False, "pass"], counts[True, "pass"]),
        )
        for name, counts in sorted(_verdict_pairs(_with_results(session, run, run.id, reviews)).items())
    ]


def _with_results(session: Session, run: Run, reviewed_in: str, reviews: Reviews) -> Iterator[tuple[Review, Row[Any]]]:
    if not reviews:
        return
    places = select(col(Review.position), col(Review.repeat)).where(col(Review.run_id) == reviewed_in)
    seen = places.distinct().subquery()
    same = and_(col(ResultRow.position) == seen.c.position, col(ResultRow.repeat) == seen.c.repeat)
    query = select(seen, col(ResultRow.verdict), col(ResultRow.score), col(ResultRow.metrics)).join(ResultRow, same)
    for row in session.connection().execute(query.where(col(ResultRow.run_id) == run.id)):
        if review := reviews.get((row.position, row.repeat)):
            yield review, row


def _reviewed_score(session: Session, run: Run, overturned: list[tuple[Review, Row[Any]]]) -> float | None:
    vector = load_vector(session, run.id) if overturned else None
    if vector is None:
        return run.score
    for review, row in overturned:
        index = bisect_left(vector.positions, review.position)
        vector.sums[index] += (review.verdict == "pass") - (row.score or 0)
        vector.scored[index] += row.score is None
    means = [total / scored for total, scored in zip(vector.sums, vector.scored, strict=True) if scored]
    return math.fsum(means) / len(means)


def _verdict_pairs(judged: Iterable[tuple[Review, Row[Any]]]) -> dict[str, Counter[tuple[bool, str]]]:
    """By metric, its verdicts beside the reviewers'. A metric that could not be completed has none.

    Nor has one that passed a result which the reviewer failed, where another metric failed it too: the review is of
    the whole result, so it may be about that other fault.
    """
    seen: dict[str, Counter[tuple[bool, str]]] = defaultdict(Counter)
    for review, row in judged:
        explained = review.verdict == "fail" and row.verdict == "fail"
        for metric in row.metrics:
            if metric.passed is not None and not (metric.passed and explained):
                seen[metric.name][metric.passed, review.verdict] += 1
    return seen


def _agreement(session: Session, run: Run, judged: list[tuple[Review, Row[Any]]]) -> list[Agreement]:
    """Judges first."""
    definitions = session.get_one(Evaluation, run.id).snapshot.metrics.definitions
    judges = {definition.name for definition in definitions if helper_names([definition])}
    rows = []
    for name, counts in _verdict_pairs(judged).items():
        agreed, total = counts[True, "pass"] + counts[False, "fail"], counts.total()
        rows.append(
            Agreement(
                metric=name,
                judge=name in judges,
                reviewed=total,
                agreed=agreed,
                too_strict=counts[False, "pass"],
                too_lenient=counts[True, "fail"],
                rate=agreed / total,
                interval=wilson(agreed / total, total),
            )
        )
    return sorted(rows, key=lambda row: (not row.judge, -row.reviewed, row.metric))
