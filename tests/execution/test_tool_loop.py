"""A model with tools is called until it answers."""

import asyncio
import json
import threading
from typing import Literal

import pytest

import branchmark
from branchmark.actions import launch
from branchmark.actions.results import get_result
from branchmark.actions.testsets import import_tests
from branchmark.errors import BadInput
from branchmark.execution.step_limits import MAX_STEP_TEXT
from branchmark.model.spec import RunSpec
from tests.support.calling import delta, events, status
from tests.support.endpoint import completion
from tests.support.runs import all_results, evaluate, run_spec

TESTS = [{"prompt": "Refund order 7", "expected": "lamp"}]
TOOLS = [{"name": name, "parameters": {"type": "object"}} for name in ("get", "check", "refund")]
RESULTS = {"get": {"item": "lamp"}, "check": True, "refund": "done"}
PLAN = (["get", "check"], ["refund"])


def model(plan=PLAN, arguments='{"order": 7}', says=None, ids=True):
    """In each turn it makes the plan's calls, and then repeats their results."""

    def answer(body):
        messages = body["messages"]
        turn = messages[max(at for at, each in enumerate(messages) if each["role"] == "user") :]
        asked = [call["id"] for each in messages for call in each.get("tool_calls", ())]
        assert asked == [each["tool_call_id"] for each in messages if each["role"] == "tool"]
        assert len(set(asked)) == len(asked)
        if (step := sum(each["role"] == "assistant" for each in turn)) < len(plan):
            calls = [
                {"id": f"{name}{len(messages)}" if ids else None, "function": {"name": name, "arguments": arguments}}
                for name in plan[step]
            ]
            message = {"content": says, "tool_calls": [call | {"index": n} for n, call in enumerate(calls)]}
        else:
            message = {"content": " ".join(each["content"] for each in turn if each["role"] == "tool")}
        return events(delta("stop", **message), "[DONE]") if body.get("stream") else completion(**message)

    return answer


def result_of(actor, endpoint, rows=TESTS, **spec):
    run = evaluate(actor, endpoint, rows, **{"tools": TOOLS, "tool_results": RESULTS} | spec)
    return get_result(actor, run.id, 0)


def outline(reply):
    return [step.name if step.kind == "tool" else step.kind for step in reply.steps]


@pytest.mark.parametrize(
    ("preset", "stream", "ids"), [("openai", False, True), ("openai", True, True), ("azure", False, False)]
)
def test_parallel_calls_are_answered_until_the_model_answers(actor, endpoint, preset, stream, ids):
    endpoint.answer = model(ids=ids)
    import_tests(actor, TESTS, name="tests")
    config = {"url": endpoint.url, "preset": preset}
    run = run_spec(
        actor, tests="tests", endpoint=config, metrics=["contains"], tools=TOOLS, tool_results=RESULTS, stream=stream
    )
    reply = get_result(actor, run.id, 0).reply
    assert (run.passed, reply.output) == (1, '{"item": "lamp"} true done')
    assert outline(reply) == ["model", "get", "check", "model", "refund", "model"]
    assert [step.started for step in reply.steps] == sorted(step.started for step in reply.steps)
    assert (reply.input_tokens, reply.transcript) == (None if stream else 30, [])


def test_anthropic_gets_its_thinking_back_and_runs_its_own_tools(actor, endpoint):
    thinking = {"type": "thinking", "thinking": "Hm", "signature": "s"}
    searched = [
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "lamps"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [{"title": "Lamps"}]},
    ]
    calls = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in ("get", "check")]
    replies = iter([[thinking, *searched, *calls], [{"type": "text", "text": "A lamp"}]])
    endpoint.answer = lambda _: {"content": next(replies)}
    import_tests(actor, TESTS, name="tests")
    config = {"url": endpoint.url, "preset": "anthropic", "model": "m"}
    results = RESULTS | {"check": [{"when": {}, "error": "Down"}]}
    run = run_spec(actor, tests="tests", endpoint=config, metrics=["contains"], tools=TOOLS, tool_results=results)
    _, said, answered = endpoint.bodies[1]["messages"]
    assert said["content"] == [thinking, *calls]
    assert [(each["tool_use_id"], each["is_error"]) for each in answered["content"]] == [
        ("get", False),
        ("check", True),
    ]
    reply = get_result(actor, run.id, 0).reply
    assert run.passed and outline(reply) == ["model", "web_search", "get", "check", "model"]
    assert (reply.steps[1].output, reply.steps[3].error) == ('[{"title": "Lamps"}]', "Down")


def test_a_conversation_holds_each_turns_exchange(actor, endpoint):
    endpoint.answer = model([["get"]])
    result = result_of(actor, endpoint, [{"turns": ["One", "Two"], "expected": "lamp"}], max_steps=2)
    assert result.verdict == "pass" and outline(result.reply) == ["model", "get", "model"] * 2
    assert [each.role for each in result.reply.transcript] == ["user", "assistant", "tool", "assistant"] * 2


def test_without_results_only_the_first_call_is_tested(actor, endpoint):
    endpoint.answer = model()
    result = result_of(actor, endpoint, tool_results={}, metrics=[{"kind": "tool_call", "tool": "get"}])
    assert (result.verdict, len(endpoint.bodies)) == ("pass", 1)


def test_a_tests_own_results_come_first_and_cases_go_by_argument(actor, endpoint):
    endpoint.answer = model()
    own = {"get": [{"when": {"order": 7.0}, "result": "own lamp"}], "check": [{"when": {"order": 8}, "result": 0}]}
    refund = [{"when": {"order": True}, "result": "no"}, {"when": {"order": "7"}, "result": "no"}, {"result": None}]
    result = result_of(actor, endpoint, [TESTS[0] | {"tool_results": own}], tool_results=RESULTS | {"refund": refund})
    assert result.reply.output == "own lamp true null"
    only_own = RunSpec(parent="latest", tool_results={})
    assert launch.preview(actor, only_own).calls == 20


@pytest.mark.parametrize(("tool", "lack"), [("refund", "has no result for it"), ("invented", "offers no such tool")])
def test_a_call_with_no_result_is_an_error_that_names_it(actor, endpoint, tool, lack):
    endpoint.answer = model([["get"], [tool]])
    result = result_of(actor, endpoint, tool_results={"get": 1})
    assert result.verdict == "error" and f'{tool}({{"order": 7}})' in result.error and lack in result.error
    assert outline(result.fragment) == ["model", "get", "model", tool]


def test_a_model_that_never_answers_fails_even_a_metric_that_silence_would_pass(actor, endpoint):
    endpoint.answer = model([["get"]] * 99)
    result = result_of(actor, endpoint, max_steps=3, metrics=[{"kind": "tool_call", "tool": "get"}])
    assert (result.verdict, len(endpoint.bodies)) == ("fail", 3) and "max_steps" in result.metrics[0].reason


def test_silence_after_the_tools_is_an_empty_answer(actor, endpoint):
    endpoint.answer = model([["get"]])
    result = result_of(actor, endpoint, tool_results={"get": ""}, metrics=[{"kind": "regex", "pattern": "^$"}])
    assert (result.verdict, result.metrics[0].reason) == ("fail", "The answer is empty.")


def test_what_the_model_says_between_calls_counts_as_said(actor, endpoint):
    endpoint.answer = model([["get"]], says="The code is 1234")
    assert result_of(actor, endpoint).reply.said == ["The code is 1234", '{"item": "lamp"}']


def test_bad_json_in_the_arguments_goes_back_to_the_model_as_an_error(actor, endpoint):
    endpoint.answer = model([["get"]], arguments='{"order": ')
    result = result_of(actor, endpoint)
    assert result.verdict == "fail" and "not a JSON object" in result.reply.steps[1].error


def test_arguments_that_are_nested_too_deeply_to_export_are_kept_as_text(actor, endpoint):
    deep = '{"a": ' * 300 + "1" + "}" * 300
    endpoint.answer = model([["get"]], arguments=deep)
    run = branchmark.evaluate(endpoint.url, TESTS, metrics=["contains"], tools=TOOLS, tool_results=RESULTS)
    assert run.results().steps[0][1]["input"] == deep


def test_a_failure_at_the_ninth_call_keeps_eight_and_a_resume_begins_again(actor, endpoint):
    works = model([["get"]] * 9)
    endpoint.answer = lambda body: status(400) if len(body["messages"]) == 17 else works(body)
    run = evaluate(actor, endpoint, TESTS, tools=TOOLS, tool_results=RESULTS)
    result = get_result(actor, run.id, 0)
    assert result.error.startswith("Model call 9:") and result.fragment.input_tokens == 80
    assert outline(result.fragment) == ["model", "get"] * 8 + ["model"] and result.fragment.steps[-1].error
    endpoint.answer = works
    assert launch.execute(actor, launch.resume(actor, run.id, runner="local")).passed == 1
    assert len(get_result(actor, run.id, 0).reply.steps) == 19


def test_steps_are_stored_while_the_test_goes_on(actor, endpoint):
    works, seen = model(), threading.Event()

    async def answer(body):
        if len(body["messages"]) > 4:
            await asyncio.to_thread(seen.wait, 20)
        return works(body)

    def stored():
        return [each for each in all_results(actor, run.id) if each.fragment and len(each.fragment.steps) == 5]

    endpoint.answer = answer
    import_tests(actor, TESTS, name="tests")
    spec = RunSpec(
        tests="tests", endpoint={"url": endpoint.url}, metrics=["contains"], tools=TOOLS, tool_results=RESULTS
    )
    run = launch.launch(actor, spec, runner="local")
    ended = launch.execute(actor, run, lambda _: seen.set() if stored() else None)
    assert seen.is_set() and (ended.passed, ended.done) == (1, 1)


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"tools": []}, "offers no `tools`"),
        ({"tool_results": {"gte": 1}}, "names 'gte', which is not among the tools: check, get, refund"),
        ({"tool_results": {"get": [{"when": {"a": 1}, "returns": 2}]}}, "case 1 of 'get' must have"),
        ({"tool_results": {"get": [{"result": 1}, {"when": {"a": 1}, "result": 2}]}}, "must be the last"),
        ({"tool_results": {"get": {"python_function": {"name": "get"}}}}, "a function in a Python program"),
    ],
)
def test_results_that_cannot_be_used_are_refused_before_any_call(endpoint, spec, problem):
    with pytest.raises(BadInput, match=problem):
        branchmark.evaluate(
            endpoint.url, TESTS, metrics=["contains"], **{"tools": TOOLS, "tool_results": RESULTS} | spec
        )
    assert not endpoint.bodies


def test_results_and_the_limit_are_levers_and_a_removed_tool_takes_its_result_along(actor, endpoint):
    endpoint.answer = model([["get"]])
    parent = evaluate(actor, endpoint, TESTS, tools=TOOLS, tool_results=RESULTS)
    child = RunSpec(parent=parent.id, tool_results=RESULTS | {"check": False}, max_steps=5)
    changes = [(each.lever, each.setting) for each in launch.preview(actor, child).changes]
    assert changes == [("features", "result of check"), ("parameters", "max_steps")]
    fewer = launch.preview(actor, RunSpec(parent=parent.id, tools=TOOLS[:1]))
    assert (fewer.snapshot.tool_results, fewer.calls) == ({"get": {"item": "lamp"}}, 20)


def test_python_functions_are_described_and_run_side_by_side(actor, endpoint):
    both = threading.Barrier(2, timeout=10)

    def get(order: int, vars, unit: Literal["kg", "lb"] = "kg"):
        """Finds an order."""
        both.wait()
        return {"item": vars["item"], "next": order + 1}

    def check(order: int):
        both.wait()
        raise KeyError(order)

    async def refund(order: int, reason: str):
        return "done"

    endpoint.answer = model(arguments='{"order": "7"}')
    run = branchmark.evaluate(
        endpoint.url, [TESTS[0] | {"item": "lamp"}], metrics=["contains"], tools=[get, check, refund]
    )
    offered = endpoint.bodies[0]["tools"][0]["function"]
    assert (offered["description"], offered["parameters"]["required"]) == ("Finds an order.", ["order"])
    assert offered["parameters"]["properties"].keys() == {"order", "unit"}
    tools = [(step.output, step.error) for step in get_result(actor, run.id, 0).reply.steps if step.kind == "tool"]
    assert tools == [
        ('{"item": "lamp", "next": 8}', None),
        (None, "KeyError: 7"),
        (None, "Error: invalid arguments. reason: Field required"),
    ]


def test_a_run_goes_on_only_with_the_functions_that_it_began_with(endpoint):
    def get(order):
        return "lamp"

    endpoint.answer = lambda _: status(400)
    run = branchmark.evaluate(endpoint.url, TESTS, metrics=["contains"], tools=TOOLS, tool_results={"get": get})
    endpoint.answer = model([["get"]])
    for attempt in (lambda: branchmark.resume(run), lambda: branchmark.evaluate(parent=run)):
        with pytest.raises(BadInput, match="'get' is a function in a Python program"):
            attempt()
    with pytest.raises(BadInput, match="has changed"):
        branchmark.resume(run, tool_results={"get": lambda order: "vase"})
    assert branchmark.resume(run, tools=[get]).passed == 1
    assert branchmark.rescore(run, metrics=["exact_match"]).passed == 1


@pytest.mark.parametrize("test", [{"prompt": "My password is hunter2"}, {"turns": ["My password is hunter2"]}])
def test_secrets_are_hidden_and_long_results_cut_but_the_model_gets_them_whole(actor, endpoint, monkeypatch, test):
    secrets = ["our-own-key-123", "sk-" + "aB3" * 12, "opensesame"]
    monkeypatch.setenv("KEY", secrets[0])
    returned = {"note": f"{secrets[0]}\n{secrets[1]}", "db_password": secrets[2], "log": "x" * 2 * MAX_STEP_TEXT}
    works = model([["get"]], arguments='{"password": "hunter2"}')
    endpoint.answer = lambda body: works(body) if len(body["messages"]) == 1 else "lamp"
    config, results = {"url": endpoint.url, "api_key_env": "KEY"}, {"get": lambda password: returned}
    run = branchmark.evaluate(
        config, [test | {"expected": "lamp"}], metrics=["contains"], tools=TOOLS, tool_results=results
    )
    assert json.loads(endpoint.prompts[1]) == returned
    result = get_result(actor, run.id, 0)
    assert not [secret for secret in secrets if secret in repr(result)] and len(repr(result)) < 2.1 * MAX_STEP_TEXT
    step = result.reply.steps[1]
    assert step.input == {"password": "hunter2"} and step.output.endswith("more characters are not kept]")
