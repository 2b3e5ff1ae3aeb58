"""The top of Compare: which two runs, the answer in one sentence, and the ways out of Not comparable."""

from collections.abc import Iterator
from functools import partial

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.compare import rescore_to_compare, usual_baselines
from branchmark.actions.rescoring import earlier_rescore
from branchmark.actions.runs import Choice, get_run, run_choices
from branchmark.analysis.breakdown import Breakdown
from branchmark.analysis.compare import Comparison
from branchmark.analysis.sentence import reading
from branchmark.model.run import ACTIVE, SAME_OUTPUTS
from branchmark.store.tables.runs import Run
from pages.widgets.compare.corrected import corrected_line
from pages.widgets.elements.badges import hypothesis_line
from pages.widgets.elements.choice import run_label, url_select
from pages.widgets.elements.figures import TONE_COLOURS, cut_off_note
from pages.widgets.elements.markup import badge, card, icon, joined, meter, note, row, show, tinted
from pages.widgets.elements.text import md
from pages.widgets.evidence.addresses import NARROWING
from pages.widgets.shell.links import anchor, set_query
from pages.widgets.shell.shell import empty, explained, remembered

LISTED_RUNS = 200  # an older one is found by typing its whole name
SHOWN_TRADE_OFFS = 4


def choose_runs(actor: Actor) -> tuple[Run, Run]:
    """Stops the page until there are two, and both have ended."""
    choices = run_choices(actor, LISTED_RUNS, scored=True)
    child = _named(actor, st.query_params.get("child") or _latest_experiment(actor, choices))
    if not choices and child is None:
        empty(
            "Nothing to compare yet",
            "Execute a test set, change one thing, and execute it again.",
            to=("execute", "Execute a test set") if actor.can_edit else None,
        )
        st.stop()
    usual = usual_baselines(actor, child.id) if child else []
    asked = st.query_params.get("parent")
    parent = _named(actor, asked) if asked else usual[0][1] if usual else None

    runs: list[Choice | Run] = [*choices, *(run for _, run in usual), *filter(None, (parent, child))]
    labels = {run.id: run_label(run.name, run.score, run.kind) for run in runs}
    roles: dict[str, str] = {}
    for role, run in usual:
        roles[run.id] = f"{roles.get(run.id, labels[run.id])} · {role.lower()}"
    others = {id: label for id, label in (roles | labels | roles).items() if not child or id != child.id}
    before, after = (run.id if run else None for run in (parent, child))
    more, resets = len(choices) == LISTED_RUNS, ["shared", "behavior", *NARROWING]
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        choose = partial(url_select, typed=more, labelled=True, width="stretch")
        choose("Baseline", "parent", others, before, resets=resets)
        if before and after:
            swapped = {"parent": after, "child": before}
            st.button("Swap", icon=":material/swap_horiz:", on_click=set_query, kwargs=swapped)
        choose("Run", "child", labels, after, resets=["parent", *resets])
        for role, run in usual:
            if run.id != before:
                st.button(f"Against {role.lower()}", on_click=set_query, kwargs={"parent": run.id})
    if child is None or parent is None:
        if child and not asked:
            empty("Choose a baseline", "This run has no parent, and nothing like it is in production.")
        st.stop()
    if st.query_params.get("child") != child.id:  # a shared link must go on meaning this run
        st.query_params["child"] = child.id
    for run in (parent, child):
        if run.status in ACTIVE:
            _await(actor, run.id)
            st.stop()
    return parent, child


def rescore_outdated(actor: Actor, parent: Run, child: Run) -> None:
    """For runs that differ only by a metric's version. Stops the page until the older one is scored again.

    It starts one re-score for each visit, so that one which fails is not tried without end.
    """
    start = partial(rescore_to_compare, actor, parent.id, child.id)
    again = remembered("compare.rescore", (parent.id, child.id), "Starting", start)
    if get_run(actor, again.id).run.status in ACTIVE:
        _await(actor, again.id)
        st.stop()


def headline(comparison: Comparison, parent: Run, child: Run) -> Iterator[h.Node]:
    word = reading(comparison) if comparison.comparable else "not comparable"
    yield row(
        badge(word.capitalize(), TONE_COLOURS.get(word, "gray")),
        comparison.shared_only and badge(f"Shared {_shared(parent, child)} only", "orange"),
        comparison.parent_changed and badge("Against an earlier revision", "orange"),
        h.span(".rest"),
        anchor("run", "Baseline", symbol="science", look="quiet", run=comparison.parent.id),
        anchor("run", "Run", symbol="science", look="quiet", run=child.id),
        anchor("side_by_side", "Side by side", symbol="view_column", look="quiet", run=[parent.id, child.id]),
        anchor("runs", "Tree", symbol="account_tree", look="quiet", view="tree", node=child.id),
    )
    yield h.h3[comparison.sentence if comparison.comparable else comparison.reason]
    yield corrected_line(comparison.corrected)
    sides = {" in the baseline": parent, " in this run": child}
    if cut_off := [(cut_off_note(run), where) for where, run in sides.items() if run.cut_off]:
        yield h.p[tinted("gray", "Answers: "), joined(cut_off, ", ")]
    if comparison.comparable and comparison.child.metric and parent.kind == child.kind:
        yield h.p[tinted("gray", "Scored by: "), _scored_by(comparison, child)]
    yield h.p[tinted("gray", "What changed: "), comparison.label]
    if child.hypothesis and child.parent_id == comparison.parent.id:
        yield hypothesis_line(child.hypothesis)


def insights(breakdown: Breakdown) -> Iterator[h.Node]:
    if hidden := sorted(breakdown.trade_offs, key=lambda shift: -abs(shift.delta))[:SHOWN_TRADE_OFFS]:
        parts = [(h.b[one.name], " ", tinted(TONE_COLOURS[one.tone], formats.points(one.delta))) for one in hidden]
        yield h.p[icon("balance"), "The total hides a clear change in ", joined(parts, ", "), " points."]
    if breakdown.tests_to_settle and breakdown.total:
        yield h.p[
            icon("query_stats"),
            "If the change is real and of this size, about ",
            h.b[f"{breakdown.tests_to_settle:,} tests"],
            f" would settle it. These runs share {breakdown.total.shared:,}.",
        ]


def ways_out(actor: Actor, comparison: Comparison, parent: Run, child: Run) -> None:
    if comparison.way_out == "shared_only":
        label = f"Compare the shared {_shared(parent, child)}"
        st.button(label, type="primary", on_click=set_query, kwargs={"shared": "1"})
    elif comparison.way_out == "rescore" and (
        again := earlier_rescore(actor, comparison.parent.id, comparison.child.id)
    ):
        instead = {"parent": again.id, "shared": "1"}
        st.button("Compare with the re-scored baseline", type="primary", on_click=set_query, kwargs=instead)
        st.caption(f"{md(again.name)} scores the baseline's outputs with this run's metrics. Nothing is called.")
    elif comparison.way_out == "rescore":
        asked = st.button("Re-score the baseline and compare", type="primary", disabled=not actor.can_edit)
        st.caption(
            f"This scores the stored outputs of {md(comparison.parent.name)} with the metrics of "
            f"{md(comparison.child.name)}, as a new run. Only judges are called."
            + ("" if actor.can_edit else " It needs an editor link.")
        )
        if asked:
            with explained(), st.spinner("Starting"):
                set_query(parent=rescore_to_compare(actor, comparison.parent.id, comparison.child.id).id, shared="1")
                st.rerun()


def _shared(parent: Run, child: Run) -> str:
    return "tests" if parent.kind == child.kind else "rows"


def _scored_by(comparison: Comparison, child: Run) -> str:
    """A loss that fell has a positive delta, which needs its two scores beside it."""
    line = comparison.child.metric or ""
    if child.kind == "evaluation":
        return line
    old, new = comparison.parent.score, comparison.child.score
    line += f", {formats.number(old)} → {formats.number(new)} ({child.direction} is better)"
    if old is None or new is None or comparison.delta is None or comparison.evidence != "rows":
        return line
    if formats.number(abs(new - old)) != formats.number(abs(comparison.delta)):
        return f"{line}, as logged. The delta differs, as it is computed on all the shared rows together."
    return line


def _latest_experiment(actor: Actor, choices: list[Choice]) -> str | None:
    """The newest run that has a parent, and outputs of its own."""
    children = (choice.id for choice in choices if choice.has_parent)
    tried = (run_id for run_id in children if get_run(actor, run_id).run.source not in SAME_OUTPUTS)
    return next(tried, choices[0].id if choices else None)


def _named(actor: Actor, ref: str | None) -> Run | None:
    if ref:
        with explained():
            return get_run(actor, ref).run
    return None


@st.fragment(run_every=1)
def _await(actor: Actor, run_id: str) -> None:
    run = None
    with explained():
        run = get_run(actor, run_id).run
    if run is None or run.status not in ACTIVE:
        st.rerun()
    doing = "being re-scored" if run.source == "rescore" else run.status
    counts = f": {run.done:,} of {run.planned:,}" if run.planned else ""
    progress = meter(run.done, run.planned, f"{run.name} is {doing}{counts}")
    show(card(progress, note("The comparison appears when it has ended.")))
