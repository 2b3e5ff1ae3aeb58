"""The Versions tab of a test set: its history, and what differs between two versions."""

from functools import partial

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.testsets import TestSetInfo, diff_test_set, list_versions, restore_version
from branchmark.formats import count, shorten
from branchmark.model.test import Test
from branchmark.testsets.browsing import Diff, TestChange
from branchmark.testsets.cells import text
from branchmark.testsets.rows import test_record
from pages.widgets.elements.choice import asked, url_select
from pages.widgets.elements.data_table import DataRow, Number, data_table
from pages.widgets.elements.markup import note, show
from pages.widgets.elements.paging import pager
from pages.widgets.elements.select import as_options
from pages.widgets.elements.text import md, when, word_diff
from pages.widgets.shell.dialogs import confirm
from pages.widgets.shell.links import set_query
from pages.widgets.shell.shell import empty, remembered
from pages.widgets.test_sets.test_table import test_view

CHANGES_A_PAGE = 20
LISTED_VERSIONS = 500
_DIFF = "versions.diff"
_COLOURS = {"added": "green", "removed": "red", "changed": "blue"}


def versions_tab(actor: Actor, info: TestSetInfo) -> None:
    versions, current = list_versions(actor, info.test_set.id), info.version.number
    history: list[DataRow] = [
        {
            "Version": Number(version.number, f"{version.number}{' (current)' * (version.number == current)}"),
            "What": version.note,
            "Tests": version.tests,
            "Held out": version.held_out,
            "By": version.created_by,
            "When": Number(version.created_at.timestamp(), when(version.created_at)),
        }
        for version in versions[:LISTED_VERSIONS]
    ]
    data_table(history, "Versions", most=10)
    if versions[0].number > current:
        st.caption(f"The versions after {current} came with uploaded runs, which leave the set's tests as they are.")
    if len(versions) == 1:
        empty("Nothing to compare yet", "Editing a test or uploading a changed file makes the next version.")
        return
    numbers = as_options(str(version.number) for version in versions)
    previous = next((v.number for v in versions if v.number < current and not v.from_run), None)
    first, second = (previous, current) if previous else (current, versions[0].number)
    before, after = int(asked("from", numbers) or first), int(asked("to", numbers) or second)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        url_select("From version", "from", numbers, str(before), labelled=True, width=140)
        url_select("To version", "to", numbers, str(after), labelled=True, width=140)
        st.space("stretch")
        if before < current and st.button(f"Restore version {before}", disabled=not actor.can_edit):
            _restore(actor, info, before, "Restore")
        if (later := max(before, after)) > current and st.button(f"Use version {later}", disabled=not actor.can_edit):
            _restore(actor, info, later, "Use")
    _diff(actor, info, before, after)


def _diff(actor: Actor, info: TestSetInfo, before: int, after: int) -> None:
    holdout = bool(st.session_state.get("diff holdout"))
    page = f"changes {before} {after} {holdout}"
    offset = (st.session_state.get(page, 1) - 1) * CHANGES_A_PAGE
    diff = _kept_diff(actor, info.test_set.id, before, after, holdout, offset)
    counts = [f":{colour}-badge[{n:,} {kind}]" for kind, colour in _COLOURS.items() if (n := getattr(diff, kind))]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(" ".join([*counts, f":gray-badge[{diff.unchanged:,} the same]"]), width="stretch")
        if diff.hidden or holdout:
            st.toggle("Show held-out tests", key="diff holdout")
    if not counts:
        st.caption("These versions hold the same tests.")
    with st.container(gap="xsmall"):
        for index, change in enumerate(diff.changes):
            fields = f" :gray[· {', '.join(change.fields)}]" if change.fields else ""
            badge = f":{_COLOURS[change.kind]}-badge[{change.kind.capitalize()}]"
            label = f"{badge} {md(shorten(change.test.text, 100))}{fields}"
            box = st.expander(label, len(diff.changes) == 1, key=f"{page} {offset + index}", on_change="rerun")
            if box.open:
                with box:
                    show(_change(change))
    pager(diff.listed, key=page, size=CHANGES_A_PAGE)
    if diff.hidden:
        st.caption(f"Not listed: {count(diff.hidden, 'held-out test')}.")


def _kept_diff(actor: Actor, ref: str, before: int, after: int, holdout: bool, offset: int) -> Diff:
    """It reads both versions whole, and they never change, so opening a change reuses it."""
    compare = partial(diff_test_set, actor, ref, before, after, holdout=holdout, offset=offset, limit=CHANGES_A_PAGE)
    return remembered(_DIFF, (ref, before, after, holdout, offset), "Comparing the versions", compare)


def _change(change: TestChange) -> h.Node:
    before, after = change.before, change.after
    if before is None or after is None:
        return test_view(change.test)
    return [
        (note(field.replace("_", " ").capitalize()), word_diff(_field(before, field), _field(after, field)))
        for field in change.fields
    ]


def _field(test: Test, field: str) -> str:
    value = test_record(test).get(field)
    if isinstance(value, dict):
        return "\n".join(f"{name}: {text(item)}" for name, item in value.items())
    return "" if value is None else "\n".join(map(text, value if isinstance(value, list) else [value]))


def _restore(actor: Actor, info: TestSetInfo, number: int, verb: str) -> None:
    text = f"The tests of version {number} become the current ones, and held-out tests stay so. No version is lost."

    def act() -> None:
        restore_version(actor, info.test_set.id, number)
        set_query(**dict.fromkeys(["from", "to"]))  # the tab then shows what this has changed

    confirm(f"{verb} this version?", text, verb, act, f"The set has the tests of version {number}.")
