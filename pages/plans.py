"""What to try next: stored plans, and launching them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions import plans, runs
from branchmark.actions.plans import PlanInfo
from branchmark.analysis.side_by_side import MAX_RUNS
from branchmark.errors import BadInput
from branchmark.formats import count, shorten
from branchmark.lineage.settings import value_text
from branchmark.model.run import RESUMABLE
from branchmark.model.spec import RunSpec
from branchmark.store.tables.runs import Run
from branchmark.yaml_text import read_yaml
from pages.widgets.elements.badges import hypothesis_line, status_badge
from pages.widgets.elements.choice import run_label, url_switch
from pages.widgets.elements.markup import note, row, show, tinted
from pages.widgets.elements.paging import pager
from pages.widgets.elements.select import as_options, select
from pages.widgets.elements.text import md, when
from pages.widgets.execute.execute_fields import Form
from pages.widgets.shell.dialogs import DRAWER_WIDTH, confirm
from pages.widgets.shell.links import anchor, back, go
from pages.widgets.shell.shell import current_actor, empty, explained, header
from pages.widgets.tracking.tracked import plan_command
from pages.widgets.tracking.tracked_plan import NEW_PLAN, about_fields, tracked_plan_form

PLANS_A_PAGE = 10
PARENTS_OFFERED = 500
SHOWN_CHANGES = 6
SHOWN_RUNS = 3
STATES = {"Waiting": True, "Carried out": False}


@st.dialog("New plan", position="right", width=DRAWER_WIDTH)
def new_plan(actor: Actor) -> None:
    recent = {run.id: run for run in runs.list_runs(actor, limit=PARENTS_OFFERED)[0]}
    if not recent:
        empty("A plan changes a run, and there is none yet", "Execute a test set or track an experiment first.")
        return
    labels = {run.id: run_label(run.name, run.score, run.kind) for run in recent.values()}
    if (chosen := select("Parent", labels, next(iter(labels)), key="plan.parent")) is None:
        return
    parent = recent[chosen]
    if parent.kind == "tracked":
        tracked_plan_form(actor, parent, "plan")
    else:
        evaluation_plan_form(actor, parent)


def evaluation_plan_form(actor: Actor, parent: Run) -> None:
    spec = runs.get_run(actor, parent.id).spec or RunSpec()
    form = Form(actor, NEW_PLAN, spec, [])
    model = st.text_input("Model", spec.model or "", **form.kept(f"{parent.id}.model"))
    prompt = st.text_area("System prompt", spec.system_prompt or "", height=160, **form.kept(f"{parent.id}.prompt"))
    typed = {"model": model.strip(), "system_prompt": prompt}
    changes = {name: text or None for name, text in typed.items() if text != (getattr(spec, name) or "")}
    with st.expander("Other changes"):
        example = "params:\n  temperature: 0.2\nrepeats: 3"
        more = st.text_area("Any part of a run spec, in YAML", placeholder=example, **form.kept("more"))
    about = about_fields(form)
    if st.button("Store plan", type="primary"):
        with explained():
            if not isinstance(others := read_yaml(more.encode(), "Other changes") or {}, dict):
                raise BadInput("Other changes: write them as `setting: value`, one a line.")
            draft = plans.draft_plan(actor, changes | others, "evaluation", parent=parent.id, **about)
            plan = plans.create_plan(actor, draft)
            form.forget()
            go("plans", plan=plan.id)


@st.dialog("Plan file", width="medium")
def plan_file(actor: Actor, plan: PlanInfo) -> None:
    st.caption(f"`plans/{actor.workspace}/{plan.id}.yaml` in Branchmark's home folder. You may edit it there.")
    with explained():
        st.code(plans.plan_text(actor, plan.id), language="yaml", wrap_lines=True)


def delete_plan(actor: Actor, plan: PlanInfo) -> None:
    text = "Its file is removed. Runs that carried it out keep their parent and hypothesis."
    act = partial(plans.delete_plan, actor, plan.id)
    confirm("Delete this plan?", text, "Delete plan", act, "Deleted the plan.", leave="plans")


def settings_of(changes: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in changes.items():
        if not isinstance(value, dict):
            yield name.replace("_", " "), value
        else:
            prefix = "" if name in ("parameters", "params", "settings") else f"{name} "
            yield from ((prefix + key, item) for key, item in value.items())


def describe(actor: Actor, plan: PlanInfo) -> Iterator[h.Node]:
    if plan.hypothesis:
        yield hypothesis_line(plan.hypothesis)
    settings = settings_of({"grid": plan.grid} | plan.changes if plan.grid else plan.changes)
    changes = [h.p[tinted("gray", f"{name} → "), value_text(value, 120)] for name, value in settings]
    more = len(changes) > SHOWN_CHANGES and note(f"and {len(changes) - SHOWN_CHANGES} more")
    yield h.div[changes[:SHOWN_CHANGES], more] if changes else note("No settings change")
    parent = f"Parent: {shorten(plan.parent_name or '', 60)}"
    yield row(
        plan.parent_id and anchor("run", parent, symbol="account_tree", run=plan.parent_id),
        not plan.parent_id and plan.parent_deleted and note("Its parent was deleted, so its run is a root."),
        [
            (anchor("run", shorten(run.name, 60), symbol="science", run=run.id), status_badge(run.status))
            for run in plan.runs[-SHOWN_RUNS:]
        ],
    )
    if plan.kind == "tracked" and all(run.status in RESUMABLE for run in plan.runs):
        yield note("Run your training script with the plan:")
        yield plan_command(actor, plan.id)


def plan_card(actor: Actor, plan: PlanInfo) -> None:
    title = plan.name or (f"Next after “{plan.parent_name}”" if plan.parent_name else plan.id)
    kind = f":gray-badge[{plan.kind.title()}]" if plan.kind else ":red-badge[Unreadable]"
    made = ", ".join(filter(None, [plan.created_by, when(plan.created_at) if plan.created_at else ""]))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{md(title)}** &nbsp;{kind}&nbsp; :gray[:small[{md(made)}]]", width="stretch")
        if st.button("File", key=f"file {plan.id}", type="tertiary", icon=":material/description:"):
            plan_file(actor, plan)
        if actor.can_edit and st.button("Delete", key=f"delete {plan.id}", type="tertiary", icon=":material/delete:"):
            delete_plan(actor, plan)
        launch = plan.kind == "evaluation" and st.button(
            "Launch again" if plan.runs else "Launch",
            key=f"launch {plan.id} {len(plan.runs)}",
            type="secondary" if plan.runs else "primary",
            icon=":material/play_arrow:",
            disabled=not actor.can_edit,
        )
    if launch:
        with explained(), st.spinner("Starting"):
            ids = [run.id for run in plans.launch_plan(actor, plan.id, again=bool(plan.runs))]
            if len(ids) == 1:
                go("run", run=ids[0])
            if len(ids) > MAX_RUNS:
                go("runs", view="tree", node=plan.parent_id or ids[0])
            go("side_by_side", run=[*filter(None, [plan.parent_id]), *ids][-MAX_RUNS:])
    if plan.problem:
        st.error(md(plan.problem), icon=":material/error:")
        return
    show(describe(actor, plan))


def plan_list(actor: Actor, state: str | None) -> None:
    waiting, body = STATES.get(state or ""), st.container()
    total = plans.list_plans(actor, waiting=waiting, limit=0)[1]
    offset = pager(total, key="plans page", size=PLANS_A_PAGE)
    for plan in plans.list_plans(actor, waiting=waiting, offset=offset, limit=PLANS_A_PAGE)[0]:
        with body.container(border=True, gap="xsmall"):
            plan_card(actor, plan)
    if not total:
        hint = "Choose **New plan**, use **Edit settings** on a tracked run, or let an agent make one."
        empty("No plan is " + state.lower() if state in STATES and state else "No plans yet", hint)


actor = current_actor()
if chosen := st.query_params.get("plan"):
    header("Plan", above=back("plans", "All plans"))
    found = plans.get_plan(actor, chosen)
    with st.container(border=True, gap="xsmall"):
        plan_card(actor, found)
else:
    with st.container(horizontal=True, vertical_alignment="center"):
        header("Plans", "What to try next: a parent, the changes and a hypothesis.")
        if st.button("New plan", type="primary", icon=":material/add:", disabled=not actor.can_edit):
            new_plan(actor)
    with st.container(horizontal=True, vertical_alignment="center"):
        state = url_switch("Show", "state", as_options(["All", *STATES]), "All")
        st.space("stretch")
        tip = "Gives runs that name a plan, and have no lineage, that plan's parent and hypothesis."
        backfill = st.button("Backfill lineage", type="tertiary", help=tip, disabled=not actor.can_edit)
    if backfill:
        rebuilt = plans.rebuild(actor)
        lines = [f"Backfilled the lineage of {count(len(rebuilt.backfilled), 'run')}.", *rebuilt.problems[:10]]
        st.info("  \n".join(map(md, lines)), icon=":material/account_tree:")
    plan_list(actor, state)
