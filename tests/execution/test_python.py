"""The Python API."""

import asyncio
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import branchmark
from branchmark.errors import BadInput

SUMS = pd.DataFrame({"question": ["1+1", "2+2", "3+3"], "answer": ["2", "4", "6"]})


def double_first(prompt):
    return str(2 * int(prompt[0]))


async def always_two(prompt):
    await asyncio.sleep(0)
    return "2"


def test_a_run_that_is_given_is_looked_up_in_its_own_workspace():
    run = branchmark.evaluate(always_two, SUMS, metrics=["exact_match"], workspace="elsewhere")
    assert branchmark.get_run(run).id == run.id
    assert branchmark.rescore(run, metrics=["answered"]).score == 1
    child = branchmark.evaluate(double_first, parent=run)
    assert branchmark.get_run(child.id, workspace="elsewhere").parent_id == run.id
    assert branchmark.estimate(double_first, parent=run).calls == len(SUMS)


def test_a_tracked_run_that_is_given_is_looked_up_in_its_own_workspace():
    with branchmark.track("first", metric="roc_auc", workspace="elsewhere") as first:
        first.log(score=0.7)
        first.log(step=1, metrics={"loss": 0.5})
    with branchmark.track("second", metric="roc_auc", parent=first) as second:
        second.log(score=0.8)
    assert branchmark.curves(first) == {"loss": {1: 0.5}}
    assert branchmark.files(first) == {}
    assert branchmark.compare(first, second).delta == pytest.approx(0.1)
    assert branchmark.get_run(second.id, workspace="elsewhere").parent_id == first.id


def test_a_function_is_the_endpoint_and_results_are_a_dataframe():
    first = branchmark.evaluate(always_two, SUMS, metrics=["exact_match"], test_set="sums")
    second = branchmark.evaluate(double_first, parent=first, hypothesis="Adding helps")
    assert (first.score, second.score, second.test_set) == (pytest.approx(1 / 3), 1, "sums")
    assert (second.edge.levers, second.edge.fixed) == (["algorithm"], 2)
    table = first.results()
    assert table[["prompt", "output", "verdict", "metric:exact_match"]].values.tolist() == [
        ["1+1", "2", "pass", 1],
        ["2+2", "2", "fail", 0],
        ["3+3", "2", "fail", 0],
    ]
    assert "2 fixed, 0 broken" in repr(branchmark.get_run("latest"))
    assert "2 fixed, 0 broken" in repr(branchmark.compare(first, second)).splitlines()[1]
    assert repr(branchmark.gate(second, no_regression=True)).endswith("\nGate passed.")


def test_it_works_inside_a_running_event_loop_and_from_a_file():
    SUMS.to_csv("sums.csv", index=False)

    async def notebook_cell():
        return branchmark.evaluate(always_two, "sums.csv", metrics="exact_match")

    assert asyncio.run(notebook_cell()).passed == 1
    assert branchmark.evaluate(double_first, "sums", metrics=["contains"]).passed == 3


def test_a_functions_failure_is_an_error_and_only_that_function_resumes_its_run():
    broken = {"2+2"}

    def flaky(prompt):
        if prompt in broken:
            raise ConnectionError("index not loaded")
        return double_first(prompt)

    run = branchmark.evaluate(flaky, SUMS, metrics=["exact_match"])
    assert (run.status, run.errors) == ("partial", 1)
    assert "index not loaded" in run.results().error[1]
    for other in (None, double_first):
        with pytest.raises(BadInput, match=r"flaky\(\)"):
            branchmark.resume(run, other)
    with pytest.raises(BadInput, match="Run its child from Python"):
        branchmark.evaluate(parent=run)
    broken.clear()
    assert branchmark.resume(run, flaky).passed == 3


def test_a_function_is_a_metric_and_a_run_can_be_scored_by_it():
    @branchmark.metric(threshold=0.5)
    def closeness(output, expected):
        return int(output) / int(expected)

    run = branchmark.evaluate(
        tests=SUMS.assign(said="2"), output_column="said", metrics=[closeness], score_by="closeness"
    )
    assert (run.passed, run.failed, run.score) == (2, 1, pytest.approx((1 + 1 / 2 + 1 / 3) / 3))
    with pytest.raises(BadInput, match="closeness"):
        branchmark.evaluate(parent=run)
    assert branchmark.rescore(run, metrics=["exact_match"], score_by=None).passed == 1


def test_two_functions_of_one_name_are_not_taken_for_one():
    with pytest.raises(BadInput, match="Two metrics are called"):
        branchmark.evaluate(double_first, SUMS, metrics=[lambda output, digit=n: digit in output for n in "24"])


@pytest.mark.parametrize("cost", ["inf", 1e308, -1])
def test_an_impossible_cost_is_an_error_of_its_test(cost):
    run = branchmark.evaluate(lambda prompt: {"output": "2", "cost": cost}, SUMS, metrics=["contains"])
    assert (run.status, run.errors) == ("failed", 3)


def test_a_function_whose_own_task_is_cancelled_costs_only_that_test():
    async def gives_up(prompt):
        if prompt == "2+2":
            raise asyncio.CancelledError
        return double_first(prompt)

    run = branchmark.evaluate(gives_up, SUMS, metrics=["contains"], concurrency=1)
    assert (run.passed, run.errors) == (2, 1)


def test_a_url_is_an_endpoint_and_numpy_values_are_settings(endpoint):
    first = branchmark.evaluate(endpoint.url, SUMS, model="m", metrics=["contains"], params={"stop": ("a", "b")})
    child = branchmark.evaluate(parent=first, settings={"top_k": np.arange(5)[3]})
    assert (child.name, endpoint.bodies[-1]["stop"]) == ("top_k 3", ["a", "b"])
    for bad in ({"system_prompt": "\ud800"}, {"parent": "\ud800"}):
        with pytest.raises(BadInput):
            branchmark.evaluate(**{"parent": first} | bad)


def test_an_unknown_keyword_is_named():
    with pytest.raises(BadInput, match="repeat: unknown key"):
        branchmark.evaluate(double_first, SUMS, metrics=["contains"], repeat=2)


def test_a_plain_run_imports_no_heavy_library(endpoint):
    Path("tests.csv").write_text("prompt,expected\nWhere is 1000?,1000\n")
    command = ["run", "tests.csv", "--url", endpoint.url, "--model", "m", "--metric", "contains"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "branchmark", *command], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert (done.returncode, "sqlmodel" in imported) == (0, True)
    assert not imported & {
        "pandas",
        "numpy",
        "pyarrow",
        "streamlit",
        "fastapi",
        "alembic",
        "jinja2",
        "jsonschema",
        "mcp",
    }
