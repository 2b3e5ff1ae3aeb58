"""Executing an agent's launch in a process of its own, which needs no dashboard and outlives the agent."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from branchmark.actions import launch, runs
from branchmark.actions.workspaces import local_actor
from branchmark.errors import Conflict, NotFound
from branchmark.store.tables.runs import Run


def start(workspace: str, *run_ids: str) -> None:
    """If a server's worker takes a run first, the process leaves it alone."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, workspace, *run_ids],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,  # this process's own output carries the protocol
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=process.wait, daemon=True).start()


def _execute(workspace: str, *run_ids: str) -> None:
    """The runs of a race execute together, and those of another grid one by one."""
    actor = replace(local_actor(workspace, create=False), local=False)
    queued = [runs.get_run(actor, run_id) for run_id in run_ids]

    def execute(run: Run) -> None:
        with suppress(Conflict, NotFound):
            launch.execute(actor, run)

    race = queued[0].snapshot and queued[0].snapshot.stop_early
    with ThreadPoolExecutor(len(queued) if race else 1) as pool:
        list(pool.map(execute, (each.run for each in queued)))


if __name__ == "__main__":
    _execute(*sys.argv[1:])
