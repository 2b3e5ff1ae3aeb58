"""A model with tools on a team server."""

import json
from pathlib import Path

import branchmark
from branchmark.actions.results import get_result
from branchmark.actions.runs import get_run
from tests.execution.test_tool_loop import RESULTS, TESTS, TOOLS, model, outline
from tests.support.calling import status
from tests.support.dashboard import wait_for


def test_the_loop_runs_here_or_on_the_server_which_keeps_the_steps(actor, dashboard, endpoint, cli, empty_machine):
    def get(order: int):
        return "lamp"

    empty_machine("laptop")
    works, server = model([["get"]]), dashboard.link()
    endpoint.answer = lambda body: works(body) if len(body["messages"]) == 1 else status(400)
    config = {"url": endpoint.url, "trace_url": "https://traces.test/{{ trace_id }}"}
    run = branchmark.evaluate(config, TESTS, metrics=["contains"], tools=[get], server=server)
    broken = get_result(actor, run.id, 0)
    assert outline(broken.fragment) == ["model", "get", "model"]
    assert broken.trace_url == f"https://traces.test/{endpoint.headers[0]['traceparent'].split('-')[1]}"
    endpoint.answer = works
    assert branchmark.resume(run, tools=[get], server=server).passed == 1

    Path("eval.yaml").write_text(json.dumps({"tools": TOOLS, "tool_results": RESULTS}))
    queued = cli("run", "-c", "eval.yaml", "--parent", run.id, "--queue", "--server", server, "--json")
    child = json.loads(queued.stdout)["id"]
    wait_for(lambda: get_run(actor, child).run.status == "succeeded")
    assert get_result(actor, child, 0).reply.steps[1].output == '{"item": "lamp"}'
