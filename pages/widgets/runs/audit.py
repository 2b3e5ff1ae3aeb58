"""Drawing an audit's sample, and what its reviews come to."""

from collections.abc import Callable, Iterator

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.audits import MAX_SIZE, AuditReport, draw_sample, get_audit
from branchmark.analysis.reviews import Rate
from branchmark.runs.audits import BATCH
from branchmark.store.tables.runs import Run
from pages.widgets.elements.figures import Figure, figure_cards
from pages.widgets.elements.markup import card, note, show
from pages.widgets.elements.table import table
from pages.widgets.runs.review import attempt

AUDIT = "Audit"
WHY = (
    "Review a random sample of passes and failures, without the machine's verdicts, and the run gets a corrected score."
)


def audit_offer(actor: Actor, run: Run, open_audit: Callable[[], None]) -> None:
    """Beside the other lists of Review."""
    if run.score is not None and (actor.can_edit or run.correction):
        label = "Audit this run" if actor.can_edit else "See the audit"
        st.button(label, icon=":material/fact_check:", on_click=open_audit)
        show(note(run.correction.sentence(run.metric) if run.correction else WHY))


def audit_progress(actor: Actor, run: Run) -> None:
    """It stands beside a result under review, so it holds no score."""
    found = get_audit(actor, run.id)
    lacking = f"The next batch lacks {formats.count(found.needed, 'review')}."
    show(
        card(
            h.h4["How an audit counts"],
            note("The sample is random, and the machine's verdicts are hidden."),
            note(f"Reviews count in whole batches of up to {BATCH}, as skipping the hard ones would bias the score."),
            found.needed > 0 and h.p[lacking],
            note("Edges, Group best and gates keep the machine's verdicts."),
        )
    )


def audit_outcome(actor: Actor, run: Run) -> None:
    """Where no result waits for a review."""
    found = get_audit(actor, run.id)
    show(*_figures(found, run) if found.correction else [card(h.h3["Audit this run"], h.p[WHY])])
    drawn, most = len(found.sample), min(run.passed + run.failed, MAX_SIZE)
    if drawn >= most:
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = f"audit.size.{run.id}.{drawn}"
        st.number_input("Results in the sample", drawn + 1, most, min(drawn + BATCH, most), key=key, width=200)
        st.button(
            "Extend the sample" if drawn else "Draw a sample",
            type="secondary" if drawn else "primary",
            disabled=not actor.can_edit,
            on_click=attempt,
            args=(lambda: draw_sample(actor, run.id, st.session_state[key]),),
        )
    if not actor.can_edit:
        st.caption("This link can only view. Drawing a sample needs an editor link.")


def _figures(found: AuditReport, run: Run) -> Iterator[h.Node]:
    if own := found.correction:
        notes = [
            f"95% interval {formats.rate_interval(own.interval)}",
            f"From {formats.count(own.reviews, 'review')}",
            own.disputed > 0 and f"Reviewers disagree on {own.disputed:,}, which widens the interval",
        ]
        corrected = Figure(f"Corrected {'pass rate' if run.metric else 'score'}", formats.percent(own.rate), notes)
        yield figure_cards([corrected, Figure("The machine's score", formats.percent(run.score), [run.metric])])
    rows = [
        {"Metric": one.metric, "False passes": _rate(one.false_passes), "False failures": _rate(one.false_failures)}
        for one in found.metrics
    ]
    yield table(rows, "Each metric's mistakes")
    yield note("False passes are among the results that people failed, and false failures among those they passed.")


def _rate(rate: Rate) -> h.Node:
    return str(rate), rate.interval and note(f"95% interval {formats.rate_interval(rate.interval)}")
