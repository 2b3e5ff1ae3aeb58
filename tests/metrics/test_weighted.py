"""The kind that passes on enough of several checks."""

import asyncio

import pytest

from branchmark.errors import BadInput
from branchmark.metrics.definitions import define
from branchmark.model.chat import Reply
from branchmark.model.result import Result
from branchmark.model.test import Test
from tests.metrics.scoring import scorer_of

A, B, C = ({"kind": "contains_any", "strings": letter} for letter in "abc")


@pytest.mark.parametrize(
    ("output", "verdict", "value"),
    [("a", "pass", 0.75), ("b c", "fail", 0.25), ("a b", "pass", 0.875), ("x", "fail", 0)],
)
def test_its_value_is_the_share_of_the_weight_that_passes(output, verdict, value):
    checks = {"a": A | {"weight": 3}, "rest": {"kind": "weighted", "checks": {"b": B, "c": C}, "threshold": 1}}
    result = Result(0, 0, Test(), Reply(output))
    asyncio.run(scorer_of(define("most", "weighted", checks=checks, threshold=0.75)).score(result))
    assert (result.verdict, result.metrics[0].value) == (verdict, value)


@pytest.mark.parametrize(
    "part",
    [
        {"kind": "python", "source_hash": "x"},
        {"kind": "categorical_judge", "rubric": "r"},
        A | {"weight": 0},
        A | {"report_only": True},
        "a",
    ],
)
def test_code_judges_and_parts_that_would_not_count_are_refused(part):
    with pytest.raises(BadInput, match="The check 'part'"):
        define("most", "weighted", checks={"part": part})
