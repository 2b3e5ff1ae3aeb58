"""Storing results in batches. One thread adds them, and another writes."""

import time
from collections import Counter, deque
from typing import Any

from sqlalchemy import func, or_, select, update
from sqlmodel import col

from branchmark.execution.freezes import FreezeGuard
from branchmark.model.metric import Verdict
from branchmark.model.result import Result
from branchmark.model.run import ACTIVE, RESTARTED
from branchmark.runs.results import result_row, store_rows
from branchmark.stats import percentile
from branchmark.store.database import Database
from branchmark.store.tables.runs import Pulse, ResultRow, Run

MAX_WAITING, MAX_WAITING_TEXT = 4000, 16 * 2**20  # results, and characters of their outputs
PULSES = 100  # a pulse covers a second, or this share of the time so far, so a long run stores few

_Entry = tuple[tuple[int, int], tuple[Any, ...], bool, Verdict | None, float | None]


class Recorder:
    def __init__(self, db: Database, run_id: str) -> None:
        self._db, self.run_id = db, run_id
        self.guard = FreezeGuard()
        self._added: deque[_Entry] = deque()
        self._batch: dict[tuple[int, int], _Entry] = {}  # kept until it is stored, so a failed write loses nothing
        self._failing = False
        self._text_added = self._text_taken = 0  # each is written by one thread alone
        self._started = self._pulse_started = time.monotonic()
        self._latencies: list[float] = []
        self._pulse_results = self._pulse_errors = self._throttled = 0

    @property
    def behind(self) -> bool:
        """While it is, nothing more should be paid for."""
        return self._failing or len(self._added) > MAX_WAITING or self._text_added - self._text_taken > MAX_WAITING_TEXT

    def add(self, result: Result) -> None:
        latency = result.reply.latency if result.reply else None
        row = result_row(self.run_id, result)
        self._text_added += len(result.reply.output) if result.reply else 0
        self._added.append(((result.position, result.repeat), row, result.test.holdout, result.verdict, latency))

    def flush(self, throttled: int, *, last: bool = False) -> None:
        """`throttled` counts the endpoint's refusals since the start."""
        self._text_taken = self._text_added
        for _ in range(len(self._added)):
            entry = self._added.popleft()
            self._batch[entry[0]] = entry
            if entry[3]:
                self._pulse_results += 1
                self._pulse_errors += entry[3] == "error"
                self._latencies += [] if entry[4] is None else [entry[4]]
        pulse = self._pulse(throttled, last)
        if not self._batch and not pulse:
            return
        try:
            self._store(pulse)
        except BaseException:
            self._failing = True
            raise
        self._batch, self._failing = {}, False

    def _store(self, pulse: Pulse | None) -> None:
        entries = self._batch.values()
        verdicts = Counter(verdict for _, _, holdout, verdict, _ in entries if not holdout)
        unfinished = or_(col(Run.status).in_(ACTIVE), col(Run.reason).in_(RESTARTED))
        run = update(Run).where(col(Run.id) == self.run_id, unfinished)
        counts = run.values(
            done=Run.done + sum(verdict is not None for _, _, _, verdict, _ in entries),
            passed=Run.passed + verdicts["pass"],
            failed=Run.failed + verdicts["fail"],
            errors=Run.errors + verdicts["error"],
        )
        with self._db.write(alone=False) as session:
            if not session.connection().execute(counts).rowcount:
                return  # another process has ended the run, and its summary must stay true
            if store_rows(session, (entry[1] for entry in entries)) != len(entries):  # another stored some first
                session.connection().execute(run.values(self._counted_anew()))
            if pulse:
                session.add(pulse)

    def _counted_anew(self) -> dict[str, Any]:
        rows, verdict = select(func.count()).where(col(ResultRow.run_id) == self.run_id), col(ResultRow.verdict)
        own = rows.where(~col(ResultRow.holdout))
        counts = {
            "done": rows.where(verdict.is_not(None)),
            "passed": own.where(verdict == "pass"),
            "failed": own.where(verdict == "fail"),
            "errors": own.where(verdict == "error"),
        }
        return {name: query.scalar_subquery() for name, query in counts.items()}

    def _pulse(self, throttled: int, last: bool) -> Pulse | None:
        moment = time.monotonic()
        seconds = moment - self._pulse_started
        due = self._pulse_results > 0 if last else seconds >= max(1, (moment - self._started) / PULSES)
        if not due:
            return None
        latencies = sorted(self._latencies)
        p50, p90, p99 = (percentile(latencies, share) if latencies else None for share in (0.5, 0.9, 0.99))
        pulse = Pulse(
            run_id=self.run_id,
            seconds=seconds,
            results=self._pulse_results,
            errors=self._pulse_errors,
            throttled=throttled - self._throttled,
            p50=p50,
            p90=p90,
            p99=p99,
        )
        self._pulse_started, self._throttled, self._latencies = moment, throttled, []
        self._pulse_results = self._pulse_errors = 0
        return pulse
