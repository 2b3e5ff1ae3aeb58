"""Execute a test set, from nothing or from a parent's settings."""

import streamlit as st

from branchmark.actions.runs import Choice, RunFilter, read_run, run_choices
from branchmark.store.tables.runs import Run
from pages.widgets.elements.choice import run_label, url_select
from pages.widgets.elements.markup import show
from pages.widgets.execute.execute_form import execute_page
from pages.widgets.shell.shell import current_actor, empty, heading, title_row

OFFERED_RUNS = 100  # an older one is found by typing its whole name

actor = current_actor()
title = heading(
    "Execute", "Run a test set against an endpoint. Start from an earlier run to see whether a change helps."
)
if not actor.can_edit:
    show(title)
    empty("Your link can only view", "Ask a colleague for an editor link to execute tests.")
    st.stop()

parent = read_run(actor, ref) if (ref := st.query_params.get("parent")) else None
recent = run_choices(actor, OFFERED_RUNS, RunFilter(kind="evaluation"))
offered: list[Choice | Run] = [*recent, *filter(None, [parent])]
labels = {run.id: run_label(run.name, run.score, run.kind) for run in offered}
current, more = parent.id if parent else None, len(recent) == OFFERED_RUNS
with title_row():
    show(title)
    if labels:
        root = "No parent: a new root"
        url_select(
            "Start from", "parent", labels, current, resets=["tests"], none=root, typed=more, labelled=True, width=330
        )
execute_page(actor, tests=st.query_params.get("tests"), parent=current)
