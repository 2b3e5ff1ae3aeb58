"""The pacing rule against simulated limits, on a simulated clock."""

import heapq
import random

import pytest

from branchmark.endpoints.pacing import RateEstimator


def bucket(rate, size, retry_after):
    level, filled = size, 0

    def refuses(now):
        nonlocal level, filled
        level, filled = min(size, level + (now - filled) * (rate(now) if callable(rate) else rate)), now
        if level < 1:
            return True, retry_after
        level -= 1
        return False, None

    return refuses


def window(calls, seconds):
    used = {}

    def refuses(now):
        used[now // seconds] = used.get(now // seconds, 0) + 1
        return used[now // seconds] > calls, seconds - now % seconds

    return refuses


def simulate(refuses, calls, *, seed=0, trip=0.002):
    """Returns when the last call was accepted, and how many were record_throttled."""
    jitter, estimator = random.Random(seed), RateEstimator(0)
    now, last, refusals, coming = 0.0, 0.0, 0, []
    while calls or coming:
        while coming and coming[0][0] <= now:
            _, sent, wait = heapq.heappop(coming)
            estimator.record_throttled(sent, now, wait)
            calls += 1
        delay = estimator.delay(now) if calls else 0.001
        if not delay:
            calls -= 1
            record_throttled, wait = refuses(now)
            if record_throttled:
                refusals += 1
                heapq.heappush(coming, (now + trip, now, wait))
            else:
                last = now
        now += max(delay, 0.001) + jitter.uniform(0, 0.001)
    return last, refusals


@pytest.mark.parametrize("rate", [7, 20, 55])
@pytest.mark.parametrize("seed", range(3))
def test_a_limit_by_the_second_is_found_with_few_refusals(rate, seed):
    seconds, refusals = simulate(bucket(rate, rate, 1), 40 * rate, seed=seed)
    assert 39 / seconds > 0.97
    assert refusals < 12


@pytest.mark.parametrize(
    ("limit", "calls", "fastest", "share"),
    [
        (lambda: bucket(8, 480, 1), 3000, 315, 0.95),
        (lambda: bucket(20, 20, None), 2000, 99, 0.9),
        (lambda: bucket(20, 2, 1), 4000, 200, 0.8),
        (lambda: window(60, 60), 570, 540, 0.93),
        (lambda: window(100, 10), 1950, 190, 0.95),
        (lambda: bucket(lambda now: 10 if now < 60 else 40, 10, 1), 12600, 360, 0.8),
        (lambda: bucket(lambda now: 40 if now < 60 else 10, 10, 1), 4400, 260, 0.85),
    ],
    ids=["a minute's burst", "no Retry-After", "no burst", "fixed minute", "fixed ten seconds", "raised", "lowered"],
)
def test_other_kinds_of_limit_are_used_well(limit, calls, fastest, share):
    seconds, refusals = simulate(limit(), calls)
    assert fastest / seconds > share
    assert refusals < calls / 40


def test_without_a_refusal_nothing_waits():
    estimator = RateEstimator(0)
    assert not any(estimator.delay(0) for _ in range(10_000))
