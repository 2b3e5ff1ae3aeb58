"""Endpoints that fail, refuse, hang or never stop."""

import asyncio
import itertools
import json
import socket
import struct
import time

import httpx
import pytest

from branchmark.endpoints import calls, pacing, statuses
from branchmark.endpoints.client import connect
from branchmark.endpoints.failures import BadRequest, CallError, EndpointDown
from branchmark.model.chat import Reply
from branchmark.model.endpoint import EndpointConfig, EndpointRef
from tests.support.calling import ask, call, call_all, delta, event_text, finished, status

OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\n"
EVENTS = OK + b"Content-Type: text/event-stream\r\n\r\n"


def kinds(outcomes):
    return [type(outcome) for outcome in outcomes]


def test_a_passing_fault_is_retried(endpoint):
    answers = iter([status(503), status(500), status(529), "fine"])
    endpoint.answer = lambda _: next(answers)
    assert call(endpoint.url, retries=3).output == "fine"


def test_503_on_most_calls_gives_errors_and_the_run_goes_on(endpoint):
    endpoint.answer = lambda body: "fine" if body["messages"][0]["content"] == "0" else status(503)
    outcomes = call_all(endpoint.url, [ask(str(n % 10)) for n in range(60)], retries=1)
    assert kinds(outcomes) == ([Reply] + [CallError] * 9) * 6
    assert len(endpoint.bodies) == 6 + 54 * 2


def test_an_endpoint_that_keeps_failing_is_given_up(endpoint):
    endpoint.answer = lambda _: status(503)
    outcomes = call_all(endpoint.url, [ask()] * 100, retries=0)
    assert kinds(outcomes) == [CallError] * 19 + [EndpointDown] * 81
    assert len(endpoint.bodies) == 20 and "in a row failed. The endpoint answered 503" in str(outcomes[-1])


@pytest.mark.parametrize(("lanes", "attempts"), [(16, 16), (1, 3)])
def test_an_endpoint_that_never_responds_is_given_up_early(endpoint, lanes, attempts):
    endpoint.latency = 60
    outcomes = call_all(endpoint.url, [ask()] * 100, lanes=lanes, timeout=0.5)
    assert kinds(outcomes).count(EndpointDown) >= 99 and "no response within the timeout" in str(outcomes[-1])
    assert len(endpoint.bodies) <= attempts + 2 * (lanes > 1)  # the first two to time out may be sent again


def test_some_tests_that_hang_are_only_errors(endpoint):
    async def answer(body):
        await asyncio.sleep(60 if body["messages"][0]["content"] == "hard" else 0)
        return "fine"

    endpoint.answer = answer
    outcomes = call_all(endpoint.url, [ask("hard")] * 25 + [ask()] * 25, lanes=32, timeout=1)
    assert kinds(outcomes) == [CallError] * 25 + [Reply] * 25


def test_clients_of_one_endpoint_wait_out_each_others_refusals(endpoint):
    times = []

    def answer(_):
        times.append(time.monotonic())
        return status(429, retry_after=1) if len(times) == 1 else "fine"

    async def both():
        ref = EndpointRef(name="mock", config=EndpointConfig(url=endpoint.url))
        first, second = connect(ref, None, None), connect(ref, None, None)
        refused = asyncio.create_task(first.call(ask()))
        while not first.throttled:
            await asyncio.sleep(0.01)
        await asyncio.gather(refused, second.call(ask()))
        await asyncio.gather(first.aclose(), second.aclose())

    endpoint.answer = answer
    finished(both())
    assert len(times) == 3 and times[1] - times[0] >= 1


def test_requests_that_are_too_long_never_stop_the_run(endpoint):
    endpoint.answer = lambda _: status(400)
    assert kinds(call_all(endpoint.url, [ask()] * 30)) == [BadRequest] * 30


@pytest.mark.parametrize(
    ("preset", "code", "error", "reason"),
    [
        ("openai", 401, {"message": "bad key"}, "401: bad key. Check the endpoint's key"),
        ("openai", 429, {"message": "none left", "type": "insufficient_quota"}, "spent.*none left"),
        ("openai", 429, {"message": "You exceeded your current quota"}, "spent"),
        ("openai", 400, {"message": "API key not valid."}, "400: API key not valid. Check the endpoint's key"),
        ("openai", 402, {"message": "pay"}, "spent"),
        ("openai", 429, {"message": "Please retry in 4000s"}, "a wait of 1 h"),
        ("anthropic", 429, {"message": "cap", "details": {"error_code": "enforced_spend_limit_reached"}}, "spent"),
        ("anthropic", 400, {"message": "Your credit balance is too low"}, "spent"),
    ],
)
def test_a_wrong_key_or_spent_quota_stops_the_run_at_once(endpoint, preset, code, error, reason):
    endpoint.answer = lambda _: status(code, {"error": error})
    outcomes = call_all(endpoint.url, [ask()] * 50, preset=preset, answer_statuses=[400])
    assert kinds(outcomes) == [EndpointDown] * 50 and len(endpoint.bodies) == 1
    with pytest.raises(EndpointDown, match=reason):
        raise outcomes[-1]


def test_one_stray_401_is_only_an_error(endpoint):
    answers = iter(["fine", status(401), "fine"])
    endpoint.answer = lambda _: next(answers)
    assert kinds(call_all(endpoint.url, [ask()] * 3)) == [Reply, CallError, Reply]


def test_a_closed_port_stops_the_run():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with pytest.raises(EndpointDown, match="nothing listens there"):
            call(f"http://127.0.0.1:{held.getsockname()[1]}", retries=2)


def test_a_redirect_is_not_followed(endpoint):
    endpoint.answer = lambda _: status(307, Location=endpoint.url + "/elsewhere?token=abc")
    with pytest.raises(EndpointDown, match=r"redirects \(307\) to \S+/elsewhere\. "):
        call(endpoint.url)
    assert len(endpoint.bodies) == 1


def test_waiting_for_a_limit_uses_no_retries_and_is_no_latency(endpoint):
    times = []

    def answer(_):
        times.append(time.monotonic())
        return status(429, retry_after_ms=50) if len(times) <= 6 else "fine"

    endpoint.answer = answer
    reply = call(endpoint.url, retries=0)
    assert all(later - earlier >= 0.045 for earlier, later in itertools.pairwise(times))
    assert reply.output == "fine" and reply.latency < time.monotonic() - times[-2] - 0.045


def test_refusals_without_end_stop_the_run(endpoint, monkeypatch):
    monkeypatch.setattr(calls, "THROTTLED_SECONDS", 0.1)
    monkeypatch.setattr(pacing, "FIRST_PAUSE", 0.01)
    endpoint.answer = lambda _: status(429)
    with pytest.raises(EndpointDown, match="Every call was refused"):
        call(endpoint.url)


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"Retry-After": "2"}, "", 2),
        ({"Retry-After": "2", "retry-after-ms": "1500"}, "", 1.5),
        ({"Retry-After": "Fri, 01 Jan 2027 00:00:30 GMT", "Date": "Fri, 01 Jan 2027 00:00:00 GMT"}, "", 30),
        ({}, json.dumps([{"error": {"details": [{"retryDelay": "17s"}]}}]), 17),
        ({}, "Please try again in 120ms.", 0.12),
        ({"Retry-After": "nan"}, "", None),
        ({"Retry-After": "-1"}, "", None),
    ],
)
def test_the_wait_is_read_in_every_form(headers, body, seconds):
    assert statuses.retry_after(httpx.Headers(headers), body) == seconds


def hang(connection, _):
    connection.recv(1)


def drip(connection, _):
    connection.sendall(OK + b"\r\n")
    while True:
        connection.sendall(b" ")
        time.sleep(0.02)


def stall(connection, _):
    connection.sendall(OK + b"Content-Length: 99\r\n\r\n{")
    connection.recv(1)


def chatter(connection, _):
    connection.sendall(EVENTS)
    while True:
        connection.sendall(event_text(delta(content="a")).encode())


def reset(connection, _):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def flood(head):
    def answer(connection, _):
        connection.sendall(head)
        while True:
            connection.sendall(b"a" * 2**20)

    return answer


@pytest.mark.parametrize(
    ("answer", "timeout", "message"),
    [
        (hang, 0.2, "timeout of 0.2 seconds"),
        (drip, 0.2, "timeout"),
        (stall, 0.2, "timeout"),
        (chatter, 0.2, "timeout"),
        (reset, 60, "closed the connection"),
        (lambda connection, _: connection.sendall(OK + b"Content-Length: 99\r\n\r\n{}"), 60, "broke before"),
        (lambda connection, _: connection.sendall(OK + b"Content-Encoding: gzip\r\n\r\nnot gzip"), 60, "broke|HTTP"),
        (lambda connection, _: connection.sendall(b"SSH-2.0-Server\r\n\r\n"), 60, "did not answer in HTTP"),
        (flood(OK + b"\r\n"), 60, "limit of 16 MB"),
        (flood(EVENTS), 60, "limit of 64 MB"),
    ],
)
def test_a_broken_endpoint_gives_an_error_that_says_how(raw_server, answer, timeout, message):
    with pytest.raises(CallError, match=message):
        call(raw_server(answer), timeout=timeout)


def test_first_token_is_the_first_that_the_model_wrote(raw_server):
    def answer(connection, _):
        connection.sendall(EVENTS + event_text(delta(role="assistant", content="")).encode())
        time.sleep(0.1)
        connection.sendall(event_text(delta("stop", content="a")).encode())

    assert call(raw_server(answer), ask(stream=True)).first_token > 0.09
