"""What a run's page says when the endpoint gives it little to go on."""

from aiohttp import web

from branchmark.actions.launch import cancel, launch
from branchmark.actions.runs import health_samples
from branchmark.actions.testsets import import_tests
from branchmark.model.spec import RunSpec
from tests.support.dashboard import wait_for
from tests.support.endpoint import completion
from tests.support.reading import words
from tests.support.runs import echo_tests, evaluate


def test_a_run_that_gets_only_429s_says_why_it_stands_still(actor, app, endpoint, spawn):
    endpoint.answer = lambda body: web.json_response({"error": {"message": "Slow down."}}, status=429)
    import_tests(actor, echo_tests(8), name="tests")
    run = launch(actor, RunSpec(tests="tests", endpoint={"url": endpoint.url}, model="m", metrics=["contains"]))
    spawn("worker")
    wait_for(lambda: any(sample.throttled for sample in health_samples(actor, run.id)), "a refusal")
    text = words(app("run", run=run.id))
    assert "0 of 8" in text and "for its rate limit" in text and "None has gone through" in text
    cancel(actor, run.id)


def test_a_token_count_that_is_not_known_is_not_zero(actor, app, endpoint):
    endpoint.answer = lambda body: completion("?") | {"usage": {"prompt_tokens": 10}}
    text = words(app("run", run=evaluate(actor, endpoint, echo_tests(2)).id))
    assert "20 tokens in" in text and "– tokens out" in text
