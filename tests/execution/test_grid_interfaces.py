"""Grids from an agent, a plan, Python and the REST API."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import branchmark
from branchmark.actions import plans, runs
from branchmark.actions.endpoints import save_endpoint
from branchmark.actions.testsets import import_tests
from branchmark.connection import LocalConnection
from branchmark.errors import BadInput
from branchmark.mcp.server import create_server
from branchmark.model.run import ACTIVE
from tests.analysis.test_side_by_side import cells
from tests.api.test_rest import client
from tests.execution.test_reuse import priced
from tests.execution.test_stopping import by_model, same_order  # noqa: F401
from tests.support.dashboard import wait_for
from tests.support.runs import echo_tests, evaluate, run_spec
from tests.tracking.test_agents import converse

ROOT = {"tests": "tests", "endpoint": "bot", "metrics": ["contains"]}


@pytest.fixture
def bot(actor, endpoint):
    endpoint.answer = by_model
    save_endpoint(actor, "bot", "Support", priced(endpoint))


def as_agent(actor, talk):
    async def in_a_step(call):
        token = (await call("begin_step", title="Compare models"))["step_token"]
        return await talk(partial(call, "run_experiment", step_token=token))

    return converse(create_server(LocalConnection(actor), "Agent"), in_a_step)


def test_an_agent_races_a_grid_and_learns_nothing_of_held_out_tests(actor, endpoint, bot):
    secrets = [{"prompt": f"Secret {n}", "expected": str(n), "holdout": True} for n in range(10)]
    import_tests(actor, echo_tests(200) + secrets, name="tests")
    endpoint.latency = 0.05

    async def talk(call):
        asked = {"changes": ROOT | {"concurrency": 8}, "grid": {"model": ["m0", "m9"]}, "stop_early": True}
        plan = await call(action="plan", **asked)
        assert (plan["estimate"]["tests"], plan["estimate"]["calls"], len(endpoint.bodies)) == (200, 400, 0)
        ended = await call(action="launch", plan_id=plan["plan_id"], wait_seconds=60)
        assert await call(action="status", plan_id=plan["plan_id"]) == ended
        assert "launched already" in await call(action="launch", plan_id=plan["plan_id"], refused=True)
        return ended["runs"]

    loser, winner = seen = as_agent(actor, talk)
    assert (loser["status"], winner["status"], winner["score"], winner["planned"]) == ("stopped", "succeeded", 0.9, 200)
    assert loser["done"] < 150
    assert "Secret" not in json.dumps(seen)
    assert "holdout" not in json.dumps(seen)
    stored = wait_for(lambda: (run := runs.get_run(actor, winner["id"]).run).status not in ACTIVE and run)
    assert (stored.holdout_score, bool(stored.step_id), bool(stored.sweep_id)) == (0.9, True, True)


def test_an_agents_grid_has_an_estimate_a_budget_and_reuse(actor, endpoint, bot):
    import_tests(actor, echo_tests(10), name="tests")
    parent = run_spec(actor, **ROOT, model="m5")
    endpoint.bodies.clear()

    async def talk(call):
        async def launched(changes, grid):
            plan = await call(action="plan", parent_experiment_id=parent.id, changes=changes, grid=grid)
            ended = await call(action="launch", plan_id=plan["plan_id"], wait_seconds=60)
            return plan["estimate"], ended["runs"]

        estimate, ended = await launched({"max_cost": 0.1}, {"model": ["m1", "m2"]})
        assert (estimate["calls"], estimate["cost"], estimate["max_cost"]) == (20, pytest.approx(0.4), 0.1)
        assert [(run["status"], run["done"]) for run in ended] == [("interrupted", 2)] * 2
        estimate, [same] = await launched({"reuse": True}, {"model": ["m5"]})
        assert (estimate["calls"], same["reused"], len(endpoint.bodies)) == (0, 10, 4)

    as_agent(actor, talk)


def test_an_agents_grid_is_held_to_its_limits_and_can_be_cancelled(actor, endpoint, bot):
    import_tests(actor, echo_tests(5), name="tests")
    own, models = {"url": endpoint.url}, {"model": ["m1", "m2"]}

    async def talk(call):
        for changes, grid, message in [
            ({}, {"endpoint": ["bot", own]}, "stored"),
            ({"grid": {"endpoint": [own]}}, None, "stored"),
            ({"endpoint": own}, models, "stored"),
            ({"helpers": {"judge": own}}, models, "stored"),
            ({}, {"helpers": [{"judge": own}]}, "Cannot sweep"),
            ({}, {"model": []}, "from 1 to 50"),
        ]:
            assert message in await call(action="plan", changes=ROOT | changes, grid=grid, refused=True)
        assert (plans.list_plans(actor)[1], endpoint.bodies) == (0, [])
        endpoint.latency = 20
        plan_id = (await call(action="plan", changes=ROOT, grid=models))["plan_id"]
        assert "no runs" in await call(action="status", plan_id=plan_id, refused=True)
        assert "part of the plan" in await call(action="launch", plan_id=plan_id, grid=models, refused=True)
        await call(action="launch", plan_id=plan_id)
        return await call(action="cancel", plan_id=plan_id, wait_seconds=15)

    assert [run["status"] for run in as_agent(actor, talk)["runs"]] == ["cancelled"] * 2


def test_a_person_launches_a_plan_with_a_grid(actor, endpoint, cli, app):
    endpoint.answer = by_model
    parent = evaluate(actor, endpoint, echo_tests(10), model="m5", name="base")
    Path("plan.yaml").write_text("parent: base\ngrid: {model: [m1, m7]}\n")
    plan_id = cli("plan", "add", "plan.yaml").stdout.strip()
    assert "m7" in cli("plan", "show", plan_id).stdout
    assert "A gate is for one run" in cli("plan", "launch", plan_id, "--min-score", 0.5, status=2).stderr
    ended = json.loads(cli("plan", "launch", plan_id, "--json").stdout)
    assert [(run["score"], run["parent_id"]) for run in ended] == [(0.1, parent.id), (0.7, parent.id)]
    page = app("plans", state="all")
    next(button for button in page.button if button.label == "Launch again").click().run()
    assert len(plans.get_plan(actor, plan_id).runs) == 4


def test_python_runs_every_combination_of_a_function(actor):
    def answer(prompt, params):
        return prompt * params["times"]

    def doubled(output, prompt):
        return output == prompt * 2

    given = {"grid": {"params.times": np.array([1, 2]), "settings.seed": range(2)}, "metrics": [doubled]}
    assert branchmark.estimate(answer, echo_tests(3), **given).calls == 12
    ended = branchmark.evaluate_grid(answer, echo_tests(3), **given)
    assert [(run.name, run.score) for run in ended] == [
        (f"times {times} · seed {seed}", times - 1) for times in (1, 2) for seed in (0, 1)
    ]
    assert len(ended[0].results()) == 3
    with pytest.raises(BadInput, match="a list"):
        branchmark.evaluate_grid(answer, parent=ended[0], grid={"model": "ab"})
    with pytest.raises(BadInput, match="evaluate_grid"):
        branchmark.evaluate(answer, parent=ended[0], grid={"model": ["a"]})


def test_a_race_from_python_says_side_by_side_where_the_loser_stopped(endpoint, bot, app):
    def right(output, expected):
        return output in expected

    endpoint.latency = 0.05
    race = {"grid": {"model": ["m0", "m10"]}, "stop_early": True, "concurrency": 8}
    loser, winner = branchmark.evaluate_grid("bot", echo_tests(200), metrics=[right], **race)
    assert (loser.status, winner.status, winner.score) == ("stopped", "succeeded", 1)
    _, *rows = cells(app("side_by_side", run=[winner.id, loser.id]))
    reached = set(loser.results()["prompt"])
    unreached = [row[2] for row in rows if not any(row[0].startswith(prompt) for prompt in reached)]
    assert set(unreached) == {"Stopped before this test"}


def test_a_team_server_takes_grids_over_rest_from_python_and_in_plans(actor, dashboard, endpoint, bot):
    import_tests(actor, echo_tests(10), name="tests")
    api, models = client(dashboard), {"model": ["m1", "m7"]}

    def scores(queued):
        assert queued.is_success, queued.text
        paths = [f"runs/{run['id']}" for run in queued.json()]
        wait_for(lambda: all(api.get(path).json()["status"] not in ACTIVE for path in paths))
        return [api.get(path).json()["score"] for path in paths]

    assert scores(api.post("grids", json=ROOT | {"grid": models, "stop_early": True, "concurrency": 10})) == [0.1, 0.7]
    assert scores(api.post("grids", json={"parent": "model m7", "grid": {"params.seed": [1, 2]}})) == [0.7, 0.7]
    for bad in ({}, {"model": "m1"}, {"repeats": [1]}, {"endpoint": [{"url": endpoint.url}]}):
        assert api.post("grids", json=ROOT | {"grid": bad}).status_code == 422
    plan = api.post("plans", json={"parent": "model m7", "grid": models}).json()
    assert scores(api.post(f"plans/{plan['id']}/launch")) == [0.1, 0.7]
    remote = {"parent": "model m7", "grid": models, "server": dashboard.link()}
    assert branchmark.estimate(**remote).calls == 20
    assert [run.score for run in branchmark.evaluate_grid(**remote)] == [0.1, 0.7]
