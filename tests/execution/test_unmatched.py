"""A response path that never matches is a mistake, and one that sometimes does is none."""

import pytest

from branchmark.actions import endpoints
from branchmark.actions.launch import execute, resume
from branchmark.actions.results import get_result
from branchmark.actions.testsets import import_tests
from branchmark.execution import unmatched
from tests.support.runs import run_spec

RETRIEVED = {"docs": [{"id": "a"}], "usage": {"in": 3}}


def application(endpoint, **paths):
    return {
        "preset": "http",
        "url": endpoint.url,
        "body": {"q": "{{ input }}"},
        "response": {"output": "text", **paths},
    }


def recall(actor, endpoint, replies, **paths):
    endpoint.answer = lambda body: {"text": "Hello", **replies[int(body["q"])]}
    import_tests(actor, [{"prompt": str(n), "sources": ["a"]} for n in range(len(replies))], name="tests")
    return run_spec(
        actor, tests="tests", endpoint=application(endpoint, **paths), metrics=["recall_at_k"], concurrency=1
    )


@pytest.mark.parametrize(
    ("name", "path"), [("context", "$.doc[*].id"), ("context", "$.docs[*].idd"), ("input_tokens", "$.usage")]
)
def test_a_mistyped_path_is_named_by_the_trial_and_by_each_error(actor, endpoint, name, path):
    paths = {"context": "$.docs[*].id", name: path}
    run = recall(actor, endpoint, [RETRIEVED] * 2, **paths)
    result = get_result(actor, run.id, 1)
    assert (run.status, run.errors, result.reply.output) == ("failed", 2, "Hello")
    assert f"The {name} path {path} has matched in no reply." in result.error
    assert endpoints.test_connection(actor, application(endpoint, **paths), prompt="0").unmatched == {name: path}


@pytest.mark.parametrize("replies", [[{}, {}, RETRIEVED], [RETRIEVED, {}, {}]])
def test_a_reply_without_sources_retrieved_nothing_if_another_has_some(actor, endpoint, replies):
    run = recall(actor, endpoint, replies, context="$.docs[*].id")
    assert (run.status, run.passed, run.failed) == ("succeeded", 1, 2)


@pytest.mark.parametrize("path", ["$.docs", "docs[*].id", "$['docs'][:3].id", "$.docs[?@.score > 0].id", "$..docs.*"])
def test_an_empty_list_is_no_mistake(actor, endpoint, path):
    assert recall(actor, endpoint, [{"docs": []}], context=path).failed == 1


def test_results_that_could_not_wait_are_scored_by_a_retry_with_no_call(actor, endpoint, monkeypatch):
    monkeypatch.setattr(unmatched, "MAX_HELD", 1)
    run = recall(actor, endpoint, [{}, {}, RETRIEVED], context="$.docs[*].id")
    assert (run.passed, run.failed, run.errors) == (1, 1, 1)
    run = execute(actor, resume(actor, run.id, runner="local"))
    assert (run.status, run.failed, len(endpoint.bodies)) == ("succeeded", 2, 3)


@pytest.mark.parametrize(
    ("path", "metric", "counts"),
    [
        ("txt", "contains_none:secret", (0, 0, 2)),
        ("text", "contains_none:secret", (1, 1, 0)),
        ("txt", "forbidden_tools:delete", (2, 0, 0)),
    ],
)
def test_tool_calls_do_not_hide_a_mistyped_output_path(actor, endpoint, path, metric, counts):
    calls = {"calls": [{"name": "search"}]}
    endpoint.answer = lambda body: calls | ({"text": "The secret is 7."} if body["q"] == "1" else {})
    import_tests(actor, [{"prompt": "0"}, {"prompt": "1"}], name="tests")
    paths = application(endpoint, output=path, tool_calls="calls")
    run = run_spec(actor, tests="tests", endpoint=paths, metrics=[metric], concurrency=1)
    assert (run.passed, run.failed, run.errors) == counts
    if run.errors:
        assert execute(actor, resume(actor, run.id, runner="local")).errors == 2
