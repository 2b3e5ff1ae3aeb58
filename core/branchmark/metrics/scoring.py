"""Scoring a result: which metrics apply to its test, what each says, and the verdict."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from branchmark.endpoints.failures import EndpointDown
from branchmark.errors import BadInput, BranchmarkError
from branchmark.formats import shorten
from branchmark.metrics.base import OUTPUT, Case, Metric, MetricError, Score, ScoringContext, model_identity, storable
from branchmark.metrics.kinds import build, with_field
from branchmark.metrics.threads import in_thread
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
    """A metric of the run, with what is worked out once and not for each test."""

    definition: MetricDef
    name: str
    built: Metric
    metric: Metric  # the same, `with_field`
    context: ScoringContext
    conditions: list[Callable[[Test], str | None]]  # each says what a test lacks for the metric to apply
    key: int  # equal for metrics that score alike; 0 for one that decides nothing

    def why_not(self, test: Test) -> str | None:
        """Why the metric does not apply to the test. None where it does."""
        scope = self.definition.scope
        if scope != "both" and scope != test.type:
            return f"{self.name} is for {TYPE_NAMES[scope]} tests"
        for condition in self.conditions:
            if missing := condition(test):
                return f"{self.name} needs {missing}"
        return None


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
        self._helpers, self._score_by = helpers, resolved.scoring_metric
        self._functions = functions
        self._context = partial(ScoringContext, clients, system_prompt, prompt_template, {})
        self._classes = tuple(resolved.classes)
        self._other_classes = {name: tuple(classes) for name, classes in resolved.other_classes.items()}
        self._user = simulated_user and model_identity(simulated_user.endpoint, simulated_user.model, helpers)
        entries = {given.name: self._entry(given, given.name) for given in resolved.definitions}
        self._all = list(entries.values())
        self._by_behavior: dict[str | None, list[_Entry]] | None = None
        if resolved.source == "behavior":
            self._by_behavior = {key: [entries[name] for name in names] for key, names in resolved.by_behavior.items()}
        self._keys: dict[tuple[int, ...], int] = {}
        # A helper that no definition names is the judge of some test's own check, or the simulated user.
        self.is_slow = bool(helpers) or any(entry.built.slow for entry in self._all)
        self._may_refuse = any(need.refuses_run for entry in self._all for need in entry.metric.needs)

    def require_variables(self, test: Test) -> None:
        """BadInput where the test lacks something for which a metric refuses the run."""
        for entry in self._applying(test) if self._may_refuse or test.checks else ():
            for need in entry.metric.needs:
                if need.refuses_run and need.missing and (missing := need.missing(test)):
                    raise BadInput(f"Metric {entry.name!r}: {missing}")

    def names(self, test: Test) -> tuple[str, ...]:
        """The names of the metrics that apply, or none where those would give no verdict or no score."""
        applying = self._applying(test)
        names = tuple([entry.name for entry in applying])
        counts = not all([entry.definition.report_only for entry in applying])  # noqa: C419 - a list is quicker
        return names if counts and (self._score_by is None or self._score_by in names) else ()

    def metrics_for(self, test: Test) -> list[tuple[str, Metric]]:
        """Those that apply, each with its name."""
        return [(entry.name, entry.built) for entry in self._applying(test)]

    def unscorable(self, test: Test) -> str | None:
        """Why the test would get no verdict or no score."""
        if self.names(test):
            return None
        candidates = self._candidates(test)
        if any(not entry.definition.report_only for entry in self._applying(test)):
            missing = [entry.why_not(test) for entry in candidates if entry.name == self._score_by]
            return f"the run is scored by {self._score_by}, but {missing[0] if missing else 'its behavior lacks that'}"
        if candidates:
            return "; ".join(entry.why_not(test) or f"{entry.name} is report only" for entry in candidates)
        if test.behavior is None:
            return "it has no behavior, and neither the run nor the test set has metrics"
        return f"its behavior {test.behavior!r} has no metrics for {TYPE_NAMES[test.type]} tests"

    def why_not(self, name: str, test: Test) -> str | None:
        """Why the run's metric of this name does not apply to the test. None where it does."""
        entry = next(entry for entry in self._all if entry.name == name)
        return entry.why_not(test)

    def scoring_key(self, test: Test) -> int:
        """Equal where two tests are scored alike. Names, order and report-only metrics play no part."""
        return self._key(test, self._applying(test))

    async def score(self, result: Result) -> None:
        test, reply = result.test, result.reply
        if test.per_repeat:
            test = test.in_repeat(result.repeat)
        applying = self._applying(test)
        result.scoring = self._key(test, applying)
        if reply is None:
            result.verdict, result.score, result.metrics = "error", None, []
            result.error = result.error or "There is no output to score."
            return
        result.judgements = ()
        metrics, is_long = [], len(reply.output) > LONG_OUTPUT
        unanswered = (not reply.output or reply.output.isspace()) and _is_no_answer(reply, applying)
        for entry in applying:
            metric, report_only = entry.metric, entry.definition.report_only
            case = Case(test, reply, entry.context, result.add_judge_usage, result)
            try:
                if reply.unfinished and entry.key:
                    score = metric.failure(test, reply.unfinished)
                elif unanswered and entry.key:
                    reason = "The answer is empty." + (" It was cut off." if reply.cut_off else "")
                    score = metric.failure(test, reason)
                elif entry.built.slow:
                    score = await metric.score(case)
                    score.reason = _storable(score.reason)
                else:
                    score = await (in_thread(partial(_score_blocking, metric, case)) if is_long else metric.score(case))
                metrics.append(
                    MetricResult(
                        entry.name, score.passed, score.value, score.reason, None, report_only, score.label, score.parts
                    )
                )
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

    def _entry(self, definition: MetricDef, name: str) -> _Entry:
        metric = build(definition)
        is_score = name == self._score_by
        key = 0
        if is_score or not definition.report_only:
            key = fingerprint(metric.kind, metric.version, metric.whole_identity(self._helpers), is_score)
        context = self._context(self._functions.get(name), self._other_classes.get(name, self._classes), bool(key))
        scoring = with_field(metric)
        conditions = [need.missing for need in scoring.needs if need.missing and not need.refuses_run]
        return _Entry(definition, name, metric, scoring, context, conditions, key)

    def _candidates(self, test: Test) -> list[_Entry]:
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
        return [entry for entry in self._candidates(test) if entry.why_not(test) is None]

    def _key(self, test: Test, applying: list[_Entry]) -> int:
        parts = (test.simulation is not None, *[entry.key for entry in applying])
        key = self._keys.get(parts)
        if key is None:
            key = fingerprint(sorted(set(parts[1:]) - {0}), self._user if test.simulation else None)
            if not test.checks:  # each test may have its own, and memory must stay flat
                self._keys[parts] = key
        if not self.is_slow:
            return key
        per_test = [
            fingerprint(entry.key, found)
            for entry in applying
            if entry.key and (found := entry.metric.identity_for(test, entry.context))
        ]
        return fingerprint(key, sorted(per_test)) if per_test else key


def unused_name(name: str, taken: set[str]) -> str:
    number, free = 1, name
    while free in taken:
        number += 1
        free = f"{name} ({number})"
    return free


def _is_no_answer(empty: Reply, applying: list[_Entry]) -> bool:
    """Tool calls and a marked refusal are answers.

    Where no metric looks for a text, so are retrieved passages, and tools that were run before the model fell silent.
    """
    steps = empty.recorded_steps
    ran_tools = any(step.kind == "tool" and (step.output is not None or step.error) for step in steps)
    if empty.refused or (empty.tool_calls and not (ran_tools and steps[-1].kind == "model")):
        return False
    return not (empty.context or empty.tool_calls) or any(
        entry.key and OUTPUT in entry.metric.needs for entry in applying
    )


def _score_blocking(metric: Metric, case: Case) -> Score:
    return asyncio.run(metric.score(case))


def _explain(error: Exception) -> str:
    message = isinstance(error, MetricError | BranchmarkError | TimeoutError) and str(error)
    return _storable(message or f"{type(error).__name__}: {shorten(str(error), 1000)}")


def _storable(text: str) -> str:
    return storable(text if len(text) <= MAX_REASON else text[:MAX_REASON] + "…")
