"""Following one test, or a behavior, through the tree."""

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.follow import find_tests, follow, followable
from branchmark.lineage.forest import Forest
from pages.widgets.elements.markup import joined
from pages.widgets.elements.select import as_options, controlled_select, select
from pages.widgets.shell.links import set_query
from pages.widgets.shell.shell import explained
from pages.widgets.tree.tree_trail import Trail

NAMED_BREAKS = 2
_KEPT = "tree.trail"


def trail_in_url(actor: Actor, forest: Forest) -> Trail | None:
    test_set, test, behavior = (st.query_params.get(name) for name in ("set", "test", "behavior"))
    if not test_set or not (test or behavior):
        return None
    asked = (forest, test_set, test, behavior)
    if st.session_state.get(_KEPT, [None])[0] != asked:
        trail = None
        with explained(), st.spinner("Reading the runs…"):
            runs = follow(actor, test_set=test_set, test_id=test, behavior=None if test else behavior)
            if test:
                text = formats.shorten(dict(find_tests(actor, test_set, test)).get(test, test), 70)
                trail = Trail(f"the test “{text}”", runs, ("Broke", "Fixed"))
            else:
                trail = Trail(f"the behavior “{behavior}”", runs, ("Fell", "Rose"))
        if trail is None:
            return None
        st.session_state[_KEPT] = asked, trail
    kept: Trail = st.session_state[_KEPT][1]
    return kept


def trail_summary(trail: Trail, forest: Forest) -> h.Node:
    breaks = [run_id for run_id in trail.breaks if run_id in forest.edges]
    named = [(h.b[forest.nodes[at].name], f" ({trail.runs[at].label})") for at in breaks[:NAMED_BREAKS]]
    more = f" and {len(breaks) - len(named):,} more" if len(breaks) > len(named) else ""
    found = (f"{trail.alerts[0]} at ", joined(named, ", "), f"{more}.") if named else "No change made it worse."
    return f"Following {trail.title}. ", found


def stop_following() -> None:
    set_query(set=None, test=None, behavior=None)


def follow_picker(actor: Actor) -> None:
    popover = st.popover("Follow", icon=":material/route:", key="tree-follow", on_change="rerun")
    if not popover.open:
        return
    with popover, st.container(width=380):
        behaviors = followable(actor)
        if not behaviors:
            st.caption("Execute a test set first. Then follow one of its tests from run to run, to see where it broke.")
            return
        st.caption("Colour each run by its verdict on one test or behavior, and mark the change that broke it.")
        test_set = select("Test set", as_options(behaviors), next(iter(behaviors)), key="tree-follow-set")
        if test_set is None:
            return
        if behaviors[test_set]:
            _choice("behavior", test_set, {name: name for name in behaviors[test_set]})
        search = st.text_input(
            "Search the tests", key="tree-follow-search", placeholder="Words of the prompt, or an id"
        )
        with st.spinner("Searching"):
            found = dict(find_tests(actor, test_set, search or ""))
        _choice("test", test_set, found)


def _choice(what: str, test_set: str, texts: dict[str, str]) -> None:
    def chosen(value: str) -> None:
        stop_following()
        set_query(set=test_set, **{what: value})
        st.session_state["tree-follow"] = False

    options = {value: formats.shorten(text, 90) for value, text in texts.items()}
    controlled_select(what.title(), options, None, chosen, key=f"tree-follow-{what}", placeholder=f"Choose a {what}")
