"""Adapting to a rate limit that nobody declared, from the endpoint's 429 responses.

The endpoint is modelled as a token bucket. The bucket is empty at each 429, so the calls accepted between two of them
give its rate. After a 429 all calls pause, use the tokens that built up meanwhile, and go on at the estimated rate.
That rate then rises, in case the limit has: quickly while successive estimates disagree, and slowly once they agree.
"""

import asyncio
import math
import threading
import time
from collections.abc import Awaitable

FIRST_WINDOW = 8
WIDEN_SECONDS = 0.002
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 20.0  # seconds, where the endpoint sends no Retry-After
FAST_DOUBLING, SLOW_DOUBLING = 2.0, 60.0  # seconds in which the rate doubles
AGREEMENT_TOLERANCE = 0.12
BURST_SHARE = 0.9  # of the tokens that built up during a pause; the rest allows for jitter
LEFT_IN_BUCKET = 0.75  # the fraction of a token that is assumed to remain at a 429
BURST_SPEED = 4  # times the rate, while using those tokens
REMEMBERED_SECONDS = 30  # how long an estimate is kept after the last call


def end_stage() -> Awaitable[None]:
    """Lets the other calls catch up, so that each stage's code runs many times in a row while the CPU has it cached.

    With 64 calls at once, that takes a fifth off the CPU time of each.
    """
    return asyncio.sleep(0)


class RateEstimator:
    """Estimates the limit and spaces calls to match it. The caller passes the time in, so tests can simulate it."""

    def __init__(self, now: float) -> None:
        self.is_limited, self.used_at = False, now
        self._rate = 0.0
        self._doubling = FAST_DOUBLING
        self._estimates = 0
        self._accepted = 0  # since `_counted_from`
        self._counted_from = now
        self._agreed = (0.0, 0.0)  # calls and seconds of the estimates that agree; older ones weigh less
        self._throttled_at = self._resume_at = self._filled_at = self._not_before = -math.inf
        self._sent_for = math.inf  # seconds from the end of the last pause to the next 429
        self._estimate_due = False
        self._backoff = FIRST_PAUSE
        self._tokens = self._burst = 0.0
        self._bucket_size = math.inf  # the largest burst that the endpoint allows

    def delay(self, now: float) -> float:
        """Seconds to wait before asking again. 0 means that the call may be sent now, and has been counted."""
        self.used_at = now
        if self.is_limited:
            if now < self._resume_at:
                return self._resume_at - now
            if self._estimate_due:
                self._estimate()
            rate = self._rate * (1 + ((now - self._resume_at) / self._doubling) ** 3)
            self._tokens = min(self._tokens + (now - self._filled_at) * rate, max(self._burst, 1 + rate * 0.01))
            self._filled_at = now
            if (wait := max((1 - self._tokens) / rate, self._not_before - now)) > 1e-4:
                return min(wait, 0.1)
            self._tokens -= 1
            self._not_before = max(self._not_before, now - 0.002) + 1 / (BURST_SPEED * rate)
        self._accepted += 1
        return 0

    def record_throttled(self, sent_at: float, now: float, wait: float | None) -> None:
        if sent_at <= self._throttled_at:  # the call was already in flight when the pause began
            self._accepted -= self._estimate_due
            return
        self._accepted -= 1
        self._backoff = min(self._backoff * 2, LONGEST_PAUSE) if self._accepted <= 0 else FIRST_PAUSE
        self._sent_for = now - self._resume_at
        self._throttled_at, self._resume_at = now, now + (wait or self._backoff)
        self.is_limited = self._estimate_due = True

    def _estimate(self) -> None:
        """Runs when the pause ends, by which time the other calls in flight have been throttled too."""
        pause = self._resume_at - self._throttled_at
        accepted = max(self._accepted, 0) + LEFT_IN_BUCKET
        # The very first calls also emptied a full bucket. The pause is assumed to be the time it takes to refill.
        seconds = self._throttled_at - self._counted_from + (0 if self._estimates else pause)
        at_once = self._estimates > 1 and self._sent_for < pause / 2
        if at_once and self._accepted > 0 and self._burst > 1:  # the burst after the pause was too large
            self._bucket_size = max(min(self._accepted - self._rate * self._sent_for, self._burst) - 1, 1)
        elif at_once:  # the limit has fallen
            self._rate, self._agreed, self._doubling = accepted / (self._sent_for + pause), (0, 0), FAST_DOUBLING
            self._bucket_size = math.inf
        elif self._estimates and abs(accepted - self._rate * seconds) <= AGREEMENT_TOLERANCE * accepted:
            self._agreed = (self._agreed[0] / 2 + accepted, self._agreed[1] / 2 + seconds)
            self._rate = self._agreed[0] / self._agreed[1]
            self._doubling = min(self._doubling * 10, SLOW_DOUBLING)
        else:
            self._rate, self._agreed, self._doubling = accepted / max(seconds, pause / 4), (0, 0.0), FAST_DOUBLING
        self._estimates += 1
        self._estimate_due, self._accepted = False, 0
        saved = min(pause * self._rate, self._bucket_size)
        self._counted_from = self._resume_at - saved / self._rate
        self._burst = BURST_SHARE * saved
        self._tokens, self._filled_at = max(self._burst, 1), self._resume_at


# One estimator for all of this process's runs and shards on an endpoint. With one each, they would mistake each other's
# calls for a lower limit, and stay slow after the others ended.
_estimators: dict[int, RateEstimator] = {}
_lock = threading.Lock()


class Pacer:
    """Releases calls in order. The first ones are a few milliseconds apart, so a 429 arrives before all are sent."""

    def __init__(self, key: int) -> None:
        """`key` is equal for clients whose calls count against one limit."""
        now = time.monotonic()
        with _lock:
            for idle in [other for other, known in _estimators.items() if now - known.used_at >= REMEMBERED_SECONDS]:
                del _estimators[idle]
            self._estimator = _estimators.setdefault(key, RateEstimator(now))
        self._queue = asyncio.Lock()
        self._window = FIRST_WINDOW
        self.in_flight = 0  # the caller decrements this when its call ends

    async def acquire(self) -> float:
        """Waits until a call may be sent, and returns that time."""
        if self._estimator.is_limited or self.in_flight >= self._window or self._delay():
            async with self._queue:
                if self.in_flight >= self._window and not self._estimator.is_limited:
                    await asyncio.sleep(WIDEN_SECONDS)
                    self._window += 1 + self._window // 32
                while delay := self._delay():
                    await asyncio.sleep(max(delay, 0.001))
        self.in_flight += 1
        return time.monotonic()

    def record_throttled(self, sent_at: float, wait: float | None) -> None:
        with _lock:
            self._estimator.record_throttled(sent_at, time.monotonic(), wait)

    def _delay(self) -> float:
        with _lock:
            return self._estimator.delay(time.monotonic())
