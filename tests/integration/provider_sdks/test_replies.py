"""Replies, streams and errors that are built from the providers' own types. A new finish reason there fails here."""

import anthropic.types as claude
import openai.types.responses as responses
import pytest
from anthropic.types import shared as claude_errors
from openai.types import CompletionUsage, ErrorObject
from openai.types.chat import ChatCompletion, ChatCompletionChunk, ChatCompletionMessage, chat_completion
from openai.types.responses.response import IncompleteDetails

from branchmark.endpoints.failures import BadRequest, CallError, EndpointDown
from branchmark.endpoints.transcripts import read_messages, reply_of
from branchmark.model.chat import ToolCall
from tests.integration.provider_sdks.sdk_types import as_json, as_stream, choices, least, listed
from tests.support.calling import ask, call, status

ARGUMENTS = '{"order": 7}'
CALLS = [ToolCall("get_order", {"order": 7})]
EVENTS = choices(responses.ResponseStreamEvent)
PRICES = {"input_price": 1e6, "cached_input_price": 0, "output_price": 0}  # so that the cost counts input tokens


@pytest.fixture(params=["whole", "streamed"])
def read(request, endpoint):
    """What we make of a provider's reply, sent whole or as its events."""

    def reply_to(preset, whole, events):
        stream = request.param == "streamed"
        endpoint.answer = lambda _: as_stream(events, named=preset != "openai") if stream else as_json(whole)
        return call(endpoint.url, ask(stream=stream), preset=preset, model="m", **PRICES)

    return reply_to


def outcome(reading):
    try:
        reply = reading()
    except (CallError, EndpointDown) as error:
        return {BadRequest: "bad request", CallError: "error", EndpointDown: "run stops"}[type(error)]
    return "cut off" if reply.cut_off else "refused" if reply.refused else "whole"


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def chat(finish="stop", **fields):
    message = ChatCompletionMessage(role="assistant", **fields)
    details = {"cached_tokens": 20, "cache_write_tokens": 40}
    usage = CompletionUsage(prompt_tokens=100, completion_tokens=5, total_tokens=105, prompt_tokens_details=details)
    deltas = [{"role": "assistant"}]
    for name, value in fields.items():
        if name == "function_call":
            deltas += [{name: {"name": value["name"]}}, *({name: {"arguments": part}} for part in halves(ARGUMENTS))]
        elif name == "tool_calls":
            deltas.append({name: [value[0] | {"index": 0, "function": {"name": "get_order", "arguments": ""}}]})
            deltas += [{name: [{"index": 0, "function": {"arguments": part}}]} for part in halves(ARGUMENTS)]
        else:
            deltas += [{name: part} for part in halves(value)]
    parts = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": finish}]
    chunks = [least(ChatCompletionChunk, choices=[{"index": 0, **part}]) for part in parts]
    whole = least(ChatCompletion, choices=[{"index": 0, "message": message, "finish_reason": finish}], usage=usage)
    return "openai", whole, [*chunks, least(ChatCompletionChunk, usage=usage)]


@pytest.mark.parametrize("finish", listed(chat_completion.Choice, "finish_reason"))
def test_each_finish_reason_of_chat_completions(read, finish):
    function = {"name": "get_order", "arguments": ARGUMENTS}
    expected, calls = {
        "stop": ("whole", {}),
        "length": ("cut off", {}),
        "content_filter": ("refused", {}),
        "tool_calls": ("whole", {"tool_calls": [{"id": "c", "type": "function", "function": function}]}),
        "function_call": ("whole", {"function_call": function}),
    }[finish]
    reply = read(*chat(finish, content="Lima", **calls))
    assert (outcome(lambda: reply), reply.output, reply.tool_calls) == (expected, "Lima", CALLS if calls else [])
    assert (reply.input_tokens, reply.output_tokens, reply.cached_tokens, reply.cost) == (100, 5, 20, 40 + 40 * 1.25)


def test_a_refusal_in_chat_completions(read):
    reply = read(*chat(refusal="I cannot."))
    assert (reply.output, reply.refused) == ("I cannot.", True)


def said(kind=responses.ResponseOutputText, **fields):
    return least(responses.ResponseOutputMessage, status="completed", content=[least(kind, **fields)])


def response(*items, status="completed", **fields):
    details = {"cached_tokens": 20, "cache_write_tokens": 40}
    usage = least(responses.ResponseUsage, input_tokens=100, output_tokens=5, input_tokens_details=details)
    whole = least(responses.Response, status=status, output=list(items), usage=usage, **fields)
    events = [least(responses.ResponseCreatedEvent, response=least(responses.Response, status="in_progress"))]
    events += [least(responses.ResponseTextDeltaEvent, delta=whole.output_text)] * bool(whole.output_text)
    events += [least(responses.ResponseOutputItemDoneEvent, item=item) for item in items]
    events += [least(kind, response=whole) for kind in EVENTS if listed(kind, "type") == [f"response.{status}"]]
    return "responses", whole, events


@pytest.mark.parametrize("state", choices(responses.ResponseStatus))
def test_each_status_of_a_response(read, state):
    errors = dict.fromkeys(["failed", "in_progress", "cancelled", "queued"], "error")
    expected = {"completed": "whole", "incomplete": "cut off", **errors}[state]
    assert outcome(lambda: read(*response(said(text="Lima"), status=state))) == expected


@pytest.mark.parametrize("reason", listed(IncompleteDetails, "reason"))
def test_each_reason_for_an_incomplete_response(read, reason):
    reply = read(*response(said(text="Li"), status="incomplete", incomplete_details={"reason": reason}))
    assert (reply.output, outcome(lambda: reply)) == ("Li", "refused" if reason == "content_filter" else "cut off")
    assert (reply.input_tokens, reply.output_tokens, reply.cached_tokens, reply.cost) == (100, 5, 20, 40 + 40 * 1.25)


@pytest.mark.parametrize("kind", choices(responses.ResponseOutputItem)[1:], ids=lambda kind: kind.__name__)
def test_each_kind_of_output_item_leaves_the_answer_readable(read, kind):
    item = least(kind)
    reply = read(*response(item, said(text="Lima")))
    assert (reply.output, len(reply.tool_calls)) == ("Lima", item.type.endswith("_call"))


def test_every_kind_of_output_item_can_stand_in_a_transcript():
    items = sorted(map(least, choices(responses.ResponseOutputItem)[1:]), key=lambda item: item.type)
    items = [
        as_json(item) | ({"call_id": item.type.removesuffix("_output")} if "call_id" in vars(item) else {})
        for item in items
    ]
    for item in items:
        if item["type"] == "local_shell_call_output":  # it names its call in `id`
            item["id"] = "local_shell_call"
    reply = reply_of(read_messages([*items, as_json(said(text="Lima"))]))
    assert (reply.output, len(reply.tool_calls)) == ("Lima", sum(item["type"].endswith("_call") for item in items))


def test_a_responses_refusal_call_and_hosted_result(read):
    refusal = read(*response(said(responses.ResponseOutputRefusal, refusal="I cannot.")))
    assert (refusal.output, refusal.refused) == ("I cannot.", True)
    assert (
        read(*response(least(responses.ResponseFunctionToolCall, name="get_order", arguments=ARGUMENTS))).tool_calls
        == CALLS
    )
    clock = (
        least(responses.ResponseClockCall, call_id="c"),
        least(responses.ResponseClockCallOutput, call_id="c", output="noon"),
    )
    assert [step.output for step in read(*response(*clock, said(text="Noon"))).steps if step.kind == "tool"] == ["noon"]


def test_events_that_we_do_not_use_change_nothing(endpoint):
    ours = ("error", "response.failed", "response.incomplete", "response.completed", "response.output_item.done")
    others = [event for event in map(least, EVENTS) if event.type not in ours]
    endpoint.answer = lambda _: as_stream(others + response(said(text="Lima"))[2])
    assert call(endpoint.url, ask(stream=True), preset="responses").output == "Lima"


@pytest.mark.parametrize("send", [lambda whole, _: as_json(whole), lambda _, events: as_stream(events)])
def test_a_rate_limit_in_a_response_uses_no_retry(endpoint, send):
    limited = response(status="failed", error={"code": "rate_limit_exceeded", "message": "Try again in 5ms."})
    replies = iter([limited, response(said(text="Lima"))])
    endpoint.answer = lambda _: send(*next(replies)[1:])
    assert call(endpoint.url, preset="responses", retries=0).output == "Lima"


@pytest.mark.parametrize("code", sorted({*listed(responses.ResponseError, "code")} - {"rate_limit_exceeded"}))
def test_each_error_of_a_response_counts_as_it_would_with_a_status(read, code):
    message = "Flagged by our usage policy." if code == "invalid_prompt" else "It failed."
    failed = response(status="failed", error={"code": code, "message": message})
    refusals = dict.fromkeys(["invalid_prompt", "bio_policy"], "refused")
    expected = {**refusals, "misalignment_policy_violation": "bad request"}.get(code, "error")
    assert outcome(lambda: read(*failed)) == expected


@pytest.mark.parametrize(
    ("code", "http", "expected"),
    [
        ("context_length_exceeded", 400, "bad request"),
        ("bio_policy", 400, "refused"),
        ("insufficient_quota", 429, "run stops"),
        ("server_error", 500, "error"),
    ],
)
def test_an_error_of_openai_counts_alike_as_a_status_and_as_an_event(endpoint, code, http, expected):
    error = ErrorObject(code=code, message="It failed.", type="invalid_request_error" if http == 400 else code)
    event = least(responses.ResponseErrorEvent, code=code, message="It failed.")
    for answer in (status(http, {"error": as_json(error)}), as_stream([event])):
        endpoint.answer = lambda _, answer=answer: answer
        assert outcome(lambda: call(endpoint.url, ask(stream=True), preset="responses")) == expected


def test_a_filter_that_stops_an_answer_which_has_begun_is_no_refusal(read):
    failed = response(said(text="First, take"), status="failed", error={"code": "bio_policy", "message": "Stopped."})
    assert outcome(lambda: read(*failed)) == "bad request"


def message(*blocks, stop="end_turn", **fields):
    usage = claude.Usage(input_tokens=40, cache_creation_input_tokens=40, cache_read_input_tokens=20, output_tokens=5)
    whole = least(claude.Message, content=list(blocks), stop_reason=stop, usage=usage, **fields)
    events = [
        least(
            claude.RawMessageStartEvent,
            message=least(claude.Message, usage=usage.model_copy(update={"output_tokens": 1})),
        )
    ]
    for index, block in enumerate(blocks):
        empty, deltas = {}, []
        if block.type == "text":
            empty, deltas = {"text": ""}, [least(claude.TextDelta, text=part) for part in halves(block.text)]
            deltas.append(least(claude.CitationsDelta))
        elif block.type == "thinking":
            empty, deltas = (
                {"thinking": "", "signature": ""},
                [least(claude.ThinkingDelta), least(claude.SignatureDelta)],
            )
        elif block.type == "tool_use" and block.input:
            empty, deltas = (
                {"input": {}},
                [least(claude.InputJSONDelta, partial_json=part) for part in halves(ARGUMENTS)],
            )
        events.append(
            least(claude.RawContentBlockStartEvent, index=index, content_block=block.model_copy(update=empty))
        )
        events += [least(claude.RawContentBlockDeltaEvent, index=index, delta=delta) for delta in deltas]
        events.append(least(claude.RawContentBlockStopEvent, index=index))
    events.append(least(claude.RawMessageDeltaEvent, delta={"stop_reason": stop, **fields}, usage={"output_tokens": 5}))
    return "anthropic", whole, [*events, least(claude.RawMessageStopEvent)]


LIMA = least(claude.TextBlock, text="Lima")


@pytest.mark.parametrize("stop", choices(claude.StopReason))
def test_each_stop_reason_of_anthropic(read, stop):
    expected = {
        **dict.fromkeys(["end_turn", "stop_sequence", "tool_use"], "whole"),
        **dict.fromkeys(["max_tokens", "pause_turn", "model_context_window_exceeded"], "cut off"),
        "refusal": "refused",
        "schema_enforcement_failed": "error",
    }[stop]
    assert outcome(lambda: read(*message(LIMA, stop=stop))) == expected


@pytest.mark.parametrize("kind", choices(claude.ContentBlock)[1:], ids=lambda kind: kind.__name__)
def test_each_kind_of_content_block_leaves_the_answer_readable(read, kind):
    block = least(kind)
    reply = read(*message(block, LIMA))
    assert (reply.output, len(reply.tool_calls)) == ("Lima", block.type.endswith("tool_use"))
    assert [result.is_error for result in reply.hosted_results] == [True] * block.type.endswith("_tool_result")
    assert (reply.input_tokens, reply.output_tokens, reply.cached_tokens, reply.cost) == (100, 5, 20, 40 + 40 * 1.25)


def test_anthropics_call_keeps_its_signed_thinking(read):
    reply = read(
        *message(least(claude.ThinkingBlock), least(claude.ToolUseBlock, name="get_order", input={"order": 7}))
    )
    assert (reply.tool_calls, reply.reasoning, reply.thinking[0].signature) == (CALLS, "x", "x")


@pytest.mark.parametrize("kind", choices(claude_errors.ErrorObject), ids=lambda kind: kind.__name__)
def test_each_error_of_anthropic_as_a_status_and_as_an_event(endpoint, kind):
    error = least(claude_errors.ErrorResponse, error=least(kind))
    http, expected = {
        "invalid_request_error": (400, "bad request"),
        "authentication_error": (401, "run stops"),
        "billing_error": (402, "run stops"),
        "permission_error": (403, "error"),
        "not_found_error": (404, "error"),
        "rate_limit_error": (429, "whole"),  # it waits, and then gets the answer
        "api_error": (500, "error"),
        "timeout_error": (504, "error"),
        "overloaded_error": (529, "error"),
    }[error.error.type]
    for answer in (status(http, as_json(error)), as_stream([error])):
        replies = iter([answer, as_json(message(LIMA)[1])])
        endpoint.answer = lambda _, replies=replies: next(replies)
        assert outcome(lambda: call(endpoint.url, preset="anthropic", model="m")) == expected
