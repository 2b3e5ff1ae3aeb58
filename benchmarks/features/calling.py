"""The jobs that call an endpoint."""

from dataclasses import replace
from functools import partial
from typing import Any

import orjson

import branchmark
from benchmarks.features import in_browser, inputs
from benchmarks.features.case import Calls, Case, check, run_calls
from benchmarks.peers.agents import CONFIG as AGENT
from branchmark.actions.runs import list_runs
from branchmark.actions.testsets import import_tests


def _spec(case: Case, tests: str) -> dict[str, Any]:
    endpoint = {"url": case.endpoint, "model": "echo"}
    return {"tests": tests, "endpoint": endpoint, "metrics": ["contains"], "concurrency": 64}


def _as_parent(case: Case, spec: dict[str, Any]) -> None:
    """In the browser, some jobs start from an earlier run."""
    if case.interface == "browser":
        replace(case, interface="REST").execute(spec)


def call_endpoint(kind: str, case: Case, count: int) -> Calls:
    import_tests(case.actor, (inputs.conversations if kind == "conversations" else inputs.tests)(count), name=kind)
    spec = _spec(case, kind) | {"stream": kind == "stream"}
    if kind == "judged":
        spec |= {"metrics": [{"kind": "correctness"}], "helpers": {"judge": spec["endpoint"] | {"model": "judge"}}}
    yield run_calls(partial(case.execute, spec), partial(in_browser.call_endpoint, case, spec, count))


def run_agent(case: Case, count: int) -> Calls:
    tests = inputs.tests(count).assign(expected_calls='[{"name": "look_up", "arguments": {"page": 3}}]')
    import_tests(case.actor, tests, name="agent")
    spec = _spec(case, "agent") | AGENT | {"tests": "agent", "metrics": ["contains", "trajectory"]}
    _as_parent(case, spec | {"name": "agent"})
    yield run_calls(partial(case.execute, spec), partial(in_browser.run_again, case, "agent", count))


def reuse(case: Case, count: int) -> Calls:
    """One test has been added since the parent."""
    tests = inputs.tests(count)
    import_tests(case.actor, tests[:-1], name="grown")
    alike = replace(case, interface="REST") if case.interface == "browser" else case  # both record a commit, or neither
    alike.execute(_spec(case, "grown") | {"name": "shorter"})
    import_tests(case.actor, tests, name="grown")
    spec = {"parent": "shorter", "tests": "grown", "reuse": True}
    yield run_calls(partial(case.execute, spec), partial(in_browser.reuse, case, "shorter", count))


def race(case: Case, count: int) -> Calls:
    """Of four variants, three fail every test. The endpoint is so quick that a small race ends before it is settled."""
    import_tests(case.actor, inputs.tests(count), name="race")
    templates = ["{{ prompt }}", *(f"{{{{ prompt[:{length}] }}}}" for length in (2, 5, 8))]
    spec = _spec(case, "race") | {"grid": {"prompt_template": templates}, "stop_early": True}
    _as_parent(case, _spec(case, "race") | {"name": "race", "prompt_template": "?"})
    (case.folder / "race.yaml").write_bytes(orjson.dumps(spec))
    yield {
        "CLI": lambda: case.cli("run", "-c", "race.yaml"),
        "REST": lambda: [case.ended(f"runs/{run['id']}") for run in case.rest("POST", "grids", json=spec).json()],
        "Python": lambda: branchmark.evaluate_grid(**spec, **case.where),
        "browser": lambda: in_browser.race(case, "race", templates),
    }
    check("The variants that pass", sum(run.score == 1 for run in list_runs(case.actor)[0][:4]), 1)
