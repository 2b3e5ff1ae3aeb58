"""Where a run came from and what changed, for its page and its panel."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import htpy as h

from branchmark import formats
from branchmark.actions.tree import Lineage
from branchmark.lineage.settings import Change, value_text
from pages.widgets.elements.badges import hypothesis_line, stage_badge
from pages.widgets.elements.markup import Colour, badge, joined, note, tinted
from pages.widgets.elements.text import word_diff
from pages.widgets.shell.links import anchor, url

SHOWN_CHANGES = 60
SHOWN_NAMES = 60
LONG_TEXT = 80
PARENT_CHANGED = "The parent changed since. The levers and the delta are against the revision that this run came from."


def lineage_lines(lineage: Lineage) -> Iterator[h.Node]:
    if lineage.parent and lineage.run.edge:
        parent = anchor("run", lineage.parent.name, run=lineage.parent.id)
        yield h.p[tinted("gray", "Derived from "), parent, f" ({lineage.run.edge.label})"]
    if lineage.run.edge and lineage.run.edge.parent_changed:
        yield note(PARENT_CHANGED)
    yield from origin_notes(lineage)


def origin_notes(lineage: Lineage) -> Iterator[h.Node]:
    """The hypothesis, and how the run came to its place."""
    run, step, session = lineage.run, lineage.step, lineage.agent_session
    step_url = url("sessions", session=step.session_id, step=step.id) if step else None
    if run.parent_deleted:
        yield h.p(".gray")["Its parent was deleted."]
    if lineage.run.hypothesis:
        yield hypothesis_line(lineage.run.hypothesis, step_url)
    if run.backfilled:
        yield note("Its lineage was backfilled from its stored plan.")
    if step and session:
        by = f"by {step.skill or 'an agent'} · session {formats.shorten(session.name, 40)}, step {step.number}"
        yield h.p[anchor("sessions", by, symbol="smart_toy", session=session.id, step=step.id)]


def chips(lineage: Lineage, *, best: str) -> Iterator[h.Element]:
    if lineage.node.group_best:
        yield badge(best, "orange", "star")
    for entry in lineage.registrations:
        earlier = "" if entry.run_revision in (None, lineage.run.revision) else ", from an earlier revision"
        yield stage_badge(entry.stage, "Registered · ")
        yield badge(f"{formats.shorten(entry.model, 30)} v{entry.version}{earlier}")
    if tried := lineage.node.best_of_sweep:
        yield badge(f"Best of {tried} in a sweep: optimistic")


def changes_table(changes: Sequence[Change]) -> Iterator[h.Node]:
    """The settings that differ, under their levers."""
    if not changes:
        yield note("No settings changed.")
    for lever, group in groupby(changes[:SHOWN_CHANGES], lambda change: change.lever):
        yield h.div(".lever")[h.h4[lever.upper()], [_row(change) for change in group]]
    if len(changes) > SHOWN_CHANGES:
        yield note(f"and {formats.count(len(changes) - SHOWN_CHANGES, 'more change')}")


def _is_prose(change: Change) -> bool:
    sides = [side for side in (change.before, change.after) if side is not None]
    if not all(isinstance(side, str) for side in sides):
        return False
    return change.setting in ("system prompt", "prompt template") or any(len(side) > LONG_TEXT for side in sides)


def _row(change: Change) -> h.Node:
    name = tinted("gray", formats.shorten(change.setting, 120))
    if _is_prose(change):
        return h.p[name], word_diff(change.before or "", change.after or "")
    if change.lever == "features" and change.setting in ("features", "tools"):
        return _names("added", "+", change.added, "green"), _names("removed", "−", change.removed, "red")
    return h.p[name, f"\N{EN SPACE}{value_text(change.before, 300)} → ", h.b[value_text(change.after, 300)]]


def _names(what: str, sign: str, names: list[str], colour: Colour) -> h.Node:
    shown = [badge(f"{sign} {name[:120]}", colour) for name in names[:SHOWN_NAMES]]
    more = len(names) > SHOWN_NAMES and f"and {len(names) - SHOWN_NAMES:,} more"
    return names and h.p[joined([tinted("gray", what), *shown, more], " ")]
