"""A judge's preference in one line, for Compare's head and for the edge's panel."""

import htpy as h

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.preferences import list_preferences
from branchmark.actions.runs import get_run
from branchmark.lineage.groups import only_answered
from branchmark.model.preference import Preference
from branchmark.model.run import ACTIVE
from branchmark.store.tables.runs import Run
from pages.widgets.elements.figures import TONE_COLOURS
from pages.widgets.elements.markup import icon, tinted
from pages.widgets.shell.links import anchor

WHICH_IS_BETTER = "Which is better?"


def preference_line(actor: Actor, parent: Run, child: Run) -> h.Node:
    """The latest judging's. Where there is none, it costs one query."""
    if not (found := list_preferences(actor, parent.id, child.id, votes=False)):
        return None
    latest, others = found[0], len(found) - 1
    where = {"parent": parent.id, "child": child.id, "tab": WHICH_IS_BETTER, "judging": latest.id}
    said = "In progress." if latest.status in ACTIVE else latest.sentence  # this line is not drawn again meanwhile
    return h.p[
        icon("gavel"),
        anchor("compare", f"Judged by {judge_name(latest)}", **where),
        ": ",
        tinted(TONE_COLOURS["neutral" if latest.within_noise else latest.tone], said),
        others > 0 and tinted("gray", f" {formats.count(others, 'other judging')}."),
    ]


def is_open_ended(actor: Actor, run: Run) -> bool:
    """Whether its score says only that it answered."""
    snapshot = get_run(actor, run.id).snapshot
    return snapshot is not None and only_answered(snapshot.metrics)


def preference_tab(actor: Actor, parent: Run, child: Run) -> None:
    from pages.widgets.compare.preference import preference_view  # most visits do not open it

    preference_view(actor, parent, child)


def judge_name(found: Preference) -> str:
    return formats.shorten(found.judge_model or found.judge, 40)
