"""Scoring a result: which metrics apply to its test, what each says, and the verdict."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from branchmark.endpoints.failures import EndpointDown
from branchmark.errors import BranchmarkError
from branchmark.formats import shorten
from branchmark.metrics.base import Aids, Case, Metric, MetricError, Rule, Score, SlowMetric, model_identity
from branchmark.metrics.kinds import build
from branchmark.model.base import fingerprint
from branchmark.model.chat import Reply
from branchmark.model.endpoint import EndpointRef, ModelRef
from branchmark.model.metric import MetricDef, MetricResult, ResolvedMetrics, verdict_of
from branchmark.model.result import Result
from branchmark.model.test import TYPE_NAMES, Test

if TYPE_CHECKING:
    from branchmark.endpoints.client import Client

LONG_OUTPUT = 50_000  # characters, from which scoring leaves the event loop
MAX_REASON = 10_000


@dataclass(slots=True, eq=False)
class _Entry:
    definition: MetricDef
    name: str
    metric: Metric
    rule: Callable[[Case], Score] | None  # None for a slow metric; an isinstance check on a pydantic model is slow
    key: int  # equal for metrics that score alike; 0 for one that decides nothing


class Scorer:
    """Scores the results of one run. Without clients it still tells what applies to a test."""

    def __init__(
        self,
        resolved: ResolvedMetrics,
        helpers: Mapping[str, EndpointRef],
        clients: Mapping[str, "Client"] = {},
        *,
        simulated_user: ModelRef | None = None,
        functions: Mapping[str, Callable[..., Any]] = {},
        system_prompt: str | None = None,
        prompt_template: str | None = None,
    ) -> None:
        self._helpers, self._score_by = helpers, resolved.score_by
        self._aids = Aids(clients, functions, system_prompt, prompt_template)
        self._user = simulated_user and model_identity(simulated_user.endpoint, simulated_user.model, helpers)
        entries = {given.name: self._entry(given, given.name) for given in resolved.definitions}
        self._all = list(entries.values())
        self._by_behavior: dict[str | None, list[_Entry]] | None = None
        if resolved.source == "behavior":
            self._by_behavior = {key: [entries[name] for name in names] for key, names in resolved.by_behavior.items()}
        self._keys: dict[tuple[int, ...], int] = {}
        # A helper that no definition names is the judge of some test's own check, or the simulated user.
        self.is_slow = bool(helpers) or any(entry.rule is None for entry in self._all)
        self.goes_by_shape = all(entry.metric.goes_by_shape for entry in self._all)

    def require_functions(self) -> None:
        """BadInput unless this process has the function of each Python metric, so that no call is paid for in vain."""
        for entry in self._all:
            if isinstance(entry.metric, SlowMetric):
                entry.metric.prepare(entry.name, self._aids)

    def require_variables(self, test: Test) -> None:
        for entry in self._applying(test) if self.is_slow else ():
            if isinstance(entry.metric, SlowMetric):
                entry.metric.require(test, entry.name)

    def names(self, test: Test) -> tuple[str, ...]:
        """Of the metrics that apply, or none where those would give no verdict or no score."""
        applying = self._applying(test)
        names = tuple([entry.name for entry in applying])
        counts = not all([entry.definition.report_only for entry in applying])  # noqa: C419 - a list is quicker
        return names if counts and (self._score_by is None or self._score_by in names) else ()

    def unscorable(self, test: Test) -> str | None:
        """Why the test would get no verdict or no score."""
        if self.names(test):
            return None
        offered = self._offered(test)
        if any(not entry.definition.report_only for entry in self._applying(test)):
            missing = [_why_not(entry, test) for entry in offered if entry.name == self._score_by]
            return f"the run is scored by {self._score_by}, but {missing[0] if missing else 'its behavior lacks that'}"
        if offered:
            return "; ".join(_why_not(entry, test) for entry in offered)
        if test.behavior is None:
            return "it has no behavior, and neither the run nor the test set has metrics"
        return f"its behavior {test.behavior!r} has no metrics for {TYPE_NAMES[test.type]} tests"

    def why_not(self, name: str, test: Test) -> str | None:
        """Why the run's metric of this name does not apply to the test. None where it does."""
        entry = next(entry for entry in self._all if entry.name == name)
        return None if entry in self._applying(test) else _why_not(entry, test)

    def scoring_key(self, test: Test) -> int:
        """Equal where two tests are scored alike. Names, order and report-only metrics play no part."""
        return self._key(test, self._applying(test))

    async def score(self, result: Result) -> None:
        test, reply = result.test, result.reply
        applying = self._applying(test)
        result.scoring = self._key(test, applying)
        if reply is None:
            result.verdict, result.score, result.metrics = "error", None, []
            result.error = result.error or "There is no output to score."
            return
        case, metrics = Case(test, reply), []
        unanswered = (not reply.output or reply.output.isspace()) and _is_no_answer(reply, applying)
        for entry in applying:
            report_only = entry.definition.report_only
            try:
                if unanswered and entry.key:
                    score = Score.of(False, "The answer is empty." + (" It was cut off." if reply.cut_off else ""))
                else:
                    score = _at_once(entry.rule, case) or await self._wait_for(entry, case, result)
                metrics.append(MetricResult(entry.name, score.passed, score.value, score.reason, None, report_only))
            except EndpointDown:
                raise
            except Exception as error:
                metrics.append(MetricResult(entry.name, error=_explain(error), report_only=report_only))
        self._conclude(result, metrics)

    def _conclude(self, result: Result, metrics: list[MetricResult]) -> None:
        verdict = verdict_of(metrics)
        score = None if verdict == "error" else float(verdict == "pass")
        if self._score_by is not None and score is not None:
            score = next((metric.value for metric in metrics if metric.name == self._score_by), None)
            if score is None and verdict == "pass":
                verdict = "error"
        result.verdict, result.score, result.metrics, result.error = verdict, score, metrics, None
        if score is None:
            deciding = [metric for metric in metrics if not metric.report_only or metric.name == self._score_by]
            errors = "\n".join(f"{metric.name}: {metric.error}" for metric in deciding if metric.error is not None)
            result.error = errors or f"The test cannot be scored: {self.unscorable(result.test)}."

    async def _wait_for(self, entry: _Entry, case: Case, result: Result) -> Score:
        if entry.rule:
            patient = Case(case.test, case.reply, patient=True)
            return await asyncio.get_running_loop().run_in_executor(_side_thread(), entry.rule, patient)
        assert isinstance(entry.metric, SlowMetric)
        paid: list[Reply] = []
        try:
            score = await entry.metric.score(case, entry.name, self._aids, paid)
        finally:
            for reply in paid:
                result.add_judge_usage(reply)
        return Score(score.passed, score.value, _storable(score.reason))

    def _entry(self, definition: MetricDef, name: str) -> _Entry:
        metric = build(definition)
        is_score = name == self._score_by
        key = 0
        if is_score or not definition.report_only:
            key = fingerprint(metric.kind, metric.version, metric.identity(self._helpers), is_score)
        if name != definition.name:
            definition = definition.model_copy(update={"name": name})
        return _Entry(definition, name, metric, metric.score if isinstance(metric, Rule) else None, key)

    def _offered(self, test: Test) -> list[_Entry]:
        entries = self._all if self._by_behavior is None else self._by_behavior.get(test.behavior, [])
        if test.checks:
            entries = list(entries)
            taken = {entry.name for entry in self._all}
            for check in test.checks:
                name = unused_name(check.name, taken)
                taken.add(name)
                entries.append(self._entry(check, name))
        return entries

    def _applying(self, test: Test) -> list[_Entry]:
        return [
            entry
            for entry in self._offered(test)
            if (entry.definition.scope == "both" or entry.definition.scope == test.type)
            and entry.metric.lacks(test) is None
        ]

    def _key(self, test: Test, applying: list[_Entry]) -> int:
        parts = (test.simulation is not None, *[entry.key for entry in applying])
        key = self._keys.get(parts)
        if key is None:
            key = fingerprint(sorted(set(parts[1:]) - {0}), self._user if test.simulation else None)
            if not test.checks:  # each test may have its own, and memory must stay flat
                self._keys[parts] = key
        if not self.is_slow:
            return key
        taken = [
            fingerprint(entry.key, found)
            for entry in applying
            if entry.key and isinstance(entry.metric, SlowMetric)
            if (found := entry.metric.taken_from(test, entry.name, self._aids))
        ]
        return fingerprint(key, sorted(taken)) if taken else key


def unused_name(name: str, taken: set[str]) -> str:
    number, free = 1, name
    while free in taken:
        number += 1
        free = f"{name} ({number})"
    return free


def _is_no_answer(empty: Reply, applying: list[_Entry]) -> bool:
    """Tool calls and a marked refusal are answers. So are retrieved passages, where no metric looks for a text."""
    if empty.tool_calls or empty.refused:
        return False
    return not empty.context or any(entry.key and "output" in entry.metric.inputs for entry in applying)


def _at_once(rule: Callable[[Case], Score] | None, case: Case) -> Score | None:
    """The score, unless it would hold up the other tests' calls."""
    if rule is None or len(case.reply.output) > LONG_OUTPUT:
        return None
    try:
        return rule(case)
    except TimeoutError:
        return None


@cache
def _side_thread() -> ThreadPoolExecutor:
    # Just one: a pattern's timeout counts the whole process's CPU time, so two at once would cut each other short.
    return ThreadPoolExecutor(1, "scoring")


def _why_not(entry: _Entry, test: Test) -> str:
    scope = entry.definition.scope
    if scope != "both" and scope != test.type:
        return f"{entry.name} is for {TYPE_NAMES[scope]} tests"
    lacking = entry.metric.lacks(test)
    return f"{entry.name} needs {lacking}" if lacking else f"{entry.name} is report only"


def _explain(error: Exception) -> str:
    worded = isinstance(error, MetricError | BranchmarkError | TimeoutError) and str(error)
    return _storable(worded or f"{type(error).__name__}: {shorten(str(error), 1000)}")


def _storable(text: str) -> str:
    """A judge's JSON and a function's return value may hold half a surrogate pair, which no database takes."""
    return (text if len(text) <= MAX_REASON else text[:MAX_REASON] + "…").encode(errors="replace").decode()
