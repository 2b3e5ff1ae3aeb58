"""The predicted rows of a run of either kind, and those that two runs share. A test's row has the test's id."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from sqlmodel import Session, select

from branchmark.errors import BadInput
from branchmark.evidence.kinds.labels import Accuracy
from branchmark.evidence.kinds.regression import Rmse
from branchmark.evidence.kinds.scores import RocAuc
from branchmark.evidence.pairing import Paired, pair
from branchmark.evidence.statistic import Statistic
from branchmark.evidence.table import Predictions
from branchmark.lineage import paired as tests
from branchmark.lineage.answers import answers_in, shared_answers, spelled_like, statistic_named, with_ids
from branchmark.lineage.evidence import statistic_of
from branchmark.model.run import SCORED
from branchmark.runs.answers import answers_of
from branchmark.runs.predictions import load_predictions
from branchmark.runs.results import load_vector
from branchmark.store.tables.runs import Evaluation, Revision, Run
from branchmark.store.tables.testsets import TestRow

Measure = tuple[str, Statistic]  # with the name that it goes by

_USUAL: tuple[Measure, ...] = (("accuracy", Accuracy()), ("roc_auc", RocAuc()), ("rmse", Rmse()))


@dataclass(frozen=True)
class Rows:
    table: Predictions
    metric: str
    statistic: Statistic
    """The run's own, or a usual one where it is scored by something that rows do not give."""


@dataclass(frozen=True)
class SharedRows:
    paired: Paired
    metric: str
    statistic: Statistic
    new: int
    dropped: int


def rows_of(session: Session, run: Run, *, held_out: bool = False) -> Rows | None:
    """Its selection rows, or else its held-out ones. None where it has none."""
    if held_out and run.kind == "evaluation":
        metrics = session.get_one(Evaluation, run.id).snapshot.metrics
        table = answers_of(session, run, metrics) if metrics.label_metric and run.status in SCORED else None
        table = table and _by_test_id(session, run, table)
    else:
        table = _table(session, run, run.revision)
    if not (table := table and (table.held_out() if held_out else table.selection())) or not table.answered():
        return None
    return Rows(table, *_measure([_own(session, run, run.revision)], table))


def shared_rows(session: Session, parent: Run, child: Run, revision: int) -> SharedRows | None:
    """None where one has no predictions, and BadInput where they do not pair. `revision` is the parent's."""
    before, after = _table(session, parent, revision), _table(session, child, child.revision)
    if not (before and after):
        return None
    old, new = load_vector(session, parent.id), load_vector(session, child.id)
    if old and new:  # an edited test keeps its id, and is not shared
        both = shared_answers(old, new, tests.pair(old, new))
        paired = Paired(_by_test_id(session, child, both.parent), _by_test_id(session, child, both.child))
    else:
        paired = pair(spelled_like(before, after) if old else before, spelled_like(after, before) if new else after)
    wanted = [_own(session, child, child.revision), _own(session, parent, revision)]
    unshared = (table.selection().rows - paired.child.rows for table in (after, before))
    return SharedRows(paired, *_measure(wanted, paired.child, paired.parent), *unshared)


def _table(session: Session, run: Run, revision: int) -> Predictions | None:
    if run.kind == "evaluation":
        table = answers_in(load_vector(session, run.id))
        return table and _by_test_id(session, run, table)
    kept = session.get_one(Revision, (run.id, revision)).experiment.predicted
    return load_predictions(session, run.id, revision) if kept else None


def _by_test_id(session: Session, run: Run, table: Predictions) -> Predictions:
    query = select(TestRow.position, TestRow.test_id).where(TestRow.version_id == run.version_id)
    positions, ids = zip(*session.exec(query), strict=True)
    return with_ids(table, positions, np.array([own.encode() for own in ids]))


def _own(session: Session, run: Run, revision: int) -> Measure | None:
    if run.kind == "evaluation":
        name = session.get_one(Evaluation, run.id).snapshot.metrics.statistic
        return (name, statistic_named(name)) if name else None
    experiment = session.get_one(Revision, (run.id, revision)).experiment
    statistic = statistic_of(experiment)
    return (experiment.metric, statistic) if experiment.metric and statistic else None


def _measure(wanted: list[Measure | None], *tables: Predictions) -> Measure:
    """The first that all the tables can give."""
    for name, statistic in filter(None, [*wanted, *_USUAL]):
        with suppress(BadInput):
            for table in tables:
                statistic.check(table)
            return name, statistic
    raise BadInput("One run predicts only classes and the other only scores, so no statistic serves both.")
