"""OpenAI's Responses API. The replies have the shapes of the `openai` package's types."""

import pytest

from branchmark.actions.results import get_result
from branchmark.actions.testsets import import_tests
from branchmark.endpoints.failures import CallError
from tests.support.calling import ask, call, events
from tests.support.runs import run_spec

USAGE = {"input_tokens": 10, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 4}}
REASONING = {
    "type": "reasoning",
    "id": "rs",
    "summary": [{"type": "summary_text", "text": "Hm"}],
    "encrypted_content": "e",
}


def message(text, **more):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}], **more}


def response(*output, status="completed", **more):
    return {
        "object": "response",
        "status": status,
        "error": None,
        "model": "m",
        "output": output,
        "usage": USAGE,
        **more,
    }


def incomplete(reason, *output):
    return response(*output, status="incomplete", incomplete_details={"reason": reason})


def streamed(whole):
    begun = {"type": "response.created", "response": response(status="in_progress")}
    piece = {"type": "response.output_text.delta", "delta": "Hi"}
    return events(begun, piece, {"type": f"response.{whole['status']}", "response": whole})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("whole", "read"),
    [
        (response(REASONING, message("Let me see", phase="commentary"), message("Hi")), ("Hi", False, False)),
        (response(message("") | {"content": [{"type": "refusal", "refusal": "No"}]}), ("No", True, False)),
        (incomplete("content_filter"), ("", True, False)),
        (incomplete("max_output_tokens", REASONING), ("", False, True)),
        (incomplete("reasoning_deadline_exceeded", message("Hi")), ("Hi", False, True)),
    ],
)
def test_answers_refusals_and_incomplete_replies(endpoint, stream, whole, read):
    endpoint.answer = lambda _: streamed(whole) if stream else whole
    reply = call(endpoint.url, ask(system_prompt="Be brief", model="m", stream=stream), preset="responses")
    assert (reply.output, reply.refused, reply.cut_off) == read
    assert (reply.input_tokens, reply.cached_tokens, bool(reply.first_token)) == (10, 4, stream)
    sent = {"input": [{"role": "user", "content": "hi"}], "model": "m", "instructions": "Be brief"}
    assert endpoint.bodies == [sent | ({"stream": True} if stream else {})]


FAILED = response(message("Half"), status="failed", error={"code": "server_error", "message": "It broke"})


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (lambda: FAILED, "It broke"),
        (lambda: streamed(FAILED), "It broke"),
        (lambda: response(message("Half"), status="cancelled"), "cancelled"),
        (lambda: events({"type": "error", "code": None, "message": "It broke", "param": None}), "It broke"),
        (lambda: events({"type": "response.output_text.delta", "delta": "Half"}), "before the answer was whole"),
        (lambda: events({"type": "response.output_text.delta", "delta": "Half"}, "[DONE]"), "before the answer was"),
    ],
)
def test_a_failure_is_never_an_answer(endpoint, answer, problem):
    endpoint.answer = lambda _: answer()
    with pytest.raises(CallError, match=problem):
        call(endpoint.url, preset="responses")


def test_the_tool_loop_sends_the_reasoning_back_with_its_calls(actor, endpoint):
    searched = {
        "type": "file_search_call",
        "id": "fs",
        "status": "completed",
        "queries": ["q"],
        "results": [{"text": "Policy"}],
    }
    asked = {"type": "function_call", "id": "fc", "call_id": "c1", "name": "get", "arguments": '{"order": 7}'}
    replies = iter(
        [response(REASONING, searched, asked), response(asked | {"call_id": "c2"}), response(message("lamp"))]
    )
    endpoint.answer = lambda _: streamed(next(replies))
    import_tests(actor, [{"prompt": "hi", "expected": "lamp"}], name="tests")
    tools = [{"type": "function", "function": {"name": "get", "parameters": {}}}, {"type": "file_search"}]
    loop = {"tools": tools, "tool_results": {"get": "found"}, "stream": True}
    run = run_spec(
        actor, tests="tests", endpoint={"url": endpoint.url, "preset": "responses"}, metrics=["contains"], **loop
    )
    last = endpoint.bodies[-1]
    assert last["tools"] == [{"type": "function", "name": "get", "parameters": {}, "strict": False}, tools[1]]
    assert last["input"][1:] == [
        *(REASONING, searched, asked),
        {"type": "function_call_output", "call_id": "c1", "output": "found"},
        {"type": "function_call", "call_id": "c2", "name": "get", "arguments": '{"order": 7}'},
        {"type": "function_call_output", "call_id": "c2", "output": "found"},
    ]
    reply = get_result(actor, run.id, 0).reply
    assert (run.passed, reply.context, reply.reasoning) == (1, ["Policy"], "Hm")
    assert [each.name for each in reply.tool_calls] == ["file_search", "get", "get"]


def test_a_shell_that_the_provider_ran_has_its_result(endpoint):
    shell = {"type": "shell_call", "call_id": "c", "action": {"commands": ["date"]}}
    result = {"type": "shell_call_output", "call_id": "c", "output": "noon"}
    endpoint.answer = lambda _: response(shell, result, message("Noon"))
    _, step = call(endpoint.url, preset="responses").steps
    assert (step.name, step.input, step.output) == ("shell", {"commands": ["date"]}, "noon")
