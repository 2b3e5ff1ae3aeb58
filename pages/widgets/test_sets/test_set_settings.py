"""A test set as a whole: its metrics, its export, its name, and deleting it."""

import io
import re
from functools import partial

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.behaviors import list_behaviors
from branchmark.actions.metrics import list_metrics
from branchmark.actions.testsets import TestSetInfo, delete_test_set, edit_test_set, export_tests, hold_out, set_metrics
from branchmark.errors import Conflict
from branchmark.formats import NOTHING, count
from branchmark.metrics.describe import describe
from branchmark.model.test import TYPE_NAMES
from branchmark.testsets.writing import Format
from pages.widgets.elements.data_table import DataRow, data_table
from pages.widgets.elements.text import md
from pages.widgets.shell.dialogs import confirm
from pages.widgets.shell.links import go, link
from pages.widgets.shell.shell import explained, notify, page_state

FORMAT_NAMES: dict[Format, str] = {"csv": "CSV", "xlsx": "Excel", "jsonl": "JSON Lines"}
READY_UP_TO = 2_000  # tests; a larger file is made only when asked for


def metrics_tab(actor: Actor, info: TestSetInfo) -> None:
    stored = list_metrics(actor, info.test_set.type)
    definitions = {metric.name: metric.definition for metric in stored}
    kind = TYPE_NAMES[info.test_set.type]
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Test set metrics", anchor=False)
        st.caption("They score every test of this set, in place of the metrics of each test's behavior.")
        for name in info.idle_metrics:
            st.warning(
                f"**{md(name)}** is not in force: it no longer scores {kind} tests, so runs of this set are refused. "
                "Save the metrics below to take it off, or change the metric back.",
                icon=":material/warning:",
            )
        key = f"set metrics {info.test_set.id}"
        began = _metrics_began_with(info, key)
        chosen = st.multiselect(
            "Metrics",
            list(dict.fromkeys([*info.metrics, *definitions, *st.session_state[key]])),
            key=key,
            placeholder="None: use each behavior's",
            label_visibility="collapsed",
            disabled=not actor.can_edit,
        )
        for name in chosen:
            if name in definitions:
                st.markdown(f"**{md(name)}** &nbsp;:gray[{md(describe(definitions[name]))}]")
        is_saved = chosen == info.metrics and not info.idle_metrics
        with st.container(horizontal=True, vertical_alignment="center"):
            save = st.button("Save metrics", type="primary", disabled=is_saved or not actor.can_edit)
            link("metrics", "Define a metric", symbol="straighten")
        if save:
            with explained():
                if began != info.metrics:
                    page_state()[key] = info.metrics
                    raise Conflict(
                        f"Someone changed this set's metrics to {', '.join(info.metrics) or 'none'} while you were "
                        "choosing yours, so nothing was saved. Save again to replace theirs."
                    )
                set_metrics(actor, info.test_set.id, chosen, seen=info.test_set.edits)
                notify("Saved the test set's metrics.")
                st.rerun()
    with right:
        st.subheader("Behavior metrics", anchor=False)
        if not info.version.behaviors:
            st.caption("No test of this set names a behavior.")
            return
        has_own = info.metrics or info.idle_metrics
        st.caption("Overruled by the test set's metrics." if has_own else "In use, as the set has no metrics.")
        names = {metric.id: metric.name for metric in stored}
        own = {b.name: ", ".join(names[i] for i in b.metric_ids if i in names) for b in list_behaviors(actor)}
        rows: list[DataRow] = [
            {"Behavior": name, "Tests": tests, "Metrics": own.get(name) or NOTHING}
            for name, tests in sorted(info.version.behaviors.items())
        ]
        data_table(rows, "Behaviors", most=14)
        link("behaviors", "Edit behaviors", symbol="category")


def _metrics_began_with(info: TestSetInfo, key: str) -> list[str]:
    """The box follows what is stored until the user changes it. From then on a colleague's save leaves it alone."""
    began: list[str] | None = page_state().get(key)
    chosen = st.session_state.get(key)
    if began is None or chosen is None or (began != info.metrics and chosen in (began, info.metrics)):
        began = page_state()[key] = st.session_state[key] = info.metrics
    return began


def export_menu(actor: Actor, info: TestSetInfo) -> None:
    menu = st.popover("Export", icon=":material/download:", key="export", on_change="rerun")
    if not menu.open:
        return
    with menu, explained():
        version = info.version
        chosen = st.radio("Format", list(FORMAT_NAMES), format_func=FORMAT_NAMES.__getitem__, horizontal=True)
        holdout = bool(version.held_out) and st.checkbox(f"With the {count(version.held_out, 'held-out test')}")
        if version.tests > READY_UP_TO and not st.button("Prepare the file", type="primary"):
            return
        out = io.BytesIO()
        with st.spinner("Writing the file"):
            export_tests(actor, info.test_set.id, chosen, out, version=version.number, holdout=holdout)
        name = re.sub(r"[^\w .()-]+", "_", info.test_set.name)
        st.download_button("Download", out, f"{name}.{chosen}", type="primary", on_click="ignore")


def more_menu(actor: Actor, info: TestSetInfo) -> None:
    choice = st.menu_button("More", ["Rename", "Hold out", "Delete"], disabled=not actor.can_edit)
    if choice == "Rename":
        _rename(actor, info)
    elif choice == "Hold out":
        _hold_out(actor, info)
    elif choice == "Delete":
        _delete(actor, info)


@st.dialog("Rename test set")
def _rename(actor: Actor, info: TestSetInfo) -> None:
    with st.form("rename test set", border=False):
        name = st.text_input("Name", info.test_set.name)
        description = st.text_area("Description", info.test_set.description)
        if st.form_submit_button("Save", type="primary"):
            with explained():
                edit_test_set(actor, info.test_set.id, name=name, description=description, seen=info.test_set.edits)
                notify("Saved the test set.")
                go("test_set", set=info.test_set.id)


@st.dialog("Hold out tests")
def _hold_out(actor: Actor, info: TestSetInfo) -> None:
    st.markdown("Held-out tests get a score of their own, which shows whether tuning on the others carries over.")
    percent = st.number_input("Hold out (%)", value=round(info.test_set.holdout_percent) or 20, step=5)
    st.caption("The choice follows from each test's input. Raising the share releases no test, and 0 releases all.")
    if st.button("Hold out", type="primary"):
        with explained(), st.spinner("Saving"):
            version = hold_out(actor, info.test_set.id, percent)
            notify(f"Held out {version.held_out:,} of {count(version.tests, 'test')}.")
            st.rerun()


def _delete(actor: Actor, info: TestSetInfo) -> None:
    name, act = info.test_set.name, partial(delete_test_set, actor, info.test_set.id)
    kept = f" Its {count(info.runs, 'run')} and their results stay." if info.runs else ""
    text = f"**{md(name)}** is deleted with all of its versions. This cannot be undone.{kept}"
    confirm("Delete this test set?", text, "Delete test set", act, f"Deleted {name}.", leave="test_sets")
