"""A page of predicted rows, within the slice or the cell that the address names."""

from collections.abc import Callable

import htpy as h

from branchmark import formats
from branchmark.analysis.listed_rows import ListedRow, Where
from pages.widgets.elements.markup import badge, joined, note, row, show, tinted
from pages.widgets.elements.paging import paged
from pages.widgets.elements.table import Row, table
from pages.widgets.evidence.addresses import NARROWING, asked_where
from pages.widgets.shell.links import anchor, here

SHOWN_SLICES = 4


def rows_view(
    load: Callable[[Where, int, int], tuple[list[ListedRow], int]],
    listing: object,
    what: str,
    evaluation: str | None,
    tracked: str | None = None,
) -> None:
    """`what` ends the sentence that counts them, and `evaluation` is the run whose results the rows open.

    With a `tracked` run, each row is a link that follows it through that run's tree.
    """
    where = asked_where()
    place, rows, _, total = paged(lambda offset, limit: load(where, offset, limit), listing=(listing, where))
    noun = "group" if rows and rows[0].truth is None else "row"
    narrowed = {where.column: where.value, "Truth": where.truth, "Predicted": where.predicted}
    chips = [
        badge(formats.shorten(f"{name}: {value}", 80), "blue") for name, value in narrowed.items() if name and value
    ]
    clear = chips and h.a(".quiet", href=here(**dict.fromkeys(NARROWING)))["Clear"]
    cells = [_cells(one, where, evaluation, tracked) for one in rows]
    numbers = [title for title in (cells[0] if cells else ()) if "score" in title or "esidual" in title]
    with place:
        show(
            row(note(f"{formats.count(total, noun)} {what}"), chips, clear),
            cells and table(cells, "Rows", wide=["Prompt", "Slices"], right=numbers),
        )


def _cells(listed: ListedRow, where: Where, evaluation: str | None, tracked: str | None) -> Row:
    names = ["Baseline", "Run"] if len(listed.predictions) > 1 else ["Score" if listed.truth is None else "Prediction"]
    prompt: h.Node = formats.shorten(listed.prompt or "", 300)
    if prompt and evaluation:
        prompt = anchor("run", prompt, run=evaluation, result=f"{listed.position}.0")
    name = anchor("runs", listed.id, view="tree", node=tracked, of=tracked, row=listed.id) if tracked else listed.id
    cells: dict[str, h.Node] = {"Group" if listed.truth is None else "Row": name, "Prompt": prompt}
    cells["Truth"] = "" if listed.truth is None else _text(listed.truth)
    cells |= {name: _marked(one, listed.truth) for name, one in zip(names, listed.predictions, strict=True)}
    if isinstance(truth := listed.truth, float):
        misses = (truth - one for one in listed.predictions if isinstance(one, float))
        cells["Residual"] = " → ".join(formats.delta(miss, "tracked") for miss in misses)
    if any(score is not None for score in listed.true_scores):
        cells["True class's score"] = " → ".join(map(formats.number, listed.true_scores))
    others = [f"{column}: {value}" for column, value in listed.slices.items() if column != where.column]
    return cells | {"Slices": others and tinted("gray", joined(others[:SHOWN_SLICES]))}


def _marked(prediction: str | float, truth: str | float | None) -> h.Node:
    if not prediction or isinstance(prediction, float):
        return _text(prediction)
    return tinted("green", "✓ ", prediction) if prediction == truth else tinted("red", "✕ ", prediction)


def _text(value: str | float) -> str:
    return value if isinstance(value, str) else formats.number(value)
