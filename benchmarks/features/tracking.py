"""The jobs on tracked experiments."""

import orjson

import branchmark
from benchmarks.features import in_browser, inputs
from benchmarks.features.case import Calls, Case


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


def log_predictions(case: Case, count: int) -> Calls:
    """A child's, so that the time includes its edge's interval."""
    before, after = inputs.predictions(count)
    about = {"metric": "roc_auc", "git": False, **case.where}
    with branchmark.track("rows before", **about) as run:
        run.log(predictions=before)
    entry = {"key": "rows after", "parent": "rows before", "metric": "roc_auc"}
    after.to_parquet(case.folder / "rows.parquet")
    (case.folder / "rows.jsonl").write_bytes(orjson.dumps(entry | {"predictions": "rows.parquet"}))
    body = orjson.dumps({"experiments": [entry | {"predictions": after.to_dict("list")}]})

    def script() -> None:
        with branchmark.track("rows after", parent="rows before", **about) as run:
            run.log(predictions=after)

    yield {
        "CLI": lambda: case.cli("log", "rows.jsonl"),
        "REST": lambda: case.rest("POST", "experiments", content=body, headers={"Content-Type": "application/json"}),
        "Python": script,
    }


def diagnose(case: Case, count: int) -> Calls:
    if case.interface == "browser":  # which cannot log them
        next(log_predictions(case, count))["Python"]()
    yield {
        "CLI": lambda: case.cli("diagnose", "rows before", "rows after"),
        "REST": lambda: case.rest("GET", "compare/diagnostics", params={"child": "rows after"}),
        "Python": lambda: branchmark.diagnose("rows before", "rows after", **case.where),
        "browser": lambda: in_browser.diagnose(case, "rows after"),
    }
