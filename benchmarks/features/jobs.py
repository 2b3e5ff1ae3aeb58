"""The jobs, in an order in which each finds what it needs. Each prepares, and yields its call for each interface."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO

import orjson

import branchmark
from benchmarks.features import in_browser, inputs
from benchmarks.features.case import Case
from benchmarks.harness import BRANCHMARK, timed
from branchmark.actions.testsets import import_tests
from branchmark.actions.transfer import pack_run
from branchmark.store.database import Database

Calls = Iterator[dict[str, Callable[[], object]]]
INTERFACES = ("CLI", "REST", "Python", "browser")


@dataclass(frozen=True)
class Job:
    name: str
    calls: Callable[[Case, int], Calls]
    interfaces: tuple[str, ...] = INTERFACES
    divisor: int = 1  # slow jobs take fewer items


def import_file(format: str, case: Case, count: int) -> Calls:
    file = case.folder / f"{format}.{format}"
    inputs.write_table(inputs.tests(count), file)
    yield {
        "CLI": lambda: case.cli("tests", "import", file),
        "REST": lambda: case.rest("POST", "test-sets", params={"filename": file.name}, content=file.read_bytes()),
        "browser": lambda: in_browser.import_file(case, file, count),
    }


def score_outputs(case: Case, count: int) -> Calls:
    import_tests(case.actor, inputs.tests(count), name="orders")
    spec = {"tests": "orders", "metrics": ["contains"]}
    before = spec | {"output_column": "before", "name": "before"}
    yield _run(partial(case.execute, before), partial(in_browser.score_outputs, case, before, count))
    branchmark.evaluate(**spec, output_column="after", name="after", parent="before", **case.where)


def export_tests(case: Case, count: int) -> Calls:
    yield {
        "CLI": lambda: case.cli("tests", "export", "orders", "--output", "orders.csv"),
        "REST": lambda: case.rest("GET", "test-sets/orders/export?format=csv"),
        "browser": lambda: in_browser.export_tests(case, "orders", count),
    }


def export_results(format: str, case: Case, count: int) -> Calls:
    run = "after"
    if format == "xlsx":
        spec = {"test_set": "sheet", "output_column": "after", "metrics": ["contains"]}
        run = branchmark.evaluate(None, inputs.tests(count), **spec, **case.where).id
    yield {
        "CLI": lambda: case.cli("results", run, "--format", format, "--output", "results"),
        "REST": lambda: case.rest("GET", f"runs/{run}/export?format={format}"),
        "Python": lambda: branchmark.export(run, case.folder / "results", format=format, **case.where),
        "browser": lambda: in_browser.export_results(case, run, format, count),
    }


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


def rescore(case: Case, count: int) -> Calls:
    run, metric = "after", "numeric_match"
    execute = partial(case.execute, {"metrics": [metric]}, rescore=run)
    yield _run(execute, partial(in_browser.rescore, case, run, metric, count))


def call_endpoint(kind: str, case: Case, count: int) -> Calls:
    import_tests(case.actor, (inputs.conversations if kind == "conversations" else inputs.tests)(count), name=kind)
    endpoint = {"url": case.endpoint, "model": "echo"}
    spec = {"tests": kind, "endpoint": endpoint, "metrics": ["contains"], "concurrency": 64, "stream": kind == "stream"}
    if kind == "judged":
        spec |= {"metrics": [{"kind": "correctness"}], "helpers": {"judge": endpoint | {"model": "judge"}}}
    yield _run(partial(case.execute, spec), partial(in_browser.call_endpoint, case, spec, count))


def duplicate(case: Case, count: int) -> Calls:
    yield {
        "CLI": lambda: case.cli("duplicate", "after"),
        "REST": lambda: case.rest("POST", "runs/after/duplicate"),
        "browser": lambda: in_browser.duplicate(case, "after", count),
    }


def delete(case: Case, count: int) -> Calls:
    yield {
        "CLI": lambda: case.cli("delete", "before", "--yes"),
        "REST": lambda: case.rest("DELETE", "runs/before"),
        "browser": lambda: in_browser.delete(case, "before"),
    }


def upload(case: Case, count: int) -> Calls:
    """From the empty home folder of a CI machine."""
    inputs.write_table(inputs.tests(count), case.folder / "ci.csv")
    elsewhere = partial(timed, folder=case.folder, env={"BRANCHMARK_WORKSPACE": case.actor.workspace})
    elsewhere([BRANCHMARK, "run", "ci.csv", "--output-column", "after", "--metric", "contains"])
    bundle = BytesIO()
    pack_run(replace(case.actor, db=Database(case.folder / "home")), "latest", bundle)
    yield {
        "CLI": lambda: elsewhere([BRANCHMARK, "upload", "latest", "--server", case.link]),
        "REST": lambda: case.rest("POST", "uploads", content=bundle.getvalue()),
    }


def log(case: Case, count: int) -> Calls:
    entries = inputs.experiments(count)
    (case.folder / "log.jsonl").write_bytes(b"\n".join(map(orjson.dumps, entries)))
    yield {
        "CLI": lambda: case.cli("log", "log.jsonl"),
        "REST": lambda: case.rest("POST", "experiments", json={"experiments": entries}),
        "browser": lambda: in_browser.log(case, case.folder / "log.jsonl", count),
    }


def track(case: Case, count: int) -> Calls:
    entries = inputs.experiments(count)

    def script() -> None:
        for entry in entries:
            about = {"parent": entry["parent"], "params": entry["settings"]["parameters"], "git": False}
            with branchmark.track(entry["key"], metric="roc_auc", **about, **case.where) as run:
                run.log(score=entry["score"])

    yield {"Python": script}


def adopt(case: Case, count: int) -> Calls:
    with inputs.mlflow(count) as url:
        yield {
            "CLI": lambda: case.cli("adopt", url, "--metric", "roc_auc"),
            "browser": lambda: in_browser.adopt(case, url, "roc_auc", count),
        }


def _run(execute: Callable[[], object], browser: Callable[[], object]) -> dict[str, Callable[[], object]]:
    return dict.fromkeys(INTERFACES, execute) | {"browser": browser}


_NO_PYTHON = ("CLI", "REST", "browser")
JOBS = (
    *(
        Job(f"import {kind}", partial(import_file, kind), _NO_PYTHON)
        for kind in ("csv", "jsonl", "json", "parquet", "txt")
    ),
    Job("import xlsx", partial(import_file, "xlsx"), _NO_PYTHON, 4),
    Job("score stored outputs", score_outputs),
    Job("export tests, csv", export_tests, _NO_PYTHON),
    *(Job(f"export results, {kind}", partial(export_results, kind)) for kind in ("jsonl", "csv", "junit")),
    Job("export results, xlsx", partial(export_results, "xlsx"), divisor=4),
    Job("search tests", partial(search, "test"), ("REST", "browser")),
    Job("search results", partial(search, "result"), ("REST", "browser")),
    Job("compare", compare),
    Job("follow a test", partial(follow, "test", "t7")),
    Job("follow a behavior", partial(follow, "behavior", "topic 7")),
    Job("re-score", rescore),
    Job("run with a judge", partial(call_endpoint, "judged"), divisor=4),
    Job("run 3-turn conversations", partial(call_endpoint, "conversations"), divisor=4),
    Job("run streamed", partial(call_endpoint, "stream"), divisor=4),
    Job("duplicate", duplicate, _NO_PYTHON),
    Job("delete", delete, _NO_PYTHON),
    Job("upload", upload, ("CLI", "REST")),
    Job("log a file", log, _NO_PYTHON, 4),
    Job("log from a script", track, ("Python",), 200),
    Job("adopt from MLflow", adopt, ("CLI", "browser"), 4),
)
