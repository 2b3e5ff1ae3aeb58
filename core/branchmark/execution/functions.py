"""A run's Python functions. They are never stored or sent, so preflight gets only their description."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from branchmark.errors import BadInput
from branchmark.metrics.definitions import installed_function
from branchmark.metrics.python import function_metric
from branchmark.model.base import Value
from branchmark.model.endpoint import FunctionRef
from branchmark.model.metric import MetricDef
from branchmark.model.spec import Snapshot
from branchmark.model.tools import functions_in

_HASHES = ("source_hash", "values_hash")


class Functions(Value):
    """What the process that executes a run has, each with the hashes of its source and of the values that it reads."""

    endpoint: FunctionRef | None = None
    metrics: dict[str, MetricDef] = {}
    tools: dict[str, FunctionRef] = {}
    installed: list[str] = []
    """The entry points of another machine, which checks those itself."""

    def require(self, definitions: Iterable[MetricDef]) -> None:
        """Refuses a Python metric whose function is missing or has changed, so that no call is paid for in vain."""
        for wanted in (definition for definition in definitions if definition.kind == "python"):
            entry_point, today = wanted.config.get("entry_point"), self.metrics.get(wanted.name)
            if entry_point in self.installed:
                continue
            if entry_point:
                today = installed_function(str(entry_point))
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
            if name not in self.tools:
                raise BadInput(
                    f"The tool {name!r} is a function in a Python program. Run this from that program, and give the "
                    "function under `tools` or `tool_results`."
                )
            if self.tools[name].model_dump(exclude_none=True) != recorded:
                raise BadInput(f"The tool {name!r}, or a value that it reads, has changed since the run began.")

    def require_endpoint(self, recorded: FunctionRef | None) -> None:
        """A run is finished with the function that it began with, or its results would mix two versions."""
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

    def describe(self) -> Functions:
        from branchmark.endpoints.function import describe_function  # a command that only reads runs starts without it

        metrics = {name: function_metric(function) for name, function in self.metrics.items()}
        tools = {name: describe_function(function) for name, function in self.tools.items()}
        endpoint = describe_function(self.endpoint) if self.endpoint else None
        return Functions(endpoint=endpoint, metrics=metrics, tools=tools)


NO_CODE, NO_FUNCTIONS = Code(), Functions()
PYTHON_METRICS: dict[str, dict[str, Callable[..., Any]]] = {}  # of the runs that this process executed, by run id
