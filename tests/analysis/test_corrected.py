"""The corrected intervals, on a part of the simulation in `benchmarks/audits.py`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.audits import METRICS, SIZES, delta_trials, rate_trials
from branchmark.lineage.corrected import Audited, Checked, corrected_delta, corrected_rate
from branchmark.lineage.paired import Pairs


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("metric", METRICS)
def test_the_interval_covers(metric, size):
    for rate in (0.02, 0.7, 0.98):
        assert rate_trials(rate, metric, size, 200, tests=400).covered >= 0.92


def test_it_is_narrower_than_the_reviews_alone_and_covers_where_the_normal_interval_fails():
    assert (good := rate_trials(0.7, "good", 50, 100)).width < 0.75 * good.alone
    assert (rare := rate_trials(0.995, "lenient", 50, 200)).normal < 0.8 and rare.covered >= 0.92


@pytest.mark.parametrize("metric", METRICS)
def test_the_deltas_interval_covers(metric):
    assert delta_trials((0.6, 0.75), metric, 50, 200, tests=200).covered >= 0.92


results = st.lists(st.tuples(st.booleans(), st.booleans(), st.booleans()), min_size=1, max_size=12)


@given(results, results, st.integers(1, 12))
def test_an_estimate_lies_in_its_interval_and_a_swap_mirrors_the_delta(first, second, size):
    tests = min(len(first), len(second))
    a, b = (
        Audited([row[0] for row in rows], [1] * len(rows), [Checked(n, *row) for n, row in enumerate(rows[:size])])
        for rows in (first, second)
    )
    rate, (low, high) = corrected_rate(a)
    assert 0 <= low <= rate <= high <= 1 and low < high
    pairs = Pairs(list(range(tests)), list(range(tests)))
    there, back = corrected_delta(a, b, pairs), corrected_delta(b, a, pairs)
    assert -1 <= there.interval[0] <= there.value <= there.interval[1] <= 1
    assert (there.value, *there.interval) == pytest.approx((-back.value, -back.interval[1], -back.interval[0]))
