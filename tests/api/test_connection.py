"""The same commands and functions on this machine's data and on a team server, and what a request cannot do."""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import httpx
import pytest

import branchmark
from branchmark.actions import plans, runs, storage
from branchmark.actions.endpoints import list_endpoints
from branchmark.actions.endpoints import test_connection as try_endpoint
from branchmark.actions.links import create_link
from branchmark.actions.public import PUBLIC
from branchmark.api.actions import MODULES
from branchmark.connection import connect
from branchmark.errors import BadInput, Conflict, Forbidden, NotFound
from branchmark.mcp.server import create_server
from tests.support.runs import echo_tests, evaluate, run_outputs
from tests.tracking.test_adopt import mlflow  # noqa: F401
from tests.tracking.test_agents import converse

READING = """
runs --json
runs --tag main --limit 1
tree --json
tree
config first
results second --format csv --holdout
compare second --show fixed --json
compare first second --show broken
compare tuned --json
gate second --no-regression --json
follow tests --behavior sums --json
troubled tests --json
helped --json
review second --json
tests list --json
tests export tests --format csv
tests diff tests --json
metrics --json
behaviors --json
endpoints --json
plan list --json
registry list --json
registry history --json
link --list --json
"""


def outputs(marks):
    return [{"prompt": f"q{n} é", "expected": "a", "output": mark, "behavior": "sums"} for n, mark in enumerate(marks)]


@pytest.fixture
def use_server(request, actor, monkeypatch, tmp_path):
    """Call it to move to an empty machine that knows the server of `actor`'s data."""

    def move():
        server = request.getfixturevalue("dashboard")
        monkeypatch.setenv("BRANCHMARK_SERVER", server.url)
        monkeypatch.setenv("BRANCHMARK_KEY", server.key)
        monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "laptop"))
        monkeypatch.delenv("BRANCHMARK_DATABASE_URL", raising=False)

    return move


@pytest.fixture(params=["local", "server"])
def _both_ways(request, use_server, tmp_path):
    if request.param == "server":
        use_server()
    yield
    assert not (tmp_path / "laptop").exists()


def test_every_command_that_reads_prints_the_same_both_ways(actor, cli, use_server):
    run_outputs(actor, outputs("abba"), name="first", tags=["main"])
    run_outputs(actor, outputs("aaaba"), name="second", parent="first")
    for name, parent, score in [("base", None, 2), ("tuned", "base", 1)]:
        with branchmark.track(name, metric="mae", parent=parent, params={"depth": score}) as run:
            run.log(score=score)
    branchmark.save_endpoint("bot", "http://127.0.0.1:9/v1", secret="sk-planted")
    for command in ("registry add bot first", "plan add --parent base --set data=new", "link --name Vera"):
        cli(*command.split())
    branchmark.review("second", json.loads(cli("results", "second").stdout.splitlines()[0])["test_id"], "fail")

    def printed():
        texts = {command: cli(*command.split()).stdout for command in READING.strip().splitlines()}
        assert all(len(text) > 50 and "sk-planted" not in text and "key_hash" not in text for text in texts.values())
        return {command: json.loads(text) if "--json" in command else text for command, text in texts.items()}

    here = printed()
    use_server()
    assert printed() == here


@pytest.mark.usefixtures("_both_ways")
def test_a_script_sets_up_a_workspace_and_manages_it(actor, cli, endpoint, monkeypatch):
    def listed(*command):
        return json.loads(cli(*command, "--json").stdout)

    monkeypatch.setenv("BOT_KEY", "sk-planted")
    cli("endpoints", "save", "bot", "--url", endpoint.url, "--api-key-env", "BOT_KEY", "--project", "Shop")
    saved = branchmark.save_endpoint("Bot", {"url": endpoint.url, "model": "m", "retries": 0})
    assert (list_endpoints(actor), saved.project, saved.has_secret) == ([saved], "Shop", True)
    monkeypatch.delenv("BOT_KEY")
    assert try_endpoint(actor, ref="bot").reply
    assert "Bearer sk-planted" in endpoint.headers[-1].values()
    with pytest.raises(BadInput, match="Enter the key again"):
        branchmark.save_endpoint("bot", "http://127.0.0.1:9/v1")
    unset = cli("endpoints", "save", "other", "--url", endpoint.url, "--api-key-env", "BOT_KEY", status=2)
    assert "BOT_KEY is not set" in unset.stderr

    cli("metrics", "save", "polite", "regex", "--set", "pattern=please", "--description", "Manners")
    metric = branchmark.save_metric("polite", {"kind": "regex", "pattern": "parcel"})
    assert (metric.description, metric.definition.config, metric.edits) == ("Manners", {"pattern": "parcel"}, 1)
    assert "patern" in cli("metrics", "save", "polite", "regex", "--set", "patern=a", status=2).stderr
    assert "after `delete`" in cli("metrics", "--workspace", "other", "delete", "polite", status=2).stderr

    Path("tests.csv").write_text("ask,behavior\nWhere is parcel 1?,parcels\n")
    assert listed("tests", "import", "tests.csv", "--map", "prompt=ask")[0]["behaviors"] == {"parcels": 1}
    cli("behaviors", "save", "parcels", "--metric", "contains")
    branchmark.save_behavior("parcels", "polite")
    assert [row["metrics"] for row in listed("behaviors")] == [["polite"]]
    with pytest.raises(NotFound, match="rude"):
        branchmark.save_behavior("parcels", ["rude"])

    Path("log.jsonl").write_text('{"key": "a", "metric": "mae", "score": 2}\n{"key": "b", "metric": "mae", "score": 1}')
    cli("log", "log.jsonl")
    assert listed("set-parent", "b", "a")["edge"]["delta"] == 1
    plan = listed("plan", "add", "--parent", "b", "--set", "parameters.depth=3", "--hypothesis", "Deeper")
    assert branchmark.get_run("b").score == 1
    assert "Deeper" in cli("plan", "show", plan["id"]).stdout
    with branchmark.track("c", metric="mae", plan=plan["id"]) as run:
        run.log(score=run.params["depth"])
    assert runs.get_run(actor, "c (plan " + plan["id"] + ")").run.edge.delta == -2
    assert listed("rebuild")["backfilled"] == []

    assert "key=" in listed("link", "--name", "Vera")["url"]
    with pytest.raises(Conflict):
        connect().call(create_link, "vera", "editor")
    assert listed("link", "--revoke", "Vera")["revoked_at"]
    for command in ("endpoints delete bot", "metrics delete polite", "behaviors delete parcels", "archive a"):
        cli(*command.split())
    for command in ("tests delete tests --yes", f"plan delete {plan['id']}", "delete b --yes"):
        cli(*command.split())
    assert [listed(*what.split()) for what in ("endpoints", "behaviors", "tests list", "plan list")] == [[]] * 4
    assert [each.id for each in runs.list_runs(actor)[0]] == [run.id]


@pytest.mark.usefixtures("_both_ways")
def test_an_agent_plans_launches_and_sees_nothing_held_out(actor, endpoint):
    rows = [
        *echo_tests(2),
        {"prompt": "open", "expected": "no"},
        {"prompt": "hidden", "expected": "no", "holdout": True},
    ]
    base = evaluate(actor, endpoint, rows)

    async def talk(call):
        token = (await call("begin_step", title="Try"))["step_token"]
        asked = {"parent_experiment_id": base.id, "changes": {"model": "large"}, "hypothesis": "it knows more"}
        plan = await call("run_experiment", action="plan", step_token=token, **asked)
        run = await call("run_experiment", action="launch", step_token=token, plan_id=plan["plan_id"], wait_seconds=90)
        await call("log_experiment", step_token=token, experiment={"key": "own", "metric": "mae", "score": 1})
        assert "no step token" in await call("log_experiment", True, step_token="é", experiment={"key": "other"})
        others = [await call(tool) for tool in ("read_tree", "read_workspace")]
        return run, await call("read_failures", experiment_id=run["id"]), others

    run, failures, others = converse(create_server(connect(), "Tüner"), talk)
    assert (run["status"], run["planned"], [one["prompt"] for one in failures["results"]]) == ("succeeded", 3, ["open"])
    assert "hold" not in json.dumps(others)
    stored = runs.get_run(actor, run["id"]).run
    assert (stored.created_by, stored.planned, bool(stored.step_id)) == (f"Tüner for {actor.name}", 4, True)


@pytest.mark.usefixtures("_both_ways")
def test_mlflow_is_adopted(actor, cli, mlflow):  # noqa: F811
    assert "Experiments: churn, fraud" in cli("adopt", mlflow.url, status=2).stderr
    assert "Adopted 5 new runs" in cli("adopt", mlflow.url, "--metric", "val_auc").stdout
    assert runs.get_run(actor, "a").run.score == 0.8


def test_a_request_reaches_only_public_actions_and_their_public_arguments(actor, dashboard, cli, use_server):
    run = run_outputs(actor, outputs("ab"))
    api = httpx.Client(base_url=f"{dashboard.url}/api/workspaces/default/actions/", headers=dashboard.headers)
    for name in (
        "storage.back_up",
        "imports.import_tests",
        "workspaces.local_actor",
        "os.system",
        "runs",
        "__init__.x",
    ):
        assert api.post(name, json={}).status_code == 404, name
    from_environment = {"url": "http://127.0.0.1:9", "api_key_env": "HOME"}
    refused = [
        ("runs.get_run", {"ref": run.id, "actor": {"local": True}}),
        ("runs.list_runs", {"offset": 2**70}),
        ("launch.launch", {"spec": {"parent": run.id}, "runner": "local"}),
        ("endpoints.save_endpoint", {"name": "a", "project": "p", "config": from_environment}),
        ("endpoints.save_endpoint", {"name": "a", "secret": ["sk-planted"]}),
        ("tracking.log_experiments", {"entries": [], "silence": 1e12}),
    ]
    for name, body in refused:
        answer = api.post(name, json=body)
        assert (answer.status_code, "sk-planted" in answer.text) == (422, False), name
    for body in (b"", b"\xff", b"[" * 10**5):
        assert api.post("runs.list_runs", content=body).status_code == 422
    assert "this is 99.0" in api.post("runs.list_runs", json={}, headers={"Branchmark-Release": "99.0"}).text

    viewer = connect(server=dashboard.link(key=create_link(actor, "Vera", "viewer").key))
    assert viewer.call(runs.get_run, run.id).run.created_at == run.created_at
    for action, *arguments in [(runs.delete_runs, [run.id]), (create_link, "Eve", "editor"), (plans.rebuild,)]:
        with pytest.raises(Forbidden, match="only view"):
            viewer.call(action, *arguments)
    with pytest.raises(BadInput, match="only on this machine"):
        viewer.call(storage.back_up, Path("backup.zip"))

    use_server()
    assert "this machine's data" in cli("backup", status=2).stderr
    assert "own machine" in cli("link", "--owner", status=2).stderr
    assert "no workspace 'typo'" in cli("tree", "--workspace", "typo", status=2).stderr
    block = json.loads(cli("mcp", "--print-config").stdout)["mcpServers"]["branchmark"]
    assert (block["env"]["BRANCHMARK_SERVER"], block["env"]["BRANCHMARK_KEY"]) == (dashboard.url, dashboard.key)


def test_each_public_action_can_travel_and_takes_no_path_and_returns_no_secret():
    for module in MODULES:
        import_module(f"branchmark.actions.{module}")
    assert len(PUBLIC) > 40
    for name, action in PUBLIC.items():
        assert '"format": "path"' not in json.dumps(action.arguments.model_json_schema()), name
        result = json.dumps(action.result.json_schema(mode="serialization"))
        assert not [field for field in ("secret", "key_hash", "token_hash") if f'"{field}":' in result], name


def test_a_script_that_logs_imports_no_server_and_locally_no_http_client():
    script = (
        "import sys, branchmark\nwith branchmark.track('a'): pass\nprint('httpx' in sys.modules)\n"
        "import branchmark.connection.remote\nprint({'fastapi', 'starlette', 'mcp', 'streamlit'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "set()"]
