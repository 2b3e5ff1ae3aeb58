"""Sharing the dashboard, in a real browser."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from branchmark.actions.links import create_link
from branchmark.actions.tracking import log_experiments
from branchmark.actions.workspaces import create_workspace
from tests.support.clicking import choose, click
from tests.support.dashboard import missing, open_page, settle, wait_for
from tests.support.postgres import free_port

MANUAL = Path(__file__).parents[2] / "docs" / "deployment.md"


def test_share_a_link_restart_and_revoke(actor, dashboard, page, browser):
    create_workspace(actor, "rag")
    open_page(page, dashboard, "team")
    assert page.url == f"{dashboard.url}/team"
    choose(page, "Workspace", "rag")
    expect(page).to_have_url(f"{dashboard.url}/team?workspace=rag")
    settle(page)
    page.get_by_role("button", name="New link").click()
    page.get_by_role("textbox", name="Name").fill("guest")
    page.get_by_role("button", name="Make link").click()
    link = page.get_by_role("dialog").locator("pre").inner_text().strip()
    assert link.startswith(f"{dashboard.url}/?workspace=rag&key=")
    click(page.get_by_role("dialog"), "Close")
    expect(page.get_by_role("button", name="Revoke")).to_be_visible()

    with browser.new_context() as other:
        guest, deep_link = other.new_page(), f"{dashboard.url}/team?workspace=rag"
        guest.goto(deep_link)
        guest.get_by_label("Paste your link or key").fill("wrong")
        guest.keyboard.press("Enter")
        expect(guest.get_by_role("alert")).to_contain_text("not valid")

        dashboard.stop()
        dashboard.start()
        guest.get_by_label("Paste your link or key").fill(link)
        guest.keyboard.press("Enter")
        expect(guest.get_by_text("Your link can only view")).to_be_visible()
        expect(guest.get_by_text("guest · Viewer")).to_be_visible()
        assert guest.url == deep_link

        page.reload()  # the cookie has outlived the restart
        page.get_by_role("button", name="Revoke").click()
        page.get_by_role("button", name="Revoke link").click()
        expect(page.get_by_text("Nobody else has a link")).to_be_visible()
        expect(guest.get_by_role("alert")).to_have_text("Your link was revoked.")
    assert link.partition("key=")[2] not in dashboard.log


@pytest.fixture
def nginx(tmp_path):
    """Starts nginx with the manual's own configuration, without its TLS."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin") or missing("nginx")
    started = []

    def start(port, upstream):
        site = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
        site = re.sub(r" *ssl_.*\n", "", site).replace("443 ssl", f"127.0.0.1:{port}").replace(":8501", f":{upstream}")
        folders = [f"{use}_temp_path {tmp_path};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
        (tmp_path / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {tmp_path}/nginx.pid; events {{}}\n"
            f"http {{ access_log off; {' '.join(folders)} {site.replace('/var/log/nginx', str(tmp_path))} }}"
        )
        started.append(subprocess.Popen([program, "-e", "stderr", "-c", tmp_path / "nginx.conf"]))
        wait_for((tmp_path / "nginx.pid").exists, "nginx")

    yield start
    for process in started:
        process.terminate()
        process.wait()


@pytest.mark.slow
def test_behind_nginx_under_a_prefix(actor, stopped_dashboard, nginx, page, tmp_path):
    port, stopped_dashboard.port = free_port(), free_port()
    public = f"http://localhost:{port}/branchmark"
    dashboard = stopped_dashboard.start("--public-url", public)
    nginx(port, dashboard.port)
    key = create_link(actor, "ci", "editor").key
    log_experiments(actor, [{"key": "first"}])
    assert f"{public}/?key=" in dashboard.log
    asked = []
    page.on("request", lambda request: asked.append(request.url))

    page.goto(f"{public}/team/?key={key}")
    expect(page.get_by_text("ci · Editor")).to_be_visible()
    assert page.url == f"{public}/team"
    assert {cookie["path"] for cookie in page.context.cookies() if "branchmark" in cookie["name"]} == {"/branchmark/"}
    page.get_by_role("button", name="New link").click()
    page.get_by_role("textbox", name="Name").fill("guest")
    page.get_by_role("button", name="Make link").click()
    expect(page.get_by_role("dialog").locator("pre")).to_contain_text(f"{public}/?key=")
    click(page.get_by_role("dialog"), "Close")

    # Each kind of request has its own route: an upload, the tree's frame, a download and the API.
    page.get_by_role("link", name="Test sets").click()
    settle(page)
    (tmp_path / "sums.csv").write_text("prompt,expected\n1+1,2\n")
    with page.expect_response(lambda reply: "/upload_file/" in reply.url) as upload:
        page.locator("input[type=file]").set_input_files(tmp_path / "sums.csv")
    assert upload.value.ok
    page.get_by_role("link", name="Runs").click()
    expect(page.frame_locator('iframe[title$=".agraph"]').locator("canvas")).to_be_visible()
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="JSON").click()
    tree = page.request.get(f"{public}/api/workspaces/default/experiment-tree").json()
    assert json.loads(download.value.path().read_text())["nodes"][0]["name"] == tree["nodes"][0]["name"] == "first"

    assert all(url.startswith((public, "data:", "blob:")) for url in asked), asked
    log = (tmp_path / "branchmark.log").read_text()
    assert "/branchmark/team" in log and key not in log
