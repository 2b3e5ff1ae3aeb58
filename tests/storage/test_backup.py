import json
import zipfile
from dataclasses import replace

import pytest

from branchmark.access.keys import owner_key
from branchmark.actions import links, plans, storage
from branchmark.actions.diagnostics import pair_diagnostics, run_diagnostics
from branchmark.actions.endpoints import save_endpoint, save_project
from branchmark.actions.launch import execute, resume
from branchmark.actions.runs import delete_runs, get_run, list_runs
from branchmark.actions.testsets import import_tests
from branchmark.errors import Forbidden
from branchmark.model.endpoint import EndpointConfig
from branchmark.store.database import Database
from tests.storage import sample
from tests.support.dashboard import wait_for
from tests.support.predictions import classified, logged
from tests.support.runs import echo_tests, run_spec


@pytest.fixture
def move_to(monkeypatch, tmp_path):
    """Points the commands at another home folder, and returns it."""

    def move(name, url=""):
        monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / name))
        monkeypatch.setenv("BRANCHMARK_DATABASE_URL", url)
        return Database(tmp_path / name, url or None)

    return move


@pytest.mark.parametrize("way", ["backup", "copy"])
def test_predictions_and_folds_are_carried(way, cli, move_to, request):
    def evidence(db):
        actor = sample.owner_of(db)
        folds = get_run(actor, "folded").experiment.folds
        return folds, pair_diagnostics(actor, "a", "b"), run_diagnostics(actor, "b", holdout=True)

    actor = sample.owner_of(first := move_to("first"))
    logged(actor, "folded", score=[0.7, 0.8, 0.9, 0.8, 0.8])
    logged(actor, "a", predictions=classified(2))
    logged(actor, "b", "a", predictions=classified(3).assign(holdout=[False] * 500 + [True] * 100))
    folds, pair, held_out = before = evidence(first)
    assert (list(folds), pair.total.shared, held_out.rows) == ([0.7, 0.8, 0.9, 0.8, 0.8], 500, 100)
    if way == "backup":
        cli("backup", "all.zip")
        second = move_to("second")
        cli("restore", "all.zip")
    else:
        cli("db", "copy", url := request.getfixturevalue("postgres_url"))
        second = move_to("first", url)
    assert evidence(second) == before


def test_everything_survives_postgres_and_back(cli, move_to, postgres, postgres_url, endpoint, tmp_path):
    first = move_to("first")
    actor = sample.owner_of(first)
    sample.fill(actor)
    save_project(actor, "shop")
    save_endpoint(actor, "bot", "shop", EndpointConfig(url=endpoint.url), secret="planted-secret")
    rows, key = sample.all_rows(first), owner_key(first.home)

    assert "1 workspace, 4 runs and 8 results" in cli("db", "copy", postgres_url).stdout
    assert "already" in cli("db", "copy", postgres_url, status=2).stderr
    assert sample.all_rows(move_to("first", postgres_url)) == sample.all_rows(first) == rows

    cli("backup", "all.zip")
    assert (tmp_path / "all.zip").stat().st_mode & 0o077 == 0
    with zipfile.ZipFile("all.zip") as backup:
        assert not any(b"planted-secret" in backup.read(name) for name in backup.namelist())

    for name, url in [("sqlite", ""), ("postgres", postgres.new_database())]:
        db = move_to(name, url)
        cli("restore", "all.zip")
        restored = sample.owner_of(db)
        assert sample.all_rows(db) == rows and owner_key(db.home) == key
        sample.check(restored)
        assert plans.list_plans(restored)[1] == 1
        endpoint.headers.clear()
        run_spec(restored, tests="tests", endpoint="bot", model="m", metrics=["contains"])
        assert endpoint.headers[0]["Authorization"] == "Bearer planted-secret"


def test_a_backup_during_a_run_restores_and_resumes(actor, cli, spawn, move_to, endpoint):
    import_tests(actor, echo_tests(300), name="parcels")
    endpoint.latency = 0.2
    options = ["--url", endpoint.url, "--model", "m", "--metric", "contains", "--concurrency", 2, "--name", "live"]
    running = spawn("run", "parcels", *options)
    wait_for(lambda: any(run.done for run in list_runs(actor)[0]), "the first results")
    cli("backup", "live.zip")
    assert "'live' is executing" in cli("restore", "live.zip", "--replace", status=2).stderr
    endpoint.latency = 0
    assert running.wait(120) == 0

    db = move_to("elsewhere")
    saved = json.loads(cli("restore", "live.zip", "--json").stdout)["rows"]["result"]
    restored = sample.owner_of(db)
    run = get_run(restored, "live").run
    assert run.status == "interrupted" and 0 < run.done == saved < 300
    endpoint.bodies.clear()
    run = execute(restored, resume(restored, "live", runner="local"))
    assert (run.status, run.passed, len(endpoint.bodies)) == ("succeeded", 300, 300 - saved)


def test_replacing_keeps_what_was_there_and_what_was_revoked(actor, cli, home):
    sample.fill(actor)
    cli("backup", "old.zip")
    delete_runs(actor, ["add"])
    links.revoke_link(actor, "ci")
    later = sample.all_rows(actor.db)

    assert "--replace" in cli("restore", "old.zip", status=2).stderr
    assert sample.all_rows(actor.db) == later
    replaced = json.loads(cli("restore", "old.zip", "--replace", "--json").stdout)["replaced"]
    sample.check(actor)
    assert links.list_links(actor)[0].revoked_at is not None

    cli("restore", replaced, "--replace")
    assert sample.all_rows(actor.db) == later


@pytest.mark.parametrize("restarted", [True, False])
def test_replacing_brings_back_no_replaced_owner_key(actor, cli, restarted):
    leaked = owner_key(actor.db.home)
    cli("backup", "old.zip")
    (actor.db.home / "owner.key").unlink()
    new = owner_key(actor.db.home) if restarted else None
    cli("restore", "old.zip", "--replace")
    assert owner_key(actor.db.home) != leaked and new in (None, owner_key(actor.db.home))


def test_bad_input_changes_nothing(actor, cli, tmp_path, move_to):
    owner_key(actor.db.home)
    rows = sample.all_rows(actor.db)
    cli("backup", "good.zip", "--no-keys")
    assert zipfile.ZipFile("good.zip").namelist() == ["branchmark.db"]
    assert "exists already" in cli("backup", "good.zip", status=2).stderr
    assert "no folder" in cli("backup", "nowhere/a.zip", status=2).stderr
    for long in ["a" * 300 + ".zip", "a" * 300 + "/a.zip"]:
        assert "name too long" in cli("backup", long, status=2).stderr

    good = (tmp_path / "good.zip").read_bytes()
    (tmp_path / "cut.zip").write_bytes(good[: len(good) // 2])
    (tmp_path / "flipped.zip").write_bytes(good[:500] + bytes(50) + good[550:])
    for name, member in [("other.zip", "notes.txt"), ("junk.zip", "branchmark.db")]:
        with zipfile.ZipFile(name, "w") as other:
            other.writestr(member, "not a database" * 100)
    for name in ["cut.zip", "flipped.zip", "other.zip"]:
        assert "branchmark backup" in cli("restore", name, "--replace", status=2).stderr
    assert "not a database" in cli("restore", "junk.zip", "--replace", status=1).stderr
    assert "must look like" in cli("db", "copy", "mysql://u:hunter2@localhost/a", status=1).stderr
    assert sample.all_rows(actor.db) == rows
    assert not [*tmp_path.rglob(".restoring-*"), *tmp_path.rglob(".branchmark-*")]

    with pytest.raises(Forbidden):
        storage.back_up(replace(actor, local=False), tmp_path / "remote.zip")
    move_to("mistyped")
    assert "no data" in cli("backup", status=2).stderr
