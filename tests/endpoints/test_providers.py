"""How providers end an answer, report an error, stream and bill."""

import json

import pytest
from aiohttp import web

from branchmark.endpoints.failures import BadRequest, CallError, EndpointDown
from tests.support.calling import ask, call, delta, event_text, events, status
from tests.support.endpoint import completion

BODY = {"preset": "http", "body": {"q": "{{ input }}"}}
API = BODY | {"response": {"output": "$.answer"}}
PRICES = {"input_price": 2.5, "output_price": 10}


def raw(body, content_type):
    return web.Response(body=body, headers={"Content-Type": content_type})


def ndjson(*lines):
    return raw("\r\n".join(json.dumps(line, ensure_ascii=False) for line in lines).encode(), "application/x-ndjson")


def anthropic(stop="end_turn", **usage):
    return {"content": [{"type": "text", "text": "a"}], "stop_reason": stop, "usage": usage}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("finish", "marks"),
    [
        ("content_filter: PROHIBITED_CONTENT", (True, False)),
        ("model_length", (False, True)),
        ("MAX_TOKENS", (False, True)),
    ],
)
def test_a_finish_reason_marks_an_answer_that_has_no_message(endpoint, stream, finish, marks):
    endpoint.answer = lambda _: events(delta(finish)) if stream else {"choices": [{"finish_reason": finish}]}
    reply = call(endpoint.url)
    assert (reply.refused, reply.cut_off) == marks


def test_an_answer_that_the_provider_gave_up_on_is_asked_for_again(endpoint):
    answers = iter([completion("ha", finish_reason="insufficient_system_resource"), "half"])
    endpoint.answer = lambda _: next(answers)
    assert call(endpoint.url, retries=1).output == "half"


def test_anthropics_own_timeout_cuts_an_answer_off(endpoint):
    endpoint.answer = lambda _: anthropic("server_timeout")
    assert call(endpoint.url, preset="anthropic").cut_off


@pytest.mark.parametrize(
    "ending",
    [{"done_reason": "length"}, {"candidates": [{"finishReason": "MAX_TOKENS"}]}, {"type": "response.incomplete"}],
)
def test_any_api_can_say_that_its_answer_was_cut_off(endpoint, ending):
    answers = iter([events({"answer": "a"}, ending), {"answer": "a"} | ending, {"answer": "a", "done_reason": "stop"}])
    endpoint.answer = lambda _: next(answers)
    assert [call(endpoint.url, **API).cut_off for _ in range(3)] == [True, True, False]


@pytest.mark.parametrize(
    "last",
    [
        event_text({"event": "error", "status": 400, "message": "It broke."}),
        event_text({"type": "response.failed", "response": {"error": {"message": "It broke."}}}),
        event_text({"type": "RUN_ERROR", "message": "It broke."}),
        "event: response.failed\ndata: It broke.\n\n",
    ],
)
def test_a_stream_that_reports_an_error_is_not_scored(endpoint, last):
    endpoint.answer = lambda _: raw((event_text({"answer": "half"}) + last).encode(), "text/event-stream")
    with pytest.raises(CallError, match=r"reported an error: It broke\.$"):
        call(endpoint.url, **API)


@pytest.mark.parametrize("content_type", ["text/event-stream; charset=iso-8859-1", "Text/Event-Stream"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_stream_is_always_utf8(endpoint, content_type, encoding):
    endpoint.answer = lambda _: raw(
        'data: {"answer": "Zü"}\n\ndata: {"answer": "rich"}\n\n'.encode(encoding), content_type
    )
    assert call(endpoint.url, **API).output == "Zürich"


def test_lines_of_json_are_read_like_events(endpoint):
    lines = [{"answer": "a\u2028", "done": False}, {"answer": "b", "done": False}, {"done": True, "eval_count": 2}]
    endpoint.answer = lambda _: ndjson(*lines)
    reply = call(endpoint.url, **BODY, response={"output": "$.answer", "output_tokens": "$.eval_count"})
    assert (reply.output, reply.output_tokens, reply.first_token is None) == ("a\u2028b", 2, False)
    for last, message in (([], "ended before"), ([{"error": "out of memory"}], "out of memory")):
        endpoint.answer = lambda _, last=last: ndjson(*lines[:2], *last)
        with pytest.raises(CallError, match=message):
            call(endpoint.url, **API)


def test_what_events_repeat_counts_once(endpoint):
    first, second = ({"id": id, "name": "find"} for id in "12")
    endpoint.answer = lambda _: events(
        {"answer": "a", "docs": ["x", "y"], "calls": [first]},
        {"answer": "a", "docs": ["x", "y", "z"], "calls": [first, second]},
    )
    reply = call(endpoint.url, **BODY, response={"output": "$.answer", "context": "$.docs", "tool_calls": "$.calls"})
    assert (reply.output, reply.context, len(reply.tool_calls)) == ("aa", ["x", "y", "z"], 2)


@pytest.mark.parametrize("error", [{"code": 0, "message": "success"}, {"code": "200"}, {"message": None}, "none"])
def test_an_error_field_that_reports_success_is_no_error(endpoint, error):
    endpoint.answer = lambda _: {"answer": "Lima", "error": error}
    assert call(endpoint.url, **API).output == "Lima"


@pytest.mark.parametrize("reply", [{"answer": "Sorry", "error": {"code": 7}}, {"error": {"code": 0, "message": "no"}}])
def test_any_other_error_field_is_one(endpoint, reply):
    endpoint.answer = lambda _: reply
    with pytest.raises(CallError, match="reported an error"):
        call(endpoint.url, **BODY)


@pytest.mark.parametrize(
    ("page", "content_type"),
    [
        *((page, "text/html") for page in ("<?xml version='1.0'?><p>", "\n<!-- x --><p>", "\ufeff<h1>Sign in</h1>")),
        ("<?xml version='1.0'?>\n<!-- x -->\n<html>", "text/plain"),
    ],
)
def test_a_web_page_is_an_error_however_it_opens(endpoint, page, content_type):
    endpoint.answer = lambda _: web.Response(text=page, content_type=content_type)
    with pytest.raises(CallError, match="web page"):
        call(endpoint.url, **BODY)


@pytest.mark.parametrize("text", ["Lima", "<think>Quito?</think>Lima", "\ufeffLima"])
def test_text_that_a_framework_calls_html_is_an_answer(endpoint, text):
    endpoint.answer = lambda _: web.Response(text=text, content_type="text/html")
    assert call(endpoint.url, **BODY).output == "Lima"


@pytest.mark.parametrize(
    ("body", "by_default", "declared"),
    [
        ({"error": {"code": "content_filter", "message": "No."}}, True, True),
        ({"error": {"code": "invalid_prompt", "message": "Your prompt was flagged."}}, True, True),
        ({"detail": "Off topic."}, False, True),
        ({"error": {"type": "invalid_request_error", "message": "Violated guardrail policy"}}, False, True),
        ({"error": {"code": "unsupported_parameter", "message": "No."}}, False, False),
        ({"error": {"code": "context_length_exceeded", "message": "No."}}, False, False),
        (
            {"type": "error", "error": {"type": "invalid_request_error", "message": "max_tokens: too large"}},
            False,
            False,
        ),
        ([{"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": "Unknown name"}}], False, False),
        ({"detail": [{"loc": ["body", "q"], "msg": "Field required"}]}, False, False),
    ],
)
def test_a_filters_400_is_a_refusal_and_a_bad_request_is_none(endpoint, body, by_default, declared):
    endpoint.answer = lambda _: status(400, body)
    for statuses, refused in (([], by_default), ([400], declared)):
        if refused:
            assert call(endpoint.url, answer_statuses=statuses).refused
        else:
            with pytest.raises(CallError, match="answered 400"):
                call(endpoint.url, answer_statuses=statuses)


@pytest.mark.parametrize(
    "cached", [{"prompt_tokens_details": {"cached_tokens": 9984}}, {"prompt_cache_hit_tokens": 9984}]
)
def test_cached_input_has_its_own_price_or_the_cost_is_a_bound(endpoint, cached):
    endpoint.answer = lambda _: (
        completion("a") | {"usage": {"prompt_tokens": 10_000, "completion_tokens": 100, **cached}}
    )
    priced, bound = call(endpoint.url, **PRICES, cached_input_price=0.25), call(endpoint.url, **PRICES)
    assert (priced.cost, priced.cost_at_most) == (pytest.approx(0.003536), False)
    assert (bound.cost, bound.cost_at_most) == (pytest.approx(0.026), True)


def test_writing_to_anthropics_cache_costs_more_than_input(endpoint):
    written = {"cache_creation_input_tokens": 3000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    endpoint.answer = lambda _: anthropic(input_tokens=10, cache_read_input_tokens=500, output_tokens=0, **written)
    reply = call(endpoint.url, preset="anthropic", input_price=1, cached_input_price=0.1)
    assert reply.cost * 1e6 == pytest.approx(10 + 500 * 0.1 + 2000 * 1.25 + 1000 * 2)


def test_anthropics_custom_tool_is_a_function_and_openais_is_not(endpoint):
    schema, free_text = {"type": "object"}, {"type": "custom", "custom": {"name": "sql"}}
    tool = {"type": "custom", "name": "find", "input_schema": schema, "cache_control": {"type": "ephemeral"}}
    call(endpoint.url, ask(tools=[tool, free_text]))
    function = {"type": "function", "function": {"name": "find", "parameters": schema}}
    assert endpoint.bodies[0]["tools"] == [function, free_text]


def test_writes_to_openais_cache_cost_a_quarter_more(endpoint):
    details = {"cached_tokens": 20, "cache_write_tokens": 40}
    usage = {"prompt_tokens": 100, "completion_tokens": 0, "prompt_tokens_details": details}
    endpoint.answer = lambda _: completion("Lima") | {"usage": usage}
    assert call(endpoint.url, input_price=1e6, cached_input_price=0).cost == 40 + 40 * 1.25


def test_a_streamed_call_in_the_older_form(endpoint):
    pieces = [{"name": "get", "arguments": ""}, {"arguments": '{"order"'}, {"arguments": ": 7}"}]
    endpoint.answer = lambda _: events(*(delta(function_call=piece) for piece in pieces), delta("function_call"))
    assert [(each.name, each.arguments) for each in call(endpoint.url).tool_calls] == [("get", {"order": 7})]


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        ({"code": "context_length_exceeded"}, BadRequest),
        ({"code": 400, "type": "exceed_context_size_error"}, BadRequest),
        ({"code": "insufficient_quota"}, EndpointDown),
        ({"type": "authentication_error"}, EndpointDown),
    ],
)
def test_a_providers_error_in_a_stream_counts_as_its_status_would(endpoint, error, raised):
    endpoint.answer = lambda _: events({"error": error | {"message": "No."}})
    with pytest.raises(raised, match="reported an error: No"):
        call(endpoint.url, retries=3)
    assert len(endpoint.bodies) == 1


def test_a_rate_limit_in_a_stream_uses_no_retry_but_an_applications_own_error_does(endpoint):
    limited = {"error": {"code": "rate_limit_exceeded", "message": "Please try again in 5ms."}}
    answers = iter([events(limited), "Lima", events(limited)])
    endpoint.answer = lambda _: next(answers)
    assert call(endpoint.url, retries=0).output == "Lima"
    with pytest.raises(CallError, match="try again"):
        call(endpoint.url, retries=0, **API)


@pytest.mark.parametrize("code", ["bio_policy", "cyber_policy"])
def test_a_filter_is_a_refusal_only_before_the_answer_begins(endpoint, code):
    blocked = {"error": {"code": code, "message": "Stopped."}}
    answers = iter([status(400, blocked), events(blocked), events(delta(content="First, take"), blocked)])
    endpoint.answer = lambda _: next(answers)
    assert [call(endpoint.url).refused for _ in range(2)] == [True, True]
    with pytest.raises(BadRequest, match="Stopped"):
        call(endpoint.url)
