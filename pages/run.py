"""One run: its score, its lineage, its results, and what can be done with it."""

import streamlit as st

from branchmark.actions.runs import get_run
from branchmark.actions.tree import lineage_of
from branchmark.model.run import ACTIVE, RESUMABLE
from pages.widgets.elements.badges import status_badge
from pages.widgets.elements.choice import url_tabs
from pages.widgets.elements.markup import badge, joined, row, show, tinted
from pages.widgets.elements.text import when
from pages.widgets.evidence.of_run import predictions_tab, run_predictions
from pages.widgets.runs.health import health
from pages.widgets.runs.lineage import chips, lineage_lines
from pages.widgets.runs.results_list import results_list
from pages.widgets.runs.run_actions import run_actions
from pages.widgets.runs.run_breakdown import breakdown
from pages.widgets.runs.run_settings import run_settings
from pages.widgets.runs.run_summary import live_health, live_progress, outcome, trouble, watch_status
from pages.widgets.runs.stopping import live_narrowing, narrowing_chart, stopped_note
from pages.widgets.shell.shell import current_actor, heading
from pages.widgets.tracking.attachments import run_files
from pages.widgets.tracking.curves import run_curves
from pages.widgets.tracking.tracked import tracked_run

actor = current_actor()
detail = get_run(actor, st.query_params.get("run", "latest"))
run, active = detail.run, detail.run.status in ACTIVE
if st.query_params.get("run") != run.id:
    st.query_params["run"] = run.id  # by the next click, `latest` or a name could mean another run

with st.spinner("Reading the runs…"):
    lineage = lineage_of(actor, run.id)
tests = f"{run.test_set} v{run.version}" if run.test_set else run.type.capitalize()
marks = row(
    status_badge(run.status),
    [badge(tag, symbol="sell") for tag in run.tags],
    run.archived and badge("Archived", "orange", "archive"),
    chips(lineage, best="Best so far"),
    tinted("gray", joined([tests, run.endpoint, run.model, run.created_by, when(run.created_at)])),
)
show(heading(run.name), marks, lineage_lines(lineage))
run_actions(actor, detail)

if detail.snapshot is None:
    tracked_run(actor, detail)
    run_curves(actor, run)
    run_files(actor, run)
    if run.status != "succeeded":
        watch_status(actor, run)
    st.stop()

with st.container():
    if active:
        live_progress(actor, run)
        if detail.snapshot.stop_early:
            live_narrowing(actor, run)
    elif run.status == "stopped":
        stopped_note(run)
        show(outcome(actor, detail))
        narrowing_chart(actor, run)
    else:
        if run.status != "succeeded":
            trouble(run)
        show(outcome(actor, detail))
tab, place = url_tabs(
    "Results", "Breakdown", *predictions_tab(actor, run), "Endpoint health", "Settings", resets=["result"]
)
with place:
    if tab == "Results":
        results_list(actor, detail)
    elif tab == "Breakdown":
        breakdown(detail)
    elif tab == "Predictions":
        run_predictions(actor, run)
    elif tab == "Endpoint health":
        live_health(actor, run.id) if active else health(actor, detail)
    else:
        run_settings(detail.snapshot)
if run.status in RESUMABLE:
    watch_status(actor, run)
