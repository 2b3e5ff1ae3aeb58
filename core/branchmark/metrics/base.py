"""The metric interface: what a metric needs, the case that it is given, and the score that it returns."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.model.base import Value
from branchmark.model.chat import Reply
from branchmark.model.endpoint import EndpointRef
from branchmark.model.metric import Parts
from branchmark.model.result import Result
from branchmark.model.test import Test

if TYPE_CHECKING:
    from branchmark.endpoints.client import Client
    from branchmark.endpoints.judge_model import JudgeModel

MAX_TEXT = 100_000

Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]
Paragraphs = Annotated[Text, Field(json_schema_extra={"multiline": True})]
ADVANCED: dict[str, Any] = {"advanced": True}  # as a field's json_schema_extra, folds it away in the form
Share = Annotated[float, Field(ge=0, le=1)]

# Models write these where people type the plain ones.
_TYPOGRAPHY = tuple(zip("’‘“”\u00a0\u202f\u2009\u2011", "''\"\"   -", strict=True))

KINDS: dict[str, type["Metric"]] = {}


class MetricError(Exception):
    """The metric could not be computed. That is neither a pass nor a fail."""


@dataclass(slots=True)
class Score:
    passed: bool | None  # None for a report-only metric's plain numbers
    value: float | None  # 0..1, and 1 is best; or such a number
    reason: str = ""
    label: str | None = None  # the class that the answer names
    parts: Parts | None = None

    @classmethod
    def of(cls, passed: bool, reason: str) -> Self:
        return cls(passed, 1.0 if passed else 0.0, reason)


@dataclass(slots=True)
class ScoringContext:
    """What a metric may use of the run."""

    clients: Mapping[str, "Client"]  # of the judges, by endpoint name
    system_prompt: str | None
    prompt_template: str | None
    judges: dict[int, "JudgeModel"]  # those asked so far, shared by all metrics of the run
    function: Callable[..., Any] | None  # the one that the program passed for this metric
    classes: tuple[str, ...] = ()  # that the run's tests expect
    decides: bool = True  # whether this metric is part of a verdict or of the score


@dataclass(slots=True)
class Case:
    """One reply to score."""

    test: Test
    reply: Reply
    context: ScoringContext
    add_usage: Callable[[Reply], None]  # counts a judge's tokens and cost toward the result
    result: Result | None = None  # in a run: it offers the parent's judgements, and keeps the new ones


class Need(NamedTuple):
    """An input of a metric, from the test or from the reply."""

    name: str
    # Says what a test lacks, or returns None. The metric applies only to tests that lack nothing.
    missing: Callable[[Test], str | None] | None = None
    refuses_run: bool = False  # the metric applies all the same, and preflight refuses the run with that text


OUTPUT, PROMPT, CONTEXT = Need("output"), Need("prompt"), Need("context")
EXPECTED = Need("expected", lambda test: None if any(map(str.strip, test.expected)) else "an expected answer")
SOURCES = Need("sources", lambda test: None if any(map(str.strip, test.sources)) else "expected sources")


class Metric(Value):
    """A kind's fields are its configuration: its form, validation, snapshot and docs all come from them."""

    kind: ClassVar[str]
    title: ClassVar[str]
    # Raise it when the kind's verdicts change. Version 1 is that of the runs that recorded none.
    version: ClassVar[int] = 2
    graded: ClassVar[bool] = False  # gives values between 0 and 1
    slow: ClassVar[bool] = False  # waits for a model or for the user's code, so the output is stored first
    argument: ClassVar[str | None] = None  # the field that `kind:argument` fills
    reads_json: ClassVar[bool] = False  # a `field` comes to it as JSON, so a string has its quotes
    picks_one: ClassVar[bool] = False  # finds one answer in a text, so of a `field`'s values it would check only one

    field: Annotated[str, Field(max_length=1000)] | None = Field(None, title="Field of a JSON answer")
    """A JSONPath such as `$.intent`. The metric reads only that field, and an answer without it fails."""

    @field_validator("field")
    @classmethod
    def _is_path(cls, path: str | None) -> str | None:
        if path is None:
            return None
        from branchmark.endpoints.paths import compile_path, with_root

        try:
            compile_path("field", path)
        except BadInput as error:
            raise ValueError(error) from None
        return with_root(path)

    @model_validator(mode="after")
    def _reads_its_field(self) -> Self:
        if self.field and OUTPUT not in self.needs:
            raise ValueError("field: this metric does not read the answer, so it cannot read a field of it")
        return self

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        # In `__init_subclass__` the class still validates as its parent, and another thread could find it so.
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @property
    def needs(self) -> Sequence[Need]:
        """Everything that it reads. A kind sets a class variable, or a property where its fields decide."""
        return (OUTPUT,)

    async def score(self, case: Case) -> Score:
        """Runs on the event loop that makes the calls, so work that may take long goes through `metrics.threads`."""
        raise NotImplementedError

    def failure(self, test: Test, reason: str) -> Score:
        """The score where there is no answer to look at."""
        return Score.of(False, reason)

    def lacks(self, test: Test) -> str | None:
        """The first of its needs that keeps it from applying to the test."""
        missing = (need.missing(test) for need in self.needs if need.missing and not need.refuses_run)
        return next(filter(None, missing), None)

    def pinned(self) -> Self:
        """The metric with whatever a snapshot must record besides the user's fields."""
        return self

    def identity(self, helpers: Mapping[str, EndpointRef]) -> object:
        """Equal for two metrics of one kind that score alike."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def whole_identity(self, helpers: Mapping[str, EndpointRef]) -> object:
        """With its `field`, which no kind's own identity need hold."""
        return (self.identity(helpers), self.field) if self.field else self.identity(helpers)

    def identity_for(self, test: Test, context: ScoringContext) -> object:
        """What a test's variables add to the identity of a slow metric, such as the rubric that they fill in."""
        return None

    def summary(self) -> str:
        """When it passes, in one short line."""
        return (self.__doc__ or "").partition("\n")[0]


def fold(text: str, ignore_case: bool) -> str:
    """Removes the differences that a reader would not see."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
        for typeset, plain in _TYPOGRAPHY:  # many times quicker than `translate`, which looks up each character
            text = text.replace(typeset, plain)
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    return text.casefold() if ignore_case else text


def answers(test: Test) -> list[str]:
    """The expected answers. Blank ones are left out, as every output would contain them."""
    return [answer for given in test.expected if (answer := given.strip())]


def quoted(*texts: str) -> str:
    shown = ", ".join([f"“{shorten(text, 60) or text[:9].encode('unicode_escape').decode()}”" for text in texts[:5]])
    return shown if len(texts) <= 5 else f"{shown} and {len(texts) - 5:,} more"


def storable(text: str) -> str:
    """JSON and a function's return value may hold half a surrogate pair, which no database takes."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def model_identity(endpoint: str, model: str | None, helpers: Mapping[str, EndpointRef]) -> object:
    """Identifies a judge or simulated user by its model's name or, where there is none, by its endpoint."""
    helper = helpers.get(endpoint)
    return model or (endpoint if helper is None else helper.config.model or helper.config.settings)
