"""The metric that holds a JSON answer against the expected object, field by field."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from branchmark.formats import count, shorten
from branchmark.metrics.base import EXPECTED, OUTPUT, Case, Metric, MetricError, Need, Score, answers, fold, storable
from branchmark.metrics.call_matching import Leniency, difference
from branchmark.metrics.json_answers import NoValue, answer_json, expected_json
from branchmark.model.metric import JSON_FIELDS, Parts
from branchmark.model.test import Test

SHOWN_PROBLEMS = 10
_PLAIN_KEY = re.compile(r"[\w$@-]+(?: [\w$@-]+)*")
_MISSING = object()


class _Checked(NamedTuple):
    name: str
    problem: str | None
    is_expected: bool = True


def _expected_objects(test: Test) -> list[dict[str, Any]]:
    """Its errors quote nothing of the test, which may be held out."""
    objects = []
    for answer in answers(test):
        try:
            found = expected_json(answer)
        except NoValue:
            found = None
        if not (found and isinstance(found, dict)):
            raise MetricError(
                f"the expected answer of test {test.id} is not a JSON object with fields, each given once. "
                'Write it like {"intent": "refund"}, or give exact_match the `field` to compare it with.'
            )
        objects.append(found)
    return objects


def _no_object(test: Test) -> str | None:
    try:
        _expected_objects(test)
    except MetricError as error:
        return str(error)
    return None


class JsonFields(Metric):
    """The output is JSON with the fields of the expected object.

    Order, spacing, a code fence and prose around it play no part. A nested field counts by itself, as `address.city`,
    and a list is one field. Its value is the share of the fields that match.
    """

    kind: ClassVar = JSON_FIELDS
    title: ClassVar = "JSON fields"
    needs: ClassVar = (OUTPUT, EXPECTED, Need("expected", _no_object, refuses_run=True))
    graded: ClassVar = True
    exact: bool = Field(False, title="No other fields")
    """Each field that is not expected counts as one more wrong field."""
    ignore_case: bool = False
    """Treat capital and small letters alike, in values."""
    any_order: bool = Field(False, title="Lists in any order")
    """A list matches whatever the order of its items."""

    async def score(self, case: Case) -> Score:
        try:
            given = answer_json(case.reply.output)
        except NoValue as problem:
            return self.failure(case.test, storable(str(problem)))
        if not isinstance(given, dict):
            return self.failure(case.test, "It is JSON, but not an object.")
        return self._best(case.test, given)

    def failure(self, test: Test, reason: str) -> Score:
        return Score(False, 0.0, reason, parts=self._best(test, {}).parts)

    def _best(self, test: Test, given: dict[str, Any]) -> Score:
        return max(
            (self._against(wanted, given) for wanted in _expected_objects(test)), key=lambda score: score.value or 0
        )

    def _against(self, wanted: dict[str, Any], given: dict[str, Any]) -> Score:
        fields = list(self._fields(wanted, given, ""))
        parts: Parts = {field.name: not field.problem for field in fields if field.is_expected}
        problems = [field.problem for field in fields if field.problem]
        right = len(fields) - len(problems)
        reason = f"{right:,} of {count(len(fields), 'field')} right"
        if problems:
            reason += f": {'; '.join(problems[:SHOWN_PROBLEMS])}"
        if len(problems) > SHOWN_PROBLEMS:
            reason += f"; and {len(problems) - SHOWN_PROBLEMS:,} more"
        return Score(not problems, right / len(fields), storable(f"{reason}."), parts=parts)

    def _fields(self, wanted: dict[str, Any], given: Any, path: str) -> Iterator[_Checked]:
        given = given if isinstance(given, dict) else {}
        for key, value in wanted.items():
            name, found = _name(path, key), given.get(key, _MISSING)
            if isinstance(value, dict) and value:
                yield from self._fields(value, found, name)
            elif found is _MISSING:
                yield _Checked(name, f"{name} is missing")
            else:  # every object has the fields of an empty one, so that must match exactly
                yield _Checked(name, difference(value, found, self.exact or value == {}, name, self._leniency))
        for key in given if self.exact else ():
            if key not in wanted:
                yield _Checked(key, f"{shorten(_name(path, key), 60)} is not expected", is_expected=False)

    @cached_property
    def _leniency(self) -> Leniency:
        return Leniency(lambda text: fold(text.strip(), self.ignore_case), self.any_order)

    def summary(self) -> str:
        return super().summary().removesuffix(".") + (", and no others." if self.exact else ".")


def _name(path: str, key: str) -> str:
    """The key "a.b" must not read as the field b of a."""
    if _PLAIN_KEY.fullmatch(key):
        return f"{path}.{key}" if path else key
    return f"{path}[{json.dumps(key, ensure_ascii=not key.isprintable())}]"
