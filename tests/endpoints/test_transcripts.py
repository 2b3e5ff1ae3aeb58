import pytest

from branchmark.endpoints.failures import Unreadable
from branchmark.endpoints.transcripts import read_messages, reply_of, steps_of

ASKED = {"role": "user", "content": "Refund order 7"}
DONE = {"role": "assistant", "content": "Done"}


def call(name, call_id):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": '{"order": 7}'}}


FORMS = {
    "openai": [
        {"role": "assistant", "content": "Looking", "tool_calls": [call("get", "a"), call("check", "b")]},
        {"role": "tool", "tool_call_id": "b", "content": "yes"},
        {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": "lamp"}]},
    ],
    "without ids": [
        {"role": "assistant", "content": "Looking", "tool_calls": [call("get", None), call("check", None)]},
        {"role": "function", "name": "check", "content": "yes"},
        {"role": "tool", "content": "lamp"},
    ],
    "anthropic": [
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm"},
                {"type": "text", "text": "Looking"},
                {"type": "tool_use", "id": "a", "name": "get", "input": {"order": 7}},
                {"type": "tool_use", "id": "b", "name": "check", "input": {"order": 7}},
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "lamp"},
                {"type": "tool_result", "tool_use_id": "b", "content": "yes"},
            ],
        },
    ],
    "responses": [
        {"type": "reasoning", "summary": []},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking"}]},
        {"type": "function_call", "id": "fc1", "call_id": "a", "name": "get", "arguments": '{"order": 7}'},
        {"type": "function_call", "id": "fc2", "call_id": "b", "name": "check", "arguments": '{"order": 7}'},
        {"type": "function_call_output", "call_id": "a", "output": "lamp"},
        {"type": "function_call_output", "call_id": "b", "output": "yes"},
    ],
    "pydantic ai": [
        {
            "kind": "response",
            "parts": [
                {"part_kind": "text", "content": "Looking"},
                {"part_kind": "tool-call", "tool_name": "get", "args": '{"order": 7}', "tool_call_id": "a"},
                {"part_kind": "tool-call", "tool_name": "check", "args": {"order": 7}, "tool_call_id": "b"},
            ],
        },
        {
            "kind": "request",
            "parts": [
                {"part_kind": "tool-return", "content": "lamp", "tool_call_id": "a"},
                {"part_kind": "tool-return", "content": "yes", "tool_call_id": "b"},
            ],
        },
    ],
    "bedrock": [
        {
            "role": "assistant",
            "content": [
                {"reasoningContent": {"reasoningText": {"text": "Hm"}}},
                {"text": "Looking"},
                *({"toolUse": {"toolUseId": name, "name": name, "input": {"order": 7}}} for name in ("get", "check")),
            ],
        },
        {
            "role": "user",
            "content": [
                {"toolResult": {"toolUseId": name, "content": [{"text": text}]}}
                for name, text in (("check", "yes"), ("get", "lamp"))
            ],
        },
    ],
    "gemini": [
        {
            "role": "model",
            "parts": [
                {"text": "Hm", "thought": True},
                {"text": "Looking"},
                {"functionCall": {"name": "get", "args": {"order": 7}}},
                {"text": None, "function_call": {"id": None, "name": "check", "args": {"order": 7}}},
            ],
        },
        {
            "role": "user",
            "parts": [
                {"functionResponse": {"name": "get", "response": "lamp"}},
                {"function_response": {"name": "check", "response": "yes"}},
            ],
        },
    ],
    "ai sdk": [
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": "Looking"},
                {"type": "tool-call", "toolCallId": "a", "toolName": "get", "args": {"order": 7}},
                {"type": "tool-call", "toolCallId": "b", "toolName": "check", "input": {"order": 7}},
            ],
        },
        {
            "role": "tool",
            "content": [
                {"type": "tool-result", "toolCallId": "b", "result": "yes"},
                {"type": "tool-result", "toolCallId": "a", "output": "lamp"},
            ],
        },
    ],
    "langchain, saved": [
        {
            "type": "ai",
            "data": {"content": "Looking", "additional_kwargs": {"tool_calls": [call("get", "a"), call("check", "b")]}},
        },
        {"type": "tool", "data": {"tool_call_id": "a", "content": "lamp"}},
        {"type": "tool", "data": {"tool_call_id": "b", "content": "yes"}},
    ],
    "langchain": [
        {
            "type": "ai",
            "content": "Looking",
            "tool_calls": [{"name": name, "args": {"order": 7}, "id": name} for name in ("get", "check")],
        },
        {"type": "tool", "id": "m1", "tool_call_id": "get", "content": "lamp"},
        {"type": "tool", "id": "m2", "tool_call_id": "check", "content": "yes"},
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_steps(form):
    reply = reply_of(read_messages([ASKED, *FORMS[form], DONE]))
    assert [(step.kind, step.name, step.input, step.output) for step in reply.steps] == [
        ("model", None, None, "Looking"),
        ("tool", "get", {"order": 7}, "lamp"),
        ("tool", "check", {"order": 7}, "yes"),
        ("model", None, None, "Done"),
    ]
    assert (reply.output, reply.said) == ("Done", ["Looking", "Done"])
    assert [each.name for each in reply.tool_calls] == ["get", "check"]


def test_a_reused_id_answers_the_latest_call_and_an_error_is_no_output():
    log = [{"role": "assistant", "tool_calls": [call(name, "a")]} for name in ("first", "second")]
    log.append(
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "no", "is_error": True}]}
    )
    tools = [step for step in steps_of(read_messages(log)) if step.kind == "tool"]
    assert [(step.output, step.error) for step in tools] == [(None, None), (None, "no")]


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ("Hello", "must be a list"),
        ([ASKED, {"text": "Hi"}], "Message 2 has no role"),
        ([{"role": "assistant", "parts": [{"type": "tool-refund", "input": {}}]}], "unknown type 'tool-refund'"),
        ([{"role": "robot"}], "Message 1 is from 'robot'"),
        ([ASKED, {"role": "tool", "tool_call_id": "x", "content": ""}], "call 'x' that no earlier message makes"),
    ],
)
def test_what_cannot_be_read_is_named(given, problem):
    with pytest.raises(Unreadable, match=problem):
        read_messages(given)


def test_a_built_in_tool_whose_result_is_an_item_of_its_own():
    shell = {"type": "shell_call", "call_id": "c", "action": {"commands": ["date"]}}
    result = {"type": "shell_call_output", "call_id": "c", "output": "noon"}
    _, step, _ = steps_of(read_messages([ASKED, {"type": "tool_search_output"}, shell, result, DONE]))
    assert (step.name, step.input, step.output) == ("shell", {"commands": ["date"]}, "noon")


def pydantic_ai_call(name, result, **more):
    ids = {"tool_name": name, "tool_call_id": "c"}
    return [
        {"kind": "response", "parts": [{"part_kind": "tool-call", "args": '{"order": 7}', **ids}]},
        {"kind": "request", "parts": [{"part_kind": "tool-return", "content": result, **ids, **more}]},
    ]


@pytest.mark.parametrize(("outcome", "error"), [("success", None), ("failed", "No order"), ("retried", "No order")])
def test_the_outcome_of_a_tool_in_pydantic_ai(outcome, error):
    assert steps_of(read_messages(pydantic_ai_call("get", "No order", outcome=outcome)))[1].error == error


def test_a_typed_answer_of_pydantic_ai_is_no_tool_call():
    messages = [*pydantic_ai_call("get", "lamp"), *pydantic_ai_call("final_result", "Final result processed.")]
    reply = reply_of(read_messages(messages))
    assert (reply.output, [each.name for each in reply.tool_calls]) == ('{"order": 7}', ["get"])
