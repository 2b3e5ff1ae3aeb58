"""Results, between their typed form and their rows, and the queries that look inside those."""

from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import compress
from operator import attrgetter, itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, exists, func, select, tuple_
from sqlmodel import Session, col

from branchmark.model.chat import Reply
from branchmark.model.result import Judgement, Result
from branchmark.model.scores import BreakdownScores, Vector, split_part_key, unpack_positions
from branchmark.model.spec import Snapshot
from branchmark.store.bulk import insert_rows, table_of
from branchmark.store.columns import adapter
from branchmark.store.json_queries import document, items, number_at
from branchmark.store.lookup import Lookup
from branchmark.store.tables.runs import ResultRow, Run, Selection
from branchmark.store.tables.testsets import TestRow

PAGE = 200  # results in memory at once; each output may be megabytes

_COLUMNS = table_of(ResultRow).columns.keys()
# The fields of a reply that have no column are stored in `details`. Its thinking serves only the next request.
_DETAILS = tuple(name for name in Reply.__slots__ if name not in (*_COLUMNS, "thinking"))
_REPLY_COLUMNS = tuple(name for name in Reply.__slots__ if name in _COLUMNS and name != "output")
_RESULT_COLUMNS = tuple(name for name in Result.__slots__ if name in _COLUMNS)
_OTHER_COLUMNS = ("run_id", "holdout", "output", "details", "metrics")
_of_result, _of_reply, _details_of = (attrgetter(*names) for names in (_RESULT_COLUMNS, _REPLY_COLUMNS, _DETAILS))
_PLACES = {name: place for place, name in enumerate((*_RESULT_COLUMNS, *_REPLY_COLUMNS, *_OTHER_COLUMNS))}
_in_column_order = itemgetter(*(_PLACES[name] for name in _COLUMNS))
_NO_REPLY = Reply("")
_JUDGE_COST_AT_MOST = "judge_cost_at_most"
REUSED_VERDICTS = "reused_verdicts"  # their number, for queries
_TRACE = ("trace_id", "trace_url")


def result_row(run_id: str, result: Result) -> tuple[Any, ...]:
    """The values of a `ResultRow`. Each column takes the field of its name from the result or from its reply."""
    reply = result.reply or result.fragment or _NO_REPLY
    values = _details_of(reply)
    details = dict(compress(zip(_DETAILS, values, strict=True), values)) if any(values) else {}
    if reply.recorded_steps:  # most fields of a step have their default, which only the typed form leaves out
        details = adapter(Reply).dump_python(reply, include=set(details), exclude_defaults=True)
    if result.judge_cost_at_most:
        details[_JUDGE_COST_AT_MOST] = True
    if result.judgements:
        details["judgements"] = adapter(list[Judgement]).dump_python(list(result.judgements), exclude_defaults=True)
        if reused := sum(judgement.reused for judgement in result.judgements):
            details[REUSED_VERDICTS] = reused
    if result.trace_id:
        details |= {name: value for name in _TRACE if (value := getattr(result, name))}
    metrics = list(result.metrics)  # copied, as scoring may still add to them
    others = (run_id, result.test.holdout, result.reply and reply.output, details or None, metrics)
    return tuple(_in_column_order((*_of_result(result), *_of_reply(reply), *others)))


def store_rows(session: Session, rows: Iterable[tuple[Any, ...]]) -> int:
    """Returns how many it stored. A row with a verdict is never replaced, so whoever writes, a repeat has one."""
    return insert_rows(session, ResultRow, rows, replace_where="result.verdict IS NULL")


def merge_rows(session: Session, rows: Iterable[tuple[Any, ...]]) -> None:
    """Results of the same run from another machine. None replaces one that has got further."""
    no_loss = (f"(result.{name} IS NULL OR excluded.{name} IS NOT NULL)" for name in ("output", "verdict"))
    insert_rows(session, ResultRow, rows, replace_where=" AND ".join(["result.score IS NULL", *no_loss]))


def with_tests(run: Run, *columns: Any) -> Select[Any]:
    """A query of the run's result rows, each joined to its test's row."""
    its_test = and_(col(TestRow.version_id) == run.version_id, col(TestRow.position) == ResultRow.position)
    joined = Lookup(table_of(ResultRow), table_of(TestRow), its_test)
    return select(*columns).select_from(joined).where(col(ResultRow.run_id) == run.id)


def iter_results(
    session: Session, run: Run, *, holdout: bool = False, where: ColumnElement[bool] | None = None
) -> Iterator[Result]:
    """In file order. `holdout` includes held-out ones; `where` may name columns of `ResultRow` and `TestRow`."""
    order = (col(ResultRow.position), col(ResultRow.repeat))
    query = with_tests(run, *table_of(ResultRow).columns, col(TestRow.test)).order_by(*order).limit(PAGE)
    if not holdout:
        query = query.where(~col(ResultRow.holdout))
    if where is not None:
        query = query.where(where)
    page = query
    while rows := session.connection().execute(page).mappings().all():
        yield from map(_result, rows)
        if len(rows) < PAGE:
            return
        page = query.where(tuple_(*order) > (rows[-1]["position"], rows[-1]["repeat"]))


def results_of(session: Session, run: Run, positions: Collection[int]) -> dict[tuple[int, int], Result]:
    """Every repeat of a few tests, held out or not, by position and repeat."""
    found = iter_results(session, run, holdout=True, where=col(ResultRow.position).in_(positions))
    return {(result.position, result.repeat): result for result in found}


def result_counts(session: Session, run_id: str, *where: ColumnElement[bool]) -> dict[str, int]:
    """The counts that a run keeps, from its rows. Only `done` includes held-out results."""
    verdict, selected = col(ResultRow.verdict), ~col(ResultRow.holdout)
    judged = (func.count().filter(selected, verdict == each) for each in ("pass", "fail", "error"))
    query = select(func.count(verdict), *judged).where(col(ResultRow.run_id) == run_id, *where)
    return dict(zip(("done", "passed", "failed", "errors"), session.connection().execute(query).one(), strict=True))


def any_has(session: Session, run_id: str, name: str) -> bool:
    """Whether some result of the run has a value for this field of its reply, or for `judge_cost_at_most`."""
    value = getattr(ResultRow, name) if name in _COLUMNS else document(ResultRow.details)[name].as_string()
    given = value != "" if name == "output" else value.is_not(None)
    return bool(session.scalar(select(exists().where(col(ResultRow.run_id) == run_id, given))))


def failed_metric(name: str) -> ColumnElement[bool]:
    """Whether a result failed the metric or, for a `part_key`, got 0 for that part."""
    metric, (name, part) = document(items(ResultRow.metrics).c.value), split_part_key(name)
    failed = number_at(metric["parts"], part) == 0 if part else ~metric["passed"].as_boolean()
    return exists().where(metric["name"].as_string() == name, failed).correlate(ResultRow)


def metric_value(name: str) -> ColumnElement[float]:
    """A result's value for the metric or the `part_key`, to sort by. It is NULL where the metric gave none."""
    metric, (name, part) = document(items(ResultRow.metrics).c.value), split_part_key(name)
    own = number_at(metric["parts"], part) if part else metric["value"].as_float()
    value = select(func.min(own)).where(metric["name"].as_string() == name)
    return value.correlate(ResultRow).scalar_subquery()


def is_reused() -> ColumnElement[bool]:
    """Whether a result's output is an earlier run's."""
    return document(ResultRow.details)["reused_from"].as_string().is_not(None)  # type: ignore[no-any-return]


def reused_positions(session: Session, run_id: str) -> list[int]:
    return list(session.scalars(select(col(ResultRow.position)).where(col(ResultRow.run_id) == run_id, is_reused())))


def flaky_positions(run: Run) -> Select[Any]:
    """Of the tests that passed some repeats and failed others. Reused outputs are no tries of this run."""
    position, verdict = col(ResultRow.position), col(ResultRow.verdict)
    scored = select(position).where(col(ResultRow.run_id) == run.id, verdict.in_(("pass", "fail")))
    return scored.where(~is_reused()).group_by(position).having(func.min(verdict) != func.max(verdict))


def reuse_counts(
    session: Session, run: Run, snapshot: Snapshot, where: Sequence[ColumnElement[bool]]
) -> dict[str, int]:
    """The fields of the run's summary that reuse changes."""
    if not (snapshot.reuse or snapshot.rescored):
        return {}
    selected = (~col(ResultRow.holdout), col(ResultRow.verdict).is_not(None), *where)
    verdicts = func.sum(document(ResultRow.details)[REUSED_VERDICTS].as_integer())
    query = select(func.count().filter(is_reused()), verdicts).where(col(ResultRow.run_id) == run.id, *selected)
    outputs, judged = session.connection().execute(query).one()
    counts = {"reused": outputs, "reused_verdicts": int(judged or 0)}
    if outputs and snapshot.repeats > 1:
        flaky = flaky_positions(run).where(*selected).subquery()
        counts["flaky"] = session.scalar(select(func.count()).select_from(flaky)) or 0
    return counts


def load_vector(session: Session, run_id: str) -> Vector | None:
    stored = session.scalar(select(col(Selection.vector)).where(col(Selection.run_id) == run_id))
    return None if stored is None else Vector.from_bytes(stored)


def load_breakdown(session: Session, run_id: str) -> BreakdownScores | None:
    stored = session.scalar(select(col(Selection.breakdown)).where(col(Selection.run_id) == run_id))
    return None if stored is None else BreakdownScores.from_bytes(stored)


def load_positions(session: Session, run_id: str) -> "array[int]":
    """Of the tests that the run executes, ascending."""
    query = select(col(Selection.positions)).where(col(Selection.run_id) == run_id)
    return unpack_positions(session.scalars(query).one())


def _result(row: Mapping[Any, Any]) -> Result:
    output, details = row["output"], row["details"]
    result = Result(test=row["test"], **{name: row[name] for name in _RESULT_COLUMNS})
    result.judge_cost_at_most = bool(details and details.pop(_JUDGE_COST_AT_MOST, False) and result.judge_cost)
    if details:
        result.trace_id, result.trace_url = (details.pop(name, None) for name in _TRACE)
        details.pop(REUSED_VERDICTS, None)
        if judgements := details.pop("judgements", None):
            result.judgements = adapter(list[Judgement]).validate_python(judgements)
    if output is not None or details:
        reply = adapter(Reply).validate_python({**details, "output": output or ""}) if details else Reply(output)
        for name in _REPLY_COLUMNS:
            setattr(reply, name, row[name])
        result.reply, result.fragment = (None, reply) if output is None else (reply, None)
    return result
