"""Keeping each run's edge and group in step with what is stored, so that the tree reads one table."""

from sqlmodel import Session, col, select

from branchmark.errors import BadInput, NotFound
from branchmark.lineage.compare import Side, Tracked, compare_evaluations, compare_tracked, compare_unfinished
from branchmark.lineage.evidence import row_evidence
from branchmark.lineage.groups import evaluation_group, sent_variables, tracked_group
from branchmark.lineage.levers import COPY, Executed, changes_of
from branchmark.lineage.settings import Change
from branchmark.model.edge import Edge
from branchmark.model.experiment import Experiment
from branchmark.model.run import SCORED
from branchmark.runs.predictions import load_predictions
from branchmark.runs.results import load_vector
from branchmark.store.named import stored_model_name
from branchmark.store.tables.runs import Evaluation, Revision, Run
from branchmark.store.tables.tracking import Registration

MIXED_KINDS = Edge(label="another kind of run", reason="One run is an evaluation, and the other a tracked experiment.")


def refresh_edges(session: Session, run: Run) -> None:
    """Call after any change of a run's status, score, revision or parent."""
    session.flush()
    own = _side(session, run)
    start_edges(session, run, own, session.get(Run, run.parent_id) if run.parent_id else None)
    session.add(run)
    for child in session.exec(select(Run).where(Run.parent_id == run.id)).all():
        origin = own if child.parent_revision == run.revision else _side(session, run, child.parent_revision)
        _tie(session, child, _side(session, child), run, origin)
    session.flush()


def start_edges(
    session: Session, run: Run, own: Side | Tracked, parent: Run | None, before: Tracked | None = None
) -> None:
    """All that a run without children needs. It writes nothing, and given the parent's side, reads only predictions."""
    run.settings_key = own.settings.key
    if isinstance(own, Side):
        run.group_key, run.vars_key = evaluation_group(own), sent_variables(own)
    else:
        run.group_key = tracked_group(own)
    if parent:
        _tie(session, run, own, parent, before or _side(session, parent, run.parent_revision))
    else:
        run.edge = None


def edge_between(
    session: Session, parent: Run, child: Run, *, shared_only: bool = False, revision: int | None = None
) -> Edge:
    """Between any two runs. By default, a run's own child is held against the `revision` that it came from."""
    revision = revision or _revision_for(parent, child)
    if child.edge and child.parent_id == parent.id and revision == child.parent_revision and not shared_only:
        return child.edge
    return _edge(session, parent, _side(session, parent, revision), child, _side(session, child), revision, shared_only)


def changes_between(session: Session, parent: Run, child: Run, revision: int | None = None) -> list[Change]:
    if parent.kind != child.kind:
        return []
    revision = revision or _revision_for(parent, child)
    changes = changes_of(settings_of(session, parent, revision), settings_of(session, child))
    return _logged(changes, parent, child, revision) if child.kind == "tracked" else changes


def settings_of(session: Session, run: Run, revision: int | None = None) -> Executed | Experiment:
    stored = _stored(session, run, revision, scores=False)
    return stored.executed if isinstance(stored, Side) else stored


def baseline_revision(session: Session, baseline: Run, child: Run, ref: str | None) -> int:
    """The revision that `child` is held against, where the user named the baseline by `ref`.

    A run in production stands for the revision that was registered, whatever was logged under its key since. Only
    its own children, unless they ask for `production`, stay with the revision that they came from.
    """
    word, _, model = (ref or "").partition(":")
    if word != "production" and (tied := _revision_for(baseline, child)):
        return tied
    live = select(Registration.run_revision).where(
        Registration.run_id == baseline.id, Registration.stage == "production"
    )
    if word == "production" and model:
        live = live.where(Registration.model == stored_model_name(session, baseline.workspace_id, model))
    return session.exec(live.order_by(col(Registration.run_revision).desc())).first() or baseline.revision


def _revision_for(parent: Run, child: Run) -> int | None:
    return child.parent_revision if child.parent_id == parent.id else None


def _tie(session: Session, child: Run, after: Side | Tracked, parent: Run, before: Side | Tracked) -> None:
    child.edge = _edge(session, parent, before, child, after, child.parent_revision)
    earlier = isinstance(before, Tracked) and child.parent_revision != parent.revision
    child.parent_settings_key = before.settings.key if earlier else parent.settings_key
    if parent.kind == child.kind == "evaluation" and not child.edge.levers:  # though only one may know its git commit
        child.settings_key = parent.settings_key


def _edge(
    session: Session,
    parent: Run,
    before: Side | Tracked,
    child: Run,
    after: Side | Tracked,
    revision: int | None,
    shared_only: bool = False,
) -> Edge:
    if isinstance(before, Side) and isinstance(after, Side):
        edge = compare_evaluations(before, after, shared_only=shared_only)
    elif isinstance(before, Tracked) and isinstance(after, Tracked):
        if _unfinished(child) or _unfinished(parent, revision):
            changes = _logged(after.settings.changes_from(before.settings), parent, child, revision)
            edge = compare_unfinished(changes, child=_unfinished(child))
        else:
            sides = (parent.id, revision or parent.revision), (child.id, child.revision)
            edge = compare_tracked(before, after, lambda: [load_predictions(session, *side) for side in sides])
    else:
        return _shared_rows_edge(session, parent, child, revision) if shared_only else MIXED_KINDS
    if child.source == "replicate" and child.parent_id == parent.id and not edge.levers:
        edge = edge.model_copy(update={"label": COPY})
    return edge if revision in (None, parent.revision) else edge.model_copy(update={"parent_changed": True})


def _shared_rows_edge(session: Session, parent: Run, child: Run, revision: int | None) -> Edge:
    """Between an evaluation and a tracked run, where both predicted some rows."""
    from branchmark.runs.rows import shared_rows  # NumPy

    try:
        if (rows := shared_rows(session, parent, child, revision or parent.revision)) is None:
            return MIXED_KINDS
        found = row_evidence(rows.statistic, rows.paired) | {"new": rows.new, "dropped": rows.dropped}
    except BadInput as error:
        return MIXED_KINDS.model_copy(update={"reason": f"{MIXED_KINDS.reason} {error}"})
    return Edge(label=f"{MIXED_KINDS.label}, by {rows.metric}", **found)


def _unfinished(run: Run, revision: int | None = None) -> bool:
    return run.status not in SCORED and revision in (None, run.revision)


def _logged(changes: list[Change], parent: Run, child: Run, revision: int | None) -> list[Change]:
    """A script that has not finished may not have reached the line that logs a setting, so a lack is no change."""
    if _unfinished(parent, revision):
        changes = [change for change in changes if change.before is not None]
    return [change for change in changes if change.after is not None] if _unfinished(child) else changes


def _side(session: Session, run: Run, revision: int | None = None) -> Side | Tracked:
    stored = _stored(session, run, revision, scores=True)
    return stored if isinstance(stored, Side) else Tracked(stored)


def _stored(session: Session, run: Run, revision: int | None, *, scores: bool) -> Side | Experiment:
    scored = scores and run.status in SCORED
    if run.kind == "tracked":
        number = revision or run.revision
        if stored := session.get(Revision, (run.id, number)):
            earlier = number != run.revision
            return stored.experiment if scored or earlier else stored.experiment.model_copy(update={"score": None})
    elif evaluation := session.get(Evaluation, run.id):
        stopped = run.status == "stopped"
        vector = load_vector(session, run.id) if scored or (scores and stopped) else None
        models = evaluation.summary.models if evaluation.summary else []
        return Side(evaluation.snapshot, vector or None, models, stopped)
    raise NotFound(f"The run {run.name!r} has been deleted.")
