"""How a run reads in each column of the leaderboard."""

from collections.abc import Callable, Mapping

from branchmark import formats
from branchmark.analysis.leaderboard import Leaderboard, cell_text
from branchmark.lineage.labels import LONG_NUMBER
from branchmark.runs.columns import Column
from branchmark.store.tables.runs import Run
from pages.widgets.elements.data_table import DataRow, Number
from pages.widgets.elements.figures import doubt, interval_text, marked_delta
from pages.widgets.elements.text import when
from pages.widgets.shell.theme import palette


def status_text(run: Run) -> str:
    running = run.status == "running" and run.planned
    return run.status.capitalize() + (f" {min(run.done, run.planned) * 100 // run.planned}%" if running else "")


def cells_of(board: Leaderboard, run: Run, column: Column) -> DataRow:
    """Most columns are one cell. A delta brings its caveat."""
    return _against_parent(run) if column.key == "delta" else {column.title: _cell(board, run, column)}


def ranking_cells(board: Leaderboard, run: Run, ranks: Mapping[str, tuple[int, int]] | None, *, named: bool) -> DataRow:
    """Which runs this one is ordered among and, given `ranks`, its place there."""
    ranking = board.rankings.get(board.nodes[run.id].group or "")
    if ranks is None:
        return {"Ranked among": (ranking.title if ranking else "Not ranked") if named else None}
    rank = "{:,} of {:,}".format(*ranks[run.id]) if run.id in ranks else "Ruled out" if ranking else "Not ranked"
    return {"Rank": rank, "Ranked among": ranking.title if ranking and named and len(board.rankings) > 1 else None}


def _cell(board: Leaderboard, run: Run, column: Column) -> Number | str | list[str] | None:
    own, key = board.cells[run.id], column.key
    value = own.values.get(key)
    if key in ("status", "tags"):
        return [status_text(run)] if key == "status" else list(run.tags)
    if value is None:
        return None
    if isinstance(value, float) and column.unit == "plain" and len(repr(value)) > LONG_NUMBER and value % 1:
        return f"{value:.4g}"  # a search gives 17 digits, which would push the exponent out of the cell
    if isinstance(value, str) or column.unit == "plain":
        return formats.shorten(run.name, 48) if key == "name" else cell_text(value)
    if key in ("errors", "cut_off"):
        return Number(value, f"{value:,}", palette().warning) if value else None
    if key == "started":
        return Number(value, when(run.created_at))
    text = "at most " * (key in own.bounded) + _written(value, column, run.kind)
    text += f" {run.split}" * (key == "score" and run.kind == "tracked")
    muted = column.role == "held_out" or not board.counts(board.nodes[run.id], column)
    return Number(value, text, palette().muted if muted else "")


def _written(value: float, column: Column, kind: str) -> str:
    if column.unit == "score":
        return formats.score(value, kind)
    ways: dict[str, Callable[[float], str]] = {
        "rate": formats.percent,
        "number": formats.number,
        "seconds": formats.duration,
        "dollars": formats.money,
    }
    return ways[column.unit](value) if column.unit in ways else f"{value:,.0f}"


def _against_parent(run: Run) -> DataRow:
    edge, delta, interval, caveat = run.edge, None, "", ""
    if edge and (run.score is not None or edge.stopped) and (edge.delta or run.source != "replicate"):
        if edge.delta is None:
            caveat = "Incomplete" if edge.incomplete else "" if edge.unscored else "Not comparable"
        else:
            delta = Number(edge.delta, marked_delta(edge.delta, edge.tone, run.kind), getattr(palette(), edge.tone))
            caveat = "Incomplete" if edge.incomplete else doubt(edge).partition(":")[0].capitalize()
            caveat = caveat or "Stopped early" * edge.stopped
            interval = interval_text(edge, run.kind, "")
    return {"Vs parent": delta, "Caveat": caveat, "95% interval": interval}
