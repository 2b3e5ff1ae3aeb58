"""Executing the variants of a race together, in this process."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from branchmark.connection import Connection
from branchmark.model.base import now
from branchmark.runs.ending import CTRL_C, Stop
from branchmark.sdk.execute import execute_watched
from branchmark.sdk.progress import showing_progress
from branchmark.store.tables.runs import Run

REPORT_SECONDS = 0.2
_COUNTS = ("done", "passed", "failed", "errors")


def execute_race(connection: Connection, variants: list[Run], stop: Callable[[], Stop | None]) -> list[Run]:
    """Returns them when all have ended. Ctrl-C cancels all."""
    latest, started_at, interrupted = {run.id: run for run in variants}, now(), False

    def watch(run: Run) -> Stop | None:
        latest[run.id] = run
        return CTRL_C if interrupted else stop()

    def execute(run: Run) -> Run:
        latest[run.id] = execute_watched(connection, run, watch)
        return latest[run.id]

    def together() -> Run:
        runs = list(latest.values())
        counts: dict[str, Any] = {name: sum(getattr(run, name) for run in runs) for name in _COUNTS}
        planned = sum(run.done if run.status == "stopped" else run.planned for run in runs)
        return Run(status="running", started_at=started_at, planned=planned, **counts)

    with ThreadPoolExecutor(len(variants)) as pool, showing_progress() as report:
        futures = [pool.submit(execute, run) for run in variants]
        with suppress(KeyboardInterrupt):
            while wait(futures, REPORT_SECONDS).not_done:
                report(together())
        interrupted = True
    return [future.result() for future in futures]
