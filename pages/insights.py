"""What helped: every change with its delta, what a score costs, and the tests that give trouble."""

import streamlit as st

from branchmark.actions.helped import fields_of, gains_of, list_tasks
from pages.widgets.choice import as_options, asked, labelled, url_menu, url_tabs
from pages.widgets.helped import fronts_view, gains_view, troubled_view
from pages.widgets.markup import show
from pages.widgets.shell import beside, current_actor, empty, heading

actor = current_actor()
tasks = {task.name: task for task in list_tasks(actor)}
title = heading("What helped", "Every change that can be compared with its parent, the best first.")
if not tasks:
    show(title)
    empty(
        "No run has a score yet",
        "Execute a test set, change one thing, and execute it again.",
        to=("execute", "Execute a test set") if actor.can_edit else None,
    )
    st.stop()
task = tasks[asked("task", tasks) or next(iter(tasks))]
tab, tabs = url_tabs("Changes", "Cost and latency", "Never passed", "Flipping")
choice = url_menu("Test set or task", "task", as_options(tasks), task.name, resets=["field"])
show(beside(title, labelled("Test set or task", choice)), task.kind == "evaluation" and tabs)
if tab == "Changes" or task.kind == "tracked":
    with st.spinner("Reading the runs…"):
        gains = gains_of(actor, task)
    gains_view(gains)
elif tab == "Cost and latency":
    fronts_view(fields_of(actor, task))
else:
    troubled_view(actor, task.name, "flipping" if tab == "Flipping" else "never_passed")
