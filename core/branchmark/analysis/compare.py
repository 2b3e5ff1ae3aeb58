"""Two runs side by side: the delta, or why there is none and what to do about it."""

from typing import Literal

from sqlmodel import Session, col, select

from branchmark.analysis.audits import CorrectedDelta, corrected_change
from branchmark.analysis.sentence import sentence
from branchmark.errors import BadInput
from branchmark.lineage.paired import pair
from branchmark.metrics.versions import differ_only_by_version, same_metrics
from branchmark.model.base import Value
from branchmark.model.edge import Edge
from branchmark.model.run import ACTIVE, SCORED, Kind, Status
from branchmark.runs.edges import edge_between
from branchmark.runs.find import find_run
from branchmark.runs.results import load_vector
from branchmark.store.tables.runs import Evaluation, Revision, Run
from branchmark.store.tables.tracking import Registration

WayOut = Literal["shared_only", "rescore"]


class Compared(Value):
    """One of the two runs."""

    id: str
    name: str
    revision: int
    status: Status
    score: float | None
    cut_off: int = 0
    test_set_id: str | None
    metric: str | None
    """What the score measures. For an evaluation, None is the pass rate."""
    metrics: dict[str, float] = {}
    """A tracked run's secondary metrics."""


class Comparison(Edge):
    parent: Compared
    child: Compared
    kind: Kind
    sentence: str
    shared_only: bool = False
    """The test set, filter or sample differs, or the kind of run, and only the shared tests or rows were compared."""
    way_out: WayOut | None = None
    """What would make the runs comparable."""
    corrected: CorrectedDelta | None = None
    """Where people have audited both runs."""

    def __repr__(self) -> str:
        """As a notebook shows it."""
        corrected = f"\n{self.corrected.sentence}" if self.corrected else ""
        return f"{self.parent.name} → {self.child.name}: {self.label}\n{self.sentence}{corrected}"

    def __str__(self) -> str:
        return repr(self)


def compare(session: Session, parent: Run, child: Run, *, shared_only: bool, revision: int = 1) -> Comparison:
    """`revision` is a tracked parent's."""
    if (parent.id, revision) == (child.id, child.revision):
        raise BadInput(f"Both are {child.name!r}. Choose two different runs.")
    edge = edge_between(session, parent, child, revision=revision)
    way_out: WayOut | None = None
    narrowed = False
    if not edge.comparable and "evaluation" in (parent.kind, child.kind):
        loose = edge_between(session, parent, child, shared_only=True, revision=revision)
        if loose.comparable and not shared_only:
            way_out = "shared_only"
        elif shared_only:
            edge, narrowed = loose, loose.comparable
        if not loose.comparable and not loose.incomplete and (loose.outdated or _rescore_helps(session, parent, child)):
            way_out = "rescore"
    if edge.unscored:
        idle = parent if parent.score is None and (child.score is not None or child.status == "stopped") else child
        edge = edge.model_copy(update={"reason": f"{idle.name!r} has no score: its status is {idle.status}."})
    mixed = narrowed and parent.kind != child.kind
    kind = "tracked" if mixed else child.kind  # the delta is then in the statistic's own units
    words = sentence(edge, kind) if edge.comparable else f"Not comparable. {edge.reason}"
    if edge.evidence_note:
        words += f" {edge.evidence_note}"
    return Comparison(
        **dict(edge),
        parent=_compared(session, parent, revision),
        child=_compared(session, child, child.revision),
        kind=kind,
        sentence=f"Shared {'rows' if mixed else 'tests'} only: {words}" if narrowed else words,
        shared_only=narrowed,
        way_out=way_out,
        corrected=corrected_change(session, parent, child, edge),
    )


def baselines(session: Session, run: Run) -> list[tuple[str, Run]]:
    """What a run is usually held against, the default first: its parent, then what is in production for its task."""
    found = [("Parent", session.get_one(Run, run.parent_id))] if run.parent_id else []
    live = select(Run).join(Registration, col(Registration.run_id) == Run.id).where(Registration.stage == "production")
    live = live.where(Run.workspace_id == run.workspace_id, Run.kind == run.kind, Run.type == run.type)
    task = Run.test_set_id == run.test_set_id if run.kind == "evaluation" else Run.metric == run.metric
    live = live.where(task, Run.id != run.id).order_by(col(Run.group_key).is_distinct_from(run.group_key))
    if production := session.exec(live.limit(1)).first():
        found.append(("Production", production))
    return found


def find_compared(session: Session, workspace: str, parent: str | None, child: str) -> tuple[Run, Run]:
    """Without a `parent`, it is the child's default baseline."""
    run = find_run(session, workspace, child)
    if parent is not None:
        return find_run(session, workspace, parent), run
    for _, baseline in baselines(session, run):
        return baseline, run
    raise BadInput(f"{run.name!r} has no parent, and nothing like it is in production. Name a run to compare it with.")


def existing_rescore(session: Session, original: Run, like: Run) -> Run | None:
    """A re-score of the original with the other run's metrics, finished or about to be, so no judge is paid twice."""
    rescores = select(Run, Evaluation).join(Evaluation).where(Run.parent_id == original.id, Run.source == "rescore")
    rescores = rescores.where(Run.id != like.id, col(Run.status).in_([*ACTIVE, *SCORED]))
    wanted = session.get_one(Evaluation, like.id).snapshot
    for run, evaluation in session.exec(rescores.order_by(col(Run.status) != "succeeded", col(Run.created_at).desc())):
        # The original may have been resumed since, and have outputs that the re-score never saw.
        if same_metrics(evaluation.snapshot, wanted) and run.created_at >= (original.started_at or run.created_at):
            return run
    return None


def outdated_run(session: Session, parent: Run, child: Run) -> tuple[Run, Run] | None:
    """The older and the newer of two scored evaluations whose metrics differ only by their versions."""
    if parent.kind == child.kind == "evaluation" and parent.status in SCORED and child.status in SCORED:
        snapshots = {run.id: session.get_one(Evaluation, run.id).snapshot for run in (parent, child)}
        for older, newer in ((parent, child), (child, parent)):
            if differ_only_by_version(snapshots[older.id], snapshots[newer.id]):
                return older, newer
    return None


def scored_alike(session: Session, parent: Run, child: Run) -> tuple[Run, Run]:
    """The two runs, with an outdated one's finished re-score in its place."""
    if outdated := outdated_run(session, parent, child):
        rescore = existing_rescore(session, *outdated)
        if rescore and rescore.status in SCORED:
            return (rescore, child) if outdated[0] is parent else (parent, rescore)
    return parent, child


def _rescore_helps(session: Session, parent: Run, child: Run) -> bool:
    """Not where one is the other's re-score already: that would only make the same run again."""
    if any(run.source == "rescore" and run.parent_id == other.id for run, other in ((parent, child), (child, parent))):
        return False
    before, after = load_vector(session, parent.id), load_vector(session, child.id)
    return bool(before and after and pair(before, after))


def _compared(session: Session, run: Run, revision: int) -> Compared:
    stored = session.get(Revision, (run.id, revision)) if run.kind == "tracked" else None
    then = stored.experiment if stored and revision != run.revision else run
    metrics = stored.experiment.metrics if stored else {}
    own = {"revision": revision, "score": then.score, "metric": then.metric, "metrics": metrics}
    return Compared.model_validate(run, from_attributes=True).model_copy(update=own)
