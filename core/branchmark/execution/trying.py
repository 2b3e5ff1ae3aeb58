"""Trying a run on a few tests: the one executor, with a store that keeps its results in memory."""

import time
from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass

from branchmark.execution.access import Access
from branchmark.execution.executor import work
from branchmark.execution.functions import NO_CODE
from branchmark.execution.store import Entry, RunStore
from branchmark.model.result import Result
from branchmark.model.run import Health
from branchmark.model.spec import Snapshot
from branchmark.model.test import Test
from branchmark.runs.ending import Stop
from branchmark.store.database import Database
from branchmark.store.tables.runs import Run

SECONDS = 120


@dataclass(frozen=True)
class Tried:
    results: list[Result]
    reason: str | None  # why some are missing


class _MemoryStore(RunStore):
    def __init__(
        self, db: Database, snapshot: Snapshot, access: Mapping[str | None, Access], tests: list[tuple[int, Test]]
    ) -> None:
        self.snapshot, self.access, self.size, self._tests = snapshot, access, len(tests), tests
        self.limits_db: Database | None = db
        self.patience, self.allowance = 0.0, snapshot.max_cost
        self.results: dict[int, Result] = {}

    def pending(self) -> list[Iterator[Result]]:
        return [(Result(position, 0, test) for position, test in self._tests)]

    def encode(self, result: Result) -> Result:
        return deepcopy(result)

    def save(self, entries: Collection[Entry], health: Health | None) -> None:
        self.results |= {entry.encoded.position: entry.encoded for entry in entries if entry.verdict}

    def current(self) -> Run | None:
        return Run(name="try", type="try", status="running")


def try_on(
    db: Database, snapshot: Snapshot, access: Mapping[str | None, Access], tests: list[tuple[int, Test]]
) -> Tried:
    store, deadline = _MemoryStore(db, snapshot, access, tests), time.monotonic() + SECONDS
    late = Stop("cancelled", f"The other tests did not end within {SECONDS} seconds.")
    stop = work(store, NO_CODE, lambda _: late if time.monotonic() > deadline else None)
    return Tried([store.results[position] for position in sorted(store.results)], stop.reason if stop else None)
