"""Long scoring work runs on a thread, so that it does not hold up the other tests' calls."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from branchmark.metrics.base import MetricError
from branchmark.model.spec import MAX_CONCURRENCY

QUICK_SECONDS = 0.005  # for which a metric may hold up the event loop

T = TypeVar("T")

_local = threading.local()
# One thread only: a pattern's timeout counts the whole process's CPU time, so two would cut each other short.
_pool = ThreadPoolExecutor(1, "scoring", lambda: setattr(_local, "in_pool", True))
_own_threads = ThreadPoolExecutor(MAX_CONCURRENCY, "metric")


async def in_thread(work: Callable[[], T]) -> T:
    if hasattr(_local, "in_pool"):  # waiting for itself would never end
        return work()
    return await asyncio.get_running_loop().run_in_executor(_pool, work)


async def in_own_thread(work: Callable[[], T]) -> T:
    """For the user's code, which may wait for a model. asyncio's own few threads would then set the run's pace."""

    def guarded() -> T:
        try:
            return work()
        except StopIteration as error:  # a future cannot carry it
            raise MetricError(f"It raised {error!r}.") from None

    return await asyncio.get_running_loop().run_in_executor(_own_threads, guarded)


async def time_limited(work: Callable[[str, float], T], text: str, seconds: float) -> T:
    """For work of unknown length, which is given a text and a time limit, and raises TimeoutError past the limit.

    Most such work is quicker than a switch of threads, so it first gets a short try on the event loop.
    """
    try:
        return work(text, QUICK_SECONDS)
    except TimeoutError:
        return await in_thread(lambda: work(text, seconds))
