"""Behaviors and their default metrics."""

from functools import partial

import streamlit as st

from branchmark.actions.behaviors import behavior_tests, delete_behavior, list_behaviors, save_behavior
from branchmark.actions.metrics import list_metrics
from branchmark.formats import count
from branchmark.metrics.describe import describe
from branchmark.store.tables.metrics import Behavior
from pages.widgets.elements.paging import pager
from pages.widgets.elements.text import md
from pages.widgets.shell.dialogs import confirm
from pages.widgets.shell.shell import current_actor, empty, explained, header, notify

PAGE_SIZE = 20

actor = current_actor()
behaviors, tests = list_behaviors(actor), behavior_tests(actor)
metrics = {row.id: row for row in list_metrics(actor)}


@st.dialog("Behavior")
def edit(row: Behavior | None) -> None:
    name = st.text_input("Name", row.name if row else "", placeholder="Such as Reliability")
    if row and name.strip() != row.name and tests[row.name]:
        st.caption(
            f"Its tests are renamed too, which makes a new version of {count(len(tests[row.name]), 'test set')}."
        )
    description = st.text_area("Description", row.description if row else "", placeholder="Optional", height=68)
    chosen = st.multiselect(
        "Default metrics",
        list(metrics),
        [id for id in row.metric_ids if id in metrics] if row else [],
        format_func=lambda id: metrics[id].name,
        key=f"behavior metrics {row and row.id}",
        help="They score its tests, unless the test set or the run has metrics of its own.",
    )
    for id in chosen:
        st.caption(f"**{md(metrics[id].name)}**: {md(describe(metrics[id].definition))}")
    if st.button("Save", type="primary"):
        with explained(), st.spinner("Saving"):
            ref, seen = (row.id, row.edits) if row else (None, None)
            notify(f"Saved {save_behavior(actor, name, chosen, description=description, ref=ref, seen=seen).name}.")
            st.rerun()


def delete(row: Behavior) -> None:
    text = f"**{md(row.name)}** is deleted. Past runs keep their scores."
    if total := sum(tests[row.name].values()):
        text += f" It stays as the label of {count(total, 'test')}, without default metrics."
    act = partial(delete_behavior, actor, row.id)
    confirm("Delete this behavior?", text, "Delete behavior", act, f"Deleted {row.name}.")


with st.container(horizontal=True, vertical_alignment="center"):
    header("Behaviors", "What a test checks for, with the metrics that score it by default.")
    if st.button("New behavior", icon=":material/add:", type="primary", disabled=not actor.can_edit):
        edit(None)

if not behaviors:
    empty("No behaviors yet", "Import a test set with a **behavior** column, or choose **New behavior**.")

listing = st.container()
offset = pager(len(behaviors), key="behaviors", size=PAGE_SIZE)
for behavior in behaviors[offset : offset + PAGE_SIZE]:
    with listing.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap="xsmall"):
            sets = tests[behavior.name]
            place = md(next(iter(sets))) if len(sets) == 1 else count(len(sets), "test set")
            usage = f"{count(sum(sets.values()), 'test')} in {place}" if sets else "No tests yet"
            badges = [f":primary-badge[{md(metrics[id].name)}]" for id in behavior.metric_ids if id in metrics]
            st.markdown(f"**{md(behavior.name)}** &nbsp; {' '.join(badges) or ':orange-badge[No default metrics]'}")
            st.caption(" · ".join(filter(None, [usage, md(behavior.description)])))
        if actor.can_edit and st.button("Edit", icon=":material/edit:", key=f"edit.{behavior.id}"):
            edit(behavior)
        if actor.can_edit and st.button(
            "Delete", icon=":material/delete:", type="tertiary", key=f"delete.{behavior.id}"
        ):
            delete(behavior)
