"""The jobs, in an order in which each finds what it needs. Each prepares, and yields its call for each interface."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO

import branchmark
from benchmarks.features import calling, examining, in_browser, inputs, tracking
from benchmarks.features.case import INTERFACES, Calls, Case, run_calls
from benchmarks.harness import BRANCHMARK, timed
from branchmark.actions.testsets import import_tests
from branchmark.actions.transfer import pack_run
from branchmark.store.database import Database


@dataclass(frozen=True)
class Job:
    name: str
    calls: Callable[[Case, int], Calls]
    interfaces: tuple[str, ...] = INTERFACES
    divisor: float = 1  # slow jobs take fewer items, and quick ones more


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
    yield run_calls(partial(case.execute, before), partial(in_browser.score_outputs, case, before, count))
    branchmark.evaluate(**spec, output_column="after", name="after", parent="before", **case.where)


def score_json(case: Case, count: int) -> Calls:
    import_tests(case.actor, inputs.json_answers(count), name="invoices")
    spec = {"tests": "invoices", "metrics": ["json_fields"], "output_column": "extracted", "name": "extracted"}
    yield run_calls(partial(case.execute, spec), partial(in_browser.score_outputs, case, spec, count))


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


def rescore(case: Case, count: int) -> Calls:
    run, metric = "after", "numeric_match"
    execute = partial(case.execute, {"metrics": [metric]}, rescore=run)
    yield run_calls(execute, partial(in_browser.rescore, case, run, metric, count))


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


_NO_PYTHON = ("CLI", "REST", "browser")
_NO_BROWSER = ("CLI", "REST", "Python")
JOBS = (
    *(
        Job(f"import {kind}", partial(import_file, kind), _NO_PYTHON)
        for kind in ("csv", "jsonl", "json", "yaml", "parquet", "txt")
    ),
    Job("import xlsx", partial(import_file, "xlsx"), _NO_PYTHON, 4),
    Job("score stored outputs", score_outputs),
    Job("score JSON fields", score_json),
    Job("export tests, csv", export_tests, _NO_PYTHON),
    *(Job(f"export results, {kind}", partial(export_results, kind)) for kind in ("jsonl", "csv", "junit")),
    Job("export results, xlsx", partial(export_results, "xlsx"), divisor=4),
    Job("search tests", partial(examining.search, "test"), ("REST", "browser")),
    Job("search results", partial(examining.search, "result"), ("REST", "browser")),
    Job("compare", examining.compare),
    Job("slice a run", examining.slices),
    Job("three runs side by side", examining.side_by_side),
    Job("draw an audit's sample", examining.audit),
    Job("follow a test", partial(examining.follow, "test", "t7")),
    Job("follow a behavior", partial(examining.follow, "behavior", "topic 7")),
    Job("re-score", rescore),
    Job("run with a judge", partial(calling.call_endpoint, "judged"), divisor=4),
    Job("run 3-turn conversations", partial(calling.call_endpoint, "conversations"), divisor=4),
    Job("run streamed", partial(calling.call_endpoint, "stream"), divisor=4),
    Job("run an agent, 10 calls a test", calling.run_agent, divisor=10),
    Job("reuse outputs", calling.reuse),
    Job("race four variants", calling.race, divisor=4),
    Job("judge between two runs", examining.judge_pairs, divisor=4),
    Job("duplicate", duplicate, _NO_PYTHON),
    Job("delete", delete, _NO_PYTHON),
    Job("upload", upload, ("CLI", "REST")),
    Job("log a file", tracking.log, _NO_PYTHON, 4),
    Job("log from a script", tracking.track, ("Python",), 200),
    Job("log predictions", tracking.log_predictions, _NO_BROWSER, 0.2),
    Job("diagnose two models", tracking.diagnose, divisor=0.2),
    Job("adopt from MLflow", tracking.adopt, ("CLI", "browser"), 4),
)
