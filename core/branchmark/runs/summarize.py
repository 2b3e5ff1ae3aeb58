"""Reading a run's results once, and keeping what lists, pages and edges need."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Text, and_, func, select, type_coerce
from sqlmodel import Session, col

from branchmark.model.base import fingerprint
from branchmark.model.metric import ResolvedMetrics
from branchmark.model.reliability import RepeatCounts
from branchmark.model.run import Summary, Tally, Usage
from branchmark.model.scores import ANY_VARS, MEASURES, NO_VERDICT, NONE_PASS, BreakdownScores, Vector
from branchmark.runs.breakdown import BreakdownBuilder, part_tallies
from branchmark.runs.results import any_has, reuse_counts, with_tests
from branchmark.runs.tool_use import count_tools, tool_totals
from branchmark.stats import average, percentile, wilson
from branchmark.store.tables.runs import Evaluation, ResultRow, Run
from branchmark.store.tables.testsets import TestRow

MAX_MODELS = 20

Mark = tuple[bool | None, float | None]  # of one result: whether it passed (None for an error), and its value
_USAGE = ("input_tokens", "output_tokens", "cost")
_PASSED = {"pass": True, "fail": False, "error": None}


@dataclass(slots=True)
class _Count:
    """Takes one test at a time, with all its repeats."""

    tests: int = 0
    passed: int = 0
    failed: int = 0
    errors: int = 0
    flaky: int = 0
    shares: "array[float]" = field(default_factory=lambda: array("d"))
    means: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, marks: Sequence[Mark]) -> int:
        """Returns the test's `Vector.passing`."""
        passed = failed = valued = 0
        total = 0.0
        for verdict, value in marks:
            passed += verdict is True
            failed += verdict is False
            if value is not None:
                valued += 1
                total += value
        self.tests += 1
        self.passed += passed
        self.failed += failed
        self.errors += len(marks) - passed - failed
        self.flaky += passed > 0 and failed > 0
        if valued:
            self.means.append(total / valued)
        if not (passed or failed):
            return NO_VERDICT
        self.shares.append(passed / (passed + failed))
        return NONE_PASS + (passed > 0) + (passed >= failed) + (passed > failed)

    def tally(self) -> Tally:
        counts = {"tests": self.tests, "passed": self.passed, "failed": self.failed, "errors": self.errors}
        return Tally(**counts, rate=average(self.shares), mean=average(self.means))


@dataclass(frozen=True)
class Outcome:
    selection: Tally
    held_out: Tally
    unscored: int  # results, held out or not, that have no score
    summary: Summary
    vector: Vector
    breakdown: BreakdownScores
    repeat_counts: RepeatCounts | None


def summarize(session: Session, run: Run, *where: ColumnElement[bool]) -> Outcome:
    """Only reads, so that a large run keeps no other writer waiting. `where` narrows the results."""
    snapshot = session.get_one(Evaluation, run.id).snapshot
    sends_vars, repeated, pass_k = snapshot.sends_vars, snapshot.repeats > 1, snapshot.metrics.pass_k
    repeat_counts: Counter[tuple[int, int]] = Counter()
    builder = BreakdownBuilder(run.tests, {definition.name for definition in snapshot.metrics.definitions})
    selection, held_out, vector, unscored = _Count(), _Count(), Vector(), 0
    groups: dict[str, dict[str, _Count]] = {
        name: defaultdict(_Count) for name in ("metrics", "behaviors", "categories")
    }
    for position, repeats in groupby(_verdict_rows(session, run, where), itemgetter(0)):
        marks: list[Mark] = []
        by_metric: dict[str, list[Mark]] = defaultdict(list)
        for row in repeats:
            _, verdict, score, stored, holdout, scoring, key, vars_key, behavior, category, *measures = row
            marks.append((_PASSED[verdict], None if verdict == "error" else score))
            if not holdout:
                metrics = orjson.loads(stored)
                builder.add_result(selection.tests, metrics, measures)
                for metric in metrics:
                    by_metric[metric["name"]].append((metric.get("passed"), metric.get("value")))
        scores = [score for _, score in marks if score is not None]
        errors = len(marks) - len(scores)
        unscored += errors
        if repeated:
            verdicts = [passed for passed, _ in marks]
            passes_and_fails = verdicts.count(True), verdicts.count(False)
            if not holdout:
                repeat_counts[passes_and_fails] += 1
            if pass_k:  # the test's own score stands for each of its repeats'
                value, scoring = pass_k.of(*passes_and_fails), fingerprint(scoring, pass_k.name)
                marks = [(passed, None if passed is None else value) for passed in verdicts]
                scores = [score for _, score in marks if score is not None]
        if holdout:
            held_out.add(marks)
            continue
        vector.passing.append(selection.add(marks))
        builder.add_test((behavior, category))
        for name, own in by_metric.items():
            groups["metrics"][name].add(own)
        if behavior:
            groups["behaviors"][behavior].add(marks)
        if category:
            groups["categories"][category].add(marks)
        vector.positions.append(position)
        vector.keys.append(key)
        vector.vars_keys.append(vars_key if sends_vars else ANY_VARS)
        vector.scorings.append(scoring)
        vector.scored.append(len(scores))
        vector.errors.append(errors)
        vector.sums.append(math.fsum(scores))
    whole, breakdown = selection.tally(), builder.build()
    breakdown.tools = count_tools(session, run.id, vector, *where)
    tallies = {kind: {name: count.tally() for name, count in counts.items()} for kind, counts in groups.items()}
    for name, numbers in builder.unjudged.items():
        tally = tallies["metrics"][name]
        tallies["metrics"][name] = Tally(tests=tally.tests, errors=tally.errors - numbers)
    summary = Summary(
        interval=None if whole.mean is None else wilson(whole.mean, len(selection.means)),
        tools=tool_totals(breakdown.tools, vector),
        parts=part_tallies(breakdown),
        flaky=selection.flaky,
        holdout_tests=held_out.tests,
        holdout_errors=held_out.errors,
        **tallies,
        **_measures(session, run, where, breakdown.measures["latency"].values),
    ).model_copy(update=reuse_counts(session, run, snapshot, where))
    counted = sorted((*counts, tests) for counts, tests in repeat_counts.items()) or None
    outcome = Outcome(whole, held_out.tally(), unscored, summary, vector, breakdown, counted)
    return _with_answers(session, run, snapshot.metrics, where, outcome) if snapshot.metrics.label_metric else outcome


def _with_answers(
    session: Session, run: Run, metrics: ResolvedMetrics, where: Sequence[ColumnElement[bool]], outcome: Outcome
) -> Outcome:
    """Keeps the classes that were answered, and takes the scores from them where the run is scored by a statistic."""
    from branchmark.runs.answers import answers_of, packed, scores_of  # NumPy

    table = answers_of(session, run, metrics, where)
    outcome.vector.answers.frombytes(packed(table))
    if not metrics.statistic:
        return outcome
    score, interval, held_out = scores_of(metrics.statistic, table)
    return replace(
        outcome,
        selection=outcome.selection.model_copy(update={"mean": score}),
        held_out=outcome.held_out.model_copy(update={"mean": held_out}),
        summary=outcome.summary.model_copy(update={"interval": interval}),
    )


def _verdict_rows(session: Session, run: Run, where: Sequence[ColumnElement[bool]]) -> Any:
    own = (ResultRow.position, ResultRow.verdict, ResultRow.score, type_coerce(ResultRow.metrics, Text))
    test = (ResultRow.holdout, ResultRow.scoring, TestRow.key, TestRow.vars_key, TestRow.behavior, TestRow.category)
    query = with_tests(run, *own, *test, *(getattr(ResultRow, name) for name in MEASURES))
    query = query.where(col(ResultRow.verdict).is_not(None), *where).order_by(col(ResultRow.position))
    return chain.from_iterable(session.connection().execute(query.execution_options(yield_per=5000)).partitions())


def _measures(
    session: Session, run: Run, where: Sequence[ColumnElement[bool]], latencies: Sequence[float]
) -> dict[str, Any]:
    connection, selected = session.connection(), ~col(ResultRow.holdout)
    own = and_(col(ResultRow.run_id) == run.id, *where)

    summed = [who + name for who in ("", "judge_") for name in _USAGE]
    cut_off = func.count().filter(selected, col(ResultRow.cut_off)).label("cut_off")
    query = select(*(func.sum(getattr(ResultRow, name)).label(name) for name in summed), cut_off).where(own)
    totals = connection.execute(query).mappings().one()

    def usage(who: str) -> Usage:
        taken, given, paid = (totals[who + name] for name in _USAGE)
        at_most = paid is not None and any_has(session, run.id, f"{who}cost_at_most")
        return Usage(input_tokens=int(taken or 0), output_tokens=int(given or 0), cost=paid, at_most=at_most)

    first_token: Any = col(ResultRow.first_token)
    first_tokens = sorted(connection.scalars(select(first_token).where(own, selected, first_token.is_not(None))))
    spread = {f"p{rank}": percentile(latencies, rank / 100) for rank in (50, 90, 99) if latencies}
    models = select(col(ResultRow.model)).where(own, col(ResultRow.model).is_not(None)).distinct()
    return {
        "latency": {"mean": average(latencies), **spread} if latencies else {},
        "first_token": percentile(first_tokens, 0.5) if first_tokens else None,
        "usage": usage(""),
        "judge_usage": usage("judge_"),
        "cut_off": totals["cut_off"],
        "models": sorted(map(str, connection.scalars(models)))[:MAX_MODELS],
    }
