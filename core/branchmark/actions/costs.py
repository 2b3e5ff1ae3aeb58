"""Knowing before a launch what it would take, and what it would give."""

from dataclasses import replace

from branchmark.access.actor import Actor
from branchmark.actions.launch import Origin, preview
from branchmark.actions.public import public
from branchmark.errors import BadInput
from branchmark.execution import estimate as estimating
from branchmark.execution.access import access_to, keyless_spec
from branchmark.execution.functions import NO_FUNCTIONS, Functions
from branchmark.execution.preflight import require_runnable
from branchmark.execution.queueing import prepare_child
from branchmark.execution.trying import Tried, try_on
from branchmark.model.estimate import Estimate
from branchmark.model.spec import RunSpec
from branchmark.runs.hidden import visible_positions
from branchmark.store.tables.testsets import Version
from branchmark.testsets.versions import tests_at

TRIED_TESTS = 5


@public()
def estimate(
    actor: Actor,
    spec: RunSpec,
    *,
    source: Origin = "clone",
    functions: Functions = NO_FUNCTIONS,
    version_id: str | None = None,
    remote: bool = False,
    runnable: bool = True,
) -> Estimate:
    """It refuses what a launch would, but for unscorable tests where `runnable` is False."""
    preview(actor, spec, source=source, functions=functions, version_id=version_id, remote=remote)
    with actor.read() as session:
        spec = keyless_spec(spec) if remote else spec
        prepared, parent = prepare_child(
            session, actor.workspace, spec, source, functions, version_id, agent=actor.agent, with_hidden=False
        )
        if runnable:
            require_runnable(prepared)
        return estimating.estimate(session, prepared, parent, agent=actor.agent)


def try_tests(actor: Actor, spec: RunSpec, *, source: Origin = "clone") -> Tried:
    """New answers and verdicts for a few tests, spread over those of the run and never held out. It stores nothing."""
    actor.require_editor()
    if source == "rescore":
        raise BadInput("A re-score calls no endpoint, so there is nothing to try.")
    actor, spec = replace(actor, local=False), spec.model_copy(update={"reuse": False})
    preview(actor, spec, source=source)  # refuses what a launch would
    with actor.read() as session:
        prepared, _ = prepare_child(session, actor.workspace, spec, source, NO_FUNCTIONS, agent=actor.agent)
        snapshot = prepared.snapshot.model_copy(update={"stop_early": None})
        version = session.get_one(Version, snapshot.test_set.version_id)
        among = sorted(set(prepared.selected.positions).intersection(visible_positions(session, version)))
        chosen = sorted({among[len(among) * n // TRIED_TESTS] for n in range(TRIED_TESTS) if among})
        if not (tests := list(tests_at(session, version.id, chosen))):
            raise BadInput("There is no test to try: each is held out, or has no metric that applies.")
        access = access_to(session, actor.db, snapshot, local=False)
    return try_on(actor.db, snapshot, access, tests)
