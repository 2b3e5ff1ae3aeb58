"""After a freeze or a sleep, another process may have taken the run over. No call is made until that is checked."""

import asyncio
import time
from collections.abc import Sequence

FROZEN_SECONDS = 2.0  # far less than it takes to lose a lock
LOOK_SECONDS, WAIT_SECONDS = 0.25, 0.01


class FreezeGuard:
    """The event loop that makes the calls waits on it, and the thread that holds the lock answers.

    It goes by the wall clock, as the monotonic one stands still while a laptop sleeps.
    """

    def __init__(self) -> None:
        self.confirmed_at = self._awake_at = time.time()  # when the work was last known to be this process's own
        self.stopped = False

    def may_go_on(self) -> bool:
        """After a freeze it blocks the whole loop, which also holds back retries, judges and conversations."""
        moment = time.time()
        if moment - self._awake_at > FROZEN_SECONDS:
            while self.confirmed_at < moment and not self.stopped:
                time.sleep(WAIT_SECONDS)
        self._awake_at = moment
        return not self.stopped

    def watch(self, lanes: Sequence[asyncio.Task[None]]) -> None:
        """For as long as the running loop lives."""
        if self.may_go_on():
            asyncio.get_running_loop().call_later(LOOK_SECONDS, self.watch, lanes)
            return
        for lane in lanes:
            if not lane.cancelling():
                lane.cancel()
