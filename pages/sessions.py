"""Agent sessions: each step, and the runs that it launched."""

import shlex
from collections.abc import Iterator

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions import plans, sessions
from branchmark.actions.sessions import SessionInfo, StepInfo
from branchmark.errors import NotFound
from branchmark.store.tables.runs import Run
from pages.widgets.elements.badges import hypothesis_line, status_badge
from pages.widgets.elements.figures import TONE_COLOURS, doubt, marked_delta
from pages.widgets.elements.markup import badge, card, joined, note, row, show, tinted
from pages.widgets.elements.paging import pager
from pages.widgets.elements.text import block, when
from pages.widgets.shell.links import anchor, back, link
from pages.widgets.shell.shell import current_actor, empty, header

A_PAGE = 15
SHOWN_A_STEP = 20


def summary(about: SessionInfo) -> str:
    sizes = f"{formats.count(about.steps, 'step')} · {formats.count(about.runs, 'run')}"
    return f"{sizes} · {about.created_by}, {when(about.created_at)}"


def experiments_link(about: SessionInfo) -> h.Node:
    link = anchor("runs", "Show its experiments", symbol="account_tree", view="tree", session=about.id)
    return about.runs > 0 and link


def run_row(run: Run) -> h.Node:
    facts: list[h.Node] = [anchor("run", formats.shorten(run.name, 60), symbol="science", run=run.id)]
    facts += [status_badge(run.status), run.score is not None and h.b[formats.score(run.score, run.kind)]]
    if (edge := run.edge) and edge.delta is not None:
        noise = f", {why}" if (why := doubt(edge)) else ""
        delta = f"{marked_delta(edge.delta, edge.tone, run.kind)} vs parent{noise}"
        facts.append(tinted(TONE_COLOURS[edge.tone], delta))
    if edge:
        facts.append(tinted("gray", formats.shorten(edge.label, 80)))
    return row(facts), run.hypothesis and hypothesis_line(run.hypothesis)


def plan_row(actor: Actor, plan_id: str) -> h.Node:
    try:
        plan = plans.get_plan(actor, plan_id)
    except NotFound:
        return note("Stored a plan, which has since been deleted.")
    name = formats.shorten(plan.name or plan.parent_name or "", 60)
    title = f"Planned “{name}”" if plan.name else f"Planned a change to “{name}”" if name else "Planned a run"
    changes = plan.problem or ", ".join(setting.replace("_", " ") for setting in plan.changes)
    link = anchor("plans", title, symbol="assignment", plan=plan_id)
    return row(link, tinted("gray", formats.shorten(changes, 80))), plan.hypothesis and hypothesis_line(plan.hypothesis)


def step_parts(actor: Actor, step: StepInfo, *, linked: bool) -> Iterator[h.Node]:
    yield row(
        h.h4[f"{step.number}. {step.title}"],
        step.skill and badge(step.skill, "violet"),
        linked and badge("Linked step", "primary", "my_location"),
        note(when(step.created_at)),
    )
    yield from map(run_row, step.runs[:SHOWN_A_STEP])
    if len(step.runs) > SHOWN_A_STEP:
        yield note(f"And {formats.count(len(step.runs) - SHOWN_A_STEP, 'more run')}: see them on the tree.")
    launched = {run.plan_id for run in step.runs}
    for plan_id in [plan_id for plan_id in step.plan_ids if plan_id not in launched][:SHOWN_A_STEP]:
        yield plan_row(actor, plan_id)
    if not (step.runs or step.plan_ids):
        yield note("It planned and launched nothing.")


def one_session(actor: Actor, session_id: str, step_id: str | None) -> None:
    about, steps = sessions.get_session(actor, session_id)
    header(about.name, joined([summary(about), experiments_link(about)]), above=back("sessions", "All sessions"))
    linked = next((index for index, step in enumerate(steps) if step.id == step_id), 0)
    if linked:  # a link to a step opens at that step
        link("sessions", f"Show {formats.count(linked, 'earlier step')}", symbol="expand_less", session=about.id)
    body = st.container()
    offset = linked + pager(len(steps) - linked, key=f"steps page {session_id} {linked}", size=A_PAGE)
    with body:
        show(card(step_parts(actor, step, linked=step.id == step_id)) for step in steps[offset : offset + A_PAGE])


def session_card(about: SessionInfo) -> h.Element:
    name = anchor("sessions", h.b[about.name], symbol="smart_toy", session=about.id)
    return card(row(name, h.p(".note.rest")[summary(about)], experiments_link(about)))


def all_sessions(actor: Actor) -> None:
    header("Agent sessions", "What your agents tried, step by step. They never see held-out results.")
    total, body = sessions.list_sessions(actor, limit=0)[1], st.container()
    listed, _ = sessions.list_sessions(actor, pager(total, key="sessions page", size=A_PAGE), A_PAGE)
    with body:
        if total:
            show(map(session_card, listed))
        else:
            empty("No agent has worked here yet", "Add this MCP server to your agent, and ask it to improve a run.")
    guide = [
        h.summary["Connect an agent"],
        note("Run this in a shell that has this workspace's data, and put what it prints in the agent's MCP settings:"),
        block(f"branchmark mcp --print-config --workspace {shlex.quote(actor.workspace)}"),
    ]
    show(h.details(open=not total)[guide])


if chosen := st.query_params.get("session"):
    one_session(current_actor(), chosen, st.query_params.get("step"))
else:
    all_sessions(current_actor())
