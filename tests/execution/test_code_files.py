"""FILE.py:FUNCTION as an endpoint, a metric or a tool, and who may have it loaded."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import branchmark
from branchmark.actions import launch, plans
from branchmark.actions.metrics import save_metric
from branchmark.actions.testsets import import_tests
from branchmark.errors import BadInput
from branchmark.model.metric import MetricDef
from branchmark.model.plan import PlanDraft
from branchmark.model.spec import RunSpec
from branchmark.sdk import code_files
from tests.api.test_rest import client
from tests.execution.test_tool_loop import model
from tests.support.reading import buttons, words

APP = """\
from pathlib import Path
from wording import SUFFIX

Path("loaded").touch()
print("starting up")

async def answer(prompt):
    print("asked")
    if Path("down").exists() and prompt == "b":
        raise OSError("down")
    return prompt + SUFFIX

def silent(prompt):
    return "no"
"""
CHECKS = """\
import branchmark

@branchmark.metric(threshold=0.4)
def half(output, expected):
    return 0.5 if expected in output else 0.0
"""
CONFIG = "tests: tests.csv\nendpoint: app.py:answer\nmetrics: [checks.py:half]\n"
RUN = ("run", "-c", "evals/eval.yaml")


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def edit(name, old, new):
    write(name, Path(name).read_text().replace(old, new))


def was_loaded():
    found = list(Path().rglob("loaded"))
    for file in found:
        file.unlink()
    return bool(found)


@pytest.fixture(autouse=True)
def project(home, tmp_path, monkeypatch):
    (tmp_path / "project" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    files = {"app.py": APP, "wording.py": 'SUFFIX = "!"', "checks.py": CHECKS, "eval.yaml": CONFIG}
    for name, text in (files | {"tests.csv": "prompt,expected,said\na,a!,a!\nb,b!,b!\n"}).items():
        write(f"evals/{name}", text)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    code_files.load([])  # which forgets the test's modules


@pytest.fixture
def run(cli):
    return lambda *args, status=0: json.loads(cli(*args, "--json", status=status).stdout)


def test_children_load_the_files_as_they_are_today_from_anywhere_in_the_project(run, monkeypatch):
    assert run(*RUN, "--name", "first")["passed"] == 2
    monkeypatch.chdir("evals")
    assert run("rerun", "first", "--no-regression")["passed"] == 2
    edit("wording.py", "!", "?")
    assert run("run", "--parent", "first", "--no-regression", status=1)["passed"] == 0
    assert run("run", "--parent", "first", "--endpoint", "app.py:silent")["passed"] == 0
    assert [edge["levers"] for edge in run("tree")["edges"]] == [[], ["algorithm"], ["algorithm"]]
    assert branchmark.evaluate(lambda prompt: prompt + "!", parent="first").passed == 2


def test_an_edited_metric_is_not_scored_alike_until_the_baseline_is_scored_again(cli, run):
    run(*RUN, "--name", "first")
    edit("evals/checks.py", "0.4", "0.9")
    assert run("rerun", "first", "--name", "second")["passed"] == 0
    assert not run("compare", "first", "second")["comparable"]
    cli("gate", "second", "--no-regression", status=1)
    was_loaded()
    assert run("rescore", "first")["passed"] == 0
    assert not was_loaded()
    edit("evals/checks.py", "0.9", "0.3")
    assert run("rerun", "first", "--no-regression", "--rescore")["passed"] == 2


def test_a_definition_sets_options_over_the_decorators_and_its_download_outlives_an_edit(cli, run):
    own = "{kind: python, function: checks.py:half, name: strict, threshold: 0.6}"
    edit("evals/eval.yaml", "[checks.py:half]", f"[{own}, {{kind: python, function: checks.py:half}}]")
    first = run(*RUN)
    metrics = json.loads(cli("results", "latest").stdout.splitlines()[0])["metrics"]
    assert [(each["name"], each["passed"]) for each in metrics] == [("strict", False), ("half", True)]
    write("again.yaml", cli("config", first["id"]).stdout)
    edit("evals/checks.py", "0.5", "0.7")
    assert run("run", "tests", "-c", "again.yaml")["passed"] == 2


def test_resume_takes_the_same_function_only(cli, run):
    write("down", "")
    assert run(*RUN, status=1)["errors"] == 1
    Path("down").unlink()
    edit("evals/wording.py", "!", "?")
    assert "has changed since the run began" in cli("resume", "latest", status=2).stderr
    edit("evals/wording.py", "?", "!")
    assert run("resume", "latest")["passed"] == 2


def test_a_grid_gives_each_run_its_own_function(run):
    edit("evals/eval.yaml", "endpoint: app.py:answer", "grid: {endpoint: [app.py:answer, app.py:silent]}")
    first, second = run(*RUN)
    assert (first["passed"], second["passed"]) == (2, 0)
    children = run("sweep", second["id"], "endpoint", "evals/app.py:silent", "./evals/app.py:answer")
    assert [child["passed"] for child in children] == [0, 2]


def test_tools_are_described_and_run_from_a_file(run, endpoint):
    endpoint.answer = model(plan=[["get", "check"]])
    write(
        "evals/tools.py", 'def get(order: int):\n    "Finds it."\n    return "lamp"\n\ndef yes(order):\n    return 1\n'
    )
    tools = "tools: [tools.py:get, {name: check}]\ntool_results: {check: {python_function: tools.py:yes}}\n"
    write(
        "evals/eval.yaml", f"tests: tests.csv\nendpoint: {{url: '{endpoint.url}'}}\nmetrics: ['regex:lamp 1']\n{tools}"
    )
    assert run(*RUN)["passed"] == 2
    edit("evals/tools.py", "Finds it.", "Looks it up.")
    assert run("rerun", "latest")["passed"] == 2
    assert endpoint.bodies[-1]["tools"][0]["function"]["description"] == "Looks it up."


@pytest.mark.parametrize("file", ["json.py", "my checks.py", "shop/rules/checks.py"])
def test_a_file_of_any_name_or_in_a_package_loads(run, file):
    write("shop/__init__.py", "LONGEST = 2")
    write("shop/rules/__init__.py", "")
    source = ".." if "/" in file else "shop"
    write(file, f"from {source} import LONGEST\n\ndef short(output):\n    return len(output) <= LONGEST\n")
    assert run(*RUN, "--metric", f"{file}:short")["passed"] == 2


def test_two_folders_never_get_each_others_module(cli, run):
    shutil.copytree("evals", "other")
    both = ("--metric", "evals/checks.py:half", "--metric", "other/checks.py:half")
    assert "two of the run's folders have a module wording" in cli(*RUN, *both, status=2).stderr
    edit("other/checks.py", "0.4", "0.9")
    assert run("run", "evals/tests.csv", "--output-column", "said", *both)["passed"] == 0


@pytest.mark.parametrize(
    ("source", "named", "message"),
    [
        ("", "missing.py:f", "no file missing.py"),
        ("def g(output): ...", "mine.py:f", "mine.py has no f. It defines: g."),
        ("def g(output): ...", "mine.py", "mine.py:FUNCTION"),
        ("f = 3", "mine.py:f", "must be a function"),
        ("def f(:", "mine.py:f", "SyntaxError"),
        ("\n1 / 0", "mine.py:f", "mine.py line 2: ZeroDivisionError"),
        ("raise SystemExit(0)", "mine.py:f", "SystemExit"),
        ("import not_installed", "mine.py:f", "Install it beside Branchmark"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_before_the_run(cli, run, source, named, message):
    write("mine.py", source)
    assert message in cli(*RUN, "--metric", named, status=2).stderr
    assert run("runs") == []


def test_only_the_command_line_loads_a_file(actor, cli, run, app):
    write("down", "")
    first = run(*RUN, status=1)["id"]
    assert was_loaded()
    column = {"tests": "tests", "output_column": "said"}
    definition = {"kind": "python", "function": "evals/app.py:silent"}
    specs = [
        {"parent": first},
        {"tests": "tests", "endpoint": "evals/app.py:answer", "metrics": ["contains"]},
        column | {"metrics": ["evals/app.py:silent"]},
        column | {"metrics": [definition | {"source_hash": "0"}]},
        column | {"metrics": ["contains"], "tools": [{"python_function": "evals/app.py:silent"}]},
    ]
    for spec in map(RunSpec.model_validate, specs):
        with pytest.raises(BadInput, match="a server never loads one"):
            launch.launch(actor, spec)
        with pytest.raises(BadInput, match="a server never loads one"):
            plans.create_plan(actor, PlanDraft(parent=spec.parent, evaluation=spec.model_copy(update={"parent": None})))
    with pytest.raises(BadInput):
        save_metric(actor, MetricDef.model_validate(definition | {"source_hash": "0"}))
    with pytest.raises(BadInput):
        import_tests(actor, [{"prompt": "a", "checks": [definition | {"source_hash": "0"}]}], name="checked")
    with pytest.raises(BadInput, match="Import the function"):
        branchmark.evaluate("evals/app.py:answer", "tests")
    for command in (RUN, ("rerun", first), ("rescore", first), ("resume", first)):
        assert "without --queue" in cli(*command, "--queue", status=2).stderr
    at = app("run", run=first)
    assert "The server never loads a file of code" in words(at)
    assert at.code[0].value == f"branchmark resume {first}"
    assert not {"Re-run", "Retry errors"} & set(buttons(at))
    assert not was_loaded()
    assert len(run("runs")) == 1


def test_a_teammates_run_loads_only_what_this_user_has_named(dashboard, cli, run, monkeypatch, tmp_path):
    def become(name):
        monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / f"home of {name}"))
        monkeypatch.chdir(shutil.copytree(tmp_path / "project", tmp_path / name))

    monkeypatch.delenv("BRANCHMARK_DATABASE_URL", raising=False)
    monkeypatch.setenv("BRANCHMARK_SERVER", dashboard.url)
    monkeypatch.setenv("BRANCHMARK_KEY", dashboard.key)
    become("ana")
    first = run(*RUN)["id"]
    other = run(*RUN, "--endpoint", "evals/app.py:silent")["id"]
    outside = run(*RUN, "--endpoint", "../project/evals/app.py:answer", "--metric", "contains")["id"]
    assert "a server never loads one" in client(dashboard).post("runs", json={"parent": first}).text

    become("ben")
    refusal = cli("rerun", first, status=2).stderr
    assert "outside this project" in cli("rerun", outside, status=2).stderr
    assert not was_loaded()
    cli(*refusal.rpartition("branchmark ")[2].split())
    assert run("rerun", first, "--no-regression")["passed"] == 2
    assert "branchmark trust evals/app.py:silent" in cli("rerun", other, status=2).stderr

    write("steps.py", "import branchmark\nsteps = branchmark.metric(lambda output: 7, report_only=True)")
    counted = run(*RUN, "--metric", "contains", "--metric", "steps.py:steps")["id"]
    assert list(branchmark.get_run(counted).results()["metric:steps"]) == [7, 7]

    become("ci")
    edit("evals/checks.py", "0.4", "0.3")
    assert run(*RUN, "--parent", first, "--no-regression", "--rescore")["passed"] == 2
    assert not Path("evals/__pycache__").exists()
