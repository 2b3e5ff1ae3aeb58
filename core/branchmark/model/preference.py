"""Which of two runs' outputs a judge, or people, prefer."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from branchmark.model.base import Name, Value
from branchmark.model.chat import Block
from branchmark.model.edge import Tone
from branchmark.model.endpoint import EndpointConfig
from branchmark.model.run import Status, Usage
from branchmark.model.spec import DEFAULT_CONCURRENCY, MAX_CONCURRENCY
from branchmark.stats import Interval

MAX_CRITERIA = 10_000

Pick = Literal["A", "B", "tie"]  # of two outputs, in the order in which they were shown
Outcome = Literal["win", "loss", "tie", "error"]  # of a pair, for the child
Listing = Literal["wins", "losses", "ties", "errors"]
PreferenceGate = Literal["better", "no-worse", "not-clearly-worse"]


class JudgeSpec(Value):
    """Who is to choose between two runs' outputs, and by what."""

    judge: Name | EndpointConfig
    """An endpoint's name, or its configuration."""
    judge_model: Name | None = None
    """By default, the endpoint's own."""
    criteria: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_CRITERIA)] = ""
    """What makes an answer better. By default: correct, complete and clear."""
    concurrency: int = Field(DEFAULT_CONCURRENCY, ge=1, le=MAX_CONCURRENCY)
    max_cost: float | None = Field(None, gt=0)
    """The dollars that it may spend on the calls that are left."""


class Margin(Value):
    """From the child's side. The counts are of pairs, or of votes; the delta and its interval are over tests."""

    wins: int = 0
    losses: int = 0
    ties: int = 0
    errors: int = 0
    """Pairs with a failed result, or without the judge's choice in both orders."""
    tests: int = 0
    delta: float | None = None
    """The share of wins less the share of losses."""
    interval: Interval | None = None
    tone: Tone = "neutral"
    within_noise: bool = False
    incomplete: int = 0
    """The number of errors, where they could turn the delta's sign."""


class Votes(Margin):
    """People's blind votes on pairs whose outputs differ."""

    voters: list[str] = []
    compared: int = 0
    """Votes on pairs that the judge has decided."""
    agreed: int = 0
    opposed: int = 0
    """Votes for the output that the judge rejected. In the other disagreements, one of them saw a tie."""


class Opinion(Value):
    """What the judge said in one order."""

    prefers: Literal["parent", "child", "neither"] | None
    """None where the call failed or was not made."""
    reason: str


class JudgedPair(Value):
    test_id: str
    repeat: int
    input: list[Block]
    """What the two sides have in common."""
    parent: list[Block]
    child: list[Block]
    outcome: Outcome | None
    """None where the judge has not been asked."""
    flipped: bool = False
    opinions: list[Opinion] = []
    """With the parent's output first, then with the child's first."""
    error: str | None = None
    """Why a result cannot be judged."""
    votes: dict[str, Outcome] = {}


class Ballot(Value):
    """A pair to vote on. Nothing in it says which run gave which output."""

    pair: str
    input: list[Block]
    a: list[Block]
    b: list[Block]
    voted: int
    """The pairs that this voter has voted on, of the `total` whose outputs differ."""
    total: int


class Preference(Margin):
    """What a judge made of two runs. It has a delta only once the judge has been asked about every pair."""

    id: str
    parent_id: str
    child_id: str
    judge: str
    judge_model: str | None = None
    criteria: str = ""
    status: Status | Literal["unjudged"]
    """It is `unjudged` before the judge is first asked, and after a run got outputs that the judge has not seen."""
    reason: str | None = None
    """Why it stopped early, or its first error."""
    calls: int = 0
    """All that the pairs need: two for each distinct pair whose outputs differ."""
    calls_left: int = 0
    """What asking now would take, failed calls included."""
    identical: int = 0
    """Ties that needed no call."""
    flipped: int = 0
    """Ties where the choice changed with the order."""
    new: int = 0
    dropped: int = 0
    """Tests of the parent that the child lacks."""
    held_out: int = 0
    """Further tests of the parent that the child lacks, as they have been held out since."""
    worst_delta: float | None = None
    """With every error counted as a loss."""
    worst_interval: Interval | None = None
    usage: Usage = Usage.model_construct()
    votes: Votes | None = None
    sentence: str = ""
    passed: bool | None = None
    """Whether it met the gate, where one was given."""
    gate_reason: str | None = None
    pairs: list[JudgedPair] = []
    """The wins, losses, ties or errors, where they were asked for."""
