"""Storing and reading curves. A curve has one value at a step, and its parts hold its points in order of step."""

import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, and_, delete, func, insert, select, tuple_
from sqlmodel import Session

from branchmark.errors import BadInput
from branchmark.model.arrays import pack, unpack
from branchmark.model.artifacts import MAX_CURVES, MAX_POINTS, Points
from branchmark.store.bulk import table_of
from branchmark.store.tables.artifacts import CurvePart

VERSION = 1
PART = 2048  # points
_parts = table_of(CurvePart)


@dataclass(frozen=True)
class Extent:
    points: int
    last_step: int


def extents(session: Session, run_id: str, revision: int) -> dict[str, Extent]:
    """Of each curve, in order of name. It reads no points."""
    query = select(_parts.c.name, func.sum(_parts.c.points), func.max(_parts.c.last_step))
    rows = session.connection().execute(query.where(_of(run_id, revision)).group_by(_parts.c.name))
    return {name: Extent(points, last_step) for name, points, last_step in sorted(rows)}


def load_curve(session: Session, run_id: str, revision: int, name: str) -> tuple["array[int]", "array[float]"]:
    """The steps and the values. A gap is NaN."""
    query = select(_parts.c.arrays).where(_of(run_id, revision), _parts.c.name == name).order_by(_parts.c.first_step)
    steps, values = array("q"), array("d")
    for stored in session.connection().scalars(query):
        part = unpack(stored, version=VERSION)
        steps += part["steps"]
        values += part["values"]
    return steps, values


def store_curves(
    session: Session, run_id: str, revision: int, curves: Mapping[str, Points], restarted: Collection[str] = ()
) -> bool:
    """Says whether anything changed. A step that is logged again takes the new value, so a retry is harmless.

    A `restarted` curve first loses its points from the earliest new step on: an earlier training left them.
    """
    starts = {name: min(points.steps) for name, points in curves.items() if points.steps}
    connection, own = session.connection(), _of(run_id, revision)
    index = connection.execute(select(*_parts.c["name", "first_step", "last_step", "points"]).where(own)).all()
    # Only a curve's last part has room.
    touched = {
        (name, first_step): points
        for name, first_step, last_step, points in index
        if name in starts and (last_step >= starts[name] or points < PART)
    }
    rewritten = and_(own, tuple_(_parts.c.name, _parts.c.first_step).in_(list(touched)))
    old = connection.execute(select(_parts.c.name, _parts.c.arrays).where(rewritten)).all() if touched else []
    merged: dict[str, dict[int, float]] = defaultdict(dict)
    for name, stored in old:
        part = unpack(stored, version=VERSION)
        merged[name].update(zip(part["steps"], part["values"], strict=True))
    for name, start in starts.items():
        if name in restarted:
            merged[name] = {step: value for step, value in merged[name].items() if step < start}
        values = (value if value is not None and math.isfinite(value) else math.nan for value in curves[name].values)
        merged[name].update(zip(curves[name].steps, values, strict=True))

    if len({row.name for row in index} | merged.keys()) > MAX_CURVES:
        raise BadInput(f"A run keeps {MAX_CURVES:,} curves at most.")
    if sum(row.points for row in index) - sum(touched.values()) + sum(map(len, merged.values())) > MAX_POINTS:
        raise BadInput(f"A run's curves keep {MAX_POINTS:,} points at most. Log fewer steps.")
    new = [row for name, points in merged.items() for row in _rows(name, points)]
    if {(row["name"], row["arrays"]) for row in new} == set(map(tuple, old)):
        return False
    if touched:
        connection.execute(delete(_parts).where(rewritten))
    connection.execute(insert(_parts).values(run_id=run_id, revision=revision), new)
    return True


def _rows(name: str, points: Mapping[int, float]) -> Iterator[dict[str, Any]]:
    in_order = sorted(points)
    for start in range(0, len(in_order), PART):
        steps = array("q", in_order[start : start + PART])
        arrays = pack({"steps": steps, "values": array("d", map(points.__getitem__, steps))}, version=VERSION)
        yield {"name": name, "first_step": steps[0], "last_step": steps[-1], "points": len(steps), "arrays": arrays}


def _of(run_id: str, revision: int) -> ColumnElement[bool]:
    return and_(_parts.c.run_id == run_id, _parts.c.revision == revision)
