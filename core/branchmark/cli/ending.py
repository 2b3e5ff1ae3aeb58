"""How a command that executes runs is stopped, and what it says of each."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout

from branchmark import formats
from branchmark.actions.launch import next_step_for
from branchmark.actions.runs import get_run
from branchmark.analysis.tool_use import use_texts
from branchmark.cli.output import print_table, print_tools, say, say_lines
from branchmark.connection import Connection, LocalConnection
from branchmark.model.run import Summary
from branchmark.model.scores import number_name
from branchmark.runs.ending import TERMINATED, Stop
from branchmark.runs.record import run_record
from branchmark.sdk.progress import describe_run
from branchmark.store.tables.runs import Run

SHOWN_PARTS = 20  # of each metric


@contextmanager
def executing() -> Iterator[Callable[[], Stop | None]]:
    """A CI runner ends a job with SIGTERM, which then stores what the run has, as Ctrl-C does.

    What the user's functions print goes to standard error, as standard output holds the command's result.
    """
    signals: list[int] = []
    before = signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    try:
        with redirect_stdout(sys.stderr):
            yield lambda: TERMINATED if signals else None
    finally:
        signal.signal(signal.SIGTERM, before)


def describe_ending(connection: Connection, run: Run) -> None:
    summary = connection.call(get_run, run.id).summary
    say_lines(describe_run(run_record(run), summary.interval if summary else None))
    if summary and summary.parts:
        _print_parts(summary)
    if summary and summary.tools:
        print_tools({name: use_texts(use) for name, use in summary.tools.items()})
    if run.status != "succeeded" and (step := connection.call(next_step_for, run)):
        where = f" --workspace {connection.workspace}" if connection.workspace != "default" else ""
        where += "" if isinstance(connection, LocalConnection) else f" --server {connection.url}"
        say_lines(step.advice(run.id, where))
    if not isinstance(connection, LocalConnection):
        say(connection.run_url(run.id))


def _print_parts(summary: Summary) -> None:
    """A CI runner obeys some lines of a log, so a name starts none."""
    rows: list[tuple[str, str, str, str]] = []
    for metric, parts in summary.parts.items():
        lowest_first = sorted(parts.items(), key=lambda item: item[1].mean if item[1].interval else 2)
        for name, part in lowest_first[:SHOWN_PARTS]:
            names, tests = (formats.shorten(metric, 30), formats.shorten(name, 40)), f"{part.tests:,}"
            if part.interval:
                share = formats.percent(part.mean), formats.rate_interval(part.interval)
                rows.append((f"part of {': '.join(names)}", tests, *share))
            else:
                rows.append((f"mean of {number_name(*names)}", tests, formats.number(part.mean), ""))
        if len(parts) > SHOWN_PARTS:
            rows.append((f"and {len(parts) - SHOWN_PARTS:,} more", "", "", ""))
    print_table(("", "tests", "mean", "95% interval"), rows, apart=True)
