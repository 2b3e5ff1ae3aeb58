"""Tables of long texts, badges and links. A click on a row follows its first link. Numbers belong in `data_table`."""

from collections.abc import Collection, Mapping, Sequence

import htpy as h

Row = Mapping[str, h.Node]


def table(
    rows: Sequence[Row],
    label: str,
    *,
    wide: Collection[str] = (),
    whole: Collection[str] = (),
    right: Collection[str] = (),
    ticks: Sequence[str] = (),
    scrolls: bool = False,
) -> h.Element:
    """A column that no row fills is left out.

    `wide` columns share the spare room and show two lines, `whole` ones show every line, and `right` ones hold figures.
    `ticks` gives each row a checkbox with that value: see `interactive.ticked`.
    """
    titles = [title for title in dict.fromkeys(title for row in rows for title in row) if _filled(rows, title)]
    kinds = {"wide": wide, "whole": whole, "right": right}
    looks = {title: next((kind for kind, chosen in kinds.items() if title in chosen), None) for title in titles}
    boxes: list[h.Node] = [_box("Tick this row", value) for value in ticks] or [None] * len(rows)
    head = [_box("Tick every row", "") if ticks else None, [h.th(class_=looks[title])[title] for title in titles]]
    body = (
        h.tr[box, [h.td(class_=look)[h.div[row.get(title)]] for title, look in looks.items()]]
        for box, row in zip(boxes, rows, strict=True)
    )
    frame = h.div(class_=["table", {"scrolls": scrolls}])
    return frame[h.table(aria_label=label)[h.thead[h.tr[head]], h.tbody[list(body)]]]


def facts_list(facts: Mapping[str, h.Node]) -> h.Element:
    """Names and values, without the empty ones."""
    return h.dl[[(h.dt[name], h.dd[value]) for name, value in facts.items() if value]]


def _filled(rows: Sequence[Row], title: str) -> bool:
    return any(row.get(title) for row in rows)


def _box(label: str, value: str) -> h.Element:
    return h.td(".tick")[h.label[h.input(type="checkbox", value=value, aria_label=label)]]
