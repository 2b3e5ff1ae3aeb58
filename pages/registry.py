"""Models, their versions and stages, and who changed what."""

from functools import partial

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions import registry
from branchmark.actions.registry import ModelVersion
from branchmark.model.run import STAGE_NAMES
from pages.widgets.elements.badges import stage_badge
from pages.widgets.elements.choice import asked, url_select
from pages.widgets.elements.interactive import button, with_buttons
from pages.widgets.elements.markup import row, show, tinted
from pages.widgets.elements.paging import pager
from pages.widgets.elements.select import as_options
from pages.widgets.elements.table import Row, table
from pages.widgets.elements.text import when
from pages.widgets.shell.links import anchor, outside_link
from pages.widgets.shell.shell import current_actor, empty, explained, header, notify
from pages.widgets.tracking.register import stage_fields, version_form

VERSIONS_A_PAGE = 15
EVENTS_A_PAGE = 20
IN_USE = ("production", "shadow")


@st.dialog("Add a model with no experiment")
def add_outside_model(actor: Actor) -> None:
    st.caption("For a model that was made before or outside Branchmark. The tree says that it is in production.")
    version_form(actor, None, "production")


@st.dialog("Change stage")
def change_stage(actor: Actor, version: ModelVersion) -> None:
    show(row(h.span[h.b[version.model], f" version {version.version}"], stage_badge(version.stage)))
    stage, note = stage_fields(actor, None if version.stage == "production" else version.model, version.stage)
    if st.button("Save", type="primary", disabled=stage == version.stage):
        with explained():
            registry.set_stage(actor, version.model, version.version, stage, note=note, seen=version.stage)
            notify(f"{version.model} version {version.version}: {STAGE_NAMES[stage]}.")
            st.rerun()


def action_of(version: ModelVersion) -> str:
    return f"{version.version} {version.model}"


def version_row(actor: Actor, version: ModelVersion) -> Row:
    origin = formats.shorten(version.origin, 60)
    score = (formats.score(version.score, version.kind or ""), tinted("gray", f" {version.metric or 'pass rate'}"))
    return {
        "Model": h.b[version.model],
        "Version": str(version.version),
        "Stage": stage_badge(version.stage),
        "Run": anchor("run", origin, run=version.run_id) if version.run_id else tinted("gray", origin),
        "Score": version.score is not None and score,
        "Source": version.url and outside_link(version.url, "Source"),
        "": button(action_of(version), label="Change stage", look="button small", disabled=not actor.can_edit),
    }


def versions_view(actor: Actor, model: str | None) -> None:
    versions = registry.list_registrations(actor, model=model)
    versions.sort(key=lambda one: (one.model.casefold(), one.model, (*IN_USE, one.stage).index(one.stage)))
    body = st.container()
    offset = pager(len(versions), key="versions page", size=VERSIONS_A_PAGE)
    shown = versions[offset : offset + VERSIONS_A_PAGE]
    listed = table([version_row(actor, version) for version in shown], "Versions", right=[""])
    with body:
        changes = {action_of(version): partial(change_stage, actor, version) for version in shown}
        with_buttons(listed, key="versions", actions=changes)


def history_view(actor: Actor, model: str | None) -> None:
    body = st.container()
    _, total = registry.registry_history(actor, model=model, limit=0)
    offset = pager(total, key="history page", size=EVENTS_A_PAGE)
    events, _ = registry.registry_history(actor, model=model, offset=offset, limit=EVENTS_A_PAGE)
    rows = [
        {"When": when(e.at), "Who": e.by, "Model": f"{e.model} v{e.version}", "Change": e.change, "Note": e.note}
        for e in events
    ]
    with body:
        show(h.h3["History"], table(rows, "History", whole=("Change", "Note")))


actor = current_actor()
names = registry.model_names(actor)
with st.container(horizontal=True, vertical_alignment="center"):
    header("Registry", "Which version of each model is in production, and the run that it came from.")
    model = asked("model", names)
    if len(names) > 1:
        url_select("Model", "model", as_options(names), model, none="All models", width=220)
    if st.button("Add a model with no experiment", icon=":material/add:", disabled=not actor.can_edit):
        add_outside_model(actor)
if names:
    versions_view(actor, model)
    history_view(actor, model)
else:
    empty(
        "No model is registered yet",
        "Open the run that you picked, and choose **Register**.",
        to=("runs", "See all runs"),
    )
