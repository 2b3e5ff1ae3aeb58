from itertools import permutations

import numpy as np
import pytest
from sklearn import metrics as sk

from branchmark.errors import BadInput
from branchmark.evidence.kinds import find_statistic
from branchmark.evidence.reading import read_predictions
from branchmark.evidence.statistic import KINDS, Undefined
from branchmark.lineage.direction import usual_direction
from tests.support.predictions import read_answers

SEEDS = range(8)
AVERAGES = ("macro", "micro", "weighted")
COUNTED = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}


def value(name, **columns):
    statistic = find_statistic(name)
    return statistic.value(read_predictions(columns, statistic))


def classified(seed, classes):
    """With ties, and with a class that is rare."""
    random = np.random.default_rng([seed, classes])
    rows = random.integers(20, 80)
    truth = np.r_[0:classes, 0:classes, random.choice(classes, rows, p=random.dirichlet(np.ones(classes)))]
    scores = random.integers(1, 3 + 4 * seed, (len(truth), classes)) + 2.0 * np.eye(classes)[truth]
    return truth, scores / scores.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_two_classes_equal_scikit_learn(seed):
    truth, scores = classified(seed, 2)
    chance = scores[:, 1]
    expected = {name: metric(truth, chance > 0.5, zero_division=0) for name, metric in COUNTED.items()} | {
        "accuracy": sk.accuracy_score(truth, chance > 0.5),
        "recall:0": sk.recall_score(truth, chance > 0.5, pos_label=0),
        "roc_auc": sk.roc_auc_score(truth, chance),
        "average_precision": sk.average_precision_score(truth, chance),
        "neg_log_loss": -sk.log_loss(truth, chance),
    }
    assert {name: value(name, truth=truth, prediction=chance) for name in expected} == pytest.approx(expected)
    assert value("auc", truth=truth, prediction=chance * 9 - 4.2) == pytest.approx(expected["roc_auc"])


@pytest.mark.parametrize("seed", SEEDS)
def test_several_classes_equal_scikit_learn(seed):
    truth, scores = classified(seed, 3 + seed % 3)
    labels, each = scores.argmax(axis=1), np.eye(scores.shape[1])[truth]
    expected = {
        "accuracy": sk.accuracy_score(truth, labels),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, labels),
        "log_loss": sk.log_loss(truth, scores),
        "roc_auc_ovo": sk.roc_auc_score(truth, scores, multi_class="ovo"),
        "roc_auc_ovo_weighted": sk.roc_auc_score(truth, scores, multi_class="ovo", average="weighted"),
    }
    for average in AVERAGES:
        expected[f"roc_auc_ovr_{average}"] = sk.roc_auc_score(truth, scores, multi_class="ovr", average=average)
        expected[f"average_precision_{average}"] = sk.average_precision_score(each, scores, average=average)
        for name, metric in COUNTED.items():
            expected[f"{name}_{average}"] = metric(truth, labels, average=average, zero_division=0)
    assert {name: value(name, truth=truth, prediction=scores) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_equal_scikit_learn_without_errors_and_with_each_row_counted_once(seed):
    random = np.random.default_rng(seed)
    truth, answers = np.repeat(random.choice(list("abc"), 30), 3), random.choice(list("abcd?"), 90)
    ids, kept = np.repeat(range(30), 3), random.random(90) > 0.3
    named = [None if answer == "?" else answer for answer in answers]
    table = read_answers({"id": ids, "repeat": [0, 1, 2] * 30, "truth": truth, "prediction": named, "error": ~kept})
    options = {"labels": list("abcd"), "sample_weight": 1 / np.bincount(ids[kept])[ids[kept]], "zero_division": 0}
    for name, metric in COUNTED.items():
        for average in AVERAGES:
            expected = metric(truth[kept], answers[kept], average=average, **options)
            assert find_statistic(f"{average}_{name}").value(table) == pytest.approx(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_amounts_equal_scikit_learn(seed):
    truth, noise = np.random.default_rng(seed).normal(seed, 10.0 ** (seed - 4), (2, 40))
    truth[0] = seed  # zero, once
    expected = {
        "rmse": sk.root_mean_squared_error(truth, truth + noise),
        "neg_mean_squared_error": -sk.mean_squared_error(truth, truth + noise),
        "mae": sk.mean_absolute_error(truth, truth + noise),
        "mape": sk.mean_absolute_percentage_error(truth, truth + noise),
        "r2": sk.r2_score(truth, truth + noise),
    }
    assert {name: value(name, truth=truth, prediction=truth + noise) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_rankings_equal_scikit_learn(seed):
    random = np.random.default_rng(seed)
    graded, tied, scores = random.choice([0, 0, 0, 1, 3], (9, 6)), random.integers(0, 4, (9, 6)), random.random((9, 6))
    wanted, order = random.integers(0, 6, 9), random.permutation(54)

    def ranked(name, truth, prediction):
        return value(name, truth=truth.ravel()[order], prediction=prediction.ravel()[order], group=order // 6)

    one = np.eye(6)[wanted]
    assert ranked("ndcg", graded, tied) == pytest.approx(sk.ndcg_score(graded, tied))
    assert ranked("ndcg@3", graded, tied) == pytest.approx(sk.ndcg_score(graded, tied, k=3))
    assert ranked("mrr", one, scores) == pytest.approx(sk.label_ranking_average_precision_score(one, scores))
    assert ranked("recall@2", one, scores) == pytest.approx(sk.top_k_accuracy_score(wanted, scores, labels=range(6)))


@pytest.mark.parametrize("seed", SEEDS)
def test_ties_in_a_ranking_count_as_the_mean_over_their_orders(seed):
    random = np.random.default_rng(seed)
    truth, scores = random.integers(0, 2, 5) * (seed > 0), random.integers(0, 2, 5)
    tops = [truth[np.lexsort((order, -scores))][:3] for order in permutations(range(5))]
    columns = {"truth": truth, "prediction": scores, "group": ["q"] * 5}
    assert value("mrr@3", **columns) == pytest.approx(np.mean([top.any() / (top.argmax() + 1) for top in tops]))
    assert value("recall_at_3", **columns) == pytest.approx(np.sum(tops) / len(tops) / max(1, truth.sum()))


@pytest.mark.parametrize(
    ("name", "classes", "tolerance"),
    [
        *((name, 2, 1e-9) for name in ("accuracy", "f1", "precision", "roc_auc", "average_precision", "log_loss")),
        *((name, 4, 1e-9) for name in ("macro_f1", "weighted_f1", "micro_f1", "balanced_accuracy", "auc_ovo", "auc")),
        *((name, 0, 1e-9) for name in ("rmse", "mae")),
        ("auc_weighted", 4, 0.2),
        ("r2", 0, 0.1),
    ],
)
def test_an_influence_is_what_leaving_the_row_out_changes(name, classes, tolerance):
    truth, prediction = classified(3, classes) if classes else np.random.default_rng(0).normal(size=(2, 60))
    statistic = find_statistic(name)
    table = read_predictions({"truth": truth, "prediction": prediction}, statistic)
    changes = np.array([statistic.value(table) - statistic.value(table.take(table.ids != id)) for id in table.ids])
    assert statistic.estimate(table).influence == pytest.approx(changes, abs=tolerance * abs(changes).max())


def test_every_name_has_the_direction_that_the_tree_gives_it():
    for kind in KINDS:
        for name in set(kind.names) - {"r²"}:
            for spelling in (name, f"Val/{name.upper()}", f"{name}_score", *[f"neg_{name}"] * kind.lower_is_better):
                assert find_statistic(spelling).direction == usual_direction(spelling), spelling


@pytest.mark.parametrize("name", ["lift", "neg_f1", "precision@5", "ndcg@k", "ndcg@0", "rmse_macro", "f1_macro:a", ""])
def test_a_name_is_never_guessed(name):
    assert find_statistic(name) is None


@pytest.mark.parametrize(
    ("name", "truth", "prediction", "message"),
    [
        ("f1", ["fraud", "legit"], ["fraud", "fraud"], "a positive class among fraud, legit, as in f1:legit"),
        ("f1", [0, 1, 2], [0, 1, 1], "or an average, as in f1_macro"),
        ("auc:7", [0, 1], [0.1, 0.2], "a positive class among 0, 1"),
        ("auc", ["a", "b"], ["a", "a"], "needs probabilities"),
        ("accuracy", [0, 1], [-2.5, 3.5], "not all between 0 and 1"),
        ("log_loss", [0, 1], [-2.5, 3.5], "between 0 and 1"),
        ("ndcg", [0, 1], [0.1, 0.2], "a column called group"),
    ],
)
def test_a_statistic_says_what_it_lacks(name, truth, prediction, message):
    with pytest.raises(BadInput, match=message):
        value(name, truth=truth, prediction=prediction)


def test_equal_truths_give_no_r2():
    with pytest.raises(Undefined, match="all are 3"):
        value("r2", truth=[3, 3], prediction=[3, 2])


@pytest.mark.parametrize("name", ["holdout", "held_out", "Held out", "is_holdout"])
def test_held_out_rows_stay_out_of_the_score_however_their_column_is_spelled(name):
    table = read_predictions({"truth": [0, 1, 1], "prediction": [0, 1, 0], name: [False, False, True]})
    assert (len(table.selection()), len(table.held_out()), table.slices) == (2, 1, {})
