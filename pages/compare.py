"""Compare: is one run better than another, and where?"""

import htpy as h
import streamlit as st

from branchmark.actions.compare import breakdown_of, changed_settings, compare_runs
from pages.widgets.compare.compare_details import breakdown_view, changed_view, secondary_metrics
from pages.widgets.compare.compare_head import choose_runs, headline, insights, rescore_outdated, ways_out
from pages.widgets.compare.preference_line import WHICH_IS_BETTER, is_open_ended, preference_line, preference_tab
from pages.widgets.elements.choice import url_tabs
from pages.widgets.elements.markup import card, note, show
from pages.widgets.evidence.folds import pair_folds
from pages.widgets.evidence.of_pair import pair_predictions
from pages.widgets.evidence.of_run import predictions_tab
from pages.widgets.runs.lineage import changes_table
from pages.widgets.shell.shell import current_actor, header
from pages.widgets.tracking.curves import compared_curves

actor = current_actor()
header("Compare", "Did the change help, and where?")
parent, child = choose_runs(actor)
shared_only = st.query_params.get("shared") == "1"
comparison = compare_runs(actor, parent.id, child.id, shared_only=shared_only)
if comparison.outdated and actor.can_edit:
    rescore_outdated(actor, parent, child)
    comparison = compare_runs(actor, parent.id, child.id, shared_only=shared_only)
answer = [*headline(comparison, parent, child), preference_line(actor, parent, child)]

if comparison.comparable and comparison.kind == "evaluation":
    if open_ended := is_open_ended(actor, child):
        answer.insert(2, note("The scores say only that the tests were answered, not how well."))
    top = st.empty()
    with top:
        show(card(answer))  # the sentence does not wait for the results to be read
    with st.spinner("Reading the results…"):
        breakdown = breakdown_of(actor, comparison)
    with top:
        show(card(answer, insights(breakdown)))
    tabs = [*predictions_tab(actor, parent, child), "Breakdown", "Broken tests", "Fixed tests", "Settings"]
    tabs.insert(0 if open_ended else -1, WHICH_IS_BETTER)
    tab, place = url_tabs(*tabs)
    with place:
        if tab == "Breakdown":
            breakdown_view(actor, comparison, breakdown)
        elif tab == "Predictions":
            pair_predictions(actor, comparison, parent, child)
        elif tab == WHICH_IS_BETTER:
            preference_tab(actor, parent, child)
        elif tab == "Settings":
            show(changes_table(changed_settings(actor, comparison)))
        else:
            changed_view(actor, comparison, breakdown, "broken" if tab == "Broken tests" else "fixed")
else:
    show(card(answer))
    ways_out(actor, comparison, parent, child)
    if comparison.comparable:
        pair_predictions(actor, comparison, parent, child)
        pair_folds(actor, comparison)
    if comparison.way_out and parent.kind == child.kind:  # they share tests, and a judge needs no common metric
        show(h.h3[WHICH_IS_BETTER])
        preference_tab(actor, parent, child)
    compared_curves(actor, [comparison.parent, comparison.child])
    secondary_metrics(comparison)
    if parent.kind == child.kind:
        show(h.h3["Settings"], changes_table(changed_settings(actor, comparison)))
