import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

from mcp import Client, StdioServerParameters

from branchmark import track
from branchmark.actions import sessions
from branchmark.actions.runs import get_run
from branchmark.actions.tracking import log_experiments
from branchmark.connection import LocalConnection
from branchmark.mcp.server import create_server
from tests.analysis.runs import marked
from tests.support.dashboard import wait_for
from tests.support.runs import echo_tests, evaluate, run_spec


def converse(server, talk):
    """Runs `talk(call)` against the official client, in a thread: the browser's driver may own this one's loop."""

    async def connect():
        async with Client(server) as client:

            async def call(tool, refused=False, **arguments):
                result = await client.call_tool(tool, arguments)
                assert refused in (None, bool(result.is_error)), result.content
                return result.content[0].text if result.is_error else result.structured_content

            return await talk(call)

    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, connect()).result()


def test_the_official_client_plans_and_launches_a_run_that_outlives_it_with_no_dashboard(actor, endpoint, cli):
    base = evaluate(actor, endpoint, echo_tests(3), name="base")
    endpoint.latency = 1

    async def talk(call):
        token = (await call("begin_step", title="Try a larger model", skill="model-swap"))["step_token"]
        asked = {"parent_experiment_id": base.id, "changes": {"model": "large"}, "hypothesis": "it knows more"}
        plan = await call("run_experiment", action="plan", step_token=token, **asked)
        assert "m → large" in plan["changes"]
        return await call("run_experiment", action="launch", step_token=token, plan_id=plan["plan_id"])

    block = json.loads(cli("mcp", "--print-config", "--name", "Tuner").stdout)["mcpServers"]["branchmark"]
    launched = converse(StdioServerParameters(**block), talk)
    wait_for(lambda: get_run(actor, launched["id"]).run.status == "succeeded", "the run")
    [about], _ = sessions.list_sessions(actor)
    [step] = sessions.get_session(actor, about.id)[1]
    [run] = step.runs
    assert (about.name, step.skill, step.plan_ids) == ("Tuner", "model-swap", [run.plan_id])
    assert (run.parent_id, run.source, run.hypothesis.expected, run.passed) == (base.id, "plan", "it knows more", 3)


def test_an_agent_never_sees_what_is_held_out(actor, endpoint):
    rows = [{"prompt": "open", "expected": "no"}, {"prompt": "hidden question", "expected": "no", "holdout": True}]
    evaluate(actor, endpoint, rows, name="base")
    tracked = {"key": "model", "metric": "mae", "score": 1, "holdout_score": 0.4242, "metrics": {"test_mae": 0.4242}}
    log_experiments(actor, [tracked])

    async def talk(call):
        seen = [
            await call("read_tree"),
            await call("read_workspace"),
            await call("read_failures", experiment_id="base"),
        ]
        for name in ("base", "model"):
            seen.append(await call("read_run", experiment_id=name))
            seen.append(await call("run_experiment", action="status", experiment_id=name))
        return seen

    seen = converse(create_server(LocalConnection(actor), "Agent"), talk)
    assert (seen[0]["total"], [result["output"] for result in seen[2]["results"]]) == (2, ["echo: open"])
    assert not [word for word in ("hidden question", "0.4242", "holdout") if word in json.dumps(seen)]


def test_an_agent_cannot_ask_which_words_the_held_out_tests_hold(actor, endpoint):
    rows = [{"prompt": "open", "expected": "no"}, {"prompt": "hidden question", "expected": "no", "holdout": True}]
    evaluate(actor, endpoint, rows, name="base")

    async def talk(call):
        token = (await call("begin_step", title="Narrow it"))["step_token"]
        plan = {"action": "plan", "step_token": token, "parent_experiment_id": "base"}
        asked = [{"filter": {"contains": word}} for word in ("hidden", "absent")]
        return {await call("run_experiment", True, **plan, changes=changes) for changes in asked}

    assert len(converse(create_server(LocalConnection(actor), "Agent"), talk)) == 1


def test_an_agent_is_told_when_errors_could_turn_a_delta(actor):
    marked(actor, "+--", name="base")
    marked(actor, "+!!", name="child", parent="base")
    seen = converse(
        create_server(LocalConnection(actor), "Agent"), lambda call: call("read_run", experiment_id="child")
    )
    assert seen["against_parent"]["incomplete"] == 2


def test_an_agent_needs_a_real_token_and_reads_no_file_or_variable(actor, endpoint, monkeypatch, tmp_path):
    base = evaluate(actor, endpoint, echo_tests(1), name="base")
    monkeypatch.setenv("PRIVATE_KEY", "planted")
    run_spec(actor, parent="base", name="keyed", endpoint={"url": endpoint.url, "api_key_env": "PRIVATE_KEY"})
    (tmp_path / "private.csv").write_text("prompt\nplanted\n")

    async def talk(call):
        plan = {"action": "plan", "parent_experiment_id": "base"}
        assert "step_token" in await call("run_experiment", True, **plan)
        assert "no step token" in await call("run_experiment", True, **plan, step_token="made up")
        plan["step_token"] = token = (await call("begin_step", title="Look around"))["step_token"]
        assert "environment" in await call("run_experiment", True, **plan | {"parent_experiment_id": "keyed"})
        for own in ({"endpoint": {"url": endpoint.url}}, {"helpers": {"judge": {"url": endpoint.url}}}):
            assert "stored endpoints" in await call("run_experiment", True, **plan, changes=own)
        assert "no test set" in await call("run_experiment", True, **plan, changes={"tests": "private.csv"})
        assert "unknown key" in await call("run_experiment", True, **plan, changes={"step_id": "claimed"})
        assert "not yours" in await call(
            "run_experiment", True, action="cancel", step_token=token, experiment_id=base.id
        )
        stored = await call("run_experiment", **plan, changes={"system_prompt": "@private.csv"})
        return await call(
            "run_experiment", action="launch", step_token=token, plan_id=stored["plan_id"], wait_seconds=90
        )

    assert converse(create_server(LocalConnection(actor), "Agent"), talk)["status"] == "succeeded"
    assert endpoint.bodies[-1]["messages"][0]["content"] == "@private.csv"


def test_a_training_script_joins_the_step_by_its_token(actor, monkeypatch):
    log_experiments(actor, [{"key": "base", "metric": "mae", "score": 2}])

    async def talk(call):
        step = await call("begin_step", title="Deeper trees")
        token = {"step_token": step["step_token"]}
        assert "taken" in await call("log_experiment", True, **token, experiment={"key": "base"})
        own = {"key": "own", "parent": "base", "metric": "mae", "score": 1.5}
        assert (await call("log_experiment", **token, experiment=own))["against_parent"]["delta"] == 0.5
        asked = {"parent_experiment_id": "base", "changes": {"parameters": {"depth": 9}}}
        plan = await call("run_experiment", action="plan", **token, **asked)
        return step, await call("run_experiment", action="launch", **token, plan_id=plan["plan_id"])

    step, launched = converse(create_server(LocalConnection(actor), "Agent"), talk)
    monkeypatch.setenv("BRANCHMARK_HOME", "elsewhere")
    for name, value in launched["environment"].items():
        monkeypatch.setenv(name, value)
    with track("deep", metric="mae") as run:
        assert run.params == {"depth": 9}
    assert get_run(actor, run.id).run.step_id == get_run(actor, "own").run.step_id == step["step_id"]
