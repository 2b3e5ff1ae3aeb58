"""Every other job, small and large, through each interface that offers it, on SQLite and on PostgreSQL."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stderr
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import httpx

from benchmarks.features.case import INTERFACES, Case
from benchmarks.features.jobs import JOBS, Job
from benchmarks.features.user import Wait, signed_in
from benchmarks.harness import endpoint, print_header, print_row, scratch
from branchmark.actions.workspaces import local_actor
from branchmark.store.database import Database, open_database
from tests.support.dashboard import Dashboard
from tests.support.postgres import running_postgres

GROWTH, WARM_UP = 10, 200
LEGEND = f"""\
Seconds on SQLite, and in brackets the time per item against an input {GROWTH} times smaller: above 1× a job grows
faster than its input. The CLI's time is its whole process. PostgreSQL is timed through REST, where that offers the job.
The browser's time runs from the user's action to its outcome on screen, and "no progress" is the longest stretch of it
without a spinner or a progress bar in sight. The last column is the longest that a running run would have waited to
store its results."""


@dataclass(frozen=True)
class Measured:
    seconds: float
    waited: float
    silent: float | None  # only a browser has it


def run(quick: bool) -> None:
    large = 4_000 if quick else 20_000
    sizes = (large // GROWTH, large)
    sqlite = _measure("", sizes, {name: [job for job in JOBS if name in job.interfaces] for name in INTERFACES})
    # The interfaces call the same actions, so on PostgreSQL one is enough for each job.
    single = {name: [job for job in JOBS if name == _one_interface(job)] for name in INTERFACES}
    with running_postgres() as server:
        postgres = _measure(server.new_database(), sizes, single)
    print(f"{LEGEND}\n")
    print_header("job", "items", *INTERFACES, "no progress", "PostgreSQL", "holds up a run")
    for job in JOBS:
        pairs = [*(sqlite.get((job.name, name)) for name in INTERFACES), postgres[job.name, _one_interface(job)]]
        waited = max(pair[-1].waited for pair in pairs if pair)
        cells = [_cell(*pair[-2:]) if pair else "" for pair in pairs]
        browser = sqlite.get((job.name, "browser"))
        cells.insert(-1, f"{max(each.silent for each in browser[-2:]):.1f} s" if browser else "")
        print_row((job.name, f"{round(large / job.divisor):,}", *cells, f"{waited:.1f} s" if waited >= 0.1 else ""))


def _one_interface(job: Job) -> str:
    return "REST" if "REST" in job.interfaces else job.interfaces[0]


def _measure(
    database_url: str, sizes: tuple[int, int], jobs: Mapping[str, list[Job]]
) -> dict[tuple[str, str], list[Measured]]:
    """By job and interface, one for each size. Each size and interface has a workspace of its own."""
    measured = defaultdict(list)
    with scratch() as folder, _team(folder, database_url) as server, endpoint() as echo:
        address = f"{server.url}/api/workspaces/"
        api = httpx.Client(base_url=address, headers=server.headers, timeout=600, trust_env=False)
        for interface, own in jobs.items():
            with signed_in(server.link()) if own and interface == "browser" else nullcontext() as page:
                # A process that stays alive imports much on first use, so it gets a round that is not shown.
                for size in sizes if interface == "CLI" else (WARM_UP, *sizes):
                    actor = local_actor(f"{interface.lower()}-{size}")
                    case = Case(interface, actor, folder / actor.workspace, echo.url, api, server.link(), page)
                    case.folder.mkdir()
                    for job in own:
                        measured[job.name, interface] += _do(job, case, round(size / job.divisor))
    return measured


def _do(job: Job, case: Case, count: int) -> list[Measured]:
    watched = None if case.interface == "Python" else case.actor.db
    with redirect_stderr(StringIO()):
        return [_time(calls[case.interface], watched) for calls in job.calls(case, count)]


def _cell(small: Measured, large: Measured) -> str:
    return f"{large.seconds:.2f} s ({large.seconds / small.seconds / GROWTH:.1f}×)"


@contextmanager
def _team(folder: Path, database_url: str) -> Iterator[Dashboard]:
    """A server, on data that this process and its commands use too."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("BRANCHMARK_")}
    variables |= {"BRANCHMARK_HOME": str(folder / "home"), "BRANCHMARK_DATABASE_URL": database_url}
    with patch.dict(os.environ, variables, clear=True):
        server = Dashboard(folder / "home", folder / "server.log")
        try:
            yield server.start()
        finally:
            server.stop()
            open_database().engine.dispose()


def _time(call: Callable[[], object], db: Database | None) -> Measured:
    """The call's seconds, and the longest wait of a writer that meanwhile begins its transactions as a run does."""
    waits, ended = [0.0], threading.Event()

    def write() -> None:
        while db and not ended.wait(0.05):
            asked = time.perf_counter()
            with db.write(alone=False):
                waits.append(time.perf_counter() - asked)

    writer = threading.Thread(target=write)
    writer.start()
    started = time.perf_counter()
    try:
        outcome = call()
        took = time.perf_counter() - started
    finally:
        ended.set()
        writer.join()
    if isinstance(outcome, Wait):  # a browser's call also opens the page and fills the form, so it times itself
        return Measured(outcome.seconds, max(waits), outcome.silent)
    return Measured(took, max(waits), None)
