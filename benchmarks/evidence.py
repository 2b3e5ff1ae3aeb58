"""A paired interval beside SciPy's bootstrap over scikit-learn's metric, and how time and memory grow with the rows."""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import bootstrap
from sklearn.metrics import roc_auc_score

from benchmarks.harness import print_header, print_row
from benchmarks.populations import RARE, Rows
from branchmark.evidence.delta import paired_delta, slice_deltas
from branchmark.evidence.kinds import find_statistic
from branchmark.evidence.pairing import pair
from branchmark.evidence.reading import read_predictions
from branchmark.evidence.storing import from_bytes, to_bytes

RESAMPLES = 200  # SciPy's default is 9,999, and fewer than 1,000 give a rough interval


def run(quick: bool) -> None:
    side_by_side(10_000 if quick else 100_000)
    print()
    growth((10_000, 100_000) if quick else (100_000, 1_000_000))


def frames(rows: int, amounts: bool = False, text_ids: bool = False) -> list[pd.DataFrame]:
    """A parent's and a child's, each in an order of its own, with two columns to slice by."""
    random = np.random.default_rng(0)
    slices = {"region": random.choice(list("ABCDEF"), rows), "age": random.integers(18, 90, rows)}
    ids = [f"customer-{number}" for number in range(rows)] if text_ids else None
    return [
        pd.DataFrame(
            {"truth": table.truth, "prediction": table.predicted if amounts else table.scores[:, 1], **slices}, ids
        ).sample(frac=1, random_state=random)
        for table in Rows("", () if amounts else RARE).draw(rows, random)
    ]


def cpu_seconds(work: Callable[[], object]) -> tuple[float, object]:
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def side_by_side(rows: int) -> None:
    parent, child = frames(rows)
    auc = find_statistic("roc_auc")

    def ours() -> tuple[float, float]:
        return paired_delta(auc, pair(read_predictions(parent, auc), read_predictions(child, auc))).interval

    def gain(truth: np.ndarray, before: np.ndarray, after: np.ndarray) -> float:
        return roc_auc_score(truth, after) - roc_auc_score(truth, before)

    def theirs() -> tuple[float, float]:
        old, new = parent.sort_index(), child.sort_index()
        columns = old["truth"], old["prediction"], new["prediction"]
        options = {"paired": True, "vectorized": False, "method": "percentile", "batch": 10}
        return bootstrap(columns, gain, n_resamples=RESAMPLES, rng=0, **options).confidence_interval

    timings = {"Branchmark": cpu_seconds(ours), f"SciPy, {RESAMPLES} resamples": cpu_seconds(theirs)}
    print_header(f"paired ROC AUC, {rows:,} rows", "interval", "CPU seconds", "ratio")
    for name, (seconds, (low, high)) in timings.items():
        print_row([name, f"{low:.4f} to {high:.4f}", f"{seconds:.3f}", f"{seconds / timings['Branchmark'][0]:.0f}"])


def growth(sizes: tuple[int, ...]) -> None:
    print_header(
        "statistic", "ids", "rows", "read and pack, s", "stored, MB", "edge, s", "edge, peak MB", "10 slices, s"
    )
    for name, text_ids in (("roc_auc", False), ("roc_auc", True), ("macro_f1", False), ("rmse", False)):
        for rows in sizes:
            print_row([name, "text" if text_ids else "numbers", f"{rows:,}", *measured(name, rows, text_ids)])


def measured(name: str, rows: int, text_ids: bool) -> list[str]:
    statistic = find_statistic(name)
    parent, child = frames(rows, statistic.task == "regression", text_ids)
    old = to_bytes(read_predictions(parent, statistic))
    reading, new = cpu_seconds(lambda: to_bytes(read_predictions(child, statistic)))

    def edge() -> None:
        paired_delta(statistic, pair(from_bytes(old), from_bytes(new)))

    comparing, _ = cpu_seconds(edge)
    tracemalloc.start()
    edge()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    slicing, _ = cpu_seconds(partial(slice_deltas, statistic, pair(from_bytes(old), from_bytes(new))))
    return [f"{reading:.2f}", f"{len(new) / 1e6:.1f}", f"{comparing:.3f}", f"{peak / 1e6:.0f}", f"{slicing:.2f}"]
