"""Whether a run can stop early, and on what. One whose delta could never be settled is refused before any call."""

from dataclasses import replace

from sqlmodel import Session

from branchmark.errors import BadInput
from branchmark.execution.preflight import Prepared
from branchmark.lineage.compare import Side, compare_evaluations
from branchmark.metrics.scoring import Scorer
from branchmark.model.gate import GateRules
from branchmark.model.run import SCORED, Source
from branchmark.model.scores import ANY_VARS, Vector
from branchmark.model.spec import Stopping
from branchmark.runs.hidden import hidden_tests
from branchmark.runs.results import load_vector
from branchmark.store.tables.runs import Evaluation, Run
from branchmark.testsets.versions import tests_at


def with_stopping(
    session: Session, prepared: Prepared, parent: Run | None, *, seed: int, race: bool, agent: bool
) -> Prepared:
    snapshot = prepared.snapshot
    if snapshot.rescored:
        raise BadInput("A re-score cannot stop early: its scores are not comparable with the original's.")
    if statistic := snapshot.metrics.aggregate:
        raise BadInput(f"A run that is scored by {statistic} cannot stop early, as that is no mean of its results.")
    unshared = 0 if race else _unshared_tests(session, prepared, parent, agent)
    return _with(prepared, Stopping(seed=seed, race=race, unshared=unshared))


def under_gate(prepared: Prepared, parent: Run | None, source: Source, gate: GateRules) -> Prepared:
    """A run stops only where that settles its gate. One that needs the whole score runs on."""
    if not (stopping := prepared.snapshot.stop_early) or parent is None:
        return prepared
    retried = source == "rerun" and parent.gate_failed  # it is held against its parent's baseline
    if not gate.asks_only_for_no_regression or (gate.against != parent.id if gate.against else retried):
        return _with(prepared, None)
    only_worse = stopping.unshared > 0  # the gate counts edited and dropped tests, which the drawn ones say nothing of
    return _with(prepared, stopping.model_copy(update={"only_worse": only_worse, "tolerance": gate.tolerance}))


def require_same_tests(variants: list[Prepared]) -> None:
    def design(variant: Prepared) -> object:
        snapshot = variant.snapshot
        scoring = snapshot.metrics, snapshot.helpers, snapshot.simulated_user
        return snapshot.test_set, variant.selected.positions, snapshot.repeats, scoring, variant.spec.stop_early

    if any(design(variant) != design(variants[0]) for variant in variants):
        raise BadInput("Runs can race only if all of them stop early, on the same tests, repeats and metrics.")


def _with(prepared: Prepared, stopping: Stopping | None) -> Prepared:
    return replace(prepared, snapshot=prepared.snapshot.model_copy(update={"stop_early": stopping}))


def _unshared_tests(session: Session, prepared: Prepared, parent: Run | None, agent: bool) -> int:
    """It asks the one comparison rule what it would say of the finished run."""
    if parent is None:
        raise BadInput("Stopping early needs a parent to compare with, or a grid whose variants race.")
    if parent.status not in SCORED:
        raise BadInput(f"Stopping early needs a parent with a score, and {parent.name!r} is {parent.status}.")
    snapshot = prepared.snapshot
    version_id, sends_vars = snapshot.test_set.version_id, snapshot.sends_vars
    hidden = hidden_tests(session, parent.workspace_id).positions(session, version_id) if agent else ()
    scorer, planned = Scorer(snapshot.metrics, snapshot.helpers, simulated_user=snapshot.simulated_user), Vector()
    for position, test in tests_at(session, version_id, prepared.selected.positions):
        if not (test.holdout or position in hidden):
            planned.keys.append(test.key)
            planned.vars_keys.append(test.vars_key if sends_vars else ANY_VARS)
            planned.scorings.append(scorer.scoring_key(test))
            planned.scored.append(1)
            planned.errors.append(0)
            planned.sums.append(0)
    before = Side(session.get_one(Evaluation, parent.id).snapshot, load_vector(session, parent.id))
    edge = compare_evaluations(before, Side(snapshot, planned))
    if not edge.comparable:
        raise BadInput(f"The run cannot stop early, as it is not comparable with its parent. {edge.reason}")
    return edge.dropped
