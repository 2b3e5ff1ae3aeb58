"""Evaluations that are scored by a statistic of their labels, and the diagnostics of both kinds of run."""

import json

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, f1_score

from branchmark.actions import sessions
from branchmark.actions.diagnostics import moved_rows, pair_diagnostics, run_diagnostics
from branchmark.actions.runs import get_run
from branchmark.actions.tracking import log_experiments
from branchmark.actions.tree import experiment_tree
from branchmark.errors import Forbidden

TRUTH = ["ham"] * 54 + ["spam"] * 6
LAZY = ["ham"] * 60
KEEN = ["ham"] * 46 + ["spam"] * 13 + ["?"]


def f1(answers, truth=TRUTH):
    return f1_score(truth, answers, average="macro", labels=["ham", "spam"])


@pytest.fixture
def run(cli, tmp_path):
    def run(name, answers, *more, truth=TRUTH, change=lambda tests: tests, by="macro_f1", status=0):
        tests = [
            {"id": f"t{n}", "prompt": f"mail {n}", "expected": own, "category": "ab"[n % 2], "out": answer}
            for n, (own, answer) in enumerate(zip(truth, answers, strict=True))
        ]
        (tmp_path / "mail.jsonl").write_text("\n".join(map(json.dumps, change(tests))))
        options = ["--output-column", "out", "--metric", "label", "--score-by", by, "--name", name]
        return cli("run", tmp_path / "mail.jsonl", *options, *more, status=status)

    return run


def test_the_statistic_is_the_score_the_edge_and_group_best(actor, run):
    run("lazy", LAZY)
    run("keen", [answer.upper() for answer in KEEN], "--parent", "lazy")
    run("plain", KEEN, "--parent", "keen", by="accuracy")
    keen = get_run(actor, "keen")
    assert keen.run.passed < get_run(actor, "lazy").run.passed
    assert (keen.run.score, keen.run.edge.delta) == pytest.approx((f1(KEEN), f1(KEEN) - f1(LAZY)))
    assert keen.summary.interval[0] < keen.run.score < keen.summary.interval[1]
    assert (keen.run.edge.tone, keen.run.edge.fixed, keen.run.edge.broken) == ("better", 5, 8)
    assert get_run(actor, "plain").run.edge.reason == "The score differs (macro_f1 → accuracy)."
    assert [node.name for node in experiment_tree(actor).nodes if node.group_best] == ["keen"]


@pytest.mark.parametrize(("by", "message"), [("roc_auc", "no number"), ("f1", "f1:spam"), ("f1:eggs", "among ham")])
def test_a_statistic_that_labels_cannot_give_is_refused(run, by, message):
    assert message in run("a", LAZY, by=by, status=2).stderr


def test_errors_on_the_rare_class_are_no_gain(actor, run):
    run("a", ["ham"] * 54 + ["spam"] * 2 + ["ham"] * 4)
    run("b", ["spam"] + ["ham"] * 53 + ["spam"] * 2 + [""] * 4, "--parent", "a", status=1)
    edge = get_run(actor, "b").run.edge
    assert (edge.tone, edge.incomplete) == ("neutral", 4)


@pytest.mark.parametrize("by", ["macro_f1", "weighted_f1", "f1:spam"])
def test_abstaining_on_wrong_answers_does_not_pay_for_a_broken_test(actor, run, by):
    run("a", ["spam"] * 20 + TRUTH[20:], by=by)
    gated = "--parent", "a", "--no-regression"
    broke = run("b", ["?"] * 20 + TRUTH[20:-1] + ["?"], *gated, by=by, status=1)
    assert get_run(actor, "b").run.score > get_run(actor, "a").run.score
    assert "0 fixed, 1 broken" in broke.stdout
    assert "count as no gain" in " ".join(broke.stderr.split())
    run("c", ["?"] * 20 + TRUTH[20:], *gated, by=by)


def test_a_gate_counts_dropped_and_edited_tests(run):
    run("base", KEEN)
    gate = ["--parent", "base", "--no-regression"]
    assert "Counted as broken" in run("a", KEEN, *gate, change=lambda tests: tests[:54] + tests[57:], status=1).output
    run("b", KEEN, *gate, "--allow-dropped", change=lambda tests: tests[:54] + tests[57:])

    def edited(**fields):
        return lambda tests: [*tests[:54], tests[54] | fields, *tests[55:]]

    run("c", KEEN, *gate, change=edited(prompt="reworded"))
    run("d", KEEN, *gate, change=edited(prompt="reworded", out="ham"), status=1)


def test_held_out_tests_stay_apart_and_from_agents(actor, run):
    def held(tests):
        return [test | {"holdout": n % 4 == 3} for n, test in enumerate(tests)]

    run("before", KEEN)
    run("a", KEEN, change=held)
    kept = np.arange(60) % 4 != 3
    score, held_out = (f1(np.array(KEEN)[side], np.array(TRUTH)[side]) for side in (kept, ~kept))
    assert (get_run(actor, "a").run.score, get_run(actor, "a").run.holdout_score) == pytest.approx((score, held_out))
    assert (run_diagnostics(actor, "a").rows, run_diagnostics(actor, "a", holdout=True).rows) == (45, 15)
    agent = sessions.as_agent(actor, "claude")
    assert get_run(agent, "before").run.score == pytest.approx(score)
    with pytest.raises(Forbidden):
        run_diagnostics(agent, "before")


def test_a_prompt_is_held_against_a_tracked_model_on_the_rows_that_both_labelled(actor, run, cli):
    rows = {
        "id": [f"t{n}" for n in range(10, 60)],
        "truth": [own.title() for own in TRUTH[10:]],
        "prediction": ["Ham"] * 50,
    }
    log_experiments(actor, [{"key": "model", "metric": "f1_macro", "predictions": rows}])
    run("prompt", KEEN)
    plain = json.loads(cli("compare", "model", "prompt", "--json").stdout)
    assert (plain["comparable"], plain["way_out"]) == (False, "shared_only")
    shared = json.loads(cli("compare", "model", "prompt", "--shared", "--json").stdout)
    assert (shared["shared"], shared["new"]) == (50, 10)
    assert shared["delta"] == pytest.approx(f1(KEEN[10:], TRUTH[10:]) - f1(LAZY[10:], TRUTH[10:]))
    assert pair_diagnostics(actor, "prompt", "model").total.delta == pytest.approx(-shared["delta"])


def test_an_evaluations_diagnostics_name_its_tests(actor, run):
    run("lazy", LAZY)
    run("keen", KEEN, "--parent", "lazy", change=lambda tests: [tests[0] | {"prompt": "new"}, *tests[:0:-1]])
    found = run_diagnostics(actor, "keen")
    assert found.charts.confusion.counts == confusion_matrix(TRUTH, KEEN, labels=["ham", "spam", "?"])[:2].tolist()
    assert {own.value for own in found.slices if own.column != "prompt_length"} == {"a", "b"}
    assert pair_diagnostics(actor, None, "keen").total.interval == pytest.approx(
        get_run(actor, "keen").run.edge.interval
    )
    rows, total = moved_rows(actor, None, "keen", "fixed", offset=4)
    assert (total, [(row.id, row.truth, *row.predictions) for row in rows]) == (
        5,
        [("t58", "spam", "ham", "spam")],
    )


def test_tracked_runs_show_the_slice_that_got_worse_and_are_gated_by_their_interval(actor, cli):
    noise = np.random.default_rng(0).normal(size=(3, 400))
    truth, north = noise[0] * 10, np.arange(400) < 100

    def log(key, misses, kept=slice(None)):
        rows = {"id": np.arange(400), "truth": truth, "prediction": truth + misses, "north": north}
        rows = {name: column[kept].tolist() for name, column in rows.items()}
        log_experiments(
            actor, [{"key": key, "parent": None if key == "a" else "a", "metric": "rmse", "predictions": rows}]
        )

    log("a", noise[1])
    log("b", noise[1] * np.where(north, 1.65, 0.7))
    log("c", noise[1] * 2)
    log("d", noise[1] * 0.9, slice(100, None))
    found = pair_diagnostics(actor, None, "b")
    assert [(own.value, own.clearly_worse) for own in found.slices] == [("1", True), ("0", False)]
    assert found.total.delta < 0 and found.child.residuals and not found.child.confusion
    assert moved_rows(actor, None, "b", "broken", limit=1)[0][0].id == str(abs(noise[1][:100]).argmax())
    cli("gate", "b", "--no-regression", status=1)
    cli("gate", "b", "--no-regression", "--allow-noise")
    cli("gate", "c", "--no-regression", "--allow-noise", status=1)
    assert "lacks 100 rows" in cli("gate", "d", "--no-regression", status=1).output
    cli("gate", "d", "--no-regression", "--allow-dropped")
