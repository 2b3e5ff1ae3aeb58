"""Requests and replies of the presets, in the shapes that their makers document."""

import pytest
from aiohttp import web

from branchmark.endpoints.failures import CallError
from branchmark.endpoints.presets import preset_for
from branchmark.model.chat import Message, Request, ToolCall
from branchmark.model.endpoint import EndpointConfig
from tests.support.calling import ask, call, delta, events, status
from tests.support.endpoint import completion

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"name": "weather", "description": "Looks it up", "parameters": SCHEMA}
WEATHER = ToolCall("weather", {"city": "Oslo"})
DEPLOYMENT = "https://r.example/openai/deployments/d/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize(
    ("preset", "given", "called"),
    [
        ("openai", "http://h.example:8000", "http://h.example:8000/v1/chat/completions"),
        ("openai", " https://h.example/v1/ ", "https://h.example/v1/chat/completions"),
        ("openai", "https://h.example/v1/chat/completions", "https://h.example/v1/chat/completions"),
        ("openai", "https://h.example/v1beta/openai/", "https://h.example/v1beta/openai/chat/completions"),
        ("azure", "https://r.example/", "https://r.example/openai/v1/chat/completions"),
        ("azure", "https://r.example/openai/v1/", "https://r.example/openai/v1/chat/completions"),
        ("azure", DEPLOYMENT, DEPLOYMENT),
        ("anthropic", "https://h.example", "https://h.example/v1/messages"),
        ("anthropic", "https://h.example/v1", "https://h.example/v1/messages"),
        ("anthropic", "https://h.example/anthropic/v1/messages", "https://h.example/anthropic/v1/messages"),
    ],
)
def test_a_url_works_however_much_of_it_was_pasted(preset, given, called):
    assert preset_for(EndpointConfig(url=given, preset=preset)).url == called


def test_openai_request_and_cost(endpoint):
    request = ask("42", system_prompt="Be brief.", params={"temperature": 0}, tools=[TOOL], vars={"private": 1})
    reply = call(endpoint.url, request, secret="key-1", model="m", input_price=2, output_price=10)
    assert endpoint.bodies == [
        {
            "model": "m",
            "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "42"}],
            "tools": [{"type": "function", "function": TOOL}],
            "temperature": 0,
        }
    ]
    assert endpoint.headers[0]["Authorization"] == "Bearer key-1"
    assert (reply.output, reply.model, reply.input_tokens, reply.output_tokens) == ("echo: 42", "mock", 10, 5)
    assert reply.cost == pytest.approx(70e-6)


def test_cost_is_unknown_without_token_counts(endpoint):
    endpoint.answer = lambda _: completion("a") | {"usage": None}
    assert call(endpoint.url, input_price=2, output_price=10).cost is None


def test_tokens_counted_only_in_the_total_are_output(endpoint):
    usage = {"prompt_tokens": 4, "completion_tokens": 2, "total_tokens": 50}
    endpoint.answer = lambda _: completion("a") | {"usage": usage}
    assert call(endpoint.url).output_tokens == 46


def test_no_content_at_the_length_limit_is_an_empty_cut_off_output(endpoint):
    endpoint.answer = lambda _: completion(None, finish_reason="length")
    reply = call(endpoint.url, retries=3)
    assert (reply.output, reply.cut_off, len(endpoint.bodies)) == ("", True, 1)


@pytest.mark.parametrize("content", [{"content": ""}, {"content": None}, {}])
def test_tool_calls_are_kept_without_content(endpoint, content):
    calls = [
        {"type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}},
        {"type": "function", "function": {"name": "bad", "arguments": '{"city": '}},
    ]
    endpoint.answer = lambda _: {"choices": [{"message": {"tool_calls": calls, **content}}]}
    reply = call(endpoint.url)
    assert (reply.output, reply.tool_calls) == ("", [WEATHER, ToolCall("bad", '{"city": ')])


def test_a_refusal_is_the_output(endpoint):
    endpoint.answer = lambda _: completion(None, refusal="I cannot help.")
    reply = call(endpoint.url)
    assert (reply.output, reply.refused) == ("I cannot help.", True)


@pytest.mark.parametrize(
    ("answer", "output", "reasoning"),
    [
        (completion("<think>5</think>7"), "7", "5"),
        (completion("\n<think>\n5\n</think>\n\n7"), "7", "5"),
        (completion("5</think>7"), "7", "5"),
        (completion("<think>5 and"), "", "5 and"),
        (completion("Wrap it in <think> and </think>."), "Wrap it in <think> and </think>.", ""),
        (completion("7", reasoning_content="5"), "7", "5"),
        (completion([{"type": "text", "text": "7"}], reasoning="5"), "7", "5"),
    ],
)
def test_reasoning_is_kept_beside_the_output(endpoint, answer, output, reasoning):
    endpoint.answer = lambda _: answer
    reply = call(endpoint.url)
    assert (reply.output, reply.reasoning) == (output, reasoning)


def test_half_a_character_and_nan_do_not_lose_the_reply(endpoint):
    endpoint.answer = lambda _: completion("ok \ud83d") | {"score": float("nan")}
    assert call(endpoint.url).output == "ok \ufffd"


@pytest.mark.parametrize("answer", [{"choices": []}, {"answer": "x"}, [1], {"choices": [{"text": "x"}]}])
def test_a_reply_of_another_shape_is_an_error_that_shows_it(endpoint, answer):
    endpoint.answer = lambda _: answer
    with pytest.raises(CallError, match=r"not in OpenAI-compatible form\. The endpoint sent: [\[{]"):
        call(endpoint.url)


def test_an_error_under_status_200_is_an_error(endpoint):
    endpoint.answer = lambda _: {"error": {"message": "upstream failed"}}
    with pytest.raises(CallError, match="upstream failed"):
        call(endpoint.url)


def test_azures_filter_is_a_refusal(endpoint):
    endpoint.answer = lambda _: status(400, {"error": {"code": "content_filter", "message": "It was filtered."}})
    reply = call(endpoint.url, preset="azure", secret="key-1", retries=3)
    assert (reply.output, reply.refused, len(endpoint.bodies)) == ("It was filtered.", True, 1)
    assert endpoint.headers[0]["api-key"] == "key-1" and "Authorization" not in endpoint.headers[0]


@pytest.mark.parametrize("ending", [["[DONE]"], []])
def test_openai_stream(endpoint, ending):
    endpoint.answer = lambda _: events(
        {"model": "", "choices": [], "prompt_filter_results": []},
        delta(role="assistant", content=""),
        delta(reasoning_content="hm"),
        delta(content="It is "),
        delta(content="cold\u2028."),
        delta(tool_calls=[{"index": 0, "id": "a", "function": {"name": "weather", "arguments": '{"city"'}}]),
        delta(tool_calls=[{"index": 1, "id": "b", "function": {"name": "time", "arguments": ""}}]),
        delta(tool_calls=[{"index": 0, "function": {"arguments": ': "Oslo"}'}}]),
        delta("tool_calls"),
        {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 9}},
        *ending,
    )
    reply = call(endpoint.url, ask(stream=True))
    assert endpoint.bodies[0]["stream_options"] == {"include_usage": True}
    assert (reply.output, reply.reasoning, reply.model, reply.output_tokens) == ("It is cold\u2028.", "hm", "mock", 9)
    assert reply.tool_calls == [WEATHER, ToolCall("time", {})]
    assert 0 < reply.first_token <= reply.latency


def test_whole_tool_calls_streamed_without_an_index(endpoint):
    whole = {"id": "", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    endpoint.answer = lambda _: events(delta(tool_calls=[whole, whole]), delta("stop"))
    assert call(endpoint.url, ask(stream=True)).tool_calls == [WEATHER, WEATHER]


@pytest.mark.parametrize(
    ("ending", "message"),
    [([{"error": {"message": "it broke"}}, "[DONE]"], "it broke"), ([], "ended before"), (['{"cho'], "not JSON")],
)
def test_a_stream_that_fails_is_an_error_not_a_short_answer(endpoint, ending, message):
    endpoint.answer = lambda _: events(delta(content="It is"), *ending)
    with pytest.raises(CallError, match=message):
        call(endpoint.url, ask(stream=True))


def test_a_compressed_reply_is_read(endpoint):
    def answer(body):
        response = events(delta("stop", content="a")) if body.get("stream") else web.json_response(completion("a"))
        response.enable_compression(web.ContentCoding.gzip)
        return response

    endpoint.answer = answer
    assert [call(endpoint.url, ask(stream=stream)).output for stream in (False, True)] == ["a", "a"]


def test_anthropic_request_and_reply(endpoint):
    endpoint.answer = lambda _: {
        "type": "message",
        "model": "claude-x",
        "content": [
            {"type": "thinking", "thinking": "hm", "signature": "s"},
            {"type": "text", "text": "Looking."},
            {"type": "tool_use", "id": "t", "name": "weather", "input": {"city": "Oslo"}},
        ],
        "stop_reason": "max_tokens",
        "usage": {"input_tokens": 3, "cache_read_input_tokens": 4, "output_tokens": 9},
    }
    messages = [Message("system", "B"), Message("user", "a"), Message("assistant", ""), Message("user", "b")]
    request = Request(messages, model="m", system_prompt="A", tools=[{"type": "function", "function": TOOL}])
    reply = call(endpoint.url, request, preset="anthropic", secret="key-1")
    assert endpoint.bodies[0] == {
        "model": "m",
        "max_tokens": 4096,
        "system": "A\n\nB",
        "messages": [{"role": "user", "content": "a"}, {"role": "user", "content": "b"}],
        "tools": [{"name": "weather", "description": "Looks it up", "input_schema": SCHEMA}],
    }
    assert (endpoint.headers[0]["x-api-key"], endpoint.headers[0]["anthropic-version"]) == ("key-1", "2023-06-01")
    assert (reply.output, reply.reasoning, reply.tool_calls, reply.cut_off) == ("Looking.", "hm", [WEATHER], True)
    assert (reply.input_tokens, reply.output_tokens, reply.model) == (7, 9, "claude-x")


def test_anthropic_empty_refusal(endpoint):
    endpoint.answer = lambda _: {"content": [], "stop_reason": "refusal"}
    reply = call(endpoint.url, preset="anthropic")
    assert (reply.output, reply.refused) == ("", True)


def test_anthropic_stream(endpoint):
    def piece(index, **fields):
        return {"type": "content_block_delta", "index": index, "delta": fields}

    start = [
        {"type": "message_start", "message": {"model": "c", "usage": {"input_tokens": 3, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "ping"},
        piece(0, type="text_delta", text="Look"),
    ]
    endpoint.answer = lambda _: events(
        *start,
        piece(0, type="text_delta", text="ing."),
        {"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "name": "weather"}},
        piece(1, type="input_json_delta", partial_json='{"city":'),
        piece(1, type="input_json_delta", partial_json=' "Oslo"}'),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    )
    reply = call(endpoint.url, ask(stream=True), preset="anthropic")
    assert (reply.output, reply.tool_calls, reply.input_tokens, reply.output_tokens) == ("Looking.", [WEATHER], 3, 9)

    endpoint.answer = lambda _: events(*start, {"type": "error", "error": {"message": "Overloaded"}})
    with pytest.raises(CallError, match="Overloaded"):
        call(endpoint.url, ask(stream=True), preset="anthropic")


def test_a_preset_can_map_what_an_application_adds(endpoint):
    endpoint.answer = lambda _: completion("a") | {"sources": ["one", "two"]}
    assert call(endpoint.url, response={"context": "$.sources"}).context == ["one", "two"]
