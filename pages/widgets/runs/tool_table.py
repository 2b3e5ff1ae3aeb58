"""Each tool's calls, errors and time: in one run, and between two."""

from collections.abc import Mapping, Sequence

import htpy as h

from branchmark.analysis.tool_use import ToolShift, shift_texts, use_texts
from branchmark.formats import duration, shorten
from branchmark.model.tool_use import ToolUse
from pages.widgets.elements.data_table import DataRow, Number, data_table
from pages.widgets.elements.markup import note, show
from pages.widgets.shell.theme import palette

SHOWN_TOOLS = 12  # before the table scrolls


def tool_table(tools: Mapping[str, ToolUse]) -> None:
    rows: list[DataRow] = []
    for name, use in tools.items():
        texts = use_texts(use)
        cells = {title: Number(value, texts[title]) for title, value in _values(use).items() if value is not None}
        total = None if use.seconds is None else Number(use.seconds, duration(use.seconds))
        rows.append({"Tool": shorten(name, 80), **dict.fromkeys(texts), **cells, "Total time": total})
    if rows:
        show(h.h3["Tools"])
        data_table(rows, "Tools", most=SHOWN_TOOLS)


def tool_changes(shifts: Sequence[ToolShift]) -> None:
    """A column sorts by its change. Only errors have a colour: more calls are neither better nor worse."""
    rows: list[DataRow] = []
    for shift in shifts:
        before, after, texts = _values(shift.before), _values(shift.after), shift_texts(shift)
        row: dict[str, Number | str | None] = {"Tool": shorten(shift.name, 80)}
        for title, text in texts.items():
            change = (after[title] or 0) - (before[title] or 0)
            tinted = title == "Errors" and change and shift.after.calls
            colour = (palette().worse if change > 0 else palette().better) if tinted else ""
            row[title] = None if before[title] is None and after[title] is None else Number(change, text, colour)
        rows.append(row)
    if rows:
        show(h.h3["Tools"], note("Baseline → run, over the shared tests. The largest change comes first."))
        data_table(rows, "Tools", most=SHOWN_TOOLS)


def _values(use: ToolUse) -> dict[str, float | None]:
    errors = use.errors / max(1, use.calls)
    return {"Calls": use.calls, "Per result": use.per_result, "Errors": errors, "Mean time": use.latency}
