"""A run in words for a terminal, a notebook or a log: its progress, and how it ended."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from branchmark import formats
from branchmark.analysis.sentence import sentence
from branchmark.runs.record import RunRecord, progress, savings
from branchmark.sdk.streams import unless_closed
from branchmark.stats import Interval
from branchmark.store.tables.runs import Run

FIRST_LINE_SECONDS, LINE_SECONDS = 1, 10
LINE_WIDTH = 100
SHOWN_K = 4  # of pass@k and pass^k, besides the largest


def describe_run(run: RunRecord, interval: Interval | None) -> list[str]:
    """A few lines for a terminal or a notebook."""
    lines = [f"{run.name} ({run.id}): {run.status}" + (f". {run.reason}" if run.reason else "")]
    counts = f"{run.passed:,} passed, {run.failed:,} failed, {formats.count(run.errors, 'error')}"
    counts += f", {run.cut_off:,} cut off" if run.cut_off else ""
    if run.score is not None:
        spread = f", 95% interval {formats.rate_interval(interval)}" if interval else ""
        lines.append(f"Score {formats.score(run.score, run.kind)}{spread}" + (f": {counts}" if run.planned else ""))
    elif run.planned:
        lines.append(f"{run.done:,} of {run.planned:,} done: {counts}")
    if run.status == "stopped":
        lines.append(f"Saved {savings(run)}")
    for sign, curve in (("pass^", run.pass_all_k), ("pass@", run.pass_at_k)):
        if shown := [k for k in range(1, len(curve) + 1) if k <= SHOWN_K or k == len(curve)]:
            lines.append(" · ".join(f"{sign}{k} {formats.percent(curve[k - 1])}" for k in shown))
    if run.corrected_interval:
        spread = formats.rate_interval(run.corrected_interval)
        lines.append(f"Corrected by people {formats.percent(run.corrected_score)}, 95% interval {spread}")
    if run.holdout_score is not None:
        lines.append(f"Held out {formats.score(run.holdout_score, run.kind)}")
    if run.reused:
        lines.append(f"Reused {formats.count(run.reused, 'output')} of an earlier run")
    if run.edge:
        lines.append(f"Changed: {run.edge.label}")
    if run.edge and (run.score is not None or run.edge.stopped):
        comparison = sentence(run.edge, run.kind) if run.edge.comparable else f"not comparable. {run.edge.reason}"
        lines.append(f"Against its parent: {comparison}")
    return lines


def progress_text(run: Run) -> str:
    pace = progress(run)
    parts = [f"{pace.done:,} of {pace.planned:,}", f"{run.passed:,} passed", f"{run.failed:,} failed"]
    parts.append(formats.count(run.errors, "error"))
    if pace.rate and pace.seconds_left is not None:
        parts += formats.pace(pace.rate), f"{formats.duration(max(1, pace.seconds_left))} left"
    return " · ".join(parts)


@contextmanager
def showing_progress() -> Iterator[Callable[[Run], None]]:
    if "ipykernel" in sys.modules:  # a bar there would need ipywidgets, and standard error is drawn in red
        yield lambda run: print(progress_text(run).ljust(LINE_WIDTH), end="\r", flush=True)
        print(" " * LINE_WIDTH, end="\r", flush=True)
        return
    if not (sys.stderr.isatty() and find_spec("rich")):
        yield _lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    with Progress(BarColumn(), TextColumn("{task.description}"), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda run: bar.update(task, completed=run.done, total=run.planned, description=progress_text(run))


def _lines() -> Callable[[Run], None]:
    due = time.monotonic() + FIRST_LINE_SECONDS

    def report(run: Run) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + LINE_SECONDS
            with unless_closed(sys.stderr):
                print(progress_text(run), file=sys.stderr)

    return report
