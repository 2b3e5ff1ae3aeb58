"""Launching the runs of a grid through a connection, and executing them in this process."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from typing import Any

from branchmark.actions import launch
from branchmark.actions.sweep import Grid, distinct_grid, grid_estimate, grid_specs, is_race, launch_sweep, variant_axes
from branchmark.connection import Connection, LocalConnection
from branchmark.errors import BadInput
from branchmark.execution.access import endpoints_called, keyless
from branchmark.execution.functions import NO_CODE, Code
from branchmark.model.endpoint import EndpointConfig
from branchmark.model.estimate import Estimate
from branchmark.model.spec import RunSpec
from branchmark.runs.ending import Stop
from branchmark.sdk import key_variables
from branchmark.sdk.busy import busy
from branchmark.sdk.execute import execute_run, keep_code, ready_spec
from branchmark.sdk.key_variables import KeyVariable
from branchmark.sdk.race import execute_race
from branchmark.store.tables.runs import Run, Runner


@dataclass(frozen=True)
class ReadyGrid:
    """A grid whose tests are imported, and each of whose runs has been previewed."""

    connection: Connection
    runner: Runner
    specs: list[RunSpec]
    previews: list[launch.Preview]
    options: dict[str, Any]  # the other arguments of its launch
    variables: list[Any]  # that hold its keys
    code: Code

    def estimate(self) -> Estimate:
        with busy("Estimating"):
            return self.connection.call(grid_estimate, self.specs, remote=self.runner == "remote", **self.options)

    def launch(self) -> list[Run]:
        for preview in self.previews if self.variables else ():  # one that is not set is refused before the runs exist
            key_variables.with_keys(endpoints_called(preview.snapshot), self.variables)
        runs = self.connection.call(launch_sweep, self.specs, runner=self.runner, **self.options)
        for run in runs:
            key_variables.remember(run.id, self.variables)
            keep_code(run, self.code)
        return runs


def ready_grid(
    connection: Connection,
    fields: dict[str, Any],
    tests: Any,
    grid: Grid,
    runner: Runner,
    code: Code = NO_CODE,
    *,
    current: bool = True,
) -> ReadyGrid:
    grid = distinct_grid(grid)
    base, options, variables, code = ready_spec(
        connection, fields, tests, "clone", code, runner, None, current=current, grid=grid
    )
    del options["source"]
    if runner == "remote":
        grid, variables = _without_key_variables(grid, variables)
    specs = connection.call(grid_specs, base, grid)
    remote, race = runner == "remote", is_race(specs)
    with busy("Preparing"):
        previews = [connection.call(launch.preview, spec, remote=remote, in_race=race, **options) for spec in specs]
    return ReadyGrid(connection, runner, specs, previews, options, variables, code)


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
    connection: Connection,
    runs: list[Run],
    stop: Callable[[], Stop | None] = lambda: None,
    *,
    race: bool,
) -> list[Run]:
    """Returns them when all have ended. Those of a race execute together, and others one by one."""
    if race:
        return execute_race(connection, runs, stop)
    ended: list[Run] = []
    try:
        for run in runs:
            if stop() or any(earlier.stop_cause == "ctrl_c" for earlier in ended):
                ended.append(connection.call(launch.cancel, run.id))
            else:
                ended.append(execute_run(connection, run, stop))
    finally:
        if isinstance(connection, LocalConnection):
            for run in runs[len(ended) :]:  # or they would stay queued for as long as a notebook lives
                launch.abandon(connection.actor, run)
    return ended
