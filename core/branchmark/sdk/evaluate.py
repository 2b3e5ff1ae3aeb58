"""Evaluating from Python: a function, a stored endpoint or a column of outputs, against a file or a DataFrame."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, Unpack

import orjson

from branchmark.actions import runs
from branchmark.actions.exports import export_results
from branchmark.analysis.exports import metric_columns, result_record
from branchmark.connection import Connection, Where, connection_of, take_where
from branchmark.errors import BadInput
from branchmark.execution.code_files import uses_in
from branchmark.execution.config import TestsFile, is_file, looks_like_file
from branchmark.execution.functions import Code
from branchmark.formats import printable
from branchmark.installs import require
from branchmark.metrics.libraries import is_metric
from branchmark.metrics.python import function_metric
from branchmark.model.estimate import Estimate
from branchmark.model.result import Result
from branchmark.model.run import Summary
from branchmark.model.test import Test
from branchmark.model.tools import FUNCTION, tool_name
from branchmark.runs.record import RunRecord, run_record
from branchmark.sdk.analysis import run_ref
from branchmark.sdk.execute import ReadyRun, execute_run, resume_run, set_name
from branchmark.sdk.grid import ReadyGrid, execute_grid
from branchmark.sdk.progress import describe_run
from branchmark.sdk.suite import current_suite
from branchmark.stats import Interval
from branchmark.store.tables.runs import Run

if TYPE_CHECKING:
    import pandas as pd

Function = Callable[..., Any]
GivenMetrics = Sequence[str | dict[str, Any] | Function]


@dataclass(frozen=True, repr=False)
class Evaluated(RunRecord):
    """A run, as it was when it ended or was fetched."""

    summary: Summary | None
    _connection: Connection = field(compare=False)

    @property
    def interval(self) -> Interval | None:
        return self.summary.interval if self.summary else None

    def results(self, *, holdout: bool = False) -> "pd.DataFrame":
        """A row for each test and repeat, with a column `metric:NAME` for each metric's value.

        Each of a metric's named parts has a column `metric:NAME:PART`.
        """
        require("dataframes")
        import pandas as pd

        with TemporaryFile() as file:
            self._connection.call(export_results, self.id, "jsonl", file, holdout=holdout)
            file.seek(0)
            records = list(map(orjson.loads, file))
        rows = [row | dict(metric_columns(row)) for row in records]
        return pd.DataFrame(rows, columns=None if rows else list(result_record(Result(0, 0, Test()))))

    def __repr__(self) -> str:
        return printable("\n".join(describe_run(self, self.interval)))


def evaluate(
    endpoint: Function | str | dict[str, Any] | None = None,
    tests: Any = None,
    *,
    metrics: GivenMetrics | None = None,
    parent: Any = None,
    test_set: str | None = None,
    workspace: str | None = None,
    server: str | None = None,
    key: str | None = None,
    **spec: Any,
) -> Evaluated:
    """Runs the tests, and returns when the run has ended. It works inside a running event loop too.

    `endpoint` is a plain or async function, a stored endpoint's name, an OpenAI-compatible URL or a configuration.
    `tests` is a file, a DataFrame, a list of rows or a test set's name; `test_set` names the set that it is stored as.
    `metrics` takes names, definitions, functions, and DeepEval or Ragas metrics. `tools` and `tool_results` take
    functions too, which run when the model calls them.
    The other keywords are those of `eval.yaml`.
    With a `parent`, whatever is not given is inherited.
    """
    if "grid" in spec:
        raise BadInput("A grid makes several runs. Give it to branchmark.evaluate_grid, which returns them all.")
    connection = connection_of(parent, workspace, server, key, create=parent is None)
    fields, tests, code = _as_launch(endpoint, tests, metrics, parent, test_set, spec)
    if suite := current_suite():
        fields = suite.with_baseline(connection, fields, set_name(fields, tests))
    run = _executed(connection, ReadyRun(connection, fields, tests, code=code).launch()[0])
    if suite:
        suite.add_run(connection, run)
    return run


def evaluate_grid(
    endpoint: Function | str | dict[str, Any] | None = None,
    tests: Any = None,
    *,
    grid: Mapping[str, Iterable[Any]],
    metrics: GivenMetrics | None = None,
    parent: Any = None,
    test_set: str | None = None,
    **spec: Any,
) -> list[Evaluated]:
    """A run for each combination of the grid's values, in their order. The other arguments are those of `evaluate`.

    `grid` is such as `{"model": ["small", "large"], "params.temperature": [0, 0.7]}`. With `stop_early` the runs race.
    """
    connection = connection_of(parent, **take_where(spec), create=parent is None)
    fields, tests, code = _as_launch(endpoint, tests, metrics, parent, test_set, spec)
    ready = ReadyGrid(connection, fields, tests, _plain_grid(grid), code=code)
    ended = execute_grid(connection, ready.launch(), race=ready.race)
    if any(run.stop_cause == "ctrl_c" for run in ended):
        raise KeyboardInterrupt("The results so far are stored. branchmark.resume finishes a run.")
    return [evaluated(connection, run.id) for run in ended]


def estimate(
    endpoint: Function | str | dict[str, Any] | None = None,
    tests: Any = None,
    *,
    metrics: GivenMetrics | None = None,
    parent: Any = None,
    test_set: str | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    **spec: Any,
) -> Estimate:
    """The calls, time and cost that `evaluate` or `evaluate_grid` would take with these arguments. It calls nothing."""
    connection = connection_of(parent, **take_where(spec), create=parent is None)
    fields, tests, code = _as_launch(endpoint, tests, metrics, parent, test_set, spec)
    if grid is not None:
        return ReadyGrid(connection, fields, tests, _plain_grid(grid), code=code, dry_run=True).estimate()
    return ReadyRun(connection, fields, tests, code=code, dry_run=True).estimate()


def _as_launch(
    endpoint: Function | str | dict[str, Any] | None,
    tests: Any,
    metrics: GivenMetrics | None,
    parent: Any,
    test_set: str | None,
    spec: dict[str, Any],
) -> tuple[dict[str, Any], Any, Code]:
    """The run spec's fields, the tests to import, and the functions."""
    spec, tools = _with_tools(spec)
    fields, functions = _with_metrics(spec, metrics)
    for name in fields.keys() & {"params", "settings", "tool_results"}:
        fields[name] = _plain(fields[name])
    if isinstance(endpoint, str) and endpoint.startswith(("http://", "https://")):
        endpoint = {"url": endpoint}
    code = Code(endpoint if callable(endpoint) else None, functions, tools)
    if isinstance(tests, os.PathLike) or (isinstance(tests, str) and (is_file(Path(tests)) or looks_like_file(tests))):
        tests = TestsFile(file=Path(tests), name=test_set)
    elif isinstance(tests, str):
        test_set, tests = tests, None
    elif tests is not None and test_set is None and (suite := current_suite()):
        test_set = suite.set_for_rows(parent and run_ref(parent))
    given = {"endpoint": None if code.endpoint else endpoint, "parent": parent and run_ref(parent), "tests": test_set}
    fields |= {name: value for name, value in given.items() if value is not None}
    _refuse_references(fields)
    return fields, tests, code


def _plain_grid(grid: Mapping[str, Iterable[Any]]) -> Any:
    _refuse_references({"grid": (plain := _plain(grid))})
    return plain


def _refuse_references(fields: dict[str, Any]) -> None:
    """A program may pass on names that it got from others."""
    for _, reference in uses_in(fields):
        raise BadInput(f"Only the command line and eval.yaml take {reference}. Import the function, and pass it.")


def rescore(run: Any, *, metrics: GivenMetrics | None = None, **spec: Any) -> Evaluated:
    """A child that scores the run's stored outputs with other metrics, and calls no endpoint but the judges'."""
    connection = connection_of(run, **take_where(spec))
    fields, functions = _with_metrics(spec, metrics)
    _refuse_references(fields)
    code = Code(None, functions)
    [queued] = ReadyRun(connection, fields | {"parent": run_ref(run)}, source="rescore", code=code).launch()
    return _executed(connection, queued)


def resume(
    run: Any,
    function: Function | None = None,
    *,
    metrics: Sequence[Function] = (),
    tools: Sequence[Any] = (),
    tool_results: dict[str, Any] | None = None,
    max_cost: float | None = None,
    **where: Unpack[Where],
) -> Evaluated:
    """Finishes a run in place, and retries its errors. Give the functions that it began with."""
    connection = connection_of(run, **where)
    code = Code(function, _with_metrics({}, metrics)[1], _with_tools({"tools": tools, "tool_results": tool_results})[1])
    return _executed(connection, resume_run(connection, run_ref(run), code=code, max_cost=max_cost))


def get_run(run: Any, **where: Unpack[Where]) -> Evaluated:
    """By id, name, `latest`, `latest:TAG` or `production`."""
    return evaluated(connection_of(run, **where), run_ref(run))


def _with_metrics(spec: dict[str, Any], metrics: GivenMetrics | None) -> tuple[dict[str, Any], dict[str, Function]]:
    if metrics is None:
        return spec, {}
    listed: Sequence[Any] = list(metrics) if isinstance(metrics, list | tuple | set) else [metrics]
    defined = [function_metric(metric) if is_metric(metric) else metric for metric in listed]
    functions: dict[str, Function] = {}
    for definition, given in zip(defined, listed, strict=True):
        if is_metric(given) and functions.setdefault(definition.name, given) != given:
            raise BadInput(f"Two metrics are called {definition.name!r}. Name them with @branchmark.metric(name=...).")
    return spec | {"metrics": defined}, functions


def _with_tools(spec: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Callable[..., Any]]]:
    """The spec with a description in place of each function, and the functions by their tool's name."""
    tools, results = spec.get("tools") or [], spec.get("tool_results") or {}
    tools = [tools] if callable(tools) else tools
    if not isinstance(tools, list | tuple) or not isinstance(results, Mapping):
        return spec, {}  # the run spec says what is wrong
    if not any(map(callable, (*tools, *results.values()))):
        return spec, {}
    from branchmark.endpoints.function import describe_function
    from branchmark.endpoints.tool_functions import tool_definition

    defined = [tool_definition(tool) if callable(tool) else tool for tool in tools]
    named = [(tool_name(definition), tool) for definition, tool in zip(defined, tools, strict=True) if callable(tool)]
    if clash := [name for name, tool in named if dict(named)[name] != tool]:
        raise BadInput(f"Two tools are called {clash[0]!r}.")
    results = dict(named) | dict(results)  # a result that is given stands in for the function
    functions = {name: given for name, given in results.items() if callable(given)}
    results |= {name: {FUNCTION: describe_function(fn).model_dump(exclude_none=True)} for name, fn in functions.items()}
    return spec | {"tool_results": results} | ({"tools": defined} if defined else {}), functions


def _plain(value: Any) -> Any:
    """With NumPy's values, tuples, ranges and paths as JSON holds them."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value.tolist() if hasattr(value, "tolist") else value


def _executed(connection: Connection, run: Run) -> Evaluated:
    if run.status == "queued":
        run = execute_run(connection, run)
    if run.stop_cause == "ctrl_c":  # a loop around this call must end too
        raise KeyboardInterrupt(f"The results so far are stored. branchmark.resume({run.id!r}, ...) finishes the run.")
    return evaluated(connection, run.id)


def evaluated(connection: Connection, ref: str) -> Evaluated:
    detail = connection.call(runs.get_run, ref)
    return Evaluated(**vars(run_record(detail.run)), summary=detail.summary, _connection=connection)
