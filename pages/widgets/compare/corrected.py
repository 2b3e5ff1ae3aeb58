"""What people's audits say of a delta, on Compare and on an edge's panel."""

from typing import TYPE_CHECKING

import htpy as h

from branchmark.access.actor import Actor
from branchmark.store.tables.runs import Run
from pages.widgets.elements.markup import icon, note, tinted

if TYPE_CHECKING:
    from branchmark.analysis.audits import CorrectedDelta


def corrected_line(found: "CorrectedDelta | None") -> h.Node:
    if found is None:
        return None
    return h.p[tinted("orange", icon("warning")) if found.contradicts else icon("fact_check"), found.sentence]


def audit_lines(actor: Actor, run: Run, parent: Run | None) -> h.Node:
    """It reads nothing unless both runs were audited."""
    if run.correction is None:
        return None
    own = note(run.correction.sentence(run.metric))
    if not (parent and parent.correction):
        return own
    from branchmark.actions.compare import compare_runs  # most visits to the tree compare nothing

    return own, corrected_line(compare_runs(actor, parent.id, run.id).corrected)
