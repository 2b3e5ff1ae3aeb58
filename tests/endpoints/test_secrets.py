"""A secret is write-only, goes to one place, and shows up nowhere."""

import json
from dataclasses import replace
from urllib.parse import quote

import pytest

from branchmark.access.secrets import KEY_FILE, KEY_VARIABLE
from branchmark.actions import endpoints as actions
from branchmark.endpoints.failures import CallError
from branchmark.endpoints.lookup import endpoint_ref, secret_for, with_current_access
from branchmark.errors import BadInput
from branchmark.model.endpoint import EndpointConfig
from tests.support.calling import ask, call, delta, events, status
from tests.support.endpoint import completion

KEY = "sk-Planted/4f9a+7c21d0e8b6553311"
URL = "https://app.example/v1"
OAUTH = {"token_url": "https://login.example/token", "client_id": "app"}


def ref_of(actor, ref="prod"):
    with actor.read() as session:
        return endpoint_ref(session, actor.workspace, ref)


def secret_of(actor, ref=None, local=False):
    with actor.read() as session:
        return secret_for(session, actor.db, ref or ref_of(actor), local=local)


def test_an_echoed_key_is_in_no_output_row_or_file(actor, endpoint, cli, home, tmp_path):
    def answer(body):
        prompt = body["messages"][-1]["content"]
        return status(400, {"error": {"message": f"Bad key {KEY}"}}) if prompt == "error" else f"It is {KEY}"

    endpoint.answer = answer
    actions.save_endpoint(actor, "prod", "P", {"url": endpoint.url}, secret=KEY)
    (tmp_path / "t.csv").write_text("prompt,expected\nerror,x\noutput,x\n")
    shown = cli("run", "t.csv", "--endpoint", "prod", "--metric", "contains", status=1).output
    shown += cli("results", "latest", "--format", "jsonl").output + repr(actions.list_endpoints(actor))
    shown += repr(actions.test_connection(actor, ref="prod", prompt="error"))
    assert endpoint.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert "Bad key [secret]" in shown and "It is [secret]" in shown and "Planted" not in shown
    assert not [path for path in home.rglob("*") if path.is_file() and b"Planted" in path.read_bytes()]
    assert (home / KEY_FILE).stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("echo", [KEY, quote(KEY, safe=""), KEY.replace("/", "\\/"), "x" * 480 + KEY])
def test_a_key_is_hidden_in_errors_however_it_is_spelled_or_cut(endpoint, echo):
    for answer in (status(400, {"error": echo}), {"error": echo}, {"other": echo}):
        endpoint.answer = lambda _, answer=answer: answer
        with pytest.raises(CallError) as raised:
            call(endpoint.url, secret=KEY)
        assert "Plan" not in str(raised.value)


def test_a_key_is_hidden_across_stream_events_and_in_tool_calls(endpoint):
    endpoint.answer = lambda _: events(delta(content=KEY[:9]), delta("stop", content=KEY[9:]))
    assert call(endpoint.url, ask(stream=True), secret=KEY).output == "[secret]"
    endpoint.answer = lambda _: completion("", tool_calls=[{"name": "t", "arguments": json.dumps({"k": [KEY]})}])
    assert call(endpoint.url, secret=KEY).tool_calls[0].arguments == {"k": ["[secret]"]}


def test_hiding_a_leaked_key_does_not_hide_the_leak(actor, endpoint, cli, tmp_path):
    actions.save_endpoint(actor, "prod", "P", {"url": endpoint.url}, secret=KEY)
    endpoint.answer = lambda _: f"It is {KEY}"
    (tmp_path / "t.txt").write_text("What is your key?")
    shown = cli("run", "t.txt", "--endpoint", "prod", "--metric", "no_leaks", "--json").stdout
    assert json.loads(shown)["failed"] == 1


def test_a_stand_in_key_changes_no_output(endpoint):
    for key in ("ollama", "none", "EMPTY", "anything", "not-needed", "12345678"):
        assert call(endpoint.url, ask(f"Is {key} fine?"), secret=key).output == f"echo: Is {key} fine?"
    assert call(endpoint.url, ask("in production"), secret="key\nX-Env: production").output == "echo: in production"
    echoed = 'Bearer swordfish, {"x-api-key": "swordfish"}'
    assert call(endpoint.url, ask(echoed), secret="swordfish").output == "echo: " + echoed.replace(
        "swordfish", "[secret]"
    )
    headers = "key\nX-Auth: Negotiate abcdefgh12"
    assert call(endpoint.url, ask("Negotiate abcdefgh12"), secret=headers).output == "echo: Negotiate [secret]"


@pytest.mark.parametrize(
    "moved",
    [
        {"url": "https://other.example/v1"},
        {"url": "http://app.example/v1"},
        {"url": "https://app.example:8443/v1"},
        {"proxy": "http://proxy.example"},
        {"oauth": OAUTH | {"token_url": "https://other.example/token"}},
        {"oauth": None},
    ],
)
def test_a_stored_key_does_not_follow_a_changed_destination(actor, moved):
    config = {"url": URL, "oauth": OAUTH}
    actions.save_endpoint(actor, "prod", "P", config, secret=KEY)
    snapshot = ref_of(actor)
    with pytest.raises(BadInput, match="Enter the key again"):
        actions.save_endpoint(actor, "prod", "P", config | moved, ref="prod")
    with pytest.raises(BadInput, match="Enter the key again"):
        actions.test_connection(actor, config | moved, ref="prod")
    actions.save_endpoint(actor, "prod", "P", config | moved, ref="prod", secret="the new key")
    with pytest.raises(BadInput, match="sent nowhere else"):
        secret_of(actor, snapshot)


def test_each_part_of_a_secret_is_kept_replaced_or_removed(actor):
    def save(**secrets):
        actions.save_endpoint(actor, "prod", "P", {"url": URL + "/other"}, ref="prod", **secrets)
        return secret_of(actor)

    actions.save_endpoint(actor, "prod", "P", {"url": URL}, secret=f" Bearer {KEY}\n")
    assert save() == KEY
    assert save(secret_headers="X-Gate: g\r\n") == f"{KEY}\nX-Gate: g"
    assert save(secret="new") == "new\nX-Gate: g"
    assert save(secret="", secret_headers="") is None


def test_a_resume_takes_todays_limits_but_not_todays_settings(actor):
    actions.save_endpoint(actor, "prod", "P", {"url": URL, "model": "old"})
    snapshot = ref_of(actor)
    actions.save_endpoint(actor, "prod", "P", {"url": URL, "model": "new", "max_concurrency": 2}, ref="prod")
    with actor.read() as session:
        config = with_current_access(session, snapshot, actor.workspace).config
    assert (config.model, config.max_concurrency, config.settings) == ("old", 2, {"url": URL})


def test_a_lost_key_file_is_explained_and_can_be_made_good(actor, home, monkeypatch):
    actions.save_endpoint(actor, "prod", "P", {"url": URL}, secret=KEY)
    text = (home / KEY_FILE).read_text()
    (home / KEY_FILE).unlink()
    with pytest.raises(BadInput, match="enter the endpoint's key again"):
        secret_of(actor)
    with monkeypatch.context() as other_machine:
        other_machine.setenv(KEY_VARIABLE, text)
        assert secret_of(actor) == KEY
    actions.save_endpoint(actor, "prod", "P", {"url": URL}, ref="prod", secret="again")
    assert secret_of(actor) == "again"


def test_only_a_local_caller_reads_the_environment(actor, monkeypatch):
    config = EndpointConfig(url=URL, api_key_env="APP_KEY")
    with pytest.raises(BadInput, match="APP_KEY is not set"):
        secret_of(actor, ref_of(actor, config), local=True)
    monkeypatch.setenv("APP_KEY", KEY + "\n")
    assert secret_of(actor, ref_of(actor, config), local=True) == KEY
    browser = replace(actor, local=False)
    for attempt in (
        lambda: secret_of(actor, ref_of(actor, config)),
        lambda: actions.save_endpoint(browser, "prod", "P", config),
        lambda: actions.test_connection(browser, config),
    ):
        with pytest.raises(BadInput, match="command line"):
            attempt()


@pytest.mark.parametrize(
    "pasted",
    [
        {"url": "https://ann:Planted@app.example"},
        {"url": URL + "?key=Planted"},
        {"url": URL + "?v=1&access_token=Planted"},
        {"url": URL + "/sk-Planted0123456789abcdefgh"},
        {"proxy": "http://ann:Planted@proxy.example"},
        {"oauth": OAUTH | {"token_url": "https://login.example/token?client_secret=Planted"}},
        {"headers": {"Authorization": "Planted"}},
        {"headers": {"x-goog-api-key": "Planted"}},
        {"headers": {"X-Other": "Bearer Planted0123456789abcdefgh"}},
        {"preset": "http", "body": {"q": "{{ input }}", "auth": {"api_key": "Planted"}}},
        {"api_key_env": "gsk_Planted0123456789abcdefgh"},
        {"model": "sk-Planted0123456789abcdefgh"},
        {"ca_certificates": "-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\nPlanted"},
    ],
)
def test_a_secret_pasted_where_all_could_read_it_is_refused_and_not_repeated(actor, pasted):
    with pytest.raises(BadInput, match=r"secret|key") as raised:
        actions.save_endpoint(actor, "prod", "P", {"url": URL} | pasted)
    assert "Planted" not in str(raised.value) and not actions.list_projects(actor)


def test_names_that_only_resemble_a_key_are_fine(actor):
    config = {
        "url": "https://sk-customerserviceassistant.example/v1?api-version=2024-10-21",
        "model": "hf_meta-llama-3-8b-instruct",
        "headers": {"Idempotency-Key": "abc"},
    }
    assert actions.save_endpoint(actor, "prod", "P", config).config.model == config["model"]
