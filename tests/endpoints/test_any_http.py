"""Any HTTP API, through a body template and JSONPath."""

from contextlib import nullcontext

import pytest
from aiohttp import web
from hypothesis import example, given
from hypothesis import strategies as st

from branchmark.endpoints.failures import CallError
from branchmark.endpoints.lookup import body_variables, check_config, check_request
from branchmark.errors import BadInput
from branchmark.model.chat import Message, Request, ToolCall
from branchmark.model.endpoint import EndpointConfig
from tests.support.calling import ask, call, call_all, events

API = {"preset": "http", "body": '{"q": "{{ input }}"}', "response": {"output": "$.answer"}}
SECOND_TURN = [Message("user", "a"), Message("assistant", "b"), Message("user", "c")]


def config(**changes):
    return EndpointConfig(url="http://app.example/chat", **API | changes)


@given(prompt=st.text())
@example(prompt='say "hi" \\n \\ \n\r\n{{ 7*7 }} {% raw %}')
@example(prompt="42")
@example(prompt="None")
def test_a_prompt_arrives_unchanged_and_as_a_string(endpoint, prompt):
    endpoint.answer = lambda body: {"answer": "ok"}
    call(endpoint.url, ask(prompt), **API | {"body": '{"q": "{{ input }}", "in": ["<{{ input }}>"]}'})
    assert endpoint.bodies[-1] == {"q": prompt, "in": [f"<{prompt}>"]}


def test_a_lone_placeholder_keeps_its_type_and_an_absent_value_drops_its_field(endpoint):
    endpoint.answer = lambda _: {"answer": "ok"}
    body = {
        "chat": "{{ messages }}",
        "options": {"t": "{{ params.temperature }}", "k": "{{ params.top_k }}", "fixed": None},
        "user": "{{ user }}",
        "plan": "{{ vars['the plan'] | upper }}",
        "model": "{{ model }}",
    }
    request = ask(system_prompt="S", params={"temperature": 0.5}, vars={"user": "007", "the plan": "pro"})
    call(endpoint.url, request, **API | {"body": body})
    assert endpoint.bodies[0] == {
        "chat": [{"role": "system", "content": "S"}, {"role": "user", "content": "hi"}],
        "options": {"t": 0.5, "fixed": None},
        "user": "007",
        "plan": "PRO",
    }
    assert config(body=body).sends_vars and config(body=body).carries_history
    assert not config().sends_vars and not config().carries_history


def test_parameters_and_a_judges_orders_arrive_where_the_template_has_no_place_for_them(endpoint):
    endpoint.answer = lambda _: {"answer": "ok"}
    call(endpoint.url, ask(params={"top_k": 3}, system_prompt="Judge this."), **API)
    assert endpoint.bodies == [{"q": "Judge this.\n\nhi", "top_k": 3}]


def test_a_missing_variable_is_an_error_and_nothing_is_sent(endpoint):
    with pytest.raises(CallError, match="'user' is undefined"):
        call(endpoint.url, **API | {"body": {"q": "{{ user }}"}})
    assert not endpoint.bodies


def test_every_part_of_a_reply_is_mapped(endpoint):
    endpoint.answer = lambda _: {
        "answer": '{"a": 1}',
        "docs": [{"text": "one"}, {"text": "two"}],
        "steps": [{"name": "find", "args": {"id": 7}}],
        "meta": {"in": "12", "out": 3, "session": 99, "model": "v2"},
    }
    paths = {"output": "answer", "context": "$.docs[*].text", "tool_calls": "$.steps", "model": "$..model"}
    paths |= {"input_tokens": "$.meta['in']", "output_tokens": "$.meta.out", "conversation_id": "$.meta.session"}
    reply = call(endpoint.url, **API | {"response": paths})
    assert (reply.output, reply.context, reply.model) == ('{"a": 1}', ["one", "two"], "v2")
    assert reply.tool_calls == [ToolCall("find", {"id": 7})]
    assert (reply.input_tokens, reply.output_tokens, reply.conversation_id) == (12, 3, "99")


def test_a_path_that_matches_nothing_names_itself_and_shows_the_body(endpoint):
    endpoint.answer = lambda _: {"text": "hello"}
    with pytest.raises(CallError, match=r'\$\.answer matches nothing.*\{"text": "hello"\}'):
        call(endpoint.url, **API)


@pytest.mark.parametrize("text", ["plain words", "1.50", "007", '"quoted"', "null", '{"error": "not found"}x'])
@pytest.mark.parametrize("paths", [None, {"model": "$.model"}])
def test_without_an_output_path_the_reply_is_the_output_as_written(endpoint, text, paths):
    endpoint.answer = lambda _: web.Response(text=text)
    assert call(endpoint.url, **API | {"response": paths}).output == text


def test_a_web_page_is_never_an_output(endpoint):
    endpoint.answer = lambda _: web.Response(text="<!DOCTYPE html><title>Sign in</title>", content_type="text/html")
    with pytest.raises(CallError, match=r"web page.*Sign in"):
        call(endpoint.url, **API | {"response": None})


def test_a_stream_is_joined_from_its_events(endpoint):
    endpoint.answer = lambda _: events({"docs": ["d"]}, {"answer": "4"}, "ping", {"answer": "2"}, {"tokens": 2})
    paths = {"output": "$.answer", "context": "$.docs", "output_tokens": "$.tokens"}
    reply = call(endpoint.url, **API | {"response": paths})
    assert (reply.output, reply.context, reply.output_tokens) == ("42", ["d"], 2)
    assert reply.first_token is not None
    endpoint.answer = lambda _: events("It costs", " 1.50", "[DONE]")
    assert call(endpoint.url, **API | {"response": None}).output == "It costs 1.50"


def test_an_endpoint_that_gives_a_conversation_id_gets_it_back(endpoint):
    endpoint.answer = lambda _: {"answer": "b", "id": "s1"}
    api = API | {
        "body": {"q": "{{ input }}", "id": "{{ conversation_id }}"},
        "response": {"output": "$.answer", "conversation_id": "$.id"},
    }
    first = call(endpoint.url, ask("a"), **api)
    call(endpoint.url, Request(SECOND_TURN, conversation_id=first.conversation_id), **api)
    assert endpoint.bodies == [{"q": "a"}, {"q": "c", "id": "s1"}]


def test_each_test_gets_a_conversation_id_of_its_own_where_the_endpoint_gives_none(endpoint):
    endpoint.answer = lambda _: {"answer": "b"}
    replies = call_all(endpoint.url, [ask(), ask()], **API, headers={"X-Session": "{{ conversation_id }}"})
    sent = [headers["X-Session"] for headers in endpoint.headers]
    assert sent == [reply.conversation_id for reply in replies] and len(set(sent)) == 2


@pytest.mark.parametrize("body", [{"q": "{{ input }}"}, {"q": "{{ input }}", "id": "{{ conversation_id }}"}])
def test_given_history_is_never_dropped_unseen(endpoint, body):
    with pytest.raises(CallError, match="earlier messages"):
        call(endpoint.url, Request(SECOND_TURN), **API | {"body": body})


def test_a_turn_that_may_have_arrived_is_not_said_twice(endpoint):
    endpoint.answer = lambda _: web.Response(status=500)
    api = API | {"body": {"q": "{{ input }}", "id": "{{ conversation_id }}"}}
    with pytest.raises(CallError, match="500"):
        call(endpoint.url, Request(SECOND_TURN, conversation_id="s1"), **api, retries=3)
    assert len(endpoint.bodies) == 1


def test_get_sends_the_fields_as_the_query(raw_server):
    def answer(connection, request):
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + request.split()[1].encode())

    url = raw_server(answer) + "/m/{{ model }}?v=1"
    reply = call(url, ask("a&b=c", model="x/y"), **API | {"response": None}, method="GET")
    assert reply.output == "/m/x%2Fy?v=1&q=a%26b%3Dc"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"body": None}, "needs a body template"),
        ({"body": {"q": "fixed"}}, "sends nothing of the test"),
        ({"body": {"q": "{{ input "}}, "The body template, line 1"),
        ({"response": {"output": "$.a["}}, "not JSONPath"),
        ({"response": {"output": "$[?match(@, '(a+)+b')]"}}, "not JSONPath"),
        ({"response": {"output": "$..*..*..*"}}, "at most"),
        ({"headers": {"X-User": "{{ user }}"}}, "Only .* can stand in the URL"),
        ({"preset": "openai"}, "writes its own requests"),
        ({"preset": "opnai"}, "Choose from openai"),
    ],
)
def test_a_configuration_that_cannot_work_is_refused(changes, message):
    with pytest.raises(BadInput, match=message):
        check_config(config(**changes))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"model": "m"}, r"no \{\{ model"),
        ({"system_prompt": "s"}, "system prompt would not be sent"),
        ({"tools": [{"name": "t"}]}, "tools would not be sent"),
        ({"stream": True}, "Stream setting would not be sent"),
        ({"params": {"q": "fixed"}}, "'q' cannot be a parameter"),
        ({"multi_turn": True}, "cannot hold a conversation"),
    ],
)
def test_a_setting_that_would_be_dropped_is_refused(asked, message):
    settings = {name: value for name, value in asked.items() if name != "multi_turn"}
    check_request(config(), Request([]))
    with pytest.raises(BadInput, match=message):
        check_request(config(), Request([], **settings), multi_turn="multi_turn" in asked)


@pytest.mark.parametrize(
    ("place", "sent"),
    [
        ("{{ params.top_k }}", True),
        ("{{ params['top_k'] }}", True),
        ("{{ params }}", True),
        ("{{ params.seed }}", False),
    ],
)
def test_a_parameter_needs_its_own_place_in_a_body_that_names_some(place, sent):
    endpoint = config(body={"q": "{{ input }}", "options": [place]})
    with nullcontext() if sent else pytest.raises(BadInput, match=r"no \{\{ params.top_k"):
        check_request(endpoint, Request([], params={"top_k": 3}))


def test_the_variables_that_a_body_needs_are_known():
    body = {"q": "{{ input }} {{ user }}", "of": ["{{ vars['the plan'] }}", "{{ vars['a b'] | d }}{{ tone | d }}"]}
    assert body_variables(config(body=body)) == {"user", "the plan"}
