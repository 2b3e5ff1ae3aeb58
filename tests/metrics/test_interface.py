"""What every kind shares: its needs, and keeping long work off the event loop."""

import asyncio
import json

import pytest

from branchmark.errors import BadInput
from branchmark.metrics import patterns
from branchmark.metrics.definitions import define
from branchmark.metrics.describe import default_needs
from branchmark.metrics.kinds import all_kinds
from branchmark.model.chat import Reply
from branchmark.model.result import Result
from branchmark.model.test import Test
from tests.metrics.scoring import scorer_of

ROWS = json.dumps([{"n": n} for n in range(4000)], separators=(",", ":"))
EACH_ROW = {"items": {"allOf": [{"properties": {"n": {"type": "integer"}}}] * 3}}


@pytest.mark.parametrize(
    ("kind", "fields", "output", "expected", "verdict", "lets_others_run"),
    [
        ("contains", {}, "a b", "b", "pass", False),
        ("contains", {}, "a " * 500_000 + "b", "b", "pass", True),
        ("similarity", {}, "abc", "abc", "pass", False),
        ("similarity", {}, "ab" * 10_000, "cd" * 10_000, "fail", True),
        ("similarity", {}, "ab" * 30_000, "cd" * 500, "fail", True),  # on the thread already, for its length
        ("regex", {"pattern": r"(.*)(.*)\2\1\d"}, "ab" * 5000, "", "error", True),
        ("regex", {"pattern": r"(.*)(.*)\2\1\d"}, "ab" * 30_000, "", "error", True),
        ("json_schema", {"json_schema": EACH_ROW}, ROWS, "", "pass", True),
    ],
    ids=range(8),
)
def test_other_tests_go_on_during_long_work(kind, fields, output, expected, verdict, lets_others_run, monkeypatch):
    monkeypatch.setattr(patterns, "PATTERN_SECONDS", 0.05)
    result, others = Result(0, 0, Test(expected=(expected,)), Reply(output)), []

    async def score():
        asyncio.get_running_loop().call_soon(others.append, "ran")
        await scorer_of(define(kind, kind, **fields)).score(result)
        return bool(others)

    assert asyncio.run(score()) is lets_others_run
    assert result.verdict == verdict


@pytest.mark.parametrize("kind", all_kinds())
def test_every_kind_states_its_needs_before_its_form_is_filled_in(kind):
    known = {"output", "prompt", "context", "expected", "sources", "triggers", "tool_calls", "latency", "cost"}
    known |= {"expected_calls", "steps", "recorded"}
    needs = {need.name for need in default_needs(kind)}
    assert needs
    assert needs <= known


def test_a_check_of_one_test_is_refused_for_a_missing_variable():
    check = define("own", "categorical_judge", rubric="Is it {{ tone }}?")
    with pytest.raises(BadInput, match="Metric 'own': its rubric uses 'tone', which test a lacks"):
        scorer_of().require_variables(Test(id="a", prompt="q", checks=(check,)))
