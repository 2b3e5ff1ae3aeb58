"""A judge's preference in one line, for Compare's head and for the edge's panel."""

import htpy as h

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.preferences import list_preferences
from branchmark.model.preference import Preference
from branchmark.store.tables.runs import Run
from pages.widgets.elements.figures import TONE_COLOURS
from pages.widgets.elements.markup import icon, tinted
from pages.widgets.shell.links import anchor

TAB = "Which is better?"


def preference_line(actor: Actor, parent: Run, child: Run) -> h.Node:
    """The latest judging's. Where there is none, it costs one query."""
    if not (found := list_preferences(actor, parent.id, child.id, votes=False)):
        return None
    latest, others = found[0], len(found) - 1
    where = {"parent": parent.id, "child": child.id, "tab": TAB, "judging": latest.id}
    return h.p[
        icon("gavel"),
        anchor("compare", f"Judged by {judge_name(latest)}", **where),
        ": ",
        tinted(TONE_COLOURS["neutral" if latest.within_noise else latest.tone], latest.sentence),
        others > 0 and tinted("gray", f" {formats.count(others, 'other judging')}."),
    ]


def judge_name(found: Preference) -> str:
    return formats.shorten(found.judge_model or found.judge, 40)
