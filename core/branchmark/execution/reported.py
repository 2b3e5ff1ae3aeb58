"""Refusing a metric whose input the run's endpoint could never give."""

from branchmark.errors import BadInput
from branchmark.execution.selection import Selected
from branchmark.model.spec import Snapshot


def require_reported(snapshot: Snapshot, selected: Selected) -> None:
    """A scored file has checks of its own, in `logs`."""
    if snapshot.output_column:
        return
    if name := selected.needed_by.get("recorded"):
        raise BadInput(
            f"Metric {name!r} takes the score of a logged output, and this run's outputs are new ones. "
            "Score a column of the tests (--output-column), or remove the metric."
        )
    config = snapshot.endpoint and snapshot.endpoint.config
    if not config or config.preset != "http" or (config.response and config.response.steps):
        return
    if name := selected.needed_by.get("steps"):
        raise BadInput(f"Metric {name!r} needs steps, and the endpoint has no response path for them.")
    if (name := selected.needed_by.get("tool_calls")) and not (config.response and config.response.tool_calls):
        raise BadInput(
            f"Metric {name!r} needs tool calls, and the endpoint has no response path for them or its steps."
        )
