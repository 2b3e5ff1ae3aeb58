import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import branchmark
from branchmark.actions.follow import find_tests, followable
from branchmark.actions.launch import cancel, launch
from branchmark.actions.runs import delete_runs, duplicate
from branchmark.actions.testsets import import_tests
from branchmark.analysis.helped import pareto_front
from branchmark.errors import NotFound
from branchmark.model.spec import RunSpec
from tests.analysis.runs import marked
from tests.support.endpoint import completion
from tests.support.runs import echo_tests, run_outputs, run_spec


def trail(**subject):
    return {run.name: (run.verdict, run.change) for run in branchmark.follow("tests", **subject).values()}


def troubles():
    found = branchmark.troubled("tests")
    never = [(test.test_id, test.runs) for test in found["never_passed"].tests]
    return never, [(test.test_id, test.flips, test.chances) for test in found["flipping"].tests]


def test_following_a_test_marks_the_change_that_broke_it(actor, cli):
    marked(actor, "++", name="root")
    marked(actor, " -+", name="moved", parent="root", settings={"retriever": "dense"})
    marked(actor, "+-", name="still", parent="moved")
    marked(actor, "++", name="mended", parent="still")
    marked(actor, "+!", name="down", parent="mended")
    marked(actor, "++", name="other metric", parent="root", metrics=["regex:never"])
    marked(actor, "+", name="without", parent="root")
    run_outputs(
        actor, [{"id": "t1", "prompt": "Edited?", "expected": "a", "output": "b"}], name="edited", parent="root"
    )
    marked(actor, "+-", name="held out", parent="root", holdout=[1])
    launch(actor, RunSpec(parent="root", name="queued"))
    assert trail(test="t1") == {
        "root": ("pass", None),
        "moved": ("fail", "broke"),
        "still": ("fail", None),
        "mended": ("pass", "fixed"),
        "down": ("error", None),
        "other metric": ("fail", None),
        "edited": ("fail", None),
    }
    assert "retriever" in next(
        row for row in cli("follow", "tests", "--test", "t1").stdout.split("\n") if "broke" in row
    )
    assert "'t9'" in cli("follow", "tests", "--test", "t9", status=2).stderr


def test_a_run_is_held_against_the_nearest_ancestor_that_scored_the_test(actor):
    marked(actor, "++", behaviors="aa", name="root")
    marked(actor, "++", behaviors="aa", name="filtered", parent="root", filter={"ids": ["t0"]})
    marked(actor, "+-", behaviors="aa", name="whole", parent="filtered", filter={}, settings={"k": 3})
    cancel(actor, launch(actor, RunSpec(parent="whole", name="stopped")).id)
    marked(actor, "+!", behaviors="aa", name="down", parent="stopped")
    marked(actor, "++", behaviors="aa", name="mended", parent="down")
    changes = {name: change for name, (_, change) in trail(test="t1").items()}
    assert changes == {"root": None, "whole": "broke", "down": None, "mended": "fixed"}
    assert trail(behavior="a")["whole"] == ("mixed", "broke")
    [label] = [run.label for run in branchmark.follow("tests", test="t1").values() if run.change == "broke"]
    assert "unset → t0; then" in label and "k: unset → 3" in label


def test_a_graded_test_is_followed_by_the_score_that_compare_uses(actor):
    spec = {"metrics": [{"name": "close", "kind": "similarity", "threshold": 0.1}], "score_by": "close"}
    row = {"id": "t0", "prompt": "q", "expected": "a b c"}
    run_outputs(actor, [row | {"output": "a b c"}], name="root", **spec)
    run_outputs(actor, [row | {"output": "a b"}], name="worse", parent="root")
    assert branchmark.compare("worse").broken == 1
    assert trail(test="t0")["worse"] == ("pass", "broke")


def test_a_behavior_is_followed_on_its_shared_tests(actor):
    marked(actor, "+++", behaviors="aab", name="root")
    marked(actor, "++--", behaviors="aaba", name="grown", parent="root")
    marked(actor, "-+--", behaviors="aaba", name="worse", parent="grown")
    assert trail(behavior="a") == {"root": ("pass", None), "grown": ("mixed", None), "worse": ("mixed", "broke")}
    assert trail(behavior="b")["grown"] == ("fail", "broke")
    assert followable(actor) == {"tests": ["a", "b"]}
    assert find_tests(actor, "tests", "question 3") == [("t3", "Question 3?")]
    with pytest.raises(NotFound, match="Did you mean 'a'"):
        trail(behavior="aa")


def test_copies_and_rescores_do_not_distort_the_troubled_tests(actor, cli):
    marked(actor, "+-+--", name="one", holdout=[4])
    marked(actor, "--+!-", name="two", holdout=[4], parent="one")
    marked(actor, "+----", name="three", holdout=[4])
    expected = [("t1", 3), ("t3", 2)], [("t0", 2, 2), ("t2", 1, 2)]
    assert troubles() == expected
    duplicate(actor, "one")
    duplicate(actor, branchmark.rescore("one", metrics=["regex:never"]).id)
    branchmark.rescore("two")
    assert troubles() == expected
    assert json.loads(cli("troubled", "tests", "--json").stdout)["flipping"]["runs"] == 3
    assert "2 of 2" in cli("troubled", "tests").stdout

    delete_runs(actor, ["one"])
    assert troubles() == ([("t1", 2), ("t3", 1)], [("t0", 1, 1), ("t2", 1, 1)])
    branchmark.rescore("three", metrics=["regex:answer"])
    assert troubles()[0] == [("t1", 2), ("t3", 1)]


def test_a_graded_run_flips_by_verdict_and_not_by_value(actor):
    spec = {"metrics": [{"name": "close", "kind": "similarity", "threshold": 0.9}], "score_by": "close"}
    for outputs in (["a", "a b c"], ["a b", "a b"]):
        rows = [{"id": f"t{n}", "prompt": f"q{n}", "expected": "a b c", "output": o} for n, o in enumerate(outputs)]
        run_outputs(actor, rows, **spec)
    assert troubles() == ([("t0", 2)], [("t1", 1, 1)])


def test_what_helped(actor, endpoint, cli):
    def run(name, right, tokens, **spec):
        def answer(body):
            prompt = body["messages"][-1]["content"]
            reply = completion(prompt if int(prompt[-5:-1]) < 1000 + right else "?")
            return reply | {"usage": {"prompt_tokens": 0, "completion_tokens": tokens}}

        endpoint.answer = answer
        priced = {"url": endpoint.url, "input_price": 1, "output_price": 1}
        run_spec(actor, tests="tests", endpoint=priced, name=name, **spec)

    import_tests(actor, echo_tests(20), name="tests")
    run("root", 8, 10, model="small", metrics=["contains"])
    run("large", 20, 30, parent="root", model="large", hypothesis="It knows more.")
    run("wordy", 7, 20, parent="root", system_prompt="Explain.")
    run("sampled", 20, 1, parent="root", sample={"size": 5})
    duplicate(actor, "large")
    branchmark.rescore("root")
    found = branchmark.helped()
    assert [(gain.run, round(gain.delta, 2), gain.levers) for gain in found.gains] == [
        ("large", 0.6, ["algorithm"]),
        ("wordy", -0.05, ["recipe"]),
    ]
    assert [(own.better, own.worse, own.unclear) for own in found.levers] == [(1, 0, 0), (0, 0, 1)]
    assert found.not_comparable == 1
    assert [(point.run, point.cost, point.on_cost_front) for point in found.fields[0].points] == [
        ("root", 1e-5, True),
        ("large", 3e-5, True),
        ("wordy", 2e-5, False),
    ]
    assert "It knows more." in cli("helped", "tests").stdout
    assert "Choose from 'tests'" in cli("helped", "nothing", status=2).stderr


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=12))
def test_the_pareto_front_is_what_nothing_dominates(points):
    def beaten(own):
        return any(other != own and other[0] <= own[0] and other[1] >= own[1] for other in points)

    assert pareto_front(dict(enumerate(points))) == {index for index, own in enumerate(points) if not beaten(own)}
