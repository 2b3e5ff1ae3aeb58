"""Files to import and log, and an MLflow server to adopt, all new at each call; and reading exports back."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
import yaml

from benchmarks.harness import test_rows
from branchmark.tracking.mlflow import PAGE


def tests(count: int) -> pd.DataFrame:
    """`before` and `after` are two runs' outputs, each right seven times in ten."""
    table = pd.DataFrame(test_rows(count))
    table["id"], table["behavior"] = [f"t{n}" for n in range(count)], [f"topic {n % 12}" for n in range(count)]
    for column in ("before", "after"):
        table[column] = [f"Order {n if random.random() < 0.7 else 'unknown'} ships today." for n in table["expected"]]
    return table


def conversations(count: int) -> list[dict]:
    return [
        {"turns": ["Hello.", "I need help.", row["prompt"]], "expected": row["expected"]} for row in test_rows(count)
    ]


def json_answers(count: int) -> list[dict]:
    """One answer in five has a wrong total."""
    rows = []
    for row in test_rows(count):
        expected = {"order": row["expected"], "total": random.randrange(10**4) / 100, "items": ["lamp", "desk"]}
        extracted = expected | ({"total": -1} if random.random() < 0.2 else {})
        rows.append(row | {"expected": orjson.dumps(expected).decode(), "extracted": orjson.dumps(extracted).decode()})
    return rows


def predictions(count: int) -> list[pd.DataFrame]:
    """Two classifiers' probabilities for the same rows, the second with less noise."""
    rng = np.random.default_rng()
    table = pd.DataFrame({"truth": rng.integers(2, size=count), "region": rng.choice(list("NESW"), count)})
    return [table.assign(prediction=1 / (1 + np.exp(rng.normal(0.5 - table.truth, noise)))) for noise in (1, 0.9)]


def write_table(table: pd.DataFrame, path: Path) -> None:
    match path.suffix:
        case ".txt":
            path.write_text("\n".join(table["prompt"]))
        case ".json" | ".jsonl":
            table.to_json(path, orient="records", lines=path.suffix == ".jsonl")
        case ".yaml":
            path.write_text(yaml.dump(table.to_dict("records"), Dumper=yaml.CSafeDumper))
        case _:
            {".csv": table.to_csv, ".parquet": table.to_parquet, ".xlsx": table.to_excel}[path.suffix](
                path, index=False
            )


def rows_in(export: Path, format: str) -> int:
    if format == "junit":
        return export.read_text().count("<testcase ")
    readers = {"csv": pd.read_csv, "xlsx": pd.read_excel, "jsonl": partial(pd.read_json, lines=True)}
    return len(readers[format](export))


def experiments(count: int) -> list[dict]:
    """A random tree."""
    return [
        {
            "key": f"model {n}",
            "parent": f"model {random.randrange(n)}" if n else None,
            "metric": "roc_auc",
            "score": random.random(),
            "settings": {"algorithm": "LightGBM", "parameters": _parameters()},
        }
        for n in range(count)
    ]


@contextmanager
def mlflow(count: int) -> Iterator[str]:
    """Its pages are ready beforehand, so only Branchmark is timed."""
    runs = [
        {
            "info": {"run_id": f"{n:032x}", "experiment_id": "1", "status": "FINISHED", "start_time": 10**12 + n},
            "data": {
                "metrics": [{"key": "roc_auc", "value": random.random()}],
                "params": [{"key": key, "value": str(value)} for key, value in _parameters().items()],
            },
        }
        for n in range(count)
    ]
    pages = {}
    for start in range(0, count, PAGE):
        token = str(start + PAGE) if start + PAGE < count else ""
        pages[str(start)] = orjson.dumps({"runs": runs[start : start + PAGE], "next_page_token": token})

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            asked = orjson.loads(self.rfile.read(int(self.headers["Content-Length"])))
            named = b'{"experiments": [{"experiment_id": "1", "name": "churn"}]}'
            self.answer(pages[asked.get("page_token", "0")] if self.path.endswith("runs/search") else named)

        def do_GET(self) -> None:
            self.answer(b"{}")

        def answer(self, body: bytes) -> None:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def _parameters() -> dict[str, float]:
    return {f"parameter_{n}": random.choice((0.1, 0.5, 1)) for n in range(12)}
