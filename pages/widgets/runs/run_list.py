"""The Runs page's list: a leaderboard that is sorted, filtered and paged on the server."""

from collections.abc import Callable

import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.leaderboard import leaderboard, runs_by_id, runs_stamp
from branchmark.actions.runs import RunFilter
from branchmark.analysis.leaderboard import Leaderboard
from branchmark.analysis.side_by_side import MAX_RUNS
from branchmark.model.run import ACTIVE
from branchmark.model.tree import Node
from branchmark.store.tables.runs import Run
from pages.widgets.elements.badges import STATUS_LOOKS
from pages.widgets.elements.data_table import DataRow, data_table, set_ticks, ticked_ids
from pages.widgets.elements.paging import PAGE_SIZE, paged
from pages.widgets.runs.leaderboard_cells import cells_of, ranking_cells, status_text
from pages.widgets.runs.leaderboard_controls import View, controls, sort_by
from pages.widgets.runs.leaderboard_plot import choose_axes, plot
from pages.widgets.runs.run_dialogs import NAMED_RUNS, archive, delete_dialog
from pages.widgets.shell.dialogs import refresh_page
from pages.widgets.shell.links import go
from pages.widgets.shell.shell import empty

BUSY_SECONDS, IDLE_SECONDS = 1.5, 4
_TABLE = "Runs"
_CHARACTER, _PADDING, _WIDEST_TEXT = 6.5, 22, 220  # pixels


def run_list(actor: Actor, only: RunFilter) -> None:
    with st.spinner("Reading the runs"):
        board = leaderboard(actor, only)
    with st.container(gap="xsmall"):
        view = controls(board)
    matching = view.matching(board)
    with st.container(gap="xsmall"):
        if axes := choose_axes(board, view.offered) if view.plot else None:
            plot(board, matching, *axes)
    ordered = view.ordered(board, matching)
    place, page, offset, _ = paged(
        lambda start, size: (ordered[start : start + size], len(ordered)),
        listing=(only, view.ranking, view.conditions, view.sort.key, view.descending),
    )
    with place:
        if rows := runs_by_id(actor, [node.id for node in page]):
            with st.container(horizontal=True, vertical_alignment="center", height=36, border=False):
                _bulk(actor, board, ordered, page, archived=bool(only.archived))
            _table(board, view, rows)
        else:
            empty("No run matches", "Clear the search or a filter.")

    def on_show(now: Leaderboard, found: list[Node], listed: list[Node]) -> object:
        rows = [(run.id, now.cells[run.id].stamp) for run in listed[offset : offset + PAGE_SIZE]]
        return len(found), rows, sum(run.group is not None for run in found)

    def afresh() -> object:
        now = leaderboard(actor, only)
        found = view.matching(now)
        return on_show(now, found, view.ordered(now, found))

    watch(actor, afresh, on_show(board, matching, ordered), busy=any(run.status in ACTIVE for run in page))


def watch(actor: Actor, read: Callable[[], object], drawn: object, *, busy: bool = False) -> None:
    """Redraws the page once `read` gives something else than was drawn. It is asked only after a run has changed."""
    stamps: list[int | None] = []

    @st.fragment(run_every=BUSY_SECONDS if busy else IDLE_SECONDS)
    def look() -> None:
        if not stamps:
            stamps.append(None)
        elif (stamp := runs_stamp(actor)) != stamps[0]:
            if read() == drawn:
                stamps[0] = stamp
            else:
                refresh_page()

    look()


def _table(board: Leaderboard, view: View, page: list[Run]) -> None:
    ranks = board.ranks(board.nodes[run.id] for run in page) if view.sort.key == "score" else None
    rows: list[DataRow] = []
    for run in page:
        cells = [cells_of(board, run, column) for column in view.columns]
        if view.sort.role == "score":
            cells.insert(1, ranking_cells(board, run, ranks, named=not view.ranking))
        rows.append({title: cell for part in cells for title, cell in part.items()})
    colours = {status_text(run): STATUS_LOOKS[run.status][0] for run in page}
    labels = {view.sort.title: f"{view.sort.title} {'↓' if view.descending else '↑'}"}
    config = {title: st.column_config.Column(labels.get(title), width=_width(title, rows)) for title in rows[0]}
    config["Status"] = st.column_config.MultiselectColumn(
        labels.get("Status"), options=list(colours), color=list(colours.values())
    )
    by_title = {column.title: column for column in view.columns}
    by_title |= dict.fromkeys(("Caveat", "95% interval"), board.columns["delta"])
    by_title |= dict.fromkeys(("Rank", "Ranked among"), board.columns["score"])
    data_table(
        rows,
        _TABLE,
        columns=config,
        ids=[run.id for run in page],
        on_open=lambda id: go("run", run=id),
        ticks=True,
        on_sort=lambda title: sort_by(view, by_title[title]),
    )


def _width(title: str, rows: list[DataRow]) -> int | None:
    """Of a column of text. Streamlit measures only the first rows, which runs of another kind leave empty."""
    if not (texts := [cell for row in rows if isinstance(cell := row.get(title), str)]):
        return None
    return min(round(max(len(title) + 2, *map(len, texts)) * _CHARACTER) + _PADDING, _WIDEST_TEXT)


def _bulk(actor: Actor, board: Leaderboard, matching: list[Node], page: list[Node], *, archived: bool) -> None:
    """Ticks outlast paging, sorting and searching, so that any runs can be compared."""
    ticked = [board.nodes[id] for id in ticked_ids(_TABLE) if id in board.nodes]
    ids = [run.id for run in sorted(ticked, key=lambda run: run.created_at) if run.archived == archived]
    if len(ids) < len(ticked):
        set_ticks(_TABLE, ids)
    if not ids:
        hint = "Tick runs to compare, archive or delete them." if actor.can_edit else "Tick runs to compare them."
        st.caption(f"{formats.count(len(matching), 'run')}. Click a name to open it, or a heading to sort. {hint}")
        return
    on_page = {run.id for run in page}
    unseen = len(set(ids) - on_page)
    st.caption(f"{len(ids):,} ticked" + f", {unseen:,} of them not on this page" * bool(unseen), width="content")
    st.button("Untick", type="tertiary", size="small", on_click=set_ticks, args=(_TABLE, []))
    more = actor.can_edit and on_page <= set(ids) and len(matching) > len(page)
    if more and st.checkbox(f"All {len(matching):,} that match"):
        ids = [run.id for run in matching]
    if len(ids) == 2 and st.button("Compare", icon=":material/compare_arrows:", size="small"):
        go("compare", parent=ids[0], child=ids[1])
    too_many = f"Tick at most {MAX_RUNS}." if len(ids) > MAX_RUNS else None
    if len(ids) > 1 and st.button(
        "Side by side", icon=":material/view_column:", size="small", disabled=bool(too_many), help=too_many
    ):
        go("side_by_side", run=ids)
    if not actor.can_edit:
        return
    verb, which = "Unarchive" if archived else "Archive", formats.count(len(ids), "run")
    if st.button(f"{verb} {which}", icon=f":material/{verb.lower()}:", size="small"):
        archive(actor, ids, undo=archived)
    if st.button("Delete", icon=":material/delete:", size="small"):
        delete_dialog(actor, ids, runs_by_id(actor, ids[:NAMED_RUNS]))
