"""Voting blind on two runs' outputs."""

import time
from typing import NamedTuple

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions import votes
from branchmark.model.preference import Ballot, JudgedPair, Pick, Preference
from pages.widgets.compare.pair_cards import CHOSEN, reasons, side_by_side, vote_figures
from pages.widgets.elements.figures import figure_cards
from pages.widgets.elements.markup import card, meter, note, show
from pages.widgets.runs.review import DOUBLE_PRESS, attempt, show_refusal
from pages.widgets.shell.shell import empty, page_state

_BUTTONS: dict[Pick, str] = {"A": "A is better", "tie": "Tie", "B": "B is better"}


class _Cast(NamedTuple):
    pair: str
    revealed: JudgedPair
    at: float


def voting_view(actor: Actor, runs: tuple[str, str], judging: Preference | None) -> None:
    key, judging_id = f"vote.{'.'.join(runs)}", judging.id if judging else None

    def cast(ballot: Ballot, pick: Pick) -> None:
        last: _Cast | None = page_state().get(key)
        if not (last and time.monotonic() - last.at < DOUBLE_PRESS.total_seconds()):  # on a pair that nobody has read
            revealed = votes.vote(actor, *runs, ballot.pair, pick, judging_id)
            page_state()[key] = _Cast(ballot.pair, revealed, time.monotonic())

    def take_back(pair: str) -> None:
        votes.take_back_vote(actor, *runs, pair)
        page_state().pop(key, None)

    show_refusal()
    with st.spinner("Reading the outputs…"):
        ballot = votes.next_ballot(actor, *runs) if actor.can_edit else None
        tally = votes.get_votes(actor, *runs, judging_id)
    if not actor.can_edit:
        show(note("Voting needs an editor link."))
    elif ballot is None:
        empty("Nothing left to vote on", "You have voted on every pair whose outputs differ.")
    else:
        with st.container(horizontal=True, vertical_alignment="center"):
            for pick, label in _BUTTONS.items():
                give = (lambda pick=pick: cast(ballot, pick),)
                st.button(label, key=f"{key}.{ballot.pair}.{pick}", shortcut=pick[0], on_click=attempt, args=give)
            show(meter(ballot.voted, ballot.total, f"You have voted on {ballot.voted:,} of {ballot.total:,} pairs"))
        criteria = judging and judging.criteria and note(h.b["Criteria: "], judging.criteria)
        show(card(side_by_side(ballot.input, {"A": ballot.a, "B": ballot.b}), criteria))
    if last := page_state().get(key):
        pair: JudgedPair = last.revealed
        judged = f" The judge: {CHOSEN[pair.outcome]}." if pair.outcome else ""
        show(h.p[f"Your last vote: {CHOSEN[pair.votes[actor.name]]}.{judged}"], reasons(pair))
        st.button("Take back", icon=":material/undo:", on_click=attempt, args=(lambda: take_back(last.pair),))
    show(
        figure_cards(vote_figures(tally)),
        note("The pairs and their sides are shuffled. Identical outputs get no votes, and votes move no gate."),
    )
