"""LLM judges: a model on any endpoint grades the output by a rubric."""

import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import orjson
from pydantic import Field, model_validator

from branchmark.endpoints.failures import BadRequest
from branchmark.endpoints.judge_model import DEFAULT_PARAMS, JudgeModel
from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.metrics.base import (
    ADVANCED,
    CONTEXT,
    EXPECTED,
    OUTPUT,
    PROMPT,
    Case,
    Metric,
    MetricError,
    Need,
    Paragraphs,
    Score,
    ScoringContext,
    model_identity,
    quoted,
)
from branchmark.metrics.judging import (
    FRAME,
    ask_judge,
    is_template,
    judge_prompt,
    material,
    rubric_template,
    rubric_values,
)
from branchmark.metrics.kinds.structure import JsonObject
from branchmark.metrics.kinds.text import Texts
from branchmark.model.base import Name, fingerprint, is_storable
from branchmark.model.endpoint import EndpointRef
from branchmark.model.result import Judgement
from branchmark.model.test import Test

DEFAULT_JUDGE = "judge"
REUSED = "(Reused: the judge said this of the same input in an earlier run.)"
MAX_KEPT = 10_000  # characters

_OPERATORS = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
    "=": operator.eq,
    "!=": operator.ne,
}


class Judge(Metric):
    slow: ClassVar = True
    argument: ClassVar = "rubric"
    rubric: Paragraphs
    """What to judge, and what each score or category means. `{{ name }}` is the test's variable of that name."""
    endpoint: Name = Field(DEFAULT_JUDGE, title="Judge endpoint")
    """The endpoint that serves the judge."""
    model: Name | None = None
    """By default, the endpoint's own."""
    use_expected: bool = Field(False, title="Show the expected answer")
    """The judge sees the expected answer. It then applies only to tests that have one."""
    use_context: bool = Field(False, title="Show the context")
    """The judge sees what the endpoint retrieved, or else the test's context. With neither, it is an error."""
    use_system_prompt: bool = Field(False, title="Show the system prompt")
    """The judge sees the run's system prompt."""
    params: JsonObject = Field(DEFAULT_PARAMS, title="Parameters", json_schema_extra=ADVANCED)
    """Sent with each request. The default is left out for a model that refuses a temperature."""

    @property
    def needs(self) -> Sequence[Need]:
        needs = [OUTPUT, PROMPT] + [EXPECTED] * self.use_expected + [CONTEXT] * self.use_context
        return [*needs, Need("vars", self._missing_variable, refuses_run=True)] if is_template(self.rubric) else needs

    @property
    def variables(self) -> set[str]:
        """The variables that the rubric requires."""
        return rubric_template(self.rubric).variables if is_template(self.rubric) else set()

    def pinned(self) -> Self:
        """A rubric is checked here, where it is given, so that one in a stored run always opens."""
        if "output" in self.variables:
            raise BadInput("A rubric cannot hold {{ output }}. The judge is shown the output below it.")
        return self

    def _missing_variable(self, test: Test) -> str | None:
        values = rubric_values(test)
        if missing := self.variables - values.keys():
            return (
                f"its rubric uses {min(missing)!r}, which test {test.id} lacks or leaves blank. It has: "
                f"{', '.join(values)}. To show the judge the braces, put them in {{% raw %}}…{{% endraw %}}."
            )
        try:
            self._rubric_for(test)
        except BadRequest as error:
            return f"test {test.id}: {error}"
        return None

    def identity_for(self, test: Test, context: ScoringContext) -> object:
        try:
            return self._rubric_for(test) if is_template(self.rubric) else None
        except (BadInput, BadRequest):  # its result is an error
            return None

    def _rubric_for(self, test: Test) -> str:
        return rubric_template(self.rubric).render(rubric_values(test)) if is_template(self.rubric) else self.rubric

    def identity(self, helpers: Mapping[str, EndpointRef]) -> object:
        fields = self.model_dump(mode="json", exclude_defaults=True, exclude={"endpoint", "model"})
        return fields, model_identity(self.endpoint, self.model, helpers), FRAME

    async def ask(self, case: Case, key: str, wanted: str, choices: Sequence[str] | None = None) -> tuple[Any, str]:
        if self.endpoint not in case.context.clients:
            raise MetricError(f"The run has no endpoint {self.endpoint!r} for this judge.")
        blocks = material(
            case, expected=self.use_expected, context=self.use_context, system_prompt=self.use_system_prompt
        )
        prompt = judge_prompt(self._rubric_for(case.test), blocks, f'"{key}": <{wanted}>')
        request, result = fingerprint(self.version, self.model, self.params, ascii(prompt)), case.result
        if result and (earlier := result.take_judgement(self.endpoint, request)):
            return earlier.verdict, f"{earlier.reason} {REUSED}".strip()
        judged = (text for _, text in blocks)
        verdict, reason = await ask_judge(self._model_in(case.context), prompt, key, choices, judged, case.add_usage)
        if result and _can_be_kept(verdict) and _can_be_kept(reason):
            result.judgements = [*result.judgements, Judgement(self.endpoint, request, verdict, reason)]
        return verdict, reason

    def _model_in(self, context: ScoringContext) -> JudgeModel:
        key = fingerprint(self.endpoint, self.model, self.params)
        if key not in context.judges:
            context.judges[key] = JudgeModel(context.clients[self.endpoint], self.model, self.params)
        return context.judges[key]

    def _summary_with(self, outcome: str) -> str:
        return f"{quoted(self.model or self.endpoint)} gives {outcome} on: {shorten(self.rubric, 70)}"


class NumericJudge(Judge):
    """A model gives a score, which must meet a threshold.

    Its value is the score scaled to 0..1, and turned over where low scores pass.
    """

    kind: ClassVar = "numeric_judge"
    title: ClassVar = "LLM judge with a score"
    graded: ClassVar = True
    min_score: float = Field(1, title="Lowest score")
    """The bottom of the scale."""
    max_score: float = Field(5, title="Highest score")
    """The top of the scale."""
    operator: Literal[">=", ">", "<=", "<", "=", "!="] = ">="
    """How the score must compare with the threshold."""
    threshold: float = 4
    """On the judge's own scale."""

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.min_score >= self.max_score:
            raise ValueError("min_score must be below max_score")
        if len({self._passes(score) for score in (self.min_score, self.max_score, self._nearest())}) == 1:
            outcome = "pass" if self._passes(self.min_score) else "fail"
            raise ValueError(f"every score from {self._scale()} would {outcome} {self.operator} {self.threshold:g}")
        return self

    async def score(self, case: Case) -> Score:
        given, reason = await self.ask(case, "score", f"a number from {self._scale()}")
        score = float(given) if isinstance(given, str) and re.fullmatch(r"-?\d+(\.\d+)?", given) else given
        if type(score) not in (int, float) or not self.min_score <= score <= self.max_score:
            raise MetricError(f"The judge's score {shorten(repr(given), 40)} is not a number from {self._scale()}.")
        return Score(self._passes(score), self._value(score), f"Score {score:g} ({self._scale()}). {reason}".strip())

    def _passes(self, score: float) -> bool:
        return bool(_OPERATORS[self.operator](score, self.threshold))

    def _value(self, score: float) -> float:
        if self.operator in ("=", "!="):
            away = abs(score - self.threshold) / max(self.max_score - self.threshold, self.threshold - self.min_score)
            return 1 - away if self.operator == "=" else away
        height = (score - self.min_score) / (self.max_score - self.min_score)
        return height if self.operator.startswith(">") else 1 - height

    def _nearest(self) -> float:
        return min(max(self.threshold, self.min_score), self.max_score)

    def _scale(self) -> str:
        return f"{self.min_score:g} to {self.max_score:g}"

    def summary(self) -> str:
        return self._summary_with(f"a score {self.operator} {self.threshold:g}")


class CategoricalJudge(Judge):
    """A model picks a category, which must be a passing one."""

    kind: ClassVar = "categorical_judge"
    title: ClassVar = "LLM judge with categories"
    categories: Texts = ["yes", "no"]
    """All that the judge may answer."""
    passing: Texts = ["yes"]
    """The categories that pass."""

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        categories, passing = set(map(_normalized, self.categories)), set(map(_normalized, self.passing))
        if len(categories) < len(self.categories):
            raise ValueError("two categories are the same")
        if not passing < categories:
            raise ValueError("passing must be some, but not all, of the categories")
        return self

    async def score(self, case: Case) -> Score:
        listed = ", ".join(orjson.dumps(category).decode() for category in self.categories)
        given, reason = await self.ask(case, "category", f"one of {listed}", self.categories)
        category = next(
            (category for category in self.categories if _normalized(category) == _normalized(str(given))), None
        )
        if category is None:
            raise MetricError(f"The judge's category {quoted(str(given))} is not one of {quoted(*self.categories)}.")
        return Score.of(
            _normalized(category) in map(_normalized, self.passing), f"Category {quoted(category)}. {reason}".strip()
        )

    def summary(self) -> str:
        return self._summary_with(" or ".join(map(quoted, self.passing[:3])))


def _can_be_kept(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= MAX_KEPT and is_storable(value)
    return type(value) in (int, float) and abs(value) < 2**53


def _normalized(category: str) -> str:
    return category.strip().casefold()
