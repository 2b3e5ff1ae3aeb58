"""What a result teaches about its test: correcting its expected answer, holding it out, or copying it to a set."""

from collections.abc import Callable
from dataclasses import dataclass

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.result_tests import Saved, TestSince, copy_test, correct_expected, hold_out_test, test_since
from branchmark.actions.testsets import list_test_sets
from branchmark.errors import BadInput, BranchmarkError
from branchmark.formats import count
from branchmark.model.result import Result
from branchmark.model.test import Test
from branchmark.store.tables.runs import Run
from pages.widgets.elements.markup import card, icon, note, row, show, tinted
from pages.widgets.elements.select import select
from pages.widgets.elements.text import titled
from pages.widgets.shell.links import anchor
from pages.widgets.shell.shell import page_state, show_error

CORRECT, HOLD_OUT, COPY = "Correct the expected answer", "Hold out", "Copy to a set"
_NEW_SET = "new"


@dataclass(frozen=True)
class _Form:
    actor: Actor
    run: Run
    result: Result

    def key(self, name: str) -> str:
        return f"result_test.{self.run.id}.{self.result.position}.{name}"

    def button(self, label: str, save: Callable[[], h.Node]) -> None:
        """`save` returns what happened."""

        def attempt() -> None:
            try:
                page_state()[self.key("outcome")] = save()
            except BranchmarkError as error:
                page_state()[self.key("refusal")] = error
            else:
                st.session_state[self.key("action")] = None

        st.button(label, type="primary", key=self.key(label), on_click=attempt)


def result_actions(actor: Actor, run: Run, result: Result) -> None:
    if not actor.can_edit:
        return
    form, state = _Form(actor, run, result), page_state()
    action = st.segmented_control(
        "This test", [CORRECT, HOLD_OUT, COPY], key=form.key("action"), label_visibility="collapsed"
    )
    if error := state.pop(form.key("refusal"), None):
        show_error(error)
    if action != CORRECT:
        state.pop(form.key("seen"), None)
    if action is None:
        if outcome := state.get(form.key("outcome")):
            show(outcome)
        return
    since = test_since(actor, run.id, result.position)
    with st.container(border=True):
        if action == COPY:
            _copy(form, since)
        elif not (since.test_set and since.current):
            gone = "This test has" if since.test_set else "Its test set has"
            show(note(f"{gone} been deleted since this run. “{COPY}” brings the test back, as the run had it."))
        elif since.held_out and (action == HOLD_OUT or not result.test.holdout):
            where = anchor("test_set", since.test_set.name, set=since.test_set.id)
            show(note("This test is held out now. You can change it among the held-out tests of ", where, "."))
        elif action == CORRECT:
            _correct(form, since, since.current)
        else:
            _hold_out(form, since)


def _correct(form: _Form, since: TestSince, test: Test) -> None:
    if since.edited:
        show(
            note("This test has been edited since the run. You are correcting it as it is today."),
            test.text != since.executed.text and titled("Its prompt today", test.text),
            test.expected != since.executed.expected and titled("Expected today", "\n".join(test.expected)),
        )
    if test.checks:
        show(note("It also has checks of its own, which you can change in its test set."))
    # Leaving a field redraws the form just before the click on Save, too late for anyone to read a colleague's edit.
    seen = page_state().setdefault(form.key("seen"), test)
    # The keys stay the same when a colleague saves first, so that what was typed is still there.
    keys = [form.key(f"expected.{index}") for index in range(max(1, len(test.expected)))]
    for index, (key, answer) in enumerate(zip(keys, test.expected or ("",), strict=True)):
        st.text_area("Another right answer" if index else "Expected answer", answer, key=key, height="content")

    def save() -> h.Node:
        page_state().pop(form.key("seen"), None)
        typed = [st.session_state[key] for key in keys]
        saved = correct_expected(form.actor, form.run.id, form.result.position, typed, seen=seen)
        return _outcome("Corrected in", saved, "This run keeps its verdict. Re-run it to score the corrected test.")

    form.button("Save the correction", save)


def _hold_out(form: _Form, since: TestSince) -> None:
    edited = "It has been edited since this run, and keeps that edit. " * since.edited
    show(note(f"{edited}Later runs will score it apart from the rest, and show its results only on request."))

    def save() -> h.Node:
        saved = hold_out_test(form.actor, form.run.id, form.result.position)
        others = f"{count(saved.duplicates, 'test')} with the same input went with it. " * bool(saved.duplicates)
        return _outcome("Held out in", saved, f"{others}This run still counts it. Re-run it for a score without it.")

    form.button("Hold out this test", save)


def _copy(form: _Form, since: TestSince) -> None:
    own = since.test_set.id if since.test_set and since.current else None
    sets = (info.test_set for info in list_test_sets(form.actor))
    options = {one.id: one.name for one in sets if one.type == since.executed.type and one.id != own}
    start = None if options else _NEW_SET
    into = select("Test set", {_NEW_SET: "A new set…", **options}, start, key="result_test.into")
    if into == _NEW_SET:
        st.text_input("Name of the new set", key=form.key("name"), placeholder="Regressions")
    if since.edited:
        show(note("This test has been edited since the run. The copy is of the test as it is today."))
    if since.held_out:
        show(note("This test is held out, so its copy will be too."))

    def save() -> h.Node:
        target = page_state().get("result_test.into") if into != _NEW_SET else st.session_state[form.key("name")]
        if not (into and target):
            raise BadInput("Name the new set." if into else "Choose a test set.")
        saved = copy_test(form.actor, form.run.id, form.result.position, target, new=into == _NEW_SET)
        page_state()["result_test.into"] = saved.test_set.id  # the next copy most likely goes there too
        held = "The copy is held out, like the test. " * saved.test.holdout
        return _outcome("Copied to", saved, f"{held}The next run of that set includes it.")

    form.button("Copy this test", save)


def _outcome(done: str, saved: Saved, next_step: str) -> h.Element:
    where = (h.b[saved.test_set.name], f", now version {saved.version}.")
    return card(
        h.p(role="status")[tinted("green", icon("check_circle")), f"{done} ", where],
        note(next_step),
        row(anchor("test_set", "Open the test set", symbol="list_alt", set=saved.test_set.id)),
    )
