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
    known = (
        {own.model: own for own in registry.list_registrations(actor, run_id=run.id) if not own.run_changed}
        if run
        else {}
    )
    model = (
        select("Model", as_options(names), next(iter(known), None), key=key, placeholder="A new model", clearable=True)
        if names
        else None
    )
    model = model or st.text_input("Name of the new model", placeholder="e.g. churn")
    already = next((own for name, own in known.items() if name.casefold() == model.strip().casefold()), None)
    if already:
        st.info(f"This run is version {already.version} of {md(already.model)} already: {STAGE_NAMES[already.stage]}.")
    elif run:
        st.markdown(f"**{md(run.name)}** becomes the next version of the model.")
    start = already.stage if already else stage
    stage, note = stage_fields(actor, None if already and start == "production" else model, start)
    url = None if run else st.text_input("Link", placeholder="Optional: https://…").strip() or None
    if st.button(
        "Change stage" if already else "Register",
        type="primary",
        key="confirm registration",
        disabled=bool(already) and stage == start,
    ):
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
    show_dialog("Register this run", version_form, actor, run, "validated")
