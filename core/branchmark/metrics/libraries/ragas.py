"""A Ragas metric: one of `ragas.metrics.collections`, which takes keywords, or an older one, which takes a sample."""

import inspect
import re
from collections.abc import Collection
from importlib import import_module
from typing import Any, ClassVar

from branchmark.errors import BadInput
from branchmark.metrics.base import Case, Score
from branchmark.metrics.libraries.adapter import (
    Adapter,
    arguments_of,
    as_share,
    expected_of,
    on_their_loop,
    question_of,
    turns_of,
)

# What each input needs of a test. Any that is neither here nor always given is the test's variable of that name.
_NEEDS = {"reference": "expected", "reference_contexts": "context", "reference_tool_calls": "expected_calls"}
_FROM_REPLY = frozenset({"user_input", "response", "retrieved_contexts"})
_LOWER_IS_BETTER = frozenset({"NoiseSensitivity", "harmfulness", "maliciousness"})  # by class, or by name
_COSINES = frozenset({"SemanticSimilarity", "AnswerRelevancy", "ResponseRelevancy"})
_ONE, _MANY = "SINGLE_TURN", "MULTI_TURN"
_WAY_OUT = "Call it in a function of your own that returns a number from 0 to 1."


class Ragas(Adapter):
    library: ClassVar = "ragas"

    def __init__(self, metric: Any) -> None:
        super().__init__(metric)
        self._kinds = {kind.__name__ for kind in type(metric).__mro__}
        self._takes_sample = hasattr(metric, "get_required_columns")
        # For one answer, for a conversation or for both: whether each input is required.
        self._inputs: dict[str, dict[str, bool]]
        if self._takes_sample:
            required, every = metric.required_columns, metric.get_required_columns(with_optional=True)
            self._inputs = {form: {name: name in required[form] for name in every[form]} for form in every}
        else:
            parameters = inspect.signature(metric.ascore).parameters
            named = [each for each in parameters.values() if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
            takes_messages = "user_input" in parameters and "Message" in str(parameters["user_input"].annotation)
            self._inputs = {
                _MANY if takes_messages else _ONE: {each.name: each.default is each.empty for each in named}
            }

    @property
    def name(self) -> str:
        return str(self.metric.name)

    def options(self) -> dict[str, Any]:
        if not any(self._inputs.values()):
            raise BadInput(f"The Ragas metric {self.name!r} does not say which inputs it takes. {_WAY_OUT}")
        if self._takes_sample and getattr(self.metric, "llm", True) is None:
            raise BadInput(f"The Ragas metric {self.name!r} has no model. Give it one, as llm=...")
        self._scale()
        return {"lower_is_better": bool(_LOWER_IS_BETTER & {self.name, *self._kinds})}

    def needs(self) -> Collection[str]:
        inputs = self._inputs.get(_ONE) or self._inputs[_MANY]
        found = {_NEEDS.get(name, name) for name, required in inputs.items() if required and name not in _FROM_REPLY}
        if getattr(self.metric, "with_reference", False):
            found.add("expected")
        return found | ({"tool_calls"} if "expected_calls" in found else set())

    def variables(self) -> Collection[str]:
        return {name for inputs in self._inputs.values() for name in inputs} - _FROM_REPLY - _NEEDS.keys()

    async def read(self, case: Case) -> Score:
        many = _ONE not in self._inputs or (_MANY in self._inputs and case.test.type == "multi_turn")
        given, reason = self._arguments(case, many), ""
        if not self._takes_sample:
            result = await on_their_loop(self.metric.ascore(**given))
            score, reason = result.value, str(result.reason or "")
        elif many:
            score = await on_their_loop(self.metric.multi_turn_ascore(import_module("ragas").MultiTurnSample(**given)))
        else:
            score = await on_their_loop(
                self.metric.single_turn_ascore(import_module("ragas").SingleTurnSample(**given))
            )
        if self._kinds & _COSINES and isinstance(score, float) and score < 0:
            score = 0.0
        return Score(None, as_share(score, *self._scale()), reason)

    def _scale(self) -> tuple[float, float]:
        """A 1 on a scale from 1 to 5 must not pass for a perfect score."""
        rubrics = getattr(self.metric, "rubrics", None)
        levels = {int(found[0]) for key in rubrics or () if (found := re.search(r"\d+", str(key)))}
        if len(levels) > 1:
            return min(levels), max(levels)
        allowed = getattr(self.metric, "allowed_values", (0, 1))
        is_discrete = getattr(getattr(self.metric, "output_type", None), "name", None) in ("DISCRETE", "RANKING")
        if rubrics or is_discrete or "InstanceRubrics" in self._kinds or not isinstance(allowed, tuple | range):
            raise BadInput(f"The scale of the Ragas metric {self.name!r} is not known. {_WAY_OUT}")
        return allowed[0], allowed[-1]

    def _arguments(self, case: Case, many: bool) -> dict[str, Any]:
        test, inputs, messages = case.test, self._inputs[_MANY if many else _ONE], import_module("ragas.messages")
        wanted = [messages.ToolCall(name=call.name, args=call.arguments) for call in test.expected_calls or ()]
        known = test.vars | {
            "user_input": _messages(case, "reference_tool_calls" in inputs) if many else question_of(case),
            "response": case.reply.output,
            "retrieved_contexts": self.retrieved(case, required=inputs.get("retrieved_contexts", False)),
            "reference": expected_of(case),
            "reference_contexts": list(test.context) or None,
            "reference_tool_calls": None if test.expected_calls is None else wanted,
        }
        return {name: known[name] for name in inputs if known.get(name) is not None}


adapt = Ragas


def _messages(case: Case, needs_tools: bool) -> list[Any]:
    kinds, messages = import_module("ragas.messages"), []
    for turn in turns_of(case, needs_tools=needs_tools):
        for step in turn.tools:
            call = kinds.ToolCall(name=step.name or "", args=arguments_of(step))
            messages.append(kinds.AIMessage(content="", tool_calls=[call]))
            if (result := step.error or step.output) is not None:
                messages.append(kinds.ToolMessage(content=str(result)))
        messages.append((kinds.HumanMessage if turn.role == "user" else kinds.AIMessage)(content=turn.content))
    return messages
