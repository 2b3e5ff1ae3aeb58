"""An agent's steps in Compare, in a run's totals and in agents' tools."""

import json
import subprocess
import sys
from functools import partial

import pytest
from sqlmodel import update

import branchmark
from branchmark.actions.testsets import import_tests
from branchmark.connection import LocalConnection
from branchmark.mcp.server import create_server
from branchmark.runs.results import load_breakdown
from branchmark.runs.tool_use import MAX_TOOLS, OTHER_TOOLS
from branchmark.store.tables.runs import Selection
from tests.analysis.runs import marked
from tests.support.reading import frame, markup
from tests.tracking.test_agents import converse

HOSTILE = "<img src=x onerror=alert(1)> **bold**"
PARTED = 'At step 4, this run skipped check_policy(order="7") and called refund(order="7").'


def call(name, order, **more):
    step = {"kind": "tool", "name": name, "input": {"order": order}, "output": "ok", "latency": 0.25}
    return [{"kind": "model", "name": "m", "latency": 0.5, "input_tokens": 90, "output_tokens": 10}, step | more]


def agent(prompt, *, hasty):
    """The hasty one skips the policy for order 7 and any secret one, and its refund then fails."""
    order = prompt.split()[-1]
    skips = hasty and order in ("7", "secret")
    steps = call("get_order", order, output=HOSTILE) + ([] if skips else call("check_policy", order))
    steps += call("refund", order, **({"error": "Not allowed.", "output": None} if skips else {}))
    steps += call("secret_tool", order) if order == "secret" else []
    output = "Sorry." if skips else "Refunded."
    return {"output": output, "steps": [*steps, {"kind": "model", "output": output}]}


def orders(*names, holdout=()):
    return [{"id": n, "prompt": f"Refund {n}", "expected": "Refunded", "holdout": n in holdout} for n in names]


def careful_then_hasty(before, after=None, **child):
    usual = {"test_set": "refunds", "metrics": ["contains"]}
    parent = branchmark.evaluate(partial(agent, hasty=False), before, name="careful", **usual)
    return parent, branchmark.evaluate(
        partial(agent, hasty=True), after or before, name="hasty", parent=parent, **usual, **child
    )


def test_a_run_sums_up_its_tools_and_compare_takes_the_shared_tests(actor, app):
    _, child = careful_then_hasty(
        orders("7", "8", "old"), orders("new", "secret", "8", "7", holdout=["secret"]), repeats=2
    )
    totals = {name: (use.calls, use.errors, use.seconds) for name, use in child.summary.tools.items()}
    assert totals == {"get_order": (6, 0, 1.5), "refund": (6, 2, 1.5), "check_policy": (4, 0, 1)}
    shifts = {
        one.name: [(use.calls, use.per_result, use.errors, use.latency) for use in (one.before, one.after)]
        for one in branchmark.compare("hasty").tools
    }
    assert shifts == {
        "refund": [(2, 1, 0, 0.25), (4, 1, 2, 0.25)],
        "check_policy": [(2, 1, 0, 0.25), (2, 0.5, 0, 0.25)],
        "get_order": [(2, 1, 0, 0.25), (4, 1, 0, 0.25)],
    }
    assert frame(app("run", run=child.id, tab="Breakdown"))["Errors"] == ["0", "2 (33.3%)", "0"]
    assert frame(app("compare", child=child.id))["Per result"] == ["1.00", "1.00 → 0.50", "1.00"]


def test_a_baseline_without_stored_counts_is_not_taken_for_one_without_calls(actor):
    parent, _ = careful_then_hasty(orders("7"))
    with actor.write() as session:
        earlier = load_breakdown(session, parent.id)
        earlier.tools = None
        session.exec(update(Selection).where(Selection.run_id == parent.id).values(breakdown=earlier.to_bytes()))
    assert [one.before.calls for one in branchmark.compare("hasty").tools] == [1, 1, 1]


def test_calls_without_steps_count_and_made_up_names_are_pooled(actor):
    calls = [{"name": f"tool{n}"} for n in range(MAX_TOOLS + 5)]
    run = branchmark.evaluate(
        lambda prompt: {"output": "Refunded", "tool_calls": calls}, orders("7"), metrics=["contains"]
    )
    pooled = run.summary.tools[OTHER_TOOLS]
    assert (len(run.summary.tools), pooled.calls, pooled.seconds) == (MAX_TOOLS + 1, 5, None)


def test_the_command_marks_the_parting_in_text_and_in_json(actor, cli):
    careful_then_hasty(orders("7", "8"))
    text = cli("compare", "hasty", "--show", "broken").stdout
    assert PARTED in text and '> -   4  check_policy(order="7") → ok' in text
    assert "tool check_policy  2 → 1  1.00 → 0.50" in text
    [test] = json.loads(cli("compare", "hasty", "--show", "broken", "--json").stdout)["tests"]
    parting = test["alignment"]["parting"]
    names = test["parent"]["steps"][parting["before"]]["name"], test["child"]["steps"][parting["after"]]["name"]
    assert (parting["cause"], *names) == ("removed", "check_policy", "refund")
    [fixed] = branchmark.compare("hasty", "careful", show="fixed").tests
    assert fixed["alignment"]["sentence"] == 'At step 4, this run called check_policy(order="7"), an extra step.'


def test_plain_runs_have_no_alignment_and_no_tools(actor):
    child = marked(actor, "-", parent=marked(actor, "+").id)
    found = branchmark.compare(child.id, show="broken")
    assert (found.tools, found.tests[0]["alignment"]) == ([], None)


def test_starting_a_command_does_not_import_the_alignment():
    code = "import sys, branchmark.cli.execute, branchmark.cli.analysis; sys.exit('rapidfuzz' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("held_out_later", [False, True])
def test_an_agent_reads_the_parting_and_nothing_of_a_held_out_test(actor, held_out_later):
    hidden = orders("7", "secret", holdout=["secret"])
    careful_then_hasty(orders("7", "secret") if held_out_later else hidden)
    if held_out_later:
        import_tests(actor, hidden, name="refunds")

    async def talk(call):
        return [await call(tool, experiment_id="hasty") for tool in ("read_failures", "read_run")]

    failures, run = converse(create_server(LocalConnection(actor), "Agent"), talk)
    [failure] = failures["results"]
    assert failure["against_parent"]["sentence"] == PARTED
    assert failure["steps"][1:] == ['4 refund(order="7") → error: Not allowed.', "5 model: Sorry."]
    assert run["tools"]["refund"]["errors"] == 1
    assert "secret" not in json.dumps([failures, run])


def test_a_long_timeline_folds_all_but_its_ends_and_errors_and_cuts_long_texts(actor, app):
    steps = [step for n in range(500) for step in call("search", n, output="word " * 400, error=n == 250 and "Lost.")]
    run = branchmark.evaluate(lambda prompt: {"output": "No", "steps": steps}, orders("7"), metrics=["contains"])
    at = app("run", run=run.id, result="0.0")
    shown = markup(at).select_one(".steps")
    assert len(shown.select(".step")) == 1000 and len(shown.text) < 500_000
    assert len(shown.select(":scope > .step")) == 31 and "Lost." in shown.select_one(":scope > .failed").text
    assert "Steps 21 to 501" in shown.text
    assert any(toggle.label.startswith("Show more") for toggle in at.toggle)
