"""The core, installed alone in an environment of its own. `make test-core` runs this, as it needs a package index."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from branchmark.actions.runs import get_run

ROOT = Path(__file__).parents[2]
MAX_PACKAGES, MAX_BYTES = 45, 170_000_000


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder, uv = tmp_path_factory.mktemp("core"), [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    install = ["pip", "install", "--python", folder, "--reinstall-package", "branchmark"]
    subprocess.run([*uv, *install, "--constraints", ROOT / "constraints.txt", ROOT / "core"], check=True)
    return folder


@pytest.fixture
def core(venv, monkeypatch):
    """Runs one of that environment's programs."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)

    def run(program, *args, status=0):
        done = subprocess.run([venv / "bin" / program, *args], capture_output=True, text=True, timeout=90)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    Path("tests.csv").write_text("prompt,expected\nSay red,red\nSay green,blue\n")
    return run


def test_it_is_within_its_limits(venv):
    packages = [path.name for path in venv.glob("lib/*/site-packages/*.dist-info")]
    size = sum(path.stat().st_size for path in (venv / "lib").rglob("*") if path.is_file() and path.suffix != ".pyc")
    print(f"The core installs {len(packages)} packages and {size / 1e6:.0f} MB.")
    assert 1 < len(packages) <= MAX_PACKAGES, packages
    assert size <= MAX_BYTES


def test_it_tracks_and_evaluates(core, endpoint):
    script = """
import branchmark
with branchmark.track("forest", metric="roc_auc") as run:
    run.log(score=0.8)
branchmark.evaluate(str.upper, [{"prompt": "a", "expected": "A"}], metrics=["exact_match"], name="function")
"""
    core("python", "-c", script)
    core("branchmark", "run", "tests.csv", "--url", endpoint.url, "--model", "m", "--metric", "contains", "--name", "a")
    core("branchmark", "run", "--parent", "a", "--system-prompt", "Be brief.", "--name", "b")
    scores = {run["name"]: run["score"] for run in json.loads(core("branchmark", "runs", "--json").stdout)}
    assert scores == {"forest": 0.8, "function": 1, "a": 0.5, "b": 0.5}
    assert json.loads(core("branchmark", "compare", "a", "b", "--json").stdout)["shared"] == 2


def test_it_talks_to_a_team_server(core, actor, dashboard, endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "laptop"))
    monkeypatch.setenv("BRANCHMARK_SERVER", dashboard.link())
    core("python", "-c", "import branchmark\nwith branchmark.track('forest', metric='mae') as run: run.log(score=2)")
    core("branchmark", "run", "tests.csv", "--url", endpoint.url, "--model", "m", "--metric", "contains", "--name", "a")
    assert [get_run(actor, name).run.score for name in ("forest", "a")] == [2, 0.5]


def test_every_module_loads_that_is_not_for_a_left_out_feature(core):
    left_out = r"api|server|demo|mcp\.server|execution\.cluster|testsets\.(workbook|yaml_tests)|store\.migrations\.env"
    left_out += r"|endpoints\.spans"  # loaded only beside an agent that brings OpenTelemetry
    left_out += r"|pytest_plugin"  # loaded only by pytest
    package = ROOT / "core/branchmark"
    modules = [".".join(path.relative_to(package).with_suffix("").parts) for path in package.rglob("*.py")]
    wanted = [name.removesuffix(".__init__") for name in modules if not re.match(left_out, name)]
    core("python", "-c", "\n".join(f"import branchmark.{name}" for name in wanted))
    assert "serve" in core("branchmark", "--help").stdout


def test_it_names_the_missing_install(core, endpoint):
    for name in ("tests.parquet", "tests.xlsx", "tests.yaml", "promptfooconfig.yaml"):
        Path(name).write_bytes(b"never read")
    check = {"name": "dated", "kind": "json_schema", "config": {"json_schema": {"format": "date"}}}
    Path("dated.jsonl").write_text(json.dumps({"prompt": "When?", "checks": [check]}))
    core("branchmark", "tests", "import", "tests.csv")
    for command, advice in {
        "serve --no-browser --port 0": "pip install .",
        "demo --no-browser --port 0": "pip install .",
        "mcp": "pip install .",
        "tests import tests.parquet": "pip install pyarrow",
        "tests import tests.xlsx": "pip install openpyxl",
        "tests export tests --format xlsx --output out.xlsx": "pip install openpyxl xlsxwriter",
        "tests import tests.yaml": "pip install pyyaml",
        "convert promptfooconfig.yaml": "pip install pyyaml",
        "tests import dated.jsonl": "pip install jsonschema-rs",
    }.items():
        assert advice in core("branchmark", *command.split(), status=2).stderr
    assert not Path("out.xlsx").exists()
    script = "import branchmark; branchmark.evaluate(str.upper, 'tests', metrics=['contains']).results()"
    assert "pip install pandas" in core("python", "-c", script, status=1).stderr
