"""Tool calls and their results in a conversation's history, and the steps of a reply."""

import io
import json

import pytest
from aiohttp import web

import branchmark
from branchmark.actions.results import get_result
from branchmark.actions.testsets import import_tests
from branchmark.actions.transfer import pack_run, receive_run
from branchmark.analysis.exports import result_record
from branchmark.endpoints.presets.anthropic import Anthropic
from branchmark.endpoints.presets.messages import NO_RESULT, NO_TEXT, openai_messages
from branchmark.endpoints.presets.openai import Azure
from branchmark.endpoints.secret import Scrubber
from branchmark.model.chat import Message, Reply, Request, Step, Thinking, ToolCall, ToolCallMessage, ToolResultMessage
from branchmark.model.endpoint import EndpointConfig
from branchmark.model.result import Result
from branchmark.model.test import Test
from branchmark.runs.results import result_row
from branchmark.store.columns import adapter
from branchmark.store.database import Database
from tests.storage.sample import owner_of
from tests.support.runs import evaluate, run_spec

SCRIPT = [{"turns": ["Find order 7", "Thanks"], "expected": "welcome"}]
TOOLS = [{"name": "find", "parameters": {"type": "object"}}]
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
SIGNED = CALL | {"extra_content": {"google": {"thought_signature": "sig"}}}
EXCHANGE = [
    Message("user", "Find both"),
    ToolCallMessage("assistant", "", [ToolCall("find", {"order": 7}, "a"), ToolCall("find", "{bad", "b")]),
    ToolResultMessage("tool", "lamp", "a"),
    ToolResultMessage("tool", "no such order", "b", is_error=True),
]


def calls_then_answers(body):
    first = {"content": None, "tool_calls": [SIGNED], "reasoning_content": "hm"}
    message = first if len(body["messages"]) == 1 else {"content": "welcome"}
    usage = {"prompt_tokens": len(body["messages"]), "completion_tokens": 1}
    return {"model": "m", "choices": [{"message": message}], "usage": usage}


def test_a_test_with_history_keeps_the_hashes_that_the_released_version_gave_it():
    test = Test("t", "Hi", (Message("system", "Be brief."), Message("user", "é"), Message("assistant", "")))
    assert (test.input_key, test.key) == (8547571251561750306, 8864973268094843674)


def test_a_conversation_sends_its_calls_back_and_keeps_its_steps(actor, endpoint, tmp_path):
    endpoint.answer = calls_then_answers
    run = evaluate(actor, endpoint, SCRIPT, tools=TOOLS)
    assert endpoint.bodies[1]["messages"][1:] == [
        {"role": "assistant", "content": "", "tool_calls": [SIGNED], "reasoning_content": "hm"},
        {"role": "tool", "content": NO_RESULT, "tool_call_id": "c1"},
        {"role": "assistant", "content": NO_TEXT},
        {"role": "user", "content": "Thanks"},
    ]
    result = get_result(actor, run.id, 0)
    assert [each.role for each in result.reply.transcript] == ["user", "assistant"] * 2
    assert result.reply.transcript[1].tool_calls[0].id == "c1"
    steps = json.loads(json.dumps(result_record(result)["steps"]))
    assert [(step["kind"], step["name"], step["input"], step["output"], step["input_tokens"]) for step in steps] == [
        ("model", "m", None, "", 1),
        ("tool", "find", {"order": 7}, None, None),
        ("model", "m", None, "welcome", 5),
    ]
    pack_run(actor, run.id, packed := io.BytesIO())
    server = owner_of(Database(tmp_path / "server"))
    receive_run(server, io.BytesIO(packed.getvalue()))
    assert repr(get_result(server, run.id, 0).reply) == repr(result.reply)


@pytest.mark.parametrize("streamed", [False, True])
def test_anthropic_gets_its_signed_thinking_back(streamed):
    preset = Anthropic(EndpointConfig(preset="anthropic", url="http://127.0.0.1", model="m"))
    blocks = [
        {"type": "thinking", "thinking": "hm", "signature": "sig"},
        {"type": "redacted_thinking", "data": "xyz"},
        {"type": "text", "text": "Looking"},
        {"type": "tool_use", "id": "toolu_1", "name": "find", "input": {"order": 7}},
    ]
    searched = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    stream = preset.stream()
    for index, block in enumerate([blocks[0] | {"signature": ""}, *blocks[1:], searched]):
        stream.add({"type": "content_block_start", "index": index, "content_block": block})
    stream.add({"type": "content_block_delta", "index": 0, "delta": {"signature": "sig"}})
    reply = stream.reply() if streamed else preset.read({"content": [*blocks, searched]})
    tools = [*TOOLS, {"type": "web_search_20250305", "name": "web_search"}]
    turns = preset.body(Request([Message("user", "a"), reply.message, Message("user", "b")], tools=tools))["messages"]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "user", "assistant", "user"]
    assert (turns[1]["content"], turns[2]["content"][0]["tool_use_id"]) == (blocks, "toolu_1")


def test_results_follow_their_calls_in_each_form():
    request = Request(EXCHANGE)
    _, asked, *results = openai_messages(request)
    assert [call["function"]["arguments"] for call in asked["tool_calls"]] == ['{"order": 7}', "{}"]
    assert [(each["tool_call_id"], each["content"]) for each in results] == [("a", "lamp"), ("b", "no such order")]
    preset = Anthropic(EndpointConfig(preset="anthropic", url="http://127.0.0.1", model="m"))
    _, asked, answered = preset.body(request)["messages"]
    assert [block["id"] for block in asked["content"]] == ["a", "b"]
    assert [(block["tool_use_id"], block["is_error"]) for block in answered["content"]] == [("a", False), ("b", True)]


@pytest.mark.parametrize(
    ("tools", "roles"), [([], ["user", "assistant"]), (TOOLS, ["user", "assistant", "tool", "assistant"])]
)
def test_an_application_gets_calls_back_only_for_tools_that_the_run_offers(actor, endpoint, tools, roles):
    endpoint.answer = lambda body: {"text": "welcome", "calls": ["find"]}
    body = {"q": "{{ input }}", "past": "{{ history }}", "tools": "{{ tools }}"}
    mapped = {
        "preset": "http",
        "url": endpoint.url,
        "body": body,
        "response": {"output": "text", "tool_calls": "calls"},
    }
    import_tests(actor, SCRIPT, name="tests")
    run_spec(actor, tests="tests", endpoint=mapped, metrics=["contains"], tools=tools)
    past = endpoint.bodies[1]["past"]
    assert [each["role"] for each in past] == roles
    assert [call["id"] for call in past[1].get("tool_calls", [])] == [each["tool_call_id"] for each in past[2:3]]


def test_python_code_reads_content_as_text(home):
    def agent(messages):
        return {"output": " ".join(each["content"].lower() for each in messages), "tool_calls": [CALL]}

    def polite(transcript):
        return "thanks" in " ".join(each.content.lower() for each in transcript)

    assert branchmark.evaluate(agent, SCRIPT, metrics=[polite], tools=TOOLS).passed == 1


def test_a_turn_that_fails_is_the_last_step(actor, endpoint):
    endpoint.answer = lambda body: web.Response(status=400) if len(body["messages"]) > 1 else "hello"
    said, failed = get_result(actor, evaluate(actor, endpoint, SCRIPT).id, 0).fragment.steps
    assert (said.output, said.error, failed.output) == ("hello", None, None) and "400" in failed.error


def test_one_call_stores_no_steps_and_still_has_them():
    reply = Reply("4", model="m", latency=0.5)
    assert result_row("run", Result(0, 0, Test(), reply))[-1] is None
    assert reply.steps == [Step("model", "m", output="4", latency=0.5)]
    earlier = Reply("b", context=["p"], transcript=[Message("assistant", "a"), Message("assistant", "b")], latency=1)
    assert earlier.steps == [Step("retrieval", output=["p"]), Step("model", output="a"), Step("model", output="b")]


def test_messages_are_read_back_by_type():
    reply = Reply("", transcript=EXCHANGE)
    assert repr(adapter(Reply).validate_json(adapter(Reply).dump_json(reply, exclude_defaults=True))) == repr(reply)


def test_a_secret_is_hidden_in_every_part_of_a_reply():
    key = "sk-a1b2c3d4e5"
    reply = Reply(
        "",
        tool_calls=[ToolCall("find", {key: [key]}, key)],
        thinking=[Thinking(key)],
        transcript=[ToolResultMessage("tool", key, "a")],
        recorded_steps=[Step("tool", key, {"auth": key}, [key], key)],
    )
    Scrubber([key]).reply(reply)
    assert key not in repr(reply) and repr(reply).count("[secret]") == 9


def test_a_streamed_call_keeps_its_id_and_signature():
    stream = Azure(EndpointConfig(preset="azure", url="http://127.0.0.1")).stream()
    opening = SIGNED | {"index": 0, "function": {"name": "find", "arguments": '{"order"'}}
    for piece in (opening, {"index": 0, "function": {"arguments": ": 7}"}}):
        stream.add({"choices": [{"delta": {"tool_calls": [piece]}}]})
    assert openai_messages(Request([stream.reply().message], tools=TOOLS))[0]["tool_calls"] == [SIGNED]
