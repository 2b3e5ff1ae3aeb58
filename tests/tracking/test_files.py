"""Files and figures that a run keeps."""

import json
from io import BytesIO
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
import pytest
from matplotlib.figure import Figure
from PIL import Image

import branchmark
from branchmark import track
from branchmark.actions.attachments import attach_file
from branchmark.actions.runs import get_run
from branchmark.actions.tracking import log_experiments
from branchmark.errors import BadInput, StorageError
from branchmark.model.artifacts import MAX_FILE_BYTES
from branchmark.runs import attachments
from branchmark.sdk import recorder


def test_a_script_attaches_files_and_figures(actor):
    axes = Figure().subplots()
    for fold in "12":
        Path(fold).mkdir()
        Path(fold, "notes.txt").write_text(fold)
    with track("net", git=False) as run:
        for thing in (axes, Image.new("CMYK", (3, 2)), go.Figure(go.Bar(y=[4])), pd.DataFrame({"figure": [1]})):
            run.attach(thing)
        run.attach(axes.figure, "drawing.svg")
        run.attach(b"old", "raw.bin")
        run.attach(b"\0\xff", "raw.bin")
        run.attach("1/notes.txt")
        run.attach(Path("2/notes.txt"))
        Path("1/notes.txt").write_text("changed afterwards")
    files = branchmark.files(run)
    assert Image.open(BytesIO(files.pop("figure-1.png"))).format == "PNG"
    assert Image.open(BytesIO(files.pop("figure-2.png"))).size == (3, 2)
    assert json.loads(files.pop("figure-1.plotly.json"))["data"][0]["y"] == [4]
    assert b"<svg" in files.pop("drawing.svg")
    assert files.pop("table-1.csv").split() == [b",figure", b"0,1"]
    assert files == {"raw.bin": b"\0\xff", "notes.txt": b"1", "2-notes.txt": b"2"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.png"], "There is no file"),
        (["."], "Nothing was attached"),
        ([object()], "not object"),
        ([b"x"], "Bytes need a name"),
        ([b"x", "../x"], "cannot be a path"),
        ([bytes(MAX_FILE_BYTES + 1), "big"], "limit of 25 MB"),
        ([b"123456", "six"], "a run's limit"),
    ],
)
def test_what_cannot_be_attached_does_not_cost_the_run(actor, monkeypatch, arguments, message):
    monkeypatch.setattr(attachments, "MAX_TOTAL_BYTES", 5)
    with pytest.warns(UserWarning, match=message), track("net", metric="mae", git=False) as run:
        run.attach(*arguments)
        run.attach(b"ok", "ok")
        run.log(score=1)
    assert (get_run(actor, run.id).run.score, branchmark.files(run)) == (1, {"ok": b"ok"})


def test_what_could_not_be_sent_is_saved_with_the_commands_that_send_it(actor, cli, monkeypatch):
    def down(*args, **options):
        raise StorageError("down")

    monkeypatch.setattr(recorder, "begin_draft", down)
    monkeypatch.setattr("branchmark.sdk.track.PAUSES", ())
    with pytest.warns(UserWarning, match="branchmark files add net") as warned:  # noqa: SIM117
        with track("net", key="net", metric="mae", git=False) as run:
            run.log(step=0, metrics={"loss": float("nan")}, score=1)
            run.attach(b"kept", "a.txt")
    assert "branchmark log" in str(warned[0].message)
    cli("log", *Path().glob("branchmark-*.jsonl"))
    cli("files", "add", "net", *Path().glob("branchmark-*/*"))
    assert get_run(actor, "net").run.score == 1
    assert (branchmark.curves("net"), branchmark.files("net")) == ({"loss": {0: None}}, {"a.txt": b"kept"})


def test_the_commands_list_get_and_delete_from_every_revision(actor, cli):
    for score in (1, 2):
        log_experiments(actor, [{"key": "net", "metric": "mae", "score": score}])
        attach_file(actor, "net", "é.bin", BytesIO(bytes([255, score])))
    assert cli("files", "list", "net").stdout == "é.bin (2 bytes)\n"
    assert cli("files", "get", "net", "é.bin", "--revision", 1).stdout_bytes == b"\xff\x01"
    cli("files", "delete", "net", "é.bin")
    assert branchmark.files("net", revision=1) == branchmark.files("net") == {}
    with pytest.raises(BadInput, match="no file"):
        branchmark.files("net", "é.bin")
