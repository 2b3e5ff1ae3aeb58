"""The guard, over real HTTP. Each server takes seconds to start, so a test covers a whole subject."""

import socket

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from branchmark.actions.links import create_link, revoke_link
from branchmark.actions.runs import list_runs
from branchmark.server.guard import MAX_BODY

TREE = "/api/workspaces/default/experiment-tree"
UPLOAD = "/_stcore/upload_file/session/file"
PATHS = ["/", "/team", TREE, "/api", "/_stcore/health", "/_stcore/metrics", "/media/a.csv", "/component/a/index.html"]


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def cookie_of(reply):
    return {"Cookie": reply.headers["set-cookie"].partition(";")[0]}


def stream(dashboard, headers):
    return connect(f"ws://127.0.0.1:{dashboard.port}/_stcore/stream", additional_headers=headers, proxy=None)


def test_only_our_own_pages_with_a_key_get_in(dashboard):
    client = httpx.Client(base_url=dashboard.url, trust_env=False, timeout=60)

    for path in [*PATHS, "/static/js/index.js", "/favicon.png"]:
        assert client.get(path).status_code == 401, path
        assert client.get(path, headers=bearer("bm_wrong")).status_code == 401, path
        assert client.get(path, headers=dashboard.headers | {"Host": "other.example"}).status_code == 403, path
    assert "Paste your link" in client.get("/team", headers={"Accept": "text/html,*/*"}).text
    assert client.get("/_stcore/health").text == "Reload the page to sign in."
    assert "Bearer" in client.get(TREE).json()["detail"]
    assert client.get(TREE, params={"key": dashboard.key}).status_code == 401
    assert client.get(TREE, headers=dashboard.headers).json()["nodes"] == []

    swap = client.get("/run", params=[("run", "a b&c"), ("key", dashboard.key), ("tag", "x"), ("tag", "y")])
    client.cookies.clear()
    assert (swap.status_code, swap.headers["location"]) == (303, "./run?run=a+b%26c&tag=x&tag=y")
    assert "HttpOnly" in swap.headers["set-cookie"] and "SameSite=lax" in swap.headers["set-cookie"]
    assert dashboard.key not in swap.headers["set-cookie"]
    cookie = cookie_of(swap)
    assert client.get(TREE, headers=cookie).status_code == 200
    assert client.get(TREE, headers={"Cookie": cookie["Cookie"][:-1]}).status_code == 401
    assert client.get(TREE, headers=bearer(cookie["Cookie"].partition("=")[2])).status_code == 401
    assert client.get(f"{dashboard.url}//other.example/?key={dashboard.key}").headers["location"] == "./"
    client.cookies.clear()
    assert "not valid" in client.get("/?key=é").text

    for origin in ["http://other.example", "null", f"http://127.0.0.1:{dashboard.port + 1}"]:
        assert client.post(TREE, headers=cookie | {"Origin": origin}).status_code == 403
        with pytest.raises(InvalidStatus, match="403"):
            stream(dashboard, cookie | {"Origin": origin}).__enter__()
    with pytest.raises(InvalidStatus, match="403"):
        stream(dashboard, {}).__enter__()
    with stream(dashboard, cookie | {"Origin": dashboard.url}) as own:
        assert own.ping().wait(30)

    assert client.post("/", content=b"key=" + b"a" * 10_000).status_code == 413
    for request in ["POST /api/workspaces/default/runs", f"PUT {UPLOAD}"]:
        with socket.create_connection(("127.0.0.1", dashboard.port), timeout=60) as raw:  # refused with no byte sent
            head = f"{request} HTTP/1.1\r\nHost: localhost\r\nCookie: {cookie['Cookie']}\r\n"
            raw.sendall(f"{head}Content-Length: {MAX_BODY + 1}\r\n\r\n".encode())
            assert b" 413 " in raw.recv(100)

    assert dashboard.log.count(dashboard.key) == 1  # the link that the server prints


def test_a_viewer_only_reads_and_revoking_ends_everything(actor, stopped_dashboard):
    dashboard = stopped_dashboard.start("--no-print-key")
    viewer, editor = create_link(actor, "guest", "viewer"), create_link(actor, "ci", "editor")
    client = httpx.Client(base_url=dashboard.url, trust_env=False, timeout=60)
    cookie = cookie_of(client.get("/", params={"key": viewer.key}))
    client.cookies.clear()
    logs, experiment = "/api/workspaces/default/experiments", {"experiments": [{"key": "a"}]}

    assert client.get(TREE, headers=bearer(viewer.key)).status_code == 200
    for method in ("PUT", "DELETE"):
        assert "only view" in client.request(method, UPLOAD, headers=cookie).json()["detail"]
    assert client.post(logs, json=experiment, headers=cookie).status_code == 403
    assert client.post(logs, json=experiment, headers=bearer(editor.key)).is_success
    assert [run.created_by for run in list_runs(actor)[0]] == ["ci"]

    with stream(dashboard, cookie) as revoked, stream(dashboard, bearer(editor.key)) as other:
        revoke_link(actor, "guest")
        with pytest.raises(ConnectionClosed, match="1008"):
            revoked.recv(timeout=30)
        assert other.ping().wait(30)
    for path in PATHS:
        assert client.get(path, headers=cookie).status_code == 401, path
        assert client.get(path, headers=bearer(viewer.key)).status_code == 401, path
    assert "revoked" in client.get("/", params={"key": viewer.key}).text

    assert not any(key in dashboard.log for key in (dashboard.key, viewer.key, editor.key))
    assert "Traceback" not in dashboard.log
