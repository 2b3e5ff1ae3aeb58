"""The classes of a run that has a `label` metric, and the statistics that it can be scored by."""

from collections.abc import Collection, Iterable, Sequence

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


def with_classes(
    session: Session, metrics: ResolvedMetrics, version_id: str, hidden: Collection[int]
) -> ResolvedMetrics:
    """The classes are the expected answers of the tests that are not held out, each in its first spelling.

    `hidden` has the positions of further tests that an agent may learn nothing of.
    """
    if LABEL not in metrics.versions:
        return metrics
    import numpy as np

    from branchmark.evidence.kinds import find_statistic
    from branchmark.evidence.table import Predictions

    fields = metrics.label_fields
    first = next(iter(fields.values()), None)
    classes = _classes(session, version_id, first, hidden)
    others = {
        name: list(_classes(session, version_id, field, hidden)) for name, field in fields.items() if field != first
    }
    if classes and metrics.statistic and (statistic := find_statistic(metrics.statistic)):
        codes = np.arange(len(classes))
        statistic.check(Predictions(codes, codes, codes, classes))
    return metrics.model_copy(update={"classes": list(classes), "other_classes": others})


def class_names(expected: str | None, field: str | None) -> list[str]:
    """Those that a test accepts, from its `expected_answers`."""
    names: list[str] = orjson.loads(expected or "[]")
    if field:
        from branchmark.metrics.field import expected_field

        names = [expected_field(field, name) for name in names]
    return [name.strip() for name in names if name.strip()]


def _classes(session: Session, version_id: str, field: str | None, hidden: Collection[int]) -> tuple[str, ...]:
    from branchmark.evidence.reading import MAX_CLASSES
    from branchmark.evidence.table import in_order
    from branchmark.metrics.labels import Classes

    own = select(expected_answers().label("expected"), col(TestRow.position))
    tests = own.where(col(TestRow.version_id) == version_id, ~col(TestRow.holdout)).subquery()
    if hidden:
        rows = session.connection().execute(select(tests).order_by(tests.c.position))
        lists: Iterable[str] = dict.fromkeys(expected for expected, position in rows if position not in hidden)
    else:
        query = select(tests.c.expected).group_by(tests.c.expected).order_by(func.min(tests.c.position))
        lists = session.scalars(query if field else query.limit(MAX_CLASSES + 1))  # objects differ in other fields too
    accepted = dict.fromkeys(tuple(class_names(each, field)) for each in lists)
    if len(accepted) > MAX_CLASSES:
        raise BadInput(f"The tests expect over {MAX_CLASSES:,} different answers, which is too many classes for label.")
    return in_order(Classes(name for names in accepted for name in names).names.values())
