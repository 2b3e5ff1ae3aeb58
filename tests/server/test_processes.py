"""The server and its worker, as real processes."""

import os
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from branchmark.server.launch import app_folder
from tests.support.cluster import ended, queue
from tests.support.dashboard import wait_for
from tests.support.postgres import free_port


def parents_of_workers():
    listing = subprocess.run(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], capture_output=True, text=True).stdout
    found = [line.split() for line in listing.splitlines() if line.endswith("worker --until-input-ends")]
    return {int(words[0]): int(words[1]) for words in found}


def workers(server):
    return [pid for pid, parent in parents_of_workers().items() if parent == server.process.pid]


def test_a_dead_worker_is_replaced_and_none_outlives_a_killed_server(dashboard):
    [first] = wait_for(lambda: workers(dashboard), "a worker")
    os.kill(first, signal.SIGKILL)
    [second] = wait_for(lambda: set(workers(dashboard)) - {first}, "another worker")
    assert "The worker ended with status -9" in dashboard.log

    dashboard.process.kill()
    dashboard.process.wait()
    wait_for(lambda: second not in parents_of_workers(), "the worker to end")


def test_a_worker_behind_a_launcher_works_until_its_input_ends(actor, endpoint):
    """In a venv on Windows, `sys.executable` starts the interpreter as a child of its own."""
    launcher = [sys.executable, "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"]
    command = [*launcher, sys.executable, "-m", "branchmark", "worker", "--until-input-ends"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        assert ended(actor, queue(actor, endpoint, 3)).passed == 3
        process.stdin.close()
        assert process.wait(30) == 0


def test_ctrl_c_stops_both_quietly(dashboard):
    [worker] = wait_for(lambda: workers(dashboard), "a worker")
    dashboard.process.send_signal(signal.SIGINT)
    assert dashboard.process.wait(60) == 0
    assert worker not in parents_of_workers()
    assert "Traceback" not in dashboard.log


def test_streamlit_run_serves_the_same_guarded_app(stopped_dashboard):
    script, port = app_folder() / "streamlit_app.py", free_port()
    dashboard = stopped_dashboard.start(
        command=[sys.executable, "-m", "streamlit", "run", script, "--server.port", port]
    )
    with httpx.Client(base_url=dashboard.url, trust_env=False, timeout=60) as client:
        assert client.get("/").status_code == 401
        assert client.get("/_stcore/health", headers=dashboard.headers).text == "ok"
    assert dashboard.port == port
    wait_for(lambda: workers(dashboard), "a worker")


def test_a_port_in_use_is_a_message(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in cli("serve", "--port", port, status=2).stderr


@pytest.mark.parametrize("command", [["serve"], ["link", "--owner"]])
def test_a_bad_public_url_is_a_message(cli, command):
    assert "must look like" in cli(*command, "--public-url", "ml.example.com", status=2).stderr
