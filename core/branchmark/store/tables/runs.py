"""Runs of both kinds, and their results."""

import secrets
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import BigInteger, Index, String, UniqueConstraint
from sqlmodel import Field

from branchmark.model.edge import Edge
from branchmark.model.experiment import Direction, Experiment
from branchmark.model.metric import MetricResult, Verdict
from branchmark.model.reliability import RepeatCounts, pass_k_curve
from branchmark.model.run import Kind, Source, Split, Status, StopCause, Summary
from branchmark.model.spec import Hypothesis, RunSpec, Snapshot
from branchmark.stats import Interval
from branchmark.store.columns import Json, Moment, Prose, created, identifier, owned_by, typed
from branchmark.store.tables.reviews import Correction
from branchmark.store.tables.workspace import Table

# Who executes a run: the server's worker, any number of workers in shards, or the process that launched it, which is
# beside the database or on another machine.
Runner = Literal["server", "cluster", "local", "remote"]


def _new_stamp() -> int:
    """A run's stamp differs after any update. It is small enough to sum a workspace's in 64 bits."""
    return secrets.randbits(40)


class Run(Table, table=True):
    """A node of the tree with the edge that leads to it. Lists and the tree read this table alone."""

    __table_args__ = (
        UniqueConstraint("workspace_id", "key"),
        Index("ix_run_workspace_created", "workspace_id", "created_at"),
        Index("ix_run_workspace_stamp", "workspace_id", "id", "stamp"),
    )

    id: str = identifier()
    workspace_id: str = owned_by("workspace.id")
    kind: Kind = typed(String)
    type: str  # an experiment type, or a test set's type
    name: str = Field(index=True)
    key: str | None = None  # what a tracked run is logged under
    tags: list[str] = typed(Json(list[str]), default_factory=list)
    archived: bool = False
    status: Status = typed(String, index=True)
    reason: str | None = typed(Prose, default=None)  # why it stopped early
    stop_cause: StopCause | None = typed(String, default=None)  # the same as a code, where something depends on it
    created_by: str = ""
    created_at: datetime = created()
    started_at: datetime | None = typed(Moment, default=None)  # of the latest start or resume
    finished_at: datetime | None = typed(Moment, default=None)

    metric: str | None = None  # what the score measures; None is the pass rate
    direction: Direction | None = typed(String, default=None)
    split: Split = typed(String, default="val")
    score: float | None = None
    holdout_score: float | None = None

    parent_id: str | None = Field(default=None, index=True)
    parent_revision: int | None = None
    parent_deleted: bool = False
    source: Source | None = typed(String, default=None)
    hypothesis: Hypothesis | None = typed(Json(Hypothesis), default=None)
    edge: Edge | None = typed(Json(Edge), default=None)
    group_key: int | None = typed(BigInteger, default=None)  # equal among runs that Group best ranks together
    vars_key: int | None = typed(BigInteger, default=None)  # of the tests' variables, where they were sent
    settings_key: int | None = typed(BigInteger, default=None)  # equal where no lever differs
    parent_settings_key: int | None = typed(BigInteger, default=None)  # of the revision that it came from
    plan_id: str | None = None
    backfilled: bool = False
    step_id: str | None = Field(default=None, index=True)  # the agent session's step that launched it
    sweep_id: str | None = None
    gate_failed: bool = False  # it was held to a gate that it has not passed, so it is no baseline
    stamp: int = typed(BigInteger, default_factory=_new_stamp, sa_column_kwargs={"onupdate": _new_stamp})

    # Tracked runs
    revision: int = 1
    external_url: str | None = None
    alive_until: datetime | None = typed(Moment, default=None)  # when the lease of a remote process or a cluster ends

    # Evaluations. `tests` to `errors` leave out held-out tests; `done` and `planned` count all results.
    test_set_id: str | None = None
    test_set: str | None = None
    version_id: str | None = Field(default=None, index=True)
    version: int | None = None
    endpoint: str | None = None
    model: str | None = typed(Prose, default=None)
    tests: int = 0
    total: int = 0
    passed: int = 0
    failed: int = 0
    errors: int = 0
    done: int = 0
    planned: int = 0
    done_at_start: int = 0  # what a resumed run had already, which is no part of its pace
    latency: float | None = None  # the median, in seconds
    cost: float | None = None  # without judges; None for a copy
    cost_at_most: bool = False
    runner: Runner | None = typed(String, default=None)
    stop_requested: bool = False
    restarts: int = 0  # after its process died
    cut_off: int = 0  # answers that the endpoint ended early
    repeat_counts: RepeatCounts | None = typed(Json(RepeatCounts), default=None)  # where it has repeats and a score

    @property
    def pass_at_k(self) -> list[float]:
        """From k = 1: the chance that at least one of k tries of a test passes."""
        return pass_k_curve(self.repeat_counts or [], every=False)

    @property
    def pass_all_k(self) -> list[float]:
        """From k = 1: the chance that all of them pass."""
        return pass_k_curve(self.repeat_counts or [], every=True)

    reused: int = 0  # results whose output came from the parent
    correction: Correction | None = typed(Json(Correction), default=None)  # from its audit, while it has a score

    @property
    def corrected_score(self) -> float | None:
        """People give a pass or a fail, so they can correct only a score that is the pass rate."""
        return self.correction.rate if self.correction and self.metric is None else None

    @property
    def corrected_interval(self) -> Interval | None:
        return self.correction.interval if self.correction and self.metric is None else None


class Evaluation(Table, table=True):
    run_id: str = owned_by("run.id", primary_key=True)
    spec: RunSpec = typed(Json(RunSpec))  # whole, with what it inherited
    snapshot: Snapshot = typed(Json(Snapshot))
    summary: Summary | None = typed(Json(Summary), default=None)


class Selection(Table, table=True):
    """The per-test arrays of an evaluation, packed by `model.scores`. They have their own table, as they are large."""

    run_id: str = owned_by("run.id", primary_key=True)
    positions: bytes  # the tests to execute
    vector: bytes | None = None  # only while the run has a score
    breakdown: bytes | None = None  # likewise


class Revision(Table, table=True):
    run_id: str = owned_by("run.id", primary_key=True)
    number: int = Field(primary_key=True)
    experiment: Experiment = typed(Json(Experiment))
    created_at: datetime = created()


class PredictionTable(Table, table=True):
    """A truth and a prediction for each row, packed by `evidence.storing`. An evaluation's ids are test positions."""

    __tablename__ = "predictions"

    run_id: str = owned_by("run.id", primary_key=True)
    revision: int = Field(primary_key=True)
    packed: bytes


class ResultRow(Table, table=True):
    """Long values come last: SQLite reads a row only as far as the column that a query needs."""

    __tablename__ = "result"

    run_id: str = owned_by("run.id", primary_key=True)
    position: int = Field(primary_key=True)
    repeat: int = Field(primary_key=True)
    holdout: bool
    verdict: Verdict | None = typed(String)
    score: float | None
    scoring: int = typed(BigInteger)
    cut_off: bool
    model: str | None = typed(Prose)
    latency: float | None
    first_token: float | None
    input_tokens: int | None = typed(BigInteger)
    output_tokens: int | None = typed(BigInteger)
    cost: float | None
    judge_input_tokens: int = typed(BigInteger)
    judge_output_tokens: int = typed(BigInteger)
    judge_cost: float | None
    metrics: list[MetricResult] = typed(Json(list[MetricResult]))
    error: str | None = typed(Prose)
    output: str | None = typed(Prose)  # None where the call failed
    details: dict[str, Any] | None = typed(Json(dict[str, Any]))  # the rest of the reply


class HealthSample(Table, table=True):
    """The endpoint's health during about a second of a run."""

    __tablename__ = "pulse"

    id: str = identifier()
    run_id: str = owned_by("run.id", index=True)
    at: datetime = created()
    seconds: float
    results: int
    errors: int
    throttled: int
    p50: float | None
    p90: float | None
    p99: float | None
