"""Small dialogs about runs: rename, set a parent, download the config, archive, delete."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions import runs
from branchmark.actions.registry import production_warnings
from branchmark.formats import count
from branchmark.model.base import MAX_NAME
from branchmark.store.tables.runs import Run
from pages.widgets.elements.choice import run_label
from pages.widgets.elements.select import select
from pages.widgets.elements.text import md, when
from pages.widgets.runs.run_tags import tags_field
from pages.widgets.shell.dialogs import confirm, show_dialog
from pages.widgets.shell.shell import notify

OFFERED_RUNS, NAMED_RUNS = 200, 8


def rename_dialog(actor: Actor, run: Run) -> None:
    def body() -> None:
        name = st.text_input("Name", run.name, max_chars=MAX_NAME)
        tags = tags_field("Tags", run.tags, known=runs.run_tags(actor), key=f"rename.{run.id}.tags")
        if st.button("Save", type="primary"):
            runs.edit_run(actor, run.id, name=name, tags=tags, seen=(run.name, run.tags))
            st.rerun()

    show_dialog("Name and tags", body)


def parent_dialog(actor: Actor, run: Run) -> None:
    def body() -> None:
        st.caption("Say which run this one was derived from. A parent cannot be changed afterwards.")
        many = runs.list_runs(actor, runs.RunFilter(kind=run.kind), limit=1)[1] > OFFERED_RUNS
        search = st.text_input("Search runs", type="search", live=True) if many else ""
        found, _ = runs.list_runs(actor, runs.RunFilter(kind=run.kind, search=search), limit=OFFERED_RUNS)
        labels = {other.id: run_label(other.name, other.score, other.kind) for other in found}
        labels.pop(run.id, None)
        parent = select("Parent", labels, None, key=f"parent of {run.id}")
        if st.button("Set parent", type="primary", disabled=parent is None) and parent:
            runs.edit_run(actor, run.id, parent=parent)
            st.rerun()

    show_dialog("Set parent", body)


def config_dialog(actor: Actor, run: Run) -> None:
    def body() -> None:
        text = runs.config_yaml(actor, run.id)
        st.caption(
            "Keep it in git beside the tests, and run it with `branchmark run -c eval.yaml`. It holds no secret."
        )
        st.download_button(
            "Download eval.yaml", text, "eval.yaml", type="primary", icon=":material/download:", on_click="ignore"
        )
        st.code(text, language="yaml", wrap_lines=True)

    show_dialog("Download config", body, drawer=True)


def archive(actor: Actor, ids: Sequence[str], *, undo: bool = False) -> None:
    """Asks first only where a run is in production."""
    which, act = count(len(ids), "run"), partial(runs.archive_runs, actor, ids, not undo)
    done = f"Brought back {which}." if undo else f"Archived {which}: hidden from the list and the tree."
    if warnings := not undo and production_warnings(actor, ids, deleting=False):
        confirm(f"Archive {which}?", "\n\n".join(_highlighted(warnings)), f"Archive {which}", act, done)
    else:
        act()
        notify(done)
        st.rerun()


def delete_dialog(actor: Actor, ids: Sequence[str], shown: Sequence[Run], *, leave: bool = False) -> None:
    """`shown` are the runs to name. `leave` goes to the Runs page afterwards."""
    which = count(len(ids), "run")
    names = [f"- {md(run.name)} :gray[· {when(run.created_at)}]" for run in shown[:NAMED_RUNS]]
    names += [f"- and {len(ids) - len(names):,} more"] if len(ids) > len(names) else []
    loss = "Results and reviews go too, and this cannot be undone. Children stay, as roots. Archive only hides."
    warnings = _highlighted(production_warnings(actor, ids, deleting=True))
    text, act = "\n\n".join(["\n".join(names), *warnings, loss]), partial(runs.delete_runs, actor, ids)
    confirm(f"Delete {which}?", text, f"Delete {which}", act, f"Deleted {which}.", leave="runs" if leave else "")


def _highlighted(warnings: Sequence[str]) -> list[str]:
    return [f":orange[:material/warning:] **{md(warning)}**" for warning in warnings]
