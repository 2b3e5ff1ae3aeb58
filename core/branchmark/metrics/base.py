"""What a metric kind is made of: the case that it sees, and the score that it gives."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field

from branchmark.formats import shorten
from branchmark.model.base import Value
from branchmark.model.chat import Reply
from branchmark.model.endpoint import EndpointRef
from branchmark.model.test import Test

if TYPE_CHECKING:
    from branchmark.endpoints.client import Client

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
    passed: bool
    value: float  # 0..1, and 1 is best
    reason: str = ""

    @classmethod
    def of(cls, passed: bool, reason: str) -> Self:
        return cls(passed, 1.0 if passed else 0.0, reason)


@dataclass(slots=True)
class Case:
    test: Test
    reply: Reply
    # A metric first runs on the event loop. Work that could be long raises TimeoutError there at once, and is
    # started again on a thread with `patient` set.
    patient: bool = False

    @property
    def said(self) -> list[str]:
        """Every answer of a conversation, for what must not be said in any turn."""
        return self.reply.said


@dataclass(slots=True)
class Aids:
    """What a run lends to judges and Python metrics."""

    clients: Mapping[str, "Client"] = field(default_factory=dict)
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    system_prompt: str | None = None
    prompt_template: str | None = None
    without_temperature: set[tuple[str, str | None]] = field(default_factory=set)  # judges, by endpoint and model


class Metric(Value):
    """A kind's fields are its configuration: its form, validation, snapshot and docs all come from them."""

    kind: ClassVar[str]
    title: ClassVar[str]
    # Raise it when the kind's verdicts change. Version 1 is that of the runs that recorded none.
    version: ClassVar[int] = 2
    needs: ClassVar[tuple[str, ...]] = ()  # of the test: "expected" or "sources"
    reads: ClassVar[tuple[str, ...]] = ("output",)  # of the reply, and "prompt" or "triggers" of the test
    graded: ClassVar[bool] = False  # gives values between 0 and 1
    slow: ClassVar[bool] = False
    argument: ClassVar[str | None] = None  # the field that `kind:argument` fills

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        # In `__init_subclass__` the class still validates as its parent, and another thread could find it so.
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @property
    def needed(self) -> tuple[str, ...]:
        """`needs`, for kinds whose fields decide it."""
        return self.needs

    @property
    def inputs(self) -> set[str]:
        """All that it looks at."""
        return {*self.needed, *self.reads}

    def lacks(self, test: Test) -> str | None:
        """What the test would need for this metric to apply."""
        needed = self.needed
        if "expected" in needed and not test.has_expected:
            return "an expected answer"
        if "sources" in needed and not test.has_sources:
            return "expected sources"
        return None

    @property
    def goes_by_shape(self) -> bool:
        """Whether it applies to all tests of one `Test.shape` or to none. A kind's own `lacks` may read the words."""
        return type(self).lacks is Metric.lacks

    def pinned(self) -> Self:
        """With whatever a snapshot must record besides what the user gave."""
        return self

    def identity(self, helpers: Mapping[str, EndpointRef]) -> object:
        """Equal for two metrics of one kind that score alike."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def summary(self) -> str:
        """When it passes, in one short line."""
        return (self.__doc__ or "").partition("\n")[0]


class Rule(Metric):
    """A deterministic metric."""

    def score(self, case: Case) -> Score:
        raise NotImplementedError


class SlowMetric(Metric):
    """A metric that waits for a model or for the team's own code."""

    slow: ClassVar = True

    def prepare(self, name: str, aids: Aids) -> object:
        """Finds what it will call. BadInput where that is missing."""
        return None

    def require(self, test: Test, name: str) -> None:
        """BadInput where the test lacks a variable that it cannot do without."""

    def taken_from(self, test: Test, name: str, aids: Aids) -> object:
        """What it reads of the test's variables, if anything. Tests are scored alike only where that is equal."""
        return None

    async def score(self, case: Case, name: str, aids: Aids, paid: list[Reply]) -> Score:
        """Each reply of a model goes into `paid`, even where it turns out to be of no use."""
        raise NotImplementedError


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
    """The expected answers. A blank one is in every output, so it is no answer."""
    return [answer for given in test.expected if (answer := given.strip())]


def quoted(*texts: str) -> str:
    shown = ", ".join([f"“{shorten(text, 60) or text[:9].encode('unicode_escape').decode()}”" for text in texts[:5]])
    return shown if len(texts) <= 5 else f"{shown} and {len(texts) - 5:,} more"


def model_identity(endpoint: str, model: str | None, helpers: Mapping[str, EndpointRef]) -> object:
    """A judge or simulated user is its model, wherever that is served. Without a model's name, it is its endpoint."""
    helper = helpers.get(endpoint)
    return model or (endpoint if helper is None else helper.config.model or helper.config.settings)
