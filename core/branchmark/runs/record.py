"""A run as scripts see it, and its pace."""

from dataclasses import dataclass
from datetime import datetime

from branchmark import formats
from branchmark.model.base import now
from branchmark.model.edge import Edge
from branchmark.model.tree import RunBasics
from branchmark.stats import Interval
from branchmark.store.tables.runs import Run


@dataclass(frozen=True)
class Progress:
    done: int
    planned: int
    rate: float | None  # results a second
    seconds_left: float | None


@dataclass(frozen=True)
class RunRecord(RunBasics):
    """`total`, `passed`, `failed`, `errors`, `cut_off` and `reused` count results, without held-out ones."""

    reason: str | None
    gate_failed: bool
    edge: Edge | None
    endpoint: str | None
    model: str | None
    tests: int
    total: int
    passed: int
    failed: int
    reused: int
    corrected_score: float | None
    corrected_interval: Interval | None
    pass_at_k: list[float]
    pass_all_k: list[float]
    latency: float | None
    cost: float | None
    cost_at_most: bool
    created_by: str
    finished_at: datetime | None


def run_record(run: Run) -> RunRecord:
    return RunRecord(**{name: getattr(run, name) for name in RunRecord.__dataclass_fields__})


def savings(run: Run | RunRecord) -> str:
    """What a stopped run did not spend, at the price of its results. Calls in flight may have been billed."""
    left = run.planned - run.done
    money = f" and {formats.money(run.cost / run.done * left)}" if run.cost and run.done else ""
    return f"up to {left:,} of {formats.count(run.planned, 'call')} ({left / run.planned:.0%}){money}"


def progress(run: Run) -> Progress:
    seconds = ((run.finished_at or now()) - run.started_at).total_seconds() if run.started_at else 0
    gained = run.done - run.done_at_start
    rate = gained / seconds if gained > 0 and seconds > 0 and run.status != "queued" else None
    left = max(0, run.planned - run.done) / rate if rate and run.status == "running" else None
    return Progress(min(run.done, run.planned), run.planned, rate, left)
