"""A metric's `field`: the metric is shown one field of a JSON answer, as if that were the whole answer."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeVar

import jsonpath
from pydantic import InstanceOf

from branchmark.endpoints.paths import compile_path
from branchmark.endpoints.replies import as_json
from branchmark.formats import shorten
from branchmark.metrics.base import EXPECTED, Case, Metric, MetricError, Need, Score, ScoringContext, answers, storable
from branchmark.metrics.json_answers import NoValue, answer_json, expected_json, same, whole_json
from branchmark.model.base import nested
from branchmark.model.chat import Message, Reply
from branchmark.model.test import Test

M = TypeVar("M", bound=Message)

_UNTYPED = object()  # an expected answer that is not JSON with the field


@lru_cache(maxsize=256)
def _compiled(path: str) -> jsonpath.JSONPath:
    found = compile_path("field", path)
    assert isinstance(found, jsonpath.JSONPath)  # the standard's syntax has no compound paths
    return found


def value_at(path: str, document: Any) -> Any:
    """A path that can match several values, such as `$.items[*].name`, gives the list of them."""
    query = _compiled(path)
    try:
        found = query.findall(document) if isinstance(document, dict | list) else []
    except (jsonpath.JSONPathError, RecursionError) as error:
        raise MetricError(f"The field {path} cannot be read: {error}") from None
    if not found:
        raise NoValue("The answer has no such field.")
    return found[0] if query.singular_query() else found


def as_text(value: Any) -> str:
    """A string is itself, and all else is JSON. So is a blank string, which would otherwise be no expected answer."""
    return storable(value if isinstance(value, str) and value.strip() else as_json(value))


def expected_field(path: str, expected: str) -> str:
    """Where the expected answer is JSON that has the field, it is that field. Otherwise it is meant for the field."""
    return expected if (found := _expected_value(path, expected)) is _UNTYPED else as_text(found)


@lru_cache(maxsize=2048)  # more than the tests in flight, as each is read several times
def _expected_value(path: str, expected: str) -> Any:
    if expected.lstrip().startswith(("{", "[", "```")):
        with suppress(NoValue, MetricError):
            return value_at(path, expected_json(expected))
    return _UNTYPED


def _of_its_type(path: str, expected: str, value: Any) -> bool:
    """As texts, the string "null" and null would be the same."""
    found = _expected_value(path, expected)
    return found is _UNTYPED or isinstance(found, str) == isinstance(value, str)


class OneField(Metric):
    """Stands in for a metric that has a `field`, so that no kind need know of fields."""

    metric: InstanceOf[Metric]
    path: str

    @property
    def needs(self) -> Sequence[Need]:
        """An expected answer's field is never blank, so none is parsed just to see that there is one."""
        return [
            need._replace(missing=partial(self._missing, need.missing)) if need.missing and need != EXPECTED else need
            for need in self.metric.needs
        ]

    def _missing(self, missing: Callable[[Test], str | None], test: Test) -> str | None:
        return missing(self._narrowed(test))

    def _narrowed(self, test: Test) -> Test:
        return replace(test, expected=tuple([expected_field(self.path, answer) for answer in test.expected]))

    def identity_for(self, test: Test, context: ScoringContext) -> object:
        return self.metric.identity_for(self._narrowed(test), context)

    def failure(self, test: Test, reason: str) -> Score:
        return self.metric.failure(self._narrowed(test), storable(f"{self.path}: {reason}"))

    async def score(self, case: Case) -> Score:
        """Without the field the answer fails unseen, as a negated metric would pass on nothing."""
        try:
            value = value_at(self.path, answer_json(case.reply.output))
        except NoValue as problem:
            return self.failure(case.test, str(problem))
        metric, test = self.metric, case.test
        if metric.kind == "exact_match":
            test = replace(test, expected=tuple([one for one in answers(test) if _of_its_type(self.path, one, value)]))
            if not test.expected:
                what = "a string, and another type" if isinstance(value, str) else "no string, and one"
                return self.failure(case.test, f"{shorten(as_json(value), 60)} is {what} is expected.")
        test = self._narrowed(test)
        text = as_json(value) if metric.reads_json else as_text(value)
        is_empty = value is None or (isinstance(value, str) and not value.strip())
        is_text = isinstance(value, str) and not is_empty
        alike = [] if is_text else [answer for answer in test.expected if _spells(answer, value)]
        is_expected = alike and any(need.name == EXPECTED.name for need in metric.needs)
        if is_empty and not (is_expected or metric.reads_json):
            return self.failure(case.test, "It is null." if value is None else "It is empty.")
        if metric.picks_one and isinstance(value, list | dict) and len(value) > 1 and not alike:
            return self.failure(case.test, f"{shorten(text, 60)} holds several values, which are not the expected one.")
        # An expected 20 is the answer's 20.0, and an object is the same in any order.
        test.expected = tuple([text if answer in alike else answer for answer in test.expected])
        score = await metric.score(replace(case, test=test, reply=_narrowed_reply(self.path, case.reply, value, text)))
        score.reason = storable(f"{self.path}: {score.reason}") if score.reason else ""
        return score


def _spells(expected: str, value: Any) -> bool:
    try:
        return same(whole_json(expected), value)
    except NoValue:
        return False


def _narrowed_reply(path: str, reply: Reply, value: Any, text: str) -> Reply:
    """Each earlier answer of a conversation becomes its field too. One without the field stays whole."""
    said = [text, *_strings(value)]

    def narrowed(message: M) -> M:
        if message.role != "assistant":
            return message
        try:
            own = value_at(path, answer_json(message.content))
        except NoValue:
            said.append(message.content)
            return message
        said.extend([as_text(own), *_strings(own)])
        return replace(message, content=as_text(own))

    transcript = list(map(narrowed, reply.transcript))
    steps = [replace(step, output=text) if step.output == reply.output else step for step in reply.recorded_steps]
    return replace(reply, output=text, transcript=transcript, received=list(dict.fromkeys(said)), recorded_steps=steps)


def _strings(value: Any) -> list[str]:
    """Those inside a list or an object, as JSON's escapes would hide what must not be said."""
    return [storable(part) for part in nested(value) if isinstance(part, str)]
