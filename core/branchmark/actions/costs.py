"""Knowing before a launch what it would take, and what it would give."""

from dataclasses import replace
from typing import Unpack

from branchmark.access.actor import Actor
from branchmark.actions.launch import Options, Origin, prepare_launch, with_stopping
from branchmark.errors import BadInput
from branchmark.execution import estimate as estimating
from branchmark.execution.access import access_to
from branchmark.execution.preflight import require_runnable
from branchmark.execution.trying import Tried, try_on
from branchmark.model.estimate import Estimate
from branchmark.model.spec import RunSpec
from branchmark.runs.hidden import visible_positions
from branchmark.store.tables.testsets import Version
from branchmark.testsets.versions import tests_at

TRIED_TESTS = 5


def estimate(actor: Actor, spec: RunSpec, *, runnable: bool = True, **options: Unpack[Options]) -> Estimate:
    """It refuses what a launch would, but for unscorable tests where `runnable` is False."""
    with actor.read() as session:
        prepared, parent = prepare_launch(session, actor, spec, with_hidden=False, **options)
        with_stopping(session, actor, [(prepared, parent)])
        if runnable:
            require_runnable(prepared)
        return estimating.estimate(session, prepared, parent, agent=actor.agent)


def try_tests(actor: Actor, spec: RunSpec, *, source: Origin = "clone") -> Tried:
    """New answers and verdicts for a few tests, spread over those of the run and never held out. It stores nothing."""
    actor.require_editor()
    if source == "rescore":
        raise BadInput("A re-score calls no endpoint, so there is nothing to try.")
    actor, spec = replace(actor, local=False), spec.model_copy(update={"reuse": False})
    with actor.read() as session:
        prepared, parent = prepare_launch(session, actor, spec, source=source)
        with_stopping(session, actor, [(prepared, parent)])  # refuses what a launch would
        snapshot = prepared.snapshot
        version = session.get_one(Version, snapshot.test_set.version_id)
        among = sorted(set(prepared.selected.positions).intersection(visible_positions(session, version)))
        chosen = sorted({among[len(among) * n // TRIED_TESTS] for n in range(TRIED_TESTS) if among})
        if not (tests := list(tests_at(session, version.id, chosen))):
            raise BadInput("There is no test to try: each is held out, or has no metric that applies.")
        access = access_to(session, actor.db, snapshot, local=False)
    return try_on(actor.db, snapshot, access, tests)
