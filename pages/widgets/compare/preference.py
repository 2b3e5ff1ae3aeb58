"""Which is better? A judge's choices between two runs' outputs, and the form that asks for them."""

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions import preferences
from branchmark.actions.endpoints import list_endpoints
from branchmark.errors import validating
from branchmark.lineage.preference import kinds_of_ties
from branchmark.metrics.pairwise import DEFAULT_CRITERIA, JUDGE
from branchmark.model.base import MAX_NAME
from branchmark.model.preference import MAX_CRITERIA, JudgeSpec, Listing, Preference
from branchmark.model.run import ACTIVE
from branchmark.store.tables.runs import Run
from pages.widgets.compare.pair_cards import judged_pair, margin_figure, vote_figures
from pages.widgets.compare.preference_line import judge_name
from pages.widgets.compare.voting import voting_view
from pages.widgets.elements.choice import asked, url_select, url_switch
from pages.widgets.elements.figures import Figure, figure_cards
from pages.widgets.elements.markup import card, meter, note, show
from pages.widgets.elements.paging import pager
from pages.widgets.elements.select import select
from pages.widgets.elements.text import message
from pages.widgets.shell.links import set_query
from pages.widgets.shell.shell import empty, explained, page_state

PAGE = 10


def preference_view(actor: Actor, parent: Run, child: Run) -> None:
    runs = (parent.id, child.id)
    with explained():
        with st.spinner("Reading the outputs…"):
            stored = {found.id: found for found in preferences.list_preferences(actor, *runs)}
        # It stays with the one that it first showed, or a colleague's new judging would replace a half-filled form.
        first = page_state().setdefault(f"judging.{'.'.join(runs)}", next(iter(stored), ""))
        found = stored.get(asked("judging", stored) or first)
        with st.container(horizontal=True, vertical_alignment="center"):
            who = url_switch("Who chooses", "who", {"judge": "A judge", "people": "People"}, "judge")
            if len(stored) > bool(found):
                labels = {one.id: _label(one) for one in stored.values()}
                none = "" if found else "A colleague has judged meanwhile"
                url_select("Judging", "judging", labels, found.id if found else None, none=none, width=420)
        if who == "people":
            voting_view(actor, runs, found)
        elif found and found.status in ACTIVE:
            _progress(actor, found)
        else:
            _judge_view(actor, runs, found)


def _judge_view(actor: Actor, runs: tuple[str, str], found: Preference | None) -> None:
    if found is None:
        with st.container(border=True):
            _form(actor, runs, None)
        return
    if found.status in ("succeeded", "partial", "failed"):
        _figures(found)
    else:
        show(h.p[found.sentence])
    if found.reason:
        st.warning(message(found.reason), icon=":material/warning:")
    show(note(h.b["Criteria: "], formats.shorten(found.criteria or DEFAULT_CRITERIA, 1000)))
    if actor.can_edit:
        with st.expander("Go on judging" if found.calls_left else "Judge in another way", bool(found.calls_left)):
            _form(actor, runs, found)
    if found.status in ("succeeded", "partial", "failed"):
        _pairs(actor, found)


def _figures(found: Preference) -> None:
    usage = found.usage
    ties = kinds_of_ties(found)
    spent = [
        usage.input_tokens > 0 and f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out",
        usage.cost is not None and formats.money(usage.cost, at_most=usage.at_most),
    ]
    figures = [margin_figure("Wins less losses, in points", found), Figure("Ties", f"{found.ties:,}", ties)]
    show(figure_cards([*figures, Figure("Judge's calls", f"{found.calls:,}", spent), *vote_figures(found.votes)]))


def _form(actor: Actor, runs: tuple[str, str], found: Preference | None) -> None:
    key = f"judge.{found.id if found else ''}"
    names = {one.name: one.name for one in list_endpoints(actor)}
    if found is None:
        show(
            note("A judge chooses between the two outputs of each test, in both orders. A choice that flips is a tie.")
        )
    if not actor.can_edit:
        show(note("Nobody has asked a judge yet. That needs an editor link."))
        return
    if not names:
        empty("No endpoint can judge", "Add a model's endpoint first.", to=("endpoints", "Add an endpoint"))
        return
    first = found.judge if found else JUDGE if JUDGE in names else next(iter(names)) if len(names) == 1 else None
    left, right = st.columns(2)
    with left:
        judge = select("Judge", names, first, key=f"{key}.endpoint", placeholder="Choose an endpoint")
    model = right.text_input(
        "Model",
        (found and judge == found.judge and found.judge_model) or "",
        max_chars=MAX_NAME,
        placeholder="The endpoint's own",
        key=f"{key}.model.{judge}",
        persist_state="page",
    )
    criteria = st.text_area(
        "Criteria",
        found.criteria if found else "",
        max_chars=MAX_CRITERIA,
        placeholder=DEFAULT_CRITERIA,
        key=f"{key}.criteria",
        persist_state="page",
    )
    if judge is None:
        return
    with explained():
        with validating("The judging"):
            spec = JudgeSpec(judge=judge, judge_model=model.strip() or None, criteria=criteria)
        with st.spinner("Counting the calls…"):
            planned = preferences.preview_judging(actor, *runs, spec)
        label = f"Judge: {formats.count(planned.calls_left, 'call')}"
        is_shown = found is not None and (planned.id, planned.calls_left) == (found.id, 0)
        # A click counts only for the number that was on the button.
        if st.button(label, type="primary", icon=":material/gavel:", key=label, disabled=is_shown):
            set_query(judging=preferences.start_judging(actor, *runs, spec).id)
            st.rerun()
        st.caption("Two for each pair whose outputs differ. Stored choices are not asked for again.")


@st.fragment(run_every=1)
def _progress(actor: Actor, started: Preference) -> None:
    which = (started.parent_id, started.child_id, started.id)
    found = None
    with explained():
        found = preferences.get_preference(actor, *which)
    if found is None or found.status not in ACTIVE:
        st.rerun()
    done = found.calls - found.calls_left
    doing = "is judging" if found.status == "running" else "is queued"
    progress = meter(done, found.calls, f"{judge_name(found)} {doing}: {done:,} of {found.calls:,} calls")
    show(card(progress, note("It goes on if you leave this page.")))
    if actor.can_edit and st.button("Stop", icon=":material/stop:"):
        with explained():
            preferences.cancel_judging(actor, *which)


def _pairs(actor: Actor, found: Preference) -> None:
    sizes: dict[Listing, int] = {"losses": found.losses, "wins": found.wins, "ties": found.ties, "errors": found.errors}
    offered = {name: f"{name.capitalize()} ({size:,})" for name, size in sizes.items() if size}
    with st.container(horizontal=True, vertical_alignment="center"):
        chosen = url_switch(
            "Pairs", "pairs", {str(name): label for name, label in offered.items()}, next(iter(offered))
        )
        listing = next(name for name in offered if name == chosen)
        offset = pager(sizes[listing], key=f"pairs.{found.id}.{found.child_id}.{listing}", size=PAGE)
    which = (found.parent_id, found.child_id, found.id)
    with st.spinner("Reading the outputs…"):
        pairs, _ = preferences.judged_pairs(actor, *which, listing, offset=offset, limit=PAGE)
    show(card(judged_pair(pair)) for pair in pairs)


def _label(found: Preference) -> str:
    return f"{judge_name(found)} · {formats.shorten(found.criteria or 'the usual criteria', 50)}"
