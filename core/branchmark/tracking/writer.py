"""Storing logged experiments: new runs, revisions, and the lineage that they name."""

from base64 import b64decode
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sqlmodel import Session, col, select

from branchmark.errors import BadInput, NotFound
from branchmark.lineage.compare import Tracked
from branchmark.lineage.direction import direction_of, split_of
from branchmark.lineage.levers import Settings
from branchmark.model.base import new_id, now
from branchmark.model.experiment import Experiment
from branchmark.model.logged import Logged
from branchmark.model.run import Source
from branchmark.runs.create import attach, set_origin
from branchmark.runs.curves import store_curves
from branchmark.runs.edges import baseline_revision, refresh_edges, start_edges
from branchmark.runs.find import find_run
from branchmark.runs.predictions import store_predictions
from branchmark.store.bulk import NewRows
from branchmark.store.tables.runs import Revision, Run
from branchmark.tracking.plan_files import PlanFiles
from branchmark.tracking.plans import parent_of, refuse_foreign

Outcome = Literal["created", "updated", "revised", "unchanged"]
LocatedEntry = tuple[str, Logged]

SILENCE = timedelta(days=1)
_KEYS_PER_QUERY = 500
_BATCH = 1000
_UNFINISHED = ("running", "interrupted")
_EVIDENCE = ("folds", "predicted")
_SECONDARY = ("metrics", "holdout_score", "notes", *_EVIDENCE)


@dataclass(frozen=True)
class Receipt:
    key: str
    id: str
    outcome: Outcome
    revision: int
    notes: tuple[str, ...] = ()
    """What was wrong with its folds or predictions. The run was logged all the same."""


class ExperimentWriter:
    """Logs experiments in one transaction. A running run counts as dead after `silence` without a new log."""

    def __init__(
        self,
        session: Session,
        workspace: str,
        plans: PlanFiles,
        *,
        by: str,
        step_id: str | None = None,
        agent: bool = False,
        silence: timedelta = SILENCE,
    ) -> None:
        self._session, self._workspace, self._plans = session, workspace, plans
        self._by, self._step_id, self._agent, self._silence = by, step_id, agent, silence
        self.ids: dict[str, str] = {}  # by key, of new runs that have an id on another machine
        self._runs: dict[str, Run] = {}
        self._revisions: dict[str, list[Revision]] = defaultdict(list)
        self._without_edges: list[tuple[Run, Experiment, Run | None]] = []  # new runs, each with its parent
        self._parent_keys: set[str | None] = set()
        self._origins: dict[tuple[str, int | None], Tracked] = {}  # by a parent's id and revision
        self._new_runs, self._new_revisions = NewRows(Run), NewRows(Revision)
        self._in_session: set[str] = set()  # the keys whose rows the session knows, and so can change

    def log(self, entries: Mapping[str, Logged], on_progress: Callable[[int], object]) -> list[Receipt]:
        """`entries` are keyed by their place, such as a file's line, for errors. The receipts are in the same order."""
        self._load(list({key for entry in entries.values() for key in (entry.key, entry.parent) if key}))
        self._parent_keys = {entry.parent for entry in entries.values()}
        replayed, receipts = self._replayed(entries), {}
        for place, entry in self._parents_first(entries):
            try:
                outcome = "unchanged" if place in replayed else self._store(entry)
            except BadInput as error:
                raise BadInput(f"{place}: {error}") from None
            run = self._runs[entry.key]
            receipts[place] = Receipt(entry.key, run.id, outcome, run.revision, _notes(run, entry))
            if len(receipts) % _BATCH == 0:
                self._save()
                on_progress(len(receipts))
        self._save()
        return [receipts[place] for place in entries]

    def _load(self, keys: list[str]) -> None:
        for key in keys:
            self._revisions.pop(key, None)
        query = select(Run, Revision).join(Revision).where(Run.workspace_id == self._workspace)
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            some = query.where(col(Run.key).in_(keys[start : start + _KEYS_PER_QUERY])).order_by(col(Revision.number))
            for run, revision in self._session.exec(some):
                self._runs[str(run.key)] = run
                self._in_session.add(str(run.key))
                self._revisions[str(run.key)].append(revision)

    def _replayed(self, entries: Mapping[str, Logged]) -> set[str]:
        """The places of entries that are stored as earlier revisions, so that logging a file again adds nothing."""
        histories: dict[str, list[LocatedEntry]] = defaultdict(list)
        for place, entry in entries.items():
            if entry.key in self._runs:
                histories[entry.key].append((place, entry))
        replayed: set[str] = set()
        for key, history in histories.items():
            if len(history) == 1:
                continue
            stored = [identity(revision.experiment) for revision in self._revisions[key]]
            known, reached = set(stored), 0
            for index, (_, entry) in enumerate(history):
                own = identity(entry.experiment)
                if own == stored[-1] and entry.status == self._runs[key].status:
                    reached = index
                elif entry.status == "succeeded" and own not in known:
                    break
            replayed.update(place for place, _ in history[:reached])
        return replayed

    def _parents_first(self, entries: Mapping[str, Logged]) -> Iterator[LocatedEntry]:
        """In the given order, except that a run waits for a parent that comes later."""
        keys = {entry.key for entry in entries.values()}
        waiting: dict[str, list[LocatedEntry]] = defaultdict(list)
        held: set[str] = set()
        for first in entries.items():
            ready = deque([first])
            while ready:
                place, entry = located = ready.popleft()
                if entry.parent in keys and entry.parent not in self._runs:
                    held.add(entry.key)
                    waiting[entry.parent].append(located)
                elif entry.key in held and entry.key not in self._runs and not entry.parent:
                    waiting[entry.key].append(located)
                else:
                    yield located
                    ready.extend(waiting.pop(entry.key, ()))
        for (place, entry), *_ in waiting.values():
            raise BadInput(f"{place}: the parents of {entry.key!r} form a cycle.")

    def _store(self, entry: Logged) -> Outcome:
        if entry.key not in self._runs:
            self._create(entry)
            self._keep_curves(self._runs[entry.key], entry)
            return "created"
        self._start_edges()  # while their parents are as they were
        run = self._changeable(entry.key)
        if self._agent and run.step_id != self._step_id:
            raise BadInput(f"The key {entry.key!r} is taken by a run from outside this step. Choose another.")
        adopted = self._complete_lineage(run, entry)
        outcome = self._update(run, entry)
        extended = self._keep_curves(run, entry)
        return "updated" if (adopted or extended) and outcome == "unchanged" else outcome

    def _changeable(self, key: str) -> Run:
        if key not in self._in_session:
            self._save()
            self._load([key])
        return self._runs[key]

    def _keep_curves(self, run: Run, entry: Logged) -> bool:
        """Not where the run kept an earlier result, which they do not belong to."""
        if not entry.curves or run.status != entry.status:
            return False
        self._save()
        return store_curves(self._session, run.id, run.revision, entry.curves)

    def _create(self, entry: Logged) -> None:
        run = self._new_runs.add(
            id=self.ids.get(entry.key) or new_id(),
            workspace_id=self._workspace,
            kind="tracked",
            type=entry.type,
            status=entry.status,
            name=entry.key,
            key=entry.key,
            created_by=self._by,
            created_at=entry.started_at or now(),
            step_id=self._step_id,
            sweep_id=entry.sweep,
        )
        parent, source = self._lineage(run, entry)
        experiment = entry.experiment
        self._copy_to_run(run, entry, experiment)
        set_origin(run, parent, source)
        if parent and not entry.plan and (entry.parent or "").startswith("production"):
            run.parent_revision = baseline_revision(self._session, parent, run, entry.parent)
        self._runs[entry.key] = run
        self._add_revision(run, experiment)
        if entry.predicted:  # its edge needs them stored, and they need the run
            run = self._changeable(entry.key)
            self._keep_predictions(run, entry)
        self._without_edges.append((run, experiment, parent))
        if entry.predicted or entry.folds:  # its receipt may quote its edge
            self._start_edges()

    def _start_edges(self) -> None:
        """For many runs at a time, and a stage at a time, which takes a quarter less CPU time than run by run."""
        waiting, self._without_edges = self._without_edges, []
        sides = [Tracked(experiment) for _, experiment, _ in waiting]
        for (run, _, parent), side in zip(waiting, sides, strict=True):
            origin = self._origin(parent, run.parent_revision) if parent else None
            start_edges(self._session, run, side, parent, origin)
            if run.key in self._parent_keys:
                self._origins[run.id, run.revision] = side

    def _origin(self, parent: Run, revision: int | None) -> Tracked | None:
        """Kept, so that a parent's settings are read once. None where only the database has them."""
        known = self._revisions.get(parent.key or "", ())
        if (experiment := next((one.experiment for one in reversed(known) if one.number == revision), None)) is None:
            return None
        side = self._origins.get((parent.id, revision))
        if not side or side.experiment is not experiment:
            side = self._origins[parent.id, revision] = Tracked(experiment)
        return side

    def _update(self, run: Run, entry: Logged) -> Outcome:
        # A finished run keeps its result while its script runs again: the new result may well be the same.
        if entry.status == "running" and run.status == "succeeded":
            return "unchanged"
        current, experiment = self._revisions[entry.key][-1], entry.experiment
        stored = current.experiment
        alike = identity(stored) == identity(experiment)
        if run.status not in _UNFINISHED and not alike:
            outcome: Outcome = "revised"
            run.revision, run.started_at, run.finished_at = run.revision + 1, None, None
            self._add_revision(run, experiment)
            self._in_session.remove(entry.key)
        else:
            # Secondary and held-out scores make no new revision, and leaving one out does not erase it.
            kept: dict[str, object] = {"metrics": stored.metrics | experiment.metrics}
            secondary = kept | {"holdout_score": stored.holdout_score} if experiment.holdout_score is None else kept
            if alike:  # nor do folds and predictions
                secondary |= {name: getattr(experiment, name) or getattr(stored, name) for name in _EVIDENCE}
            experiment = experiment.model_copy(update=secondary)
            same = all(getattr(experiment, name) == getattr(stored, name) for name in _SECONDARY)
            if same and alike and run.status == entry.status:
                if run.alive_until:
                    run.alive_until = now() + self._silence
                return "unchanged"
            outcome, current.experiment = "updated", experiment
        self._copy_to_run(run, entry, experiment)
        self._keep_predictions(run, entry)
        self._save()
        refresh_edges(self._session, run)
        return outcome

    def _keep_predictions(self, run: Run, entry: Logged) -> None:
        if entry.predicted and entry.packed_predictions:
            self._save()
            store_predictions(self._session, run, b64decode(entry.packed_predictions))

    def _add_revision(self, run: Run, experiment: Experiment) -> None:
        revision = self._new_revisions.add(run_id=run.id, number=run.revision, experiment=experiment)
        self._revisions[str(run.key)].append(revision)

    def _save(self) -> None:
        """New rows are written in batches, and before anything that reads them. Runs precede their revisions."""
        self._start_edges()
        self._session.flush()
        self._new_runs.insert(self._session)
        self._new_revisions.insert(self._session)

    def _copy_to_run(self, run: Run, entry: Logged, experiment: Experiment) -> None:
        running = entry.status == "running"
        still_running = running and run.status == "running"
        ended = run.finished_at if run.status == entry.status else None
        if run.name == run.key and entry.name:  # a name that someone gave since stays
            run.name = entry.name
        run.tags = list(dict.fromkeys([*run.tags, *entry.tags]))
        run.type, run.split = experiment.type, split_of(experiment.type)
        run.metric, run.direction = experiment.metric, direction_of(experiment)
        run.score, run.holdout_score = experiment.score, experiment.holdout_score
        run.external_url = entry.url or run.external_url
        run.started_at = entry.started_at or run.started_at or (now() if running else None)
        run.finished_at = None if running else entry.finished_at or ended or now()
        run.status, run.reason, run.stop_cause = entry.status, entry.reason, None
        run.runner = run.runner if still_running else None
        run.alive_until = now() + self._silence if running and not run.runner else None

    def _lineage(self, run: Run, entry: Logged) -> tuple[Run | None, Source | None]:
        """Gives the run its hypothesis and what else its plan says, and finds its parent."""
        run.hypothesis, run.plan_id = run.hypothesis or entry.hypothesis, run.plan_id or entry.plan
        if entry.plan and self._plans.exists(entry.plan):
            plan = self._plans.read(entry.plan)
            if plan.kind != "tracked":
                raise BadInput(f"The plan {entry.plan!r} is for an evaluation. Launch it instead.")
            refuse_foreign(self._session, self._workspace, plan.parent)
            run.hypothesis = plan.hypothesis or run.hypothesis
            run.name, run.tags = plan.name or run.name, list(dict.fromkeys([*run.tags, *plan.tags]))
            parent = parent_of(self._session, self._workspace, plan)
            run.parent_deleted = parent is None and plan.parent is not None
            return parent, plan.source
        return (self._parent(entry.parent), "logged") if entry.parent else (None, None)

    def _complete_lineage(self, run: Run, entry: Logged) -> bool:
        """A run that is logged again may gain a parent or a hypothesis, and never loses one."""
        gained = run.hypothesis is None and entry.hypothesis is not None
        run.hypothesis, run.plan_id = run.hypothesis or entry.hypothesis, run.plan_id or entry.plan
        named = entry.parent and entry.parent.partition(":")[0] not in ("latest", "production")
        if not entry.parent or not named or entry.plan:
            return gained
        try:
            parent = self._parent(entry.parent)
        except BadInput:
            if run.parent_id or run.parent_deleted:  # it was renamed or deleted since
                return gained
            raise
        if parent.id == run.parent_id:
            return gained
        self._save()
        attach(self._session, run, parent, "logged")
        return True

    def _parent(self, ref: str) -> Run:
        if ref not in self._runs:
            refuse_foreign(self._session, self._workspace, ref)
        try:
            return self._runs.get(ref) or find_run(self._session, self._workspace, ref)
        except NotFound as error:
            raise BadInput(f"Its parent is missing. {error}") from None


def _notes(run: Run, entry: Logged) -> tuple[str, ...]:
    against_parent = run.edge.evidence_note if run.edge and (entry.predicted or entry.folds) else None
    return (*entry.notes, *([f"Its edge has no interval. {against_parent}"] if against_parent else ()))


def identity(experiment: Experiment) -> tuple[int, float | None]:
    """Equal for two experiments with the same settings and score."""
    return Settings(experiment).key, experiment.score
