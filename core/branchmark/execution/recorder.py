"""Gathering results into batches. One thread adds them, and another saves them."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from branchmark.execution.freezes import FreezeGuard
from branchmark.execution.store import Entry, RunStore
from branchmark.model.result import Result
from branchmark.model.run import Health
from branchmark.stats import percentile

MAX_WAITING, MAX_WAITING_TEXT = 4000, 16 * 2**20  # results, and characters of their outputs
SAMPLES = 100  # a health sample covers a second, or this share of the time so far, so a long run stores few
_racing: set["RacingRecorder"] = set()  # those of this process


class Recorder:
    def __init__(self, store: RunStore) -> None:
        self._store = store
        self.guard = FreezeGuard()
        self._added: deque[tuple[tuple[int, int], Entry, float | None]] = deque()
        self._batch: dict[tuple[int, int], Entry] = {}  # kept until it is saved, so a failed write loses nothing
        self._failing = False
        self._text_added = self._text_taken = 0  # each is written by one thread alone
        self._started = self._sample_started = time.monotonic()
        self._latencies: list[float] = []
        self._results = self._errors = self._throttled = 0

    @property
    def behind(self) -> bool:
        """Whether saving lags or fails. No new call should start until it catches up."""
        return self._failing or len(self._added) > MAX_WAITING or self._text_added - self._text_taken > MAX_WAITING_TEXT

    def add(self, result: Result) -> None:
        entry = Entry(result.test.holdout, result.verdict, self._store.encode(result))
        self._text_added += len(result.reply.output) if result.reply else 0
        self._added.append(((result.position, result.repeat), entry, result.reply.latency if result.reply else None))

    def flush(self, throttled: int, *, last: bool = False) -> None:
        """`throttled` counts the endpoint's refusals since the start."""
        self._text_taken = self._text_added
        for _ in range(len(self._added)):
            place, entry, latency = self._added.popleft()
            self._batch[place] = entry
            if entry.verdict:
                self._results += 1
                self._errors += entry.verdict == "error"
                self._latencies += [] if latency is None else [latency]
        health = self._sample_health(throttled, last)
        if not self._batch and not health:
            return
        try:
            self._store.save(self._batch.values(), health)
        except BaseException:
            self._failing = True
            raise
        self._batch, self._failing = {}, False

    def _sample_health(self, throttled: int, last: bool) -> Health | None:
        moment = time.monotonic()
        seconds = moment - self._sample_started
        due = self._results > 0 if last else seconds >= max(1, (moment - self._started) / SAMPLES)
        if not due:
            return None
        latencies = sorted(self._latencies)
        p50, p90, p99 = (percentile(latencies, share) if latencies else None for share in (0.5, 0.9, 0.99))
        health = Health(
            seconds=seconds,
            results=self._results,
            errors=self._errors,
            throttled=throttled - self._throttled,
            p50=p50,
            p90=p90,
            p99=p99,
        )
        self._sample_started, self._throttled, self._latencies = moment, throttled, []
        self._results = self._errors = 0
        return health


class RacingRecorder(Recorder):
    """Keeps the variants of a race in step, so that a quick one spends little before it can be seen to lose.

    It holds back new calls while its run is a round of calls ahead of the slowest rival.
    """

    def __init__(self, store: RunStore, seed: int) -> None:
        super().__init__(store)
        self._seed, self._lead = seed, store.snapshot.concurrency
        self.results = 0

    def add(self, result: Result) -> None:
        self.results += result.verdict is not None
        super().add(result)

    @property
    def behind(self) -> bool:
        # A copy is read, as other threads add and remove their own.
        slowest = min((rival.results for rival in _racing.copy() if rival._seed == self._seed), default=self.results)
        return super().behind or self.results > slowest + self._lead


@contextmanager
def recording(store: RunStore) -> Iterator[Recorder]:
    stopping = store.snapshot.stop_early
    if not (stopping and stopping.race):
        yield Recorder(store)
        return
    _racing.add(recorder := RacingRecorder(store, stopping.seed))
    try:
        yield recorder
    finally:
        _racing.remove(recorder)
