"""Registering a run, and choosing a stage."""

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions import registry
from branchmark.model.run import STAGE_NAMES, Stage
from branchmark.store.tables.runs import Run
from pages.widgets.elements.select import as_options, select
from pages.widgets.elements.text import md
from pages.widgets.shell.dialogs import show_dialog
from pages.widgets.shell.shell import explained, notify


def version_form(actor: Actor, run: Run | None, stage: Stage) -> None:
    """Without a run, it states a model that was made elsewhere."""
    names = registry.model_names(actor)
    key = f"register.{run and run.id}.model"
    model = select("Model", as_options(names), None, key=key, placeholder="A new model") if names else None
    model = model or st.text_input("Name of the new model", placeholder="e.g. churn")
    stage, note = stage_fields(actor, model, stage)
    url = None if run else st.text_input("Link", placeholder="Optional: https://…").strip() or None
    if st.button("Register", type="primary", key="confirm registration"):
        with explained():
            made = registry.register(actor, run.id if run else None, model, stage, note=note, url=url)
            notify(f"{made.model} version {made.version}: {STAGE_NAMES[made.stage]}.")
            st.rerun()


def stage_fields(actor: Actor, model: str | None, start: Stage) -> tuple[Stage, str]:
    stages = list(STAGE_NAMES)
    stage = st.radio("Stage", stages, stages.index(start), format_func=STAGE_NAMES.__getitem__, horizontal=True)
    if model and stage == "production":
        for live in registry.list_registrations(actor, model=model, stage="production"):
            st.caption(f"Version {live.version} ({md(live.origin)}) is in production now. Another one archives it.")
    return stage, st.text_input("Note", placeholder="Optional: why, for the history", max_chars=2000)


def register_dialog(actor: Actor, run: Run) -> None:
    def body() -> None:
        st.markdown(f"**{md(run.name)}** becomes the next version of a model.")
        version_form(actor, run, "validated")

    show_dialog("Register this run", body)
