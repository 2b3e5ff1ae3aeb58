"""Executing an agent's launch in a process of its own, which needs no dashboard and outlives the agent."""

import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace

from branchmark.actions import launch, runs
from branchmark.actions.workspaces import local_actor
from branchmark.errors import Conflict


def start(workspace: str, run_id: str) -> None:
    """If a server's worker takes the run first, the process finds nothing to do."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, workspace, run_id],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,  # this process's own output carries the protocol
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=process.wait, daemon=True).start()


def _execute(workspace: str, run_id: str) -> None:
    actor = replace(local_actor(workspace, create=False), local=False)
    with suppress(Conflict):
        launch.execute(actor, runs.get_run(actor, run_id).run)


if __name__ == "__main__":
    _execute(*sys.argv[1:])
