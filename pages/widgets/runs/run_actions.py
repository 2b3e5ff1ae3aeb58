"""The buttons of a run's page: the usual next steps in a row, and the rest in a menu."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions import launch, runs
from branchmark.actions.launch import next_step_for
from branchmark.actions.runs import RunDetail
from branchmark.execution.functions import references_in
from branchmark.execution.next_step import Action, NextStep
from branchmark.model.run import ACTIVE, SCORED
from branchmark.store.tables.runs import Run
from pages.widgets.elements.markup import row, show
from pages.widgets.elements.text import md
from pages.widgets.execute.execute_form import execute_drawer, rerun_drawer, rescore_drawer
from pages.widgets.execute.sweep import sweep_drawer
from pages.widgets.runs import run_dialogs
from pages.widgets.runs.export import export_dialog
from pages.widgets.shell.links import anchor, base_url, go
from pages.widgets.shell.shell import explained, notify
from pages.widgets.tracking.register import register_dialog
from pages.widgets.tracking.tracked import plan_drawer

# By label and icon; `play_arrow` marks the main one. An entry is False where it would only lead to a refusal.
Choices = dict[tuple[str, str], Callable[[], object] | bool]


def run_actions(actor: Actor, detail: RunDetail) -> None:
    run = detail.run
    exports = run.kind == "evaluation" and run.done > 0
    step = next_step_for(actor, run) if actor.can_edit else None
    first, last, more = (
        {named: act for named, act in choices.items() if callable(act)}
        for choices in (
            _in_row(actor, detail, step),
            {("Export", "download"): exports and partial(export_dialog, actor, run)},
            _in_menu(actor, detail, step),
        )
    )
    with st.container(horizontal=True, gap="xsmall"):
        if actor.can_edit and run.status not in ACTIVE:
            _command_for_files(actor, detail, step)
        pressed = [act for named, act in first.items() if _button(*named)]
        show(row(_views(actor, run)), width="content")
        pressed += [act for named, act in last.items() if _button(*named)]
        entries = {f":material/{icon}: {label}": act for (label, icon), act in more.items()}
        if entries and (entry := st.menu_button("More", list(entries))):
            pressed.append(entries[entry])
    with explained():
        for act in pressed:
            act()
    if step and step.why:
        st.caption(md(step.why))


def _command_for_files(actor: Actor, detail: RunDetail, step: NextStep | None) -> None:
    """In place of the buttons that a run with functions in files cannot have."""
    if not (detail.snapshot and (uses := references_in(detail.snapshot))):
        return
    command = step.action if step and step.action in ("resume", "rescore") else "rerun"
    where = ["--workspace", actor.workspace] if actor.workspace != "default" else []
    where += ["--server", base_url()] if detail.run.runner == "remote" else []
    named = ", ".join(dict.fromkeys(reference for _, reference in uses))
    with st.popover({"resume": "Resume", "rescore": "Re-score"}.get(command, "Re-run"), icon=":material/terminal:"):
        st.caption(
            f"This run calls {md(named)}. The server never loads a file of code, so run this in the project's folder:"
        )
        st.code(shlex.join(["branchmark", command, detail.run.id, *where]), language="bash", wrap_lines=True)


def _button(label: str, icon: str) -> bool:
    return st.button(label, icon=f":material/{icon}:", type="primary" if icon == "play_arrow" else "secondary")


def _in_row(actor: Actor, detail: RunDetail, step: NextStep | None) -> Choices:
    run, snapshot = detail.run, detail.snapshot
    edits, active = actor.can_edit, run.status in ACTIVE
    register = {("Register", "verified"): edits and run.status in SCORED and partial(register_dialog, actor, run)}
    if snapshot is None:
        return {("Edit settings", "edit"): edits and partial(plan_drawer, actor, run), **register}
    in_files = bool(references_in(snapshot))
    executes = edits and snapshot.function is None and not in_files  # a Python function lives in its author's process
    resumes = step is not None and step.can_resume and (executes or (snapshot.rescored and not in_files))
    resume = "Retry errors" if run.status in ("partial", "failed") else "Resume"
    main = step.action if step else None

    def icon(action: Action, usual: str) -> str:
        return "play_arrow" if action == main else usual

    choices: Choices = {
        ("Cancel", "stop"): edits and active and not run.stop_requested and partial(_do, launch.cancel, actor, run),
        (resume, icon("resume", "refresh")): resumes and partial(_do, launch.resume, actor, run),
        ("Re-score", "play_arrow"): main == "rescore" and partial(rescore_drawer, actor, run),
        ("Re-run", icon("rerun", "replay")): executes and not active and partial(rerun_drawer, actor, run),
        ("Edit settings", icon("edit", "edit")): edits and partial(execute_drawer, actor, parent=run.id),
        **register,
    }
    return dict(sorted(choices.items(), key=lambda choice: choice[0][1] != "play_arrow"))


def _views(actor: Actor, run: Run) -> Iterator[h.Element]:
    yield anchor("runs", "Tree", symbol="account_tree", look="button", view="tree", node=run.id)
    if run.score is not None or (run.edge and run.edge.stopped):
        yield anchor("compare", "Compare", symbol="compare_arrows", look="button", child=run.id)
    if run.score is not None and actor.can_edit and run.kind == "evaluation":
        yield anchor("review", "Review", symbol="rate_review", look="button", run=run.id)


def _in_menu(actor: Actor, detail: RunDetail, step: NextStep | None) -> Choices:
    run, snapshot = detail.run, detail.snapshot
    edits, ended = actor.can_edit, run.status not in ACTIVE
    rescores = snapshot is not None and ended and run.done > 0 and not (step and step.action == "rescore")
    calls = bool(snapshot and snapshot.endpoint and not references_in(snapshot))
    archive = ("Unarchive", "unarchive") if run.archived else ("Archive", "archive")
    delete = partial(run_dialogs.delete_dialog, actor, [run.id], [run], leave=True)
    return {
        ("Sweep", "tune"): edits and calls and partial(sweep_drawer, actor, run),
        ("Re-score", "rule"): edits and rescores and partial(rescore_drawer, actor, run),
        ("Duplicate", "content_copy"): edits and run.status in SCORED and partial(_duplicate, actor, run),
        ("Download config", "download"): snapshot is not None and partial(run_dialogs.config_dialog, actor, run),
        ("Name and tags", "sell"): edits and partial(run_dialogs.rename_dialog, actor, run),
        ("Set parent", "add_link"): edits and not run.parent_id and partial(run_dialogs.parent_dialog, actor, run),
        archive: edits and partial(run_dialogs.archive, actor, [run.id], undo=run.archived),
        ("Delete", "delete"): edits and (ended or snapshot is None) and delete,
    }


def _do(action: Callable[[Actor, str], Run], actor: Actor, run: Run) -> None:
    with st.spinner("One moment"):
        action(actor, run.id)
    st.rerun()


def _duplicate(actor: Actor, run: Run) -> None:
    with st.spinner("Copying"):
        copy = runs.duplicate(actor, run.id)
    notify("This is the copy. Nothing was called.")
    go("run", run=copy.id)
