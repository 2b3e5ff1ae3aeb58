"""What a total hides: the delta of each behavior, category and metric, and the change in latency and cost.

Everything is taken over the tests that both runs share, by the same rule as the total.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, compress
from operator import ne
from statistics import NormalDist
from typing import Literal, NamedTuple, TypeVar

from sqlmodel import Session

from branchmark.analysis.parts import NumberShift, number_shift, part_scores, shared_numbers, shared_parts
from branchmark.analysis.tool_use import ToolShift, shared_use, tool_shifts
from branchmark.errors import BadInput, NotFound
from branchmark.lineage.paired import ROUNDING, Outcome, Outcomes, gains_of, pair, paired_delta, picked
from branchmark.lineage.sequential import stopped_edge
from branchmark.metrics.kinds import build
from branchmark.model.base import Value, fingerprint
from branchmark.model.edge import Tone
from branchmark.model.metric import MetricDef
from branchmark.model.reliability import tries_of
from branchmark.model.result import Result
from branchmark.model.scores import OWN_CHECKS, BreakdownScores, Scores
from branchmark.model.spec import Snapshot
from branchmark.runs.results import load_breakdown, load_vector, results_of
from branchmark.stats import Interval, Z, average, percentile, tests_to_settle
from branchmark.store.tables.runs import Evaluation, Run

T = TypeVar("T")


class Shift(Value):
    name: str
    before: float
    after: float
    shared: int
    delta: float
    interval: Interval
    tone: Tone
    within_noise: bool
    incomplete: int
    fixed: int
    broken: int


class Measure(Value):
    before: float | None = None
    after: float | None = None
    at_most: tuple[bool, bool] = (False, False)
    """Whether each is only an upper bound, as a cost is where cached input has no price."""


class Breakdown(Value):
    """Each list has the worst first."""

    total: Shift | None = None
    tests_to_settle: int | None = None
    """Where the delta is within noise: about how many tests in all would tell it from zero."""
    behaviors: list[Shift] = []
    categories: list[Shift] = []
    metrics: list[Shift] = []
    """The pass rate of each metric that both runs computed alike."""
    means: list[Shift] = []
    """The mean value of each graded one."""
    parts: dict[str, list[Shift]] = {}
    """By metric: its named parts, such as the accuracy of each field of `json_fields`."""
    numbers: dict[str, list[NumberShift]] = {}
    """By report-only metric: the plain numbers among its parts."""
    measures: dict[str, Measure] = {}
    """`latency` (the median) and `latency_p90` in seconds; `cost` in dollars and `output_tokens`, for one result."""
    tools: list[ToolShift] = []
    """The largest change first."""

    @property
    def trade_offs(self) -> list[Shift]:
        """The behaviors, categories, metrics and parts that clearly moved, but not the way that the total clearly did.

        Among many rows some look clear by chance, so here each interval is widened for their number (Bonferroni).
        """
        clear = self.total.tone if self.total and not self.total.within_noise else None
        parts = (*self.behaviors, *self.categories, *self.metrics, *chain.from_iterable(self.parts.values()))
        widening = NormalDist().inv_cdf(1 - 0.025 / max(1, len(parts))) / Z

        def stands_out(low: float, high: float) -> bool:
            return abs(low + high) > (high - low) * widening

        return [part for part in parts if part.tone not in (clear, "neutral") and stands_out(*part.interval)]


class MetricRow(NamedTuple):
    """A metric's row of a `Breakdown`, by its name in the child."""

    section: Literal["metrics", "means", "parts"]
    name: str
    part: str = ""


class Moved(NamedTuple):
    """A shared test whose score rose or fell."""

    parent_position: int
    child_position: int
    before: float
    after: float
    behavior: str | None


def break_down(session: Session, parent: Run, child: Run) -> Breakdown:
    """Of comparable evaluations."""
    before, after = (present(load_vector(session, run.id)) for run in (parent, child))
    was, now = (present(load_breakdown(session, run.id)) for run in (parent, child))
    pairs = pair(before, after)
    whole: Counter[Outcome] = Counter()
    behaviors: dict[str | None, Counter[Outcome]] = defaultdict(Counter)
    categories: dict[str | None, Counter[Outcome]] = defaultdict(Counter)
    labelled = zip(picked(now.label_of, pairs.new), pairs.outcomes(before, after), strict=True)
    for (label, outcome), tests in Counter(labelled).items():
        behavior, category = now.labels[label]
        for group in (whole, behaviors[behavior], categories[category]):
            group[outcome] += tests

    shifted = partial(shift_of, stopped=child.status == "stopped")
    shifts: dict[str, list[Shift | None]] = {"metrics": [], "means": []}
    parts: dict[str, list[Shift | None]] = defaultdict(list)
    alike = _matching_metrics(session, parent, child)
    for (section, name, part), (old, new) in _metric_scores(alike, (before, was), (after, now)):
        outcomes = Counter(pairs.outcomes(old, new))
        applied = {outcome: tests for outcome, tests in outcomes.items() if outcome[0] or outcome[3]}
        (parts[name] if section == "parts" else shifts[section]).append(shifted(part or name, applied))
    numbers: dict[str, list[NumberShift]] = defaultdict(list)
    for name, part, old, new in shared_numbers(_parent_names(alike), was, now):
        if shift := number_shift(part, pairs, old, new):
            numbers[name].append(shift)
    old_measures, new_measures = _measures(was, pairs.old), _measures(now, pairs.new)
    measures = {name: Measure(before=old, after=new_measures[name]) for name, old in old_measures.items()}
    bounds = (parent.cost_at_most, child.cost_at_most)
    measures["cost"] = measures["cost"].model_copy(update={"at_most": bounds})
    tries = tries_of(child.metric)
    total = shifted("All shared tests", whole, tries)
    return Breakdown(
        total=total,
        tests_to_settle=tests_to_settle(gains_of(whole)) if total and total.within_noise else None,
        behaviors=_worst_first(shifted(name, own, tries) for name, own in behaviors.items() if name),
        categories=_worst_first(shifted(name, own, tries) for name, own in categories.items() if name),
        metrics=_worst_first(shifts["metrics"]),
        means=_worst_first(shifts["means"]),
        parts={name: found for name, own in parts.items() if (found := _worst_first(own))},
        numbers=numbers,
        measures=measures,
        tools=tool_shifts(
            shared_use(session, parent.id, before, was, pairs.old), shared_use(session, child.id, after, now, pairs.new)
        ),
    )


def moved_tests(session: Session, parent: Run, child: Run, metric: MetricRow | None = None) -> list[Moved]:
    """The largest change first: of the runs' scores, or of one metric's."""
    old_tests, new_tests = (present(load_vector(session, run.id)) for run in (parent, child))
    labelled, pairs, moved = present(load_breakdown(session, child.id)), pair(old_tests, new_tests), []
    before: Scores = old_tests
    after: Scores = new_tests
    if metric:
        was = present(load_breakdown(session, parent.id))
        rows = _metric_scores(_matching_metrics(session, parent, child), (old_tests, was), (new_tests, labelled))
        if (found := next((scores for row, scores in rows if row == metric), None)) is None:
            raise NotFound(f"The two runs do not both compute the metric {metric.name!r} alike.")
        before, after = found
    sides = ((before, pairs.old), (after, pairs.new))
    olds, news = (zip(picked(run.sums, own), picked(run.scored, own), strict=True) for run, own in sides)
    for i, j in compress(zip(pairs.old, pairs.new, strict=True), map(ne, olds, news)):
        if before.scored[i] and after.scored[j]:
            old, new = before.sums[i] / before.scored[i], after.sums[j] / after.scored[j]
            if abs(new - old) > ROUNDING:
                behavior, _ = labelled.labels[labelled.label_of[j]]
                moved.append(Moved(old_tests.positions[i], new_tests.positions[j], old, new, behavior))
    return sorted(moved, key=lambda test: -abs(test.after - test.before))


def extreme_results(
    session: Session, run: Run, positions: list[int], metric: MetricRow | None = None, *, best: bool
) -> dict[int, Result]:
    """The best or the worst repeat of each test."""

    def rank(result: Result) -> tuple[bool, float, int]:
        own = (
            (one.parts or {}).get(metric.part) if metric.part else one.value
            for one in result.metrics
            if metric and one.name == metric.name
        )
        value = next(own, result.score)
        return value is not None, (value or 0) * (1 if best else -1), -result.repeat

    return {result.position: result for result in sorted(results_of(session, run, positions).values(), key=rank)}


def present(stored: T | None) -> T:
    if stored is None:
        raise BadInput("One of the runs is running again. Compare them when it has ended.")
    return stored


def _metric_scores(
    alike: dict[str, MetricDef], parent: tuple[Scores, BreakdownScores], child: tuple[Scores, BreakdownScores]
) -> Iterator[tuple[MetricRow, tuple[Scores, Scores]]]:
    """The parent's and the child's, for each metric that both computed alike and each of its parts."""
    (old_run, was), (new_run, now) = parent, child
    rows = {MetricRow("metrics", "the tests' own checks"): (was.rates.get(OWN_CHECKS), now.rates.get(OWN_CHECKS))}
    old_values, new_values = was.rates | was.values, now.rates | now.values
    for old, new in alike.items():
        rows[MetricRow("metrics", new.name)] = was.rates.get(old), now.rates.get(new.name)
        if build(new).graded:
            rows[MetricRow("means", new.name)] = old_values.get(old), new_values.get(new.name)
    yield from ((row, (before, after)) for row, (before, after) in rows.items() if before and after)
    for name, part, olds, news in shared_parts(_parent_names(alike), was.parts, now.parts):
        yield MetricRow("parts", name, part), (part_scores(olds, old_run), part_scores(news, new_run))


def _parent_names(alike: dict[str, MetricDef]) -> dict[str, str]:
    return {new.name: old for old, new in alike.items()}


def _matching_metrics(session: Session, *runs: Run) -> dict[str, MetricDef]:
    """For the parent's metrics by name: the child's metric that scores alike, where there is one."""
    parent, child = (session.get_one(Evaluation, run.id).snapshot for run in runs)

    def identity(definition: MetricDef, snapshot: Snapshot) -> int:
        return fingerprint(definition.kind, build(definition).whole_identity(snapshot.helpers))

    matching = {}
    free = {definition.name: identity(definition, parent) for definition in parent.metrics.definitions}
    for definition in sorted(child.metrics.definitions, key=lambda own: own.name not in free):
        wanted = identity(definition, child)
        if alike := [name for name, key in free.items() if key == wanted]:
            name = definition.name if definition.name in alike else alike[0]
            matching[name] = definition
            del free[name]
    return matching


def _measures(scores: BreakdownScores, shared: Sequence[int]) -> dict[str, float | None]:
    found: dict[str, Sequence[float]] = {name: readings.values for name, readings in scores.measures.items()}
    if len(shared) < len(scores.label_of):
        is_shared = set(shared).__contains__
        found = {name: list(compress(own.values, map(is_shared, own.tests))) for name, own in scores.measures.items()}
    latencies = found.pop("latency")
    return {
        "latency": percentile(latencies, 0.5) if latencies else None,
        "latency_p90": percentile(latencies, 0.9) if latencies else None,
        **{name: average(values) for name, values in found.items()},
    }


def shift_of(name: str, outcomes: Outcomes, tries: int = 1, *, stopped: bool = False) -> Shift | None:
    edge = paired_delta(outcomes, tries)
    if stopped and edge.comparable:
        edge = stopped_edge(edge, {own: tests for own, tests in outcomes.items() if any(own[:2]) and any(own[3:5])})
    if edge.delta is None or not edge.shared:
        return None
    olds = (total / old * tests for (old, _, total, new, _, _), tests in outcomes.items() if old and new)
    start = math.fsum(olds) / edge.shared
    rule = edge.model_dump(include=set(Shift.model_fields))
    return Shift(name=name, before=start, after=min(1.0, max(0.0, start + edge.delta)), **rule)


def _worst_first(shifts: Iterable[Shift | None]) -> list[Shift]:
    return sorted(filter(None, shifts), key=lambda shift: (shift.delta, shift.name))
