"""Figures that measure different things are never ranked together, and one thing has one figure."""

import pytest

import branchmark
from branchmark.actions.helped import list_tasks
from branchmark.actions.testsets import import_tests
from branchmark.actions.tracking import log_experiments
from tests.analysis.runs import marked
from tests.support.endpoint import completion
from tests.support.lineage import logged
from tests.support.reading import buttons, fill, press, table, words
from tests.support.runs import echo_tests, run_spec


def test_each_target_of_a_metric_is_a_task(actor):
    for target, scores in {"price": (9000, 5000), "temperature": (3, 2)}.items():
        about = {"metric": "rmse", "settings": {"target": target}}
        log_experiments(actor, [logged(target, scores[0], **about), logged(f"{target} 2", scores[1], target, **about)])
    names = [task.name for task in list_tasks(actor)]
    assert names == ["supervised · rmse · temperature", "supervised · rmse · price"]
    assert [[gain.delta for gain in branchmark.helped(name).gains] for name in names] == [[1], [4000]]
    assert branchmark.helped("rmse").task == branchmark.helped("supervised · rmse").task == names[0]


def test_a_pass_under_an_unrelated_metric_does_not_count(actor, app):
    marked(actor, "+-", name="base")
    marked(actor, "+-", parent="base", metrics=[{"name": "polite", "kind": "regex", "pattern": "answer"}])
    page = app("insights", tab="Never passed")
    assert table(page)["Test"] == ["Question 1?"]
    assert "over 1 run scored by contains" in words(page)
    assert "Every test has passed" in words(fill(page, {"Runs scored by": "polite"}))


def test_a_runs_cost_is_the_same_on_compare_and_on_the_pareto_chart(actor, endpoint):
    def answer(body):
        tokens = 900 if "1000" in body["messages"][-1]["content"] else 10
        return completion("?") | {"usage": {"prompt_tokens": 0, "completion_tokens": tokens}}

    endpoint.answer = answer
    import_tests(actor, [test | {"holdout": n == 0} for n, test in enumerate(echo_tests(4))], name="tests")
    priced = {"url": endpoint.url, "input_price": 1, "output_price": 1}
    run_spec(actor, tests="tests", endpoint=priced, name="base", model="m", metrics=["contains"])
    run_spec(actor, parent="base", name="child")
    cost = branchmark.compare("child").measures["cost"].after
    assert [point.cost for point in branchmark.helped().fields[0].points] == pytest.approx([cost, 1e-5])


def test_compare_offers_a_rescore_once(actor, app):
    marked(actor, "+-", name="base")
    child = marked(actor, "++", name="child", parent="base", metrics=["regex:yes"])
    offer = "Re-score the baseline and compare"
    assert offer in buttons(app("compare"))
    again = branchmark.rescore("base", metrics=["regex:yes"])
    assert offer not in buttons(app("compare", child=again.id))
    page = app("compare")
    assert page.query_params["child"] in (child.id, [child.id]) and offer not in buttons(page)
    assert "+50.0 points" in words(press(page, "Compare with the re-scored baseline"))
