"""The run spec, which says what to execute, and the snapshot that a run keeps of what it came to."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, JsonValue, Tag, model_validator

from branchmark.model.base import Name, Value, is_unicode
from branchmark.model.chat import Message, Request
from branchmark.model.chat_template import template_text
from branchmark.model.endpoint import EndpointConfig, EndpointRef, FunctionRef, ModelRef
from branchmark.model.metric import MetricDef, MetricsSource, ResolvedMetrics
from branchmark.model.test import TestType
from branchmark.model.tools import MAX_STEPS, checked_results

Lever = Literal["data", "recipe", "algorithm", "features", "split", "metric", "parameters"]
LoggedField = Literal["tool_calls", "context", "latency", "first_token", "cost", "input_tokens", "output_tokens"]

DEFAULT_CONCURRENCY = 16
MAX_CONCURRENCY = 1024
MAX_REPEATS = 100
MAX_TAGS = 50
MAX_DEPTH = 100
GIT_COMMIT = "git_commit"  # the recorded setting that the CLI and the Python API add

# Without it, one mistake in an inline definition is also reported as "not a string".
_NAME_OR_INLINE = Discriminator(lambda given: "name" if isinstance(given, str) else "inline")
GivenMetric = Annotated[Annotated[Name, Tag("name")] | Annotated[MetricDef, Tag("inline")], _NAME_OR_INLINE]


class Hypothesis(Value):
    expected: str = Field(min_length=1, max_length=2000)
    lever: Lever | None = None
    kind: Literal["improvement", "constraint"] = "improvement"

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"expected": given} if isinstance(given, str) else given


class TestFilter(Value):
    """A test is kept if it meets every part that is given."""

    behaviors: list[str] = []
    categories: list[str] = []
    ids: list[str] = []
    contains: str = ""
    """Text that the input holds, in any letter case."""


class Sample(Value):
    size: int = Field(ge=1)
    seed: int = Field(0, ge=0, lt=2**63)


class RunSpec(Value):
    """With a parent, a field that is not given is inherited, and `params` and `settings` merge key by key."""

    tests: Name | None = None
    """The test set's name."""
    endpoint: (
        Annotated[Annotated[Name, Tag("name")] | Annotated[EndpointConfig, Tag("inline")], _NAME_OR_INLINE] | None
    ) = None
    """A stored endpoint's name, or a whole configuration."""
    output_column: str | None = None
    """Score this column of the test set, and call no endpoint."""
    transcript_column: str | None = None
    """Score the chat messages in this column, tool calls and results included, and call no endpoint."""
    logged: dict[LoggedField, str] = {}
    """Beside such a column: the column of each other thing that was logged, where its name is not the usual one."""
    model: str | None = None
    system_prompt: str | None = None
    prompt_template: Annotated[str | None, BeforeValidator(template_text)] = None
    """Jinja text over `prompt` and the test's variables, or a JSON list of chat messages whose contents are."""
    params: dict[str, JsonValue] = {}
    """Sent with each request. A null removes an inherited one."""
    settings: dict[str, JsonValue] = {}
    """What changed inside your own application: diffed, never sent. A null removes an inherited one."""
    tools: list[dict[str, JsonValue]] = []
    """Tools offered to the model."""
    tool_results: Annotated[dict[str, JsonValue], AfterValidator(checked_results)] = {}
    """What each tool returns: a value, or cases such as [{when: {order: 7}, result: lamp}]. With results, here or in a
    test, the model is called until it answers. Without, its first tool calls are the answer."""
    max_steps: int | None = Field(None, ge=1, le=MAX_STEPS)
    """The most calls to a model with tools for one answer. By default 20."""
    stream: bool = False

    metrics_source: MetricsSource | None = None
    """By default, the highest level that has metrics."""
    metrics: list[GivenMetric] = []
    """Custom metrics, for this run only: names of stored ones, or whole definitions."""
    behavior_metrics: dict[str, list[GivenMetric]] = {}
    """Each behavior's metrics for this run only, in place of those that the workspace stores."""
    score_by: str | None = None
    """A graded metric whose mean is the score, in place of the pass rate. With repeats, also pass@K or pass^K."""
    simulated_user: ModelRef | None = None
    helpers: dict[Name, EndpointConfig] = {}
    """Endpoints, by name, for judges and the simulated user that the workspace does not store."""

    filter: TestFilter = Field(default_factory=TestFilter)
    sample: Sample | None = None
    skip_unscorable: bool = False
    """Leave out the tests that no metric applies to."""
    repeats: int = Field(1, ge=1, le=MAX_REPEATS)
    concurrency: int = Field(DEFAULT_CONCURRENCY, ge=1, le=MAX_CONCURRENCY)
    """Tests in progress at once. 1 is Sequential, in file order."""
    stop_early: bool = False
    """Take the tests in a random order, and stop once the sign of the delta is settled. It is never inherited."""
    reuse: bool | None = None
    """True takes the parent's outputs for the tests whose request is unchanged. By default only judges' verdicts on the
    very same input are taken, and with False nothing is. It is never inherited."""
    max_cost: float | None = Field(None, gt=0, le=1e9)
    """Dollars, judges included. The run stops before it would spend more. It is never inherited."""

    name: Name | None = None
    tags: list[Name] = Field([], max_length=MAX_TAGS)
    parent: str | None = None
    """A run's id or name, `latest`, `latest:TAG` or `production`."""
    hypothesis: Hypothesis | None = None
    inherit: bool = True
    """False takes nothing from the parent: the spec is whole."""

    @property
    def column(self) -> str | None:
        """The one that is scored in place of an endpoint's answers."""
        return self.transcript_column or self.output_column

    @model_validator(mode="after")
    def _can_be_stored(self) -> Self:
        for name in self.model_fields_set:
            if problem := _unstorable(getattr(self, name), MAX_DEPTH):
                raise ValueError(f"{name}: {problem}")
        return self


def _unstorable(value: Any, depth: int) -> str | None:
    if isinstance(value, str):
        return None if is_unicode(value) else "it is not valid Unicode text"
    if isinstance(value, int):
        return None if -(2**63) <= value < 2**63 else "a whole number has at most 64 bits, so give it as text"
    if not isinstance(value, Value | dict | list):
        return None
    if depth == 0:
        return f"it is nested more than {MAX_DEPTH} deep"
    parts = value if isinstance(value, list) else chain(*dict(value).items())
    return next(filter(None, (_unstorable(part, depth - 1) for part in parts)), None)


class TestSetRef(Value):
    id: str
    name: str
    type: TestType
    version_id: str
    version: int


class Reuse(Value):
    """What a run takes from the run that was its parent at the launch."""

    run_id: str
    outputs: bool = False
    judges: list[str] = []
    """The endpoints that are as they were, whose verdicts it takes."""


class Stopping(Value):
    """How a run may stop early."""

    seed: int = 0
    """Of the order of the tests. Each launch draws its own, so that nobody tunes to the tests that come first."""
    race: bool = False
    """It stops once it is behind another run of its sweep, whatever its delta against the parent."""
    only_worse: bool = False
    """Only a fall stops it, as its gate could not pass on a part of the tests."""
    tolerance: float = Field(0, ge=0, lt=1)
    """A fall stops it only once it is shown to be larger than this."""
    unshared: int = 0
    """The parent's tests that were edited or dropped."""


class Snapshot(Value):
    """All that decided an evaluation's outcome. One of `endpoint`, `function` and `output_column` gave the outputs."""

    test_set: TestSetRef
    endpoint: EndpointRef | None = None
    function: FunctionRef | None = None
    output_column: str | None = None
    transcript: bool = False
    """That column holds chat messages."""
    logged: dict[LoggedField, str] = {}
    """The columns that hold the rest of each reply."""
    rescored: bool = False
    """The outputs are another run's, and are never asked for again."""
    model: str | None = None
    system_prompt: str | None = None
    prompt_template: str | None = None
    params: dict[str, JsonValue] = {}
    settings: dict[str, JsonValue] = {}
    tools: list[dict[str, JsonValue]] = []
    tool_results: dict[str, JsonValue] = {}
    max_steps: int | None = None
    stream: bool = False
    metrics: ResolvedMetrics
    simulated_user: ModelRef | None = None
    helpers: dict[str, EndpointRef] = {}
    """The endpoints of the judges and the simulated user, by the name that those use."""
    filter: TestFilter = Field(default_factory=TestFilter)
    sample: Sample | None = None
    narrowed_by_parent: bool = False
    """The filter or the sample was inherited, and not asked for."""
    repeats: int = 1
    concurrency: int = DEFAULT_CONCURRENCY
    stop_early: Stopping | None = None
    """None once it has been resumed, as it then runs to the end."""
    reuse: Reuse | None = None
    max_cost: float | None = None
    """What it may have spent in all. A resume raises it."""

    @property
    def answered_by(self) -> str:
        """What gave the outputs, for people."""
        if self.endpoint:
            return self.endpoint.name
        return f"{self.function.name}()" if self.function else f"column {self.output_column}"

    def request(self, messages: Sequence[Message] = (), **of_test: Any) -> Request:
        """With all that the run sends for every test."""
        return Request(messages, self.model, self.system_prompt, self.params, self.tools, stream=self.stream, **of_test)

    @property
    def sends_vars(self) -> bool:
        if self.output_column is not None:
            return False
        return bool(self.prompt_template or self.function or (self.endpoint and self.endpoint.config.sends_vars))
