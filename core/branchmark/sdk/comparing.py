"""Comparing and gating, with any re-score that they need executed here if only this process can execute it."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from branchmark.actions import compare, gate
from branchmark.actions.compare import FullComparison
from branchmark.actions.rescoring import Rescore, require_scored, start_rescore
from branchmark.actions.runs import get_run
from branchmark.connection import Connection, LocalConnection
from branchmark.errors import BadInput
from branchmark.execution.code_files import Use
from branchmark.execution.functions import NO_CODE, RUN_CODE, reference_of
from branchmark.model.gate import GateReport, GateRules
from branchmark.model.metric import MetricDef
from branchmark.model.run import ACTIVE
from branchmark.runs.ending import Stop


def compare_runs(connection: Connection, parent: str | None, child: str, **options: Any) -> FullComparison:
    """The options are those of `compare_fully`."""
    asked = {name: options[name] for name in options.keys() & {"shared_only", "rescore"}}
    if (needed := connection.call(compare.needed_rescore, parent, child, **asked)) and _needs_this_process(
        connection, needed
    ):
        _rescore(connection, needed, lambda: None)
        if not needed.archived:  # the re-score is `latest` now
            parent, child = needed.original, needed.like
    return connection.call(compare.compare_fully, parent, child, **options)


def gate_run(
    connection: Connection,
    ref: str,
    rules: GateRules,
    *,
    own: bool = False,
    retry: bool = False,
    stop: Callable[[], Stop | None] = lambda: None,
) -> GateReport:
    """`own` is for the gate of a run that this process has just executed. `retry` is as in `check_gate`."""
    problem = None
    needed = connection.call(gate.needed_rescore, ref, rules) if rules.no_regression else None
    try:
        if needed and (own or _needs_this_process(connection, needed)):
            _rescore(connection, needed, stop)
    except BadInput as error:
        problem = str(error)
    return connection.call(gate.check_gate, ref, rules, own=own, retry=retry, baseline_problem=problem)


def _needs_this_process(connection: Connection, needed: Rescore) -> bool:
    """Whether it takes a function or a key that only this process has."""
    if needed.like in RUN_CODE or isinstance(connection, LocalConnection) or _in_files(connection, needed.like)[0]:
        return True
    from branchmark.sdk import key_variables

    return any(variable.helper for variable in key_variables.recall(needed.like))


def _in_files(connection: Connection, run_id: str) -> tuple[list[Use], list[MetricDef]]:
    """The run's metrics that are functions in files, and their definitions."""
    snapshot = connection.call(get_run, run_id).snapshot
    found = {each: one for one in (snapshot.metrics.definitions if snapshot else ()) if (each := reference_of(one))}
    return [("metric", each) for each in found], list(found.values())


def _rescore(connection: Connection, needed: Rescore, stop: Callable[[], Stop | None]) -> None:
    from branchmark.sdk import execute, key_variables  # they bring the HTTP client, which reading a run does not need

    runner, (uses, definitions) = execute.runner_for(connection), _in_files(connection, needed.like)
    code = RUN_CODE.get(needed.like) or execute.with_files(NO_CODE, uses, runner)
    functions = execute.describe(code, runner)
    functions.require(definitions)  # an edited file would not score alike
    run, is_new = connection.call(start_rescore, needed, runner, functions)
    if is_new:
        if runner == "remote":
            key_variables.remember(run.id, key_variables.recall(needed.like))
        with redirect_stdout(sys.stderr if uses else sys.stdout):  # a command's standard output holds its result
            run = execute.execute_run(connection, execute.keep_code(run, code), stop)
    if run.status not in ACTIVE:
        require_scored(run)
