"""The classes of a run that has a `label` metric, and the statistics that it can be scored by."""

from collections.abc import Sequence

import orjson
from sqlalchemy import ColumnElement, func, select
from sqlmodel import Session, col

from branchmark.errors import BadInput
from branchmark.model.metric import LABEL, MetricDef, ResolvedMetrics
from branchmark.store.json_queries import document
from branchmark.store.tables.testsets import TestRow

STATISTICS = ("macro_f1", "weighted_f1", "accuracy", "balanced_accuracy", "macro_precision", "macro_recall")


def expected_answers() -> ColumnElement[str]:
    """A test's, as a JSON list. It is NULL where the test has none."""
    expected: ColumnElement[str] = document(TestRow.test)["expected"].as_string()
    return expected


def is_statistic(score_by: str, definitions: Sequence[MetricDef]) -> bool:
    """Whether the name is that of a statistic of classes. BadInput where the run could not give it."""
    if any(definition.name == score_by for definition in definitions):
        return False
    from branchmark.evidence.kinds import find_statistic
    from branchmark.evidence.kinds.labels import OfLabels

    if (statistic := find_statistic(score_by)) is None:
        return False
    if not isinstance(statistic, OfLabels):
        raise BadInput(
            f"The run cannot be scored by {score_by!r}, as an answer gives a class and no number. "
            f"Choose from {', '.join(STATISTICS)} and f1:CLASS."
        )
    if sum(definition.kind == LABEL for definition in definitions) != 1:
        raise BadInput(f"A run that is scored by {score_by} needs one label metric, as with --metric label.")
    return True


def with_classes(session: Session, metrics: ResolvedMetrics, version_id: str) -> ResolvedMetrics:
    """The classes are the expected answers of the tests that are not held out, each in its first spelling."""
    if LABEL not in metrics.versions:
        return metrics
    import numpy as np

    from branchmark.evidence.kinds import find_statistic
    from branchmark.evidence.reading import MAX_CLASSES
    from branchmark.evidence.table import Predictions, in_order
    from branchmark.metrics.labels import Classes

    own = select(expected_answers().label("expected"), col(TestRow.position))
    tests = own.where(col(TestRow.version_id) == version_id, ~col(TestRow.holdout)).subquery()
    query = select(tests.c.expected).group_by(tests.c.expected).order_by(func.min(tests.c.position))
    lists = session.scalars(query.limit(MAX_CLASSES + 1)).all()
    if len(lists) > MAX_CLASSES:
        raise BadInput(f"The tests expect over {MAX_CLASSES:,} different answers, which is too many classes for label.")
    names = (name.strip() for each in lists if each for name in orjson.loads(each) if name.strip())
    classes = in_order(Classes(names).names.values())
    if classes and metrics.statistic and (statistic := find_statistic(metrics.statistic)):
        codes = np.arange(len(classes))
        statistic.check(Predictions(codes, codes, codes, classes))
    return metrics.model_copy(update={"classes": list(classes)})
