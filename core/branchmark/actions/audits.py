"""Auditing a run: a random sample of its results, which people review without seeing the machine's verdicts."""

from bisect import bisect_right
from typing import Any

from pydantic import Field
from sqlalchemy import select
from sqlmodel import Session, col

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.actions.reviews import MAX_COMMENT, Place, Queue
from branchmark.analysis.reviews import Mistakes, current_reviews, mistakes
from branchmark.errors import BadInput, NotFound
from branchmark.model.base import Value, fingerprint
from branchmark.model.chat import Reply
from branchmark.model.result import Result
from branchmark.model.run import ACTIVE, SCORED
from branchmark.runs.audits import Sample, correct, draw, load_sample
from branchmark.runs.find import find_evaluation
from branchmark.runs.results import results_of
from branchmark.stats import Interval
from branchmark.store.tables.reviews import Correction, Review, ReviewVerdict
from branchmark.store.tables.runs import Run
from branchmark.store.tables.testsets import TestRow
from branchmark.testsets.calls import calls_text, message_text

MAX_SIZE = 5000


class Sampled(Value):
    test_id: str
    repeat: int


class SampleReview(Sampled):
    repeat: int = 0
    review: ReviewVerdict  # not `verdict`, which in an export is the machine's
    comment: str = Field("", max_length=MAX_COMMENT)


class AuditReport(Value):
    """It tells no result's verdict."""

    run_id: str
    score: float | None
    """The machine's."""
    metric: str | None
    """What that score measures, unless it is the pass rate."""
    corrected_score: float | None
    corrected_interval: Interval | None
    correction: Correction | None
    """The corrected pass rate, also of a run that is scored by something else."""
    sample: list[Sampled]
    """In the drawn order. It is empty before the first draw."""
    waiting: list[Sampled]
    """Those without a review since they were drawn."""
    needed: int
    """The reviews that the next batch lacks before it counts."""
    metrics: list[Mistakes]

    def __repr__(self) -> str:
        """As a terminal or a notebook shows it."""
        if not self.sample:
            return "No sample has been drawn."
        lines = [f"{len(self.sample) - len(self.waiting):,} of the {len(self.sample):,} drawn results are reviewed."]
        if self.needed:
            lines[0] += f" The next batch counts once it is whole, and lacks {self.needed:,}."
        return "\n".join([*lines, self.correction.sentence(self.metric)] if self.correction else lines)

    __str__ = __repr__


class Unreviewed(Sampled):
    """What a reviewer needs, and nothing that a metric said."""

    prompt: str
    history: list[str]
    """The messages before the prompt, or a whole conversation."""
    calls: list[str]
    output: str
    expected: list[str]
    context: list[str]


@public()
def draw_sample(actor: Actor, ref: str, size: int) -> AuditReport:
    """A larger size extends the sample. One beyond the run's results takes them all."""
    if not 1 <= size <= MAX_SIZE:
        raise BadInput(f"A sample has from 1 to {MAX_SIZE:,} results, not {size:,}.")
    with actor.write() as session:
        run = _audited(session, actor, ref)
        if (sample := load_sample(session, run)) and size < len(sample.drawn):
            raise BadInput(f"The sample has {len(sample.drawn):,} results already, and it can only be extended.")
        draw(session, run, size)
        return _report(session, run)


@public()
def review_sample(actor: Actor, ref: str, reviews: list[SampleReview]) -> AuditReport:
    """Stores all of them or none. One that only repeats the actor's last on that result is left out."""
    with actor.write() as session:
        run = _audited(session, actor, ref)
        sample = _require_sample(session, run)
        places = {(one.test_id, one.repeat): place for place, one in _named(session, run, sample).items()}
        given: dict[Place, SampleReview] = {}
        for one in reviews:
            which = f"The test {formats.shorten(one.test_id, 80)!r}" + f", repeat {one.repeat}," * bool(one.repeat)
            if (place := places.get((one.test_id, one.repeat))) is None:
                raise BadInput(f"{which} is not in the sample of {run.name!r}. No review was stored.")
            if given.setdefault(place, one).review != one.review:
                raise BadInput(f"{which} is given as a pass and as a fail. No review was stored.")
        latest = current_reviews(session, run.id)
        for place, one in given.items():
            said: dict[str, Any] = {"verdict": one.review, "comment": one.comment.strip(), "created_by": actor.name}
            own = [review for review in sample.reviews.get(place, ()) if review.created_by == actor.name]
            if not own or own[-1].model_dump(include=set(said)) != said:
                number = latest[place].number + 1 if place in latest else 1
                at: dict[str, Any] = {"run_id": run.id, "position": place[0], "repeat": place[1], "number": number}
                session.add(Review(**at, **said, sampled=True))
        correct(session, run)
        return _report(session, run)


@public()
def get_audit(actor: Actor, ref: str) -> AuditReport:
    with actor.read() as session:
        return _report(session, _audited(session, actor, ref))


@public()
def unreviewed(actor: Actor, ref: str, offset: int = 0, limit: int = MAX_SIZE) -> list[Unreviewed]:
    """The results that wait for a review, batch by batch."""
    with actor.read() as session:
        run = _audited(session, actor, ref)
        sample = _require_sample(session, run)
        places = [place for place in _order_for(actor, sample) if place not in sample.reviews][offset : offset + limit]
        found = results_of(session, run, {position for position, _ in places})
    return [_unreviewed(found[place]) for place in places]


def audit_queue(actor: Actor, ref: str, at: Place | None = None, *, after: Place | None = None) -> Queue:
    """Stands `at` a drawn result, or else on the next without a review: `after` one, then from the top."""
    with actor.read() as session:
        sample = load_sample(session, _audited(session, actor, ref))
    if not (sample and (order := _order_for(actor, sample))):
        return Queue(None, 0, 0, 0)
    start, counts = order.index(after) + 1 if after in order else 0, (len(order), len(sample.reviews))
    waiting = (place for place in order[start:] + order[:start] if place not in sample.reviews)
    if (place := at if at in order else next(waiting, None)) is None:
        return Queue(None, len(order), *counts, previous=order[-1])
    index, padded = order.index(place), [None, *order, None]
    return Queue(place, index + 1, *counts, padded[index], padded[index + 2])


def _order_for(actor: Actor, sample: Sample) -> list[Place]:
    """Within a batch each reviewer has an order of their own, so that two who work at once seldom meet."""
    ends = sample.batch_ends
    keys = {
        one.place: (bisect_right(ends, at), fingerprint(actor.name, *one.place)) for at, one in enumerate(sample.drawn)
    }
    return sorted(keys, key=keys.__getitem__)


def _report(session: Session, run: Run) -> AuditReport:
    drawn: dict[Place, Sampled] = {}
    reviewed: dict[Place, list[Review]] = {}
    needed, metrics = 0, []
    if sample := load_sample(session, run):
        drawn, reviewed, counted = _named(session, run, sample), sample.reviews, sample.counted
        next_end = next((end for end in sample.batch_ends if end > len(counted)), 0)
        needed = sum(one.place not in reviewed for one in sample.drawn[:next_end])
        metrics = mistakes(session, run, {one.place: reviewed[one.place][-1] for one in counted})
    return AuditReport(
        run_id=run.id,
        **{name: getattr(run, name) for name in ("score", "metric", "corrected_score", "corrected_interval")},
        correction=run.correction,
        sample=list(drawn.values()),
        waiting=[one for place, one in drawn.items() if place not in reviewed],
        needed=needed,
        metrics=metrics,
    )


def _named(session: Session, run: Run, sample: Sample) -> dict[Place, Sampled]:
    tests = select(col(TestRow.position), col(TestRow.test_id)).where(col(TestRow.version_id) == run.version_id)
    tests = tests.where(col(TestRow.position).in_({one.place[0] for one in sample.drawn}))
    ids = {row.position: row.test_id for row in session.connection().execute(tests)}
    return {one.place: Sampled(test_id=ids[one.place[0]], repeat=one.place[1]) for one in sample.drawn}


def _unreviewed(result: Result) -> Unreviewed:
    test, reply = result.test, result.reply or Reply("")
    return Unreviewed(
        test_id=test.id,
        repeat=result.repeat,
        prompt=test.text,
        history=[f"{message.role}: {message_text(message)}" for message in reply.transcript or test.history],
        calls=calls_text(reply.tool_calls).splitlines() if reply.tool_calls else [],
        output=reply.output,
        expected=list(test.expected),
        context=[*test.context, *reply.context],
    )


def _require_sample(session: Session, run: Run) -> Sample:
    if (sample := load_sample(session, run)) is None:
        raise NotFound(f"{run.name!r} has no sample yet. Draw one first (--size 50).")
    return sample


def _audited(session: Session, actor: Actor, ref: str) -> Run:
    """A drawn test may be held out by now."""
    actor.refuse_agent("An audit is people's check of a run, so an agent cannot draw or read one.")
    run = find_evaluation(session, actor.workspace, ref)
    if run.status not in SCORED:
        advice = "Wait until it has ended." if run.status in ACTIVE else "Resume it first."
        raise BadInput(f"{run.name!r} has no score to correct: its status is {run.status}. {advice}")
    return run
