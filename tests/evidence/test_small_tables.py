import numpy as np
import pytest

from branchmark.errors import BadInput
from branchmark.evidence import charts
from branchmark.evidence.delta import paired_delta, slice_deltas
from branchmark.evidence.intervals import run_interval
from branchmark.evidence.kinds import find_statistic
from branchmark.evidence.pairing import pair
from branchmark.evidence.reading import read_predictions
from branchmark.evidence.storing import from_bytes, to_bytes
from tests.support.predictions import moved_rows, read_answers

NAMES = (
    "acc f1 recall_micro precision_weighted macro_f1 auc auc_ovo_weighted auprc neg_log_loss r2 rmse mape ndcg@2 mrr"
)


def random_table(random, statistic, truth):
    ids = random.permutation(len(truth))[: random.integers(1, len(truth) + 1)]
    repeats = random.choice([1, 1, 2])
    columns = {"id": np.tile(ids, repeats), "repeat": np.repeat(range(repeats), len(ids))}
    rows, columns["truth"] = len(columns["id"]), truth[columns["id"]]
    for name in ("group", "holdout", "part"):
        if random.random() < 0.6:
            columns[name] = (random.integers(0, 4, len(truth)) // (1 if name == "group" else 3))[columns["id"]]
    labels, classes = random.integers(0, 3, rows), len(set(columns["truth"]))
    if statistic.task == "classification" and random.random() < 0.3:
        return read_answers(
            columns | {"prediction": np.where(labels, labels, None), "error": random.random(rows) < 0.3}
        )
    forms = labels, random.random(rows).round(1), random.normal(size=rows), random.dirichlet([1] * classes, rows)
    return read_predictions(columns | {"prediction": forms[random.integers(4)]}, statistic)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES.split())
def test_any_small_table_gives_a_sound_answer_or_a_message(name):
    statistic, random, compared = find_statistic(name), np.random.default_rng(0), 0
    for _ in range(150):
        truth = random.integers(0, random.choice([2, 2, 3]), random.choice([2, 5, 30, 30]))
        try:
            parent, child = (from_bytes(to_bytes(random_table(random, statistic, truth))) for _ in range(2))
            for table in (child.selection(), child.held_out()):
                for chart in (charts.confusion, charts.class_reports, charts.residuals):
                    chart(table)
                for positive in charts.curve_classes(table):
                    assert charts.roc_curve(table, positive).x[-1] == pytest.approx(1)
            if interval := run_interval(statistic, child):
                assert interval[0] - 1e-12 <= statistic.value(child) <= interval[1] + 1e-12
            paired = pair(parent, child)
            delta = paired_delta(statistic, paired)
        except BadInput:
            continue
        reverse, compared = paired_delta(statistic, pair(child, parent)), compared + 1
        assert (reverse.delta, reverse.fixed) == (pytest.approx(-delta.delta), delta.broken)
        assert tuple(map(len, moved_rows(statistic, paired))) == (delta.fixed, delta.broken)
        assert all(own.shared <= delta.shared for own in slice_deltas(statistic, paired))
    assert compared
