"""Metrics: the list, or with `metric` in the URL, the editor of that one or of a `new` one."""

import streamlit as st

from branchmark.actions.metrics import list_metrics
from pages.widgets.metrics.metric_editor import metric_editor
from pages.widgets.metrics.metric_list import metric_list, ready_rubrics
from pages.widgets.shell.links import go
from pages.widgets.shell.shell import current_actor, empty, header

actor = current_actor()
rows = list_metrics(actor)
ref = st.query_params.get("metric")
opened = next((row for row in rows if ref in (row.id, row.name) and ref != "new"), None)

if opened or ref == "new":
    metric_editor(actor, opened)
else:
    with st.container(horizontal=True, vertical_alignment="center"):
        header("Metrics", "How outputs are scored. Give them to a behavior, a test set or a single run.")
        if st.button("New metric", icon=":material/add:", type="primary", disabled=not actor.can_edit):
            go("metrics", metric="new")
    if ref:
        st.warning("That metric no longer exists.")
    if rows:
        metric_list(actor, rows)
    else:
        empty("No metrics yet", "Choose **New metric**, or add a ready rubric below.")
    if actor.can_edit:
        ready_rubrics(actor, {row.name for row in rows})
