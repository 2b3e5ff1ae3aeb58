"""A throw-away machine executes a run for the team's server."""

import gzip
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest

import branchmark
from branchmark.actions import runs
from branchmark.actions.behaviors import save_behavior
from branchmark.actions.endpoints import save_endpoint, save_project
from branchmark.actions.gate import check_gate
from branchmark.actions.launch import launch
from branchmark.actions.links import create_link
from branchmark.actions.registry import register
from branchmark.actions.testsets import delete_test_set, edit_test_set, get_test_set, import_tests, list_test_sets
from branchmark.actions.transfer import pack_run, receive_run
from branchmark.actions.workspaces import create_workspace
from branchmark.errors import BadInput, Conflict
from branchmark.model.endpoint import EndpointConfig
from branchmark.model.gate import GateRules
from branchmark.model.spec import RunSpec
from branchmark.sdk import remote_run
from branchmark.store.database import Database
from tests.analysis.runs import marked
from tests.support.dashboard import wait_for
from tests.support.runs import all_results, echo_tests, evaluate, run_outputs, run_spec


def test_ci_gates_against_the_servers_production_run(actor, dashboard, endpoint, cli, empty_machine, monkeypatch):
    rows = [{**test, "behavior": "parcels"} for test in echo_tests(21)]
    import_tests(actor, rows[:20], name="tests", holdout=20)
    save_behavior(actor, "parcels", ["contains"], ref="parcels")
    baseline = evaluate(actor, endpoint, metrics_source="behavior", system_prompt="Be brief.")
    register(actor, baseline.id, "assistant", "production")
    save_endpoint(actor, "keyed", save_project(actor, "shop").id, EndpointConfig(url=endpoint.url), secret="sk-planted")
    editor, viewer = create_link(actor, "CI", "editor").key, create_link(actor, "Vera", "viewer").key

    def run(*flags, key=editor, status=0):
        return cli("run", "--server", dashboard.link(key=key), "--parent", "production", *flags, status=status)

    empty_machine("first")
    same = json.loads(run("--no-regression", "--setting", "retriever=hybrid", "--json").stdout)
    stored = runs.get_run(actor, same["id"]).run
    assert (stored.parent_id, stored.created_by, stored.version_id) == (baseline.id, "CI", baseline.version_id)
    assert (stored.edge.levers, stored.edge.delta, stored.holdout_score) == (["parameters"], 0, 1)
    assert endpoint.bodies[-1]["messages"][0]["content"] == "Be brief."
    cli("upload", same["id"], "--server", dashboard.link(key=editor))
    assert runs.list_runs(actor)[1] == 2

    empty_machine("second")
    endpoint.bodies = []
    assert "only view" in run(key=viewer, status=1).stderr
    assert "never leaves the server" in run("--endpoint", "keyed", status=2).stderr
    assert endpoint.bodies == []
    Path("tests.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    endpoint.answer = lambda body: "no idea"
    assert "Gate failed" in run("tests.jsonl", "--no-regression", "--name", "worse", status=1).stderr
    worse = runs.get_run(actor, "worse").run
    assert (worse.edge.delta, worse.edge.shared, worse.version) == (-1, baseline.tests, 2)
    assert get_test_set(actor, "tests").version.held_out >= baseline.planned - baseline.total > 0

    monkeypatch.setenv("BRANCHMARK_KEY", editor)
    from_python = branchmark.evaluate(lambda prompt: prompt, parent="worse", server=dashboard.url)
    assert runs.get_run(actor, from_python.id).run.edge.delta == 1


def test_a_run_outlasts_a_server_that_goes_away_and_a_resumed_one_is_brought_up_to_date(
    actor, dashboard, endpoint, cli, empty_machine, monkeypatch
):
    import_tests(actor, echo_tests(3), name="tests")
    empty_machine("laptop")
    monkeypatch.setattr(remote_run, "ENDING_SECONDS", 0)

    def answer(body):
        dashboard.process.kill()
        return {} if "1001" in str(body) else str(body)

    endpoint.answer, server = answer, ("--server", dashboard.link())
    said = cli("run", "tests", "--url", endpoint.url, "--model", "m", "--metric", "contains", *server, status=1).stderr
    assert dashboard.key not in said
    run_id = said.partition("branchmark upload ")[2].split()[0]
    with pytest.MonkeyPatch.context() as on_the_server:
        on_the_server.setenv("BRANCHMARK_HOME", str(dashboard.home))
        if not actor.db.is_sqlite:
            on_the_server.setenv("BRANCHMARK_DATABASE_URL", actor.db.engine.url.render_as_string())
        dashboard.start()
    cli("upload", run_id, *server)
    assert runs.get_run(actor, run_id).run.status == "partial"
    endpoint.answer = str
    cli("resume", run_id, *server)
    assert [result.verdict for result in all_results(actor, run_id)] == ["pass"] * 3


def test_a_run_that_the_server_began_is_finished_here(actor, dashboard, endpoint, cli, empty_machine):
    import_tests(actor, echo_tests(3), name="tests")
    project, config = save_project(actor, "shop").id, EndpointConfig(url=endpoint.url)
    save_endpoint(actor, "open", project, config)
    save_endpoint(actor, "keyed", project, config, secret="sk-planted")
    endpoint.answer = lambda body: {} if "1001" in str(body) else str(body)
    for name in ("open", "keyed"):
        launch(actor, RunSpec(tests="tests", endpoint=name, model="m", metrics=["contains"], name=name))
        wait_for(lambda name=name: runs.get_run(actor, name).run.status == "partial")
    empty_machine("laptop")
    endpoint.answer, endpoint.bodies = str, []
    assert "never leaves" in cli("resume", "keyed", "--server", dashboard.link(), status=2).stderr
    cli("resume", "open", "--server", dashboard.link())
    assert (runs.get_run(actor, "open").run.passed, len(endpoint.bodies)) == (3, 1)


def test_a_child_follows_its_test_set_through_renaming_and_deleting(actor, dashboard, endpoint, cli, empty_machine):
    def command(*words):
        here = json.loads(cli(*words, "--server", dashboard.link(), "--json").stdout)
        stored = runs.get_run(actor, here["id"]).run
        assert here["edge"] == (stored.edge and json.loads(stored.edge.model_dump_json()))
        return stored

    empty_machine("laptop")
    Path("old.jsonl").write_text("".join(json.dumps(row) + "\n" for row in echo_tests(3)))
    base = command("run", "old.jsonl", "--url", endpoint.url, "--model", "m", "--metric", "contains")
    edit_test_set(actor, "old", name="new")
    import_tests(actor, echo_tests(1), name="old")
    for tests in (4, 5):
        import_tests(actor, echo_tests(tests), name="new")
    runs.edit_run(actor, base.id, tags=["main"])
    for machine in ("laptop", "empty"):
        empty_machine(machine)
        child = command("rerun", base.id)
        assert (child.test_set, child.tests, child.version, child.edge.shared) == ("new", 5, 3, 3)
        assert child.tags == ["main"]
    delete_test_set(actor, "new")
    assert command("rescore", base.id, "--metric", "regex:echo").version_id == base.version_id
    assert [info.test_set.name for info in list_test_sets(actor)] == ["old"]


def test_every_command_about_runs_acts_on_the_server_once_one_is_set(
    actor, dashboard, endpoint, cli, empty_machine, monkeypatch
):
    theirs = evaluate(actor, endpoint, echo_tests(2), name="a/b", tags=["main"])
    evaluate(actor, endpoint, name="other")
    empty_machine("laptop")
    mine = branchmark.evaluate(str, echo_tests(2), metrics=["contains"])
    monkeypatch.setenv("BRANCHMARK_SERVER", dashboard.link())
    assert [run["id"] for run in json.loads(cli("runs", "--tag", "main", "--json").stdout)] == [theirs.id]
    assert endpoint.url in cli("config", "a/b").stdout
    assert "nothing to cancel" in cli("cancel", "a/b", status=2).stderr
    cli("set-parent", "other", "a/b")
    assert "a/b (copy)" in cli("duplicate", "a/b").stdout
    cli("delete", "latest", "--yes")
    cli("archive", "a/b")
    assert [(run.name, run.parent_id) for run in runs.list_runs(actor)[0]] == [("other", theirs.id)]
    monkeypatch.delenv("BRANCHMARK_SERVER")
    assert branchmark.get_run("latest").id == mine.id


def test_a_copy_stays_a_copy_and_a_child_finds_a_parent_that_came_after_it(actor, endpoint, tmp_path):
    def send(run):
        pack_run(actor, run.id, file := io.BytesIO())
        return receive_run(team, io.BytesIO(file.getvalue()))

    team = create_workspace(replace(actor, db=Database(tmp_path / "team")), "default")
    import_tests(actor, echo_tests(2), name="tests")
    priced = {"url": endpoint.url, "input_price": 1, "output_price": 1}
    original = run_spec(actor, tests="tests", endpoint=priced, model="m", metrics=["contains"])
    copy = runs.duplicate(actor, original.id)
    assert (send(copy).source, send(copy).cost, send(copy).parent_id) == ("replicate", None, None)
    assert send(original).cost == original.cost > 0
    assert (send(copy).parent_id, send(copy).edge.label) == (original.id, "copy")


def test_sending_a_run_again_does_not_undo_a_gate_that_it_failed_there(actor, tmp_path):
    def send(run):
        pack_run(actor, run.id, file := io.BytesIO())
        return receive_run(team, io.BytesIO(file.getvalue()))

    team = create_workspace(replace(actor, db=Database(tmp_path / "team")), "default")
    send(marked(actor, "++++", name="good", tags=["main"]))
    send(worse := marked(actor, "+--!", parent="good", tags=["main"]))
    assert not check_gate(team, worse.id, GateRules(no_regression=True))
    assert send(worse).gate_failed
    assert runs.get_run(team, "latest:main").run.name == "good"


def packed_and_deleted(actor):
    run, file = (
        run_outputs(actor, [{"prompt": f"q{n}", "expected": "a", "output": "a"} for n in range(2)]),
        io.BytesIO(),
    )
    pack_run(actor, run.id, file)
    results = list(all_results(actor, run.id))
    runs.delete_runs(actor, [run.id])
    return gzip.decompress(file.getvalue()), results


def test_a_bundle_gives_the_same_results_and_stays_in_one_workspace(actor):
    text, results = packed_and_deleted(actor)
    run = receive_run(actor, io.BytesIO(gzip.compress(text)))
    assert (run.status, run.version, list(all_results(actor, run.id))) == ("succeeded", 1, results)
    with pytest.raises(Conflict):
        receive_run(create_workspace(actor, "other"), io.BytesIO(gzip.compress(text)))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: gzip.compress(text)[:-20],
        lambda text: gzip.compress(text.replace(b'"score":1.0', b'"score":7.0')),
        lambda text: gzip.compress(text.replace(b'"position":1', b'"position":0')),
        lambda text: gzip.compress(text.replace(b'"positions":[0,1]', b'"positions":[0,2]')),
        lambda text: gzip.compress(text.partition(b"\n")[0]),
    ],
)
def test_a_damaged_bundle_is_refused_whole(actor, spoil):
    text, _ = packed_and_deleted(actor)
    with pytest.raises(BadInput):
        receive_run(actor, io.BytesIO(spoil(text)))
    assert runs.list_runs(actor)[1] == 0
