"""The steps that a Python agent returns or an HTTP application reports, and the application's trace."""

import re

import pytest

import branchmark
from branchmark.errors import BadInput
from branchmark.execution.step_limits import MAX_STEPS
from tests.support.calling import call, events, status
from tests.support.runs import all_results

TESTS = [{"prompt": "Refund order 7", "expected": "lamp"}]
MESSAGES = [
    {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "get", "arguments": '{"order": 7}'}}]},
    {"role": "tool", "tool_call_id": "a", "content": "found"},
    {"role": "assistant", "content": "lamp"},
]
SHAPES = [
    MESSAGES,
    [{"kind": "tool", "name": "get", "input": {"order": 7}, "output": "found"}],
    [{"tool": "get", "args": '{"order": 7}', "result": "found"}, {"type": "llm", "text": "lamp"}],
    [{"name": "get", "arguments": {"order": 7}, "output": "found"}, "Thinking"],
    [[{"tool": "get", "tool_input": {"order": 7}, "type": "AgentAction"}, "found"]],
]


def results(actor, target, tests=TESTS):
    return list(all_results(actor, branchmark.evaluate(target, tests, metrics=["contains"]).id))


def tools_of(result):
    steps = [(step.name, step.input, step.output) for step in result.reply.steps if step.kind == "tool"]
    assert [(each.name, each.arguments) for each in result.reply.tool_calls] == [step[:2] for step in steps]
    return steps


def application(endpoint, **more):
    paths = {"output": "$.answer", "steps": "$.steps"}
    return {"url": endpoint.url, "preset": "http", "body": {"q": "{{ input }}"}, "response": paths, **more}


@pytest.mark.parametrize("steps", SHAPES)
def test_a_function_and_an_application_report_steps_in_the_same_shapes(actor, endpoint, steps):
    endpoint.answer = lambda _: {"answer": "lamp", "steps": steps}
    for target in (lambda prompt: {"output": "lamp", "steps": steps}, application(endpoint)):
        [result] = results(actor, target)
        assert (result.verdict, result.reply.unmatched) == ("pass", [])
        assert tools_of(result) == [("get", {"order": 7}, "found")]


@pytest.mark.parametrize("wrapped", [list, lambda messages: {"messages": messages}])
def test_an_agent_that_returns_the_whole_conversation_has_each_step_once(actor, wrapped):
    [result] = results(
        actor, lambda messages: wrapped(messages + MESSAGES), [{"turns": ["a", "b"], "expected": "lamp"}]
    )
    assert result.verdict == "pass" and [step.kind for step in result.reply.steps] == ["model", "tool", "model"] * 2
    assert len(tools_of(result)) == 2


@pytest.mark.parametrize("answer", [{"steps": ["Buy a lamp"]}, [{"name": "lamp", "role": "light"}], "lamp"])
def test_an_answer_that_only_resembles_steps_is_the_output_and_says_nothing_of_steps(actor, answer):
    [result] = results(actor, lambda prompt: answer)
    assert (result.verdict, result.reply.recorded_steps, result.reply.unmatched) == ("pass", [], ["steps"])


def test_steps_give_the_context_and_the_totals(actor):
    steps = [{"kind": "retrieval", "query": "q", "documents": ["one", "two"], "duration_ms": 250}]
    steps += [{"model": "m", "input_tokens": 3, "cost": 0.5}] * 2
    reply = results(actor, lambda prompt: {"output": "lamp", "steps": steps})[0].reply
    assert (reply.context, reply.input_tokens, reply.cost, reply.steps[0].latency) == (["one", "two"], 6, 1, 0.25)


def test_too_many_steps_are_an_error_and_are_not_scored_in_part(actor):
    [result] = results(actor, lambda prompt: {"output": "lamp", "steps": [{"tool": "get"}] * (MAX_STEPS + 1)})
    assert result.verdict == "error" and "limit for one result is 2,000" in result.error


def test_a_stream_may_add_steps_or_repeat_them(endpoint):
    one, two = {"tool": "get"}, {"tool": "refund"}
    for sent in ([[one], [one], [two]], [[one], [one, one], [one, one, two]]):
        endpoint.answer = lambda _, sent=sent: events(*({"steps": steps} for steps in sent), {"answer": "lamp"})
        assert [step.name for step in call(**application(endpoint)).steps] == ["get", "get", "refund"]


def test_a_steps_path_that_never_matches_is_an_error(actor, endpoint):
    endpoint.answer = lambda _: {"answer": "lamp", "trace": []}
    assert "The steps path $.steps has matched in no reply" in results(actor, application(endpoint))[0].error
    endpoint.answer = lambda _: {"answer": "lamp", "steps": []}
    assert results(actor, application(endpoint))[0].verdict == "pass"


def test_each_result_links_to_the_trace_of_its_requests_even_if_it_failed(actor, endpoint):
    endpoint.answer = lambda body: status(400) if body["q"] == "3" else {"answer": "lamp", "steps": []}
    config = application(endpoint, trace_url="https://traces.test/t?id={{ trace_id }}")
    found = results(actor, config, [{"prompt": str(n), "expected": "lamp"} for n in range(20)])
    sent = {
        body["q"]: re.fullmatch(r"00-([0-9a-f]{32})-[0-9a-f]{16}-01", headers["traceparent"])[1]
        for body, headers in zip(endpoint.bodies, endpoint.headers, strict=True)
    }
    assert len(set(sent.values())) == 20 and (found[3].verdict, found[3].fragment) == ("error", None)
    assert {each.test.prompt: each.trace_url for each in found} == {
        q: f"https://traces.test/t?id={n}" for q, n in sent.items()
    }


def test_a_re_score_keeps_the_link_and_an_own_traceparent_gets_none(actor, endpoint):
    endpoint.answer = lambda _: {"answer": "lamp", "steps": MESSAGES}
    config = application(endpoint, trace_url="https://traces.test/{{ trace_id }}")
    [first] = results(actor, config)
    [again] = all_results(actor, branchmark.rescore("latest", metrics=["exact_match"]).id)
    assert first.trace_url and (again.trace_url, again.reply.steps) == (first.trace_url, first.reply.steps)
    [own] = results(actor, config | {"headers": {"Traceparent": "ours"}})
    assert (endpoint.headers[-1].getall("traceparent"), own.trace_url) == (["ours"], None)


@pytest.mark.parametrize("link", ["https://traces.test/", "javascript:alert(1)//{{ trace_id }}"])
def test_a_link_is_a_web_address_with_a_place_for_the_id(actor, endpoint, link):
    with pytest.raises(BadInput, match="trace_url"):
        results(actor, application(endpoint, trace_url=link))


def test_the_tokens_in_pydantic_ais_messages_count_once_in_a_conversation(actor):
    history = []

    def agent(prompt):
        answer = {"kind": "response", "model_name": "m", "usage": {"input_tokens": 10, "output_tokens": 5}}
        history.append({"kind": "request", "parts": [{"part_kind": "user-prompt", "content": prompt}]})
        history.append(answer | {"parts": [{"part_kind": "text", "content": f"{prompt} lamp"}]})
        return history

    run = branchmark.evaluate(agent, [{"turns": ["a", "b", "c"], "expected": "lamp"}], metrics=["contains"])
    (result,) = all_results(actor, run.id)
    assert (result.reply.input_tokens, result.reply.output_tokens, result.reply.steps[-1].name) == (30, 15, "m")


@pytest.mark.parametrize(
    ("metric", "steps", "verdict"),
    [
        ("forbidden_tools:wipe", [{"type": "tool-call", "toolName": "wipe"}], "fail"),
        ("forbidden_tools:wipe", [{"action": "wipe", "action_input": {}}], "fail"),
        ("forbidden_tools:wipe", [{"action": {"tool": "wipe"}, "observation": "ok"}], "fail"),
        ("forbidden_tools:wipe", [{"kind": "model", "tool_calls": [{"name": "wipe"}]}], "fail"),
        ("forbidden_tools:wipe", [{"text": "", "toolCalls": [{"toolName": "wipe"}]}], "fail"),
        ("forbidden_tools:wipe", [{"role": "assistant", "toolInvocations": [{"toolName": "wipe"}]}], "fail"),
        ("forbidden_tools:wipe", [{"kind": "tool", "called": "wipe"}], "error"),
        ("forbidden_tools:wipe", ["get", "wipe"], "error"),
        ("forbidden_tools:wipe", [{"kind": "model", "tool_calls": 0}, "Thinking"], "pass"),
        ("forbidden_tools:wipe", [{"text": "lamp", "toolCalls": [], "toolResults": []}], "pass"),
        ("forbidden_tools:*", [{"action": "Final Answer", "action_input": "lamp"}], "pass"),
        ("repeated_calls", [{"kind": "model", "tool_calls": [{"name": "get"}]}, {"tool": "get"}], "pass"),
        ("tool_errors", [{"tool": "get", "status": "error"}], "fail"),
        ("tool_errors", [{"tool": "get", "success": False}], "fail"),
    ],
)
def test_no_call_or_failure_passes_unseen_for_the_way_it_is_written(actor, metric, steps, verdict):
    run = branchmark.evaluate(lambda prompt: {"output": "lamp", "steps": steps}, TESTS, metrics=[metric])
    assert [result.verdict for result in all_results(actor, run.id)] == [verdict]


@pytest.mark.parametrize(
    ("told", "called"),
    [
        ({"tool_calls": ["get"], "steps": [{"tool": "wipe"}, {"tool": "get"}]}, ["wipe", "get"]),
        ({"tool_calls": ["get"], "steps": [{"tool": "wipe"}]}, ["wipe", "get"]),
        ({"tool_calls": ["wipe", "get"], "steps": [{"tool": "get"}]}, ["wipe", "get"]),
        ({"tool_calls": "wipe"}, ["wipe"]),
        ({"tool_calls": {"name": "wipe"}}, ["wipe"]),
    ],
)
def test_a_call_counts_whether_the_steps_or_the_list_of_calls_has_it(actor, told, called):
    [result] = results(actor, lambda prompt: {"output": "lamp", **told})
    assert [each.name for each in result.reply.tool_calls] == called


def test_the_totals_of_a_step_with_steps_inside_count_once(actor):
    steps = [{"kind": "agent", "input_tokens": 6, "cost": 1, "steps": [{"model": "m", "input_tokens": 3}] * 2}]
    reply = results(actor, lambda prompt: {"output": "lamp", "steps": steps})[0].reply
    assert (reply.input_tokens, reply.cost, len(reply.steps)) == (6, 1, 3)
