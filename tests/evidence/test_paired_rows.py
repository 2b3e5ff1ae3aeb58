from itertools import product

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from benchmarks.coverage import STATISTICS, row_coverage, true_values
from branchmark.errors import BadInput
from branchmark.evidence.delta import paired_delta, slice_deltas
from branchmark.evidence.intervals import fold_interval, run_interval, t_quantile
from branchmark.evidence.kinds import find_statistic
from branchmark.evidence.pairing import pair
from branchmark.evidence.reading import read_predictions
from branchmark.evidence.statistic import Undefined
from branchmark.stats import bonett_price, wilson
from tests.support.predictions import moved_rows, read_answers

ACCURACY, F1, AUC, RMSE = map(find_statistic, ("accuracy", "macro_f1", "roc_auc", "rmse"))


def paired(truth, before, after, statistic=None, **columns):
    return pair(
        *(read_predictions({"truth": truth, "prediction": own, **columns}, statistic) for own in (before, after))
    )


def answers(truth, given, **columns):
    """`!` is an error, and `?` names no class."""
    named = [None if answer in "!?" else answer for answer in given]
    return read_answers({"truth": list(truth), "prediction": named, "error": [own == "!" for own in given], **columns})


def test_the_t_quantile_is_scipys():
    for level, freedom in product((0.5, 0.975, 0.9995, 1 - 5e-6), (1, 2, 2.3, 4.5, 99, 5e6)):
        assert t_quantile(level, freedom) == pytest.approx(stats.t.ppf(level, freedom), rel=1e-4)


def test_folds_have_the_corrected_t_interval():
    gains = [0.02, -0.01, 0.03, 0.01, 0.02]
    error = np.std(gains, ddof=1) * (1 / 5 + 1 / 4) ** 0.5
    assert fold_interval(gains, 1 / 4) == pytest.approx(stats.t.interval(0.95, 4, np.mean(gains), error))
    assert fold_interval([0.1], 1 / 4) is None
    with pytest.raises(BadInput, match="fold 2 is NaN"):
        fold_interval([0.1, np.nan], 1)


def test_the_interval_agrees_with_a_bootstrap_on_many_rows():
    random = np.random.default_rng(0)
    truth = random.integers(0, 3, 2000)
    before, after = (np.where(random.random(2000) < skill, truth, random.integers(0, 3, 2000)) for skill in (0.5, 0.6))
    gains = [
        f1_score(truth[own], after[own], average="macro") - f1_score(truth[own], before[own], average="macro")
        for own in random.integers(0, 2000, (200, 2000))
    ]
    low, high = paired_delta(F1, paired(truth, before, after)).interval
    assert (high - low) / 2 == pytest.approx(1.96 * np.std(gains), rel=0.12)


@pytest.mark.parametrize(("population", "names"), [own for own in STATISTICS if "groups and" in own[0].name])
def test_intervals_cover_on_few_rows(population, names):
    assert row_coverage(population, names, true_values(population, names, draws=1), 100, trials=200).min() >= 0.88


def test_accuracy_has_the_intervals_of_a_pass_rate():
    parent, child = answers("aaaabbbb", "abbbbbba"), answers("aaaabbbb", "aaa?abba")
    delta = paired_delta(ACCURACY, pair(parent, child))
    assert (delta.delta, delta.fixed, delta.broken) == (1 / 8, 2, 1)
    assert delta.interval == pytest.approx(bonett_price({1: 2, -1: 1, 0: 5}))
    assert run_interval(ACCURACY, child) == pytest.approx(wilson(5 / 8, 8))
    assert moved_rows(ACCURACY, pair(parent, child)) == (["1", "2"], ["4"])


def test_a_perfect_score_on_few_rows_is_not_certain():
    table = read_predictions({"truth": [0, 1] * 5, "prediction": [0.1, 0.9] * 5})
    for statistic in (F1, AUC):
        assert run_interval(statistic, table)[0] < 0.9
        assert paired_delta(statistic, pair(table, table)).interval[1] > 0.1


def test_a_smaller_loss_is_a_gain_in_either_sign():
    truth = np.random.default_rng(0).normal(size=200)
    rows, negated = paired(truth, truth * 3, truth * 2), find_statistic("neg_root_mean_squared_error")
    loss, score = paired_delta(RMSE, rows), paired_delta(negated, rows)
    assert 0 < loss.interval[0] < loss.delta < loss.interval[1]
    assert (score.delta, score.interval, score.after, loss.fixed) == (loss.delta, loss.interval, -loss.after, 200)
    assert run_interval(negated, rows.child) == tuple(-end for end in reversed(run_interval(RMSE, rows.child)))
    assert moved_rows(RMSE, rows, limit=1) == ([str(abs(truth).argmax())], [])


def test_copies_of_a_row_are_no_more_evidence_as_repeats_or_in_a_group():
    truth, before, after = np.random.default_rng(0).normal(size=(3, 200))
    once = paired_delta(RMSE, paired(truth, before, after))
    copies, ids = np.tile([truth, before, after], 5), np.tile(range(200), 5)
    for columns in ({"group": ids}, {"id": ids, "repeat": np.arange(1000) // 200}):
        assert paired_delta(RMSE, paired(*copies, **columns)).interval == pytest.approx(once.interval, abs=0.002)
    assert paired_delta(RMSE, paired(*copies, group=[1] * 1000)).interval is None


def test_a_ranking_moves_by_group():
    mrr = find_statistic("mrr")
    rows = paired([1, 0] * 3, [1, 2, 1, 2, 2, 1], [2, 1, 2, 1, 1, 2], mrr, group=list("xxyyzz"))
    delta = paired_delta(mrr, rows)
    assert (delta.delta, delta.groups, delta.within_noise) == (pytest.approx(1 / 6), 3, True)
    assert moved_rows(mrr, rows) == (["x", "y"], ["z"])
    columns = {"truth": [1, 0] * 3, "prediction": [1, 2] * 3}
    renamed, regrouped = (read_predictions(columns | {"group": list(own)}, mrr) for own in ("ccbbaa", "xyxyzz"))
    assert paired_delta(mrr, pair(rows.child, renamed)).groups == 3
    with pytest.raises(BadInput, match="ranked different lists"):
        paired_delta(mrr, pair(rows.child, regrouped))


def test_a_prompt_pairs_with_a_model_on_the_rows_that_neither_holds_out():
    prompt = answers("abbab", "abaca", id=["10", "9", "2", "extra", "3"], holdout=[0, 0, 0, 0, 1])
    model = read_predictions({"id": [2, 3, 9, 10, 11], "truth": list("bbbaa"), "probability_b": [0.9, 0, 0.6, 0.1, 1]})
    delta = paired_delta(F1, pair(prompt, model))
    assert (delta.shared, delta.before, delta.after) == (3, pytest.approx(2 / 3), 1)
    assert moved_rows(F1, pair(prompt, model)) == (["2"], [])
    with pytest.raises(BadInput, match="needs probabilities"):
        paired_delta(AUC, pair(prompt, model))


def test_runs_that_cannot_be_paired_say_why():
    parent = answers("abab", "abab")
    with pytest.raises(BadInput, match="differs from the parent's in rows 1, 2"):
        pair(parent, answers("aabb", "abab"))
    with pytest.raises(BadInput, match="share no row id"):
        pair(parent, answers("ab", "ab", id=[8, 9]))
    with pytest.raises(BadInput, match="classes and the other numbers"):
        pair(parent, read_predictions({"truth": [0.5], "prediction": [0.5]}))
    with pytest.raises(Undefined, match="Errors left no shared row"):
        paired_delta(F1, pair(parent, answers("abab", "!!!!")))


def test_truths_in_single_precision_are_the_same_truths():
    truth = np.random.default_rng(0).normal(size=50)
    parent, child = (read_predictions({"truth": own, "prediction": truth / 2}) for own in (truth, np.float32(truth)))
    assert paired_delta(RMSE, pair(parent, child)).delta == 0


@pytest.mark.parametrize("name", ["accuracy", "macro_f1", "precision:b", "recall:a", "f1:a"])
def test_a_sign_counts_only_if_it_survives_whatever_the_errors_hid(name):
    statistic, random, truth, seen = find_statistic(name), np.random.default_rng(0), "aaaaaaabbbbb", set()
    for _ in range(25):
        before, after = ("".join(random.choice(list("ab?"), 12, p=[0.5, 0.4, 0.1])) for _ in range(2))
        before, after = "!" + before[1:], after[:5] + "!" + after[6:11] + "!"
        delta = paired_delta(statistic, pair(answers(truth, before), answers(truth, after)))
        signs = {
            np.sign(round(statistic.value(answers(truth, after.replace("!", b, 1).replace("!", c))) - old, 9))
            for old in (statistic.value(answers(truth, before.replace("!", a))) for a in "ab?")
            for b, c in product("ab?", repeat=2)
        }
        assert (delta.shared, delta.incomplete) == (9, 0 if signs == {np.sign(delta.delta)} else 3)
        seen.add(delta.incomplete)
    assert 3 in seen


def test_a_large_gain_survives_an_error_and_runs_may_differ_in_repeats():
    child = answers("ab" * 20, "a!" + "ab" * 19, id=[*range(20)] * 2, repeat=[0] * 20 + [1] * 20)
    delta = paired_delta(F1, pair(answers("ab" * 12, "a" * 24), child))
    assert (delta.after, delta.shared, delta.fixed, delta.incomplete, delta.within_noise) == (1, 20, 10, 0, False)


def test_a_slice_is_clearly_worse_only_beyond_what_their_number_explains():
    random = np.random.default_rng(0)
    truth, shop = random.normal(size=5000), random.integers(0, 50, 5000)
    before, after = truth + random.normal(size=(2, 5000))
    after[shop == 7] += 2
    before[shop == 8] = truth[shop == 8] + random.choice([-1, 1], (shop == 8).sum())
    after[shop == 8] = truth[shop == 8] + np.resize([0.53, 1.53], (shop == 8).sum())
    slices = slice_deltas(RMSE, paired(truth, before, after, shop=[f"s{own}" for own in shop], same=[1] * 5000))
    assert len(slices) == 50
    assert [(own.column, own.value) for own in slices if own.clearly_worse] == [("shop", "s7")]
    assert [own.value for own in slices if own.interval[1] < 0] == ["s7", "s8"]


def test_a_slice_of_one_class_has_no_auc():
    truth, scores = [0] * 30 + [1] * 10, np.linspace(0, 1, 40)
    slices = slice_deltas(AUC, paired(truth, scores, 1 - scores, part=list("a" * 20 + "b" * 20)))
    assert [(own.value, own.delta, own.clearly_worse) for own in slices] == [("b", -1, True)]
