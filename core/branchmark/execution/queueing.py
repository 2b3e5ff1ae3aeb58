"""From a run spec with a parent to a queued run."""

from dataclasses import replace
from typing import Any

from sqlalchemy import bindparam
from sqlmodel import Session, col

from branchmark.errors import BadInput
from branchmark.execution.access import endpoints_called
from branchmark.execution.budget import require_prices
from branchmark.execution.functions import NO_FUNCTIONS, Functions
from branchmark.execution.inherit import OWN, as_of_today, inherit
from branchmark.execution.preflight import Prepared, prepare, prepare_rescore, require_runnable
from branchmark.execution.reuse import reuse_of, why_not
from branchmark.lineage.levers import evaluation_changes
from branchmark.lineage.settings import Change
from branchmark.model.run import ACTIVE, Source
from branchmark.model.spec import GIT_COMMIT, RunSpec, Snapshot
from branchmark.runs.create import add_evaluation, copy_rows, free_run_name
from branchmark.runs.find import find_evaluation, tags_still_held
from branchmark.runs.hidden import hidden_tests
from branchmark.runs.results import load_positions
from branchmark.store.tables.runs import Evaluation, ResultRow, Run
from branchmark.store.tables.testsets import Version

SCORING_FIELDS = {"metrics", "metrics_source", "behavior_metrics", "score_by", "helpers", "skip_unscorable"}
NAMED_CHANGES, NAMED_WIDTH = 2, 40
_RESCORE_MAY_CHANGE = {*SCORING_FIELDS, *OWN, "concurrency"}


def with_parent(session: Session, workspace: str, given: RunSpec) -> tuple[RunSpec, Run | None]:
    """The whole spec, and its parent."""
    if not given.parent:
        return inherit(given, None), None
    parent = find_evaluation(session, workspace, given.parent, tests=given.tests)
    past = session.get_one(Evaluation, parent.id)
    spec = inherit(given, as_of_today(session, past.spec, past.snapshot))
    return spec.model_copy(update={"parent": parent.id}), parent


def prepare_child(
    session: Session,
    workspace: str,
    given: RunSpec,
    source: Source,
    functions: Functions,
    version_id: str | None = None,
    *,
    agent: bool = False,
    with_hidden: bool = True,
) -> tuple[Prepared, Run | None]:
    """An `agent`'s run also executes the tests that are hidden from it, unless `with_hidden` is False."""
    spec, parent = with_parent(session, workspace, given)
    if parent:
        past = session.get_one(Evaluation, parent.id).snapshot
        if source == "rerun" and "tags" not in given.model_fields_set:
            spec = spec.model_copy(update={"tags": tags_still_held(session, parent)})
        if source == "rescore":
            if parent.status in ACTIVE:
                raise BadInput(f"{parent.name!r} is {parent.status}. Re-score it when it has ended.")
            if others := given.model_fields_set - _RESCORE_MAY_CHANGE:
                raise BadInput(f"A re-score keeps the outputs, so it cannot change {min(others)}.")
            positions = load_positions(session, parent.id)
            return _with_savings(
                session, prepare_rescore(session, workspace, spec, past, positions, functions), parent
            ), parent
        if past.function and not (functions.endpoint or spec.endpoint or spec.column):
            raise BadInput(
                f"The parent called the Python function {past.function.name}(). "
                "Run its child from Python, or choose an endpoint."
            )
    prepared = prepare(session, workspace, spec, functions, version_id, agent=agent)
    if agent and with_hidden:
        whole = with_hidden_tests(session, workspace, prepared)
        # A hidden test's own check may rule reuse out, and the refusal would tell of it.
        prepared = prepared if spec.reuse and why_not(session, whole, parent) else whole
    if (spec.filter, spec.sample) != (given.filter, given.sample):
        prepared = replace(prepared, snapshot=prepared.snapshot.model_copy(update={"narrowed_by_parent": True}))
    return _with_savings(session, prepared, parent), parent


def _with_savings(session: Session, prepared: Prepared, parent: Run | None) -> Prepared:
    """With what it takes from its parent, and its budget."""
    changes = {"reuse": reuse_of(session, prepared, parent), "max_cost": prepared.spec.max_cost}
    snapshot = prepared.snapshot.model_copy(update=changes)
    if snapshot.max_cost:
        require_prices(snapshot, endpoints_called(snapshot))
    return replace(prepared, snapshot=snapshot)


def add_queued(
    session: Session, workspace: str, prepared: Prepared, parent: Run | None, source: Source, **fields: Any
) -> Run:
    spec, snapshot, selected = prepared.spec, prepared.snapshot, prepared.selected
    if session.get(Version, snapshot.test_set.version_id) is None:
        raise BadInput(f"The test set {snapshot.test_set.name!r} has just been deleted.")
    parent = session.get(Run, parent.id) if parent else None  # one deleted meanwhile leaves a root
    tests = len(selected.positions) - selected.held_out
    if parent and parent.gate_failed and source in ("rerun", "rescore"):  # another try, which has passed no gate yet
        fields["gate_failed"] = True
    run = add_evaluation(
        session,
        spec,
        snapshot,
        selected.positions,
        parent,
        source,
        workspace_id=workspace,
        name=spec.name or _default_name(session, workspace, snapshot, parent, source),
        tests=tests,
        total=tests * snapshot.repeats,
        **fields,
    )
    if snapshot.rescored:
        if parent is None:
            raise BadInput("The run to re-score has just been deleted.")
        _copy_outputs(session, parent, run, set(selected.positions))
    return run


def _copy_outputs(session: Session, original: Run, run: Run, positions: set[int]) -> None:
    unscored: dict[str, Any] = {"verdict": None, "score": None, "error": None, "metrics": []}
    unjudged = {"judge_input_tokens": 0, "judge_output_tokens": 0, "judge_cost": None}
    left_out = [position for position in load_positions(session, original.id) if position not in positions]
    kept = col(ResultRow.position).not_in(bindparam("left_out", left_out, expanding=True, literal_execute=True))
    copy_rows(session, ResultRow, original, run, col(ResultRow.output).is_not(None), kept, **unscored, **unjudged)


def _default_name(session: Session, workspace: str, snapshot: Snapshot, parent: Run | None, source: Source) -> str:
    if parent and source in ("rerun", "rescore"):
        stem = parent.name.partition(" (re-")[0]
        return free_run_name(session, workspace, stem, "re-run" if source == "rerun" else "re-scored")
    about = f"{snapshot.test_set.name} · {snapshot.model or snapshot.answered_by}"
    if parent and (changes := evaluation_changes(session.get_one(Evaluation, parent.id).snapshot, snapshot)):
        chosen = [change for change in changes if change.setting != GIT_COMMIT] or changes
        about = ", ".join(map(_in_a_name, chosen[:NAMED_CHANGES]))
    return free_run_name(session, workspace, "".join(filter(str.isprintable, " ".join(about.split()))))


def _in_a_name(change: Change) -> str:
    setting, value = change.setting, change.after
    if setting == "test set version":
        return f"tests v{value}"
    brief = isinstance(value, str | int | float) and len(str(value)) <= NAMED_WIDTH and "prompt" not in setting
    return f"no {setting}" if value is None else f"{setting} {value}" if brief else f"new {setting}"


def with_hidden_tests(session: Session, workspace: str, visible: Prepared) -> Prepared:
    """Adds the hidden tests, for the held-out score, where all of them can run and the agent could tell no difference.

    Otherwise it adds none: a score over those that happen to fit would pass for the whole held-out score.
    """
    version_id = visible.snapshot.test_set.version_id
    hidden = hidden_tests(session, workspace).positions(session, version_id)
    if not hidden:
        return visible
    try:
        whole = prepare(session, workspace, visible.spec, NO_FUNCTIONS, version_id)
        require_runnable(whole)
    except BadInput:
        return visible
    same_tests = [at for at in whole.selected.positions if at not in hidden] == list(visible.selected.positions)
    return whole if same_tests and whole.snapshot == visible.snapshot else visible
