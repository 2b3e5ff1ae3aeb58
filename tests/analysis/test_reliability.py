"""pass@k and pass^k."""

import json
import random
from collections import Counter
from itertools import combinations, product
from statistics import fmean

import pytest

import branchmark
from branchmark.errors import BadInput
from branchmark.lineage.paired import paired_delta
from branchmark.model.reliability import PassK, pass_k_curve
from branchmark.stats import bonett_price
from tests.execution.test_logs import trials, write

CELLS = {"+": "pass", "-": "fail", "?": ""}


def logged(*tests, **spec):
    """Each test is a text with a sign for each repeat, of which "?" is an error. An "h" before them holds it out."""
    rows = [
        {"id": id, "repeat": n, "prompt": f"q{id}", "output": "a", "holdout": test[0] == "h", "ok": CELLS[sign]}
        for id, test in enumerate(tests)
        for n, sign in enumerate(test.lstrip("h"))
    ]
    return branchmark.evaluate(tests=rows, output_column="output", metrics=["recorded:ok"], **spec)


def test_the_estimates_are_the_means_over_every_draw():
    chance = random.Random(1)
    for _ in range(50):
        tests = [[chance.random() < 0.6 for _ in range(chance.randint(0, 5))] for _ in range(6)]
        counts = [(*key, size) for key, size in Counter((sum(t), len(t) - sum(t)) for t in tests).items()]
        for every, passes in ((True, all), (False, any)):
            drawn = [
                fmean(fmean(map(passes, combinations(test, k))) for test in tests if len(test) >= k)
                for k in range(1, max(map(len, tests)) + 1)
            ]
            assert pass_k_curve(counts, every=every) == pytest.approx(drawn)


def test_a_coloured_edge_keeps_its_sign_however_the_errors_would_have_ended():
    chance, coloured = random.Random(2), 0
    for _ in range(400):
        rule = PassK(chance.randint(1, 3), chance.random() < 0.5)
        runs = [[Counter(chance.choices("+-?", (6, 3, 1), k=4)) for _ in range(2)] for _ in range(2)]

        def entry(test, rule=rule):
            value, scored = rule.of(test["+"], test["-"]), test["+"] + test["-"]
            return (0, test["?"], 0.0) if value is None else (scored, test["?"], scored * value)

        edge = paired_delta(Counter((*entry(old), *entry(new)) for old, new in zip(*runs, strict=True)), rule.k)
        if edge.tone != "neutral":
            coloured += 1
            tests = [*runs[0], *runs[1]]
            for passing in product(*(range(test["?"] + 1) for test in tests)):
                a, b, c, d = (rule.of(t["+"] + n, 4 - t["+"] - n) for t, n in zip(tests, passing, strict=True))
                assert (c + d - a - b) * edge.delta > 0
    assert coloured > 50


def test_a_run_gives_both_lists_without_its_held_out_tests(actor, cli):
    run = logged("+++", "++-", "---", "h+++")
    assert (run.score, run.holdout_score) == (pytest.approx(5 / 9), 1)
    assert run.pass_all_k == pytest.approx([5 / 9, 4 / 9, 1 / 3])
    assert run.pass_at_k == pytest.approx([5 / 9, 2 / 3, 2 / 3])
    assert json.loads(cli("runs", "--json").stdout)[0]["pass_at_k"] == run.pass_at_k
    assert logged("+", "-").pass_at_k == []


def test_an_endpoint_that_is_right_every_other_time(endpoint):
    endpoint.answer = lambda body: ["no", "yes"][len(endpoint.bodies) % 2]
    spec = {"model": "m", "metrics": ["contains"], "repeats": 4, "concurrency": 1, "score_by": "pass^2"}
    run = branchmark.evaluate(endpoint.url, [{"prompt": "q", "expected": "yes"}], **spec)
    assert (run.metric, run.score, run.passed) == ("pass^2", pytest.approx(1 / 6), 2)


def test_the_same_pass_rate_can_be_a_fall_in_reliability(actor):
    parent = logged("+++", "+++", "---", "h++-", score_by="pass^k")
    child = logged("++-", "++-", "++-", "h+++", parent=parent)
    assert (parent.metric, parent.holdout_score, child.score) == ("pass^3", 0, 0)
    assert (child.edge.delta, child.edge.broken, child.edge.fixed) == (pytest.approx(-2 / 3), 2, 0)
    assert child.edge.interval == pytest.approx(bonett_price(Counter({-1: 2, 0: 1})))
    assert not branchmark.gate(child, no_regression=True)
    assert branchmark.gate(parent, min_score=0.6)
    assert not branchmark.gate(child, min_score=0.6)


def test_an_error_is_neither_a_pass_nor_a_fail(actor):
    parent = logged("+++", "++-", score_by="pass_all_3")
    child = logged("+++", "++?", parent=parent)
    assert (child.status, child.errors, child.score, child.edge.tone) == ("partial", 1, 1, "neutral")
    assert not branchmark.gate(child, min_score=0.9)


def test_other_scores_are_not_comparable_until_they_are_scored_alike(actor):
    parent = logged("++-", "+--")
    child = logged("+++", "+--", parent=parent, score_by="pass^2")
    assert child.edge.reason == "The score differs (pass rate → pass^2)."
    assert branchmark.compare(parent, child, rescore=True).delta == pytest.approx(1 / 3)
    other = branchmark.rescore(child, score_by="pass@2")
    assert (other.score, other.edge.comparable) == (pytest.approx(5 / 6), False)
    assert other.edge.levers == ["metric"]


@pytest.mark.parametrize(("test", "name", "message"), [("+", "pass@1", "no repeats"), ("++", "pass^3", "from 1 to 2")])
def test_a_k_that_the_repeats_cannot_give_is_refused(actor, test, name, message):
    with pytest.raises(BadInput, match=message):
        logged(test, score_by=name)


def test_logs_on_a_team_server(actor, dashboard, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("BRANCHMARK_SERVER", dashboard.link())
    monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "laptop"))
    flags = ("--transcript-column", "log", "--metric", "trajectory", "--metric", "recorded:reward")
    done = cli("run", write(trials()), *flags, "--score-by", "pass^k", "--min-score", "0.6", "--json", status=1)
    run = json.loads(done.stdout)
    assert (run["status"], run["score"], run["pass_all_k"]) == ("succeeded", 0.5, [0.75, 0.5])
    assert "50.0% by pass^2" in done.stderr
