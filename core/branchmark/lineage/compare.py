"""Whether two runs are comparable, and by how much the child is better."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from branchmark.formats import count
from branchmark.lineage import labels
from branchmark.lineage.direction import direction_of, has_wrong_sign
from branchmark.lineage.evidence import Tables, only_seeds, tracked_evidence
from branchmark.lineage.levers import Executed, Settings, label_of, levers_of
from branchmark.lineage.paired import ROUNDING, pair, paired_delta, tone_of
from branchmark.lineage.settings import Change, value_text
from branchmark.metrics.versions import differ_only_by_version, older_kinds, same_metrics
from branchmark.model.edge import Edge
from branchmark.model.experiment import Experiment
from branchmark.model.reliability import tries_of
from branchmark.model.scores import Vector
from branchmark.model.spec import Snapshot


@dataclass(frozen=True)
class Side:
    """One of the two evaluations in a comparison. `vector` is None while the run has no score."""

    snapshot: Snapshot
    vector: Vector | None
    models: Sequence[str] = ()
    stopped: bool = False  # early, so `vector` holds only the tests that settled it, which is no basis for a child

    @property
    def executed(self) -> Executed:
        return Executed(self.snapshot, self.models)

    @cached_property
    def settings(self) -> Settings:
        return Settings(self.executed)


class Tracked:
    """One of the two tracked runs in a comparison."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.settings = experiment, Settings(experiment)


def compare_tracked(before: Tracked, after: Tracked, tables: Tables | None = None) -> Edge:
    """`tables` loads the two runs' predictions, which are read only where both have some."""
    parent, child, changes = before.experiment, after.experiment, after.settings.changes_from(before.settings)
    if reason := _tracked_mismatch(parent, child, changes):
        return _edge(changes, reason=reason)
    if parent.score is None or child.score is None:
        return _unscored(changes, child=child.score is None)
    gain = child.score - parent.score if direction_of(child) == "higher" else parent.score - child.score
    if not math.isfinite(gain):
        return _edge(changes, reason="The scores are too far apart to subtract.")
    delta = 0.0 if math.isclose(parent.score, child.score, rel_tol=ROUNDING) else gain
    outcome = {"comparable": True, "delta": delta, "tone": tone_of(delta)}
    return _edge(changes, **outcome | tracked_evidence(parent, child, delta, tables))


def compare_unfinished(changes: list[Change], *, child: bool) -> Edge:
    """For tracked runs of which one, the `child` or else the parent, has not succeeded."""
    edge = _unscored(changes, child=child)
    return edge if changes else edge.model_copy(update={"label": "no change logged"})


def compare_evaluations(parent: Side, child: Side, *, shared_only: bool = False) -> Edge:
    """`shared_only` compares the shared tests even where the test set, filter or sample differs."""
    changes = child.settings.changes_from(parent.settings)
    if reason := None if shared_only else _design_mismatch(parent.snapshot, child.snapshot, changes):
        return _edge(changes, reason=reason)
    before, after = None if parent.stopped else parent.vector, child.vector
    if before is None or after is None:
        return _unscored(changes, child=after is None)
    pairs = pair(before, after)
    sizes = {"new": len(after) - len(pairs), "dropped": 0 if child.stopped else len(before) - len(pairs)}
    if not pairs:
        return _edge(changes, reason="The runs share no test: ids, inputs, expected answers or checks differ.", **sizes)
    scorings = zip(pairs.both(before.scorings, after.scorings), pairs.both(before.scored, after.scored), strict=True)
    mismatched = sum(old != new and all(scored) for (old, new), scored in scorings)
    if mismatched and (reason := _version_mismatch(parent.snapshot, child.snapshot)):
        return _edge(changes, reason=reason, outdated=True, **sizes)
    if reason := _scoring_mismatch(parent, child, mismatched):
        return _edge(changes, reason=reason, **sizes)
    if statistic := child.snapshot.metrics.statistic:
        from branchmark.lineage.answers import shared_answers, statistic_edge  # NumPy

        return _edge(changes, **statistic_edge(statistic, lambda: shared_answers(before, after, pairs)), **sizes)
    outcomes = Counter(pairs.outcomes(before, after))
    delta = paired_delta(outcomes, tries_of(child.snapshot.metrics.aggregate))
    if child.stopped and delta.comparable:
        from branchmark.lineage.sequential import stopped_edge

        delta = stopped_edge(delta, outcomes)
    return _edge(changes, **delta.model_dump(exclude_unset=True), **sizes)


def _tracked_mismatch(parent: Experiment, child: Experiment, changes: list[Change]) -> str | None:
    before, after = parent.settings, child.settings
    must_match = [
        ("type of experiment", parent.type, child.type),
        ("target", before.target, after.target),
        ("metric", parent.metric, child.metric),
        *([("forecast's data", before.data, after.data)] if child.type == "forecast" else []),
    ]
    for what, old, new in must_match:
        if old != new:
            return f"The {what} differs ({value_text(old, 60)} → {value_text(new, 60)})."
    if design := [change for change in changes if change.lever == "split"]:
        return f"The selection design differs ({labels.listed(design)})."
    if child.metric is None:
        return "The runs name no metric."
    if turned := next(filter(has_wrong_sign, (child, parent)), None):
        return f"{turned.metric} cannot be {turned.score:g}. Log it with the other sign, or with a direction."
    if direction_of(parent) is None or direction_of(child) is None:
        return f"It is not known whether a higher or lower {child.metric} is better. Log both runs with a direction."
    if direction_of(parent) != direction_of(child):
        return f"The runs disagree on whether a higher or lower {child.metric} is better."
    return None


def _design_mismatch(parent: Snapshot, child: Snapshot, changes: list[Change]) -> str | None:
    if parent.test_set.id != child.test_set.id:
        return f"The test set differs ({parent.test_set.name} → {child.test_set.name})."
    if design := [change for change in changes if change.lever == "split"]:
        return f"The selection of tests differs ({labels.listed(design)})."
    return None


def _version_mismatch(parent: Snapshot, child: Snapshot) -> str | None:
    for which, older, newer in (("The parent", parent, child), ("This run", child, parent)):
        if differ_only_by_version(older, newer):
            kinds = ", ".join(older_kinds(older.metrics, newer.metrics))
            return f"{which} was scored by an older version of {kinds}. Comparing them scores its outputs again."
    return None


def _scoring_mismatch(parent: Side, child: Side, mismatched: int) -> str | None:
    if (old := parent.snapshot.metrics).aggregate != (new := child.snapshot.metrics).aggregate:
        return f"The score differs ({old.score_by or 'pass rate'} → {new.score_by or 'pass rate'})."
    if (parent.snapshot.metrics.score_by is None) != (child.snapshot.metrics.score_by is None):
        return "One score is a pass rate, and the other the mean of a graded metric."
    if mismatched and same_metrics(parent.snapshot, child.snapshot):
        return (
            f"The metrics that apply, or the variables that they read, differ for {count(mismatched, 'shared test')}."
        )
    return f"The metrics differ for {count(mismatched, 'shared test')}." if mismatched else None


def _unscored(changes: list[Change], *, child: bool) -> Edge:
    return _edge(changes, reason=f"{'This run' if child else 'The parent'} has no score.", unscored=True)


def _edge(changes: list[Change], **outcome: Any) -> Edge:
    if outcome.get("comparable") and only_seeds(changes):
        outcome |= {"seed_only": True, "within_noise": True}
    return Edge(levers=levers_of(changes), label=label_of(changes), **outcome)
