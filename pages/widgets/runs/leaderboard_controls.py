"""The leaderboard's controls: ranking, sorting, columns and filters. Each choice is a query parameter."""

from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st

from branchmark import formats
from branchmark.analysis.leaderboard import Condition, Leaderboard, cell_text, in_percent
from branchmark.model.spec import GIT_COMMIT
from branchmark.model.tree import Node
from branchmark.runs.columns import Column
from pages.widgets.elements.choice import asked, url_choices, url_number, url_select, url_toggle
from pages.widgets.elements.select import as_options
from pages.widgets.elements.text import md
from pages.widgets.shell.links import set_query
from pages.widgets.shell.shell import explained

ALWAYS = ("name", "status", "score", "errors", "cut_off")
SETTINGS_AT_FIRST, OFFERED_VALUES, OFFERED_RANKINGS = 3, 200, 200
RECENT, STRAY_SHARE = 200, 0.05
_UNREADABLE = (GIT_COMMIT, "system prompt", "prompt template")  # What changed says more of these
_BOUNDS = ("min", "max", "is")


@dataclass(frozen=True)
class View:
    ranking: str | None
    conditions: list[Condition]
    sort: Column
    descending: bool
    columns: list[Column]
    offered: list[Column]
    plot: bool

    def matching(self, board: Leaderboard) -> list[Node]:
        """The newest first."""
        known = [condition for condition in self.conditions if condition.key in board.columns]
        return board.filtered(_within(board, self.ranking), known)

    def ordered(self, board: Leaderboard, runs: list[Node]) -> list[Node]:
        return (
            board.ordered(runs, self.sort.key, descending=self.descending) if self.sort.key in board.columns else runs
        )


def controls(board: Leaderboard) -> View:
    """`ranking` in the URL may be any of its runs."""
    member = board.nodes.get(st.query_params.get("ranking", ""))
    ranking = member.group if member else None
    runs = _within(board, ranking)
    differing = board.differing(runs)
    offered = board.offered(runs, differing)
    usable = {key: column for key, column in board.columns.items() if column.role != "held_out"}
    sort = usable[asked("sort", usable) or "started"]
    descending = (asked("order", ("asc", "desc")) or _first_order(sort)) == "desc"
    named = {*st.query_params.get_all("filter"), *_bounded()}
    filtered = [key for key in usable if key in named]
    linked = [key for key in st.query_params.get_all("column") if key in board.columns]
    chosen = linked or _usual(board, runs, differing)

    def titles(*more: str, held_out: bool = False) -> dict[str, str]:
        columns = [*offered, *(board.columns[key] for key in more)]
        return {column.key: column.title for column in columns if held_out or column.key in usable}

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        _ranking_select(board, member)
        options = {key: f"Sort by {title}" for key, title in titles(sort.key).items()}
        url_select("Sort by", "sort", options, sort.key, resets=["order"], width=220)
        words = ("Worst first", "Best first") if sort.key == "score" else ("Ascending", "Descending")
        arrow = ":material/arrow_downward:" if descending else ":material/arrow_upward:"
        st.button(words[descending], icon=arrow, on_click=set_query, kwargs={"order": "asc" if descending else "desc"})
        with st.popover("Columns", icon=":material/view_column:"):
            free = {key: title for key, title in titles(*chosen, held_out=True).items() if key not in ALWAYS}
            url_choices("Columns", "column", free, chosen, width=440)
            st.caption("The settings that differ are offered first.")
        with st.popover("Filter", icon=":material/filter_list:"):
            figures_first = sorted(titles(*filtered).items(), key=lambda one: usable[one[0]].role == "setting")
            free = {key: title for key, title in figures_first if key not in ("status", "tags", "started")}
            url_choices("Filter by", "filter", free, filtered, width=440, on_change=lambda: _refilter(filtered))
        plot = url_toggle("Plot", "plot")
    with explained():  # says why a link's sort is not followed
        if (wanted := st.query_params.get("sort")) and wanted not in usable:
            board.ordered([], wanted, descending=True)
    conditions = []
    if filtered:
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            conditions = [_condition(board, runs, usable[key]) for key in filtered]
            st.button("Clear filters", type="tertiary", on_click=_drop_filters, args=(filtered, []))
    in_use = [key for key in (sort.key, *filtered) if key not in chosen]
    columns = [board.columns[key] for key in dict.fromkeys([*ALWAYS, *in_use, *chosen])]
    return View(ranking, conditions, sort, descending, columns, offered, plot)


def sort_by(view: View, column: Column) -> None:
    """For a click on a heading. A second click turns the order round."""
    if column.role == "held_out":
        st.toast("Nothing sorts on a held-out score.")
    elif column.key == view.sort.key:
        set_query(order="asc" if view.descending else "desc")
    else:
        set_query(sort=column.key, order=None)


def _first_order(column: Column) -> str:
    return "desc" if column.role == "score" or column.key in ("started", "errors", "cut_off") else "asc"


def _within(board: Leaderboard, ranking: str | None) -> list[Node]:
    return [run for run in board.runs if run.group == ranking] if ranking else board.runs


def _usual(board: Leaderboard, runs: Sequence[Node], differing: Sequence[Column]) -> list[str]:
    """A setting that is the same in nearly all recent runs tells little, so it comes last."""
    telling = [one for one in differing if one.lever not in ("data", "metric") and one.title not in _UNREADABLE]
    telling.sort(key=lambda one: _hardly_differs(board, runs[:RECENT], one.key))
    makers = ["by"] if len(board.values_of(runs, "by")) > 1 else []
    return ["delta", *(one.key for one in telling[:SETTINGS_AT_FIRST]), "changed", "tags", "task", "started", *makers]


def _hardly_differs(board: Leaderboard, runs: Sequence[Node], key: str) -> bool:
    """Among the kinds of run that have the setting: that no trained model has `repeats` is no difference."""
    kinds = {run.kind for run in runs if key in board.cells[run.id].values}
    values = board.values_of((run for run in runs if run.kind in kinds), key)
    return values.total() - max(values.values(), default=0) <= max(1, STRAY_SHARE * values.total())


def _ranking_select(board: Leaderboard, member: Node | None) -> None:
    rankings = list(board.rankings.values())[:OFFERED_RANKINGS]
    options = {one.id: formats.shorten(one.title, 90) for one in rankings}
    if member and member.group:
        own = board.rankings.get(member.group)
        options.setdefault(member.group, own.title if own else f"Like {member.name}")
    if len(options) > 1 or member:
        url_select("Ranking", "ranking", options, member.group if member else None, none="All rankings", width=280)


def _bounded() -> list[str]:
    """The columns that the address gives a bound."""
    return [key for part, _, key in (name.partition(".") for name in st.query_params) if part in _BOUNDS]


def _refilter(before: list[str]) -> None:
    _drop_filters(before, st.session_state["url.filter"])


def _drop_filters(before: list[str], kept: list[str]) -> None:
    set_query(filter=kept, **{f"{part}.{key}": None for key in before if key not in kept for part in _BOUNDS})


def _condition(board: Leaderboard, runs: Sequence[Node], column: Column) -> Condition:
    """A range for numbers, and a choice of values for anything else and for settings."""
    key, title, values = column.key, md(formats.shorten(column.title, 30)), board.values_of(runs, column.key)
    low = high = None
    ranged = any(f"{part}.{key}" in st.query_params for part in ("min", "max"))
    if ranged or column.unit != "plain" or any(isinstance(value, int | float) for value in values):
        percent = {in_percent(column, run) for run in runs}  # a tracked run's score is in its own units
        unit = {"seconds": ", s", "dollars": ", \\$"}.get(column.unit, "")
        if True in percent:
            unit = ", as shown" if False in percent else ", %"
        low = url_number(f"{title} from{unit}", f"min.{key}", width=150)
        high = url_number(f"{title} to{unit}", f"max.{key}", width=150)
    among = st.query_params.get_all(f"is.{key}")
    if among or column.unit == "plain":
        common = sorted((value for value, _ in values.most_common(OFFERED_VALUES)), key=_numbers_first)
        options = as_options([*map(cell_text, common), *among])
        typed = len(values) > OFFERED_VALUES
        url_choices(f"{title} is", f"is.{key}", options, among, width=220, placeholder="Any", accept_new_options=typed)
    return Condition(key, low, high, among)


def _numbers_first(value: float | str | None) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (float("inf"), cell_text(value))
