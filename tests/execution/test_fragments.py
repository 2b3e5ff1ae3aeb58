"""A conversation that breaks off keeps what was said and paid for, and is never scored."""

import pytest

from branchmark.actions import runs
from branchmark.actions.launch import execute, resume
from branchmark.actions.results import get_result
from branchmark.actions.testsets import import_tests
from branchmark.analysis.exports import result_record
from tests.support.calling import status
from tests.support.runs import evaluate, run_spec


@pytest.mark.parametrize(("code", "ended"), [(400, "failed"), (402, "interrupted")])
def test_the_turns_are_kept_and_a_resume_holds_the_conversation_again(actor, endpoint, code, ended):
    endpoint.answer = lambda body: status(code) if len(body["messages"]) == 5 else "fine"
    import_tests(actor, [{"turns": ["a", "b", "c"], "expected": "fine"}], name="tests")
    run = run_spec(actor, tests="tests", endpoint={"url": endpoint.url, "input_price": 1e5}, metrics=["contains"])
    usage = runs.get_run(actor, run.id).summary.usage
    assert (run.status, usage.input_tokens, usage.cost) == (ended, 20, 2)
    if ended == "failed":
        record = result_record(get_result(actor, run.id, 0))
        assert (record["verdict"], record["output"], record["cost"]) == ("error", None, 2)
        assert [turn["content"] for turn in record["transcript"]] == ["a", "fine", "b", "fine", "c"]
    endpoint.answer = lambda _: "fine"
    assert execute(actor, resume(actor, run.id, runner="local")).passed == 1
    assert endpoint.prompts == [*"abc", *"abc"] and get_result(actor, run.id, 0).fragment is None


def test_a_filter_that_stops_the_simulated_user_does_not_speak_for_it(actor, endpoint):
    endpoint.answer = lambda _: status(400, {"error": {"code": "content_filter", "message": "Filtered."}})
    user = {"simulated_user": {"endpoint": "player"}, "helpers": {"player": {"url": endpoint.url}}}
    run = evaluate(actor, endpoint, [{"goal": "Get a refund", "expected": "sorry"}], **user)
    assert "simulated user refused" in get_result(actor, run.id, 0).error and len(endpoint.bodies) == 1
