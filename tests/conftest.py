import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    "tests.support.endpoint",
    "tests.support.dashboard",
    "tests.support.postgres",
    "tests.support.cluster",
]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, request):
    """Every test has a home folder of its own, and runs outside the checkout."""
    for name in [name for name in os.environ if name.startswith("BRANCHMARK_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "home"))
    if request.config.getoption("--postgres"):
        monkeypatch.setenv("BRANCHMARK_DATABASE_URL", request.getfixturevalue("postgres_url"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def actor(home):
    from branchmark.actions.workspaces import local_actor

    actor = local_actor()
    yield actor
    actor.db.engine.dispose()


@pytest.fixture
def cli(home):
    """Runs the command in this process: `cli("runs", "--json").stdout`. Any other exit status than `status` fails."""
    from click.testing import CliRunner

    from branchmark.cli import main

    def invoke(*args, status=0):
        done = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    return invoke


@pytest.fixture
def spawn(home):
    """Starts the command as a real process, which is killed when the test ends."""
    started = []

    def start(*args, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([sys.executable, "-m", "branchmark", *map(str, args)], **pipes | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
