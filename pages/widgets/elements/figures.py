"""A row of headline figures, the same on every page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import htpy as h

from branchmark import formats
from branchmark.analysis.sentence import basis
from branchmark.lineage import wording
from branchmark.model.edge import Edge
from branchmark.model.tree import Node
from branchmark.store.tables.runs import Run
from pages.widgets.elements.markup import Colour, note, row, tinted

TONE_COLOURS: dict[str, Colour] = {"better": "green", "worse": "red", "neutral": "gray"}


@dataclass(frozen=True)
class Figure:
    """Empty notes are left out."""

    label: str
    value: h.Node
    notes: Sequence[h.Node] = ()
    links: Sequence[h.Node] = ()


def figure_cards(figures: Iterable[Figure | None]) -> h.Node:
    cards = [figure_of(figure, "card") for figure in figures if figure]
    return cards and h.div(".cards")[cards, [h.div] * (3 - len(cards))]  # so that one or two do not fill the row


def figure_of(figure: Figure, look: str = "stack") -> h.Element:
    notes = [note(line) for line in figure.notes if line]
    element = h.div(class_=f"{look} figure", role="group", aria_label=figure.label)
    return element[h.span[figure.label], h.strong[figure.value], notes, figure.links and row(*figure.links)]


def delta_figure(label: str, edge: Edge, kind: str) -> Figure:
    incomplete = wording.incomplete(edge).capitalize() if edge.incomplete else ""
    if edge.delta is None:
        why = "One of the runs has no score" if edge.unscored else f"Not comparable. {edge.reason or ''}"
        return Figure(label, tinted("gray", formats.NOTHING), [incomplete or why])
    notes = [
        interval_text(edge, kind),
        moved_text(edge),
        wording.coverage(edge).capitalize(),
        incomplete or doubt(edge).capitalize(),
        edge.evidence_note and formats.shorten(edge.evidence_note, 200),
    ]
    return Figure(label, tinted(TONE_COLOURS[edge.tone], marked_delta(edge.delta, edge.tone, kind)), notes)


def interval_text(edge: Edge, kind: str, lead: str = "95% interval ") -> str:
    """A tracked run's also says what it rests on. Empty where there is none."""
    if edge.interval is None:
        return ""
    return (
        "Anytime-valid " * edge.stopped
        + lead
        + formats.delta_interval(edge.interval, kind)
        + f" {basis(edge)}" * (kind == "tracked")
    )


def moved_text(edge: Edge) -> str:
    return f"{edge.fixed:,} fixed, {edge.broken:,} broken" if edge.interval and edge.evidence != "folds" else ""


def doubt(edge: Edge) -> str:
    """Why a delta's colour does not settle it. Empty where it does, or where nothing changed."""
    if not edge.delta:
        return ""
    if edge.incomplete:
        return "incomplete"
    if edge.within_noise:
        return "within noise: only the seed changed" if edge.seed_only else "within noise"
    return "" if edge.interval else "no interval"


def errors_note(node: Node) -> h.Node:
    return node.errors > 0 and tinted("orange", formats.count(node.errors, "error"))


def cut_off_note(run: Node | Run) -> h.Node:
    return run.cut_off > 0 and tinted("orange", f"{run.cut_off:,} cut off")


def held_out_note(node: Node) -> h.Node:
    return node.holdout_score is not None and tinted("gray", f"held-out {formats.score(node.holdout_score, node.kind)}")


def marked_delta(delta: float, tone: str, kind: str) -> str:
    """Colour is never the only signal."""
    sign = "" if tone == "neutral" else f"{wording.SIGNS[tone]} "
    return sign + formats.delta(delta, kind)
