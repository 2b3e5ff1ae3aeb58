"""An endpoint's key, prices and system prompt on the way of a whole run."""

import base64
import html
from urllib.parse import quote

import pytest

from branchmark.actions import endpoints, runs
from branchmark.actions.launch import execute, resume
from branchmark.actions.testsets import import_tests
from branchmark.analysis.breakdown import break_down
from branchmark.analysis.sentence import measure_lines
from branchmark.endpoints.secret import Scrubber
from branchmark.errors import BadInput
from tests.support.calling import call, status
from tests.support.endpoint import completion
from tests.support.runs import echo_tests, evaluate, run_spec

KEY = "Pl_anted+key/<&'0123=="


@pytest.mark.parametrize(
    "echo",
    [
        html.escape(KEY),
        html.escape(html.escape(KEY)),
        "Pl&lowbar;anted&plus;key&#47;&#X3C;&#038;&apos;0123&#x3D;&equals;",
        "".join(f"&#{ord(character)};" for character in KEY),
        quote(quote(KEY, safe=""), safe=""),
        KEY.replace("_", "\\_").replace("+", "\\x2b"),
        KEY.encode().hex(),
    ],
)
def test_an_echoed_key_is_hidden_however_it_is_escaped(endpoint, echo):
    endpoint.answer = lambda _: f"You sent {echo} to us."
    assert call(endpoint.url, secret=KEY).output == "You sent [secret] to us."


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", ["Bearer ", "api_key=", '{"key": "'])
def test_a_key_is_hidden_inside_a_longer_text_in_base64(encode, before):
    start, hidden, end = Scrubber([KEY]).text(encode(f"{before}{KEY}!".encode()).decode()).partition("[secret]")
    assert hidden and len(start + end) <= len(before) * 4 / 3 + 6


def test_a_short_key_and_each_cookie_are_hidden_too(endpoint):
    endpoint.answer = lambda _: "sk-1234 session=abcdef123456"
    assert call(endpoint.url, secret="sk-1234\nCookie: session=abcdef123456; lang=en").output == "[secret] [secret]"


@pytest.mark.parametrize(
    "given",
    [
        {"params": {"api_key": "plain"}},
        {"params": {"extra_headers": {"Authorization": "Bearer plain"}}},
        {"settings": {"keys": ["sk-Planted0123456789abcdefgh"]}},
    ],
)
def test_a_secret_among_the_settings_is_refused(actor, endpoint, given):
    with pytest.raises(BadInput, match="looks like a secret") as refusal:
        evaluate(actor, endpoint, echo_tests(1), **given)
    assert "plain" not in str(refusal.value) and "Planted" not in str(refusal.value)


def test_a_resume_says_that_its_endpoint_is_gone_or_takes_the_new_ones_key(actor, endpoint):
    endpoint.answer = lambda _: "1000" if endpoint.headers[-1]["Authorization"] == "Bearer second" else status(401)
    endpoints.save_endpoint(actor, "prod", "P", {"url": endpoint.url}, secret="first")
    import_tests(actor, echo_tests(1), name="tests")
    run = run_spec(actor, tests="tests", endpoint="prod", metrics=["contains"])
    endpoints.delete_endpoint(actor, "prod")
    with pytest.raises(BadInput, match=r"'prod' was deleted.*Add it again"):
        resume(actor, run.id, runner="local")
    endpoints.save_endpoint(actor, "prod", "P", {"url": "http://elsewhere.example"}, secret="other")
    with pytest.raises(BadInput, match="another address"):
        resume(actor, run.id, runner="local")
    endpoints.save_endpoint(actor, "prod", "P", {"url": endpoint.url}, secret="second", ref="prod")
    assert (execute(actor, resume(actor, run.id, runner="local")).passed, len(endpoint.bodies)) == (1, 2)


def test_a_runs_system_prompt_replaces_a_logged_one(actor, endpoint):
    chat = [{"role": "system", "content": "old"}, {"role": "user", "content": "hi"}]
    evaluate(actor, endpoint, [{"messages": chat, "expected": "hi"}])
    evaluate(actor, endpoint, system_prompt="new")
    assert [[each["content"] for each in body["messages"]] for body in endpoint.bodies] == [
        ["old", "hi"],
        ["new", "hi"],
    ]


def test_a_cost_reads_at_most_until_cached_input_has_a_price(actor, endpoint):
    usage = {"prompt_tokens": 1000, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 900}}
    endpoint.answer = lambda _: completion("1000") | {"usage": usage}
    import_tests(actor, echo_tests(1), name="tests")
    bound, exact = (
        run_spec(actor, tests="tests", endpoint={"url": endpoint.url, "input_price": 10, **more}, metrics=["contains"])
        for more in ({}, {"cached_input_price": 1})
    )
    assert [runs.get_run(actor, run.id).summary.usage.at_most for run in (bound, exact)] == [True, False]
    with actor.read() as session:
        lines = list(measure_lines(break_down(session, bound, exact).measures))
    assert ("Cost per 1,000 results", "at most $10.00", "$1.90", "") in lines
