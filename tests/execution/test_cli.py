"""The commands that execute and manage runs, and eval.yaml."""

import json
import os
import pty
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from branchmark.actions import launch, runs
from branchmark.actions.behaviors import save_behavior
from branchmark.actions.endpoints import save_endpoint, save_project
from branchmark.actions.testsets import import_tests
from branchmark.cli.spec_options import typed_value
from branchmark.model.endpoint import EndpointConfig
from branchmark.yaml_text import read_yaml, write_yaml
from tests.support.runs import echo_tests, run_spec


@pytest.fixture
def run(cli, endpoint):
    Path("parcels.csv").write_text("prompt,expected\nWhere is 1000?,1000\nWhere is 1001?,nowhere\n")
    first = ("run", "parcels.csv", "--url", endpoint.url, "--model", "m", "--metric", "contains")
    return lambda *more, **options: cli(*first, *more, **options)


def value(done):
    return json.loads(done.stdout)


def test_a_file_is_run_then_branched_with_one_flag(cli, run, endpoint):
    assert "Score 50.0%, 95% interval 9.5% to 90.5%: 1 passed, 1 failed, 0 errors" in run("--name", "first").stdout
    Path("prompt.txt").write_bytes("\ufeffBe brief.\r\nBe kind.\r\n  \r\n".encode())
    flags = ("--system-prompt", "@prompt.txt", "--param", "temperature=0.70", "--setting", "index=1.10", "--tag", "try")
    child = value(cli("run", "--parent", "first", *flags, "--hypothesis", "Shorter", "--constraint", "--json"))
    assert (child["edge"]["levers"], child["version"], child["tags"]) == (["recipe", "parameters"], 1, ["try"])
    assert child["hypothesis"] == {"expected": "Shorter", "lever": None, "kind": "constraint"}
    assert (endpoint.bodies[-1]["messages"][0]["content"], endpoint.bodies[-1]["temperature"]) == (
        "Be brief.\nBe kind.",
        0.7,
    )
    assert [each["id"] for each in value(cli("runs", "--json"))] == [child["id"], child["parent_id"]]
    assert "Against its parent: 0.0 points" in cli("rerun", "first").stdout


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (("--sequential", "--concurrency", 4), "not both"),
        (("--endpoint", "bot"), "only one of"),
        (("--param", "temperature"), "KEY=VALUE"),
        (("--repeats", 0), "repeats"),
        (("--seed", 3), "--seed goes with --sample"),
        (("--system-prompt", "@absent.txt"), "Cannot read absent.txt"),
        (("--metric", "contain"), "Did you mean 'contains'"),
        (("--queue", "--min-score", 1), "--queue"),
        (("--param", "x=[NaN]"), "params"),
    ],
)
def test_bad_flags_exit_with_2_and_call_nothing(cli, run, endpoint, flags, problem):
    assert problem in run(*flags, status=2).stderr
    assert (endpoint.bodies, value(cli("runs", "--json"))) == ([], [])


def test_the_exit_status_tells_of_errors_and_gates(cli, run, endpoint):
    assert "Gate failed" in run("--min-score", "80%", status=1).stderr
    endpoint.answer = lambda body: {"no": "answer"} if "1001" in str(body) else "1000"
    assert "branchmark resume" in run("--name", "broken", status=1).stdout
    endpoint.answer = lambda body: "nowhere"
    assert value(cli("resume", "broken", "--json", "--min-score", 1))["passed"] == 2
    assert "Gate failed" in run("--no-regression", "--against", "latest", status=1).stderr


def test_the_commands_that_manage_runs(cli, run):
    first, second = value(run("--name", "first", "--json")), value(run("--name", "second", "--json"))
    assert value(cli("set-parent", "second", "first", "--json"))["parent_id"] == first["id"]
    assert value(cli("duplicate", "second", "--json"))["parent_id"] == second["id"]
    assert value(cli("rescore", "first", "--metric", "exact_match", "--json"))["passed"] == 0
    assert value(cli("sweep", "first", "model", "a", "b", "--dry-run", "--json")) == {"runs": 2, "calls": 4}
    assert [child["model"] for child in value(cli("sweep", "first", "model", "a", "b", "--json"))] == ["a", "b"]
    assert value(run("--queue", "--json"))["status"] == "queued"
    assert value(cli("cancel", "latest", "--json"))["status"] == "cancelled"
    cli("archive", "second")
    cli("delete", "first", "--yes")
    assert [each["name"] for each in value(cli("runs", "--archived", "--json"))] == ["second"]
    assert len(cli("runs", "--status", "succeeded").stdout.splitlines()) == 1 + 4


def test_outputs_that_came_in_a_file_are_scored_with_no_endpoint(cli):
    Path("batch.csv").write_text("question,ideal,answer\n2+2?,4,It is 4.\n3+3?,6,It is 7.\n")
    scored = value(cli("run", "batch.csv", "--output-column", "answer", "--metric", "numeric_match", "--json"))
    Path("batch.csv").write_text("question,ideal,answer\n2+2?,4,It is 4.\n3+3?,6,It is 6.\n")
    child = value(cli("run", "batch.csv", "--parent", "latest", "--json"))
    assert (scored["score"], child["edge"]["delta"], child["edge"]["shared"]) == (0.5, 0.5, 2)


def test_the_git_commit_labels_the_edge_when_only_the_application_changed(actor, cli, run):
    def commit():
        git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
        for command in (["init", "-q"], ["add", "app.py"], ["commit", "-qm", "change"]):
            subprocess.run([*git, *command], check=True)
        return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True)[:7]

    Path("app.py").write_text("top_k = 1\n")
    before = commit()
    run()
    Path("app.py").write_text("top_k = 2\n")
    assert value(cli("rerun", "latest", "--json"))["edge"]["label"].startswith(f"git_commit: {before} → {before}+")
    after = commit()
    label = value(cli("rerun", "latest", "--json"))["edge"]["label"]
    assert before in label
    assert after in label
    from_browser = launch.rerun(replace(actor, local=False), "latest")
    assert (runs.get_run(actor, from_browser.id).snapshot.settings, from_browser.edge.levers) == ({}, [])
    assert from_browser.settings_key == runs.get_run(actor, from_browser.parent_id).run.settings_key


def test_a_terminal_gets_a_progress_bar(run, spawn, endpoint):
    run()
    endpoint.latency, (screen, terminal) = 0.5, pty.openpty()
    process = spawn("rerun", "latest", "--sequential", "--json", stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb") as lines:  # reading fails once the process has ended
        while more := lines.read1():
            shown += more
    assert json.loads(process.communicate()[0])["status"] == "succeeded"
    assert "1 of 2 · 1 passed" in shown.decode()


def test_a_config_holds_a_whole_run_and_its_files_are_found_beside_it(cli, endpoint, monkeypatch):
    monkeypatch.setenv("BOT_KEY", "sk-planted")
    endpoint.answer = lambda body: {"reply": {"text": body["q"]}}
    Path("evals").mkdir()
    Path("evals/cases.csv").write_text("ask,gold\nWhere is 1000?,1000\n")
    Path("evals/template.txt").write_text("Q: {{ prompt }}\n")
    Path("evals/eval.yaml").write_text(f"""
        tests: {{file: cases.csv, name: support, map: {{prompt: ask, expected: gold}}}}
        endpoint:
          preset: http
          url: {endpoint.url}
          body: {{q: "{{{{ input }}}}"}}
          response: {{output: $.reply.text}}
          api_key_env: BOT_KEY
        prompt_template: {{file: template.txt}}
        settings: {{country: no, rate: 1e-3, deployed: 2026-01-01}}
        metrics:
          - contains
          - {{kind: regex, name: asks, pattern: '\\?$'}}
    """)
    done = value(cli("run", "-c", "evals/eval.yaml", "--setting", "top_k=3", "--json"))
    assert (done["test_set"], done["passed"], endpoint.bodies) == ("support", 1, [{"q": "Q: Where is 1000?"}])
    settings = read_yaml(cli("config", "latest").stdout_bytes, "config")["settings"]
    assert settings == {"country": "no", "rate": 0.001, "deployed": "2026-01-01", "top_k": 3}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("modle: m", "eval.yaml: modle: unknown key"),
        ("endpoint: {url: 'http://127.0.0.1:9', api_key: sk-planted}", "api_key: unknown key"),
        ("model: a\nmodel: b", "eval.yaml line 2: found duplicate key"),
        ("model: [", "eval.yaml line"),
        ("- a list", "must hold keys and values"),
        ("model: !!python/object/apply:os.getcwd []", "eval.yaml line 1"),
        ("tests: absent.csv", "absent.csv"),
        ('tests: "a\\0.csv"', "cannot be the name of a file"),
        ('settings: {a: "\\ud800"}', "settings: it is not valid Unicode"),
        (f"params: {{seed: {2**64}}}", "params: a whole number has at most 64 bits"),
        ("params: {a: " + "[" * 120 + "]" * 120 + "}", "nested more than 100 deep"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "aliases"),
        ("model: m\nname:\N{NO-BREAK SPACE}a\ntags: []", "no-break space"),
        ("x: " + "[" * 5000, "eval.yaml"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_config_is_refused_with_its_cause(cli, text, problem):
    Path("eval.yaml").write_text(text)
    said = cli("run", "-c", "eval.yaml", status=2).stderr
    assert problem in said
    assert "sk-planted" not in said


def test_a_config_with_a_parent_says_what_it_took_from_it(cli, run, endpoint):
    run("--system-prompt", "Be brief.", "--param", "seed=1", "--param", "top_p=1", "--sample", 1, "--name", "first")
    Path("eval.yaml").write_text(
        f"endpoint: {{url: '{endpoint.url}'}}\nmodel: m\nparams: {{top_p: 1}}\nmetrics: [contains]"
    )
    child = cli("run", "parcels", "-c", "eval.yaml", "--parent", "first", "--all-tests", "--json")
    assert "taken from the parent: system_prompt, params.seed." in child.stderr
    assert value(child)["tests"] == 2
    Path("eval.yaml").write_text(cli("config", "first").stdout.replace("system_prompt: Be brief.", ""))
    assert "taken from" not in cli("run", "parcels", "-c", "eval.yaml", "--parent", "first").stderr
    assert len(endpoint.bodies[-1]["messages"]) == 1


@pytest.mark.parametrize("line", ["system_prompt: Be brief.", "params: {seed: 1}", "repeats: 2"])
def test_a_gate_does_not_test_a_line_that_was_deleted_from_the_config(cli, endpoint, line):
    Path("one.csv").write_text("prompt,expected\nParis,Paris\n")
    config = f"tests: one.csv\nendpoint: {{url: '{endpoint.url}'}}\nmodel: m\nmetrics: [contains]\n"
    Path("eval.yaml").write_text(config + line)
    cli("run", "-c", "eval.yaml", "--tag", "main", "--concurrency", 3, "--setting", "job=nightly")
    gated = ("run", "-c", "eval.yaml", "--parent", "latest:main", "--no-regression")
    cli(*gated)
    Path("eval.yaml").write_text(config)
    calls = len(endpoint.bodies)
    assert f"takes {line.partition(':')[0]}" in cli(*gated, status=2).stderr
    assert len(endpoint.bodies) == calls
    for choice in ("inherit: false", "inherit: true"):
        Path("eval.yaml").write_text(config + choice)
        assert "taken from" not in cli(*gated).stderr
    Path("eval.yaml").write_text("model: other")  # a file of changes
    cli(*gated)


@pytest.mark.parametrize(
    "words",
    [("cancel", "\udcff"), ("runs", "--tag", "\udcff"), ("runs", "--limit", 2**64), ("runs", *["--tag", "a"] * 2000)],
)
def test_an_argument_that_no_database_takes_is_bad_input(cli, words):
    assert "Error" in cli(*words, status=2).stderr


def test_a_downloaded_config_repeats_its_run_on_an_empty_machine(cli, actor, endpoint, monkeypatch, tmp_path):
    project = save_project(actor, "shop")
    save_endpoint(actor, "bot", project.id, EndpointConfig(url=endpoint.url, model="m"), secret="sk-planted")
    import_tests(actor, [{**test, "behavior": "ab"[n % 2]} for n, test in enumerate(echo_tests(4))], name="tests")
    save_behavior(actor, "a", ["contains"], ref="a")
    save_behavior(actor, "b", ["exact_match"], ref="b")
    first = run_spec(actor, tests="tests", endpoint="bot", system_prompt="Be brief.\n  Be kind. \n", params={"seed": 1})
    config = cli("config", first.id).stdout
    assert "sk-planted" not in config
    Path("eval.yaml").write_text(config)
    cli("tests", "export", "tests", "--format", "jsonl", "--output", "tests.jsonl")
    sent, endpoint.bodies = sorted(map(str, endpoint.bodies)), []
    monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "empty"))
    monkeypatch.delenv("BRANCHMARK_DATABASE_URL", raising=False)
    monkeypatch.setenv("API_KEY", "sk-planted")
    assert value(cli("run", "-c", "eval.yaml", "--json"))["score"] == first.score == 0.5
    assert sorted(map(str, endpoint.bodies)) == sent


@pytest.mark.parametrize(
    ("text", "param", "setting"),
    [
        ("3", 3, 3),
        ("9" * 30, "9" * 30, "9" * 30),
        ("1.10", 1.1, "1.10"),
        ("007", "007", "007"),
        ("True", True, True),
        ("NaN", "NaN", "NaN"),
        ('["a"]', ["a"], ["a"]),
    ],
)
def test_a_value_is_json_where_it_is_json(text, param, setting):
    assert (typed_value(text, exact=False), typed_value(text, exact=True)) == (param, setting)


@given(
    st.dictionaries(st.text(max_size=8), st.text() | st.text(" \n\t:#-a") | st.integers() | st.booleans(), max_size=3)
)
def test_yaml_reads_back_what_it_wrote(values):
    assert read_yaml(write_yaml(values).encode(), "text") == values
