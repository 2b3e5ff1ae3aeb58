"""A throw-away PostgreSQL server for tests."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.dashboard import missing, wait_for


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Run the tests on PostgreSQL instead of SQLite.")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.folder, self.port = programs, folder, free_port()
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
        self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off -c max_connections=300"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    @property
    def is_running(self):
        return (self.folder / "data" / "postmaster.pid").exists()

    def new_database(self):
        """Its URL."""
        name = f"test_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _url(self, name):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def _execute(self, statement):
        import psycopg

        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _run(self, program, *args):
        command = [self.programs / program, "--pgdata", self.folder / "data", *args]
        done = subprocess.run(command, user=self.user, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def running_postgres():
    found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    if not found:
        missing("PostgreSQL")
    with tempfile.TemporaryDirectory(prefix="branchmark-postgres-") as folder:
        server = Postgres(Path(found).resolve().parent, Path(folder))
        server.start()
        try:
            yield server
        finally:
            if server.is_running:
                server.stop("immediate")


@pytest.fixture(scope="session")
def postgres():
    """The server, with `stop`, `start` and `restart`."""
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """A fresh, empty database."""
    url = postgres.new_database()
    yield url
    if not postgres.is_running:
        postgres.start()
    postgres.drop_database(url)


@pytest.fixture
def pgbouncer_url(postgres, postgres_url, request):
    """A fresh database behind a PgBouncer in session mode, or in the mode of an indirect parameter."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin") or missing("PgBouncer")
    port, settings = free_port(), postgres.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = any\npool_mode = {getattr(request, 'param', 'session')}\ndefault_pool_size = 100\n"
    )

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "--quiet", settings], user=postgres.user) as process:
        try:
            wait_for(listening, "PgBouncer")
            yield postgres_url.replace(f":{postgres.port}/", f":{port}/")
        finally:
            process.kill()
