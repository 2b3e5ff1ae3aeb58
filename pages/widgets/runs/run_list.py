"""The Runs page's list."""

from functools import partial

import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions import runs
from branchmark.actions.runs import RunFilter
from branchmark.model.run import ACTIVE
from branchmark.store.tables.runs import Run
from pages.widgets.elements.badges import STATUS_LOOKS
from pages.widgets.elements.data_table import DataRow, Number, data_table
from pages.widgets.elements.figures import marked_delta
from pages.widgets.elements.paging import PAGE_SIZE, paged
from pages.widgets.elements.text import when
from pages.widgets.runs.run_dialogs import delete_dialog
from pages.widgets.shell.dialogs import refresh_page
from pages.widgets.shell.links import go
from pages.widgets.shell.shell import empty, notify
from pages.widgets.shell.theme import palette

BUSY_SECONDS, IDLE_SECONDS = 1.5, 4


def run_list(actor: Actor, only: RunFilter) -> None:
    place, page, offset, total = paged(partial(runs.list_runs, actor, only), listing=only)
    with place:
        if page:
            bar = st.container(horizontal=True, vertical_alignment="center", height=36, border=False)
            chosen = _table(page)
            with bar:
                _bulk(actor, only, chosen, total, whole_page=len(chosen) == len(page))
        else:
            empty("No run matches", "Clear the search or a filter.")
    watch(actor, only, offset, page, total)


def watch(actor: Actor, only: RunFilter, offset: int, page: list[Run], total: int) -> None:
    """Redraws the page when these runs change, whoever changed them."""

    def state(found: list[Run], number: int) -> object:
        return number, [(run.id, run.stamp) for run in found]

    drawn, first = state(page, total), [True]

    @st.fragment(run_every=BUSY_SECONDS if any(run.status in ACTIVE for run in page) else IDLE_SECONDS)
    def look() -> None:
        if first:
            first.clear()
        elif state(*runs.list_runs(actor, only, offset, PAGE_SIZE)) != drawn:
            refresh_page()

    look()


def _table(page: list[Run]) -> list[Run]:
    """The runs that are ticked."""
    tests = "Test set" if all(run.test_set for run in page) else "Test set or type"
    endpoints, makers = (len({getattr(run, name) for run in page}) > 1 for name in ("endpoint", "created_by"))
    statuses = {run.id: run.status.capitalize() + _share_done(run) for run in page}
    warning = palette().warning
    rows: list[DataRow] = [
        {
            "Run": formats.shorten(run.name, 48),
            "Status": [statuses[run.id]],
            "Score": _score(run),
            "Errors": Number(run.errors, f"{run.errors:,}", warning) if run.errors else None,
            "Cut off": Number(run.cut_off, f"{run.cut_off:,}", warning) if run.cut_off else None,
            **_against_parent(run),
            "What changed": run.edge.label if run.edge else None,
            "Tags": list(run.tags),
            tests: run.test_set or run.type.capitalize(),
            "Endpoint": run.endpoint if endpoints else None,
            "Started": Number(run.created_at.timestamp(), when(run.created_at)),
            "By": run.created_by if makers else None,
        }
        for run in page
    ]
    colours = {statuses[run.id]: STATUS_LOOKS[run.status][0] for run in page}
    columns = {
        "Status": st.column_config.MultiselectColumn(options=list(colours), color=list(colours.values())),
        "Caveat": st.column_config.TextColumn(width=105),
        "What changed": st.column_config.TextColumn(width=200),
    }
    ids = [run.id for run in page]
    chosen = data_table(rows, "Runs", columns=columns, ids=ids, on_open=lambda id: go("run", run=id), ticks=True)
    return [run for run in page if run.id in chosen]


def _share_done(run: Run) -> str:
    return f" {min(run.done, run.planned) * 100 // run.planned}%" if run.status == "running" and run.planned else ""


def _score(run: Run) -> Number | None:
    split = f" {run.split}" if run.kind == "tracked" else ""
    return None if run.score is None else Number(run.score, formats.score(run.score, run.kind) + split)


def _against_parent(run: Run) -> DataRow:
    edge, delta, doubt = run.edge, None, ""
    if edge and run.score is not None and (edge.delta or run.source != "replicate"):
        if edge.delta is None:
            doubt = "Incomplete" if edge.incomplete else "" if edge.unscored else "Not comparable"
        else:
            delta = Number(edge.delta, marked_delta(edge.delta, edge.tone, run.kind), getattr(palette(), edge.tone))
            doubt = "Incomplete" if edge.incomplete else "Within noise" if edge.within_noise and edge.delta else ""
    return {"Vs parent": delta, "Caveat": doubt}


def _bulk(actor: Actor, only: RunFilter, chosen: list[Run], total: int, *, whole_page: bool) -> None:
    if not chosen:
        hint = "Tick runs to compare, archive or delete them." if actor.can_edit else "Tick two to compare them."
        st.caption(f"{formats.count(total, 'run')}. Click a name to open it. {hint}")
        return
    ids = [run.id for run in chosen]
    if actor.can_edit and whole_page and total > len(ids) and st.checkbox(f"All {total:,} that match"):
        ids = list(runs.run_ids(actor, only))
    which = formats.count(len(ids), "run")
    if len(ids) == 2 and st.button("Compare", icon=":material/compare_arrows:", size="small"):
        go("compare", parent=ids[1], child=ids[0])
    if not actor.can_edit:
        return
    verb = "Unarchive" if only.archived else "Archive"
    if st.button(f"{verb} {which}", icon=f":material/{verb.lower()}:", size="small"):
        with st.spinner("One moment"):
            runs.archive_runs(actor, ids, not only.archived)
        notify(f"{verb}d {which}.")
        st.rerun()
    if st.button("Delete", icon=":material/delete:", size="small"):
        delete_dialog(actor, ids, chosen)
