import json
from dataclasses import replace

import pytest
from aiohttp import web
from click.testing import CliRunner

import branchmark
from branchmark.actions import audits, reviews
from branchmark.actions.runs import delete_runs, duplicate, get_run
from branchmark.cli import main
from branchmark.errors import BadInput, Forbidden
from branchmark.stats import bonett_price, wilson
from tests.analysis.runs import marked
from tests.support.reading import figures, press, words
from tests.support.runs import echo_tests, evaluate


def give(actor, run, drawn, passes=lambda n: True):
    """People pass test `tn` where `passes(n)`."""
    for one in drawn:
        verdict = "pass" if passes(int(one.test_id[1:])) else "fail"
        reviews.change_review(
            actor, run.id, reviews.ReviewChange(test_id=one.test_id, repeat=one.repeat, verdict=verdict)
        )
    return audits.get_audit(actor, run.id)


def audited(actor, run, passes=lambda n: True, size=1000):
    return give(actor, run, audits.draw_sample(actor, run.id, size).waiting, passes)


def test_a_sample_only_grows_and_leaves_out_errors_and_held_out_tests(actor, cli):
    marked(actor, "+-" * 20 + "!+", holdout=[41], name="run")

    def draw(size):
        return json.loads(cli("audit", "run", "--size", size, "--json").stdout)

    first = draw(10)
    assert first[0].keys() == {"test_id", "repeat"} and draw(10) == first == draw(20)[:10]
    assert "can only be extended" in cli("audit", "run", "--size", 10, status=2).stderr
    whole = [one["test_id"] for one in draw(500)]
    assert sorted(whole) == sorted(in_file := [f"t{n}" for n in range(40)]) and whole != in_file
    for size in (0, -1, 5001):
        assert "from 1 to 5,000" in cli("audit", "run", "--size", size, status=2).stderr


def test_a_sample_that_is_the_whole_run_gives_the_peoples_own_score(actor, cli):
    run = marked(actor, "++++++----")
    found = audited(actor, run, lambda n: n in (0, 1, 2, 6))
    assert found.corrected_score == pytest.approx(0.4) and found.corrected_interval == pytest.approx(wilson(0.4, 10))
    (metric,) = found.metrics
    assert (str(metric.false_passes), str(metric.false_failures)) == ("3 of 6, 50.0%", "1 of 4, 25.0%")
    (listed,) = json.loads(cli("runs", "--json").stdout)
    assert (listed["score"], listed["corrected_interval"]) == (0.6, list(found.corrected_interval))
    assert "The corrected score is 40.0%, 95% interval 16.8% to 68.7%, from 10" in cli("audit", run.id).stdout


def test_only_whole_batches_of_the_sample_count(actor):
    run = marked(actor, "+-" * 40)
    branchmark.review(run, "t1", "pass")
    first = branchmark.audit(run, 10).sample
    others = [audits.Sampled(test_id=f"t{n}", repeat=0) for n in range(80)]
    give(actor, run, [one for one in others if one not in first][:20])
    skipped = give(actor, run, first[:-1], lambda n: n % 2 == 0)
    assert (skipped.corrected_score, skipped.metrics, skipped.needed) == (None, [], 1)
    whole = give(actor, run, first[-1:], lambda n: n % 2 == 0)
    assert whole.corrected_score == 0.5

    more = branchmark.audit(run, 80)
    assert more.waiting == more.sample[10:]  # a review from before the draw saw the machine's verdict
    failures = give(actor, run, [one for one in more.waiting if int(one.test_id[1:]) % 2])
    assert (failures.correction, failures.metrics) == (whole.correction, whole.metrics)
    assert give(actor, run, [one for one in more.sample[:50] if one in failures.waiting]).correction.reviews == 50
    branchmark.review(run, first[0].test_id, undo=True)
    assert branchmark.get_run(run.id).corrected_score is None


def test_a_second_reviewer_widens_the_interval_until_they_agree(actor):
    run, bea = marked(actor, "+++++-----"), replace(actor, name="Bea")
    before = audited(actor, run, lambda n: n < 5)
    failures = [audits.Sampled(test_id=f"t{n}", repeat=0) for n in (5, 6, 7)]
    after = give(bea, run, failures)
    assert (after.corrected_score, after.correction.disputed) == (pytest.approx(0.8), 3)
    assert after.corrected_interval[0] <= before.corrected_interval[0]
    assert give(actor, run, failures).corrected_interval == pytest.approx(wilson(0.8, 10))


def test_repeats_are_drawn_test_by_test_and_a_resume_joins_the_sample(actor, endpoint):
    calls, echo = [], endpoint.answer

    def flaky(body):
        calls.append(body)
        return web.Response(status=400) if len(calls) in (2, 3) else echo(body)

    endpoint.answer = flaky
    rows = [{"id": f"t{n}", **row} for n, row in enumerate(echo_tests(4))]
    run = evaluate(actor, endpoint, rows, repeats=2, concurrency=1)
    scored_tests = {one.test_id for one in branchmark.audit(run, 100).sample}
    found = audited(actor, run, lambda n: n == 3)
    assert {one.test_id for one in found.sample[: len(scored_tests)]} == scored_tests and len(found.sample) == 6
    assert found.corrected_score == pytest.approx(1 / len(scored_tests))  # each test once, whatever its repeats
    assert branchmark.resume(run.id).corrected_score is None
    assert len(waiting := branchmark.audit(run).waiting) == 2
    assert give(actor, run, waiting, lambda n: n == 3).corrected_score == pytest.approx(0.25)


def test_a_copy_or_a_rescore_is_no_way_to_draw_again(actor):
    run = marked(actor, "+-" * 30)
    early = branchmark.rescore(duplicate(actor, run.id).id, metrics=["regex:yes$"])
    found = audited(actor, run, lambda n: n % 2 == 0, size=20)
    assert branchmark.audit(early, 20).correction == found.correction
    branchmark.review(run, found.sample[0].test_id, undo=True)
    assert branchmark.audit(early).waiting == found.sample[:1]
    give(actor, run, found.sample[:1], lambda n: n % 2 == 0)
    assert branchmark.get_run(early.id).corrected_score == found.corrected_score
    again, copy = branchmark.rescore(run, metrics=["regex:yes"]), duplicate(actor, run.id)
    assert branchmark.compare(run, copy).corrected is None
    delete_runs(actor, [run.id])
    kept = branchmark.audit(copy)
    assert (kept.sample, kept.correction) == (found.sample, found.correction)
    # The new metric may have been fitted to the sample, so its agreement with the reviews narrows nothing.
    rescored = branchmark.audit(again)
    passes = sum(int(one.test_id[1:]) % 2 == 0 for one in found.sample)
    assert (rescored.sample, rescored.corrected_score) == (found.sample, pytest.approx(passes / 20))
    assert [(one.metric, one.false_passes.wrong) for one in rescored.metrics] == [("regex:yes", 0)]


def test_a_graded_score_gets_a_corrected_pass_rate_beside_it(actor):
    run = marked(actor, "++--", metrics=["similarity"], score_by="similarity")
    found = audited(actor, run, lambda n: n == 0)
    assert (found.corrected_score, found.correction.rate) == (None, 0.25)
    assert branchmark.gate(run, min_score=0.26).notes == [found.correction.sentence("similarity")]
    assert "corrected pass rate is 25.0%" in repr(found)


def test_who_and_what_cannot_be_audited(actor):
    run = marked(actor, "+-+-")
    with pytest.raises(Forbidden):
        audits.draw_sample(replace(actor, role="viewer"), run.id, 2)
    with pytest.raises(BadInput, match="no sample yet"):
        branchmark.unreviewed(run)
    with pytest.raises(BadInput, match="whole number"):
        branchmark.audit(run, 0.5)
    audited(actor, run)
    with pytest.raises(Forbidden):
        audits.get_audit(replace(actor, agent=True), run.id)
    marked(actor, "+-+-", holdout=[0])
    assert get_run(actor, run.id).run.correction and not get_run(replace(actor, agent=True), run.id).run.correction
    with actor.write() as session:
        session.get(type(run), run.id).status = "stopped"
    with pytest.raises(BadInput, match="Resume it first"):
        branchmark.audit(run, 4)


def test_gates_and_edges_keep_the_machines_verdicts_and_say_what_people_found(actor, cli, app, tmp_path):
    parent = marked(actor, "+" * 12 + "-" * 8 + "+")
    child = marked(actor, "+" * 20, parent=parent.id)
    audited(actor, child, lambda n: n < 4)
    assert branchmark.compare(child).corrected is None
    audited(actor, parent, lambda n: n < 12 or n == 20)
    found = branchmark.compare(child)
    assert (found.delta, found.tone, found.corrected.contradicts) == (0.4, "better", True)
    assert found.corrected.delta == pytest.approx(-0.4)  # on the shared tests
    assert found.corrected.interval[1] == pytest.approx(bonett_price({-1: 8, 0: 12})[1], abs=0.04)

    said = "That contradicts the machine's +40.0"
    options = ["--min-score", "0.9", "--no-regression", "--allow-dropped", "--markdown", "report.md"]
    for text in (cli("gate", child.id, *options).stderr, (tmp_path / "report.md").read_text()):
        assert "Gate passed" in text and said in text and "it is below the minimum of 90.0%" in text
    assert said in cli("compare", child.id).stdout
    assert said in words(app("compare", child=child.id))
    assert said in words(app("runs", view="tree", node=child.id))
    assert "contradicts" not in repr(branchmark.gate(parent, min_score=0.5))


def test_a_terminal_asks_for_each_verdict(actor):
    run = marked(actor, "+-+")
    asked = CliRunner().invoke(main, ["audit", run.id, "--size", "3", "--review"], input="f\nu\np\ns\nx\nF\n")
    assert asked.stdout.count("Output:\n  the answer is") == 5 and "2 of the 3 drawn" in asked.stdout
    assert sorted(one.verdict for one in branchmark.review(run).reviews) == ["fail", "pass"]
    (left,) = branchmark.unreviewed(run)
    assert (left.prompt, left.expected) == (f"Question {left.test_id[1:]}?", ["yes"])


def test_the_page_shows_nothing_that_depends_on_the_machines_verdict(actor, app):
    """Two runs with the same outputs and opposite verdicts look the same, though a failure has an earlier review."""
    seen = []
    for pattern in ("yes", "no"):
        run = marked(actor, "+", metrics=[f"regex:{pattern}$"], name="run")
        if run.failed:
            branchmark.review(run, "t0", "fail", comment="Seen among the failures")
        at = press(press(app("review", run=run.id), "Audit this run"), "Draw a sample")
        seen.append((words(at), [button.label for button in at.button]))
    assert seen[0] == seen[1] and "the answer is yes" in seen[0][0]
    assert figures(press(at, "Pass"))["Corrected score"] == "100.0%"


def test_a_review_given_beside_the_machines_verdict_is_no_part_of_the_audit(actor, app):
    run = marked(actor, "-")
    branchmark.audit(run, 1)
    press(app("review", run=run.id), "Fail")
    assert len(branchmark.audit(run).waiting) == 1
    blind = app("review", run=run.id, show="Audit")
    reviews.review(replace(actor, name="Bea"), run.id, (0, 0), "fail")
    assert figures(press(blind, "Pass"))["Corrected score"] == "100.0%"
    reviews.review(actor, run.id, (0, 0), "fail")
    assert branchmark.audit(run).corrected_score == 1
    press(blind, "Undo")
    assert branchmark.audit(run).corrected_score is None and branchmark.review(run).reviewed == 1


def test_a_copy_keeps_its_own_review_when_the_originals_is_undone(actor):
    audited(actor, run := marked(actor, "+"))
    branchmark.review(copy := duplicate(actor, run.id), "t0", "fail")
    branchmark.review(run, "t0", undo=True)
    assert [one.false_passes.wrong for one in branchmark.audit(copy).metrics] == [1]


def test_reviews_come_back_in_a_file_whole_or_not_at_all(actor, cli, tmp_path):
    run, file = marked(actor, "++--!"), tmp_path / "labels.csv"
    branchmark.audit(run, 4)
    for text, why in (
        ("test_id,verdict\nt0,pass", "one `review`"),
        ("test_id,review\nt0,pass\nt1,maybe", "line 3"),
        ("test_id,review\nt0,pass\nt4,pass", "'t4' is not in the sample"),
        ("test_id,review\nt0,pass\nt0,fail", "as a pass and as a fail"),
    ):
        file.write_text(text)
        assert why in cli("audit", run.id, "--reviews", file, status=2).stderr
    assert branchmark.review(run).reviewed == 0
    file.write_text("\ufeffTest ID;Repeat;Output;Review;Comment\r\nt0;0;a;PASS;\r\nt1;0;b; Fail ;Rude\r\nt2;0;c;;\r\n")
    for _ in range(2):
        assert "2 of the 4 drawn" in cli("audit", run.id, "--reviews", file).stdout
    assert [reviews.get_review(actor, run.id, (1, 0)).model_dump()[name] for name in ("number", "comment")] == [
        1,
        "Rude",
    ]
    rest = [{"test_id": one.test_id, "review": "fail"} for one in branchmark.unreviewed(run)]
    assert branchmark.audit(run, reviews=rest).corrected_score == 0.25
    with pytest.raises(Forbidden):
        audits.review_sample(replace(actor, role="viewer"), run.id, [])


def test_two_auditors_who_meet_on_a_result_both_keep_their_verdicts(actor, app):
    branchmark.audit(run := marked(actor, "+"), 1)
    at = app("review", run=run.id, show="Audit")
    audited(replace(actor, name="Bea"), run)
    assert "Reviewers disagree on 1" in words(press(at, "Fail"))
