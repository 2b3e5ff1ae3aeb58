"""Browsing an evaluation's results."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from typing import Any

from sqlalchemy import ColumnElement, Select, case, false, func, null, or_, select, true, tuple_
from sqlmodel import Session, col

from branchmark.access.actor import Actor
from branchmark.actions.runs import read_run
from branchmark.actions.slices import tests_in
from branchmark.errors import NotFound
from branchmark.model.base import is_storable
from branchmark.model.metric import Verdict
from branchmark.model.result import Result
from branchmark.model.run import ACTIVE
from branchmark.runs.agent_view import AgentView
from branchmark.runs.find import find_run
from branchmark.runs.results import failed_metric, flaky_positions, is_reused, iter_results, with_tests
from branchmark.runs.sorting import sort_value
from branchmark.store.search import holds
from branchmark.store.tables.runs import ResultRow, Run
from branchmark.store.tables.testsets import TestRow

SHORT = 300  # characters of a text in a list


@dataclass(frozen=True)
class ResultFilter:
    verdicts: Sequence[str] = ()
    search: str = ""  # in the input, the output and the error, or a test's whole id
    behavior: str | None = None
    metric: str | None = None  # only results that failed it
    flaky: bool = False
    holdout: bool = False  # the held-out results, in place of the others
    by: str | None = None  # the column that `slice` is a slice of
    slice: str | None = None
    sort: str | None = None  # see `runs.sorting`; results without the value come last


@dataclass(frozen=True)
class ResultLine:
    """Its texts are cut to `SHORT` characters."""

    position: int
    repeat: int
    test_id: str
    behavior: str | None
    prompt: str
    output: str | None
    verdict: Verdict | None  # None while the output waits for its score
    score: float | None
    error: str | None
    latency: float | None
    cut_off: bool
    reused: bool
    sort_value: float | None
    failed_metrics: list[str]
    flaky: bool


ANY_RESULT = ResultFilter()


def list_results(
    actor: Actor, ref: str, filter: ResultFilter = ANY_RESULT, offset: int = 0, limit: int = 50
) -> tuple[list[ResultLine], int]:
    """A page, and how many there are in all. Unless sorted, failures come first, then errors, each in file order."""
    position, repeat, verdict = col(ResultRow.position), col(ResultRow.repeat), col(ResultRow.verdict)
    run = read_run(actor, ref)
    arranged = (filter.sort, filter.by, filter.slice) != (None, None, None)
    page, total = (_sorted_page if arranged else _page)(actor, run, filter, offset, limit)
    with actor.read() as session:
        connection = session.connection()
        value = sort_value(session, run, filter.sort) if filter.sort else null()
        on_page = position.in_({key[0] for key in page})
        flaky = set(connection.scalars(flaky_positions(run).where(on_page))) if run.total > run.tests else set()
        short = [func.substr(column, 1, SHORT) for column in (TestRow.text, ResultRow.output)]
        about = (verdict, ResultRow.score, func.substr(ResultRow.error, 1, SHORT), ResultRow.latency, ResultRow.cut_off)
        lines = with_tests(run, position, repeat, TestRow.test_id, TestRow.behavior, *short, *about)
        lines = lines.add_columns(is_reused(), value, col(ResultRow.metrics))
        rows = {row[:2]: row for row in connection.execute(lines.where(on_page, tuple_(position, repeat).in_(page)))}
    return [_line(rows[key], key[0] in flaky) for key in page if key in rows], total


def page_results(actor: Actor, ref: str, filter: ResultFilter, offset: int, limit: int) -> tuple[list[Result], int]:
    """As `list_results`, with whole results."""
    lines, total = list_results(actor, ref, filter, offset, limit)
    return _results(actor, ref, [(line.position, line.repeat) for line in lines]), total


def get_result(actor: Actor, ref: str, position: int, repeat: int = 0) -> Result:
    found = _results(actor, ref, [(position, repeat)]) if max(abs(position), abs(repeat)) < 2**31 else []
    if not found:
        raise NotFound("The run has no such result. It may be running again.")
    return found[0]


def _results(actor: Actor, ref: str, keys: list[tuple[int, int]]) -> list[Result]:
    position = col(ResultRow.position)
    wanted = position.in_({key[0] for key in keys}) & tuple_(position, col(ResultRow.repeat)).in_(keys)
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        wanted &= visible(session, actor, run)
        found = {(r.position, r.repeat): r for r in iter_results(session, run, holdout=True, where=wanted)}
    return [found[key] for key in keys if key in found]


def visible(session: Session, actor: Actor, run: Run) -> ColumnElement[bool]:
    return AgentView(session, actor.workspace).visible(run) if actor.agent else true()


def _keys(session: Session, actor: Actor, run: Run, only: ResultFilter) -> Select[*tuple[Any, ...]]:
    """The position and repeat of each result that the filter lets through, whatever its slice."""
    key = (col(ResultRow.position), col(ResultRow.repeat))
    keys = with_tests(run, *key) if only.search.strip() or only.behavior else select(*key)
    return keys.where(col(ResultRow.run_id) == run.id, visible(session, actor, run), *_conditions(actor, run, only))


def _page(actor: Actor, run: Run, only: ResultFilter, offset: int, limit: int) -> tuple[list[tuple[Any, ...]], int]:
    """A page of keys, failures first, and their number. Each verdict's are read as stored, which needs no sort."""
    verdict = col(ResultRow.verdict)
    groups = [verdict == "fail", verdict == "error", verdict == "pass", verdict.is_(None)]
    page: list[tuple[Any, ...]] = []
    with actor.read() as session:
        connection, keys = session.connection(), _keys(session, actor, run, only)
        counts = keys.with_only_columns(*(func.count().filter(group) for group in groups))
        sizes: Sequence[int] = (not actor.agent and _known_sizes(run, only)) or connection.execute(counts).one()
        for group, size in zip(groups, sizes, strict=True):
            if (wanted := min(size - offset, limit - len(page))) > 0:
                own = keys.where(group).order_by(col(ResultRow.position), col(ResultRow.repeat))
                page += map(tuple, connection.execute(own.offset(offset).limit(wanted)))
            offset = max(0, offset - size)
    return page, sum(sizes)


def _sorted_page(
    actor: Actor, run: Run, only: ResultFilter, offset: int, limit: int
) -> tuple[list[tuple[Any, ...]], int]:
    """No index serves a sort or a slice, so a finished run's whole order is read once and kept."""
    inside = tests_in(actor, run.id, only.by, only.slice, holdout=only.holdout)
    read = _order.__wrapped__ if actor.agent or run.status in ACTIVE else _order
    unsliced = replace(only, verdicts=tuple(only.verdicts), by=None, slice=None)
    positions, repeats = read(actor, run.id, run.stamp, unsliced)
    kept: Sequence[int] = range(len(positions))
    if inside is not None:
        kept = list(compress(kept, map(inside.__contains__, positions)))
    return [(positions[index], repeats[index]) for index in kept[offset : offset + limit]], len(kept)


@lru_cache(maxsize=16)
def _order(actor: Actor, run_id: str, stamp: int, only: ResultFilter) -> "tuple[array[int], array[int]]":
    with actor.read() as session:
        run = session.get_one(Run, run_id)
        first: Any = case({"fail": 0, "error": 1, "pass": 2}, value=col(ResultRow.verdict), else_=3)
        if only.sort:
            value = sort_value(session, run, only.sort)
            first = (value.desc() if only.sort.startswith("-") else value.asc()).nulls_last()
        keys = _keys(session, actor, run, only).order_by(first, col(ResultRow.position), col(ResultRow.repeat))
        rows = session.connection().execute(keys).all()
    return array("I", [row[0] for row in rows]), array("I", [row[1] for row in rows])


def _known_sizes(run: Run, only: ResultFilter) -> list[int] | None:
    """Of the groups of `_page`, where the run's own counts say, as counting reads every result."""
    if run.status != "succeeded" or replace(only, verdicts=()) != ANY_RESULT:
        return None
    sizes = {"fail": run.failed, "error": 0, "pass": run.passed, None: 0}
    return [size if not only.verdicts or verdict in only.verdicts else 0 for verdict, size in sizes.items()]


def _conditions(actor: Actor, run: Run, only: ResultFilter) -> list[ColumnElement[bool]]:
    if only.holdout:
        actor.refuse_agent("Held-out results are never shown to an agent.")
    where = [col(ResultRow.holdout) == only.holdout]
    if only.verdicts:
        where.append(col(ResultRow.verdict).in_(only.verdicts))
    if only.behavior:
        where.append(col(TestRow.behavior) == only.behavior)
    if only.flaky:
        where.append(col(ResultRow.position).in_(flaky_positions(run).correlate(None)))
    if only.metric:
        where.append(failed_metric(only.metric) if is_storable(only.metric) else false())
    if text := only.search.strip():
        searched = (TestRow.text, ResultRow.output, ResultRow.error)
        where.append(or_(col(TestRow.test_id) == text, *(holds(col(column), text) for column in searched)))
    return where


def _line(row: Sequence[Any], flaky: bool) -> ResultLine:
    *values, metrics = row
    values += [metric.name for metric in metrics if metric.passed is False and not metric.report_only], flaky
    return ResultLine(*values)
