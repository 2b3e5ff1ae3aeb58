"""The selected run's panel, beside the tree."""

from collections.abc import Callable, Iterator
from functools import partial

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.runs import get_run
from branchmark.actions.tree import Lineage, lineage_of
from branchmark.lineage import wording
from branchmark.lineage.forest import Forest
from branchmark.lineage.outline import Outline
from branchmark.model.edge import Edge
from branchmark.model.run import SCORED
from branchmark.model.tree import Node
from pages.widgets.compare.corrected import audit_lines
from pages.widgets.compare.preference_line import preference_line
from pages.widgets.elements.badges import status_badge
from pages.widgets.elements.figures import (
    TONE_COLOURS,
    cut_off_note,
    doubt,
    errors_note,
    held_out_note,
    interval_text,
    moved_text,
)
from pages.widgets.elements.interactive import button, with_buttons
from pages.widgets.elements.markup import badge, icon, joined, note, row, tinted
from pages.widgets.elements.text import when
from pages.widgets.runs.lineage import PARENT_CHANGED, changes_table, chips, origin_notes
from pages.widgets.shell.links import anchor, set_query
from pages.widgets.tree.tree_reader import Reader

WIDTH = 340
Actions = dict[str, Callable[[], object]]


def panel(actor: Actor, forest: Forest, reader: Reader, drawn: Outline) -> None:
    """Its element is there without a selection too, so that the first click has none to set up."""
    lineage = lineage_of(actor, reader.selected) if reader.selected else None
    changes = _changes(actor, forest, reader, drawn, lineage) if lineage else {}

    def redraw(change: Callable[[], object]) -> None:
        change()
        st.rerun()

    look = {"style": f"--width:{WIDTH}px", "aria-label": "The selected run"}
    markup = h.section(".card.panel", look)[_parts(actor, lineage, changes)] if lineage else None
    with_buttons(markup, key="tree-panel", actions={name: partial(redraw, change) for name, change in changes.items()})


def open_drawer(actor: Actor, action: str, run_id: str) -> None:
    """The forms are imported only when one is opened, as most visits to the tree open none."""
    run = get_run(actor, run_id).run
    if action == "Set parent":
        from pages.widgets.runs.run_dialogs import parent_dialog

        parent_dialog(actor, run)
    elif action == "Sweep":
        from pages.widgets.execute.sweep import sweep_drawer

        sweep_drawer(actor, run)
    elif run.kind == "tracked":
        from pages.widgets.tracking.tracked import plan_drawer

        plan_drawer(actor, run)
    else:
        from pages.widgets.execute.execute_form import execute_drawer

        execute_drawer(actor, parent=run.id)


def _changes(actor: Actor, forest: Forest, reader: Reader, drawn: Outline, lineage: Lineage) -> Actions:
    """What the panel's buttons do, by their names."""
    run, parent = lineage.run, lineage.parent
    changes: Actions = {"Close": partial(reader.select, None)}
    drawers = {"Edit settings": True, "Sweep": run.kind == "evaluation", "Set parent": parent is None}
    for name, offered in drawers.items():
        if offered and actor.can_edit:
            changes[name] = partial(setattr, reader, "drawer", (name, run.id))
    if parent:
        changes["Parent"] = partial(reader.go_to, parent.id)
    if parent or run.id in forest.children:
        changes["Focus"] = partial(set_query, focus=run.id, find=None)
    if run.id in drawn.parents.values() and run.id not in reader.closed:
        changes["Fold branch"] = partial(reader.closed.add, run.id)
    return changes


def _parts(actor: Actor, lineage: Lineage, changes: Actions) -> Iterator[h.Node]:
    node, run = lineage.node, lineage.run
    yield h.header[h.h3[node.name], button("Close", symbol="close", look="quiet", label="", aria_label="Close")]
    yield row(status_badge(node.status), chips(lineage, best="Group best"), node.archived and badge("Archived"))
    yield h.p(".score")[_score(lineage)]
    if lineage.run.edge:
        yield h.div[_delta(node, lineage.run.edge)]
    if lineage.parent:
        yield preference_line(actor, lineage.parent, run)
    yield audit_lines(actor, run, lineage.parent)
    for caution in _cautions(lineage):
        yield note(tinted("orange", icon("warning")), caution)
    yield row(
        anchor("run", "Open", look="button small main", run=run.id),
        run.status in (*SCORED, "stopped")
        and anchor("compare", "Compare", look="button small", parent=run.parent_id, child=run.id),
        [button(name, look="button small") for name in ("Edit settings", "Sweep", "Set parent") if name in changes],
    )
    yield h.hr
    if lineage.parent:
        name = formats.shorten(lineage.parent.name, 60)
        yield h.p[tinted("gray", "Derived from "), button("Parent", look="primary", label=name)]
    yield from origin_notes(lineage)
    if lineage.run.edge:
        yield from changes_table(lineage.changes)
    if lineage.run.edge or lineage.run.hypothesis or lineage.step or node.parent_deleted:
        yield h.hr
    tip = "Show only its ancestors and descendants."
    yield row(
        "Focus" in changes and button("Focus", symbol="center_focus_strong", look="quiet", title=tip),
        "Fold branch" in changes and button("Fold branch", symbol="unfold_less", look="quiet"),
    )
    yield note(joined([when(node.created_at), run.created_by]))


def _score(lineage: Lineage) -> h.Node:
    node = lineage.node
    if node.score is None:
        done = f"{node.done:,} of {node.planned:,} results" if node.planned else "No score"
        return formats.shorten(lineage.run.reason or done, 300)
    score = (h.b[formats.score(node.score, node.kind)], f" {wording.measure(node)}, {node.split}")
    return joined([score, errors_note(node), cut_off_note(node), held_out_note(node)])


def _delta(node: Node, edge: Edge) -> Iterator[h.Node]:
    caveat = not edge.incomplete and doubt(edge)
    yield h.p(class_=TONE_COLOURS[edge.tone])[joined([h.b[wording.outcome(node, edge)], caveat], ", ")]
    if edge.interval and not wording.is_copy(node, edge):
        yield note(joined([interval_text(edge, node.kind), moved_text(edge)]))
    if edge.evidence_note:
        yield note(edge.evidence_note)
    if edge.reason and not edge.unscored:
        yield h.p[edge.reason]


def _cautions(lineage: Lineage) -> list[str]:
    node, edge = lineage.node, lineage.run.edge
    held_out = "Confirm it on held-out data." if node.holdout_score is None else "Go by its held-out score."
    cautions = {
        PARENT_CHANGED: edge and edge.parent_changed,
        "The data differs from the parent's, so the scores may come from other validation rows.": lineage.data_differs,
        "The errors could turn this delta's sign. Retry them to settle it.": edge
        and edge.incomplete
        and edge.comparable,
        "A constraint hypothesis ruled these settings out of Group best.": node.rebaselined,
        f"The best of {node.best_of_sweep} tries is partly luck. {held_out}": node.best_of_sweep,
    }
    return [text for text, applies in cautions.items() if applies]
