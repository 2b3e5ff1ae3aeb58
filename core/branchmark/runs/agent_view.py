"""The one place that decides what an agent sees of runs: each as if it had only the tests that are not hidden."""

from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import ColumnElement, bindparam
from sqlmodel import Session, col, select

from branchmark.lineage.compare import Side, compare_evaluations
from branchmark.lineage.groups import evaluation_group, sent_variables
from branchmark.lineage.levers import COPY
from branchmark.model.edge import Edge
from branchmark.model.run import RESTARTABLE, Summary, Usage
from branchmark.model.tree import Tree
from branchmark.runs.hidden import HiddenTests, hidden_tests
from branchmark.runs.results import load_positions, load_vector, result_counts
from branchmark.runs.summarize import summarize
from branchmark.runs.tree import tree_with
from branchmark.store.tables.runs import Evaluation, ResultRow, Run

WITHHELD = "Ask a person why it ended: the endpoint's message may quote a held-out test."


@dataclass(frozen=True)
class _Count:
    """An evaluation, counted over its visible tests."""

    fields: dict[str, Any]  # those of the run that differ
    summary: Summary | None
    side: Side | None = None  # None where the stored scores are of just those tests


_counts: WeakKeyDictionary[HiddenTests, dict[str, tuple[int, _Count]]] = WeakKeyDictionary()  # by run, with its stamp


class AgentView:
    def __init__(self, session: Session, workspace: str) -> None:
        self._session, self._workspace, self._hidden = session, workspace, hidden_tests(session, workspace)

    def run(self, run: Run) -> Run:
        """A copy, which is never stored."""
        fields: dict[str, Any] = {name: getattr(run, name) for name in Run.model_fields} | {"holdout_score": None}
        if run.kind == "evaluation":
            fields |= self._count(run).fields
            parent = self._session.get(Run, run.parent_id) if run.parent_id else None
            if parent and parent.kind == "evaluation" and run.edge:
                fields["edge"] = self._edge(parent, run, run.edge)
        return Run(**fields)

    def summary(self, run: Run) -> Summary | None:
        """Without usage, which held-out tests are a part of."""
        summary = self._count(run).summary
        unseen = {"usage": Usage(), "judge_usage": Usage(), "holdout_tests": 0, "holdout_errors": 0}
        return summary and summary.model_copy(update=unseen)

    def tree(self) -> Tree:
        evaluations = select(Run).where(Run.workspace_id == self._workspace, Run.kind == "evaluation")
        runs = self._session.exec(evaluations).all()
        affected = {run.id for run in runs if self._positions(run) or (run.edge and run.edge.outdated)}
        seen = [self.run(run) for run in runs if run.id in affected or run.parent_id in affected]
        tree = tree_with(self._session, self._workspace, seen)
        return replace(tree, nodes=[replace(node, holdout_score=None) for node in tree.nodes])

    def visible(self, run: Run) -> ColumnElement[bool]:
        """The condition that a result's row is of a visible test."""
        hidden = sorted(self._positions(run))
        return col(ResultRow.position).not_in(bindparam(None, hidden, expanding=True, literal_execute=True))

    def _edge(self, parent: Run, run: Run, stored: Edge) -> Edge:
        """An agent has no other comparison, so an outdated parent's re-score stands in for it."""
        edge = stored
        if self._count(parent).side or self._count(run).side:
            edge = compare_evaluations(self._side(parent), self._side(run))
        if edge.outdated:
            rescores = select(Run).where(Run.parent_id == parent.id, Run.source == "rescore", Run.id != run.id)
            sides = map(self._side, self._session.exec(rescores.order_by(col(Run.created_at).desc())).all())
            edges = (compare_evaluations(side, self._side(run)) for side in sides)
            edge = next((one for one in edges if one.comparable), edge)
        return edge.model_copy(update={"label": COPY}) if stored.label == COPY else edge

    def _positions(self, run: Run) -> frozenset[int]:
        return self._hidden.positions(self._session, run.version_id) if run.version_id else frozenset()

    def _side(self, run: Run) -> Side:
        count = self._count(run)
        return count.side or Side(
            self._session.get_one(Evaluation, run.id).snapshot,
            load_vector(self._session, run.id) or None,
            count.summary.models if count.summary else [],
            run.status == "stopped",
        )

    def _count(self, run: Run) -> _Count:
        kept = _counts.setdefault(self._hidden, {})
        if run.id not in kept or kept[run.id][0] != run.stamp:
            kept[run.id] = run.stamp, self._recount(run)
        return kept[run.id][1]

    def _recount(self, run: Run) -> _Count:
        stored, hidden = self._session.get_one(Evaluation, run.id), self._positions(run)
        if not hidden:
            return _Count({}, stored.summary)
        tests = sum(position not in hidden for position in load_positions(self._session, run.id))
        total = tests * stored.snapshot.repeats
        fields: dict[str, Any] = {"tests": tests, "total": total, "planned": total, "done": total, "done_at_start": 0}
        fields |= {"cost": None, "cost_at_most": False, "finished_at": None}
        if run.status == "succeeded" and tests == run.tests and stored.summary and len(stored.summary.models) < 2:
            return _Count(fields, stored.summary)
        fields |= result_counts(self._session, run.id, self.visible(run))
        fields |= {
            "score": None,
            "latency": None,
            "cut_off": 0,
            "reused": 0,
            "repeat_counts": None,
            "correction": None,
        }
        if fields["done"] < total and run.status == "stopped":
            judged = load_vector(self._session, run.id)
            if judged and hidden.isdisjoint(judged.positions):
                return _Count(fields, None, Side(stored.snapshot, judged, stopped=True))
            untold = {"status": "cancelled", "reason": None, "stop_cause": None}  # hidden tests helped to settle it
            return _Count(fields | untold, None, Side(stored.snapshot, None))
        if fields["done"] < total:
            told = run.status != "interrupted" or run.stop_cause in RESTARTABLE
            return _Count(fields | {"reason": run.reason if told else WITHHELD}, None, Side(stored.snapshot, None))
        outcome = summarize(self._session, run, self.visible(run))
        score, summary = outcome.selection.mean, outcome.summary
        side = Side(stored.snapshot, None if score is None else outcome.vector, summary.models)
        fields |= {
            "status": "failed" if score is None else "partial" if outcome.unscored else "succeeded",
            "reason": "No test could be scored." if score is None else None,
            "score": score,
            "latency": summary.latency.get("p50"),
            "cut_off": summary.cut_off,
            "reused": summary.reused,
            "repeat_counts": None if score is None else outcome.repeat_counts,
            "group_key": evaluation_group(side),
            "vars_key": sent_variables(side),
        }
        return _Count(fields, summary, side)
