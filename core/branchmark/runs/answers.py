"""An evaluation's `label` verdicts as a table of predictions, whose ids are the tests' positions."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import orjson
from sqlalchemy import ColumnElement, Text, type_coerce
from sqlmodel import Session, col

from branchmark.evidence.columns import categories_of, renamed
from branchmark.evidence.intervals import run_interval
from branchmark.evidence.storing import to_bytes
from branchmark.evidence.table import ERROR, NO_CLASS, Categories, Predictions, in_order
from branchmark.lineage.answers import statistic_named
from branchmark.metrics.classes import class_names, expected_answers
from branchmark.metrics.labels import Classes, words_of
from branchmark.model.metric import ResolvedMetrics
from branchmark.runs.results import with_tests
from branchmark.stats import Interval
from branchmark.store.tables.runs import ResultRow, Run
from branchmark.store.tables.testsets import TestRow


def answers_of(
    session: Session, run: Run, metrics: ResolvedMetrics, where: Sequence[ColumnElement[bool]] = ()
) -> Predictions | None:
    """Held-out tests included. Where a test accepts several classes, the first stands for them all."""
    known = Classes(metrics.classes).names
    field = next(iter(metrics.label_fields.values()), None)

    @cache
    def spelled(name: str) -> str:
        return known.setdefault(words_of(name), name)

    @cache
    def truth_of(expected: str | None) -> str | None:
        return next(map(spelled, class_names(expected, field)), None)

    own = (ResultRow.position, ResultRow.holdout, ResultRow.score, type_coerce(ResultRow.metrics, Text))
    query: Any = with_tests(run, *own, expected_answers(), TestRow.behavior, TestRow.category)
    query = query.where(col(ResultRow.verdict).is_not(None), *where).order_by(col(ResultRow.position))
    rows, name = [], metrics.label_metric
    for position, holdout, score, stored, expected, *slices in session.connection().execute(query):
        verdict = next((metric for metric in orjson.loads(stored) if metric["name"] == name), None)
        if (truth := truth_of(expected)) is None or (verdict is None and score is not None):
            continue
        answer: str | int = NO_CLASS
        if verdict is None or verdict.get("passed") is None:
            answer = ERROR
        elif verdict["passed"] or verdict.get("label"):
            answer = truth if verdict["passed"] else spelled(verdict["label"])
        rows.append((position, holdout, truth, answer, *slices))
    if not rows:
        return None
    positions, held_out, truths, answers, behaviors, categories = zip(*rows, strict=True)
    classes = in_order(known.values())
    codes: dict[str | int, int] = {NO_CLASS: NO_CLASS, ERROR: ERROR} | {name: n for n, name in enumerate(classes)}
    true_codes, answer_codes = (np.array([codes[own] for own in column], np.int32) for column in (truths, answers))
    columns = {"behavior": behaviors, "category": categories}
    sliced = {name: _slice(column) for name, column in columns.items() if any(column)}
    return Predictions(
        np.array(positions), true_codes, answer_codes, classes, holdout=np.array(held_out), slices=sliced
    )


def packed(table: Predictions | None) -> bytes:
    """Its selection rows, for the run's vector."""
    return to_bytes(own) if table and (own := table.selection()) else b""


def scores_of(name: str, table: Predictions | None) -> tuple[float | None, Interval | None, float | None]:
    """The statistic of the selection rows, its interval, and the statistic of the held-out rows."""
    statistic = statistic_named(name)
    own, held_out = (table.selection().answered(), table.held_out().answered()) if table else (None, None)
    score, interval = (statistic.value(own), run_interval(statistic, own)) if own else (None, None)
    return score, interval, statistic.value(held_out) if held_out else None


def _slice(values: Sequence[str | None]) -> Categories:
    column = categories_of(np.array(values, object))
    return renamed(column, (name or "(missing)" for name in column.names))
