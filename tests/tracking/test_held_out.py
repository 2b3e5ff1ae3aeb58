"""An agent learns nothing of a test that is held out now."""

import asyncio
import json
import random
import re
import threading

import pytest
from aiohttp import web

from branchmark.actions.endpoints import save_endpoint
from branchmark.actions.runs import duplicate, get_run
from branchmark.actions.testsets import get_test, hold_out, import_tests
from branchmark.actions.workspaces import local_actor
from branchmark.connection import LocalConnection
from branchmark.mcp import execute
from branchmark.mcp.server import create_server
from tests.storage.test_released import LENIENT, answering, released  # noqa: F401
from tests.support.dashboard import wait_for
from tests.support.endpoint import completion
from tests.support.runs import evaluate, run_outputs, run_spec
from tests.tracking.test_agents import converse

FATES = ("right", "wrong", "lucky", "broken", "long", "routed")


def answer(body):
    """The prompt's last word says how it goes."""
    prompt = body["messages"][-1]["content"]
    fate = prompt.split()[-1]
    if fate in ("broken", "locked"):
        return web.Response(status=400 if fate == "broken" else 401, text=prompt)
    right = fate == "right" or (fate == "lucky" and body["model"] == "large")
    ending, model = "length" if fate == "long" else "stop", "other" if fate == "routed" else "usual"
    return completion("yes" if right else f"no: {prompt}", finish_reason=ending, model=model)


def row(chance, test_id, word, fates=FATES):
    prompt = f"{word} {test_id} {chance.choice(fates)}"
    return {"id": test_id, "prompt": prompt, "expected": "yes", "behavior": chance.choice("AB"), "tone": "t"}


def make_workspace(name, endpoint, seed, secret_seed):
    """Runs from before and after some tests were edited and held out. Only those depend on `secret_seed`."""
    actor, chance, secret = local_actor(name), random.Random(seed), random.Random(secret_seed)
    fates = FATES if seed % 2 else FATES[:3]  # an error of their own would mask a held-out one in the status
    visible = [row(chance, f"v{n}", "open", fates) | {"holdout": False} for n in range(6)]
    hidden = [row(secret, f"h{n}", secret.choice(["apple", "pear"])) for n in range(secret.randint(1, 5))]
    twins = [test | {"id": f"twin of {test['id']}", "holdout": False} for test in hidden if secret.random() < 0.5]
    save_endpoint(actor, "api", "Support", {"url": endpoint.url, "model": "small"})
    import_tests(actor, hidden + visible + twins, name="tests")
    run_spec(actor, name="before", tests="tests", endpoint="api", metrics=["contains"])
    run_spec(actor, name="larger", parent="before", model="large", repeats=2)
    duplicate(actor, "larger")
    import_tests(actor, visible + hidden, name="copy")
    run_spec(actor, name="elsewhere", parent="before", tests="copy")
    edited = [row(secret, test["id"], secret.choice(["apple", "plum"])) | {"holdout": True} for test in hidden]
    for test in edited:
        test.pop(secret.choice(["expected", "tone", "behavior", "nothing"]), None)
    import_tests(actor, edited + visible + twins, name="tests")
    run_spec(actor, name="after", parent="before", skip_unscorable=True)
    return actor


PROBES = [
    {"model": "large"},
    {"prompt_template": "{% if 'apple' in prompt %}{{ 1 // 0 }}{% endif %}{{ prompt }}"},
    {"prompt_template": "{{ prompt }}{% if 'apple' in prompt %} locked{% endif %}"},
    {"prompt_template": "{{ tone }} {{ prompt }}"},
    {"prompt_template": "{{ missing }}"},
    {"skip_unscorable": False},
    {"skip_unscorable": False, "metrics": ["numeric_match"]},
    {"filter": {"ids": ["h3"]}},
    {"filter": {"ids": ["v0", "h2"]}},
    {"filter": {"contains": "plum"}},
    {"filter": {"behaviors": ["A"]}},
    {"sample": {"size": 3, "seed": 1}},
    {"tests": "copy"},
    {"reuse": True},
]


def transcript(actor):
    """All that the tools answer, with each generated id replaced by the order in which it first appears."""

    async def talk(call):
        token = {"step_token": (await call("begin_step", title="Probe"))["step_token"]}
        said = [await call("read_workspace")]
        for changes in PROBES:
            asked = {"parent_experiment_id": "after", "changes": changes}
            said.append(plan := await call("run_experiment", None, action="plan", **token, **asked))
            if isinstance(plan, dict):
                said.append(await call("run_experiment", None, action="launch", **token, plan_id=plan["plan_id"]))
        said.append(tree := await call("read_tree"))
        for node in tree["nodes"]:
            said += [await call(tool, experiment_id=node["id"]) for tool in ("read_run", "read_failures")]
            said.append(await call("run_experiment", True, action="cancel", **token, experiment_id=node["id"]))
        return said

    text, ids = json.dumps(converse(create_server(LocalConnection(actor), "Agent"), talk), indent=1), {}
    text = re.sub(r"\b[0-9a-f]{12}\b", lambda found: f"#{ids.setdefault(found[0], len(ids))}", text)
    text = re.sub(r'"seconds": [-.e0-9]+', '"seconds": TIMED', text)
    return text.replace(actor.workspace, "WORKSPACE")


@pytest.fixture
def in_process(monkeypatch):
    monkeypatch.setattr(execute, "start", execute._execute)


@pytest.mark.parametrize("seed", range(2))
def test_workspaces_that_differ_only_in_held_out_tests_give_an_agent_the_same_answers(endpoint, in_process, seed):
    endpoint.answer = answer
    actors = [make_workspace(f"world-{n}", endpoint, seed, secret_seed=100 * n + seed) for n in (1, 2)]
    first, second = map(transcript, actors)
    assert first.splitlines() == second.splitlines()
    assert "open v" in first and not re.search("pear|twin", first)
    assert len({(run.tests, run.score) for run in (get_run(actor, "before").run for actor in actors)}) == 2


def test_a_refusal_names_no_class_of_a_test_that_another_set_holds_out(actor, endpoint):
    rows = [{"prompt": f"Ticket {n}", "expected": name} for n, name in enumerate(["refund", "cancel", "ship", "fraud"])]
    import_tests(actor, rows, name="open")
    import_tests(actor, [*rows[:3], rows[3] | {"holdout": True}], name="guarded")
    save_endpoint(actor, "api", "Support", {"url": endpoint.url, "model": "small"})
    run_spec(actor, name="first", tests="open", endpoint="api", metrics=["label"])

    async def talk(call):
        token = (await call("begin_step", title="Probe"))["step_token"]
        asked = {"parent_experiment_id": "first", "changes": {"score_by": "f1"}}
        return await call("run_experiment", True, action="plan", step_token=token, **asked)

    refusal = str(converse(create_server(LocalConnection(actor), "Agent"), talk))
    assert "refund" in refusal and "fraud" not in refusal


def test_an_earlier_run_shows_only_the_tests_that_are_not_held_out_now(actor):
    rows = [{"prompt": f"Question {n}?", "expected": "yes", "output": "yes" if n % 2 else "no"} for n in range(40)]
    run_outputs(actor, rows, name="earlier")

    async def talk(call):
        whole = await call("read_run", experiment_id="earlier")
        hold_out(actor, "tests", 30)
        read = [call("read_run", experiment_id="earlier"), call("read_failures", experiment_id="earlier", limit=100)]
        return whole, *[await reading for reading in read]

    whole, seen, failures = converse(create_server(LocalConnection(actor), "Agent"), talk)
    later = run_spec(actor, parent="earlier")
    assert whole["tests"] == 40 > later.tests == seen["tests"] == seen["planned"]
    assert (seen["score"], seen["failed"], failures["total"]) == (later.score, later.failed, later.failed)
    assert not any(get_test(actor, "tests", result["test_id"]).holdout for result in failures["results"])


def launched(actor, changes, then=None, parent="base"):
    async def talk(call):
        token = {"step_token": (await call("begin_step", title="Try"))["step_token"]}
        plan = await call("run_experiment", action="plan", **token, parent_experiment_id=parent, changes=changes)
        run = await call("run_experiment", action="launch", **token, plan_id=plan["plan_id"], wait_seconds=30)
        return run, then and await then(call, token, run)

    return converse(create_server(LocalConnection(actor), "Agent"), talk)


def test_an_agents_run_has_a_held_out_score_only_if_every_held_out_test_can_run(actor, endpoint, in_process):
    rows = [{"prompt": "open", "expected": "open", "tone": "t"}]
    rows += [{"prompt": "kept", "expected": "kept", "holdout": True} | more for more in ({"tone": "t"}, {})]
    evaluate(actor, endpoint, rows, name="base")
    for template, held_out in (("Say {{ prompt }}", 1), ("{{ tone }} {{ prompt }}", None)):
        run, _ = launched(actor, {"prompt_template": template})
        assert (run["status"], get_run(actor, run["id"]).run.holdout_score) == ("succeeded", held_out)


def test_for_an_agent_a_run_has_ended_while_its_held_out_tests_still_run(actor, endpoint, monkeypatch):
    rows = [{"prompt": "kept", "expected": "kept", "holdout": True}, {"prompt": "open", "expected": "open"}]
    evaluate(actor, endpoint, rows, name="base")
    may_answer = threading.Event()

    async def slow_when_held_out(body):
        while body["messages"][-1]["content"] == "kept" and not may_answer.is_set():
            await asyncio.sleep(0.01)
        return "kept open"

    endpoint.answer = slow_when_held_out
    monkeypatch.setattr(execute, "start", lambda *ids: threading.Thread(target=execute._execute, args=ids).start())
    try:
        run, refusal = launched(
            actor,
            {"concurrency": 1},
            lambda call, token, run: call("run_experiment", True, action="cancel", **token, experiment_id=run["id"]),
        )
        assert get_run(actor, run["id"]).run.status == "running"
    finally:
        may_answer.set()
    assert (run["status"], run["score"], run["planned"], "ended already" in refusal) == ("succeeded", 1, 1, True)
    wait_for(lambda: get_run(actor, run["id"]).run.holdout_score == 1, "the held-out score")


def test_an_agent_gets_a_delta_against_a_run_that_an_older_metric_scored(released, in_process):  # noqa: F811
    actor = released(LENIENT)
    answering(actor, "0", "2", "4", "6")
    run, tree = launched(
        actor, {"tests": "tests", "output_column": "output"}, lambda call, *_: call("read_tree"), "add"
    )
    assert (run["against_parent"]["fixed"], run["against_parent"]["shared"]) == (1, 3)
    assert tree["nodes"][0]["against_parent"] == run["against_parent"]
