"""Comparing and gating, with any re-score that they need executed here if only this process can execute it."""

from collections.abc import Callable
from typing import Any

from branchmark.actions import compare, gate
from branchmark.actions.compare import FullComparison
from branchmark.actions.rescoring import Rescore, require_scored, start_rescore
from branchmark.connection import Connection, LocalConnection
from branchmark.errors import BadInput
from branchmark.execution.functions import PYTHON_METRICS, Code
from branchmark.model.gate import GateReport, GateRules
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
    stop: Callable[[], Stop | None] = lambda: None,
) -> GateReport:
    """`own` is for the gate of a run that this process has just executed."""
    problem = None
    needed = connection.call(gate.needed_rescore, ref, rules) if rules.no_regression else None
    try:
        if needed and (own or _needs_this_process(connection, needed)):
            _rescore(connection, needed, stop)
    except BadInput as error:
        problem = str(error)
    return connection.call(gate.check_gate, ref, rules, own=own, baseline_problem=problem)


def _needs_this_process(connection: Connection, needed: Rescore) -> bool:
    """Whether it takes a function or a key that only this process has."""
    if needed.like in PYTHON_METRICS or isinstance(connection, LocalConnection):
        return True
    from branchmark.sdk import key_variables

    return any(variable.helper for variable in key_variables.recall(needed.like))


def _rescore(connection: Connection, needed: Rescore, stop: Callable[[], Stop | None]) -> None:
    from branchmark.sdk import execute, key_variables  # they bring the HTTP client, which reading a run does not need

    code, runner = Code(metrics=PYTHON_METRICS.get(needed.like, {})), execute.runner_for(connection)
    run, is_new = connection.call(start_rescore, needed, runner, execute.describe(code, runner))
    if is_new:
        if runner == "remote":
            key_variables.remember(run.id, key_variables.recall(needed.like))
        run = execute.execute_run(connection, run, code, stop)
    if run.status not in ACTIVE:
        require_scored(run)
