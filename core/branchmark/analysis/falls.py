"""What got worse behind a score that does not show it, such as a statistic of one metric among several."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import Text, select, type_coerce
from sqlmodel import Session, col

from branchmark import formats
from branchmark.lineage.paired import Entry, Outcome, as_edited, pair, paired_delta
from branchmark.model.edge import Edge
from branchmark.model.metric import MetricResult, verdict_of
from branchmark.model.scores import Scores, Vector
from branchmark.runs.results import load_vector
from branchmark.store.tables.runs import Evaluation, ResultRow, Run

_VALUES: dict[str | None, float] = {"pass": 1.0, "fail": 0.0}


class Fall(NamedTuple):
    """A gate holds the edge to the same tolerance as the score's."""

    finding: str
    edge: Edge


class _Views(NamedTuple):
    """Each has a run's tests by position."""

    scores: dict[int, Entry]
    verdicts: dict[int, Entry]
    others: dict[int, Entry]  # the verdicts without the metric that gives the score


def only_broken(edge: Edge, unit: str) -> list[Fall]:
    """Precision and F1 can rise by moving wrong answers between classes, which must not pay for a broken one."""
    finding = f"It breaks {formats.count(edge.broken, unit)} and fixes none."
    return [Fall(finding, edge)] if edge.broken and not edge.fixed else []


def hidden_falls(
    session: Session, baseline: Run, run: Run, edited: Sequence[tuple[int, int]] = (), gone: Sequence[int] = ()
) -> list[Fall]:
    """Of comparable evaluations. `edited` has tests' positions in both runs, and `gone` those in the baseline."""
    if session.get_one(Evaluation, run.id).snapshot.metrics.scoring_metric is None:
        return []
    before, after = (load_vector(session, side.id) or Vector() for side in (baseline, run))
    shared = list(pair(before, after).both(before.positions, after.positions))

    def delta(old: dict[int, Entry], new: dict[int, Entry], lost: Sequence[int]) -> Edge:
        outcomes: Counter[Outcome] = Counter((*old[was], *new[now]) for was, now in shared)
        outcomes.update(as_edited(old[was], new[now]) for was, now in edited if was in old)
        outcomes.update((*old[was], 1, 0, 0.0) for was in lost if was in old)
        return paired_delta(outcomes)

    then, now = _views(session, baseline, before), _views(session, run, after)
    falls = only_broken(delta(then.scores, now.scores, gone), "test")
    falls += only_broken(delta(then.verdicts, now.verdicts, gone), "test")
    if (others := delta(then.others, now.others, ())).delta and others.delta < 0:
        moved = f"{others.fixed:,} fixed, {others.broken:,} broken"
        falls.append(Fall(f"It is worse by the metrics that are not in the score: {moved}.", others))
    return falls


def _views(session: Session, run: Run, vector: Vector) -> _Views:
    scoring = session.get_one(Evaluation, run.id).snapshot.metrics.scoring_metric
    index_of = {position: index for index, position in enumerate(vector.positions)}
    verdicts, others = Scores.zeros(len(vector)), Scores.zeros(len(vector))
    query = select(col(ResultRow.position), col(ResultRow.verdict), type_coerce(ResultRow.metrics, Text))
    query = query.where(col(ResultRow.run_id) == run.id, col(ResultRow.verdict).is_not(None))
    for position, verdict, stored in session.connection().execute(query):
        if (index := index_of.get(position)) is None:  # held out
            continue
        rest = [MetricResult(**one) for one in orjson.loads(stored) if one["name"] != scoring]
        verdicts.count(index, _VALUES.get(verdict))
        others.count(index, _VALUES.get(verdict_of(rest)))
    return _Views(
        *(
            dict(zip(vector.positions, zip(own.scored, own.errors, own.sums, strict=True), strict=True))
            for own in (vector, verdicts, others)
        )
    )
