"""Launching a run through a connection, and executing it in this process."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from branchmark.actions import launch
from branchmark.actions.launch import Origin
from branchmark.actions.runs import get_run
from branchmark.connection import Connection, LocalConnection
from branchmark.errors import validating
from branchmark.execution.access import endpoints_called, keyless_spec
from branchmark.execution.code_files import Use, uses_in
from branchmark.execution.config import TestsFile
from branchmark.execution.executor import Watch
from branchmark.execution.functions import NO_CODE, RUN_CODE, Code, Functions, references_in
from branchmark.formats import printable
from branchmark.metrics.definitions import check_definition, from_shorthand
from branchmark.metrics.installed import installed_metrics
from branchmark.model.estimate import Estimate
from branchmark.model.gate import GateRules
from branchmark.model.metric import MetricDef
from branchmark.model.spec import GIT_COMMIT, RunSpec
from branchmark.runs import liveness
from branchmark.runs.ending import Stop
from branchmark.sdk import key_variables
from branchmark.sdk.busy import busy
from branchmark.sdk.git import git_commit
from branchmark.sdk.progress import showing_progress
from branchmark.sdk.run_tests import import_run_tests
from branchmark.store.tables.runs import Run, Runner

log = logging.getLogger(__name__)


def runner_for(connection: Connection, *, queue: bool = False) -> Runner:
    return "server" if queue else "local" if isinstance(connection, LocalConnection) else "remote"


def set_name(fields: dict[str, Any], tests: Any) -> str | None:
    """Of the tests that a command names."""
    return tests.name or tests.file.stem if isinstance(tests, TestsFile) else fields.get("tests")


def describe(code: Code, runner: Runner) -> Functions:
    functions = code.describe()
    return functions.model_copy(update={"installed": list(installed_metrics())}) if runner == "remote" else functions


def with_files(code: Code, uses: Sequence[Use], runner: Runner) -> Code:
    """Nothing is loaded for the server to execute, which then refuses the run."""
    if not uses or runner == "server":
        return code
    from branchmark.sdk.code_files import load

    return replace(code, files=load(uses))


def keep_code(run: Run, code: Code) -> Run:
    """Until `execute_run` takes it."""
    if code != NO_CODE:
        RUN_CODE[run.id] = code
    return run


def with_commit(spec: RunSpec) -> RunSpec:
    if GIT_COMMIT in spec.settings or not (commit := git_commit()):
        return spec
    return spec.model_copy(update={"settings": {**spec.settings, GIT_COMMIT: commit}})


class ReadyRun:
    """A run that can be estimated or launched: its parent is fixed, its functions loaded and its tests imported.

    `tests` is a `TestsFile`, a DataFrame or rows. In a `dry_run` they become a version of their set, whose current one
    stays. `grid` may name further functions to load.
    """

    def __init__(
        self,
        connection: Connection,
        fields: dict[str, Any],
        tests: Any = None,
        *,
        source: Origin = "clone",
        code: Code = NO_CODE,
        queue: bool = False,
        gate: GateRules | None = None,
        dry_run: bool = False,
        grid: dict[str, list[Any]] | None = None,
    ) -> None:
        self.connection, self._gate = connection, gate
        self._variables: list[key_variables.KeyVariable] = []
        runner, version_id = runner_for(connection, queue=queue), None
        with validating("The run"):
            spec = RunSpec.model_validate(fields)
        if spec.parent:
            gated = gate is not None and source == "clone"
            parent = connection.call(launch.baseline_id, spec.parent, set_name(fields, tests), gated=gated)
            spec = spec.model_copy(update={"parent": parent})
        self._code = with_files(code, _uses(connection, spec, source, code, grid or {}), runner)
        if runner == "remote":
            self._variables = key_variables.named_in(spec)
            spec = _with_installed_metrics(connection, keyless_spec(spec))
        if tests is not None:
            imported = import_run_tests(connection, tests, spec, current=not dry_run)
            spec, version_id = spec.model_copy(update={"tests": imported.test_set.name}), imported.version.id
        self.specs = [spec if source == "rescore" else with_commit(spec)]
        functions = describe(self._code, runner)
        self._options = launch.Options(runner=runner, source=source, functions=functions, version_id=version_id)

    @property
    def race(self) -> bool:
        return launch.is_race(self.specs)

    @cached_property
    def previews(self) -> list[launch.Preview]:
        with busy("Preparing"):
            return [self.connection.call(launch.preview, one, in_race=self.race, **self._options) for one in self.specs]

    def estimate(self) -> Estimate:
        from branchmark.actions.sweep import grid_estimate

        with busy("Estimating"):
            return self.connection.call(grid_estimate, self.specs, **self._options)

    def launch(self) -> list[Run]:
        for preview in self.previews if self._variables else ():  # one that is not set is refused before a run exists
            key_variables.with_keys(endpoints_called(preview.snapshot), self._variables)
        with busy("Preparing"):
            runs = self._queue()
        for run in runs:
            key_variables.remember(run.id, self._variables)
            keep_code(run, self._code)
        return runs

    def _queue(self) -> list[Run]:
        return [self.connection.call(launch.launch, self.specs[0], gate=self._gate, **self._options)]


def _uses(connection: Connection, spec: RunSpec, source: Origin, code: Code, grid: dict[str, list[Any]]) -> list[Use]:
    """The files' functions that the run would call, those that it inherits included."""
    whole = connection.call(launch.whole_spec, spec) if spec.parent else spec
    read = {"metrics", "behavior_metrics"}
    if source != "rescore":
        read |= {"tools", "tool_results"} | (set() if code.endpoint or "endpoint" in grid else {"endpoint"})
    return uses_in(whole.model_dump(include=read) | {"grid": grid})


def resume_run(
    connection: Connection,
    ref: str,
    *,
    code: Code = NO_CODE,
    queue: bool = False,
    gate: GateRules | None = None,
    max_cost: float | None = None,
) -> Run:
    stored, runner = connection.call(get_run, ref), runner_for(connection, queue=queue)
    run, snapshot = stored.run, stored.snapshot
    if snapshot and not isinstance(connection, LocalConnection):
        from branchmark.sdk.remote_run import send_unsent

        if (sent := send_unsent(connection, run.id)) and sent.status == "succeeded":
            return sent
        if not queue:
            key_variables.with_keys(endpoints_called(snapshot), key_variables.recall(run.id))
    code = with_files(code, references_in(snapshot) if snapshot else [], runner)
    then = snapshot.settings.get(GIT_COMMIT) if snapshot and not snapshot.rescored else None
    today, functions = git_commit() if then else None, describe(code, runner)
    with busy("Preparing"):
        run = connection.call(
            launch.resume, run.id, runner=runner, functions=functions, gate=gate, commit=today, max_cost=max_cost
        )
    if today and today != then:
        log.warning(
            "The run began at the commit %s, and this is %s. If your application changed, re-run it.",
            printable(str(then)),
            today,
        )
    return keep_code(run, code)


def execute_run(connection: Connection, run: Run, stop: Callable[[], Stop | None] = lambda: None) -> Run:
    """Executes a run that was queued for this process, and returns it when it has ended."""
    with abandoning(connection, [run]), showing_progress() as report:

        def watch(now: Run) -> Stop | None:
            report(now)
            return stop()

        return execute_watched(connection, run, watch)


def execute_watched(connection: Connection, run: Run, watch: Watch) -> Run:
    code = RUN_CODE.pop(run.id, NO_CODE)
    keep_code(run, code.scoring())  # a gate may score its baseline with them
    if isinstance(connection, LocalConnection):
        return launch.execute(connection.actor, run, watch, code=code)
    from branchmark.sdk.remote_run import execute_remote  # local work does not wait for httpx

    return execute_remote(connection, run.id, code, watch)


@contextmanager
def abandoning(connection: Connection, runs: list[Run]) -> Iterator[None]:
    """Those that the block has not executed count as interrupted, or they would stay queued while a notebook lives."""
    try:
        yield
    finally:
        if isinstance(connection, LocalConnection):
            for run in runs:
                liveness.release(connection.actor.db, run.id)


def _with_installed_metrics(connection: Connection, spec: RunSpec) -> RunSpec:
    """A server may lack the package that offers a metric, so it gets the definition with this machine's hashes."""
    if not installed_metrics():
        return spec

    def pinned(metric: str | MetricDef) -> str | MetricDef:
        if isinstance(metric, MetricDef):
            return check_definition(metric) if metric.config.get("entry_point") else metric
        return (metric.removeprefix("python:") in installed_metrics() and from_shorthand(metric)) or metric

    given = connection.call(launch.whole_spec, spec).metrics
    metrics = list(map(pinned, given))
    return spec if metrics == given else spec.model_copy(update={"metrics": metrics})
