"""A run's states, and what summarizing keeps of its results."""

from typing import Annotated, Literal

from pydantic import Field

from branchmark.model.base import Value
from branchmark.model.tool_use import ToolUse
from branchmark.stats import Interval

Kind = Literal["evaluation", "tracked"]
Status = Literal["queued", "running", "succeeded", "partial", "failed", "cancelled", "interrupted", "stopped"]
StopCause = Literal["process_died", "server_stopped", "ctrl_c", "terminated", "settled", "endpoint_down", "helper_down"]
Source = Literal["plan", "clone", "replicate", "rerun", "rescore", "logged", "manual"]
Split = Literal["val", "CV", "in-sample"]
Stage = Literal["validated", "shadow", "production", "archived"]

ACTIVE: tuple[Status, ...] = ("queued", "running")
SCORED: tuple[Status, ...] = ("succeeded", "partial")
RESUMABLE: tuple[Status, ...] = ("partial", "failed", "cancelled", "interrupted", "stopped")
SAME_OUTPUTS: tuple[Source, ...] = ("replicate", "rescore")  # such a run has its parent's outputs
DOWN: tuple[StopCause, ...] = ("endpoint_down", "helper_down")
# The server resumes its own runs after these.
RESTARTABLE: tuple[StopCause, ...] = ("process_died", "server_stopped")
STAGE_NAMES: dict[Stage, str] = {
    "validated": "Validated",
    "shadow": "In shadow",
    "production": "In production",
    "archived": "Archived",
}


class Tally(Value):
    """One behavior, category or metric of a run. The counts are of results; the rates are means over tests."""

    tests: int = 0
    passed: int = 0
    failed: int = 0
    errors: int = 0
    rate: float | None = None
    """The pass rate."""
    mean: float | None = None
    """A metric's mean value, or a group's score."""


class PartTally(Value):
    """One named part of a metric's scores, such as a field of a JSON answer."""

    tests: int
    """Those that have the part."""
    mean: float
    interval: Interval | None = None
    """A share has one. A plain number, such as a count of steps, has none."""


_Count = Annotated[int, Field(ge=0, lt=2**31)]
_Seconds = Annotated[float, Field(ge=0, lt=2**31)]


class Health(Value):
    """What a run's endpoint did during some seconds."""

    seconds: _Seconds
    results: _Count
    errors: _Count
    throttled: _Count
    p50: _Seconds | None
    p90: _Seconds | None
    p99: _Seconds | None


class Usage(Value):
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    at_most: bool = False
    """Some input was cached, and was priced as if it were not."""


class Summary(Value):
    """Of the selection tests, but for `usage`, `judge_usage`, `models` and the held-out counts."""

    interval: Interval | None = None
    metrics: dict[str, Tally] = {}
    parts: dict[str, dict[str, PartTally]] = {}
    """By metric, then by part."""
    behaviors: dict[str, Tally] = {}
    categories: dict[str, Tally] = {}
    tools: dict[str, ToolUse] = {}
    """The most called first."""
    flaky: int = 0
    """Tests that passed some repeats and failed others."""
    cut_off: int = 0
    reused: int = 0
    """Results whose output came from the parent."""
    reused_verdicts: int = 0
    latency: dict[str, float] = {}
    """Seconds: mean, p50, p90 and p99."""
    first_token: float | None = None
    """The median, in seconds."""
    usage: Usage = Usage.model_construct()
    judge_usage: Usage = Usage.model_construct()
    """Judges and the simulated user."""
    models: list[str] = []
    """The models that the replies name."""
    holdout_tests: int = 0
    holdout_errors: int = 0
