"""What a run's results can be sorted by. A sort is one of these names, with `-` before it for the highest first."""

from typing import Any

from sqlalchemy import ColumnElement, func
from sqlmodel import Session

from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.model.run import Summary
from branchmark.model.scores import OWN_NUMBER, part_key
from branchmark.model.spec import Snapshot
from branchmark.runs.results import metric_value
from branchmark.store.bulk import table_of
from branchmark.store.tables.runs import Evaluation, ResultRow, Run

METRIC = "metric:"
_COLUMNS = ("score", "latency", "first_token", "cost", "judge_cost", "input_tokens", "output_tokens")
_MEASURES: dict[str, ColumnElement[Any]] = {
    **{name: table_of(ResultRow).c[name] for name in _COLUMNS},
    "length": func.length(ResultRow.output),
}


def metric_names(snapshot: Snapshot, summary: Summary | None) -> list[str]:
    """The tests' own checks are known only once the run has been summarized."""
    named = (definition.name for definition in snapshot.metrics.definitions)
    return list(dict.fromkeys([*named, *(summary.metrics if summary else ())]))


def part_names(summary: Summary | None) -> dict[str, str]:
    """The `part_key` of each `METRIC:PART`. A metric's one plain number goes by the metric's name alone."""
    own = summary.parts.items() if summary else ()
    return {
        f"{metric}:{part}": part_key(metric, part)
        for metric, parts in own
        for part in parts
        if part != OWN_NUMBER or len(parts) > 1 or parts[part].interval
    }


def sort_value(session: Session, run: Run, sort: str) -> ColumnElement[Any]:
    """`metric:` may be left out."""
    name = sort.removeprefix("-")
    if name in _MEASURES:
        return _MEASURES[name]
    stored = session.get(Evaluation, run.id)
    metrics = metric_names(stored.snapshot, stored.summary) if stored else []
    if name.removeprefix(METRIC) in metrics:
        return metric_value(name.removeprefix(METRIC))
    if key := part_names(stored.summary if stored else None).get(name.removeprefix(METRIC)):
        return metric_value(key)
    known = ", ".join([*_MEASURES, *(METRIC + shorten(metric, 40) for metric in metrics[:10])])
    raise BadInput(f"Results cannot be sorted by {shorten(name, 40)!r}. Choose one of {known}.")
