"""A judge's choices between two runs' outputs, and people's votes.

Two runs are stored in the order of their ids, so that either can be the baseline without a new call or vote.
"""

from datetime import datetime
from typing import Literal

from sqlalchemy import BigInteger, String
from sqlmodel import Field

from branchmark.model.endpoint import EndpointRef
from branchmark.model.preference import JudgeSpec, Pick, Preference
from branchmark.model.run import Status, Usage
from branchmark.store.columns import Json, Prose, created, owned_by, typed
from branchmark.store.tables.workspace import Table


class Judging(Table, table=True):
    """One judge with one set of criteria, on two runs."""

    id: str = Field(primary_key=True)  # a hash of all those
    run_a: str = owned_by("run.id", index=True)
    run_b: str = owned_by("run.id", index=True)
    spec: JudgeSpec = typed(Json(JudgeSpec))
    endpoint: EndpointRef = typed(Json(EndpointRef))
    status: Status = typed(String, index=True)
    reason: str | None = typed(Prose, default=None)
    runner: Literal["server", "local"] = typed(String)
    restarts: int = 0  # after its process died
    stop_requested: bool = False
    done: int = 0  # calls, since it was last started
    planned: int = 0
    # What it came to with `run_b` as the child and with `run_a`, so that the tree reads no results.
    summaries: list[Preference] = typed(Json(list[Preference]), default_factory=list)
    summarized: int | None = typed(BigInteger, default=None)  # a hash of the runs' state at that time
    started_by: str = ""
    started_at: datetime = created()


class JudgeChoice(Table, table=True):
    """One call: two outputs in one order."""

    __tablename__ = "judge_choice"

    judging_id: str = owned_by("judging.id", primary_key=True)
    shown: int = typed(BigInteger, primary_key=True)  # a hash of what the judge saw, so no other output gets its choice
    pick: Pick | None = typed(String)  # None where the call failed
    usage: Usage = typed(Json(Usage))  # with that of failed tries
    reason: str = typed(Prose)  # or the error


class Vote(Table, table=True):
    run_a: str = owned_by("run.id", primary_key=True)
    run_b: str = owned_by("run.id", primary_key=True, index=True)
    pair: int = typed(BigInteger, primary_key=True)  # a hash of the two outputs and their input
    voter: str = Field(primary_key=True)
    pick: Pick = typed(String)  # A is the output of `run_a`, wherever the voter saw it
    created_at: datetime = created()
