import pytest

import branchmark
from branchmark.actions.registry import register
from branchmark.actions.tracking import log_experiments
from tests.support.reading import buttons, figures, markup, plots, words


@pytest.fixture(autouse=True)
def losses(actor):
    base = {"key": "base", "metric": "mae", "score": 3}
    tuned = {"key": "tuned", "metric": "mae", "score": 2, "holdout_score": 2.5, "parent": "base"}
    log_experiments(actor, [base, tuned])


def test_a_loss_that_fell_reads_as_a_gain_with_its_direction_in_sight(app):
    at = app("run", run="tuned")
    assert figures(at) == {"mae · val": "2.000", "Against its parent": "▲ +1.000", "Held out": "2.500"}
    assert "Lower is better" in words(at)
    assert buttons(at) == ["Edit settings", "Register", "Tree", "Compare"]
    assert "3.000 → 2.000 (lower is better)" in words(app("compare", child="tuned"))


def test_a_printed_comparison_is_its_sentence():
    assert str(branchmark.compare("tuned")).endswith("\n+1.000: better, but with no interval it may be noise.")


def test_a_run_has_one_colour_in_all_of_compares_charts(app):
    for name, parent, folds in (("a", None, [1, 2]), ("b", "a", [2, 4])):
        with branchmark.track(name, parent=parent, metric="mae", git=False) as run:
            run.log(score=folds)
            run.log(step=0, metrics={"loss": 1})
    folds, loss = ([one.line.color for one in plot.data if one.name] for plot in plots(app("compare", child="b")))
    assert folds == loss and len(set(loss)) == 2


def test_an_attached_table_is_drawn_as_written(app):
    with branchmark.track("files", git=False) as run:
        run.attach(b",id,id\n" + b"x,007,NA\n" * 201, "long.csv")
        run.attach(b"one\ntwo,three\n", "ragged.csv")
    at = app("run", run="files")
    assert at.dataframe[-1].value.to_numpy().tolist() == [["x", "007", "NA"]] * 200
    assert "At most 200 rows" in words(at) and "two,three" in words(at)


def test_a_stage_looks_the_same_on_every_page(app, actor):
    register(actor, "tuned", "churn", "production")
    register(actor, None, "legacy", "production")
    for stem in ("run", "runs", "overview", "registry"):
        assert markup(app(stem, run="tuned").main).select(".badge.primary [data-icon=rocket_launch]"), stem
