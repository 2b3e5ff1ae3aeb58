"""Keeping a worker process alive for as long as the server is."""

import asyncio
import sys
import time
from contextlib import suppress

FIRST_PAUSE, LONGEST_PAUSE = 0.2, 30.0
HEALTHY_SECONDS = 10  # a worker that lived this long did not die of its start
STOP_SECONDS = 10


async def supervise_worker() -> None:
    """Runs until it is cancelled. Should the server be killed, the worker's input ends, and so does it."""
    # -P keeps files in the user's current folder from standing in for our modules.
    command = [sys.executable, "-P", "-m", "branchmark", "worker", "--until-input-ends"]
    pause = FIRST_PAUSE
    while True:
        started = time.monotonic()
        try:
            ending = f"ended with status {await _run(command)}"
        except OSError as error:
            ending = f"could not be started ({error.strerror})"
        pause = FIRST_PAUSE if time.monotonic() - started > HEALTHY_SECONDS else min(2 * pause, LONGEST_PAUSE)
        print(f"The worker {ending}. Starting another in {pause:.1f} s.", file=sys.stderr, flush=True)
        await asyncio.sleep(pause)


async def _run(command: list[str]) -> int:
    # In a session of its own, Ctrl-C reaches the server alone, which then stops the worker once.
    worker = await asyncio.create_subprocess_exec(*command, stdin=asyncio.subprocess.PIPE, start_new_session=True)
    assert worker.stdin
    try:
        return await worker.wait()
    except asyncio.CancelledError:
        worker.stdin.close()  # on Windows a signal would reach only a venv's launcher, and give no time to store
        try:
            await asyncio.wait_for(worker.wait(), STOP_SECONDS)
        except TimeoutError:
            with suppress(ProcessLookupError):
                worker.kill()
            await worker.wait()
        raise
