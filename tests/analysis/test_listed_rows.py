"""What a click opens is what was counted."""

import numpy as np
import pandas as pd
import pytest

from branchmark.analysis.listed_rows import Where, list_moved, list_wrong
from branchmark.evidence.charts import confusion
from branchmark.evidence.delta import slice_deltas
from branchmark.evidence.kinds import find_statistic
from branchmark.evidence.pairing import pair
from branchmark.evidence.reading import read_predictions


def drawn(metric, seed, repeats=1):
    rows, chance = np.arange(90).repeat(repeats), np.random.default_rng(seed)
    table = pd.DataFrame({"id": rows, "repeat": np.tile(range(repeats), 90), "part": rows // 30})
    if metric == "macro_f1":
        table = table.assign(truth=rows % 3, prediction=chance.integers(3, size=len(rows)))
    else:
        table = table.assign(truth=rows % 2, prediction=chance.normal(size=len(rows)))
    return read_predictions(table.assign(group=rows // 5) if metric == "ndcg" else table, find_statistic(metric))


@pytest.mark.parametrize(
    ("metric", "repeats"), [("macro_f1", 1), ("macro_f1", 3), ("roc_auc", 1), ("rmse", 2), ("ndcg", 1)]
)
def test_a_slice_lists_as_many_rows_as_it_counts(metric, repeats):
    statistic, paired = find_statistic(metric), pair(drawn(metric, 0), drawn(metric, 1, repeats))
    slices = slice_deltas(statistic, paired)
    assert len(slices) == 3
    for one in slices:
        where = Where(column=one.column, value=one.value)
        for movement, count in (("fixed", one.fixed), ("broken", one.broken)):
            rows = list_moved(statistic, paired, where, movement).page(0, 100)
            assert len(rows) == count
            assert all(int(row.id) // (6 if metric == "ndcg" else 30) == int(one.value) for row in rows)
            if metric == "ndcg":
                assert all((row.predictions[1] > row.predictions[0]) == (movement == "fixed") for row in rows)


def test_a_cell_lists_as_many_rows_as_it_counts():
    statistic, table = find_statistic("macro_f1"), drawn("macro_f1", 0)
    matrix = confusion(table)
    for truth, counts in zip(matrix.truths, matrix.counts, strict=True):
        for predicted, count in zip(matrix.predictions, counts, strict=True):
            where = Where(truth=truth, predicted=predicted)
            assert len(list_wrong(statistic, table, where, right_too=True)) == count
            assert len(list_wrong(statistic, table, where, right_too=False)) == count * (truth != predicted)


@pytest.mark.parametrize("metric", ["macro_f1", "roc_auc", "rmse", "ndcg"])
@pytest.mark.parametrize(
    "where", [{"column": "gone"}, {"column": "part", "value": "9"}, {"truth": "x"}, {"predicted": "x"}]
)
def test_a_stale_link_lists_nothing(metric, where):
    statistic, table = find_statistic(metric), drawn(metric, 0)
    assert not list_wrong(statistic, table, Where(**where), right_too=True).page(0, 10)
    assert not list_moved(statistic, pair(table, table), Where(**where), "all").page(0, 10)
