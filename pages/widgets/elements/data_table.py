"""Tables of numbers, on `st.dataframe`. Its cells are plain text, so users' text goes in as it is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from branchmark.model.base import fingerprint
from pages.widgets.shell.shell import page_state

ROW_HEIGHT = 35


@dataclass(frozen=True)
class Number:
    """A cell that sorts by its value and reads as its text."""

    value: float
    text: str
    colour: str = ""  # as in CSS


DataRow = Mapping[str, Number | str | int | list[str] | None]


def data_table(
    rows: Sequence[DataRow],
    label: str,
    *,
    columns: Mapping[str, Any] | None = None,
    ids: Sequence[str] = (),
    on_open: Callable[[str], None] | None = None,
    ticks: bool = False,
    on_sort: Callable[[str], None] | None = None,
    most: int = 25,
) -> list[str]:
    """A column that no row fills is left out. Past `most` rows it scrolls. `columns` is Streamlit's `column_config`.

    `ids` names each row. A click on a row's first cell calls `on_open` with its id. With `ticks`, the result holds the
    ids that are ticked, on this page or another. Streamlit knows rows only by their place, so other ids make a new
    table, ticked alike.

    Streamlit's own sorting would order only the rows on show. In a table with `ticks`, `on_sort` takes its place, and
    gets the title of a heading that was clicked.
    """
    config, state = dict(columns or {}), page_state()
    key = f"table.{label}.{fingerprint(list(ids))}.{state.get(f'table.{label}.resets', 0)}"
    if on_open:
        config[next(iter(rows[0]))] = st.column_config.ButtonColumn(
            type="tertiary",
            alignment="left",
            pinned=True,
            key=f"{key}.open",
            on_click=lambda: on_open(ids[st.session_state[f"{key}.open"]["row"]]),
        )
    height = ROW_HEIGHT * (min(len(rows), most) + 1) + 3
    look: dict[str, Any] = {"column_config": config, "hide_index": True, "placeholder": "", "alt": label}
    look |= {"height": height, "row_height": ROW_HEIGHT}
    if not ticks:
        st.dataframe(_styled(rows), **look)
        return []

    def selected() -> None:
        selection = st.session_state[key]["selection"]
        if on_sort and selection["columns"]:
            set_ticks(label, ticked_ids(label))
            on_sort(selection["columns"][0])
        else:
            elsewhere = [id for id in ticked_ids(label) if id not in ids]
            state[f"table.{label}"] = elsewhere + [id for place, id in enumerate(ids) if place in selection["rows"]]

    ticked = ticked_ids(label)
    st.dataframe(
        _styled(rows),
        key=key,
        on_select=selected,
        selection_mode=["multi-row", "single-column"] if on_sort else "multi-row",
        selection_default={"selection": {"rows": [place for place, id in enumerate(ids) if id in ticked]}},
        **look,
    )
    return ticked


def ticked_ids(label: str) -> list[str]:
    return list(page_state().get(f"table.{label}", ()))


def set_ticks(label: str, ids: Sequence[str]) -> None:
    """The table is drawn afresh, with only these rows selected."""
    state = page_state()
    state.update({f"table.{label}": list(ids), f"table.{label}.resets": state.get(f"table.{label}.resets", 0) + 1})


def _styled(rows: Sequence[DataRow]) -> Any:
    titles = dict.fromkeys(title for row in rows for title in row)
    cells = {title: [row.get(title) for row in rows] for title in titles}
    filled = {title: column for title, column in cells.items() if any(cell not in (None, "", []) for cell in column)}
    values = {title: [cell.value if isinstance(cell, Number) else cell for cell in filled[title]] for title in filled}
    styler = pd.DataFrame(values).style.format(precision=0, thousands=",", na_rep="")
    for title, column in filled.items():
        numbers = {place: cell for place, cell in enumerate(column) if isinstance(cell, Number)}
        if texts := {number.value: number.text for number in numbers.values()}:
            styler.format(partial(_text, texts), subset=[title], na_rep="")
        for place, number in numbers.items():
            if texts[number.value] != number.text:  # only these, as each call takes about a millisecond
                styler.format(partial(_constant, number.text), subset=(place, title))
        if any(number.colour for number in numbers.values()):
            inks = [f"color:{cell.colour}" if isinstance(cell, Number) and cell.colour else "" for cell in column]
            styler.apply(partial(_constant, inks), subset=[title])
    return styler


def _text(texts: Mapping[float, str], value: float) -> str:
    return texts.get(value, str(value))


def _constant(value: Any, _: object) -> Any:
    """A Styler takes functions of a cell's value, where ours are known already."""
    return value
