"""Curves and files on a real server: from a script on another machine, over REST, and in a browser."""

import io

import httpx
import plotly.graph_objects as go
import pytest
from PIL import Image
from playwright.sync_api import expect

import branchmark
from branchmark import track
from branchmark.actions.attachments import attach_file
from branchmark.actions.links import create_link
from branchmark.actions.tracking import log_experiments
from tests.support.dashboard import open_page, settle

pytestmark = pytest.mark.slow

SCRIPT = "<script>top.ran = true</script>"
SVG = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.ran = true">{SCRIPT}</svg>'


def test_a_remote_training_is_watched_live_and_its_files_never_run(actor, dashboard, page, cli, tmp_path, monkeypatch):
    with track("base", metric="mae", server=dashboard.link(), git=False) as base:
        base.log(step=0, metrics={"loss": 4}, score=2)
    with track("net", parent=base, metric="mae", server=dashboard.link(), git=False) as run:
        open_page(page, dashboard, "run", run=run.id)
        run.log(step=7, metrics={"loss": 0.25})
        expect(page.get_by_text("at step 7")).to_be_visible()
        run.attach(Image.new("RGB", (30, 20), "red"), "red.png")
        run.attach(SVG.encode(), "drawing.svg")
        run.attach(SCRIPT.encode(), "report.html")
        run.attach(go.Figure(go.Bar(y=[1]), {"title": SCRIPT}), "bars")
        expect(page.get_by_text("Files (4)")).to_be_visible()
        run.log(score=1)
    expect(page.get_by_text("Succeeded")).to_be_visible()
    settle(page)
    assert [page.get_by_alt_text(name).evaluate("one => one.naturalWidth") for name in ("red.png", "drawing.svg")] == [
        30,
        9,
    ]
    expect(page.locator("pre", has_text=SCRIPT)).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").last.click()
    assert download.value.path().read_text() == SCRIPT
    served = httpx.get(download.value.url, headers=dashboard.headers).headers
    assert (served["content-type"], page.evaluate("window.ran")) == ("application/octet-stream", None)
    page.get_by_role("button", name="Delete", exact=False).last.click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Files (3)")).to_be_visible()
    open_page(page, dashboard, "compare", child=run.id)
    expect(page.locator(".scatterlayer .trace")).to_have_count(2)

    api = httpx.Client(base_url=f"{dashboard.url}/api/workspaces/default/runs/net/", headers=dashboard.headers)
    assert api.post("curves", json={"loss": {"steps": [9, 8], "values": [1, None]}}).status_code == 204
    assert api.get("curves", params={"name": "loss"}).json() == {
        "loss": {"steps": [7, 8, 9], "values": [0.25, None, 1]}
    }
    assert api.put("files/a b.svg", content=SVG).json()["size"] == len(SVG)
    got = api.get("files/a b.svg")
    assert (got.text, got.headers["content-type"]) == (SVG, "application/octet-stream")
    viewer = {"Authorization": f"Bearer {create_link(actor, 'Vera', 'viewer').key}"}
    assert [api.request(verb, "files/a b.svg", headers=viewer).status_code for verb in ("GET", "PUT", "DELETE")] == [
        200,
        403,
        403,
    ]
    assert [api.get(path).status_code for path in ("files/none", "curves?most=1")] == [404, 422]

    monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "laptop"))
    monkeypatch.delenv("BRANCHMARK_DATABASE_URL", raising=False)
    with track("offline", git=False) as offline:
        offline.log(step=1, metrics={"loss": float("nan")})
        offline.attach(b"\n\xff", "raw")
    cli("upload", "offline", "--server", dashboard.link())
    assert branchmark.curves(offline, server=dashboard.link()) == {"loss": {1: None}}
    assert branchmark.files(offline, server=dashboard.link()) == {"raw": b"\n\xff"}


def test_files_that_are_not_what_their_names_say_get_a_note(actor, app):
    curves = {f"layer {number}": {"steps": [0], "values": [None]} for number in range(8)}
    log_experiments(actor, [{"key": "a", "curves": curves}, {"key": "b"}])
    for name, content in {"a.png": b"GIF89a", "b.plotly.json": b'{"data": 3', "c.txt": b"\xff\0", "d.jpg": b""}.items():
        attach_file(actor, "a", name, io.BytesIO(content))
    drawn = app("run", role="viewer", run="a", curve="layer 7")
    html = "".join(element.proto.body for element in drawn.get("html"))
    assert (html.count("This is no image"), html.count("no Plotly figure"), len(drawn.get("plotly_chart"))) == (2, 1, 1)
    assert "Delete" not in [button.label for button in drawn.button]
