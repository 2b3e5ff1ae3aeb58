"""Keeping the variants of a race in step, so that a quick one spends little before it can be seen to lose."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from branchmark.execution.recorder import Recorder
from branchmark.execution.store import RunStore
from branchmark.model.result import Result

_racing: dict[int, list["RacingRecorder"]] = {}  # those of this process, by their race's seed
_changing = Lock()


class RacingRecorder(Recorder):
    """It holds back new calls while its run is a round of calls ahead of the slowest rival."""

    def __init__(self, store: RunStore, seed: int) -> None:
        super().__init__(store)
        self._seed, self._lead = seed, store.snapshot.concurrency
        self.results = 0

    def add(self, result: Result) -> None:
        self.results += result.verdict is not None
        super().add(result)

    @property
    def behind(self) -> bool:
        slowest = min((rival.results for rival in _racing.get(self._seed, ())), default=self.results)
        return super().behind or self.results > slowest + self._lead


@contextmanager
def recording(store: RunStore) -> Iterator[Recorder]:
    stopping = store.snapshot.stop_early
    if not (stopping and stopping.race):
        yield Recorder(store)
        return
    recorder = RacingRecorder(store, stopping.seed)
    with _changing:  # each change makes a new list, as other threads are reading the old one
        _racing[stopping.seed] = [*_racing.get(stopping.seed, ()), recorder]
    try:
        yield recorder
    finally:
        with _changing:
            _racing[stopping.seed] = [rival for rival in _racing[stopping.seed] if rival is not recorder]
            if not _racing[stopping.seed]:
                del _racing[stopping.seed]
