"""Launching the runs of a grid through a connection, and executing them in this process."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from copy import deepcopy
from itertools import chain
from typing import Any

from branchmark.actions import launch
from branchmark.actions.sweep import Grid, distinct_grid, grid_specs, launch_sweep, variant_axes
from branchmark.connection import Connection
from branchmark.errors import BadInput
from branchmark.execution.access import keyless
from branchmark.model.base import now
from branchmark.model.endpoint import EndpointConfig
from branchmark.model.spec import RunSpec
from branchmark.runs.ending import CTRL_C, Stop
from branchmark.sdk.execute import ReadyRun, abandoning, execute_run, execute_watched
from branchmark.sdk.key_variables import KeyVariable
from branchmark.sdk.progress import showing_progress
from branchmark.store.tables.runs import Run

REPORT_SECONDS = 0.2
_COUNTS = ("done", "passed", "failed", "errors")


class ReadyGrid(ReadyRun):
    """One run for each combination of the grid's values. The other keywords are those of `ReadyRun`."""

    def __init__(self, connection: Connection, fields: dict[str, Any], tests: Any, grid: Grid, **options: Any) -> None:
        grid = distinct_grid(grid)
        super().__init__(connection, fields, tests, grid=grid, **options)
        if self._options["runner"] == "remote":
            grid, self._variables = _without_key_variables(grid, self._variables)
        self.specs = connection.call(grid_specs, self.specs[0], grid)

    def _queue(self) -> list[Run]:
        return self.connection.call(launch_sweep, self.specs, **self._options)


def _without_key_variables(grid: Grid, variables: list[KeyVariable]) -> tuple[Grid, list[KeyVariable]]:
    """The names of the variables that hold the variants' keys stay on this machine, as a run's own does."""
    grid, names = deepcopy(grid), {each.destination: each.name for each in variables if each.helper is None}
    for variant in chain(*variant_axes(grid).values()):
        if isinstance(config := RunSpec.model_validate(variant).endpoint, EndpointConfig):
            if names.setdefault(config.destination, config.api_key_env or "") != (config.api_key_env or ""):
                raise BadInput(f"On a team server, the runs of a grid share one key for {config.host}. Run them apart.")
            variant["endpoint"] = keyless(config).model_dump(mode="json", exclude_defaults=True)
    own = [KeyVariable(None, destination, name) for destination, name in names.items() if name]
    return grid, [each for each in variables if each.helper] + own


def execute_grid(
    connection: Connection, runs: list[Run], stop: Callable[[], Stop | None] = lambda: None, *, race: bool
) -> list[Run]:
    """Returns them when all have ended. Those of a race execute together, and others one by one."""
    with abandoning(connection, runs):
        if race:
            return _execute_race(connection, runs, stop)
        ended: list[Run] = []
        for run in runs:
            if stop() or any(earlier.stop_cause == "ctrl_c" for earlier in ended):
                ended.append(connection.call(launch.cancel, run.id))
            else:
                ended.append(execute_run(connection, run, stop))
        return ended


def _execute_race(connection: Connection, variants: list[Run], stop: Callable[[], Stop | None]) -> list[Run]:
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
