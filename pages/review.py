"""Review: a person marks results pass or fail, one after another."""

import re

import streamlit as st

from branchmark import formats
from branchmark.actions.audits import audit_queue
from branchmark.actions.results import get_result
from branchmark.actions.reviews import Place, Subset, get_review, review_queue, reviewed, undo_review
from branchmark.actions.runs import get_run
from branchmark.store.tables.reviews import Review
from pages.widgets.elements.markup import card, meter, show
from pages.widgets.runs.audit import AUDIT, audit_offer, audit_outcome, audit_progress
from pages.widgets.runs.result import result_view
from pages.widgets.runs.review import attempt, review_controls, review_totals, show_refusal
from pages.widgets.shell.links import back
from pages.widgets.shell.shell import current_actor, empty, header, page_state

SUBSETS: dict[str, Subset] = {"Failures": "failures", "Passes": "passes", "All": "all", "Reviewed": "reviewed"}

actor = current_actor()
if not st.query_params.get("run"):
    header("Review")
    empty("Choose a run", "Open a run, and choose **Review** there.", to=("runs", "See all runs"))
    st.stop()
run = get_run(actor, st.query_params["run"]).run


def stand(place: Place | None) -> None:
    if place:
        st.query_params["result"] = f"{place[0]}.{place[1]}"
    else:
        st.query_params.pop("result", None)


def open_audit() -> None:
    st.session_state["show"] = AUDIT
    stand(None)


def move_on(review: Review) -> None:
    if review not in given:
        given.append(review)
    st.session_state["review.after"] = (review.position, review.repeat)
    stand(None)


def undoable(label: str) -> list[Review]:
    """The reviews given in this list since the page was opened, without any that the user has since changed."""
    found: list[Review] = page_state().setdefault(f"review.given.{run.id}.{label}", [])
    while found:
        now = get_review(actor, run.id, (found[-1].position, found[-1].repeat), blind=label == AUDIT)
        if now and (now.number == found[-1].number or now.created_by != actor.name):
            break
        found.pop()
    return found


def undo() -> None:
    if not given:  # the key was pressed again before its button was disabled
        return
    last = given.pop()
    stand((last.position, last.repeat))
    undo_review(actor, run.id, (last.position, last.repeat), seen=last.number, blind=last.sampled)


header("Review", run.name, above=back("run", "Back to the run", run=run.id))
work, totals = st.columns([5, 2], gap="medium")

with work:
    bar = st.container(horizontal=True, vertical_alignment="center")
    label = bar.segmented_control(
        "Results",
        [*SUBSETS, AUDIT],
        default="Failures",
        required=True,
        key="show",
        bind="query-params",
        on_change=stand,
        args=(None,),
        label_visibility="collapsed",
    )
    given = undoable(label)
    at = re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})", st.query_params.get("result", ""))
    after = st.session_state.get("review.after")
    asked = (int(at[1]), int(at[2])) if at and not after else None
    if blind := label == AUDIT:
        queue = audit_queue(actor, run.id, asked, after=after)
    else:
        queue = review_queue(actor, run.id, SUBSETS[label], asked, after=after)
    stand(queue.place)
    st.session_state.pop("review.after", None)  # only now, as a second key may cut this drawing short
    bar.space("stretch")
    with bar.container(horizontal=True, width="content"):  # so that they wrap together
        for name, place, shortcut in (("Previous", queue.previous, "Left"), ("Next", queue.following, "Right")):
            st.button(name, shortcut=shortcut, disabled=place is None, on_click=stand, args=(place,))
        if actor.can_edit:
            st.button("Undo", shortcut="U", disabled=not given, on_click=attempt, args=(undo,))
    show_refusal()
    if queue.place:
        show(meter(queue.reviewed, queue.total, f"{queue.number:,} of {queue.total:,} · {queue.reviewed:,} reviewed"))
        result = get_result(actor, run.id, *queue.place)
        review_controls(actor, run, result, then=move_on, blind=blind)
        if not actor.can_edit:
            st.caption("This link can only view. Reviewing needs an editor link.")
        result_view(result, look="card", blind=blind)
    elif blind:
        audit_outcome(actor, run)
    elif queue.total:
        hint = "Audit the run too: a metric can be too lenient as well as too strict."
        done = f"{formats.count(queue.total, 'result')} reviewed, and none left"
        empty(done, hint if label == "Failures" else "The reviewed score is at the right.")
    else:
        empty("Nothing here", "The run has no such result. Choose another list above.")

with totals:
    if blind:  # the totals would tell, after each review, what the machine had said
        audit_progress(actor, run)
    else:
        show(card(review_totals(reviewed(actor, run.id))))
        audit_offer(actor, run, open_audit)
