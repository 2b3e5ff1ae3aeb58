"""The jobs that examine the finished runs `before` and `after`."""

from functools import partial

import branchmark
from benchmarks.features import in_browser, inputs
from benchmarks.features.case import Calls, Case, check
from branchmark.actions.endpoints import save_endpoint
from branchmark.actions.preferences import list_preferences

SAMPLE = 50


def search(what: str, case: Case, count: int) -> Calls:
    path, text = {"test": "test-sets/orders/tests", "result": "runs/after/results"}[what], "ORDER 77"
    ask = partial(case.rest, "GET", path, params={"search": text})
    yield {"REST": ask, "browser": lambda: in_browser.search(case, what, text, ask().json()["total"])}


def compare(case: Case, count: int) -> Calls:
    yield {
        "CLI": lambda: case.cli("compare", "after", "--show", "broken"),
        "REST": lambda: [case.rest("GET", f"{path}?child=after") for path in ("compare", "compare/tests")],
        "Python": lambda: branchmark.compare("after", show="broken", limit=20, **case.where),
        "browser": lambda: in_browser.compare(case, "after"),
    }


def follow(what: str, value: str, case: Case, count: int) -> Calls:
    yield {
        "CLI": lambda: case.cli("follow", "orders", f"--{what}", value),
        "REST": lambda: case.rest("GET", "follow", params={"tests": "orders", what: value}),
        "Python": lambda: branchmark.follow("orders", **{what: value}, **case.where),
        "browser": lambda: in_browser.follow(case, what, value),
    }


def slices(case: Case, count: int) -> Calls:
    yield {
        "CLI": lambda: case.cli("slices", "after", "--by", "behavior"),
        "REST": lambda: case.rest("GET", "runs/after/slices?by=behavior"),
        "Python": lambda: branchmark.slices("after", "behavior", **case.where),
        "browser": lambda: in_browser.slices(case, "after", "behavior"),
    }


def side_by_side(case: Case, count: int) -> Calls:
    third = branchmark.evaluate(parent="after", output_column="before", name="third", **case.where)
    runs = ("before", "after", third.id)
    yield {
        "CLI": lambda: case.cli("compare", *runs),
        "REST": lambda: case.rest("GET", "side-by-side", params={"run": runs}),
        "Python": lambda: branchmark.compare(*runs, **case.where),
        "browser": lambda: in_browser.side_by_side(case, ("before", "after", "third")),
    }


def judge_pairs(case: Case, count: int) -> Calls:
    """Four pairs in ten differ, and each of those takes two calls."""
    spec = {"test_set": "pairs", "output_column": "before", "metrics": ["contains"]}
    parent = branchmark.evaluate(None, inputs.tests(count), **spec, **case.where).id
    child = branchmark.evaluate(parent=parent, output_column="after", **case.where).id
    save_endpoint(case.actor, "judge", "Shop", {"url": case.endpoint, "model": "judge"})

    def over_rest() -> None:
        queued = case.rest("POST", "compare/judgings", params={"child": child}, json={"judge": "judge"}).json()
        case.ended(f"compare/judgings/{queued['id']}", child=child)

    yield {
        "CLI": lambda: case.cli("compare", child, "--judge", "judge"),
        "REST": over_rest,
        "Python": lambda: branchmark.compare(child, judge="judge", **case.where),
        "browser": lambda: in_browser.judge_pairs(case, child),
    }
    check("The ties", [found.ties for found in list_preferences(case.actor, parent, child)], [count])


def audit(case: Case, count: int) -> Calls:
    yield {
        "CLI": lambda: case.cli("audit", "after", "--size", SAMPLE),
        "REST": lambda: case.rest("POST", "runs/after/audit", json={"size": SAMPLE}),
        "Python": lambda: branchmark.audit("after", SAMPLE, **case.where),
        "browser": lambda: in_browser.draw_sample(case, "after", SAMPLE),
    }
