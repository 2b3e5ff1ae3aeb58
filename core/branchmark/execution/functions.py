"""A run's Python functions. They are never stored or sent, so preflight gets only their description."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from pydantic import Field, JsonValue

from branchmark.errors import BadInput
from branchmark.execution.code_files import Use, is_reference
from branchmark.metrics.definitions import installed_function
from branchmark.metrics.python import function_metric
from branchmark.model.base import Value
from branchmark.model.endpoint import FunctionRef
from branchmark.model.metric import MetricDef
from branchmark.model.spec import RunSpec, Snapshot
from branchmark.model.tools import FUNCTION, functions_in, tool_name

_HASHES = ("source_hash", "values_hash")

T = TypeVar("T")


class InFiles(Value):
    """The functions that the executing process has loaded, each by its `FILE.py:FUNCTION`."""

    endpoints: dict[str, FunctionRef] = {}
    metrics: dict[str, MetricDef] = {}
    tools: dict[str, FunctionRef] = {}
    tool_definitions: dict[str, dict[str, JsonValue]] = {}

    def as_metrics(self, given: Sequence[str | MetricDef]) -> list[str | MetricDef]:
        """With today's definition in place of each reference. Functions that share a name go by their references."""
        names = Counter(definition.name for definition in self.metrics.values())

        def defined(metric: str | MetricDef) -> str | MetricDef:
            if (reference := reference_of(metric)) is None:
                return metric
            from branchmark.metrics.kinds.code import FACTS

            today = _loaded(self.metrics, reference)
            changes: dict[str, Any] = {"name": reference} if names[today.name] > 1 else {}
            config = today.config | {"function": reference}
            if isinstance(metric, MetricDef):
                changes |= metric.model_dump(exclude={"kind", "config"}, exclude_defaults=True)
                if metric.name == metric.kind:  # it was given none
                    changes["name"] = reference if names[today.name] > 1 else today.name
                config |= {key: value for key, value in metric.config.items() if key not in FACTS}
            return today.model_copy(update=changes | {"config": config})

        return list(map(defined, given))

    def as_tools(self, spec: RunSpec) -> dict[str, Any]:
        """The `tools` and `tool_results` of the spec's snapshot. A result that is given stands in for a function."""
        tools = []
        results: dict[str, Any] = {}
        for tool in spec.tools:
            if FUNCTION in tool:
                reference, tool = tool[FUNCTION], _loaded(self.tool_definitions, tool[FUNCTION])
                if results.setdefault(tool_name(tool), {FUNCTION: reference}) != {FUNCTION: reference}:
                    raise BadInput(f"Two tools are called {tool_name(tool)!r}.")
            tools.append(tool)
        given: dict[str, Any] = results | spec.tool_results
        for name, reference in functions_in(given).items():
            if isinstance(reference, str):
                given[name] = {FUNCTION: _loaded(self.tools, reference).model_dump(exclude_none=True)}
        return {"tools": tools, "tool_results": given}


class Functions(Value):
    """What the process that executes a run has, each with the hashes of its source and of the values that it reads."""

    endpoint: FunctionRef | None = None
    metrics: dict[str, MetricDef] = {}
    tools: dict[str, FunctionRef] = {}
    installed: list[str] = []
    """The entry points of another machine, which checks those itself."""
    files: InFiles = Field(default_factory=InFiles)

    def calling(self, endpoint: object) -> Self:
        """For a run whose spec has this endpoint."""
        if self.endpoint or not is_reference(endpoint):
            return self
        return self.model_copy(update={"endpoint": _loaded(self.files.endpoints, endpoint)})

    def require(self, definitions: Iterable[MetricDef]) -> None:
        """Refuses a Python metric whose function is missing or has changed, so that no call is paid for in vain."""
        for wanted in (definition for definition in definitions if definition.kind == "python"):
            entry_point, today = wanted.config.get("entry_point"), self.metrics.get(wanted.name)
            if entry_point in self.installed:
                continue
            if entry_point:
                today = installed_function(str(entry_point))
            elif reference := reference_of(wanted):
                today = _loaded(self.files.metrics, reference)
            if today is None:
                raise BadInput(
                    f"The metric {wanted.name!r} is a function in a Python program. Run this from that program."
                )
            if any(wanted.config.get(key) not in (None, today.config.get(key)) for key in _HASHES):
                raise BadInput(
                    f"The metric {entry_point or wanted.name!r}, or a value that it reads, has changed since the run "
                    "began. Re-score it."
                )

    def require_tools(self, snapshot: Snapshot) -> None:
        for name, recorded in functions_in({} if snapshot.rescored else snapshot.tool_results).items():
            file = recorded.get("file") if isinstance(recorded, dict) else None
            if (today := _loaded(self.files.tools, file) if file else self.tools.get(name)) is None:
                raise BadInput(
                    f"The tool {name!r} is a function in a Python program. Run this from that program, and give the "
                    "function under `tools` or `tool_results`."
                )
            if today.model_dump(exclude_none=True) != recorded:
                raise BadInput(f"The tool {name!r}, or a value that it reads, has changed since the run began.")

    def require_endpoint(self, recorded: FunctionRef | None) -> None:
        """A run is finished with the function that it began with, or its results would mix two versions."""
        if recorded and recorded.file:
            if _loaded(self.files.endpoints, recorded.file) != recorded:
                raise BadInput(
                    f"{recorded.file}, or a value that it reads, has changed since the run began. Re-run it instead."
                )
            return
        if recorded is None and self.endpoint:
            raise BadInput("This run calls no Python function, so it cannot be resumed with one.")
        source_only = self.endpoint and self.endpoint.model_copy(update={"values_hash": None})
        if recorded and recorded not in (self.endpoint, source_only):  # a run may have recorded no values
            raise BadInput(
                f"This run calls the Python function {recorded.name}(). Resume it from Python with that function, "
                "unchanged and with the same values: branchmark.resume(run, function)."
            )


@dataclass(frozen=True)
class Code:
    """The functions themselves."""

    endpoint: Callable[..., Any] | None = None
    metrics: dict[str, Callable[..., Any]] = field(default_factory=dict)
    tools: dict[str, Callable[..., Any]] = field(default_factory=dict)
    files: dict[Use, Any] = field(default_factory=dict)

    def for_run(self, snapshot: Snapshot) -> "Code":
        """With the files' functions under the names by which the run calls them."""
        if not self.files:
            return self
        found = {reference: function for (_, reference), function in self.files.items()}
        metrics = {each.name: reference_of(each) for each in snapshot.metrics.definitions}
        tools = {name: described.get("file") for name, described in functions_in(snapshot.tool_results).items()}
        file = None if snapshot.rescored else snapshot.function and snapshot.function.file
        return Code(
            found[file] if file else self.endpoint,
            self.metrics | {name: found[file] for name, file in metrics.items() if file in found},
            self.tools | {name: found[file] for name, file in tools.items() if file in found},
        )

    def scoring(self) -> "Code":
        """Its metrics alone."""
        return Code(metrics=self.metrics, files={use: each for use, each in self.files.items() if use[0] == "metric"})

    def describe(self) -> Functions:
        from branchmark.endpoints.function import describe_function  # a command that only reads runs starts without it

        metrics = {name: function_metric(function) for name, function in self.metrics.items()}
        tools = {name: describe_function(function) for name, function in self.tools.items()}
        endpoint = describe_function(self.endpoint) if self.endpoint else None
        files = {"files": self._describe_files()} if self.files else {}
        return Functions(endpoint=endpoint, metrics=metrics, tools=tools, **files)

    def _describe_files(self) -> InFiles:
        from branchmark.endpoints.function import describe_function
        from branchmark.endpoints.tool_functions import tool_definition

        found: dict[str, dict[str, Any]] = {name: {} for name in InFiles.model_fields}
        for (role, reference), function in self.files.items():
            if role == "metric":
                found["metrics"][reference] = function_metric(function, reference.rpartition(":")[2])
                continue
            described = describe_function(function).model_copy(update={"file": reference})
            found["endpoints" if role == "endpoint" else "tools"][reference] = described
            if role == "tool":
                found["tool_definitions"][reference] = tool_definition(function)
        return InFiles(**found)


def reference_of(metric: str | MetricDef) -> str | None:
    if isinstance(metric, str):
        return metric if is_reference(metric) else None
    return str(metric.config["function"]) if metric.kind == "python" and metric.config.get("function") else None


def references_in(snapshot: Snapshot) -> list[Use]:
    """The files' functions that executing the run takes."""
    uses: list[Use] = [("metric", each) for each in map(reference_of, snapshot.metrics.definitions) if each]
    if snapshot.rescored:
        return uses
    tools = (each.get("file") for each in functions_in(snapshot.tool_results).values() if isinstance(each, dict))
    uses += [("tool result", str(file)) for file in tools if is_reference(file)]
    return [("endpoint", snapshot.function.file), *uses] if snapshot.function and snapshot.function.file else uses


def _loaded(functions: Mapping[str, T], reference: object) -> T:
    if not is_reference(reference):
        raise BadInput(f"{reference!r} names no function. Write FILE.py:FUNCTION.")
    if reference not in functions:
        raise BadInput(
            f"{reference} is a function in a file, and a server never loads one. Launch this with the command line, "
            "in the project that has the file (`branchmark run`, `rerun`, `rescore` or `resume`, without --queue)."
        )
    return functions[str(reference)]


NO_CODE, NO_FUNCTIONS = Code(), Functions()
RUN_CODE: dict[str, Code] = {}  # of the runs that this process launched, by id; once executed, only their metrics
