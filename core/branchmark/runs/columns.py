"""Each run's settings and figures as columns. A process keeps them, and reads again only the runs that changed."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal
from weakref import WeakKeyDictionary

from sqlalchemy import Engine, and_, select
from sqlmodel import Session, col

from branchmark.formats import shorten
from branchmark.lineage.levers import Executed, FlatSetting, flat_settings
from branchmark.lineage.settings import value_text
from branchmark.model.base import fingerprint
from branchmark.model.experiment import Experiment
from branchmark.model.run import ACTIVE, SCORED, Summary
from branchmark.model.spec import Lever, Snapshot
from branchmark.runs.tree import FEW
from branchmark.store.tables.runs import Evaluation, Revision, Run

CELL_WIDTH = 60  # characters

Cell = float | str
Unit = Literal["score", "rate", "number", "count", "seconds", "dollars", "moment", "plain"]
# A score can be ordered only within its run's ranking. A total is whole only once its run has succeeded.
Role = Literal["score", "held_out", "total", "setting", "fact"]


@dataclass(frozen=True, slots=True)
class Column:
    key: str  # as in the URL
    title: str
    role: Role
    unit: Unit = "plain"
    lever: Lever | None = None


@dataclass(frozen=True, slots=True)
class Cells:
    """What one run has in each column."""

    stamp: int
    values: dict[str, Cell]
    columns: tuple[Column, ...]  # those that it fills
    bounded: frozenset[str]  # the costs that are only upper bounds


STANDARD = {
    column.key: column
    for column in [
        Column("name", "Run", "fact"),
        Column("status", "Status", "fact"),
        Column("score", "Score", "score", "score"),
        Column("errors", "Errors", "fact", "count"),
        Column("cut_off", "Cut off", "fact", "count"),
        Column("delta", "Vs parent", "score", "score"),
        Column("holdout", "Held-out score", "held_out", "score"),
        Column("cost", "Cost", "total", "dollars"),
        Column("judge_cost", "Judges' cost", "total", "dollars"),
        Column("latency_p50", "Median latency", "total", "seconds"),
        Column("latency_mean", "Mean latency", "total", "seconds"),
        Column("latency_p90", "Latency p90", "total", "seconds"),
        Column("latency_p99", "Latency p99", "total", "seconds"),
        Column("first_token", "First token", "total", "seconds"),
        Column("input_tokens", "Input tokens", "total", "count"),
        Column("output_tokens", "Output tokens", "total", "count"),
        Column("tests", "Tests", "fact", "count"),
        Column("changed", "What changed", "fact"),
        Column("tags", "Tags", "fact"),
        Column("task", "Test set or type", "fact"),
        Column("started", "Started", "fact", "moment"),
        Column("by", "By", "fact"),
    ]
}
_HELD_OUT_NAME = re.compile(r"(?<![a-z])(test(ing)?|hold.?out|held.?out)(?![a-z])", re.IGNORECASE)
_RUN_FIELDS = "id stamp name status score holdout_score errors cut_off tests cost cost_at_most edge tags test_set type"
_RUN_FIELDS += " created_at created_by"

_kept: WeakKeyDictionary[Engine, dict[str, dict[str, Cells]]] = WeakKeyDictionary()


def load_cells(session: Session, workspace: str) -> dict[str, Cells]:
    """By run id. They must not be modified."""
    connection, here = session.connection(), col(Run.workspace_id) == workspace
    kept = _kept.setdefault(connection.engine, {})
    known = kept.get(workspace, {})
    stamps = connection.execute(select(col(Run.id), col(Run.stamp)).where(here)).all()
    if stale := [run_id for run_id, stamp in stamps if run_id not in known or known[run_id].stamp != stamp]:
        own: list[Any] = [getattr(Run, name) for name in _RUN_FIELDS.split()]
        query = (
            select(*own, col(Evaluation.snapshot), col(Evaluation.summary), col(Revision.experiment))
            .outerjoin(Evaluation, col(Evaluation.run_id) == Run.id)
            .outerjoin(Revision, and_(col(Revision.run_id) == Run.id, col(Revision.number) == Run.revision))
            .where(col(Run.id).in_(stale) if len(stale) <= FEW else here)
        )
        known = known | {row.id: _cells(row) for row in connection.execute(query)}
    cells = kept[workspace] = {run_id: known[run_id] for run_id, _ in stamps}
    return cells


def _cells(run: Any) -> Cells:
    summary: Summary | None = None if run.status in ACTIVE else run.summary  # a resumed run still has its last one
    settled = run.edge and run.score is not None and not run.edge.incomplete
    values: dict[str, Cell | None] = {
        "name": run.name,
        "status": run.status,
        "score": run.score,
        "holdout": run.holdout_score,
        "delta": run.edge.delta if settled else None,
        "changed": run.edge.label if run.edge else None,
        "tags": ", ".join(run.tags) or None,
        "task": run.test_set or run.type.capitalize(),
        "started": run.created_at.timestamp(),
        "by": run.created_by or None,
    }
    if run.snapshot:
        values |= {"errors": run.errors, "cut_off": run.cut_off, "tests": run.tests}
    bounded = {"cost"} if run.cost_at_most else set()
    if summary:
        values |= {f"latency_{name}": seconds for name, seconds in summary.latency.items()}
        values |= {"cost": run.cost, "judge_cost": summary.judge_usage.cost, "first_token": summary.first_token}
        values |= {name: getattr(summary.usage, name) or None for name in ("input_tokens", "output_tokens")}
        bounded |= {"judge_cost"} if summary.judge_usage.at_most else set()
    settings = flat_settings(run.experiment or Executed(run.snapshot, run.summary.models if run.summary else ()))
    own = [_setting(name, setting) for name, setting in settings.items()]
    own += _metrics(run.experiment, run.snapshot, summary) if run.status in SCORED else ()
    values |= {column.key: value for column, value in own}
    filled = {key: value for key, value in values.items() if value is not None}
    columns = (*(STANDARD[key] for key in STANDARD if key in filled), *(column for column, _ in own))
    return Cells(run.stamp, filled, _shared(columns), frozenset(bounded))


def _setting(name: str, setting: FlatSetting) -> tuple[Column, Cell]:
    column, value = Column(sys.intern(f"setting:{name}"), name, "setting", lever=setting.lever), setting.value
    if type(value) in (int, float) and abs(value) < 1e300:
        return column, value
    text = value_text(value)
    short = shorten(text, CELL_WIDTH)
    # Two prompts that begin alike must not read, sort or filter as one.
    return column, short if short == text else f"#{_tag(text)} {short}"


def _metrics(
    experiment: Experiment | None, snapshot: Snapshot | None, summary: Summary | None
) -> Iterator[tuple[Column, Cell]]:
    for name, value in experiment.metrics.items() if experiment else ():
        yield Column(f"logged:{name}", name, "held_out" if _HELD_OUT_NAME.search(name) else "score", "number"), value
    # Runs of one ranking may define a report-only metric differently, so each definition has its own column.
    definitions = snapshot.metrics.definitions if snapshot else ()
    reported = {one.name: f"#{_tag(one.model_dump())}" for one in definitions if one.report_only}
    for name, tally in summary.metrics.items() if summary else ():
        key = name + reported.get(name, "")
        if tally.rate is not None:
            yield Column(f"rate:{key}", f"{name}: pass rate", "score", "rate"), tally.rate
        if tally.mean is not None:
            yield Column(f"mean:{key}", f"{name}: mean", "score", "number"), tally.mean
        for label, part in summary.parts.get(name, {}).items() if summary else ():
            unit: Unit = "rate" if part.interval else "number"
            yield Column(f"part:{key}:{label}", f"{name}: {label}", "score", unit), part.mean


def _tag(value: object) -> str:
    return f"{fingerprint(value) % 16**6:06x}"


@lru_cache(maxsize=1024)
def _shared(columns: tuple[Column, ...]) -> tuple[Column, ...]:
    """Most runs have the same columns, and so get the same object."""
    return columns
