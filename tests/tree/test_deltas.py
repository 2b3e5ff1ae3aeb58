import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from branchmark.lineage.compare import Tracked, compare_evaluations, compare_tracked
from branchmark.lineage.wording import coverage
from tests.support.lineage import CONTAINS, TEST_SET, experiment, side

FLIPPED = {"better": "worse", "worse": "better", "neutral": "neutral"}


def between(before, after):
    return compare_evaluations(side(before), side(after))


def test_positive_is_better_whichever_way_the_metric_runs():
    auc = compare_tracked(Tracked(experiment(0.7)), Tracked(experiment(0.75)))
    loss = compare_tracked(Tracked(experiment(0.7, "log_loss")), Tracked(experiment(0.75, "log_loss")))
    assert (auc.delta, auc.tone, loss.delta, loss.tone) == (approx(0.05), "better", approx(-0.05), "worse")


def test_zero_is_grey_even_after_rounding():
    edge = compare_tracked(Tracked(experiment(0.1 + 0.2)), Tracked(experiment(0.3)))
    assert (edge.delta, edge.tone) == (0, "neutral")
    assert compare_tracked(Tracked(experiment(2e-15, "mse")), Tracked(experiment(1e-15, "mse"))).tone == "better"
    assert between([0.1, 0.2, 0], [0, 0, 0.3]).tone == "neutral"


@pytest.mark.parametrize(
    ("both", "child", "reason"),
    [
        ({}, {"type": "ranking"}, "type of experiment differs"),
        ({}, {"target": "lost"}, "target differs (won → lost)"),
        ({}, {"metric": "f1"}, "metric differs"),
        ({}, {"split": {"seed": 2}}, "selection design differs"),
        ({"type": "forecast"}, {"data": "leads"}, "forecast's data differs"),
        ({"type": "forecast", "split": {"horizon": 7}}, {"split": {"horizon": 14}}, "split horizon: 7 → 14"),
        ({"metric": "vibes"}, {}, "not known whether"),
        ({"metric": "vibes"}, {"direction": "lower"}, "not known whether"),
        ({}, {"direction": "lower"}, "disagree"),
        ({}, {"score": None}, "no score"),
        ({"score": -1e308}, {"score": 1e308}, "too far apart"),
    ],
)
def test_tracked_runs_are_comparable_only_on_the_same_question(both, child, reason):
    edge = compare_tracked(Tracked(experiment(**both)), Tracked(experiment(**both | child)))
    assert (edge.comparable, edge.delta, edge.tone) == (False, None, "neutral")
    assert reason in edge.reason


def test_outside_forecasting_other_data_is_comparable():
    assert compare_tracked(Tracked(experiment()), Tracked(experiment(data="leads"))).comparable


@pytest.mark.parametrize(
    ("child", "reason", "way_out"),
    [
        (side([1, 1], test_set=TEST_SET | {"id": "s2", "name": "sales"}), "test set differs (support → sales)", True),
        (side([1, 1], sample={"size": 2}), "selection of tests differs", True),
        (side([1, 1], filter={"contains": "refund"}), "selection of tests differs", True),
        (side({7: 1}), "share no test", False),
        (side([1, 1], scoring=2), "differ for 2 shared tests", False),
        (side([1, 1], score_by="contains"), "graded metric", False),
        (side([None, None]), "Errors left no shared test", False),
        (side(None), "no score", False),
    ],
)
def test_evaluations_are_comparable_only_on_shared_tests_scored_alike(child, reason, way_out):
    edge = compare_evaluations(side([0, 1]), child)
    assert (edge.comparable, edge.delta, edge.tone) == (False, None, "neutral")
    assert reason in edge.reason
    assert compare_evaluations(side([0, 1]), child, shared_only=True).delta == (0.5 if way_out else None)


def test_the_version_a_metrics_name_and_repeats_may_differ():
    child = side([[1, 1], [1, 1]], test_set=TEST_SET | {"version": 2}, metrics=[CONTAINS | {"name": "has"}], repeats=2)
    assert compare_evaluations(side([0, 1]), child).delta == 0.5


def test_variables_part_two_tests_only_where_both_runs_sent_them():
    assert not compare_evaluations(side([0], variables=1), side([1], variables=2)).comparable
    assert compare_evaluations(side([0]), side([1], variables=2)).delta == 1


def test_the_reference_intervals():
    edge = between([0] * 6 + [1] * 155, [1] * 6 + [0] * 16 + [1] * 139)
    assert (edge.fixed, edge.broken, edge.shared, edge.tone, edge.within_noise) == (6, 16, 161, "worse", False)
    assert edge.interval == approx((-0.1195, -0.0032), abs=5e-5)
    assert between([1] * 20, [1] * 20).interval == approx((-0.126, 0.126), abs=5e-4)


def test_an_edge_within_noise_keeps_its_colour():
    edge = between([0] + [1] * 19, [1] * 20)
    assert (edge.tone, edge.within_noise) == ("better", True)


def test_tests_pair_by_identity_on_per_test_means():
    edge = between({1: 1, 2: 0, 3: 0}, {3: [1, 1, 0], 2: [0, 0, 0], 1: [1, 1, 1]})
    assert (edge.delta, edge.fixed, edge.broken) == (approx(2 / 9), 1, 0)


def test_a_grown_test_set_is_compared_on_the_shared_tests_and_says_so():
    edge = between([0, 1], [1, 1, 0])
    assert (edge.delta, coverage(edge)) == (0.5, "on 2 shared, 1 new")
    assert coverage(between([0, 1], [1, 1])) == ""


def test_timing_out_on_the_hard_tests_is_no_gain():
    edge = between([0, 1, 1, 1, 0, 0], [1, None, None, 1, None, None])
    assert (edge.delta, edge.tone, edge.incomplete) == (0.5, "neutral", 4)


def test_a_sign_that_survives_the_errors_keeps_its_colour():
    edge = between([0, 0, 0, 1], [1, 1, 1, None])
    assert (edge.tone, edge.incomplete) == ("better", 0)


def test_the_parents_errors_and_errored_repeats_count_too():
    assert between([0, None, None], [1, 0, 0]).incomplete == 2
    assert between([[1, 0, 0]], [[1, None, None]]).incomplete == 2


RESULTS = st.lists(st.sampled_from([0, 1, 1, 0.3, None]), min_size=1, max_size=3)
RUNS = st.dictionaries(st.integers(0, 12), RESULTS, min_size=1)


@given(RUNS, RUNS)
def test_swapping_parent_and_child_flips_the_delta(one, other):
    there, back = between(one, other), between(other, one)
    assert (there.comparable, there.incomplete, there.shared) == (back.comparable, back.incomplete, back.shared)
    assert (there.fixed, there.new, there.tone) == (back.broken, back.dropped, FLIPPED[back.tone])
    if there.comparable:
        assert there.delta == -back.delta
        assert there.interval == approx((-back.interval[1], -back.interval[0]))


@given(RUNS, RUNS, st.randoms())
def test_no_outcome_of_the_errors_could_turn_a_coloured_edge(one, other, random):
    def settled(run):
        return {key: [random.choice([0, 1]) if at is None else at for at in repeats] for key, repeats in run.items()}

    assert between(one, other).tone in ("neutral", between(settled(one), settled(other)).tone)
