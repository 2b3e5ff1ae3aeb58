"""A Python metric's named values and plain numbers."""

import asyncio
import math
from decimal import Decimal

import numpy as np
import pytest

import branchmark
from branchmark.errors import BadInput
from tests.support.reading import words

TESTS = [{"prompt": str(number), "expected": "x"} for number in (0, 1, 7, 12)]


def returning(value, **options):
    @branchmark.metric(name="own", **options)
    def own(output):
        return value

    run = branchmark.evaluate(lambda prompt: "x", TESTS[:1], metrics=[own, "contains"])
    return run.results()["metrics"][0][0]


@branchmark.metric(report_only=True)
def steps(output):
    if output.endswith("?"):
        raise ValueError("unreadable")
    return int(output.split()[-1])


@pytest.mark.parametrize(
    ("returned", "options", "passed", "value"),
    [
        ({"a": True, "b": np.float32(0.5), "reason": None}, {}, True, 0.75),
        ((True, 0.3), {}, True, 1),
        (Decimal("0.25"), {}, False, 0.25),
        ({"a": 1.0, "b": 1.0, "c": 0.25}, {}, False, 0.75),
        ({"a": False, "b": 0.5}, {"lower_is_better": True}, True, 0.75),
        (0.75, {"lower_is_better": True}, False, 0.25),
        ({"a": True, "b": False}, {"report_only": True}, False, 0.5),
        ({"a": 7, "b": False, "c": None}, {"report_only": True}, None, None),
        (-7, {"report_only": True}, None, -7),
    ],
)
def test_every_named_value_must_pass_and_plain_numbers_have_no_verdict(returned, options, passed, value):
    found = returning(returned, **options)
    assert (found["passed"], found["value"], found["error"]) == (passed, value, None)


@pytest.mark.parametrize("returned", [{}, {"a": None}, {"a": "yes"}, {"": 1}, {"a": math.nan}, math.inf, 10**400])
def test_what_is_no_number_is_an_error(returned):
    assert returning(returned, report_only=True)["error"]


@pytest.mark.parametrize("returned", [(0.9, False), (True, np.False_), (0.9, 0.1), {"short": True, "cites": None}])
def test_half_of_what_was_returned_never_passes_for_the_whole(returned):
    assert returning(returned)["error"]


@pytest.mark.parametrize("raised", [SystemExit(0), asyncio.CancelledError(), pytest.fail.Exception("no")])
def test_whatever_a_function_raises_is_that_tests_error(raised):
    def plain(output):
        if output == "1":
            raise raised
        return True

    async def awaited(output):
        return plain(output)

    run = branchmark.evaluate(lambda prompt: prompt, TESTS, metrics=[plain, awaited])
    assert (run.status, run.passed, run.errors) == ("partial", 3, 1)
    assert run.results()["error"][1].count(f"It raised {type(raised).__name__}") == 2


def test_a_number_outside_the_range_never_decides_anything():
    for returned in (7, {"a": True, "b": 7}):
        assert "from 0 to 1" in returning(returned)["error"]
    assert returning(7, report_only=True, lower_is_better=True)["error"]
    run = branchmark.evaluate(lambda prompt: f"x {prompt}", TESTS, metrics=[steps, "contains"], score_by="steps")
    assert (run.score, run.errors) == (0.5, 2)
    with pytest.raises(BadInput, match="no option 'treshold'"):
        branchmark.metric(treshold=1)


def test_the_reason_names_the_values_that_failed_unless_one_is_given():
    assert returning({"tone": False, "length": True})["reason"] == "It failed on “tone”."
    assert returning({"tone": False, "reason": "Rude."})["reason"] == "Rude."
    assert returning(({"tone": False}, "Rude."))["reason"] == "Rude."
    assert returning((False, None))["reason"] == ""


def test_a_count_is_a_mean_in_a_run_and_between_two_even_where_one_has_only_zeros_and_ones(app, cli):
    metrics = [steps, "contains"]
    few = branchmark.evaluate(lambda prompt: "x 1", TESTS, metrics=metrics)
    many = branchmark.evaluate(lambda prompt: "x ?" if prompt == "12" else f"x {prompt}", parent=few, metrics=metrics)
    tally, number = many.summary.metrics["steps"], many.summary.parts["steps"]["value"]
    assert (many.status, many.score, tally.rate, tally.errors) == ("succeeded", 1, None, 1)
    assert (number.tests, number.mean, number.interval) == (3, 8 / 3, None)
    assert list(many.results()["metric:steps"][:3]) == [0, 1, 7]
    compared = branchmark.compare(few, many)
    [shift] = compared.numbers["steps"]
    assert (shift.before, shift.after, shift.shared) == (1, 8 / 3, 3)
    assert [row.name for row in (*compared.metrics, *compared.means)] == ["contains"]
    assert "mean of steps 3 1.000 2.667 +1.667" in " ".join(cli("compare", few.id, many.id).stdout.split())
    assert "Reported numbers" in words(app("run", run=many.id, tab="Breakdown"))


def test_named_values_are_summarized_and_compared_one_by_one():
    def style(output):
        return {"short": len(output) < 4, "polite": "please" in output}

    first = branchmark.evaluate(lambda prompt: "no", TESTS, metrics=[style])
    second = branchmark.evaluate(lambda prompt: "no, please", parent=first, metrics=[style])
    assert {name: part.mean for name, part in first.summary.parts["style"].items()} == {"short": 1, "polite": 0}
    assert {row.name: row.delta for row in branchmark.compare(first, second).parts["style"]} == {
        "short": -1,
        "polite": 1,
    }
    assert list(second.results()["metric:style:polite"]) == [True] * 4
