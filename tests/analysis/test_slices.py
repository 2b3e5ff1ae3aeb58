"""Slicing runs and comparisons by a column of their tests, and sorting results."""

import json
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from branchmark.actions.compare import changed_tests, compare_fully, compare_runs
from branchmark.actions.results import ResultFilter, list_results
from branchmark.actions.slices import get_slicing, list_columns, slice_run
from branchmark.analysis.breakdown import MetricRow
from branchmark.analysis.slicing import MAX_RANGES, MAX_VALUES, MISSING, OTHER, divide, slice_name
from branchmark.errors import BadInput, Forbidden, NotFound
from branchmark.stats import wilson
from tests.analysis.runs import OUTPUTS
from tests.support.runs import run_outputs


def divided(values):
    return divide("column", enumerate(() if value is None else (str(value),) for value in values))


def sizes(values):
    return {name: len(own) for name, own in divided(values).slices.items()}


def spoken(actor, marks, languages, **spec):
    """As `marked`, with a language for each test. A capital is held out, and `.` has none."""
    rows = [
        {"id": f"t{n}", "prompt": f"Question {n}?", "expected": "yes", "holdout": language.isupper(), **OUTPUTS[mark]}
        | {"language": language.strip("."), "behavior": language.strip(".") or "none"}
        for n, (mark, language) in enumerate(zip(marks, languages, strict=True))
    ]
    return run_outputs(actor, rows, **spec)


def ids(actor, run, offset=0, limit=50, **only):
    return [line.test_id for line in list_results(actor, run.id, ResultFilter(**only), offset, limit)[0]]


@given(st.lists(st.one_of(st.none(), st.integers(-50, 50), st.floats(), st.text(min_size=1), st.dates()), max_size=90))
def test_every_test_is_in_exactly_one_of_a_few_slices(values):
    slices = divided(values).slices
    assert sorted(position for own in slices.values() for position in own) == list(range(len(values)))
    assert len(slices) <= 2 * MAX_VALUES + 2 or any(hasattr(value, "year") for value in values)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=MAX_RANGES + 2, max_size=200, unique=True))
def test_a_range_holds_just_what_its_name_says(values):
    for name, own in divided(values).slices.items():
        words = name.split()
        low = float(words[0]) if words[0] != "under" else -float("inf")
        high = float(words[-1]) if words[-1] != "over" else float("inf")
        assert own == [position for position, value in enumerate(values) if low <= value < high]


def test_numbers_get_round_ranges_and_keep_their_order():
    found = sizes([*range(100), "n/a", None])
    ranges = ["under 20", "20 to under 40", "40 to under 60", "60 to under 80", "80 and over"]
    assert list(found.items()) == [*((name, 20) for name in ranges), ("n/a", 1), (MISSING, 1)]
    assert list(sizes([10, 9, 2, 2])) == ["2", "9", "10"]
    assert sizes([0] * 500 + [*range(1, 13)]) == {"under 1": 500, "1 and over": 12}
    assert len(sizes([f"{code:05}" for code in range(20)])) == 20


def test_timestamps_are_sliced_by_day_month_or_year():
    assert sizes(["2026-03-01T10:00", "2026-03-01 11:00", "2026-02-28"]) == {"2026-02-28": 1, "2026-03-01": 2}
    assert sizes([f"2026-0{month}-{day}" for month in (1, 2) for day in range(10, 28)]) == {
        "2026-01": 18,
        "2026-02": 18,
    }


def test_rare_values_are_pooled_but_can_still_be_opened():
    slicing = divided(["big"] * 5 + [f"id{n}" for n in range(3000)])
    assert {name: len(own) for name, own in slicing.slices.items()} == {"big": 5, OTHER: 3000}
    assert slicing.positions("id7") == [12]


def test_long_and_reserved_values_keep_apart():
    values = ["x" * 500 + "a", "x" * 500 + "b", MISSING, "a\nb", "a b", None]
    slicing = divided(values)
    assert [slicing.positions(slice_name(value)) for value in values[:-1]] == [[0], [1], [2], [3], [4]]
    assert slicing.positions(MISSING) == [5]


def test_a_runs_slices_leave_out_errors_and_held_out_tests(actor):
    run = spoken(actor, "++-!-!+-+", "eeeedf.XX")
    found = slice_run(actor, run.id, "language")
    scores = [(one.name, one.tests, one.score, one.errors) for one in found.slices]
    assert scores == [("d", 1, 0, 0), ("f", 1, None, 1), ("e", 4, pytest.approx(2 / 3), 1), (MISSING, 1, 1, 0)]
    assert found.slices[2].interval == pytest.approx(wilson(2 / 3, 3))
    assert [(one.name, one.score) for one in slice_run(actor, run.id, "language", holdout=True).slices] == [("X", 0.5)]
    assert ids(actor, run, by="language", slice="e") == ["t2", "t3", "t0", "t1"]
    assert ids(actor, run, by="var:language", slice=MISSING) == ["t6"]
    assert ids(actor, run, by="language", slice="X", holdout=True) == ["t7", "t8"]
    with pytest.raises(NotFound):
        ids(actor, run, by="language", slice="X")
    with pytest.raises(BadInput, match="both"):
        ids(actor, run, by="language")
    with pytest.raises(Forbidden):
        slice_run(replace(actor, agent=True), run.id, "language")


def test_metadata_lists_and_expected_answers_are_columns_too(actor):
    rows = [
        {"prompt": "a", "expected": "yes", "output": "yes", "metadata": {"tags": ["x", "y"]}},
        {"prompt": "bb", "expected": "no", "output": "yes", "metadata": {"tags": ["y"]}},
    ]
    run = run_outputs(actor, rows)
    assert list_columns(actor, run.id) == ["expected", "var:output", "metadata:tags", "prompt_length"]
    assert get_slicing(actor, run.id, "tags").slices == {"y": [0, 1], "x": [0]}
    assert get_slicing(actor, run.id, "expected").slices == {"yes": [0], "no": [1]}
    assert get_slicing(actor, run.id, "prompt_length").slices == {"1": [0], "2": [1]}
    with pytest.raises(BadInput, match=r"no column 'tag'\. Choose one of expected, var:output"):
        slice_run(actor, run.id, "tag")


def test_a_slices_delta_follows_the_rule_of_a_behaviors(actor):
    dice = random.Random(0)
    languages, before, after = ("".join(dice.choices(signs, k=120)) for signs in ("abcdX", "++--!", "+++-!"))
    parent = spoken(actor, before, languages)
    child = spoken(actor, after, languages, parent=parent.id)
    found = compare_fully(actor, None, child.id, by="language", show="broken", slice="b")
    assert found.by.slices == found.behaviors and len(found.behaviors) == 4
    broken = [f"t{n}" for n, marks in enumerate(zip(languages, before, after, strict=True)) if marks == ("b", "+", "-")]
    assert [test["test_id"] for test in found.tests] == broken != []
    with pytest.raises(NotFound):
        compare_fully(actor, None, child.id, by="language", show="broken", slice="typo")


def test_a_metrics_row_opens_the_tests_on_which_that_metric_moved(actor):
    def run(outputs, **spec):
        rows = [{"id": f"t{n}", "prompt": f"{n}?", "expected": "yes", "output": text} for n, text in enumerate(outputs)]
        return run_outputs(actor, rows, **spec)

    parent = run(["oh yes", "yes"], metrics=["contains", "exact_match"])
    comparison = compare_runs(actor, None, run(["no", "oh yes"], parent=parent.id).id)
    for metric, test_id in (("contains", "t0"), ("exact_match", "t1")):
        tests, _ = changed_tests(actor, comparison, "broken", metric=MetricRow("metrics", metric))
        assert [test.child.test.id for test in tests] == [test_id]


def test_a_sort_covers_all_pages_and_puts_results_without_the_value_last(actor):
    lengths = random.Random(0).sample(range(1, 61), 60)
    rows = [{"id": f"t{n}", "prompt": f"{n}?", "expected": "x", "output": "x" * n, "odd": n % 2} for n in lengths]
    run = run_outputs(actor, [{"id": "failed", "prompt": "?", "expected": "x", "odd": 0}, *rows])
    assert ids(actor, run, limit=2, sort="-length") == ["t60", "t59"]
    assert ids(actor, run, offset=58, sort="length") == ["t59", "t60", "failed"]
    assert ids(actor, run, limit=2, sort="-length", by="odd", slice="1", verdicts=["fail"]) == ["t59", "t57"]
    (first,), total = list_results(actor, run.id, ResultFilter(sort="-contains"), 0, 1)
    assert (first.test_id, first.sort_value, total) == ("t1", 1, 61)
    with pytest.raises(BadInput, match="cannot be sorted by 'speed'"):
        ids(actor, run, sort="speed")


def test_the_commands_slice_a_run_and_a_comparison(actor, cli):
    spoken(actor, "++--", "ddee", name="first")
    spoken(actor, "--++", "ddee", name="second", parent="first")
    printed = cli("compare", "second", "--by", "language").stdout
    assert [line.split()[:6] for line in printed.splitlines() if "var:" in line] == [
        ["var:language", "d", "2", "100.0%", "0.0%", "−100.0"],
        ["var:language", "e", "2", "0.0%", "100.0%", "+100.0"],
    ]
    found = json.loads(cli("slices", "second", "--by", "language", "--json").stdout)
    assert [(one["name"], one["score"]) for one in found["slices"]] == [("d", 0), ("e", 1)]
    assert "no column 'nope'" in cli("compare", "second", "--by", "nope", status=2).stderr
