"""The pages that show why a score moved, and what each delta rests on."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from branchmark.actions.runs import get_run
from branchmark.actions.testsets import import_tests
from tests.support.predictions import classified, labelled, logged
from tests.support.reading import fill, follow, frame, markup, plots, press, words


def grid(at, label):
    found = markup(at.main).select_one(f'table[aria-label="{label}"]')
    return [[cell.text for cell in row.select("th, td")] for row in found.select("tbody tr")]


def test_a_run_shows_scikit_learns_matrix_and_curves_without_its_held_out_rows(app, actor):
    table = classified(2).assign(holdout=np.arange(600) >= 500)
    logged(actor, "a", predictions=table)
    at = app("run", run="a")
    for own in (table[:500], table[500:]):
        guess = own.prediction > 0.5
        assert [row[1:] for row in grid(at, "Confusion matrix")] == metrics.confusion_matrix(own.truth, guess).astype(
            str
        ).tolist()
        assert frame(at)["Recall"][1] == f"{metrics.recall_score(own.truth, guess):.3f}"
        roc = plots(at)[0].data[-1]
        assert metrics.auc(roc.x, roc.y) == pytest.approx(metrics.roc_auc_score(own.truth, own.prediction), abs=2e-3)
        fill(at, {"Held out": True})
    assert "100 rows in all" in words(app("run", run="a", rows="all", held_out="true"))
    assert "500 rows in all" in words(app("run", run="a", rows="all"))


def test_compare_says_why_its_delta_is_not_the_difference_of_the_scores(app, actor):
    logged(actor, "a", predictions=classified(2))
    logged(actor, "b", "a", predictions=classified(3))
    said = "The delta differs, as it is computed on all the shared rows"
    logged(actor, "worse", "a", predictions=classified(3, north=-1), score=[0.01, 0.99])
    assert [said in words(app("compare", child=name)) for name in ("b", "worse")] == [False, True]


def test_compare_points_out_the_slice_that_got_worse_and_opens_its_rows(app, actor):
    old, new = classified(2), classified(3, north=-1)
    logged(actor, "a", predictions=old)
    logged(actor, "b", "a", predictions=new)
    at = app("compare", child="b")
    assert [row[0] for row in grid(at, "Changes") if "Clearly worse" in row[0]] == ["region: north Clearly worse"]
    assert [trace.name for trace in plots(at)[0].data if trace.name] == ["Baseline", "Run"]
    before, after = (metrics.confusion_matrix(own.truth, own.prediction > 0.5)[0, 1] for own in (old, new))
    assert grid(at, "Confusion matrix")[0][2] == f"{after}{after - before:+}".replace("-", "−")
    was, now = ((own.prediction > 0.5) == own.truth for own in (old, new))
    moves = abs(new.prediction - old.prediction)[was & ~now & (old.region == "north")]
    broken = moves.sort_values(ascending=False).index
    assert f"{len(broken)} rows broken" in words(follow(at, "region: north"))
    assert [int(row[0]) for row in grid(at, "Rows")] == broken[:25].tolist()


def test_a_change_of_seed_points_out_no_slice(app, actor):
    logged(actor, "a", params={"seed": 1}, predictions=classified(2))
    logged(actor, "b", "a", params={"seed": 2}, predictions=classified(3, north=-1))
    assert not markup(app("compare", child="b").main).select(".badge.red")


def test_amounts_get_residuals_and_their_largest_errors_first(app, actor):
    truth = np.arange(30.0)
    logged(actor, "a", metric="rmse", predictions=pd.DataFrame({"truth": truth, "prediction": truth * 1.1}))
    assert plots(app("run", run="a"))[0].data[0].y == pytest.approx(-0.1 * truth)
    assert grid(app("run", run="a", rows="wrong"), "Rows")[0] == ["29", "29.000", "31.900", "−2.900"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ([3.0, 3.4, 2.9, 3.3, 3.1], [2.8, 3.1, 2.8, 3.0, 2.9], "+0.064 to +0.376"),
        ([3.0, 3.4, 2.9], [3.2, 2.9, 2.9], "within noise"),
        (3, 2, "no interval"),
    ],
)
def test_every_page_says_what_a_delta_rests_on(app, actor, old, new, said):
    a, b = logged(actor, "a", metric="mae", score=old), logged(actor, "b", "a", metric="mae", score=new)
    views = {
        "run": {"run": "b"},
        "compare": {},
        "runs": {"view": "tree", "node": b.id},
        "side_by_side": {"run": [a.id, b.id]},
    }
    for stem, query in views.items():
        text = words(app(stem, **query)).lower()
        assert said in text, stem
        assert ("folds" in text) == isinstance(old, list), stem
    assert said in str(frame(app("runs", view="list"))).lower()
    helped = app("insights")
    assert said in str(markup(helped.main).table).lower()
    assert frame(helped)["Better"] == [str(int(said.startswith("+")))]
    drawn = [list(trace.y) for plot in plots(app("compare")) for trace in plot.data if trace.name]
    assert drawn == ([old, new] if isinstance(old, list) else [])


def test_a_prompt_is_held_against_another_and_against_a_model(app, actor):
    truth = ["ham", "spam", "eggs"] * 10
    labelled(actor, truth, truth, name="first")
    labelled(actor, truth, ["spam", "no idea", *truth[2:]], name="second", parent="first")
    at = follow(app("compare", child="second"), "Predictions")
    assert grid(at, "Confusion matrix")[1:] == [["ham", "0", "9−1", "1+1", "0"], ["spam", "0", "0", "9−1", "1+1"]]
    at = app("run", run="second", tab="Predictions", rows="all", truth="spam", predicted="(no class)")
    assert grid(at, "Rows") == [["t1", "Message 1", "spam", "✕ (no class)", "prompt_length: 9"]]

    table = pd.DataFrame({"truth": truth, "prediction": truth}, index=[f"t{n}" for n in range(30)])
    logged(actor, "model", metric="macro_f1", predictions=table[:21])
    at = app("compare", parent="model", child="second")
    assert "Not comparable" in words(at)
    assert "macro_f1 1.000 → 0.927 on the rows that both labelled" in words(press(at, "Compare the shared rows"))
    assert [row[1] for row in grid(follow(at, "1+1"), "Rows")] == ["Message 0"]


def test_the_form_scores_a_run_by_a_statistic_of_its_labels(app, actor):
    rows = [{"prompt": f"Message {n}", "expected": name, "output": name} for n, name in enumerate(["ham", "spam"])]
    import_tests(actor, rows, name="mail", output_column="output")
    at = fill(app("execute"), {"Score this run with": "label", "Score by": "macro_f1", "Name": "Sorted"})
    press(at, "Execute Test Set")
    assert get_run(actor, "Sorted").snapshot.metrics.statistic == "macro_f1"


def test_a_ranking_lists_its_groups(app, actor):
    table = pd.DataFrame({"truth": [1, 0, 1, 0], "prediction": [2.0, 1, 2, 1], "group": ["x", "x", "y", "y"]})
    logged(actor, "a", metric="mrr", predictions=table)
    logged(actor, "b", "a", metric="mrr", predictions=table.assign(prediction=[2.0, 1, 1, 2]))
    assert grid(app("compare", child="b", rows="broken"), "Rows") == [["y", "1.000", "0.500"]]
    assert grid(app("run", run="b"), "Rows") == [["y", "0.500"]]
