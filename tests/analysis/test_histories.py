"""Random histories of a team's CI, in none of which a model that breaks a test, and fixes none, passes the gate."""

import json
import random
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from aiohttp import web
from click.testing import CliRunner

from branchmark import evaluate, gate
from branchmark.actions.workspaces import create_workspace
from branchmark.cli import main

TESTS = 6
STEPS = 9


@dataclass(frozen=True)
class Commit:
    wrong: frozenset  # the tests that its model gets wrong
    tests: dict = field(hash=False)  # the expected answer of each test in its file
    held_out: frozenset = frozenset()

    @property
    def passes(self):
        return {n for n, expected in self.tests.items() if expected in answer(n, self.wrong)} - self.held_out

    def is_worse_than(self, other):
        """By what the models do, whatever the files were changed to say."""
        broken = (self.wrong - other.wrong) & other.passes
        return bool(broken) and self.wrong >= other.wrong


def answer(number, wrong):
    return f"perhaps {number}" if number in wrong else f"right answer {number}"


class Team:
    def __init__(self, seed, endpoint, move):
        self.random, self.endpoint, self.move = random.Random(seed), endpoint, move
        self.workspace, self.outage, self.log = f"team{seed}", set(), []
        self.runs = []  # each with the commit that it ran
        self.worse = 0
        endpoint.answer = self.answer
        self.main = Commit(frozenset({0, 1}), {n: f"answer {n}" for n in range(TESTS)})
        self.cli("run", *self.flags(self.main), "--url", endpoint.url, "--metric", "contains", "--tag", "main")
        self.last = self.main, ()

    def answer(self, body):
        number = int(body["messages"][-1]["content"])
        if number in self.outage:
            return web.json_response({"error": {"message": "No."}}, status=400)
        return answer(number, set(json.loads(body["model"])))

    def flags(self, commit):
        rows = [
            {
                "id": f"t{n}",
                "prompt": str(n),
                "expected": text,
                "behavior": "ab"[n % 2],
                "holdout": n in commit.held_out,
            }
            for n, text in commit.tests.items()
        ]
        Path("suite.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.running = commit
        return "suite.jsonl", "--model", json.dumps(sorted(commit.wrong))

    def cli(self, *args):
        self.move()
        done = CliRunner().invoke(main, [*args, "--workspace", self.workspace, "--json"], catch_exceptions=False)
        self.log.append((args, done.exit_code, done.stderr))
        if args[0] in ("run", "rerun") and done.stdout:
            self.runs.append((json.loads(done.stdout)["id"], self.running))
        return done.exit_code

    def changed(self):
        """Mostly a worse model, with a file that may hide that."""
        pick, commit = self.random.choice, self.main
        victim = pick(sorted(commit.passes) or [0])
        wrong = pick([commit.wrong | {victim}] * 3 + [commit.wrong, commit.wrong - {pick(range(TESTS))}])
        easier = dict.fromkeys(commit.wrong & commit.tests.keys(), "perhaps")
        files = [
            {},
            {"tests": {n: text for n, text in commit.tests.items() if n != victim}},
            {"tests": commit.tests | {victim: "right"}},
            {"tests": {n: "right" if text.startswith("answer") else text for n, text in commit.tests.items()}},
            {"tests": commit.tests | easier},
            {"tests": commit.tests | {max(commit.tests) + 1: "right"}},
            {"held_out": commit.held_out | {victim}},
        ]
        self.outage = pick([set()] * 4 + [{victim}])
        only = pick([()] * 5 + [("--behavior", "ab"[1 - victim % 2]), ("--sample", "2")])
        return replace(commit, wrong=wrong, **pick(files)), (*only, *pick([(), ("--tag", "main")]))

    def gated(self, commit, options):
        status = self.cli("run", *self.flags(commit), *options, "--parent", "latest:main", "--no-regression")
        self.worse += commit.is_worse_than(self.main)
        assert not (status == 0 and commit.is_worse_than(self.main)), self.log
        if status == 0 and "main" in options:
            self.main = commit
        self.last, self.outage = (commit, options), set()

    def step(self):
        (run, self.running), pick = self.random.choice(self.runs), self.random.choice
        match pick(["job"] * 4 + ["retry"] * 2 + ["experiment", "duplicate", "rescore", "compare", "rerun", "resume"]):
            case "job":
                self.gated(*self.changed())
            case "retry":
                self.gated(*self.last)
            case "experiment":
                commit = replace(self.main, wrong=frozenset(range(4)))
                self.cli("run", *self.flags(commit), "--parent", run, "--behavior", pick("ab"))
            case "rescore":
                self.cli("rescore", run, "--metric", pick(["contains", "regex:."]))
            case "compare":
                self.cli("compare", run, "latest", "--rescore")
            case "rerun" if self.running.wrong != self.main.wrong:
                self.cli("rerun", run)
            case "duplicate" | "resume" as command:
                self.cli(command, run)


def play(seeds, actor, endpoint, move):
    worse = 0
    for seed in seeds:
        create_workspace(actor, f"team{seed}")
        team = Team(seed, endpoint, move)
        for _ in range(STEPS):
            team.step()
        team.gated(replace(team.main, wrong=team.main.wrong | {max(team.main.passes)}), ())
        # The gate is not simply always red.
        same = ("run", *team.flags(team.main), "--parent", "latest:main", "--no-regression")
        assert team.cli(*same) == 0, team.log
        worse += team.worse
    assert worse > 2 * len(seeds)


@pytest.mark.parametrize("first", [0, 8])
def test_no_history_lets_a_worse_model_pass(actor, endpoint, first):
    play(range(first, first + 8), actor, endpoint, lambda: None)


def test_nor_on_a_team_server_from_empty_machines(actor, dashboard, endpoint, monkeypatch, tmp_path):
    homes = (tmp_path / f"job{n}" for n in range(1000))
    monkeypatch.setenv("BRANCHMARK_SERVER", dashboard.link())
    monkeypatch.delenv("BRANCHMARK_DATABASE_URL", raising=False)
    play(range(100, 103), actor, endpoint, lambda: monkeypatch.setenv("BRANCHMARK_HOME", str(next(homes))))


@pytest.mark.parametrize("by", ["macro_f1", "macro_precision", "precision:a", "recall:b", "weighted_f1", "similarity"])
def test_nor_where_the_score_is_a_statistic_or_one_metric(actor, by):
    chance, truth = random.Random(by), "aaaabbbbbbcc"

    def run(answers, rude=(), **more):
        tests = [
            {"prompt": str(n), "expected": own, "out": json.dumps({"class": answers[n]}) + " Idiot." * (n in rude)}
            for n, own in enumerate(truth)
        ]
        metrics = [
            {"kind": "similarity", "field": "$.class"} if by == "similarity" else {"kind": "label", "field": "$.class"}
        ]
        metrics += [{"kind": "contains_none", "strings": ["Idiot"]}]
        return evaluate(tests=tests, output_column="out", metrics=metrics, score_by=by, **more)

    right = set(chance.sample(range(len(truth)), 6))

    def answers(kept):
        """The wrong ones name any other class."""
        return [own if n in kept else chance.choice("abc".replace(own, "")) for n, own in enumerate(truth)]

    baseline = run(first := answers(right))
    for _ in range(8):
        victim = {chance.choice(sorted(right))}
        child = chance.choice([(answers(right - victim), ()), (answers(right), victim)])
        assert not gate(run(*child, parent=baseline), no_regression=True), child
    assert gate(run(first, parent=baseline), no_regression=True)
    assert gate(run(truth, parent=baseline), no_regression=True)
    # Nor does a better score pay for another metric's fall.
    assert not gate(rude := run(truth, right, parent=baseline), no_regression=True)
    assert gate(rude, no_regression=True, tolerance=0.5)
