"""The one Execute form: on its page, and in the drawers that execute, edit, re-run and re-score."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.endpoints import list_endpoints
from branchmark.actions.launch import Origin, launch
from branchmark.actions.runs import RunDetail, get_run
from branchmark.actions.testsets import TestSetInfo, list_test_sets
from branchmark.errors import BadInput, BranchmarkError, validating
from branchmark.formats import NOTHING, count
from branchmark.model.metric import MetricDef
from branchmark.model.spec import RunSpec, Snapshot
from branchmark.model.test import TYPE_NAMES
from branchmark.store.tables.runs import Run
from pages.widgets.elements.markup import Place, show
from pages.widgets.elements.select import as_options, select
from pages.widgets.elements.text import md, message
from pages.widgets.execute import execute_cost, execute_preview
from pages.widgets.execute.execute_fields import Fields, Form
from pages.widgets.execute.execute_metrics import metric_fields
from pages.widgets.execute.execute_options import about_fields, option_fields
from pages.widgets.execute.execute_target import recorded_settings, target_fields
from pages.widgets.execute.shown import forget_shown, require_seen, shown_preview
from pages.widgets.shell.dialogs import show_dialog
from pages.widgets.shell.links import go
from pages.widgets.shell.shell import empty, explained, page_state

_BUTTONS: dict[Origin, str] = {"clone": "Execute Test Set", "rerun": "Re-run Test", "rescore": "Re-score Outputs"}


def execute_page(actor: Actor, *, tests: str | None, parent: str | None) -> None:
    st.fragment(_execute_form)(actor, tests, parent, wide=True)


def execute_drawer(actor: Actor, *, tests: str | None = None, parent: str | None = None) -> None:
    """`tests` is a test set's name. With a `parent`, the form starts on that run's settings."""
    _drawer("Edit settings" if parent else "Execute Test Set", _execute_form, actor, tests, parent, False)


def rerun_drawer(actor: Actor, run: Run) -> None:
    _drawer("Re-run", _again_form, actor, run.id, "rerun")


def rescore_drawer(actor: Actor, run: Run) -> None:
    _drawer("Re-score", _again_form, actor, run.id, "rescore")


def _drawer(title: str, form: Callable[..., None], *arguments: object) -> None:
    def body() -> None:
        with st.container(key="execute-drawer"):
            form(*arguments)

    forget_shown()
    show_dialog(title, body, drawer=True)


def _execute_form(actor: Actor, tests: str | None, parent: str | None, wide: bool) -> None:
    actor.require_editor()
    original = get_run(actor, parent) if parent else None
    if original and not original.spec:
        raise BadInput(f"{original.run.name!r} is a tracked experiment, which is not executed here.")
    base = original.spec if original and original.spec else RunSpec()
    form = Form(actor, f"execute.{actor.workspace}.{original.run.id if original else tests}", base, [])
    sets = {info.test_set.name: info for info in list_test_sets(actor)}
    if not sets:
        empty(
            "There is no test set to execute",
            "Upload a CSV, Excel or JSON Lines file of tests first.",
            to=("test_sets", "Upload tests"),
        )
        return
    left, right = st.columns([3, 2], gap="large") if wide else (st.container(), st.container())
    with left:
        chosen = _test_set(form, sets, tests or base.tests, fixed=bool(tests) and not wide)
        if chosen is None:
            return
        target = target_fields(form, chosen)
        fields = {
            "tests": chosen.test_set.name,
            "parent": original.run.id if original else None,
            "inherit": False,
            "helpers": base.helpers,
            **target,
            **option_fields(form, chosen, calls_endpoint="endpoint" in target),
            "stop_early": original is not None and _stop_early(form),
            **execute_cost.budget_field(form),
            **metric_fields(form, chosen.test_set.type, chosen, _past_metrics(original)),
            # On the page, these outlast a change of parent, which gives the other fields its values.
            **about_fields(replace(form, name="execute.about") if wide else form, tags=[], hypothesis=True),
        }
    with right:
        # Stretched, it has the column's height to move in while the form scrolls. The style sheet shrinks its card.
        summary = st.container(border=True, key="execute-summary", height="stretch") if wide else st.container()
    _finish(form, fields, "clone", summary, summary if wide else _footer())


def _again_form(actor: Actor, run_id: str, source: Origin) -> None:
    original = get_run(actor, run_id)
    if not (original.spec and original.snapshot):
        raise BadInput(f"{original.run.name!r} is a tracked experiment, which is not executed here.")
    form, past = Form(actor, f"{source}.{run_id}", original.spec, []), original.snapshot
    st.caption(
        "Runs today's tests against today's endpoint, with this run's settings. The new run is its child."
        if source == "rerun"
        else "Scores this run's stored outputs again, as a child. The endpoint is not called, though a judge is."
    )
    _fixed_target(form, past)
    tests = next((info for info in list_test_sets(actor) if info.test_set.id == past.test_set.id), None)
    # Settings merge with the parent's, where a null removes one.
    settings = {"settings": dict.fromkeys(form.base.settings) | recorded_settings(form)} if source == "rerun" else {}
    fields = {
        "parent": run_id,
        **settings,
        "stop_early": source == "rerun" and _stop_early(form),
        **metric_fields(form, past.test_set.type, tests, _past_metrics(original)),
        **execute_cost.budget_field(form),
        **about_fields(form, tags=original.run.tags, hypothesis=False),
    }
    _finish(form, fields, source, st.container(), _footer())


def _stop_early(form: Form) -> bool:
    about = "Takes the tests in a random order, and stops once the run is clearly better or worse than its parent."
    return st.toggle("Stop early", help=about, **form.kept("stop_early"))


def _past_metrics(original: RunDetail | None) -> list[MetricDef]:
    return original.snapshot.metrics.definitions if original and original.snapshot else []


def _test_set(form: Form, sets: dict[str, TestSetInfo], start: str | None, *, fixed: bool) -> TestSetInfo | None:
    start = next((name for name, info in sets.items() if start in (name, info.test_set.id)), start)
    names, key = as_options(sets), form.key("tests")
    hints = {name: _about(info) for name, info in sets.items()}
    name = select("Test set", names, start or next(iter(sets)), key=key, disabled=fixed and start in sets, hints=hints)
    if name is None:
        st.caption(f"There is no test set {md(page_state().get(key, start) or '')} any more. Choose another.")
        return None
    return sets[name]


def _about(info: TestSetInfo) -> str:
    return f"{TYPE_NAMES[info.test_set.type]} · {count(info.version.tests, 'test')} · version {info.version.number}"


def _fixed_target(form: Form, past: Snapshot) -> None:
    today = next((info for info in list_endpoints(form.actor) if past.endpoint and info.id == past.endpoint.id), None)
    shown = {
        "Project": today.project if today else (past.endpoint and past.endpoint.project) or NOTHING,
        "Endpoint": today.name if today else past.answered_by,
        "Test set": form.base.tests,
    }
    for column, (label, value) in zip(st.columns(3), shown.items(), strict=True):
        column.text_input(label, value, disabled=True)


def _footer() -> Place:
    return st.container(key="execute-footer", gap="xsmall")


def _finish(form: Form, fields: Fields, source: Origin, summary: Place, footer: Place) -> None:
    start, state = None, ""
    with summary:
        try:
            start, state = _checked(form, fields, source, footer)
        except BranchmarkError as error:
            forget_shown()
            state = f":orange[:material/error: {message(' '.join(str(error).split()))}]"
    with footer, explained():
        st.markdown(state)
        # Never disabled: the click that leaves the last field must also be able to start the run.
        if st.button(_BUTTONS[source], type="primary", icon=":material/play_arrow:", width="stretch"):
            if start is None:
                raise BadInput("Nothing was started, for the reason above.")
            require_seen()
            with st.spinner("Starting"):
                run = start()
            form.forget()
            go("run", run=run.id)


def _checked(form: Form, fields: Fields, source: Origin, footer: Place) -> tuple[Callable[[], Run] | None, str]:
    """Draws the preview. Returns what launches it, if it can be launched, and a line that says what it comes to."""
    if form.problems:
        raise BadInput(form.problems[0])
    with validating("The settings"):
        spec = RunSpec.model_validate(fields)
    with st.spinner("Checking the tests"):
        found = shown_preview(form, spec, source)
    show(
        h.h3["Preview"],
        execute_preview.unscorable(found),
        execute_preview.scoring(found),
        execute_preview.differences(found),
    )
    with footer:  # every first run needs this, and a drawer's preview is a long scroll away
        leave_out = execute_preview.way_out(form, found)
    if found.unscorable and not leave_out:
        way_out = "Choose other metrics, or leave them out." if found.tests else "Choose metrics that apply."
        return None, f":orange[{count(found.unscorable, 'test')} cannot be scored. {way_out}]"
    spec = spec.model_copy(update={"skip_unscorable": leave_out})
    spec, bill = execute_cost.bill(form, spec, source)
    execute_cost.try_button(form, spec, source)
    start = partial(launch, form.actor, spec, source=source, version_id=found.snapshot.test_set.version_id)
    return start, execute_preview.size_line(replace(found, calls=bill.calls)) + execute_cost.bill_line(bill)
