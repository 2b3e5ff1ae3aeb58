"""The workspace's test sets, and adding one."""

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.testsets import TestSetInfo, create_test_set, list_test_sets
from branchmark.formats import shorten
from branchmark.model.test import TYPE_NAMES, Test
from pages.widgets.elements.choice import search_box
from pages.widgets.elements.markup import show
from pages.widgets.elements.paging import pager
from pages.widgets.elements.table import Row, table
from pages.widgets.elements.text import when
from pages.widgets.shell.links import anchor, go
from pages.widgets.shell.shell import current_actor, empty, explained, header, notify
from pages.widgets.test_sets.import_tests import import_form
from pages.widgets.test_sets.test_table import facts

SETS_A_PAGE = 20
SEARCH_FROM = 8  # test sets


@st.dialog("New test set")
def new_test_set(actor: Actor) -> None:
    name = st.text_input("Name", placeholder="Refund questions")
    kind = st.radio(
        "Type",
        list(TYPE_NAMES),
        format_func=TYPE_NAMES.__getitem__,
        captions=["One prompt and one answer.", "A conversation: scripted, or with a model that plays the user."],
    )
    description = st.text_input("Description", placeholder="Optional")
    typed = ""
    if kind == "single_turn":
        typed = st.text_area("Prompts", placeholder="One on each line. You can also add them later.", height=150)
    if st.button("Create test set", type="primary"):
        with explained():
            tests = [Test(prompt=line) for line in typed.split("\n") if line.strip()]
            created = create_test_set(actor, name, kind, description=description, tests=tests)
            notify(f"Created {created.name}.")
            go("test_set", set=created.id)


def set_row(info: TestSetInfo) -> Row:
    return {
        "Test set": anchor("test_set", h.b[info.test_set.name], set=info.test_set.id),
        "Description": shorten(info.test_set.description, 200),
        "Tests": facts(info),
        "Runs": f"{info.runs:,}",
        "Changed": when(info.version.created_at),
    }


def set_list(actor: Actor, infos: list[TestSetInfo]) -> None:
    if not infos:
        hint = "Upload a file with a `prompt` column and, if you have answers, an `expected` one. Or type a new set."
        empty("No test sets yet", hint if actor.can_edit else "A colleague with an editor link can upload one.")
        return
    if len(infos) >= SEARCH_FROM:
        search = search_box("Search test sets", "search")
        infos = [info for info in infos if search.strip().casefold() in info.test_set.name.casefold()]
        if not infos:
            empty("No test set has that name", "Try fewer letters.")
            return
    rows = st.container(gap="xsmall")
    offset = pager(len(infos), key="sets page", size=SETS_A_PAGE)
    with rows:
        shown = [set_row(info) for info in infos[offset : offset + SETS_A_PAGE]]
        show(table(shown, "Test sets", wide=["Description"], right=("Runs", "Changed")))


actor = current_actor()
with st.container(horizontal=True, vertical_alignment="center"):
    header("Test sets", "Prompts and conversations to execute against an endpoint. Every change makes a version.")
    if st.button("New test set", icon=":material/add:", disabled=not actor.can_edit):
        new_test_set(actor)
if not (actor.can_edit and import_form(actor)):
    set_list(actor, list_test_sets(actor))
