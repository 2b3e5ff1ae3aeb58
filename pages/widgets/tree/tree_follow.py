"""Following one test, behavior, predicted row or slice through the tree."""

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.follow import find_tests, follow, follow_predicted, followable, predicting_runs
from branchmark.analysis.follow import RIGHT_ANSWERS
from branchmark.lineage.forest import Forest
from pages.widgets.elements.markup import joined
from pages.widgets.elements.select import as_options, controlled_select, select
from pages.widgets.shell.links import set_query
from pages.widgets.shell.shell import explained
from pages.widgets.tree.tree_trail import Trail

NAMED_BREAKS = 2
FOLLOWING = ("set", "test", "behavior", "of", "row", "column", "value")  # in the address
_KEPT = "tree.trail"


def trail_in_url(actor: Actor, forest: Forest) -> Trail | None:
    test_set, test, behavior, run, row, column, value = named = [st.query_params.get(name) for name in FOLLOWING]
    if not ((test_set and (test or behavior)) or (run and (row or column))):
        return None
    asked = (forest, *named)
    if st.session_state.get(_KEPT, [None])[0] != asked:
        trail = None
        with explained(), st.spinner("Reading the runs…"):
            trail = (
                _of_tests(actor, test_set, test, behavior)
                if test_set
                else _of_rows(actor, run or "", row, column, value)
            )
        if trail is None:
            return None
        st.session_state[_KEPT] = asked, trail
    kept: Trail = st.session_state[_KEPT][1]
    return kept


def _of_tests(actor: Actor, test_set: str, test: str | None, behavior: str | None) -> Trail:
    runs = follow(actor, test_set=test_set, test_id=test, behavior=None if test else behavior)
    if test:
        text = formats.shorten(dict(find_tests(actor, test_set, test)).get(test, test), 70)
        return Trail(f"the test “{text}”", runs, ("Broke", "Fixed"))
    if any(run.measure == RIGHT_ANSWERS for run in runs.values()):
        title = f"the behavior “{behavior}” by its {RIGHT_ANSWERS}, not by the runs' statistic"
        return Trail(title, runs, ("Fell", "Rose"), "No change lowered that share.")
    return Trail(f"the behavior “{behavior}”", runs, ("Fell", "Rose"))


def _of_rows(actor: Actor, run: str, row: str | None, column: str | None, value: str | None) -> Trail:
    if row:
        return Trail(f"the row “{row}”", follow_predicted(actor, run, row=row), ("Broke", "Fixed"))
    runs = follow_predicted(actor, run, by=column, slice=value)
    return Trail(f"the slice “{column}: {value}”", runs, ("Worse", "Better"), "No change made it worse beyond noise.")


def trail_summary(trail: Trail, forest: Forest) -> h.Node:
    breaks = [run_id for run_id in trail.breaks if run_id in forest.edges]
    named = [(h.b[forest.nodes[at].name], f" ({trail.runs[at].label})") for at in breaks[:NAMED_BREAKS]]
    more = f" and {len(breaks) - len(named):,} more" if len(breaks) > len(named) else ""
    found = (f"{trail.alerts[0]} at ", joined(named, ", "), f"{more}.") if named else trail.unharmed
    return f"Following {trail.title}. ", found


def stop_following() -> None:
    set_query(**dict.fromkeys(FOLLOWING))


def follow_picker(actor: Actor) -> None:
    popover = st.popover("Follow", icon=":material/route:", key="tree-follow", on_change="rerun")
    if not popover.open:
        return
    with popover, st.container(width=380):
        behaviors, runs = followable(actor), predicting_runs(actor)
        if not (behaviors or runs):
            st.caption("Execute a test set or log predictions. Then follow a test or a row, to see where it broke.")
            return
        kind = "Tests" if behaviors else "Predictions"
        if behaviors and runs:
            kinds = ["Tests", "Predictions"]
            kind = st.radio("Follow", kinds, key="tree-follow-kind", horizontal=True, label_visibility="collapsed")
        if kind == "Tests":
            _pick_test(actor, behaviors)
        else:
            _pick_row(actor, runs)


def _pick_test(actor: Actor, behaviors: dict[str, list[str]]) -> None:
    st.caption("Colour each run by its verdict on one test or behavior, and mark the change that broke it.")
    test_set = select("Test set", as_options(behaviors), next(iter(behaviors)), key="tree-follow-set")
    if test_set is None:
        return
    if behaviors[test_set]:
        _choice("behavior", test_set, {name: name for name in behaviors[test_set]})
    search = st.text_input("Search the tests", key="tree-follow-search", placeholder="Words of the prompt, or an id")
    with st.spinner("Searching"):
        found = dict(find_tests(actor, test_set, search or ""))
    _choice("test", test_set, found)


def _pick_row(actor: Actor, runs: dict[str, str]) -> None:
    from branchmark.actions.diagnostics import run_diagnostics  # NumPy

    st.caption("Show how each run of one tree predicted a row or a slice, and mark the change that broke it.")
    selected = st.query_params.get("node", "")
    run = select("The tree of", runs, selected if selected in runs else next(iter(runs)), key="tree-follow-run")
    if run is None:
        return
    with st.spinner("Reading the predictions…"):
        found = run_diagnostics(actor, run)
    if slices := {str(place): one for place, one in enumerate(found.slices if found else ())}:
        options = {place: formats.shorten(f"{one.column}: {one.value}", 90) for place, one in slices.items()}

        def chosen(place: str) -> None:
            _start(of=run, column=slices[place].column, value=slices[place].value)

        controlled_select("Slice", options, None, chosen, key="tree-follow-slice", placeholder="Choose a slice")

    def typed() -> None:
        if row := st.session_state["tree-follow-row"].strip():
            _start(of=run, row=row)

    st.text_input("Row", key="tree-follow-row", placeholder="Its id, or a ranking's group", on_change=typed)


def _start(**where: str) -> None:
    stop_following()
    set_query(**where)
    st.session_state["tree-follow"] = False


def _choice(what: str, test_set: str, texts: dict[str, str]) -> None:
    def chosen(value: str) -> None:
        _start(set=test_set, **{what: value})

    options = {value: formats.shorten(text, 90) for value, text in texts.items()}
    controlled_select(what.title(), options, None, chosen, key=f"tree-follow-{what}", placeholder=f"Choose a {what}")
