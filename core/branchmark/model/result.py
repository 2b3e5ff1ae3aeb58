"""One test's outcome in one run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from branchmark.model.chat import Reply
from branchmark.model.metric import MetricResult, Verdict
from branchmark.model.test import Test


@dataclass(slots=True)
class Judgement:
    """What a judge said, before a metric made a score of it."""

    endpoint: str
    request: int  # a hash of all that it was sent
    verdict: str | int | float
    reason: str
    reused: bool = False


@dataclass(slots=True)
class Result:
    position: int  # of the test in its set's version
    repeat: int  # from 0
    test: Test
    reply: Reply | None = None  # None where the call failed
    verdict: Verdict | None = None  # None while a stored output waits for its score
    score: float | None = None  # 1 or 0, or the value of the metric that the run is scored by
    error: str | None = None
    metrics: list[MetricResult] = field(default_factory=list)
    scoring: int = 0  # equal where two tests are scored alike
    judge_input_tokens: int = 0
    judge_output_tokens: int = 0
    judge_cost: float | None = None
    judge_cost_at_most: bool = False
    fragment: Reply | None = None  # the turns or steps of a test that broke off: shown and paid for, but never scored
    trace_id: str | None = None  # which the application got in each request's `traceparent`
    trace_url: str | None = None
    judgements: Sequence[Judgement] = ()
    offered: Sequence[Judgement] = ()  # the parent's, while the result waits for its score; never stored

    @property
    def has_reused_verdict(self) -> bool:
        return any(judgement.reused for judgement in self.judgements)

    def take_judgement(self, endpoint: str, request: int) -> Judgement | None:
        """Each is given once, so that a judge which is asked twice keeps both of its opinions."""
        for at, each in enumerate(self.offered):
            if (each.endpoint, each.request) == (endpoint, request):
                self.offered = [*self.offered[:at], *self.offered[at + 1 :]]
                self.judgements = [*self.judgements, replace(each, reused=True)]
                return each
        return None

    def add_judge_usage(self, reply: Reply) -> None:
        """Of one call to a judge or the simulated user."""
        self.judge_input_tokens += reply.input_tokens or 0
        self.judge_output_tokens += reply.output_tokens or 0
        if reply.cost is not None:
            self.judge_cost = (self.judge_cost or 0) + reply.cost
            self.judge_cost_at_most |= reply.cost_at_most
