"""Ctrl-Z on a process that shares its SQLite file with others."""

import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

from branchmark.actions.testsets import import_tests
from tests.support.dashboard import wait_for
from tests.support.runs import echo_tests

WRITER = """
import sys, threading, time
from branchmark.store.database import open_database
from branchmark.store.suspending import catching_ctrl_z

def write():
    with open_database().write():
        print("writing", flush=True)
        sys.stdin.readline()
    sys.stdin.readline()

if sys.argv[1] == "main":
    write()
else:
    with catching_ctrl_z():
        thread = threading.Thread(target=write)
        thread.start()
        thread.join()
"""


@pytest.fixture(autouse=True)
def on_sqlite(actor):
    if not actor.db.is_sqlite:
        pytest.skip("It asks SQLite's own lock.")


@contextmanager
def job(*arguments):
    """In a process group of its own, as a shell starts one."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, *arguments], process_group=0, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def has_stopped(process):
    return os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED | os.WNOHANG)[1])


def can_write(home):
    with closing(sqlite3.connect(home / "branchmark.db", timeout=0)) as connection:
        try:
            return bool(connection.execute("BEGIN IMMEDIATE"))
        except sqlite3.OperationalError:
            return False


@pytest.mark.parametrize("thread", ["main", "other"])
def test_a_script_stops_once_its_write_has_ended(home, thread):
    with job("-c", WRITER, thread) as process:
        assert process.stdout.readline() == "writing\n"
        process.send_signal(signal.SIGTSTP)
        time.sleep(0.3)
        assert (has_stopped(process), can_write(home)) == (False, False)
        process.stdin.write("\n")
        wait_for(lambda: has_stopped(process))
        assert can_write(home)
        process.send_signal(signal.SIGCONT)
        process.stdin.write("\n")
        assert process.wait(30) == 0


def test_a_script_that_is_continued_before_its_write_has_ended_never_stops():
    with job("-c", WRITER, "main") as process:
        process.stdout.readline()
        for number in (signal.SIGTSTP, signal.SIGCONT):
            process.send_signal(number)
            time.sleep(0.3)
        process.stdin.write("\n\n")
        assert process.wait(30) == 0


def test_a_run_never_stops_with_the_write_lock(actor, home, endpoint, tmp_path):
    import_tests(actor, echo_tests(30_000), name="tests")
    (tmp_path / "eval.yaml").write_text(f"endpoint: {{url: '{endpoint.url}', max_concurrency: 8}}")
    moments = random.Random(0)
    with job("-m", "branchmark", "run", "tests", "-c", "eval.yaml", "--model", "m", "--metric", "contains") as process:
        wait_for(lambda: endpoint.bodies)
        for _ in range(60):
            time.sleep(moments.uniform(0.005, 0.04))
            process.send_signal(signal.SIGTSTP)
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            assert can_write(home)
            process.send_signal(signal.SIGCONT)
