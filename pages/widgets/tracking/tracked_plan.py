"""The form that turns a tracked run's settings into a plan."""

from dataclasses import replace
from typing import Any, Literal

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions import plans, runs
from branchmark.cli.spec_options import typed_value
from branchmark.errors import BadInput
from branchmark.lineage.levers import changes_of, label_of
from branchmark.model.experiment import Experiment
from branchmark.model.spec import RunSpec
from branchmark.store.tables.runs import Run
from pages.widgets.elements.text import md
from pages.widgets.execute.execute_fields import Form, read_pairs, value_text
from pages.widgets.execute.hypothesis import hypothesis_fields
from pages.widgets.shell.links import go
from pages.widgets.shell.shell import explained, notify

NEW_PLAN = "plan"  # the name of that drawer's form, whichever parent is chosen in it


def tracked_plan_form(actor: Actor, run: Run, source: Literal["plan", "clone"]) -> None:
    parent = runs.get_run(actor, run.id).experiment or Experiment()
    settings = parent.settings
    own = {name: value for name, value in settings.parameters.items() if name != "git_commit"}
    form = Form(actor, f"plan.{run.id}" if source == "clone" else NEW_PLAN, RunSpec(), [])
    of_parent = replace(form, name=form.key(run.id))  # what was typed for one parent is not offered for another
    changes: dict[str, Any] = {"parameters": _values(of_parent, "Parameters", own)}
    changes["algorithm"] = _names(of_parent, "Algorithm", settings.algorithm)
    if settings.features is not None:
        changes["features"] = _names(of_parent, "Features", settings.features)
    with st.expander("Data, split and metric"):
        for name, value in (("data", settings.data), ("target", settings.target), ("metric", parent.metric)):
            typed = st.text_input(name.title(), value or "", **of_parent.kept(name)).strip()
            if typed != (value or "").strip():
                changes[name] = typed or None
        recipe = settings.recipe.model_dump(exclude_none=True) if settings.recipe else {"name": "", "version": None}
        if edited := _values(of_parent, "Recipe settings", recipe):
            changes["recipe"] = recipe | edited
        changes["split"] = _values(of_parent, "Split settings", settings.split)
        changes["feature_settings"] = _values(of_parent, "Feature settings", settings.feature_settings)
    changes = {name: value for name, value in changes.items() if value not in ({}, getattr(settings, name, {}))}
    about = about_fields(form)
    with explained():
        if form.problems:
            raise BadInput("\n".join(form.problems))
        draft = plans.draft_plan(actor, changes, "tracked", parent=run.id, **about)
        label = label_of(changes_of(parent, draft.tracked.applied_to(parent))) if draft.tracked else ""
        st.markdown(f":gray[Against {md(run.name)}:] **{md(label)}**")
        if st.button("Store plan", type="primary", disabled=not actor.can_edit):
            plan = plans.create_plan(actor, draft, source=source)
            form.forget()
            notify("Stored the plan. Run your training script with it.")
            go("plans", plan=plan.id)


def about_fields(form: Form) -> dict[str, Any]:
    """A plan's name and hypothesis."""
    name = st.text_input("Name of the run", placeholder="Optional", **form.kept("name")).strip()
    return {"name": name, "hypothesis": hypothesis_fields(form.name)}


def _names(form: Form, label: str, names: list[str]) -> list[str]:
    """New names have a field of their own, as a multiselect drops one that is typed without Enter."""
    known = list(dict.fromkeys(names))
    left, right = st.columns(2)
    kept = left.multiselect(label, known, known, placeholder="None", **form.kept(label))
    more = right.text_area(f"{label} to add", placeholder="One a line", height="content", **form.kept(f"more {label}"))
    return list(dict.fromkeys([*kept, *filter(None, map(str.strip, more.split("\n")))]))


def _values(form: Form, label: str, current: dict[str, Any]) -> dict[str, Any]:
    """A learner has dozens of settings, so only the chosen ones get a field. Returns those that were changed."""
    changed = {}
    names, fields = st.columns(2)  # the list stays open after a choice, and would hide a field below it
    for name in names.multiselect(f"{label} to change", list(current), **form.kept(label)):
        shown = value_text(current[name], exact=False)
        text = fields.text_input(
            md(name), shown, help="A number, true, false, null, a list or text.", **form.kept(f"{label}.{name}")
        )
        if text != shown:
            changed[name] = typed_value(text.strip(), exact=False)
    hint = "name = value, one a line"
    more = fields.text_area(f"{label} to add", placeholder=hint, height="content", **form.kept(f"more {label}"))
    try:
        added = read_pairs(more, exact=False)
    except BadInput as error:
        form.problems.append(f"{label} to add, {error}")
        return changed
    form.problems.extend(f"{label}: {name!r} is given twice." for name in added if name in changed)
    return changed | added
