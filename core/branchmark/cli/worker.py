"""`branchmark worker`."""

import logging
import os
import signal
from importlib.util import find_spec
from pathlib import Path
from threading import Event, Thread

import click

from branchmark.cli.options import note_local_data, workspace_option
from branchmark.execution.judging import serve_judgings
from branchmark.execution.worker import run_worker
from branchmark.store.database import open_database

SILENT_WRITE_SECONDS = 15  # a worker's writes are short, and all others wait for a frozen one


@click.command()
@click.option("--until-input-ends", is_flag=True, hidden=True)
@workspace_option
def worker(until_input_ends: bool, workspace: str | None) -> None:
    """Execute the queued runs and judgings of every workspace.

    `serve` starts one by itself. On PostgreSQL with the `cluster` extra, start more on other machines: they share
    each run's tests.
    """
    logging.basicConfig(format="%(asctime)s worker: %(message)s")
    db, stopping = open_database(), Event()
    db.silent_write_seconds = SILENT_WRITE_SECONDS
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: Thread(target=stopping.set).start())  # a handler must not take a lock
    if until_input_ends:
        Thread(target=_stop_at_end, args=(_take_input(), stopping), daemon=True).start()
    else:
        note_local_data()
    Thread(target=serve_judgings, args=(db, stopping)).start()
    try:
        if db.is_sqlite or not find_spec("procrastinate"):
            run_worker(db, stopping)
        else:
            from branchmark.execution.cluster import run_cluster_worker

            run_cluster_worker(db, stopping)
    finally:
        stopping.set()


def _take_input() -> int:
    """Leaves an empty standard input in its place, so that no installed metric or library waits on the pipe."""
    pipe = os.dup(0)
    with Path(os.devnull).open() as empty:
        os.dup2(empty.fileno(), 0)
    return pipe


def _stop_at_end(pipe: int, stopping: Event) -> None:
    while os.read(pipe, 1):
        pass
    stopping.set()
