"""What helped: every change with its delta, what a score costs, and the tests that give trouble."""

import streamlit as st

from branchmark.actions.helped import fields_of, gains_of, list_tasks
from pages.widgets.compare.helped import fronts_view, gains_view, troubled_view
from pages.widgets.elements.choice import asked, url_select, url_tabs
from pages.widgets.elements.markup import show
from pages.widgets.elements.select import as_options
from pages.widgets.shell.shell import current_actor, empty, heading, title_row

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
with title_row():
    show(title)
    url_select(
        "Test set or task",
        "task",
        as_options(tasks),
        task.name,
        resets=["field", "scored_by"],
        labelled=True,
        width=330,
    )
if task.kind == "evaluation":
    tab, place = url_tabs("Changes", "Cost and latency", "Never passed", "Flipping")
else:
    tab, place = "Changes", st.container()
with place:
    if tab == "Changes":
        with st.spinner("Reading the runs…"):
            gains = gains_of(actor, task)
        gains_view(gains)
    elif tab == "Cost and latency":
        fronts_view(fields_of(actor, task))
    else:
        troubled_view(actor, task.name, "flipping" if tab == "Flipping" else "never_passed")
