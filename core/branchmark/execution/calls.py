"""The event loop of a run: it calls and scores each pending result, a given number at once."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from importlib.util import find_spec
from threading import Event, Thread
from typing import TYPE_CHECKING

from branchmark.endpoints.client import Client, connect
from branchmark.endpoints.failures import CallError
from branchmark.endpoints.function import FunctionClient
from branchmark.endpoints.pacing import end_stage
from branchmark.endpoints.replies import set_reasoning_apart
from branchmark.execution.answers import Answers
from branchmark.execution.budget import Budget
from branchmark.execution.functions import Code
from branchmark.execution.recorder import Recorder
from branchmark.execution.store import RunStore
from branchmark.execution.tool_loop import ToolLoop
from branchmark.execution.unmatched import Unmatched
from branchmark.metrics.scoring import Scorer
from branchmark.model.base import fingerprint
from branchmark.model.result import Result

if TYPE_CHECKING or not find_spec("uvloop"):
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

PAUSE_SECONDS = 0.01


class Calls(Thread):
    """A thread of its own, so that waiting for the database never counts as an endpoint's latency.

    That also lets it run beside a notebook's event loop.
    """

    def __init__(self, store: RunStore, code: Code, concurrency: int, recorder: Recorder) -> None:
        super().__init__(daemon=True)
        self._store, self._concurrency, self._recorder = store, concurrency, recorder
        self._code = code.for_run(store.snapshot)
        self._client: Client | None = None
        self._task: asyncio.Task[None] | None = None
        self._guard = recorder.guard
        self._budget = None if store.allowance is None else Budget(store.allowance, store.snapshot)
        self.failure: BaseException | None = None
        self.ended = Event()  # after Ctrl-C in `join`, a thread passes for ended while it still runs

    @property
    def throttled(self) -> int:
        return self._client.throttled if self._client else 0

    def halt(self) -> None:
        """From any thread. Calls in flight are dropped."""
        self._guard.stopped = True
        if self._task:
            with suppress(RuntimeError):  # the loop has closed
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=new_event_loop) as runner:
                runner.run(self._work())
        except BaseExceptionGroup as failures:
            self.failure = failures.exceptions[0]
        except BaseException as failure:
            self.failure = None if self._guard.stopped and isinstance(failure, asyncio.CancelledError) else failure
        finally:
            self.ended.set()

    async def _work(self) -> None:
        self._task, store, snapshot = asyncio.current_task(), self._store, self._store.snapshot
        async with AsyncExitStack() as stack:

            def opened(client: Client) -> Client:
                stack.push_async_callback(client.aclose)
                return client

            # An endpoint that both answers and judges gets one client, which then knows all of its refusals.
            distinct = {fingerprint(*access): access for access in store.access.values()}
            on_reply = self._budget.add if self._budget else None
            shared = {key: opened(connect(*access, store.limits_db, on_reply)) for key, access in distinct.items()}
            clients = {name: shared[fingerprint(*access)] for name, access in store.access.items()}
            self._client = opened(FunctionClient(self._code.endpoint)) if self._code.endpoint else clients.get(None)
            helpers = {name: clients[name] for name in snapshot.helpers if name in clients}
            loop = ToolLoop(snapshot, self._code.tools)
            stack.callback(loop.functions.close)
            answers = Answers(store, self._client, helpers, loop, self._recorder.add)
            scorer = Scorer(
                snapshot.metrics,
                snapshot.helpers,
                helpers,
                simulated_user=snapshot.simulated_user,
                functions=self._code.metrics,
                system_prompt=snapshot.system_prompt,
                prompt_template=snapshot.prompt_template,
            )
            unmatched = Unmatched(snapshot.endpoint, store.any_has, scorer)
            for stage in store.pending():
                for results in (stage, unmatched.release()):
                    async with asyncio.TaskGroup() as lanes:
                        work = (self._lane(results, answers, unmatched, scorer) for _ in range(self._concurrency))
                        self._guard.watch([lanes.create_task(lane) for lane in work])

    async def _lane(self, stage: Iterator[Result], answers: Answers, unmatched: Unmatched, scorer: Scorer) -> None:
        recorder = self._recorder
        for result in stage:
            while recorder.behind:
                await asyncio.sleep(PAUSE_SECONDS)
            if self._budget:
                await self._budget.begin(result)
            if not self._guard.may_go_on():
                return
            try:
                if result.reply is None:
                    result.reply = await answers.reply_to(result)
                    result.error = None
                    if scorer.is_slow:  # the output is paid for: keep it, even if its scoring is cut short
                        recorder.add(result)
                set_reasoning_apart(result.reply)  # a column's output, or a stored one, came through no client
                await end_stage()
                if not unmatched.holds(result):
                    await scorer.score(result)
                await end_stage()
            except CallError as error:
                result.verdict, result.error, result.scoring = "error", str(error), scorer.scoring_key(result.test)
            except BaseException:
                if result.reply or result.fragment:
                    recorder.add(result)
                raise
            recorder.add(result)
            if self._budget:
                self._budget.end(result)
            await end_stage()
