"""A child takes its parent's outputs on request, and its judges' verdicts by default."""

import json
from functools import partial
from itertools import cycle

import pytest

import branchmark
from branchmark.actions.costs import estimate
from branchmark.actions.endpoints import save_endpoint
from branchmark.actions.launch import execute, rescore
from branchmark.actions.results import get_result, list_results
from branchmark.actions.runs import get_run
from branchmark.actions.testsets import import_tests
from branchmark.analysis.troubled import history
from branchmark.connection import LocalConnection
from branchmark.errors import BadInput
from branchmark.mcp.server import create_server
from branchmark.model.spec import RunSpec
from tests.support.runs import echo_tests, evaluate, run_spec
from tests.tracking.test_agents import converse

JUDGE = {"name": "tone", "kind": "numeric_judge", "rubric": "Is it polite?"}


def priced(endpoint, **more):
    return {"url": endpoint.url, "input_price": 1000, "output_price": 2000, **more}


def judged(actor, endpoint, scores=(5,), metrics=(JUDGE,)):
    """A parent of three tests, whose judge shares the mock."""
    echo, scores = endpoint.answer, cycle(scores)
    endpoint.answer = lambda body: json.dumps({"score": next(scores)}) if body["model"] == "j" else echo(body)
    helpers = {"judge": priced(endpoint, model="j")}
    return evaluate(actor, endpoint, echo_tests(3), metrics=list(metrics), helpers=helpers, concurrency=1)


def judge_calls(endpoint):
    return sum(body["model"] == "j" for body in endpoint.bodies)


def test_only_new_and_reworded_tests_are_sent_and_the_rest_are_scored_afresh(actor, endpoint):
    rows = [{"id": str(n), **row} for n, row in enumerate(echo_tests(5))]
    parent = evaluate(actor, endpoint, rows[:4])
    rows[0]["expected"], rows[1]["prompt"] = "other", "And parcel 1001?"
    child = evaluate(actor, endpoint, rows[::-1], parent=parent.id, reuse=True)
    assert sorted(endpoint.prompts[4:]) == ["And parcel 1001?", "Where is parcel 1004?"]
    assert (child.reused, child.passed, child.failed) == (3, 4, 1)
    reply = get_result(actor, child.id, 4).reply
    assert (reply.output, reply.reused_from, reply.latency) == ("echo: Where is parcel 1000?", parent.id, None)
    assert {line.test_id for line in list_results(actor, child.id)[0] if line.reused} == {"0", "2", "3"}
    assert get_run(actor, child.id).summary.usage.input_tokens == 20
    assert run_spec(actor, parent=child.id).reused == 0  # it is not inherited
    assert len(endpoint.bodies) == 11


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"model": "other"}, "its model"),
        ({"system_prompt": "Be brief."}, "its system prompt"),
        ({"prompt_template": "Q: {{ prompt }}"}, "its prompt template"),
        ({"params": {"seed": True}}, "its params"),
        ({"stream": True}, "its stream"),
        ({"settings": {"retriever": "hybrid"}}, "setting 'retriever'"),
        ({"settings": {"git_commit": "abc"}}, "commit is unknown, and this run's is abc"),
        ({"metrics": ["latency:5"]}, "takes a new call"),
        ({"parent": None, "tests": "tests", "endpoint": {}, "model": "m", "metrics": ["contains"]}, "no parent"),
        ({"endpoint": {"headers": {"X-Variant": "b"}}}, "endpoint differs"),
        ({"endpoint": {"timeout": 1}}, "timeout is shorter"),
    ],
)
def test_whatever_could_change_an_answer_or_its_verdict_rules_reuse_out(actor, endpoint, change, why):
    parent = evaluate(actor, endpoint, echo_tests(1), params={"seed": 1})
    if "endpoint" in change:
        change = change | {"endpoint": {"url": endpoint.url, **change["endpoint"]}}
    with pytest.raises(BadInput, match=f"No output can be reused.*{why}"):
        run_spec(actor, **{"parent": parent.id, "reuse": True, **change})
    assert len(endpoint.bodies) == 1


def test_a_variable_counts_only_where_it_is_sent(actor, endpoint):
    def rows(city):
        return [{"id": "a", "prompt": "Hi", "expected": "Hi", "city": city}]

    for template, reused in (("{{ prompt }} {{ city }}", 0), (None, 1)):
        parent = evaluate(actor, endpoint, rows("Oslo"), prompt_template=template)
        assert evaluate(actor, endpoint, rows("Rome"), parent=parent.id, reuse=True).reused == reused


def test_failed_calls_are_made_again(actor, endpoint):
    echo = endpoint.answer
    endpoint.answer = lambda body: {} if "1001" in str(body) else echo(body)
    parent = evaluate(actor, endpoint, echo_tests(3))
    endpoint.answer = echo
    assert estimate(actor, RunSpec(parent=parent.id, reuse=True)).calls == parent.errors == 1
    child = run_spec(actor, parent=parent.id, reuse=True)
    assert (child.status, child.reused, child.passed) == ("succeeded", 2, 3)


def test_reused_repeats_are_not_flaky_again(actor, endpoint):
    answers = cycle(["1000", "no"])
    endpoint.answer = lambda body: next(answers)
    parent = evaluate(actor, endpoint, echo_tests(1), repeats=2)
    child = run_spec(actor, parent=parent.id, reuse=True, repeats=3)
    assert [get_run(actor, run.id).summary.flaky for run in (parent, child)] == [1, 0]
    assert (child.reused, child.total, len(endpoint.bodies)) == (2, 3, 3)


def test_a_reused_result_is_no_new_try_of_its_test(actor, endpoint):
    endpoint.answer = lambda body: "No idea."
    parent = evaluate(actor, endpoint, echo_tests(1))
    child = evaluate(actor, endpoint, echo_tests(2), parent=parent.id, reuse=True)
    with actor.read() as session:
        tests = get_run(actor, child.id).snapshot.test_set
        found = history(session, actor.workspace, tests.id, tests.version_id, None)
    assert (found.runs, list(found.tried), list(found.chances)) == (2, [1, 1], [0, 0])


def test_an_agent_is_told_what_reuse_saves_and_takes_it(actor, endpoint):
    save_endpoint(actor, "bot", "Support", priced(endpoint))
    import_tests(actor, echo_tests(3), name="tests")
    parent = run_spec(actor, tests="tests", endpoint="bot", model="m", metrics=["contains"])
    import_tests(actor, echo_tests(4), name="tests")

    async def talk(call):
        step = {"step_token": (await call("begin_step", title="One more test"))["step_token"]}
        plan = partial(call, "run_experiment", action="plan", parent_experiment_id=parent.id, **step)
        offer = (await plan())["estimate"]["with_reuse"]
        assert (offer["calls"], offer["cost"]) == (1, pytest.approx(0.02))
        chosen = await plan(changes={"reuse": True, "max_cost": 0.03})
        return await call("run_experiment", action="launch", plan_id=chosen["plan_id"], wait_seconds=60, **step)

    ended = converse(create_server(LocalConnection(actor), "Agent"), talk)
    assert (ended["status"], ended["reused"], len(endpoint.bodies)) == ("succeeded", 3, 4)


def test_a_function_is_reused_unless_a_metric_reads_its_whole_reply():
    def shout(prompt):
        return prompt.upper()

    def quick(reply):
        return (reply.latency or 0) < 5

    parent = branchmark.evaluate(shout, echo_tests(2), metrics=["contains"])
    assert branchmark.evaluate(shout, echo_tests(3), parent=parent, reuse=True).reused == 2
    with pytest.raises(BadInput, match="its function"):
        branchmark.evaluate(lambda prompt: prompt, parent=parent, reuse=True)
    with pytest.raises(BadInput, match="'quick' may read"):
        branchmark.evaluate(shout, parent=parent, reuse=True, metrics=[quick])


def test_a_judge_is_asked_only_about_answers_that_changed(actor, endpoint):
    parent, before = judged(actor, endpoint), endpoint.answer
    endpoint.answer = lambda body: "New" if body["model"] == "m" and "1001" in str(body) else before(body)
    child = run_spec(actor, parent=parent.id)
    summary = get_run(actor, child.id).summary
    assert (judge_calls(endpoint), child.passed, child.reused, summary.reused_verdicts) == (4, 3, 0, 2)
    assert summary.judge_usage.cost == pytest.approx(0.02)
    assert ["Reused" in get_result(actor, child.id, at).metrics[0].reason for at in range(3)] == [True, False, True]
    run_spec(actor, parent=child.id)
    assert judge_calls(endpoint) == 4
    run_spec(actor, parent=child.id, reuse=False)
    assert judge_calls(endpoint) == 7


@pytest.mark.parametrize("change", [{"rubric": "Is it kind?"}, {"params": {"seed": 1}}, {"max_score": 10}, {}])
def test_another_judge_or_question_is_asked_again(actor, endpoint, change):
    parent = judged(actor, endpoint)
    helpers = {} if change else {"judge": priced(endpoint, model="j", headers={"X-Variant": "b"})}
    run_spec(actor, parent=parent.id, metrics=[JUDGE | change], helpers=helpers)
    assert judge_calls(endpoint) == 6


def test_a_new_threshold_applies_to_the_reused_verdict(actor, endpoint):
    parent = judged(actor, endpoint, scores=[4])
    child = execute(actor, rescore(actor, parent.id, RunSpec(metrics=[JUDGE | {"threshold": 5}]), runner="local"))
    assert (parent.passed, child.failed, judge_calls(endpoint)) == (3, 3, 3)


def test_a_judge_that_was_asked_twice_keeps_both_opinions(actor, endpoint):
    parent = judged(actor, endpoint, scores=[5, 1], metrics=[JUDGE, JUDGE | {"name": "again"}])
    assert (run_spec(actor, parent=parent.id).failed, judge_calls(endpoint)) == (3, 6)


def test_a_verdict_that_could_not_be_used_is_not_reused(actor, endpoint):
    parent = judged(actor, endpoint, scores=[9, 9, 9, 5, 5, 5])
    assert (parent.errors, run_spec(actor, parent=parent.id).passed) == (3, 3)


@pytest.mark.parametrize("metric", ["forbidden_tools:wipe", "tool_errors", "step_limit:3"])
def test_a_reused_answer_whose_steps_are_unknown_passes_no_check_of_them(actor, metric):
    def agent(prompt):
        return "Done"

    parent = branchmark.evaluate(agent, [{"prompt": "Tidy up"}], metrics=["answered"])
    child = branchmark.evaluate(agent, parent=parent, metrics=[metric], reuse=True)
    assert (child.reused, child.passed, child.errors) == (1, 0, 1)
