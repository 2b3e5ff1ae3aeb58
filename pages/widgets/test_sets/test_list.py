"""The Tests tab of a test set: search, pages, and a drawer for each test."""

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.testsets import TestSetInfo, delete_tests, get_test, list_tests
from branchmark.formats import count, shorten
from branchmark.model.base import fingerprint
from branchmark.model.test import Test
from pages.widgets.elements.choice import asked, search_box, url_select, url_toggle
from pages.widgets.elements.interactive import ticked
from pages.widgets.elements.markup import note, show
from pages.widgets.elements.paging import paged
from pages.widgets.elements.select import as_options
from pages.widgets.elements.text import md
from pages.widgets.shell.dialogs import DRAWER_WIDTH
from pages.widgets.shell.links import link
from pages.widgets.shell.shell import empty, explained, notify, page_state
from pages.widgets.test_sets.test_form import test_form
from pages.widgets.test_sets.test_table import test_table, test_view

_MODE, _DELETIONS = "test drawer mode", "test deletions"
_HELD_OUT = ", held out: tuning on them spoils their score"


def tests_tab(actor: Actor, info: TestSetInfo) -> None:
    version, ref = info.version, info.test_set.id
    names = as_options(sorted(version.behaviors, key=str.casefold))
    behavior = asked("behavior", names)
    with st.container(horizontal=True, vertical_alignment="center"):
        search = search_box("Search tests", "search")
        if names:
            url_select("Behavior", "behavior", names, behavior, none="All behaviors")
        holdout = version.held_out > 0 and url_toggle("Held out", "holdout")
        if st.button("Add test", icon=":material/add:", disabled=not actor.can_edit):
            _add(actor, info)
    if not version.tests:
        empty("No tests yet", "Type one with **Add test**, or bring a file under **Upload**.")
        return

    def load(offset: int, limit: int) -> tuple[list[Test], int]:
        return list_tests(actor, ref, search=search, behavior=behavior, holdout=holdout, offset=offset, limit=limit)

    listing = (ref, search, behavior, holdout)
    place, tests, _, total = paged(load, listing=listing)
    with place:
        if tests:
            _table(actor, info, tests, listing, count(total, "test") + _HELD_OUT * holdout)
        elif search or behavior:
            empty("No test matches", "Try fewer words, or all behaviors.")
        else:
            empty("Every test is held out", "Choose **Held out** to see them.")
    if test_id := st.query_params.get("test"):
        del st.query_params["test"]  # so that a stale link is explained only once
        with explained():
            test = get_test(actor, ref, test_id, holdout=holdout)
            st.query_params["test"] = test_id
            _drawer(actor, info, test)


def _table(actor: Actor, info: TestSetInfo, tests: list[Test], listing: object, about: str) -> None:
    """Ticks last from page to page, until the filters change or tests are deleted."""
    above = st.container(horizontal=True, vertical_alignment="center", height=36, border=False)
    key = f"tests-{fingerprint(listing, page_state().get(_DELETIONS, 0))}"
    seen: dict[str, Test] = page_state().setdefault(key, {})
    seen.update({test.id: test for test in tests})
    chosen = [seen[id] for id in ticked(test_table(tests, opens=True), key=key) if id in seen]
    with above:
        show(note(about, not chosen and actor.can_edit and ". Tick tests to delete them."), width="content")
        label = f"Delete {count(len(chosen), 'test')}"
        if chosen and actor.can_edit and st.button(label, icon=":material/delete:", size="small"):
            _delete_several(actor, info, chosen)


@st.dialog("Add test", position="right", width=DRAWER_WIDTH)
def _add(actor: Actor, info: TestSetInfo) -> None:
    if test_form(actor, info):
        st.rerun()


def _close() -> None:
    st.query_params.pop("test", None)
    st.session_state.pop(_MODE, None)


@st.dialog("Test", position="right", width=DRAWER_WIDTH, on_dismiss=_close)
def _drawer(actor: Actor, info: TestSetInfo, test: Test) -> None:
    mode = st.session_state.get(_MODE)
    if mode in (("edit", test.id), ("delete", test.id)):
        if test_form(actor, info, test) if mode == ("edit", test.id) else _confirm_delete(actor, info, [test]):
            _close()
            st.rerun()
        st.button("Cancel", type="tertiary", on_click=st.session_state.pop, args=(_MODE,))
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        for action in ("edit", "delete"):
            st.button(
                action.capitalize(),
                icon=f":material/{action}:",
                disabled=not actor.can_edit,
                on_click=st.session_state.update,
                args=({_MODE: (action, test.id)},),
            )
        if not test.holdout:
            link("runs", "Follow on the tree", symbol="route", view="tree", set=info.test_set.id, test=test.id)
    show(test_view(test))


@st.dialog("Delete tests")
def _delete_several(actor: Actor, info: TestSetInfo, tests: list[Test]) -> None:
    if _confirm_delete(actor, info, tests):
        st.rerun()


def _confirm_delete(actor: Actor, info: TestSetInfo, tests: list[Test]) -> bool:
    what = f"**{md(shorten(tests[0].text, 80))}**" if len(tests) == 1 else count(len(tests), "test")
    st.markdown(f"The next version will be without {what}. Past runs and earlier versions do not change.")
    if st.button(f"Delete {count(len(tests), 'test')}", type="primary", key="delete tests"):
        with explained(), st.spinner("Deleting"):
            delete_tests(actor, info.test_set.id, [test.id for test in tests])
            page_state()[_DELETIONS] = page_state().get(_DELETIONS, 0) + 1
            notify(f"Deleted {count(len(tests), 'test')}.")
            return True
    return False
