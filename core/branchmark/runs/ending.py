"""Ending an evaluation, however it stopped, and opening it again for more results."""

from typing import NamedTuple

from sqlalchemy import and_, or_, select, update
from sqlmodel import Session, col

from branchmark.model.base import now
from branchmark.model.metric import verdict_of
from branchmark.model.run import ACTIVE, DOWN, RESTARTABLE, SAME_OUTPUTS, SCORED, Status, StopCause
from branchmark.model.spec import Snapshot
from branchmark.runs.edges import refresh_edges
from branchmark.runs.renew import renew_metrics
from branchmark.runs.results import result_counts
from branchmark.runs.summarize import Outcome, summarize
from branchmark.store.database import Database
from branchmark.store.tables.reviews import Audit
from branchmark.store.tables.runs import Evaluation, ResultRow, Run, Selection


class Stop(NamedTuple):
    """Why work ended early."""

    status: Status
    reason: str | None = None  # for people
    cause: StopCause | None = None  # for code, where something depends on it


LOST = Stop("interrupted", "Its process ended before the run did.", "process_died")
SHUT_DOWN = Stop("interrupted", "The server was stopped. It resumes this run when it starts again.", "server_stopped")
CTRL_C = Stop("cancelled", "Stopped with Ctrl-C.", "ctrl_c")
TERMINATED = Stop("interrupted", "Its process was told to end.", "terminated")


def down_cause(snapshot: Snapshot, endpoint: str) -> StopCause:
    """The cause of a stop because that endpoint is down. A helper is a judge's or a simulated user's endpoint."""
    return "endpoint_down" if snapshot.endpoint and snapshot.endpoint.name == endpoint else "helper_down"


def conclude(db: Database, run_id: str, stop: Stop = LOST) -> Run:
    """Ends a run on which nobody works any more. Writers do not wait while its results are read."""
    with db.write() as session:
        if _effective_stop(session.get_one(Run, run_id), stop).cause not in RESTARTABLE:
            keep_errors(session, run_id)
    with db.read() as session:
        outcome = summarize(session, session.get_one(Run, run_id))
    with db.write() as session:
        run = session.get_one(Run, run_id)
        if run.status in ACTIVE or run.stop_cause == "process_died":
            finish(session, run, outcome, _effective_stop(run, stop))
        return run


def finish(session: Session, run: Run, outcome: Outcome, stop: Stop) -> None:
    """Stores the outcome. `stop` gives the status only if results are missing."""
    own, held_out, summary = outcome.selection, outcome.held_out, outcome.summary
    run.passed, run.failed, run.errors, run.cut_off = own.passed, own.failed, own.errors, summary.cut_off
    run.done = own.passed + own.failed + own.errors + held_out.passed + held_out.failed + held_out.errors
    if run.done < run.planned:
        run.status, run.reason, run.stop_cause = stop
    else:
        run.status = "failed" if own.mean is None else "partial" if outcome.unscored else "succeeded"
        retry_stopped = outcome.unscored and stop.cause not in (*RESTARTABLE, "settled")
        run.reason, run.stop_cause = (stop.reason, stop.cause) if retry_stopped else (None, None)
        if run.status == "failed" and not run.reason:
            run.reason = _first_error(session, run)
    scored = run.status in SCORED
    run.score, run.holdout_score = (own.mean, held_out.mean) if scored else (None, None)
    run.repeat_counts = outcome.repeat_counts if scored else None
    run.latency, run.cost = summary.latency.get("p50"), None if run.source == "replicate" else summary.usage.cost
    run.cost_at_most, run.reused = summary.usage.at_most, summary.reused
    run.finished_at, run.stop_requested, run.alive_until = now(), False, None
    session.get_one(Evaluation, run.id).summary = summary if scored else summary.model_copy(update={"interval": None})
    _store_scores(session, run, outcome if scored else _judged(session, run))
    session.flush()
    refresh_edges(session, run)
    refresh_audit(session, run)


def refresh_audit(session: Session, run: Run) -> None:
    """A resumed run's sample takes in its new results, and a copy or a re-score takes over its original's."""
    run.correction = None
    if run.status in SCORED and (run.source in SAME_OUTPUTS or session.get(Audit, run.id) is not None):
        from branchmark.runs.audits import draw

        draw(session, run)


def reopen(session: Session, run: Run) -> None:
    """Takes back what `finish` stored, as the run is about to get more results."""
    renew_metrics(session, run)
    run.sqlmodel_update(result_counts(session, run.id))
    run.status, run.reason, run.stop_cause, run.stop_requested = "queued", None, None, False
    run.score = run.holdout_score = run.repeat_counts = run.correction = run.finished_at = None
    session.get_one(Evaluation, run.id).summary = None
    _store_scores(session, run, None)
    session.flush()
    refresh_edges(session, run)


def retry_errors(session: Session, run: Run) -> None:
    """Takes their verdicts away. A failed call is then made again; an output stays, and is only scored again."""
    unscored = or_(col(ResultRow.verdict) == "error", col(ResultRow.score).is_(None))
    session.exec(update(ResultRow).where(col(ResultRow.run_id) == run.id, unscored).values(verdict=None))


def keep_errors(session: Session, run_id: str) -> None:
    """A result whose retry never came gets its verdict back. That is `fail` where only the graded metric broke."""
    position, repeat = col(ResultRow.position), col(ResultRow.repeat)
    own = and_(col(ResultRow.run_id) == run_id, col(ResultRow.verdict).is_(None), col(ResultRow.error).is_not(None))
    for at, nth, metrics in (
        session.connection().execute(select(position, repeat, col(ResultRow.metrics)).where(own)).all()
    ):
        if verdict_of(metrics) == "fail":
            session.exec(update(ResultRow).where(own, position == at, repeat == nth).values(verdict="fail"))
    session.exec(update(ResultRow).where(own).values(verdict="error"))


def _effective_stop(run: Run, stop: Stop) -> Stop:
    """A run that was told to stop is not left for the server to resume. A shard that stops the others says why."""
    if run.stop_cause == "settled":
        return Stop("stopped", run.reason, "settled")
    if run.stop_requested and stop.cause in RESTARTABLE:
        cause = run.stop_cause if run.stop_cause in DOWN else None
        return Stop("interrupted", run.reason, cause) if run.reason else Stop("cancelled")
    return stop


def _judged(session: Session, run: Run) -> Outcome | None:
    """A stopped run has no score, but keeps those of the tests that settled it."""
    if run.status != "stopped":
        return None
    from branchmark.runs.drawn import judged_outcome

    return judged_outcome(session, run)


def _store_scores(session: Session, run: Run, outcome: Outcome | None) -> None:
    own = update(Selection).where(col(Selection.run_id) == run.id)
    session.exec(own.values(vector=outcome and outcome.vector.to_bytes(), breakdown=None))
    if outcome:  # apart, as a statement's values are copied several times on their way
        session.exec(own.values(breakdown=outcome.breakdown.to_bytes()))


def _first_error(session: Session, run: Run) -> str:
    error = col(ResultRow.error)
    query = select(error).where(col(ResultRow.run_id) == run.id, ~col(ResultRow.holdout), error.is_not(None))
    first = session.scalar(query.order_by(col(ResultRow.position)).limit(1))
    return "No test could be scored." + (f" The first error: {first}" if first else "")
