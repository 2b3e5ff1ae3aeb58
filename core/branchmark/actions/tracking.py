"""Logging experiments that were trained elsewhere."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Annotated, Any

from pydantic import Field
from sqlmodel import col, select

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.errors import validating
from branchmark.formats import count
from branchmark.model.base import Name
from branchmark.model.logged import MAX_LOGGED, Logged
from branchmark.runs import liveness
from branchmark.runs.find import find_run
from branchmark.store.tables.runs import Revision, Run
from branchmark.tracking.plan_files import PlanFiles
from branchmark.tracking.predictions import with_evidence
from branchmark.tracking.writer import SILENCE, ExperimentWriter, Receipt


@public()
def log_experiments(
    actor: Actor,
    entries: Annotated[Mapping[str, Logged] | Sequence[Logged | dict[str, Any]], Field(max_length=MAX_LOGGED)],
    *,
    silence: Annotated[timedelta, Field(gt=timedelta(0), le=timedelta(days=366))] = SILENCE,
    on_progress: Callable[[int], object] = lambda _: None,
) -> list[Receipt]:
    """Stores all of them or none. A mapping's keys are the places that errors name, such as a file's lines."""
    if not isinstance(entries, Mapping):
        entries = dict(_placed(number, entry) for number, entry in enumerate(entries, start=1))
    entries = {place: with_evidence(entry) for place, entry in entries.items()}  # before other writers have to wait
    files = PlanFiles(actor.db, actor.workspace)
    with actor.write() as session:
        writer = ExperimentWriter(
            session, actor.workspace, files, by=actor.name, step_id=actor.step_id, agent=actor.agent, silence=silence
        )
        return writer.log(entries, on_progress)


@public()
def list_trials(actor: Actor, sweep: Name) -> dict[str, str]:
    """The ids of a logged sweep's runs, by key."""
    query = select(Run.key, Run.id).where(Run.workspace_id == actor.workspace, Run.sweep_id == sweep)
    with actor.read() as session:
        return {key: run_id for key, run_id in session.exec(query) if key}


def summary_of(outcomes: Iterable[str]) -> str:
    tally = Counter(outcomes)
    parts = ", ".join(f"{number:,} {outcome}" for outcome, number in tally.items())
    return f"Logged {count(tally.total(), 'experiment')}: {parts}."


@contextmanager
def holding(actor: Actor, run_id: str) -> Iterator[None]:
    """Ties a running run to this process: if that ends inside the block, the run is interrupted at once."""
    liveness.claim(actor.db, run_id)
    try:
        with actor.write() as session:
            run = session.get(Run, run_id)
            if run and run.status == "running":
                run.runner, run.alive_until = "local", None
        yield
    finally:
        liveness.release(actor.db, run_id)


def list_revisions(actor: Actor, ref: str) -> list[Revision]:
    """The newest first."""
    actor.refuse_agent("Revisions hold held-out scores, which an agent never sees.")
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        return list(
            session.exec(select(Revision).where(Revision.run_id == run.id).order_by(col(Revision.number).desc()))
        )


def _placed(number: int, entry: Logged | dict[str, Any]) -> tuple[str, Logged]:
    place = f"Experiment {number}"
    with validating(place):
        return place, Logged.model_validate(entry)
