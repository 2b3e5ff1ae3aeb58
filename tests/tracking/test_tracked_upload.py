"""A tracked run goes to another machine with all that it holds: by upload, backup or a copy of the database."""

from dataclasses import replace
from io import BytesIO
from zipfile import ZipFile

import pandas as pd
import pytest

from branchmark import track
from branchmark.actions.attachments import download_file
from branchmark.actions.curves import get_curves
from branchmark.actions.runs import get_run, list_runs
from branchmark.actions.tracking import log_experiments
from branchmark.actions.transfer import pack_run, receive_run
from branchmark.errors import BadInput, Forbidden
from branchmark.store.database import Database
from tests.storage.sample import owner_of


@pytest.fixture
def team(tmp_path):
    team = owner_of(Database(tmp_path / "team"))
    yield team
    team.db.engine.dispose()


def train(key, error, parent=None):
    table = pd.DataFrame({"truth": range(20), "prediction": [n + error * (1 + n % 3) for n in range(20)]})
    with track(key, key=key, parent=parent, metric="mae", params={"error": error}, tags="t", git=False) as run:
        run.log(step=0, metrics={"loss": error}, predictions=table, score=[error, 2.9 * error])
        run.log(step=1, metrics={"loss": None})
        run.attach(bytes([error]), "model.bin")


def packed(actor, ref):
    pack_run(actor, ref, file := BytesIO())
    return BytesIO(file.getvalue())


def kept(actor, ref, revision=None):
    download_file(actor, ref, "model.bin", out := BytesIO(), revision=revision)
    return get_curves(actor, ref, revision=revision)["loss"].values, out.getvalue()


def test_an_upload_brings_every_revision_and_ties_a_child_to_its_own(actor, team):
    train("base", 3)
    train("child", 1, "base")
    early = packed(actor, "base")
    train("base", 2)
    assert receive_run(team, packed(actor, "child")).parent_id is None
    for file in (packed(actor, "base"), packed(actor, "child"), packed(actor, "base"), early):
        receive_run(team, file)
    for ref in ("base", "child"):
        here, there = get_run(actor, ref), get_run(team, ref)
        fields = {
            "id",
            "name",
            "tags",
            "score",
            "revision",
            "parent_id",
            "parent_revision",
            "source",
            "edge",
            "finished_at",
        }
        assert (there.run.model_dump(include=fields), there.experiment) == (
            here.run.model_dump(include=fields),
            here.experiment,
        )
    assert (there.run.edge.evidence, there.run.edge.parent_changed, there.experiment.folds) == ("rows", True, [1, 2.9])
    assert (kept(team, "base", 1), kept(team, "base")) == (([3, None], b"\x03"), ([2, None], b"\x02"))


def test_another_result_under_the_parents_key_is_not_its_parent(actor, team):
    train("base", 3)
    train("child", 1, "base")
    log_experiments(team, [{"key": "base", "metric": "mae", "score": 99}])
    assert receive_run(team, packed(actor, "child")).parent_id is None


@pytest.mark.parametrize("member", ["run.json", "0/predictions", "0/curves/0", "0/files/0"])
def test_a_damaged_upload_stores_nothing(actor, team, member):
    train("base", 3)
    with ZipFile(packed(actor, "base")) as whole, ZipFile(spoiled := BytesIO(), "w") as out:
        for name in {*whole.namelist()} - {member} if "files" in member else whole.namelist():
            out.writestr(name, whole.read(name)[: -1 if name == member else None])
    for file in (spoiled.getvalue(), packed(actor, "base").getvalue()[:-40]):
        with pytest.raises(BadInput):
            receive_run(team, BytesIO(file))
    with pytest.raises(Forbidden):
        receive_run(replace(team, agent=True), packed(actor, "base"))
    assert list_runs(team)[1] == 0


def test_a_running_run_is_not_sent(actor):
    with track("live", git=False), pytest.raises(BadInput, match="is running"):
        packed(actor, "live")
