"""Agent sessions. A step's token is the only source of a run's session, step and skill."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import Field
from sqlmodel import Session, col, func, select

from branchmark.access.actor import Actor
from branchmark.access.keys import key_hash, new_key
from branchmark.actions.public import public
from branchmark.errors import Forbidden, NotFound, validating
from branchmark.model.base import Name, Value
from branchmark.runs.liveness import reap
from branchmark.store.named import checked_name
from branchmark.store.tables.runs import Run
from branchmark.store.tables.tracking import AgentSession, AgentStep


class _StepRequest(Value):
    session: Name
    title: str = Field(min_length=1, max_length=2000)
    skill: Name | None


@dataclass(frozen=True)
class StartedStep:
    session_id: str
    step_id: str
    number: int
    step_token: str


@dataclass(frozen=True)
class SessionInfo:
    id: str
    name: str
    created_by: str
    created_at: datetime
    steps: int
    runs: int


@dataclass(frozen=True)
class StepInfo:
    id: str
    number: int
    title: str
    skill: str | None
    created_at: datetime
    plan_ids: list[str]
    runs: list[Run]


@public()
def begin_step(actor: Actor, session_id: str, session_name: str, title: str, skill: str | None = None) -> StartedStep:
    """The first step makes the session. Only the token's hash is kept."""
    with validating("The step"):
        asked = _StepRequest(session=session_name, title=title.strip(), skill=skill or None)
    token = "step_" + new_key()
    with actor.write() as session:
        if session.get(AgentSession, session_id) is None:
            row = AgentSession(id=session_id, workspace_id=actor.workspace, name=asked.session, created_by=actor.name)
            session.add(row)
            session.flush()
        _find(session, actor, session_id)
        number = 1 + session.exec(select(func.count()).where(AgentStep.session_id == session_id)).one()
        step = AgentStep(
            session_id=session_id, number=number, title=asked.title, skill=asked.skill, token_hash=key_hash(token)
        )
        session.add(step)
    return StartedStep(session_id, step.id, number, token)


def as_agent(person: Actor, name: str) -> Actor:
    """An agent works for `person`, but cannot read this machine's files or environment, or held-out results."""
    name = checked_name(name, "The agent's name")
    return replace(person, name=f"{name} for {person.name}", local=False, agent=True)


def in_step(actor: Actor, token: str) -> Actor:
    """The same actor, whose runs then belong to the token's step."""
    query = select(AgentStep.id).join(AgentSession).where(AgentSession.workspace_id == actor.workspace)
    with actor.read() as session:
        step_id = session.exec(query.where(AgentStep.token_hash == key_hash(token))).first()
    if step_id is None:
        raise Forbidden(f"This is no step token of workspace {actor.workspace!r}. Get one from begin_step.")
    return replace(actor, step_id=step_id)


def list_sessions(actor: Actor, offset: int = 0, limit: int | None = None) -> tuple[list[SessionInfo], int]:
    """The newest first, and how many there are in all."""
    here = AgentSession.workspace_id == actor.workspace
    page = select(AgentSession).where(here).order_by(col(AgentSession.created_at).desc()).offset(offset).limit(limit)
    with actor.read() as session:
        total = session.exec(select(func.count()).where(here)).one()
        return [_described(session, row) for row in session.exec(page).all()], total


@public()
def get_session(actor: Actor, session_id: str) -> tuple[SessionInfo, list[StepInfo]]:
    reap(actor.db, actor.workspace)
    own = AgentStep.session_id == session_id
    with actor.read() as session:
        about = _described(session, _find(session, actor, session_id))
        runs: dict[str | None, list[Run]] = defaultdict(list)
        launched = select(Run).where(col(Run.step_id).in_(select(AgentStep.id).where(own)))
        for run in session.exec(launched.order_by(col(Run.created_at))):
            runs[run.step_id].append(run)
        steps = session.exec(select(AgentStep).where(own).order_by(col(AgentStep.number)))
        return about, [StepInfo(s.id, s.number, s.title, s.skill, s.created_at, s.plan_ids, runs[s.id]) for s in steps]


def _find(session: Session, actor: Actor, session_id: str) -> AgentSession:
    row = session.get(AgentSession, session_id) if session_id.isalnum() else None
    if row is None or row.workspace_id != actor.workspace:
        raise NotFound(f"Workspace {actor.workspace!r} has no agent session {session_id!r}.")
    return row


def _described(session: Session, row: AgentSession) -> SessionInfo:
    own = AgentStep.session_id == row.id
    steps = session.exec(select(func.count()).where(own)).one()
    runs = session.exec(select(func.count()).where(col(Run.step_id).in_(select(AgentStep.id).where(own)))).one()
    return SessionInfo(row.id, row.name, row.created_by, row.created_at, steps, runs)
