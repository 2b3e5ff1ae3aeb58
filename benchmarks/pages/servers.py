"""The dashboard, and the baselines' server with the same Streamlit settings."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks.harness import BRANCHMARK, HERE


@dataclass(frozen=True)
class Server:
    url: str
    pid: int


def dashboard(port: int) -> AbstractContextManager[Server]:
    """A browser keeps scripts by address, so a server that starts again needs the same port."""
    return _serving([BRANCHMARK, "serve", "--no-browser", "--port"], port)


def bare() -> AbstractContextManager[Server]:
    script = Path(__file__).with_name("bare.py")
    return _serving([sys.executable, "-m", "streamlit", "run", script, "--server.port"], free_port())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def _serving(command: Sequence[object], port: int) -> Iterator[Server]:
    with subprocess.Popen([*map(str, command), str(port)], cwd=HERE.parent, stdout=subprocess.DEVNULL) as process:
        try:
            server = Server(f"http://127.0.0.1:{port}", process.pid)
            while not _answers(server):
                if process.poll() is not None:
                    raise SystemExit("A server did not start.")
                time.sleep(0.2)
            yield server
        finally:
            process.terminate()


def _answers(server: Server) -> bool:
    with suppress(httpx.TransportError):
        httpx.get(server.url, trust_env=False, timeout=60)
        return True
    return False
