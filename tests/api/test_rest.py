"""The REST API of a real server."""

import re

import httpx

from branchmark.actions.links import create_link
from tests.support.dashboard import wait_for
from tests.support.runs import run_outputs

CSV = "prompt,expected,holdout\n" + "".join(f"Where is {n}?,{n if n % 3 else 'lost'},{n == 7}\n" for n in range(1, 8))


def client(dashboard, key=None):
    headers = {"Authorization": f"Bearer {key or dashboard.key}"}
    return httpx.Client(base_url=f"{dashboard.url}/api/workspaces/default/", headers=headers, timeout=60)


def test_a_script_imports_launches_reads_and_manages_runs(dashboard, endpoint):
    api = client(dashboard)

    def ended(queued):
        assert queued.status_code in (200, 201), queued.text
        path = f"runs/{queued.json()['id']}"
        return wait_for(lambda: (run := api.get(path).json())["status"] not in ("queued", "running") and run)

    [imported] = api.post("test-sets", params={"filename": "parcels.csv"}, content=CSV).json()
    assert (imported["name"], imported["tests"], imported["held_out"]) == ("parcels", 7, 1)
    assert api.get("test-sets/parcels/tests", params={"offset": 5}).json()["items"][0]["prompt"] == "Where is 6?"
    catalog = api.get("catalog").json()
    assert list(catalog["test_sets"][imported["id"]]["versions"].values()) == [1]
    assert "contains" in {metric["name"] for metric in catalog["metrics"].values()}

    spec = {"tests": "parcels", "endpoint": {"url": endpoint.url}, "model": "m", "metrics": ["contains"]}
    first = ended(api.post("runs", json=spec | {"name": "a/b 100%.."}))
    assert (first["status"], first["passed"], first["total"], first["created_by"] != "") == ("succeeded", 4, 6, True)
    named = "runs/a%252Fb 100%2525.."
    page = api.get(f"{named}/results", params={"offset": 1, "limit": 2}).json()
    assert (page["total"], [item["verdict"] for item in page["items"]]) == (6, ["fail", "pass"])

    child = ended(api.post("runs", json={"parent": "latest", "model": "n", "tags": ["try"]}))
    assert ended(api.post(f"{named}/rescore", json={"metrics": ["exact_match"]}))["passed"] == 0
    assert ended(api.post(f"{named}/rerun"))["source"] == "rerun"
    assert [run["id"] for run in api.get("runs", params={"tag": "try"}).json()["items"]] == [child["id"]]
    assert api.get("runs", params={"limit": 1}).json()["total"] == 4
    edges = {edge["child"]: edge for edge in api.get("experiment-tree").json()["edges"]}
    assert (edges[child["id"]]["levers"], edges[child["id"]]["delta"]) == (["algorithm"], 0)

    endpoint.latency = 600
    [slow] = api.post(f"{named}/sweep", json={"setting": "model", "values": ["slow"]}).json()
    assert ended(api.post(f"runs/{slow['id']}/cancel"))["status"] == "cancelled"
    endpoint.latency = 0
    assert ended(api.post(f"runs/{slow['id']}/resume"))["status"] == "succeeded"
    assert api.patch(named, json={"name": "first"}).json()["name"] == "first"
    assert api.delete("runs/first").status_code == 204
    assert api.get(f"runs/{child['id']}").json()["parent_id"] is None


def test_refusals_have_their_status_and_a_viewer_changes_nothing_by_any_route(actor, dashboard, monkeypatch):
    run, api = run_outputs(actor, [{"prompt": "q", "expected": "a", "output": "a"}]), client(dashboard)
    for path in ("runs/nobody", "runs/nobody/results", "test-sets/none", "../elsewhere/experiment-tree"):
        assert api.get(path).status_code == 404, path
    assert api.get("runs", params={"limit": 0}).json()["detail"].startswith("query.limit")
    refused = api.post("runs", json={"endpoint": {"url": "http://127.0.0.1:9", "api_key": "sk-planted"}})
    assert (refused.status_code, "sk-planted" in refused.text) == (422, False)
    from_env = {
        "tests": "tests",
        "model": "m",
        "metrics": ["contains"],
        "endpoint": {"url": "http://127.0.0.1:9", "api_key_env": "HOME"},
    }
    assert "HOME" in api.post("runs", json=from_env).json()["detail"]
    assert api.post("runs", content=b"[" * 10**5).status_code in (400, 422)
    assert api.post("uploads", content=b"not a run").status_code == 422

    viewer, before = client(dashboard, create_link(actor, "Vera", "viewer").key), api.get("runs").json()
    schema = api.get(f"{dashboard.url}/api/openapi.json").json()
    writes = [(method, path) for path, methods in schema["paths"].items() for method in methods if method != "get"]
    assert len(writes) > 15
    for method, path in writes:
        address = re.sub(r"\{\w+\}", run.id, path.replace("{workspace_id}", "default"))
        answer = viewer.request(method, f"{dashboard.url}/api{address}", json={})
        assert answer.status_code == 403, (method, path, answer.text)
    assert viewer.get("runs").json() == before
