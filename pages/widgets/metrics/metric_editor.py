"""Creating or editing one metric: its form, with the try box beside it."""

from functools import partial

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.metrics import MetricUse, delete_metric, metric_uses, save_metric, sets_out_of_scope
from branchmark.errors import BadInput
from branchmark.metrics.definitions import define
from branchmark.metrics.describe import SCOPE_NAMES, about, settings_of
from branchmark.metrics.kinds import all_kinds
from branchmark.model.metric import MetricDef
from branchmark.store.tables.metrics import StoredMetric
from pages.widgets.elements.select import forget
from pages.widgets.elements.text import md
from pages.widgets.metrics.metric_form import kind_fields
from pages.widgets.metrics.metric_try import try_box
from pages.widgets.shell.dialogs import confirm
from pages.widgets.shell.links import back, go
from pages.widgets.shell.shell import explained, header, notify


def metric_editor(actor: Actor, stored: StoredMetric | None) -> None:
    key = f"metric.{stored.id if stored else 'new'}"
    if f"{key}.name" not in st.session_state:  # the form has just opened
        forget(f"{key}.")
        st.session_state["metric.opened"] = stored
    row: StoredMetric | None = st.session_state["metric.opened"]
    start = row.definition if row else MetricDef(name="new", kind="contains_any")
    kinds = {kind.kind: kind for kind in all_kinds()}

    caption = row and "Past runs keep the definition that scored them."
    header(row.name if row else "New metric", caption, above=back("metrics", "All metrics"))
    form, trial = st.columns([3, 2], gap="large")
    with form:
        with st.container(horizontal=True):
            name = st.text_input("Name", row.name if row else "", key=f"{key}.name")
            chosen = st.selectbox(
                "Kind",
                list(kinds),
                list(kinds).index(start.kind),
                format_func=lambda kind: kinds[kind].title,
                key=f"{key}.kind",
            )
        kind = kinds[chosen]
        st.caption(about(kind))
        fields = kind_fields(actor, kind, start.config if chosen == start.kind else {}, f"{key}.{chosen}")
        description = st.text_input(
            "Description", row.description if row else "", placeholder="Optional", key=f"{key}.about"
        )
        with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
            scope = st.segmented_control(
                "For tests that are",
                list(SCOPE_NAMES),
                default=start.scope,
                format_func=SCOPE_NAMES.__getitem__,
                required=True,
                key=f"{key}.scope",
            )
            report_only = st.toggle(
                "Report only",
                start.report_only,
                help="Shown and compared, but no part of a verdict.",
                key=f"{key}.report",
            )

        if row and scope != start.scope and (losing := sets_out_of_scope(actor, row.id, scope)):
            names = md(used_by(MetricUse(test_sets=losing)))
            st.warning(
                f"Once saved, it no longer scores the tests of {names}. A set that has it as its own metric "
                "cannot be executed until it is taken off.",
                icon=":material/warning:",
            )

        def defined() -> MetricDef:
            for setting in settings_of(kind):
                if setting.name not in fields and (setting.required or setting.name in ("endpoint", "entry_point")):
                    raise BadInput(f"Fill in “{setting.label}”.")
            return define(name.strip() or chosen, chosen, **fields, scope=scope, report_only=report_only)

        with st.container(horizontal=True):
            save = st.button("Save", type="primary", disabled=not actor.can_edit)
            if row and st.button("Delete", icon=":material/delete:", type="tertiary", disabled=not actor.can_edit):
                _confirm_delete(actor, row)
        if save:
            with explained():
                saved = save_metric(
                    actor,
                    defined(),
                    description=description,
                    ref=row.id if row else None,
                    seen=row.edits if row else None,
                )
                notify(f"Saved {saved.name}.")
                go("metrics")
    with trial.container(border=True):
        try_box(actor, kind, defined)


def used_by(use: MetricUse) -> str:
    """Empty for an unused metric."""
    names = [*use.behaviors, *use.test_sets]
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def _confirm_delete(actor: Actor, row: StoredMetric) -> None:
    users = md(used_by(metric_uses(actor)[row.id]))
    text = f"**{md(row.name)}** is deleted{f', and taken off {users}' if users else ''}. Past runs keep their scores."
    act = partial(delete_metric, actor, row.id)
    confirm("Delete this metric?", text, "Delete metric", act, f"Deleted {row.name}.", leave="metrics")
