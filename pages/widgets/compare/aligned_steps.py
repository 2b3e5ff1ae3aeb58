"""A test's steps in two runs, side by side, with a mark where they part."""

from collections.abc import Iterator

import htpy as h

from branchmark.analysis.alignment import Row, batches
from branchmark.analysis.parting import ComparedSteps
from branchmark.analysis.step_text import arguments_text
from branchmark.endpoints.replies import as_text
from branchmark.formats import count
from branchmark.model.chat import Step
from pages.widgets.elements.markup import badge, icon, note
from pages.widgets.elements.text import word_diff
from pages.widgets.runs.timeline import fold, step_view

OPEN_BEFORE, OPEN_AFTER, FOLDED = 3, 5, 40  # rows on each side of the parting
TEXT = 1500  # characters of a step's text; the result itself has the rest
_MARKS = {
    "call": "A different step",
    "arguments": "Different arguments",
    "removed": "Skipped",
    "added": "Extra step",
    "batch": "A different batch",
    "turn": "A different turn",
    "error": "Fails in one run",
    "result": "A different result",
    "text": "Different words",
}


def aligned_steps(compared: ComparedSteps) -> Iterator[h.Node]:
    rows, parting = compared.alignment.rows, compared.alignment.parting
    at = parting.row if parting else len(rows)
    in_batch = [
        {index for batch in batches(steps) if len(batch) > 1 for index in batch}
        for steps in (compared.before, compared.after)
    ]

    def drawn(start: int, end: int) -> list[h.Node]:
        return [_row(compared, row, in_batch) for row in rows[max(0, start) : max(0, end)]]

    start, end = at - OPEN_BEFORE, at + 1 + OPEN_AFTER
    start, end = start if start > 1 else 0, end if len(rows) - end > 1 else len(rows)  # a fold takes a row itself
    left_out = note("Open the result to see the rest.")
    earlier = start > 0 and fold(
        count(start, "earlier step"), [start > FOLDED and left_out, drawn(start - FOLDED, start)]
    )
    more = len(rows) - end
    later = more > 0 and fold(count(more, "later step"), [drawn(end, end + FOLDED), more > FOLDED and left_out])
    marked = (
        parting is not None
        and h.div(".parting", role="group", aria_label="Where they part")[
            h.p[icon("call_split"), h.b["They part here"], f" · {_MARKS[parting.cause]}"],
            drawn(at, at + 1),
            _difference(compared, rows[at]),
        ]
    )
    yield h.p(".parted")[compared.sentence]
    yield h.div(".steps.aligned")[
        h.div(".pair.heads")[h.span["Baseline"], h.span["This run"]],
        earlier,
        drawn(start, at),
        marked,
        drawn(at + 1, end),
        later,
    ]


def _row(compared: ComparedSteps, row: Row, in_batch: list[set[int]]) -> h.Element:
    sides = zip((compared.before, compared.after), (row.before, row.after), in_batch, strict=True)
    remark = row.change == "result" and badge("result differs", "orange")
    cells = [
        h.div(".absent")
        if index is None
        else step_view(steps[index], index, _cut, aside=[index in batched and badge("batch"), side > 0 and remark])
        for side, (steps, index, batched) in enumerate(sides)
    ]
    words = all(step.kind == "model" and not step.error for step in _steps(compared, row))
    return h.div(class_=["pair", {"differs": not words and row.change not in ("same", "result", "text")}])[cells]


def _steps(compared: ComparedSteps, row: Row) -> list[Step]:
    sides = ((compared.before, row.before), (compared.after, row.after))
    return [steps[index] for steps, index in sides if index is not None]


def _difference(compared: ComparedSteps, row: Row) -> h.Node:
    """The arguments or the results as one text, with what changed marked."""
    if row.change not in ("arguments", "result"):
        return None
    steps = _steps(compared, row)
    if row.change == "arguments":
        return word_diff(*map(arguments_text, steps))
    return word_diff(*(step.error or as_text(step.output) for step in steps))


def _cut(text: str) -> str:
    return text if len(text) <= TEXT else f"{text[:TEXT]}… (open the result for the rest)"
