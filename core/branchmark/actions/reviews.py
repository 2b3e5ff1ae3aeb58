"""Reviewing results, one after another."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, exists, func, select, tuple_
from sqlmodel import Session, col

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.analysis.reviews import Reviewed, current_reviews, review_summary
from branchmark.errors import BadInput, Conflict, NotFound, validating
from branchmark.model.base import Value
from branchmark.model.metric import Verdict
from branchmark.runs.audits import Place as Place
from branchmark.runs.audits import correct, is_drawn, withdraw
from branchmark.runs.find import find_run
from branchmark.runs.results import with_tests
from branchmark.store.tables.reviews import Review, ReviewVerdict
from branchmark.store.tables.runs import ResultRow, Run
from branchmark.store.tables.testsets import TestRow

MAX_COMMENT = 5000

Subset = Literal["failures", "passes", "all", "reviewed"]


class ReviewInput(Value):
    verdict: ReviewVerdict
    comment: str = Field("", max_length=MAX_COMMENT)


class ReviewRecord(ReviewInput):
    test_id: str
    repeat: int
    machine_verdict: Verdict | None
    by: str
    at: datetime


class Reviews(Reviewed):
    reviews: list[ReviewRecord]
    """Those that count, in file order."""


class ReviewChange(Value):
    """For scripts, which know a result by its test's id."""

    test_id: str
    repeat: int = 0
    verdict: ReviewVerdict | None = None
    comment: str = ""
    undo: bool = False
    """Takes back the result's latest review."""

    @model_validator(mode="after")
    def _verdict_or_undo(self) -> Self:
        if bool(self.verdict) == self.undo or (self.undo and self.comment):
            raise ValueError("give either a verdict or undo")
        return self


@dataclass(frozen=True)
class Queue:
    """Where a reviewer stands in a subset of results."""

    place: Place | None  # None when nothing is left to review
    number: int  # of that place in the subset, from 1
    total: int
    reviewed: int
    previous: Place | None = None
    following: Place | None = None


def review(
    actor: Actor,
    ref: str,
    place: Place,
    verdict: ReviewVerdict,
    comment: str = "",
    *,
    seen: int | None = None,
    blind: bool = False,
) -> Review:
    """`seen` is the `number` of the review that the user had before them, or 0 for none.

    A `blind` user is shown neither the machine's verdict nor a review that was given beside it. Only such a user's
    review counts in an audit: the others lean towards the machine.
    """
    _require_person(actor)
    with validating("The review"):
        given = ReviewInput(verdict=verdict, comment=comment.strip())
    with actor.write() as session:
        run = _evaluation(session, actor, ref)
        _require_reviewable(session, run, place)
        latest = _latest(session, run, place, seen)
        added = Review(
            run_id=run.id,
            position=place[0],
            repeat=place[1],
            number=latest.number + 1 if latest else 1,
            created_by=actor.name,
            sampled=blind and is_drawn(session, run, place),
            **given.model_dump(),
        )
        session.add(added)
        if added.sampled:
            correct(session, run)
        return added


def undo_review(actor: Actor, ref: str, place: Place, *, seen: int | None = None, blind: bool = False) -> None:
    """Takes the latest review back. One that it had replaced counts again."""
    _require_person(actor)
    with actor.write() as session:
        run = _evaluation(session, actor, ref)
        latest = _latest(session, run, place, seen, blind=blind)
        if latest is None:
            raise NotFound("The result has no review to undo.")
        if latest.sampled:
            withdraw(session, run, latest)
        else:
            session.delete(latest)


@public()
def change_review(actor: Actor, ref: str, change: ReviewChange) -> None:
    place = _place_of(actor, ref, change.test_id, change.repeat)
    if change.verdict:
        review(actor, ref, place, change.verdict, change.comment, blind=True)
    else:
        undo_review(actor, ref, place)


def get_review(actor: Actor, ref: str, place: Place, *, blind: bool = False) -> Review | None:
    with actor.read() as session:
        return _latest(session, _evaluation(session, actor, ref), place, None, blind=blind)


def reviewed(actor: Actor, ref: str) -> Reviewed:
    with actor.read() as session:
        return review_summary(session, _evaluation(session, actor, ref))


@public()
def all_reviews(actor: Actor, ref: str) -> Reviews:
    with actor.read() as session:
        run = _evaluation(session, actor, ref)
        reviews = current_reviews(session, run.id)
        order = (col(ResultRow.position), col(ResultRow.repeat))
        query = with_tests(run, *order, col(TestRow.test_id), col(ResultRow.verdict)).where(_has_review())
        records = [
            ReviewRecord(
                test_id=test_id,
                repeat=repeat,
                verdict=own.verdict,
                comment=own.comment,
                machine_verdict=verdict,
                by=own.created_by,
                at=own.created_at,
            )
            for position, repeat, test_id, verdict in map(tuple, session.connection().execute(query.order_by(*order)))
            if (own := reviews.get((position, repeat)))
        ]
        return Reviews(**dict(review_summary(session, run)), reviews=records)


def review_queue(
    actor: Actor, ref: str, subset: Subset, at: Place | None = None, *, after: Place | None = None
) -> Queue:
    """Stands `at` a place of the subset, or else on the next without a review: `after` a place, then from the top."""
    order = (col(ResultRow.position), col(ResultRow.repeat))
    here = tuple_(*order)
    with actor.read() as session:
        run, connection = _evaluation(session, actor, ref), session.connection()
        places = select(*order).where(col(ResultRow.run_id) == run.id, *_in_subset(subset))

        def first(*where: Any, backwards: bool = False) -> Place | None:
            query = places.where(*where).order_by(*(column.desc() if backwards else column for column in order))
            row = connection.execute(query.limit(1)).first()
            return row and (row[0], row[1])

        def count(*where: Any) -> int:
            return connection.scalar(places.with_only_columns(func.count()).where(*where)) or 0

        waiting = () if subset == "reviewed" else (~_has_review(),)
        place = (at and first(here == at)) or (after and first(here > after, *waiting)) or first(*waiting)
        reviews = select(col(Review.position), col(Review.repeat)).where(col(Review.run_id) == run.id)
        total, done = count(), count(here.in_(reviews))
        if place is None:
            return Queue(None, total, total, done, previous=first(backwards=True))
        return Queue(place, count(here <= place), total, done, first(here < place, backwards=True), first(here > place))


def _place_of(actor: Actor, ref: str, test_id: str, repeat: int) -> Place:
    with actor.read() as session:
        run = _evaluation(session, actor, ref)
        query = with_tests(run, col(ResultRow.position), col(ResultRow.repeat))
        rows = session.connection().execute(query.where(col(TestRow.test_id) == test_id)).all()
    for row in rows:
        if row.repeat == repeat:
            return row.position, repeat
    which = f"repeat {repeat} of" if rows else "result for"
    raise NotFound(f"{run.name!r} has no {which} the test {test_id!r}.")


def _in_subset(subset: Subset) -> list[ColumnElement[bool]]:
    verdict = col(ResultRow.verdict)
    own = {
        "failures": verdict == "fail",
        "passes": verdict == "pass",
        "all": verdict.in_(("pass", "fail")) | ((verdict == "error") & col(ResultRow.output).is_not(None)),
        "reviewed": _has_review(),
    }
    return [~col(ResultRow.holdout), own[subset]]


def _has_review() -> ColumnElement[bool]:
    return exists().where(
        col(Review.run_id) == ResultRow.run_id,
        col(Review.position) == ResultRow.position,
        col(Review.repeat) == ResultRow.repeat,
    )


def _require_person(actor: Actor) -> None:
    actor.require_editor()
    actor.refuse_agent("A review is a person's verdict, so an agent cannot give or undo one.")


def _evaluation(session: Session, actor: Actor, ref: str) -> Run:
    run = find_run(session, actor.workspace, ref)
    if run.kind != "evaluation":
        raise BadInput(f"{run.name!r} is a tracked run, which has no results to review.")
    return run


def _require_reviewable(session: Session, run: Run, place: Place) -> None:
    row = session.get(ResultRow, (run.id, *place))
    if row is None or row.verdict is None:
        raise NotFound("The run has no such result yet.")
    if row.holdout:
        raise BadInput("A held-out result cannot be reviewed: studying those would spend them.")
    if row.output is None:
        raise BadInput("The call failed, so there is no output to review. Retry the run's errors first.")


def _latest(session: Session, run: Run, place: Place, seen: int | None, *, blind: bool = False) -> Review | None:
    its = (col(Review.run_id) == run.id, col(Review.position) == place[0], col(Review.repeat) == place[1])
    query = select(Review).where(*its).order_by(col(Review.number).desc()).limit(1)
    latest = session.scalar(query.where(col(Review.sampled)) if blind else query)
    if seen is not None and seen != (latest.number if latest else 0):
        now = f"{latest.created_by} has it as a {latest.verdict}" if latest else "it has none now"
        raise Conflict(f"The result's review changed meanwhile: {now}. Look at it again.")
    return latest
