"""The columns of an evaluation's tests, as slices of its predicted rows. It imports NumPy."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlmodel import select

from branchmark.analysis.columns import LABELS, VARIABLE, columns_of, slicing_of
from branchmark.analysis.slicing import MISSING
from branchmark.evidence.delta import MIN_SLICE
from branchmark.evidence.table import Categories, Predictions, id_texts
from branchmark.store.database import Database
from branchmark.store.tables.runs import Evaluation, Run
from branchmark.store.tables.testsets import TestRow


def with_test_columns(db: Database, runs: Sequence[Run], table: Predictions, *, holdout: bool = False) -> Predictions:
    """Divided as the scores of the last evaluation among the runs are. The table's own slices stay.

    The truth and the runs' own answers are left out, as a slice that is chosen by its outcome is no evidence. So is a
    column of lists, as a row is in one slice of each column.
    """
    if not (evaluations := [run for run in runs if run.kind == "evaluation"]):
        return table
    run = evaluations[-1]
    with db.read() as session:
        answers = [f"{VARIABLE}{session.get_one(Evaluation, own.id).spec.output_column}" for own in evaluations]
        at = dict(
            session.exec(select(TestRow.test_id, TestRow.position).where(TestRow.version_id == run.version_id)).all()
        )
    positions, slices = np.array([at[own] for own in id_texts(table.ids)], int), dict(table.slices)
    for column in columns_of(db, run.version_id):
        if column in (*LABELS, "expected", *answers, *table.slices):
            continue
        groups = slicing_of(db, run, column, holdout=holdout).slices
        names = tuple(dict.fromkeys([*groups, MISSING]))
        codes = np.full(max(at.values()) + 1, -1, np.int32)
        for code, members in enumerate(groups.values()):
            codes[members] = code
        sizes = [len(members) for members in groups.values()]
        if len(sizes) > 1 and max(sizes) >= MIN_SLICE and np.count_nonzero(codes >= 0) == sum(sizes):
            codes[codes < 0] = names.index(MISSING)
            slices[column] = Categories(names, codes[positions])
    return replace(table, slices=slices)
