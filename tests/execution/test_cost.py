"""Estimates, list prices, budgets, and a try on a few tests."""

import json
import subprocess
import sys

import pytest

from branchmark.actions.costs import estimate, try_tests
from branchmark.actions.launch import execute, resume
from branchmark.actions.runs import get_run
from branchmark.actions.testsets import import_tests
from branchmark.endpoints import prices
from branchmark.errors import BadInput
from branchmark.execution.budget import allowance
from branchmark.model.endpoint import EndpointConfig
from branchmark.model.spec import RunSpec
from tests.execution.test_reuse import JUDGE, judge_calls, judged, priced
from tests.support.endpoint import completion
from tests.support.runs import echo_tests, evaluate, run_spec

OPENAI = "https://api.openai.com/v1"


def budgeted(actor, endpoint, tests, **spec):
    """Each call costs two cents."""
    import_tests(actor, echo_tests(tests), name="tests")
    return run_spec(
        actor, **{"tests": "tests", "endpoint": priced(endpoint), "model": "m", "metrics": ["contains"]} | spec
    )


def test_a_dry_run_goes_by_the_parent_and_leaves_the_set_as_it_is(actor, endpoint, cli, tmp_path):
    endpoint.latency = 0.05
    parent = budgeted(actor, endpoint, 4, concurrency=2)
    (tmp_path / "tests.json").write_text(json.dumps(echo_tests(6)))
    found = json.loads(cli("run", "tests.json", "--parent", parent.id, "--dry-run", "--json").stdout)
    assert (found["calls"], found["cost"]) == (6, pytest.approx(0.12))
    assert found["seconds"] == pytest.approx(3 * get_run(actor, parent.id).summary.latency["mean"])
    assert (found["with_reuse"]["calls"], found["with_reuse"]["cost"]) == (2, pytest.approx(0.04))
    assert "--reuse would save up to 4 calls" in cli("run", "tests.json", "--parent", parent.id, "--dry-run").stdout
    assert "in its model" in cli("run", "--parent", parent.id, "--model", "b", "--dry-run").stdout
    assert estimate(actor, RunSpec(parent=parent.id)).tests == len(endpoint.bodies) == 4
    assert len(json.loads(cli("runs", "--json").stdout)) == 1


def test_an_estimate_takes_todays_prices_and_the_nearest_run_that_called(actor, endpoint):
    parent = budgeted(actor, endpoint, 2)
    child = run_spec(actor, parent=parent.id, reuse=True)
    found = estimate(actor, RunSpec(parent=child.id, endpoint=priced(endpoint, input_price=0)))
    assert (found.based_on, found.cost, child.cost) == (parent.name, pytest.approx(0.02), None)
    assert estimate(actor, RunSpec(parent=child.id, endpoint={"url": endpoint.url})).cost is None


def test_list_prices_are_for_the_providers_own_hosts_and_yield_to_the_users():
    [listed] = prices.prices_for(EndpointConfig(url=OPENAI), "gpt-4o-mini")
    assert listed == (0, 0.15, 0.075, 0.6)
    assert prices.prices_for(EndpointConfig(url=OPENAI, input_price=9), "gpt-4o-mini") == [(0, 9, None, None)]
    assert not prices.prices_for(EndpointConfig(url=OPENAI), "no-such-model")
    assert not prices.prices_for(EndpointConfig(url=OPENAI), "gpt-4o-mini", {"service_tier": "priority"})
    for url in ("http://127.0.0.1:8000/v1", "https://llm.example.com/v1", "https://api.openai.com.example.com/v1"):
        assert not prices.prices_for(EndpointConfig(url=url), "gpt-4o-mini")
    tiers = prices.prices_for(EndpointConfig(url="https://api.anthropic.com", preset="anthropic"), "claude-sonnet-4-5")
    assert [prices.tier_for(tiers, tokens).input_price for tokens in (1000, 300_000)] == [3, 6]


def test_the_library_is_loaded_once_a_day(actor):
    prices.KNOWN.clear()
    prices.prices_for(EndpointConfig(url=OPENAI), "gpt-4o")
    code = (
        "import sys; from branchmark.endpoints.prices import *;"
        f"print(prices_for(EndpointConfig(url={OPENAI!r}), 'gpt-4o')[0].input_price, 'genai_prices' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "2.5 False\n"


def test_a_run_is_priced_by_the_list(actor, endpoint, monkeypatch):
    for module in ("prices", "calls"):  # the mock stands in for a provider's host
        monkeypatch.setattr(f"branchmark.endpoints.{module}.may_have_list_prices", lambda config: True)
    monkeypatch.setitem(
        prices.KNOWN, f"{endpoint.url} m", [prices.Price(0, 1, None, 1), prices.Price(9, 100, None, 200)]
    )
    assert evaluate(actor, endpoint, echo_tests(2), max_cost=1).cost == pytest.approx(0.004)


def test_a_budget_is_never_passed_and_each_resume_may_spend_it_again(actor, endpoint):
    endpoint.latency = 0.01
    run = budgeted(actor, endpoint, 30, max_cost=0.21)
    assert (run.status, run.done, run.score, len(endpoint.bodies)) == ("interrupted", 10, None, 10)
    assert "budget" in run.reason
    assert endpoint.peak > 1
    assert execute(actor, resume(actor, run.id, runner="local")).done == 20
    with pytest.raises(BadInput, match="budget"):
        resume(actor, run.id, runner="local", max_cost=-1)
    run = execute(actor, resume(actor, run.id, runner="local", max_cost=0.2))
    assert (run.status, run.cost, len(endpoint.bodies)) == ("succeeded", pytest.approx(0.6), 30)


def test_shards_share_what_is_left_by_the_results_that_they_lack(actor, endpoint):
    run = budgeted(actor, endpoint, 10, max_cost=0.09, concurrency=1)
    resume(actor, run.id, max_cost=0.6)
    snapshot = get_run(actor, run.id).snapshot
    with actor.read() as session:
        shares = [allowance(session, run, snapshot, shard) for shard in (range(5), range(5, 10))]
    assert shares == pytest.approx([0.1, 0.5])


def test_a_budget_counts_judges_and_not_what_is_reused(actor, endpoint):
    parent = judged(actor, endpoint)
    spec = {"parent": parent.id, "endpoint": priced(endpoint), "max_cost": 0.09}
    assert estimate(actor, RunSpec(**spec, reuse=False)).cost == pytest.approx(0.12)
    assert (run_spec(actor, **spec, reuse=False).done, judge_calls(endpoint)) == (2, 5)
    assert run_spec(actor, **spec | {"max_cost": 0.001}, reuse=True).status == "succeeded"


def test_a_budget_needs_prices_and_token_counts(actor, endpoint):
    with pytest.raises(BadInput, match="no price is known for 'm'"):
        evaluate(actor, endpoint, echo_tests(3), max_cost=1)
    with pytest.raises(BadInput, match="no price is known for 'j'"):
        budgeted(
            actor, endpoint, 3, max_cost=1, metrics=[JUDGE], helpers={"judge": {"url": endpoint.url, "model": "j"}}
        )
    endpoint.answer = lambda body: {"choices": completion("Hello")["choices"]}
    assert "no token counts" in budgeted(actor, endpoint, 3, max_cost=1).reason
    assert len(endpoint.bodies) == 1


def test_a_try_calls_five_tests_that_are_not_held_out_and_stores_no_run(actor, endpoint, cli):
    import_tests(actor, [row | {"holdout": n % 2 == 0} for n, row in enumerate(echo_tests(20))], name="tests")
    spec = RunSpec(tests="tests", endpoint={"url": endpoint.url}, model="m", metrics=["contains"], repeats=3)
    tried = try_tests(actor, spec)
    assert [(result.position, result.verdict) for result in tried.results] == [(at, "pass") for at in (1, 5, 9, 13, 17)]
    assert (len(endpoint.bodies), json.loads(cli("runs", "--json").stdout)) == (5, [])
