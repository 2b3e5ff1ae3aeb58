"""Side by side: two to eight runs against one baseline, test by test."""

import streamlit as st

from branchmark.actions.side_by_side import side_by_side
from pages.widgets.compare.matrix import metrics_matrix, settings_matrix, tests_matrix
from pages.widgets.compare.side_by_side import choose_many, follow_runs, rescored, shared_toggle
from pages.widgets.elements.choice import url_tabs
from pages.widgets.shell.links import back
from pages.widgets.shell.shell import current_actor, header
from pages.widgets.tracking.curves import compared_curves, have_curves

actor = current_actor()
header("Side by side", above=back("runs", "Runs", view="list"))
with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
    runs, baseline = choose_many(actor)
    beside = st.container(width="content")
follow_runs(actor, runs)
ids, shared_only = [run.id for run in runs], st.query_params.get("shared") == "true"
with st.spinner("Lining up the tests"):
    found = side_by_side(actor, ids, baseline, shared_only=shared_only, rescore=False)
if rescored(actor, runs, found):
    found = side_by_side(actor, ids, baseline, shared_only=shared_only, rescore=False)
with beside:
    shared_toggle(found)

tab, place = url_tabs(
    *(["Tests"] if found.tests else []), "Settings", "Metrics", *(["Curves"] if have_curves(actor, runs) else [])
)
with place:
    if tab == "Tests":
        tests_matrix(actor, found)
    elif tab == "Settings":
        settings_matrix(found)
    elif tab == "Curves":
        compared_curves(actor, runs)
    else:
        metrics_matrix(found)
