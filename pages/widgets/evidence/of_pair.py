"""Compare: where two runs' predictions differ, on the rows that they share."""

from collections.abc import Iterator
from typing import get_args

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.diagnostics import moved_rows, pair_diagnostics
from branchmark.analysis.compare import Comparison
from branchmark.analysis.diagnostics import Charts, PairDiagnostics
from branchmark.analysis.listed_rows import ListedRow, Movement, Where
from branchmark.analysis.sentence import sentence
from branchmark.errors import BadInput
from branchmark.evidence.delta import Delta
from branchmark.lineage.paired import tone_of
from branchmark.model.edge import Edge
from branchmark.store.tables.runs import Run
from pages.widgets.compare.forest import Line, forest
from pages.widgets.elements.markup import badge, card, icon, joined, note, show, tinted
from pages.widgets.elements.paging import pager
from pages.widgets.evidence.addresses import choose_view, rows_link
from pages.widgets.evidence.breakdown import asked_class, prediction_charts
from pages.widgets.evidence.rows import rows_view

SLICES = 12  # on a page
NAMED_SLICES = 5


def pair_predictions(actor: Actor, comparison: Comparison, parent: Run, child: Run) -> None:
    """Of comparable runs. Nothing where one has no predictions."""
    pair = parent.id, child.id
    try:
        with st.spinner("Reading the predictions…"):
            found = pair_diagnostics(actor, *pair)
            if found and (positive := asked_class([found.parent, found.child])):
                found = pair_diagnostics(actor, *pair, positive=positive)
    except BadInput as error:
        show(str(error) != comparison.evidence_note and note(f"Their predictions cannot be compared. {error}"))
        return
    if found is None:
        return
    if summary := list(_summary(found, comparison, mixed=parent.kind != child.kind)):
        show(card(summary))
    noun = "groups" if found.by_group else "rows"
    listings = {name: f"{name.capitalize()} {noun}" for name in ("broken", "fixed", "all")}
    view = choose_view(listings, has_charts=bool(found.slices) or found.child != Charts())
    movement: Movement | None = next((one for one in get_args(Movement) if one == view), None)
    if movement is None:
        _slices(found, comparison)
        prediction_charts([found.parent, found.child])
        return

    def load(where: Where, offset: int, limit: int) -> tuple[list[ListedRow], int]:
        return moved_rows(actor, *pair, movement, offset, limit, where=where)

    evaluation = next((run.id for run in (child, parent) if run.kind == "evaluation"), None)
    what = f"{'in all' if view == 'all' else view}, the largest change first."
    rows_view(load, (pair, view), what, evaluation, None if evaluation else child.id)


def _summary(found: PairDiagnostics, comparison: Comparison, *, mixed: bool) -> Iterator[h.Node]:
    """The total stands here only where the sentence above it is about something else."""
    kind = comparison.kind
    scores = h.b[f"{found.metric} {_change(found.total, kind)}"]
    if mixed:
        yield h.p[scores, " on the rows that both labelled. Their whole scores are still not comparable."]
    elif not (comparison.evidence == "rows" and comparison.child.metric == found.metric):
        total = _edge(found.total, comparison).model_copy(update={"new": found.new, "dropped": found.dropped})
        yield h.p[scores, ": ", sentence(total, kind)]
    if (worse := [one for one in found.slices if one.clearly_worse]) and not comparison.seed_only:
        named = [
            (
                h.a(href=rows_link("broken", column=one.column, value=one.value))[f"{one.column}: {one.value}"],
                tinted("red", f" {formats.delta(one.delta, kind)}"),
            )
            for one in worse[:NAMED_SLICES]
        ]
        more = len(worse) > NAMED_SLICES and f" and {len(worse) - NAMED_SLICES:,} more"
        allowing = f", even allowing for {formats.count(len(found.slices), 'slice')}."
        yield h.p[tinted("red", icon("trending_down")), "Clearly worse in ", joined(named, "; "), more, allowing]


def _slices(found: PairDiagnostics, comparison: Comparison) -> None:
    kind = comparison.kind

    def line(delta: Delta, name: str, mark: h.Node = None, **where: str) -> Line:
        notes: dict[str, h.Node] = {"Baseline → run": _change(delta, kind)}
        for movement, count in (("fixed", delta.fixed), ("broken", delta.broken)):
            notes[movement.capitalize()] = h.a(href=rows_link(movement, **where))[f"{count:,}"] if count else "0"
        notes["Rows"] = h.a(href=rows_link("all", **where))[f"{delta.shared:,}"]
        opens = "fixed" if delta.delta > 0 and delta.fixed else "broken" if delta.broken else "all"
        label = h.a(href=rows_link(opens, **where))[formats.shorten(name, 80)], " ", mark
        return Line(label, _edge(delta, comparison), notes, total=not where)

    if not found.slices:
        return
    place = st.container()
    offset = pager(len(found.slices), key=f"slices.{comparison.parent.id}.{comparison.child.id}", size=SLICES)
    lines = [line(found.total, "All rows")]
    for one in found.slices[offset : offset + SLICES]:
        mark = one.clearly_worse and not comparison.seed_only and badge("Clearly worse", "red")
        lines.append(line(one, f"{one.column}: {one.value}", mark, column=one.column, value=one.value))
    about = (
        "Click a slice to open its rows. Positive is better, and a hollow point is within noise. Of twenty slices that "
        "did not change, about one looks clear by chance, which “Clearly worse” allows for."
    )
    with place:
        show(forest({"": lines}, found.metric + ", in points" * (kind == "evaluation"), kind), note(about))


def _edge(delta: Delta, comparison: Comparison) -> Edge:
    return Edge(
        **delta.model_dump(include={"delta", "interval", "shared", "fixed", "broken", "incomplete"}),
        comparable=True,
        evidence="rows" if delta.interval else None,
        tone="neutral" if delta.incomplete else tone_of(delta.delta),
        within_noise=delta.within_noise or comparison.seed_only,
        seed_only=comparison.seed_only,
    )


def _change(delta: Delta, kind: str) -> str:
    return f"{formats.score(delta.before, kind)} → {formats.score(delta.after, kind)}"
