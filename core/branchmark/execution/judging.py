"""Judging two runs with the one executor: each call is a result that has its output, and waits for its judge."""

from collections.abc import Collection, Iterator, Mapping
from threading import Event
from typing import Any

from sqlalchemy import update
from sqlmodel import Session, col, select

from branchmark.endpoints.lookup import check_request
from branchmark.errors import BadInput, StorageError
from branchmark.execution.access import Access, access_to
from branchmark.execution.budget import require_prices
from branchmark.execution.executor import Watch, work
from branchmark.execution.functions import NO_CODE
from branchmark.execution.store import PATIENCE_SECONDS, Entry, RunStore
from branchmark.execution.worker import MAX_RUNS, serve_queue
from branchmark.metrics.pairwise import JUDGE, Pairwise, Question
from branchmark.model.chat import Reply, Request
from branchmark.model.metric import MetricDef, ResolvedMetrics
from branchmark.model.result import Result
from branchmark.model.run import RESTARTABLE, Health, Usage
from branchmark.model.spec import Snapshot
from branchmark.runs.ending import Stop
from branchmark.runs.judgings import lock_of, reap_judgings
from branchmark.runs.output_pairs import TwoRuns, two_runs
from branchmark.runs.preferences import picks_of, summaries
from branchmark.store.bulk import insert_rows
from branchmark.store.database import Database
from branchmark.store.locks import Lock
from branchmark.store.tables.preferences import JudgeChoice, Judging
from branchmark.store.tables.runs import Evaluation, Run

POLL_SECONDS = 0.25


def checked_access(
    session: Session, db: Database, judging: Judging, *, local: bool
) -> tuple[Snapshot, Mapping[str | None, Access]]:
    """What the executor needs. It refuses a judge that this process could not call."""
    spec = judging.spec
    check_request(judging.endpoint.config, Request([], spec.judge_model))
    metric = MetricDef(name=JUDGE, kind=Pairwise.kind, config={"model": spec.judge_model, "criteria": spec.criteria})
    snapshot = Snapshot(
        test_set=session.get_one(Evaluation, judging.run_b).snapshot.test_set,
        rescored=True,
        metrics=ResolvedMetrics(source="custom", definitions=[metric]),
        helpers={JUDGE: judging.endpoint},
        concurrency=spec.concurrency,
    )
    if spec.max_cost:
        require_prices(snapshot, {JUDGE: judging.endpoint})
    return snapshot, access_to(session, db, snapshot, local=local)


def execute_judging(db: Database, judging_id: str, lock: Lock, *, local: bool, watch: Watch | None = None) -> None:
    """Makes the calls that have no stored choice. The caller holds the lock."""
    with db.write() as session:
        judging = session.get(Judging, judging_id)
        if judging is None or judging.status != "queued":
            return
        judging.status = "running"
    try:
        with db.read() as session:
            runs = two_runs(session, db, *(session.get_one(Run, run) for run in (judging.run_a, judging.run_b)))
        store = _JudgingStore(runs, judging, lock, local=local)
        stop = work(store, NO_CODE, watch) if store.size else None
        if not (stop and stop.cause == "process_died"):  # which is for `reap_judgings`, unless it was deleted
            conclude_judging(runs, judging_id, stop)
    except BadInput as error:
        with db.write() as session:
            own = update(Judging).where(col(Judging.id) == judging_id)
            session.exec(own.values(status="interrupted", reason=str(error)))


def conclude_judging(runs: TwoRuns, judging_id: str, stop: Stop | None) -> None:
    """Writers do not wait while the choices are counted."""
    with runs.db.read() as session:
        if (stored := session.get(Judging, judging_id)) is None:
            return
        ended: dict[str, Any] = {"status": stop.status if stop else "succeeded", "reason": stop and stop.reason}
        if stop and stop.cause in RESTARTABLE:
            ended = {"status": "queued"}
        else:
            counted = summaries(session, runs, Judging(**dict(stored) | ended))
            ended |= {"summaries": counted, "summarized": runs.state}
    with runs.db.write() as session:
        session.exec(update(Judging).where(col(Judging.id) == judging_id).values(ended))


def serve_judgings(db: Database, stopping: Event) -> None:
    """The worker's part, until `stopping` is set. Several workers may share the queue."""
    queued = select(Judging.id).where(Judging.status == "queued", Judging.runner == "server")

    def due(begun: Collection[str]) -> list[str]:
        reap_judgings(db)
        with db.read() as session:
            waiting = [one for one in session.exec(queued.order_by(col(Judging.started_at))) if one not in begun]
        return waiting[: MAX_RUNS - len(begun)]

    def execute(judging_id: str, watch: Watch) -> None:
        with (lock := lock_of(db, judging_id)).held() as is_mine:
            if is_mine:
                execute_judging(db, judging_id, lock, local=False, watch=watch)

    serve_queue("Judging", due, execute, stopping, POLL_SECONDS)


class _JudgingStore(RunStore):
    """A result's position is the key of what the judge is shown."""

    def __init__(self, runs: TwoRuns, judging: Judging, lock: Lock, *, local: bool) -> None:
        self._runs, self._id, self._lock = runs, judging.id, lock
        listed = runs.listed()
        with runs.db.read() as session:
            self.snapshot, self.access = checked_access(session, runs.db, judging, local=local)
            self._left = listed.shown - {key for key, pick in picks_of(session, judging.id).items() if pick}
            failed = select(JudgeChoice).where(JudgeChoice.judging_id == judging.id, col(JudgeChoice.pick).is_(None))
            self._spent = {choice.shown: choice.usage for choice in session.exec(failed)}
        self._places = sorted(
            pair.place for pair in listed.differing.values() if self._left.intersection(pair.keys or ())
        )
        self.size, self.allowance = len(self._left), judging.spec.max_cost
        self.limits_db: Database | None = runs.db
        self.patience: float = PATIENCE_SECONDS[runs.db.engine.dialect.name]

    def pending(self) -> list[Iterator[Result]]:
        return [self._questions()]

    def _questions(self) -> Iterator[Result]:
        for opened in self._runs.opened(self._places):
            for sides in (opened.sides, opened.sides.swapped):
                if (key := sides.key) in self._left:
                    self._left.remove(key)
                    spent = self._spent.get(key, Usage())
                    yield Result(
                        key,
                        0,
                        Question(sides=sides),
                        Reply("Two outputs."),
                        judge_input_tokens=spent.input_tokens,
                        judge_output_tokens=spent.output_tokens,
                        judge_cost=spent.cost,
                    )

    def encode(self, result: Result) -> tuple[Any, ...] | None:
        if not result.metrics:
            return None
        [said] = result.metrics
        usage = Usage(
            input_tokens=result.judge_input_tokens,
            output_tokens=result.judge_output_tokens,
            cost=result.judge_cost,
            at_most=result.judge_cost_at_most,
        )
        return self._id, result.position, said.label, usage, said.error or said.reason

    def save(self, entries: Collection[Entry], health: Health | None) -> None:
        if rows := [entry.encoded for entry in entries if entry.encoded]:
            with self._runs.db.write(alone=False) as session:
                progress = update(Judging).where(col(Judging.id) == self._id).values(done=Judging.done + len(rows))
                if session.connection().execute(progress).rowcount:  # otherwise one of the runs was deleted
                    insert_rows(session, JudgeChoice, rows, replace_where="judge_choice.pick IS NULL")

    def current(self) -> Run | None:
        """The executor and its watchers read progress from a run."""
        try:
            with self._runs.db.read() as session:
                judging = None if self._lock.is_lost() else session.get(Judging, self._id)
        except StorageError:
            return None
        shared = ("status", "stop_requested", "done", "planned")
        return Run(name=JUDGE, type=JUDGE, **{name: getattr(judging, name) for name in shared}) if judging else None
