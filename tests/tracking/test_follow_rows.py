"""Following a predicted row or a slice through tracked runs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import branchmark
from branchmark.actions.diagnostics import moved_rows
from branchmark.actions.follow import follow_predicted
from branchmark.errors import BadInput, Forbidden, NotFound
from tests.support.predictions import classified, logged
from tests.support.reading import follow, words
from tests.support.runs import run_outputs


def trail(run, **subject):
    return {one.name: (one.text, one.change) for one in branchmark.follow(run, **subject).values()}


def guesses(first, truth="cat", held=False):
    columns = {"truth": [truth, "dog", "cat", "dog"], "prediction": [first, "dog", "cat", "cat"]}
    return pd.DataFrame(columns | {"holdout": [held, False, False, False]})


def test_a_row_breaks_at_the_change_that_made_it_wrong_in_its_own_tree(actor):
    logged(actor, "a", metric="accuracy", predictions=guesses("cat"))
    logged(actor, "held", "a", "accuracy", predictions=guesses("dog", held=True))
    logged(actor, "b", "held", "accuracy", predictions=guesses("dog"))
    logged(actor, "c", "b", "accuracy", predictions=guesses("cat"))
    logged(actor, "other truth", "c", "accuracy", predictions=guesses("cat", truth="dog"))
    logged(actor, "unrelated", metric="accuracy", predictions=guesses("dog"))
    assert trail("b", row=0) == {
        "a": ("predicts cat", None),
        "b": ("predicts dog", "broke"),
        "c": ("predicts cat", "fixed"),
    }
    assert [one.verdict for one in branchmark.follow("b", row=0).values()] == ["pass", "fail", "pass"]
    with pytest.raises(NotFound, match="'9'"):
        trail("b", row=9)
    with pytest.raises(BadInput, match="one slice"):
        trail("b", slice="north")
    with pytest.raises(Forbidden):
        follow_predicted(replace(actor, agent=True), "b", row="0")


@pytest.mark.parametrize("metric", ["rmse", "ndcg"])
def test_follow_marks_what_compare_lists_as_fixed_or_broken(actor, metric):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"truth": np.arange(12.0) % 3, "group": [f"q{n // 3}" for n in range(12)]})
    for name, parent in (("a", None), ("b", "a")):
        logged(actor, name, parent, metric, predictions=table.assign(prediction=random.normal(size=12)))
    for movement, change in (("broken", "broke"), ("fixed", "fixed")):
        rows, _ = moved_rows(actor, "a", "b", movement)
        assert {trail("a", row=row.id)["b"][1] for row in rows} == {change}


def test_a_slice_has_its_statistic_and_breaks_only_beyond_noise(actor):
    worse = classified(3, north=-1).assign(holdout=np.arange(600) >= 500)
    logged(actor, "a", params={"seed": 1}, predictions=classified(2))
    logged(actor, "b", "a", predictions=worse)
    logged(actor, "seed", "a", params={"seed": 2}, predictions=worse)
    logged(actor, "noise", "a", predictions=classified(3, north=2))
    found = {one.name: one for one in branchmark.follow("a", by="region", slice="north").values()}
    assert {name: one.change for name, one in found.items()} == {"a": None, "b": "broke", "seed": None, "noise": None}
    north = worse[(worse.region == "north") & ~worse.holdout]
    assert found["b"].score == pytest.approx(roc_auc_score(north.truth, north.prediction))


def test_a_broken_row_in_compare_is_followed_on_the_tree(app, actor):
    logged(actor, "a", metric="accuracy", predictions=guesses("cat").assign(id=["first", "x", "y", "z"]))
    logged(actor, "b", "a", "accuracy", predictions=guesses("dog").assign(id=["first", "x", "y", "z"]))
    at = follow(app("compare", child="b", rows="broken"), "first")
    assert "Following the row “first”. Broke at b" in words(at)


def test_a_behavior_under_a_statistic_says_that_it_is_the_share_of_right_answers(app, actor):
    rows = [
        {"prompt": f"{n}", "expected": own, "output": "ham", "behavior": "mail"}
        for n, own in enumerate(["ham", "spam"])
    ]
    run_outputs(actor, rows, name="f1", metrics=["label"], score_by="macro_f1")
    run_outputs(actor, rows, name="rate", metrics=["label"])
    assert trail("tests", behavior="mail") == {"f1": ("50.0% right", None), "rate": ("", None)}
    assert "by its share of right answers" in words(app("runs", view="tree", set="tests", behavior="mail"))
