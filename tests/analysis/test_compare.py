import json
import random
from collections import Counter

import pytest
from aiohttp import web

import branchmark
from benchmarks.coverage import FLOOR, POPULATIONS, coverage
from branchmark import stats
from branchmark.actions import compare as comparing
from branchmark.actions.launch import execute, launch, resume
from branchmark.actions.registry import register
from branchmark.errors import BadInput
from branchmark.model.spec import RunSpec
from branchmark.stats import bonett_price, wilson
from tests.analysis.runs import marked
from tests.support.endpoint import completion
from tests.support.runs import echo_tests, evaluate, run_outputs


def test_reference_intervals(actor, cli):
    marked(actor, "-" * 6 + "+" * 155, name="before")
    marked(actor, "+" * 6 + "-" * 16 + "+" * 139, name="after", parent="before")
    found = json.loads(cli("compare", "before", "after", "--json").stdout)
    assert [found[key] for key in ("comparable", "reason", "shared", "fixed", "broken")] == [True, None, 161, 6, 16]
    assert found["delta"] == pytest.approx(-10 / 161)
    assert found["interval"] == pytest.approx([-0.1195, -0.0032], abs=5e-5)
    assert found["sentence"] == "−6.2 points, 95% interval −11.9 to −0.3: 6 fixed, 16 broken."

    same = branchmark.compare(marked(actor, "+-" * 10, tests="few"), marked(actor, "+-" * 10, tests="few"))
    assert same.interval == pytest.approx((-0.126, 0.126), abs=5e-4)
    assert same.tests_to_settle is None
    assert wilson(81 / 263, 263) == pytest.approx((0.2553, 0.3662), abs=5e-5)


@pytest.mark.parametrize("repeats", [1, 3])
def test_the_interval_covers_the_true_delta(repeats):
    assert min(coverage(population, 20, repeats, trials=600) for population in POPULATIONS) >= FLOOR


def test_the_breakdown_shows_a_trade_off_that_the_total_hides(actor, cli):
    behaviors = "a" * 20 + "b" * 20
    marked(actor, "-" * 12 + "+" * 28, behaviors=behaviors, name="before")
    marked(actor, "+" * 20 + "-" * 10 + "+" * 10, behaviors=behaviors, name="after", parent="before")
    found = branchmark.compare("after")
    assert found.within_noise and found.delta == pytest.approx(0.05)
    rows = [(s.name, s.before, s.after, s.fixed, s.broken, s.tone) for s in found.behaviors]
    assert rows == [("b", 1, 0.5, 0, 10, "worse"), ("a", pytest.approx(0.4), 1, 12, 0, "better")]
    assert [shift.name for shift in found.trade_offs] == ["b", "a"]
    assert [(shift.name, shift.interval) for shift in found.metrics] == [("contains", found.interval)]
    printed = cli("compare", "after", "--show", "broken", "--limit", 2).stdout
    assert f"About {found.tests_to_settle:,} tests" in printed
    assert "t21: Question 21?\n  - the answer is yes\n  + the answer is no" in printed and "t22" not in printed

    page, total = comparing.changed_tests(actor, found, "fixed", offset=10)
    assert (total, [test.child.test.id for test in page]) == (12, ["t10", "t11"])
    assert comparing.changed_tests(actor, found, "fixed", behavior="b") == ([], 0)


def test_noise_in_many_behaviors_is_not_called_a_trade_off(actor):
    dice, behaviors = random.Random(3), [f"b{n % 60}" for n in range(3000)]
    found = branchmark.compare(*(marked(actor, dice.choices("+-", k=3000), behaviors=behaviors) for _ in range(2)))
    assert any(not shift.within_noise for shift in found.behaviors)
    assert found.trade_offs == []


def test_the_tests_that_would_settle_it_do_so_four_times_in_five():
    seen = [1] * 12 + [-1] * 7 + [0] * 81
    needed, dice = stats.tests_to_settle(Counter(seen)), random.Random(1)
    clear = sum(bonett_price(Counter(dice.choices(seen, k=needed)))[0] > 0 for _ in range(400))
    assert 0.72 < clear / 400 < 0.88


def test_tests_pair_by_identity_and_metrics_by_how_they_score(actor):
    rows = [{"id": n, "prompt": f"q{n}", "expected": "red green", "output": "red"} for n in "abcd"]
    overlap = {"kind": "similarity", "report_only": True}
    first = [{"name": "old name", **overlap}, {"name": "short", "kind": "regex", "pattern": "x", "report_only": True}]
    second = [{"name": "close", **overlap}, {"name": "short", "kind": "regex", "pattern": "r", "report_only": True}]
    before = run_outputs(actor, rows, metrics=["contains", *first])
    rows = [{**row, "output": "red green"} if row["id"] == "a" else row for row in reversed(rows)]
    rows.append({"id": "e", "prompt": "new", "expected": "x", "output": "x"})
    found = branchmark.compare(before, run_outputs(actor, rows, metrics=["contains", *second]))
    assert "1 fixed, 0 broken, on 4 shared tests (1 new)" in found.sentence
    assert {shift.name for shift in found.metrics} == {"contains", "close"}
    assert [(s.name, s.before, s.delta) for s in found.means] == [("close", pytest.approx(1 / 3), pytest.approx(1 / 6))]
    (test,), _ = comparing.changed_tests(actor, found, "fixed")
    assert (test.parent.test.id, test.parent.reply.output, test.child.reply.output) == ("a", "red", "red green")


def test_repeats_errors_and_tokens(actor, endpoint):
    before = evaluate(actor, endpoint, echo_tests(4))
    asked = []

    def answer(body):
        asked.append(prompt := body["messages"][-1]["content"])
        if "1003" in prompt:
            return web.Response(status=400, text="no")
        text = "lost" if "1000" in prompt and asked.count(prompt) == 2 else prompt
        return completion(text) | {"usage": {"prompt_tokens": 1, "completion_tokens": 10}}

    endpoint.answer = answer
    after = evaluate(actor, endpoint, parent=before.id, repeats=3, concurrency=1)
    found = branchmark.compare(after)
    assert (found.shared, found.broken, found.delta) == (3, 1, pytest.approx(-1 / 9))
    assert found.measures["output_tokens"].model_dump(exclude_defaults=True) == {"before": 5, "after": 10}
    (test,), _ = comparing.changed_tests(actor, found, "broken")
    assert (test.after, test.child.reply.output) == (pytest.approx(2 / 3), "lost")

    endpoint.answer = lambda body: body["messages"][-1]["content"]
    execute(actor, resume(actor, after.id, runner="local"))
    assert branchmark.compare(after).total.shared == 4, "a remembered answer outlived the run's change"


def test_held_out_tests_are_in_no_part_of_a_comparison(actor):
    before = marked(actor, "+++", behaviors="aab", holdout=[2])
    found = branchmark.compare(marked(actor, "+--", behaviors="aab", holdout=[2], parent=before.id))
    assert (found.broken, found.metrics[0].shared, [shift.name for shift in found.behaviors]) == (1, 2, ["a"])
    assert comparing.changed_tests(actor, found, "broken")[1] == 1


def test_the_ways_out_of_not_comparable(actor, cli):
    marked(actor, "++--", name="before")
    marked(actor, " +++", name="other set", tests="other")
    refused = branchmark.compare("before", "other set")
    assert (refused.comparable, refused.delta, refused.way_out) == (False, None, "shared_only")
    shared = branchmark.compare("before", "other set", shared_only=True)
    assert (shared.shared_only, shared.shared, shared.fixed) == (True, 3, 2)
    assert shared.sentence.startswith("Shared tests only: +66.7 points")

    marked(actor, "+++-", name="stricter", metrics=["regex:no$"], parent="before")
    assert "--rescore" in cli("compare", "latest").stdout
    first = json.loads(cli("compare", "latest", "--rescore", "--json").stdout)
    assert (first["comparable"], first["delta"], first["child"]["name"]) == (True, -0.25, "stricter")
    assert branchmark.compare("stricter", rescore=True).parent.id == first["parent"]["id"], "re-scored twice"

    run_outputs(actor, [{"prompt": "else", "expected": "x", "output": "x"}], name="unrelated", tests="third")
    assert branchmark.compare("before", "unrelated").way_out is None
    with pytest.raises(BadInput, match="would not help"):
        comparing.rescore_to_compare(actor, "before", "unrelated")


def test_a_rescore_under_way_is_not_launched_again_and_leaves_out_what_it_cannot_score(actor):
    rows = [{"id": "a", "prompt": "A?", "expected": "x", "output": "x"}, {"id": "b", "prompt": "B?", "output": "x"}]
    before = run_outputs(actor, rows, metrics=["regex:x"])
    after = run_outputs(actor, rows[:1], metrics=["contains"])
    first, second = (comparing.rescore_to_compare(actor, before.id, after.id) for _ in range(2))
    assert (first.status, first.tests, first.id) == ("queued", 1, second.id)


def test_the_default_baseline_is_the_parent_and_then_production(actor, cli):
    live, root = marked(actor, "+-", name="live"), marked(actor, "++", name="root")
    assert "no parent" in cli("compare", "root", status=2).stderr
    register(actor, marked(actor, "+", tests="other").id, "other bot", "production")
    register(actor, live.id, "bot", "production")
    assert branchmark.compare(root).parent.name == "live"
    assert branchmark.compare(marked(actor, "--", parent="root")).parent.name == "root"
    assert "two different runs" in cli("compare", "live", "live", status=2).stderr
    queued = launch(actor, RunSpec(parent="root", name="waiting"))
    assert branchmark.compare(queued).reason == "'waiting' has no score: its status is queued."


def test_tracked_runs_compare_in_their_own_units(actor, cli, tmp_path):
    lines = [
        {"key": "a", "metric": "log_loss", "score": 0.5, "metrics": {"auc": 0.7}},
        {"key": "b", "metric": "log_loss", "score": 0.4, "metrics": {"auc": 0.8}, "parent": "a"},
        {"key": "a", "metric": "log_loss", "score": 0.1},
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    cli("log", "log.jsonl")
    found = branchmark.compare("b")
    assert (found.sentence, found.parent_changed) == ("+0.100: better, but with no interval it may be noise.", True)
    assert (found.parent.score, found.parent.metrics) == (0.5, {"auc": 0.7})
    assert "0.700   0.800" in cli("compare", "b").stdout
    assert not branchmark.compare("a", marked(actor, "+")).comparable
    assert [gain.run for gain in branchmark.helped("log_loss").gains] == ["b"]
    assert branchmark.gate("b", min_score=0.45, no_regression=True)
    assert not branchmark.gate("b", min_score=0.3), "a loss above the limit passed"
