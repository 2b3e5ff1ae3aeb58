"""The anytime-valid test and interval."""

from collections import Counter
from random import Random

import pytest

from branchmark.lineage.sequential import Race, SignTest, anytime_interval, score_range

PASS, FAIL, ERROR = score_range(1, 0, 1), score_range(1, 0, 0), score_range(0, 1, 0)


def drawn(random, rate, tests, graded=False):
    scores = (random.betavariate(4 * rate, 4 - 4 * rate) if graded else random.random() < rate for _ in range(tests))
    return [score_range(1, 0, score) for score in scores]


@pytest.mark.parametrize("graded", [False, True])
def test_equal_runs_are_seldom_called_different(graded):
    random = Random(0)
    stops = [SignTest().advance(drawn(random, 0.6, 200, graded), drawn(random, 0.6, 200, graded)) for _ in range(300)]
    assert stops.count(None) >= 285


@pytest.mark.parametrize("graded", [False, True])
def test_the_interval_leaves_zero_just_as_the_test_settles(graded):
    random = Random(1)
    for _ in range(20):
        parent, child, test = drawn(random, 0.7, 500, graded), drawn(random, 0.4, 500, graded), SignTest()
        assert test.advance(parent, child) == "worse"
        pairs = list(zip(parent, child, strict=True))
        low, high = anytime_interval(Counter(pairs[: test.read]))
        assert low < high < 0 < anytime_interval(Counter(pairs[: test.read - 1]))[1]


def test_errors_count_against_either_sign():
    assert SignTest().advance([PASS, FAIL] * 200, [ERROR, PASS] * 200) is None
    assert SignTest().advance([PASS, FAIL] * 200, [FAIL, ERROR] * 200) is None
    assert SignTest().advance([PASS] * 400, [FAIL, FAIL, ERROR] * 100) == "worse"


def test_a_tolerance_and_unshared_tests():
    parent, child = [PASS] * 1000, [FAIL, PASS, PASS, PASS, PASS] * 200
    assert SignTest(tolerance=0.05).advance(parent, child) == "worse"
    assert SignTest(tolerance=0.25).advance(parent, child) is None
    assert SignTest(only_worse=True).advance(child, parent) is None
    assert SignTest().advance([None] * 1000, child) is None


def test_only_a_rival_that_is_still_racing_beats_a_variant():
    race = Race({"a": [FAIL] * 50, "b": [PASS] * 50, "c": [FAIL] * 50})
    assert [race.beaten_by(variant, "abc") for variant in "abc"] == ["b", None, "b"]
    assert race.beaten_by("a", "c") is None
