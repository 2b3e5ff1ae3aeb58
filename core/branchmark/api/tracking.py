"""Logging tracked experiments."""

from datetime import datetime, timedelta
from typing import Self

from fastapi import APIRouter
from pydantic import Field, model_validator

from branchmark.actions import sessions, tracking
from branchmark.api.common import Caller, Limit, Offset, Page, Ref
from branchmark.model.base import Value
from branchmark.model.experiment import Experiment
from branchmark.model.logged import MAX_LOGGED, Logged
from branchmark.tracking.writer import SILENCE, Receipt

router = APIRouter(prefix="/workspaces/{workspace_id}", tags=["tracking"])


class Log(Value):
    experiments: list[Logged] = Field(max_length=MAX_LOGGED)
    places: list[str] | None = None
    """What errors call each experiment, such as its line in a file."""
    silence: float = Field(SILENCE.total_seconds(), gt=0, le=366 * 86400)
    """Seconds after which a `running` experiment is interrupted, unless it is logged again."""
    step_token: str | None = None
    """Of the agent session's step that the experiments belong to."""

    @model_validator(mode="after")
    def _one_place_each(self) -> Self:
        if self.places is not None and not len(self.places) == len(set(self.places)) == len(self.experiments):
            raise ValueError("`places` needs a different text for each experiment")
        return self


class RevisionRecord(Value):
    number: int
    created_at: datetime
    experiment: Experiment


@router.post("/experiments")
def log_experiments(actor: Caller, log: Log) -> list[Receipt]:
    """Stores all of them or none. Sending the same ones again changes nothing."""
    if log.step_token:
        actor = sessions.in_step(actor, log.step_token)
    entries = dict(zip(log.places, log.experiments, strict=True)) if log.places else log.experiments
    return tracking.log_experiments(actor, entries, silence=timedelta(seconds=log.silence))


@router.get("/runs/{run}/revisions")
def list_revisions(actor: Caller, run: Ref, offset: Offset = 0, limit: Limit = 100) -> Page[RevisionRecord]:
    """A tracked run's settings and scores, the present ones first."""
    rows = tracking.list_revisions(actor, run)
    page = [RevisionRecord.model_validate(row, from_attributes=True) for row in rows[offset:][:limit]]
    return Page(page, len(rows), offset, limit)
