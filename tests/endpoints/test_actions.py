from dataclasses import replace

import pytest
from aiohttp import web

from branchmark.actions import endpoints as actions
from branchmark.errors import BadInput, Conflict, Forbidden

CONFIG = {"url": "https://app.example/v1"}


def test_projects_hold_endpoints(actor):
    first = actions.save_endpoint(actor, " prod ", "Support", CONFIG)
    actions.save_endpoint(actor, "staging", "Support", CONFIG)
    actions.save_endpoint(actor, "moved", "Search", CONFIG, ref=first.id, seen=first.edits)
    actions.save_project(actor, "Find", ref="Search", description="The search box")
    listed = [(each.project, each.name) for each in actions.list_endpoints(actor)]
    assert listed == [("Find", "moved"), ("Support", "staging")]
    assert [each.name for each in actions.list_endpoints(actor) if each.project == "Support"] == ["staging"]

    with pytest.raises(BadInput, match="still has 1 endpoint"):
        actions.delete_project(actor, "Find")
    actions.delete_project(actor, "Find", with_endpoints=True)
    actions.delete_endpoint(actor, "staging")
    assert not actions.list_endpoints(actor) and [each.name for each in actions.list_projects(actor)] == ["Support"]


def test_names_are_unique_and_edits_do_not_overwrite_each_other(actor):
    saved = actions.save_endpoint(actor, "prod", "P", CONFIG)
    with pytest.raises(Conflict, match="exists already"):
        actions.save_endpoint(actor, "prod", "Other", CONFIG)
    actions.save_endpoint(actor, "prod", "P", CONFIG | {"model": "a"}, ref=saved.id, seen=saved.edits)
    with pytest.raises(Conflict, match="while you were editing"):
        actions.save_endpoint(actor, "prod", "P", CONFIG | {"model": "b"}, ref=saved.id, seen=saved.edits)
    assert actions.list_endpoints(actor)[0].config.model == "a"


def test_a_viewer_changes_and_calls_nothing(actor, endpoint):
    actions.save_endpoint(actor, "prod", "P", {"url": endpoint.url})
    viewer = replace(actor, role="viewer")
    for attempt in (
        lambda: actions.save_endpoint(viewer, "new", "P", CONFIG),
        lambda: actions.save_project(viewer, "New"),
        lambda: actions.delete_endpoint(viewer, "prod"),
        lambda: actions.delete_project(viewer, "P", with_endpoints=True),
        lambda: actions.test_connection(viewer, ref="prod"),
    ):
        with pytest.raises(Forbidden):
            attempt()
    assert not endpoint.bodies


@pytest.mark.parametrize(
    ("given", "message"),
    [
        *(({"url": url}, "must look like") for url in ("app.example", "file:///a", "http://a b", "http://a:99999")),
        ({"ca_certificates": "/a/file.pem"}, "text of the certificates"),
        ({"ca_certificates": "-----BEGIN CERTIFICATE-----\nabc"}, "cannot be read"),
        ({"headers": {"X-A": "a\r\nX-B: b"}}, "one line"),
        ({"preset": "http", "body": '{"q": {{ input }}}'}, "inside quotes"),
        ({"auth": "header"}, "needs auth_name"),
        ({"auth": "header", "auth_name": "é"}, "auth_name"),
        ({"auth": "oauth"}, "go together"),
        ({"modle": "m"}, "modle: unknown key"),
    ],
)
def test_bad_input_is_explained(actor, given, message):
    with pytest.raises(BadInput, match=message):
        actions.save_endpoint(actor, "prod", "P", CONFIG | given)


def test_a_connection_test_shows_the_request_the_reply_and_the_mapping(actor, endpoint):
    endpoint.answer = lambda body: {"answer": body["user"]}
    config = {"url": endpoint.url, "preset": "http", "body": {"user": "{{ name }}"}, "response": {"output": "answer"}}
    trial = actions.test_connection(actor, config, secret="key", secret_headers="X-Gate: abc", prompt="Ann")
    assert trial.error is None and (trial.status, trial.reply.output) == (200, "Ann") and '"answer": "Ann"' in trial.raw
    assert trial.request.startswith(f"POST {endpoint.url}") and '"user": "Ann"' in trial.request
    assert "Bearer [secret]" in trial.request and "X-Gate: [secret]" in trial.request


def test_a_connection_test_against_a_web_page_fails_and_shows_it(actor, endpoint):
    endpoint.answer = lambda _: web.Response(text="<html><body>Sign in</body></html>", content_type="text/html")
    trial = actions.test_connection(actor, {"url": endpoint.url})
    assert "web page" in trial.error and "Sign in" in trial.raw
