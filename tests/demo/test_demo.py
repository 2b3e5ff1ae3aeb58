import socket
from contextlib import nullcontext, suppress
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from bs4 import BeautifulSoup

from branchmark.actions import launch, runs
from branchmark.actions.endpoints import list_endpoints
from branchmark.actions.tree import experiment_tree
from branchmark.actions.workspaces import local_actor
from branchmark.demo.hosting import running_demo
from branchmark.demo.identity import sample_port
from branchmark.model.spec import RunSpec
from tests.support.dashboard import wait_for
from tests.support.reading import words
from tests.support.runs import run_spec

RUNS = 14


@pytest.fixture
def demo(actor):
    return local_actor("demo")


def sample_url(demo):
    [endpoint] = list_endpoints(demo)
    return endpoint.config.url


def answers(url):
    with suppress(httpx.TransportError):
        body = {"messages": [{"role": "user", "content": "Hello"}]}
        return httpx.post(f"{url}/chat/completions", json=body, trust_env=False).is_success
    return False


def tour(app):
    """The query of each link beside "Start here"."""
    [row] = [html.proto.body for html in app("runs", workspace="demo").get("html") if "Start here" in html.proto.body]
    return [dict(parse_qsl(urlsplit(link["href"]).query)) for link in BeautifulSoup(row, "html.parser")("a")]


def test_the_first_screen_has_every_kind_of_edge_and_restarts_change_no_lever(demo, actor, app):
    with running_demo(demo):
        first_url = sample_url(demo)
        streamed = run_spec(demo, parent="production", stream=True, name="streamed")
        assert streamed.edge.delta == 0
        assert run_spec(demo, parent="Refund agent", stream=True, name="streamed agent").score == 1
        runs.delete_runs(demo, ["streamed", "streamed agent"])
    tree = experiment_tree(demo)
    names = {node.id: node.name for node in tree.nodes}
    edges = {names[edge.child]: edge for edge in tree.edges}
    assert len(names) == RUNS
    assert {node.name: node.status for node in tree.nodes if node.status != "succeeded"} == {"No retrieval": "stopped"}
    assert {name: edge.tone for name, edge in edges.items() if edge.delta and not edge.within_noise} == {
        "BM25 retriever": "better",
        "Add a guardrail": "better",
        "Admit not knowing": "better",
        "Add past returns": "better",
        "Fewer tool calls": "worse",
        "No retrieval": "worse",
        "Shorter answers": "worse",
        "Strict guardrail": "worse",
    }
    for lucky in (edges["Read three passages"], edges["Add the weekend"]):
        assert lucky.within_noise and lucky.delta > 0
    assert not edges["Misuse tests only"].comparable
    assert [node.name for node in tree.nodes if node.group_best] == [
        "Add past returns",
        "Refund agent",
        "Admit not knowing",
    ]
    assert [node.name for node in tree.nodes if node.stage == "production"] == ["Add a guardrail"]
    assert runs.list_runs(actor)[1] == 0

    agent, stopped, models = tour(app)
    assert "called refund(order=1041), where the baseline called check_policy" in words(app("compare", **agent))
    assert "clearly worse than its parent" in app("run", **stopped).info[0].value
    assert names[models["node"]] == "Add the weekend"
    legend = words(app("runs", workspace="demo", of=models["node"], column="category", value="Parts"))
    assert "worse here" in legend and "passes" not in legend

    assert "retriever: bm25 → none stopped early" in words(app("insights", workspace="demo"))

    runs.delete_runs(demo, ["Shorter answers"])
    for port_is_taken in (False, True):
        waiting = launch.cancel(demo, launch.launch(demo, RunSpec(parent="production")).id)
        with (
            socket.create_server(("127.0.0.1", sample_port(first_url))) if port_is_taken else nullcontext(),
            running_demo(demo),
        ):
            assert (sample_url(demo) != first_url) == port_is_taken
            resumed = launch.execute(demo, launch.resume(demo, waiting.id, runner="local"))
            again = launch.execute(demo, launch.rerun(demo, "production", runner="local"))
        for run in (resumed, again):
            assert (run.status, run.edge.levers, run.edge.delta) == ("succeeded", [], 0)
    assert runs.list_runs(demo, runs.RunFilter(search="Shorter"))[1] == 0
    assert runs.get_run(demo, "Strict guardrail").run.edge.label == edges["Strict guardrail"].label


@pytest.mark.slow
def test_it_survives_a_kill_half_way_and_two_starts_at_once(demo, spawn):
    command = ("demo", "--no-browser", "--port", 0)
    killed = spawn(*command)
    wait_for(lambda: runs.list_runs(demo)[1] >= 6, "the third evaluation")
    killed.kill()
    killed.wait()
    assert runs.list_runs(demo)[1] < RUNS

    other = spawn(*command)
    wait_for(lambda: answers(sample_url(demo)), "the other demo's assistant")
    with running_demo(demo):
        found, _ = runs.list_runs(demo)
        assert len({run.name for run in found}) == len(found) == RUNS
        assert {run.status for run in found} == {"succeeded", "stopped"}
        assert any("workspace=demo" in line for line in other.stdout)

        url = sample_url(demo)
        other.terminate()
        other.wait()
        wait_for(lambda: answers(url), "this demo to take the assistant over")
