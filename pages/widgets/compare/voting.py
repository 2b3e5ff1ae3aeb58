"""Voting blind on two runs' outputs."""

import time
from functools import partial
from typing import NamedTuple

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions import votes
from branchmark.model.preference import Ballot, Pick, Preference
from pages.widgets.compare.pair_cards import side_by_side, vote_figures
from pages.widgets.elements.figures import figure_cards
from pages.widgets.elements.markup import card, meter, note, show
from pages.widgets.runs.review import DOUBLE_PRESS, attempt, show_refusal
from pages.widgets.shell.shell import empty, page_state

_BUTTONS: dict[Pick, str] = {"A": "A is better", "tie": "Tie", "B": "B is better"}


class _Cast(NamedTuple):
    pair: str
    pick: Pick
    at: float


def voting_view(actor: Actor, runs: tuple[str, str], judging: Preference | None) -> None:
    key = f"vote.{'.'.join(runs)}"

    def cast(ballot: Ballot, pick: Pick) -> None:
        last: _Cast | None = page_state().get(key)
        if not (last and time.monotonic() - last.at < DOUBLE_PRESS.total_seconds()):  # on a pair that nobody has read
            votes.vote(actor, *runs, ballot.pair, pick)
            page_state()[key] = _Cast(ballot.pair, pick, time.monotonic())

    def take_back(pair: str) -> None:
        votes.take_back_vote(actor, *runs, pair)
        page_state().pop(key, None)

    def show_tally() -> None:
        tally = votes.get_votes(actor, *runs, judging.id if judging else None)
        show(figure_cards(vote_figures(tally)) if tally else note("Nobody has voted yet."))

    show_refusal()
    if not actor.can_edit:
        show_tally()
        show(note("Voting needs an editor link."))
        return
    with st.spinner("Reading the outputs…"):
        ballot = votes.next_ballot(actor, *runs)
    last: _Cast | None = page_state().get(key)
    with st.container(horizontal=True, vertical_alignment="center"):
        if ballot:
            for pick, label in _BUTTONS.items():
                give = (partial(cast, ballot, pick),)
                st.button(label, key=f"{key}.{ballot.pair}.{pick}", shortcut=pick[0], on_click=attempt, args=give)
        st.space("stretch")
        if last:
            st.caption(f"Your last vote: {_BUTTONS[last.pick]}", width="content")
            st.button("Undo", shortcut="U", on_click=attempt, args=(partial(take_back, last.pair),))
    if ballot is None:
        show_tally()
        empty("Nothing left to vote on", "No pair whose outputs differ lacks your vote.")
        return
    criteria = judging and judging.criteria and note(h.b["Criteria: "], judging.criteria)
    show(meter(ballot.voted, ballot.total, f"You have voted on {ballot.voted:,} of {ballot.total:,} pairs"))
    show(
        card(side_by_side(ballot.input, {"A": ballot.a, "B": ballot.b}), criteria),
        note("The pairs and their sides are shuffled. Identical outputs get no votes, and votes move no gate."),
    )
    # A tally that moved with each vote would tell whose output it was for, so the next vote hides it again.
    if st.toggle("Show the votes so far", key=f"{key}.{ballot.pair}.tally"):
        show_tally()
