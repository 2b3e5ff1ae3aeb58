"""A metric's agreement with reviews, where several metrics score one result."""

import branchmark
from tests.support.runs import run_outputs


def test_a_metric_is_not_lenient_for_a_fault_that_another_caught(actor):
    outputs = {"wrong": '"Tuesday"', "rude": '"Monday, obviously"', "right": '"Monday"'}
    rows = [{"id": name, "prompt": name, "expected": "Monday", "output": text} for name, text in outputs.items()]
    run = run_outputs(actor, rows, metrics=["contains", "valid_json"])
    for test, verdict in (("wrong", "fail"), ("rude", "fail"), ("right", "pass")):
        found = branchmark.review(run.id, test, verdict)
    counts = {row.metric: (row.reviewed, row.agreed, row.too_lenient) for row in found.agreement}
    assert counts == {"contains": (3, 2, 1), "valid_json": (2, 1, 1)}
