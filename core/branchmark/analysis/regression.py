"""The delta that a gate goes by. Unlike an edge's, it counts edited and dropped tests, and no gain from abstaining."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from sqlmodel import Session, col, select

from branchmark.analysis.falls import Fall, hidden_falls
from branchmark.lineage.paired import Entry, Pairs, as_edited, pair, paired_delta
from branchmark.metrics.versions import same_metrics
from branchmark.model.edge import Edge
from branchmark.model.reliability import tries_of
from branchmark.model.scores import NONE_PASS, Vector
from branchmark.runs.edges import edge_between
from branchmark.runs.results import load_vector
from branchmark.store.tables.runs import Evaluation, Run
from branchmark.store.tables.testsets import TestRow

FEW = 500  # tests that are worth asking for by position


@dataclass(frozen=True)
class Regression:
    edge: Edge
    edited: int = 0
    dropped: int = 0  # that count as broken
    abstained: bool = False  # the delta leaves out a gain from wrong answers that now name no class
    falls: Sequence[Fall] = ()
    doubt: str = ""  # why the delta shows nothing


class _Entry(NamedTuple):
    """One test of a run."""

    id: str
    position: int
    scoring: int
    scores: Entry
    may_have_passed: bool


def regression(session: Session, baseline: Run, scored: Run, run: Run, *, allow_dropped: bool) -> Regression:
    """`scored` is the baseline, or its re-score. A test that the re-score left out keeps the baseline's verdict."""
    edge = edge_between(session, scored, run)
    then, now = (session.get_one(Evaluation, side.id).snapshot for side in (scored, run))
    statistic = now.metrics.statistic
    if not (edge.dropped or (edge.comparable and (statistic or scored.tests < baseline.tests))):
        return Regression(edge, falls=hidden_falls(session, scored, run) if edge.comparable else ())
    original, before, after = (load_vector(session, side.id) or Vector() for side in (baseline, scored, run))
    pairs = pair(before, after)
    if pairs and not (edge.comparable or edge.incomplete):
        return Regression(edge)
    shared = {before.positions[index] for index in pairs.old}
    olds = {old.id: old for vector in (original, before) for old in _entries(session, baseline, vector, shared)}
    news = {new.id: new for new in _entries(session, run, after, {after.positions[index] for index in pairs.new})}
    edited = [(old, news[old.id]) for old in olds.values() if old.id in news]
    if any(old.scoring != new.scoring for old, new in edited) and not same_metrics(then, now):
        return Regression(Edge(levers=edge.levers, label=edge.label, reason="The metrics differ for edited tests."))
    gone = [] if allow_dropped else [old for old in olds.values() if old.may_have_passed and old.id not in news]
    if gone and now.sample:  # new tests push old ones out of a sample, and those are still in the set
        kept = _still_eligible(session, baseline, run)
        gone = [old for old in gone if old.position not in kept]
    outcomes = Counter(pairs.outcomes(before, after))
    outcomes.update(as_edited(old.scores, new.scores) for old, new in edited)
    tries = tries_of(now.metrics.aggregate)
    outcomes.update((*old.scores, tries, 0, 0.0) for old in gone)
    if not outcomes:
        return Regression(edge)
    unshared = {"new": len(news) - len(edited), "dropped": len(olds) - len(edited) - len(gone)}
    if statistic:
        kept_right = {old.position: _still_right(old, new) for old, new in edited} | {
            old.position: False for old in gone
        }
        whole, abstained = _statistic_delta(statistic, before, after, pairs, kept_right)
    else:
        whole, abstained = paired_delta(outcomes, tries), False
    whole = whole.model_copy(update={"levers": edge.levers, "label": edge.label, **unshared})
    moved = [(old.position, new.position) for old, new in edited]
    falls = hidden_falls(session, scored, run, moved, [old.position for old in gone])
    return Regression(whole, len(edited), len(gone), abstained, falls)


def _statistic_delta(
    statistic: str, before: Vector, after: Vector, pairs: Pairs, kept_right: Mapping[int, bool | None]
) -> tuple[Edge, bool]:
    """Also says whether a gain from abstaining was left out."""
    from branchmark.lineage.answers import statistic_edge, with_unshared, without_gains_from_abstaining  # NumPy

    paired = cache(lambda: with_unshared(before, after, pairs, kept_right))
    plain = Edge(**statistic_edge(statistic, paired))
    strict = Edge(**statistic_edge(statistic, lambda: without_gains_from_abstaining(paired())))
    if plain.delta is not None and strict.delta is not None and strict.delta < plain.delta:
        return strict, True
    return plain, False


def _still_eligible(session: Session, baseline: Run, run: Run) -> set[int]:
    """The positions of the baseline's tests that the run's set has too, alike in all that could leave them out.

    A column of stored outputs changes with every run, so variables count only where a test is skipped for lack of one.
    """
    columns = [TestRow.key, TestRow.holdout, TestRow.behavior, TestRow.category]
    columns += [TestRow.vars_key] if session.get_one(Evaluation, run.id).spec.skip_unscorable else []
    query = select(TestRow.position).add_columns(*map(col, columns))
    then, now = (
        session.connection().execute(query.where(col(TestRow.version_id) == side.version_id)).all()
        for side in (baseline, run)
    )
    kept = {row[1:] for row in now}
    return {row.position for row in then if row[1:] in kept}


def _still_right(old: _Entry, new: _Entry) -> bool | None:
    """Whether an edited test did at least as well as before. None where it has only errors."""
    (old_scored, _, old_sum), (scored, _, total) = old.scores, new.scores
    return total * old_scored >= old_sum * scored if scored else None


def _entries(session: Session, run: Run, vector: Vector, without: set[int]) -> Iterator[_Entry]:
    index_of = {position: index for index, position in enumerate(vector.positions) if position not in without}
    query = select(TestRow.position, TestRow.test_id).where(TestRow.version_id == run.version_id)
    if len(index_of) <= FEW:
        query = query.where(col(TestRow.position).in_(list(index_of)))
    for position, test_id in session.exec(query).all():
        if (at := index_of.get(position)) is not None:
            scores = vector.scored[at], vector.errors[at], vector.sums[at]
            may_have_passed = vector.passing[at] > NONE_PASS or vector.errors[at] > 0
            yield _Entry(test_id, position, vector.scorings[at], scores, may_have_passed)
