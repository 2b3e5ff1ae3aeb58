"""A run's results as records and tables."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, BinaryIO

from sqlalchemy import Text, func, or_, type_coerce
from sqlmodel import Session, col

from branchmark.analysis.reviews import current_reviews
from branchmark.model.chat import Reply
from branchmark.model.result import Result
from branchmark.model.test import Test
from branchmark.runs.results import iter_results, with_tests
from branchmark.runs.sorting import METRIC, part_names
from branchmark.store.tables.reviews import Review
from branchmark.store.tables.runs import Evaluation, ResultRow, Run
from branchmark.store.tables.testsets import TestRow, Version
from branchmark.testsets.rows import test_record
from branchmark.testsets.writing import EXCEL_CELL, EXCEL_ROWS, Format, write_table

_NO_REPLY = Reply("")


def result_record(result: Result, review: Review | None = None) -> dict[str, Any]:
    test, reply = result.test, result.reply or result.fragment or _NO_REPLY
    return {
        "test_id": test.id,
        "repeat": result.repeat,
        "prompt": test.text,
        "expected": test_record(test)["expected"],
        "output": result.reply and reply.output,
        "verdict": result.verdict,
        "score": result.score,
        "error": result.error,
        "behavior": test.behavior,
        "category": test.category,
        "holdout": test.holdout,
        "review": review and review.verdict,
        "review_comment": review and review.comment,
        "reviewed_by": review and review.created_by,
        "model": reply.model,
        "latency": reply.latency,
        "first_token": reply.first_token,
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "cost": reply.cost,
        "judge_cost": result.judge_cost,
        "cut_off": reply.cut_off,
        "refused": reply.refused,
        "reused": reply.reused_from is not None,
        "reasoning": reply.reasoning,
        "retrieved": reply.context,
        "tool_calls": [asdict(call) for call in reply.tool_calls],
        "transcript": [asdict(message) for message in reply.transcript],
        "steps": [asdict(step) for step in steps] if len(steps := reply.steps) > 1 else [],
        "cached_tokens": reply.cached_tokens,
        "cost_at_most": reply.cost_at_most,
        "judge_cost_at_most": result.judge_cost_at_most,
        "trace_id": result.trace_id,
        "trace_url": result.trace_url,
        "metrics": [{name: getattr(metric, name) for name in metric.__slots__} for metric in result.metrics],
        "vars": test.vars,
    }


def metric_columns(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each metric's value as `metric:NAME`, and each of its parts as `metric:NAME:PART`."""
    for metric in record["metrics"]:
        yield (name := METRIC + metric["name"]), metric["value"]
        yield from ((f"{name}:{part}", value) for part, value in (metric.get("parts") or {}).items())


def write_results(session: Session, run: Run, format: Format, out: BinaryIO, *, holdout: bool) -> None:
    reviews, results = current_reviews(session, run.id), iter_results(session, run, holdout=holdout)
    records = (result_record(result, reviews.get((result.position, result.repeat))) for result in results)
    columns = list(result_record(Result(0, 0, Test())))
    if format == "jsonl":
        write_table(records, columns, format, out)
        return
    stored = session.get_one(Evaluation, run.id)
    metrics = [*(metric.name for metric in stored.snapshot.metrics.definitions), *part_names(stored.summary)]
    columns = [name for name in columns if name not in ("vars", "steps")]
    columns += [METRIC + name for name in metrics]
    columns += [f"var:{name}" for name in session.get_one(Version, run.version_id).variables]
    blank = dict.fromkeys(columns)
    write_table((blank | _flat(record) for record in records), columns, format, out)


def within_excel_limits(session: Session, run: Run, *, holdout: bool) -> bool:
    texts = (ResultRow.output, ResultRow.error, ResultRow.metrics, ResultRow.details, TestRow.text)
    too_long = or_(*(func.length(type_coerce(text, Text)) > EXCEL_CELL for text in texts))
    query = with_tests(run, col(ResultRow.position)).where(too_long).limit(1)
    return run.done < EXCEL_ROWS and session.scalar(query if holdout else query.where(~col(ResultRow.holdout))) is None


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """A spreadsheet sorts and filters by columns, so each metric's value and each variable gets one."""
    variables = record.pop("vars")
    flat = {name: None if value == [] else value for name, value in record.items() if name != "steps"}
    flat.update(metric_columns(record))
    flat.update((f"var:{name}", value) for name, value in variables.items())
    return flat
