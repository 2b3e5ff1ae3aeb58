"""Script, Markdown, templates, formulas and escapes in every text, and a planted key, through every interface."""

import csv
import io
import zipfile
from dataclasses import replace

import httpx
import pytest
from aiohttp import web
from playwright.sync_api import expect

from branchmark.actions import launch, runs
from branchmark.actions.behaviors import save_behavior
from branchmark.actions.endpoints import save_endpoint, save_project
from branchmark.actions.links import create_link
from branchmark.actions.metrics import save_metric
from branchmark.actions.plans import create_plan, draft_plan
from branchmark.actions.registry import register
from branchmark.actions.reviews import review
from branchmark.actions.sessions import begin_step
from branchmark.actions.testsets import import_tests
from branchmark.actions.tracking import log_experiments
from branchmark.model.endpoint import EndpointConfig
from branchmark.model.metric import MetricDef
from branchmark.model.spec import RunSpec
from pages.widgets.shell.routes import ROUTES
from tests.support.dashboard import open_page, settle, wait_for

KEY = "sk-planted-4f9a1c77e2b05d38"
NAME = "=1+1 ![](bait.png) <img src=bait.png onerror=alert(1)> [x](bait) {{7*7}} :red[x]\u202e"
TEXT = f"{NAME}\n\n<script>alert(2)</script>\n```\n![](bait.png)\n\x1b[2J\x1b]0;title\x07"


@pytest.fixture
def planted(actor, dashboard, endpoint):
    """Two evaluations, executed by the server, and two tracked runs. The endpoint gives its key back."""

    def answer(body):
        if "refuse" in body["messages"][-1]["content"]:
            return web.json_response({"error": {"message": f"Bad key {KEY} {TEXT}"}}, status=400)
        return f"{TEXT} {KEY} {body['model'][-1]}"

    endpoint.answer, person = answer, replace(actor, name=NAME)
    create_link(actor, NAME, "editor")
    save_endpoint(person, NAME, save_project(person, NAME).id, EndpointConfig(url=endpoint.url), secret=KEY)
    save_metric(person, MetricDef(name=NAME, kind="regex", config={"pattern": "1$"}), description=TEXT)
    about = {"expected": TEXT, "behavior": NAME, "category": NAME, NAME: TEXT}
    import_tests(person, [{"id": NAME, "prompt": TEXT, **about}, {"prompt": f"{TEXT} refuse", **about}], name=NAME)
    save_behavior(person, NAME, [NAME], description=TEXT, ref=NAME)
    step = begin_step(person, "session", NAME, NAME, NAME)

    def ended(who, number, **spec):
        texts = {"name": f"{NAME}{number}", "model": f"{NAME}{number}", "system_prompt": f"{TEXT}{number}"}
        lineage = {"tags": [NAME], "hypothesis": TEXT, "settings": {NAME: f"{TEXT}{number}"}}
        run = launch.launch(who, RunSpec(tests=NAME, endpoint=NAME, **texts, **lineage, **spec))
        wait_for(lambda: runs.get_run(actor, run.id).run.status == "partial", "the run")
        return run.id

    parent = ended(person, 1)
    child = ended(replace(person, step_id=step.step_id), 2, parent=parent)
    review(person, child, (0, 0), "pass", TEXT)
    register(person, parent, NAME, "production")
    create_plan(person, draft_plan(person, {"model": NAME}, name=NAME, parent=child, hypothesis=TEXT))
    tracked = {"metric": NAME, "direction": "higher", "metrics": {NAME: 1}, "tags": [NAME], "hypothesis": TEXT}
    settings = {"data": NAME, "algorithm": [NAME], "features": [NAME], "parameters": {NAME: TEXT}}
    log = [
        {"key": NAME, "score": 1, **tracked},
        {"key": f"{NAME}t", "parent": NAME, "score": 2, **tracked, "settings": settings},
    ]
    log_experiments(person, log)
    return {"parent": parent, "child": child, "tracked": runs.get_run(actor, f"{NAME}t").run.id}


def test_a_browser_runs_and_fetches_nothing_and_is_sent_no_key(planted, dashboard, browser):
    # Without the content policy, which would hide a fault of the pages.
    page, fetched, alerts, received = (
        browser.new_page(bypass_csp=True, viewport={"width": 1440, "height": 2400}),
        [],
        [],
        [],
    )
    page.on("request", lambda request: fetched.append(request.url.partition("?")[0]))
    page.on("dialog", lambda dialog: (alerts.append(dialog.message), dialog.dismiss()))
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(frame)))
    child, tracked = planted["child"], planted["tracked"]
    queries = {
        "runs": [
            {"view": "list", "sort": "score", "plot": "true", "x": "name", "filter": "name"},
            {"view": "tree", "node": child},
            {"view": "tree", "node": tracked},
        ],
        "run": [{"run": child, "result": "0.0"}, {"run": child, "result": "1.0"}, {"run": tracked}, {"run": NAME * 2}],
        "side_by_side": [{"run": [planted["parent"], child, tracked]}],
        "execute": [{"parent": child}],
        "compare": [{"child": child}, {"child": tracked}],
        "review": [{"run": planted["parent"]}],
        "test_set": [{"set": NAME}],
        "metrics": [{}, {"metric": NAME}],
        "endpoints": [{}, {"endpoint": NAME}],
    }
    showing = 0
    for route in ROUTES.values():
        for query in queries.get(route.stem, [{}]):
            open_page(page, dashboard, route.path, **query)
            showing += "bait.png" in page.inner_text("body")
            tabs = page.get_by_role("tab")
            for number in range(1 if "result" in query else max(1, tabs.count())):
                if number:
                    tabs.nth(number).click()
                    expect(tabs.nth(number)).to_have_attribute("aria-selected", "true")
                    settle(page)
                made = page.locator('img[src*="bait"], a[href$="bait"]')
                assert (made.count(), alerts) == (0, []), (route.stem, query)
    page.close()
    assert showing >= len(ROUTES)
    assert [url for url in fetched if "bait" in url or not url.startswith((dashboard.url, "data:", "blob:"))] == []
    assert received
    assert not any(KEY.encode() in frame for frame in received)


def test_exports_the_api_and_the_terminal_hold_text_and_no_key(planted, actor, dashboard, cli, home, endpoint):
    assert endpoint.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert endpoint.prompts[0].startswith(TEXT)
    child = planted["child"]
    commands = [("runs",), ("tree",), ("compare", planted["parent"], child), ("helped",), ("registry", "list")]
    commands += [("plan", "list"), ("tests", "list"), ("link", "--list"), ("metrics",), ("config", child)]
    commands += [
        ("rerun", child),
        ("gate", child, "--min-score", 1),
        ("runs", "--json"),
        ("results", child, "--format", "jsonl"),
    ]
    for command in commands:
        said = cli(*command, status=int(command[0] in ("rerun", "gate"))).output
        assert not any(bad in said for bad in ("\x1b", "\x07", KEY)), command

    for export in (("results", child), ("tests", "export", NAME)):
        table = cli(*export, "--format", "csv").stdout_bytes.decode("utf-8-sig")
        cells = [cell for row in csv.reader(io.StringIO(table, newline="")) for cell in row]
        assert any("1+1" in cell for cell in cells)
        assert not any(cell.startswith("=") or KEY in cell for cell in cells)
        with zipfile.ZipFile(io.BytesIO(cli(*export, "--format", "xlsx").stdout_bytes)) as workbook:
            parts = b"".join(map(workbook.read, workbook.namelist()))
        assert (b"=1+1" in parts, b"<f>" in parts, KEY.encode() in parts) == (True, False, False)

    api = httpx.Client(base_url=f"{dashboard.url}/api", headers=dashboard.headers, timeout=60)
    reads = [path for path, methods in api.get("/openapi.json").json()["paths"].items() if "get" in methods]
    replies = [api.get(path.replace("{workspace_id}", "default").replace("{run}", child)) for path in reads]
    assert sum(reply.is_success for reply in replies) > 12
    assert not any(reply.is_server_error or KEY in reply.text for reply in replies)

    dashboard.stop()
    files = [path for path in home.rglob("*") if path.is_file()]
    assert [path for path in [*files, dashboard.log_file] if KEY.encode() in path.read_bytes()] == []
