"""The top of Side by side: which runs, which baseline, and keeping up with those that are still going."""

from collections.abc import Sequence

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.leaderboard import runs_by_id
from branchmark.actions.runs import Choice, get_run, run_choices
from branchmark.analysis.side_by_side import MAX_RUNS, SideBySide
from branchmark.errors import BranchmarkError
from branchmark.model.run import ACTIVE
from branchmark.store.tables.runs import Run
from pages.widgets.compare.compare_head import LISTED_RUNS, rescore_outdated
from pages.widgets.elements.choice import url_choices, url_select, url_toggle
from pages.widgets.runs.run_list import watch
from pages.widgets.shell.links import set_query
from pages.widgets.shell.shell import show_error

SHOWN_REFS = 50  # of a link that names more runs than fit


def choose_many(actor: Actor) -> tuple[list[Run], str]:
    """The runs in the URL, and the baseline's id. Stops the page until there are two."""
    refs = st.query_params.get_all("run")
    named = {run.id: run for ref in refs[:SHOWN_REFS] if (run := _named(actor, ref))}
    first = _named(actor, st.query_params.get("baseline"))
    if first and first.id not in named:
        named = {first.id: first} | named
    kept = sorted(named, key=lambda id: first is None or id != first.id)[:MAX_RUNS]
    runs = [run for run in named.values() if run.id in kept]
    ids, choices = [run.id for run in runs], run_choices(actor, LISTED_RUNS)
    listed: list[Run | Choice] = [*named.values(), *choices]

    def changed() -> None:
        chosen = st.session_state["url.run"]
        set_query(run=chosen, baseline=first.id if first and first.id in chosen else None)

    more = len(choices) == LISTED_RUNS  # an older one is found by typing its whole name
    options = {run.id: run.name for run in listed}
    url_choices("Runs", "run", options, ids, max_selections=MAX_RUNS, accept_new_options=more, on_change=changed)
    if len(runs) < 2:
        st.caption(f"Choose from 2 to {MAX_RUNS} runs here, or tick them in the list of runs.")
        st.stop()
    baseline = (first or min(runs, key=lambda run: run.status == "stopped")).id  # a race's loser has no score
    url_select("Baseline", "baseline", {run.id: run.name for run in runs}, baseline, labelled=True, width=240)
    if len(named) > len(runs):
        st.caption(f"The link names {len(refs):,} runs. These are the first {MAX_RUNS}.", width="content")
    return runs, baseline


def follow_runs(actor: Actor, runs: Sequence[Run]) -> None:
    def stamps(found: Sequence[Run]) -> list[int]:
        return [run.stamp for run in found]

    ids = [run.id for run in runs]
    watch(actor, lambda: stamps(runs_by_id(actor, ids)), stamps(runs), busy=any(run.status in ACTIVE for run in runs))


def rescored(actor: Actor, runs: Sequence[Run], found: SideBySide) -> bool:
    """Scores again a run that an older version of a metric scored, and stops the page meanwhile."""
    by_id = {run.id: run for run in runs}
    outdated = next((run for run in found.runs if run.comparison and run.comparison.outdated), None)
    if outdated and actor.can_edit:
        rescore_outdated(actor, by_id[found.baseline], by_id[outdated.id])
    return bool(outdated and actor.can_edit)


def shared_toggle(found: SideBySide) -> None:
    comparisons = [run.comparison for run in found.runs if run.comparison]
    if any(one.shared_only or one.way_out == "shared_only" for one in comparisons):
        url_toggle("Compare the shared tests", "shared")


def _named(actor: Actor, ref: str | None) -> Run | None:
    try:
        return get_run(actor, ref).run if ref else None
    except BranchmarkError as error:
        show_error(error)
        return None
