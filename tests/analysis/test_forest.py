import pytest
from hypothesis import given
from hypothesis import strategies as st

from branchmark.analysis.helped import Gain, Point
from pages.widgets.compare.forest import MOST_STEPS, Line, axis_over, forest
from pages.widgets.compare.helped import _names


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=5))
def test_the_axis_holds_zero_and_every_value_in_few_steps(values):
    axis = axis_over(values)
    assert 1 <= axis.last - axis.first <= MOST_STEPS + 2
    assert all(-1e-9 <= axis.place(value) <= 100 + 1e-9 for value in (0, *values))


def test_a_point_and_its_interval_stand_where_the_axis_says():
    gain = Gain("b", "b", "a", "a", [], "change", 0.02, (-0.01, 0.05), "better", True, 0, None, None, 100)
    drawn = str(forest({"": [Line("change", gain)]}, "What changed"))
    for mark in ('"left:0.0%">−1<', '"left:50.0%">2<', '"left:100.0%">5<', '"left:0.0%;width:100.0%"'):
        assert mark in drawn
    assert 'class="point noise" style="left:50.0%"' in drawn


@pytest.mark.parametrize(("scores", "named"), [((0.5, 0.7, 0.9), "abc"), ((0.5, 0.89, 0.9), "ac")])
def test_names_on_a_front_do_not_run_into_each_other(scores, named):
    front = [Point(name, name, score, None, None, True, True, False) for name, score in zip("abc", scores, strict=True)]
    assert "".join(_names(front, 0.4)) == named
