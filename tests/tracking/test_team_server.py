"""One real server: its routes, scripts on other machines, and the pages in a browser."""

import json

import httpx
import pytest
from playwright.sync_api import expect

from branchmark import track
from branchmark.actions import plans, sessions
from branchmark.actions.links import create_link
from branchmark.actions.registry import list_registrations
from branchmark.actions.runs import get_run
from branchmark.actions.tracking import log_experiments
from tests.support.dashboard import open_page, settle, wait_for
from tests.support.runs import echo_tests, evaluate

HOSTILE = "![x](http://127.0.0.1:9/x.png) <b>bold</b>"


def test_routes_and_remote_scripts(actor, dashboard, endpoint, cli, tmp_path, monkeypatch):
    api = httpx.Client(base_url=f"{dashboard.url}/api/workspaces/default/", headers=dashboard.headers, timeout=90)
    server, lines = dashboard.link(), tmp_path / "runs.jsonl"
    lines.write_text('{"key": "a", "metric": "mae", "score": 2}\n\n{"key": "b", "parent": "c"}\n')
    assert "runs.jsonl line 3: Its parent is missing" in cli("log", lines, "--server", server, status=2).stderr
    lines.write_text(lines.read_text().replace('"c"', '"a"'))
    assert "2 created" in cli("log", lines, "--server", server).stdout
    assert api.get("runs/a/revisions").json()["items"][0]["experiment"]["score"] == 2

    for name in "ab":
        cli("registry", "add", "team/churn", name, "--server", server)
    cli("registry", "stage", "team/churn", 1, "production", "--server", server)
    assert len(json.loads(cli("registry", "history", "--server", server, "--json").stdout)) == 3
    listed = api.get("registry", params={"offset": 1, "limit": 1}).json()
    assert (listed["total"], [(v["version"], v["stage"]) for v in listed["items"]]) == (2, [(1, "production")])

    evaluate(actor, endpoint, echo_tests(1), name="base")
    queued = api.post("plans", json={"parent": "base", "evaluation": {"model": "large"}}).json()["id"]
    assert [api.post(f"plans/{queued}/launch").status_code for _ in range(2)] == [202, 409]
    wait_for(lambda: api.get(f"plans/{queued}").json()["runs"][0]["status"] == "succeeded", "the launch")
    assert endpoint.bodies[-1]["model"] == "large"
    for method, path in [("GET", "plans/x"), ("DELETE", "plans/x"), ("POST", "plans/x/launch"), ("GET", "../x/plans")]:
        assert api.request(method, path).status_code == 404
    assert api.post("registry/churn/versions/9/stage", json={"stage": "shadow"}).status_code == 404
    viewer = {"Authorization": f"Bearer {create_link(actor, 'Vera', 'viewer').key}"}
    writes = {"experiments": {"experiments": []}, "plans": {"parent": "a"}, "registry": {"model": "m"}, "rebuild": None}
    assert {api.post(path, json=body, headers=viewer).status_code for path, body in writes.items()} == {403}

    plan_id = api.post("plans", json={"parent": "a", "tracked": {"parameters": {"depth": 9}}}).json()["id"]
    monkeypatch.setenv("BRANCHMARK_SERVER", server)
    monkeypatch.setattr("branchmark.sdk.track.BEAT_SECONDS", 0.05)
    with track("deep", metric="mae", plan=plan_id) as run:
        first = get_run(actor, run.id).run.alive_until
        wait_for(lambda: get_run(actor, run.id).run.alive_until != first, "a heartbeat")
        run.log(score=run.params["depth"] / 9)
    stored = get_run(actor, run.id).run
    assert (stored.status, stored.edge.delta, stored.alive_until) == ("succeeded", 1, None)

    monkeypatch.setattr("branchmark.sdk.track.PAUSES", ())
    with pytest.warns(UserWarning, match="branchmark log"), track("cut off", metric="mae") as run:
        run.log(score=3)
        dashboard.stop()
    monkeypatch.delenv("BRANCHMARK_SERVER")
    cli("log", *tmp_path.glob("branchmark-*.jsonl"))
    assert get_run(actor, run.id).run.score == 3


@pytest.mark.slow
def test_edit_settings_and_register_in_a_browser(actor, dashboard, page):
    settings = {"algorithm": "Ridge", "features": ["age", HOSTILE], "parameters": {"alpha": 1.0, HOSTILE: HOSTILE}}
    [base] = log_experiments(actor, [{"key": HOSTILE, "metric": "mae", "score": 2, "settings": settings}])
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))

    open_page(page, dashboard, "run", run=base.id)
    page.get_by_role("button", name="Register").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox", name="Name of the new model").fill("churn")
    page.keyboard.press("Enter")
    settle(page)
    dialog.get_by_text("In production").click()
    settle(page)
    dialog.get_by_role("button", name="Register").click()
    assert wait_for(lambda: list_registrations(actor))[0].stage == "production"
    settle(page)

    page.get_by_role("button", name="Edit settings").click()
    dialog.get_by_role("combobox", name="Parameters to change").click()
    page.get_by_role("option", name="alpha").click()
    settle(page)
    dialog.get_by_label("alpha", exact=True).and_(page.locator("input")).click()  # the open list must not cover it
    dialog.get_by_role("textbox", name="alpha").fill("0.5")
    page.keyboard.press("Enter")
    expect(dialog.get_by_text("alpha: 1.0 → 0.5")).to_be_visible()
    dialog.get_by_role("textbox", name="Algorithm to add").fill("Lasso")
    page.mouse.click(20, 400)  # beside the drawer, which closes it
    expect(dialog).to_be_hidden()
    settle(page)
    page.get_by_role("button", name="Edit settings").click()
    expect(dialog.get_by_role("textbox", name="alpha")).to_have_value("0.5")
    settle(page)
    dialog.get_by_role("textbox", name="Parameters to add").fill("depth = 3")
    dialog.get_by_role("button", name="Store plan").click()
    expect(page.get_by_text("BRANCHMARK_PLAN=")).to_be_visible()
    [plan], _ = plans.list_plans(actor)
    assert plan.changes == {"parameters": {"alpha": 0.5, "depth": 3}, "algorithm": ["Ridge", "Lasso"]}
    with pytest.warns(UserWarning, match="Lasso"), track("child", metric="mae", plan=plan.id) as run:
        run.log(score=run.params["alpha"])
    assert get_run(actor, run.id).run.source == "clone"

    step = sessions.begin_step(actor, "s1", HOSTILE, HOSTILE, HOSTILE)
    log_experiments(sessions.in_step(actor, step.step_token), [{"key": "c", "parent": base.id, "hypothesis": HOSTILE}])
    for path, query in [("registry", {}), ("sessions", {}), ("sessions", {"session": "s1", "step": step.step_id})]:
        open_page(page, dashboard, path, **query)
        expect(page.get_by_text(HOSTILE).first).to_be_visible()
    expect(page.get_by_text("Linked step")).to_be_visible()
    assert not [url for url in fetched if ":9/" in url]


def test_the_plans_page_launches_for_editors_only(actor, endpoint, app):
    evaluate(actor, endpoint, echo_tests(1), name="base")
    plan = plans.create_plan(actor, plans.draft_plan(actor, {"model": "large"}, parent="base"))
    assert app("plans", role="viewer").button(f"launch {plan.id} 0").disabled
    app("plans").button(f"launch {plan.id} 0").click().run()
    assert [run.status for run in plans.get_plan(actor, plan.id).runs] == ["queued"]


@pytest.mark.parametrize(("stem", "hint"), [("registry", "No model"), ("plans", "No plans"), ("sessions", "No agent")])
def test_empty_pages_say_what_to_do(app, stem, hint):
    assert any(hint in text.value for text in app(stem).markdown)
