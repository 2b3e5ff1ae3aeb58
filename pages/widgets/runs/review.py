"""Giving reviews, and showing what they come to."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from threading import Lock

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions import reviews
from branchmark.analysis.reviews import Reviewed
from branchmark.errors import BranchmarkError
from branchmark.model.base import now
from branchmark.model.result import Result
from branchmark.store.tables.reviews import Review, ReviewVerdict
from branchmark.store.tables.runs import Run
from pages.widgets.elements.badges import verdict_badge
from pages.widgets.elements.figures import Figure, figure_of
from pages.widgets.elements.markup import badge, icon, joined, meter, note, show
from pages.widgets.elements.text import when
from pages.widgets.shell.links import anchor
from pages.widgets.shell.shell import page_state, show_error

_REFUSAL, _LAST, _PRESSING = "review.refusal", "review.last", "review.pressing"
DOUBLE_PRESS = timedelta(seconds=0.4)
SHOWN_METRICS = 8


def reviewed_score(actor: Actor, run: Run) -> h.Node:
    """A line or two to stand beside the machine's score, and none without reviews."""
    found = reviews.reviewed(actor, run.id)
    parts: list[h.Node] = []
    if found.reviewed:
        counts = f" ({found.reviewed:,} of {formats.count(found.total, 'result')} reviewed)"
        parts.append(("Reviewed score ", h.b[formats.percent(found.reviewed_score)], counts))
    parts += [
        f"{one.metric} agrees with {one.agreed:,} of {formats.count(one.reviewed, 'review')}"
        for one in found.agreement
        if one.judge
    ]
    audit = anchor("review", "Audit", run=run.id, show="Audit")
    corrected = run.correction and h.p[icon("fact_check"), run.correction.sentence(run.metric), " ", audit]
    return corrected, parts and h.p[icon("rate_review"), joined(parts)]


def review_controls(
    actor: Actor, run: Run, result: Result, *, then: Callable[[Review], None] | None = None, blind: bool = False
) -> None:
    """The result's review, and the buttons that change it. `then` follows a verdict, and turns the shortcuts on.

    `blind` is for an audit. It hides the reviews from the other lists, as mostly failures have one.
    """
    if result.reply is None or result.verdict is None or result.test.holdout:
        return
    place = (result.position, result.repeat)
    current = reviews.get_review(actor, run.id, place, blind=blind)
    seen = current.number if current else 0
    key = f"review.{run.id}.{result.position}.{result.repeat}.{seen}"

    def give(verdict: ReviewVerdict) -> None:
        comment = st.session_state.get(f"{key}.comment", "")
        # In an audit, a verdict that did not know a colleague's is a second opinion, and no conflict.
        store = partial(reviews.review, actor, run.id, place, verdict, comment, seen=None if blind else seen)
        given = _give_once(verdict, partial(store, blind=blind))
        if then:
            then(given)

    show_refusal()
    if current:
        comment = current.comment and f": “{current.comment}”"
        show(h.p[verdict_badge(current.verdict), f" by {current.created_by}, {when(current.created_at)}{comment}"])
    if not actor.can_edit:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text_input(
            "Comment",
            key=f"{key}.comment",
            placeholder="Comment (optional)",
            max_chars=reviews.MAX_COMMENT,
            label_visibility="collapsed",
            autocomplete="off",
        )
        for verdict, symbol in (("pass", "check"), ("fail", "close")):
            st.button(
                verdict.capitalize(),
                key=f"{key}.{verdict}",
                icon=f":material/{symbol}:",
                shortcut=verdict[0] if then else None,
                on_click=attempt,
                args=(lambda verdict=verdict: give(verdict),),
            )
        if current:
            undo = (lambda: reviews.undo_review(actor, run.id, place, seen=seen, blind=blind),)
            st.button("Take back", key=f"{key}.undo", icon=":material/undo:", on_click=attempt, args=undo)


def _give_once(verdict: ReviewVerdict, give: Callable[[], Review]) -> Review:
    """A key that is pressed twice in haste gives one review: no conflict, and none of a result that nobody has read."""
    state = page_state()
    with state.setdefault(_PRESSING, Lock()):  # Streamlit may handle the two presses in two threads at once
        last: Review | None = state.get(_LAST)
        if last and last.verdict == verdict and now() - last.created_at < DOUBLE_PRESS:
            return last
        given = state[_LAST] = give()
        return given


def attempt(change: Callable[[], None]) -> None:
    """A button's callback, which runs before there is a page to show a refusal on."""
    try:
        change()
    except BranchmarkError as error:
        st.session_state[_REFUSAL] = error


def show_refusal() -> None:
    if error := st.session_state.pop(_REFUSAL, None):
        show_error(error)


def review_totals(found: Reviewed) -> Iterator[h.Node]:
    scores = {"Machine": found.score, "Reviewed": found.reviewed_score}
    yield h.div(".cards", style="--least: 5rem")[
        [figure_of(Figure(label, formats.percent(score))) for label, score in scores.items()]
    ]
    by = f" by {', '.join(found.reviewers)}" if found.reviewed else ""
    yield note(f"{found.reviewed:,} of {formats.count(found.total, 'result')} reviewed{by}")
    if found.reviewed:
        yield note(f"{found.to_pass:,} turned into a pass, {found.to_fail:,} into a fail")
    yield note("Edges, Group best and gates keep the machine's score.")
    if found.agreement:
        yield h.h4["Agreement with the reviews"]
    for one in found.agreement[:SHOWN_METRICS]:
        judge = one.judge and (" ", badge("Judge", "violet"))
        yield meter(one.agreed, one.reviewed, one.metric, judge, f" · {one.agreed:,} of {one.reviewed:,}")
        yield note(f"{one.too_strict:,} too strict, {one.too_lenient:,} too lenient")
    if found.inherited:
        yield note(f"With {formats.count(found.inherited, 'review')} of the same outputs in the original run.")
