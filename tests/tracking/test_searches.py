"""Optuna studies, scikit-learn searches and native boosters, with the real libraries."""

import runpy
from pathlib import Path

import lightgbm
import optuna
import pytest
import xgboost
from sklearn.datasets import load_diabetes
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, max_error
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import branchmark
from branchmark import log_search, track
from branchmark.actions.runs import get_run, list_runs
from branchmark.actions.tracking import log_experiments
from branchmark.errors import BadInput

X, y = load_diabetes(return_X_y=True, as_frame=True)
BASE = {"data": "rows", "algorithm": "XGBoost", "split": "3-fold", "parameters": {"learning_rate": 0.3, "max_depth": 6}}


@pytest.fixture
def base(actor):
    log_experiments(actor, [{"key": "base", "metric": "rmse", "score": [2, 3, 4], "settings": BASE}])


def objective(trial):
    eta = trial.suggest_float("eta", 0, 1)
    trial.report(5.0, 0)
    if trial.number == 1:
        raise optuna.TrialPruned
    if trial.number == 2:
        raise KeyError
    trial.set_user_attr("folds", [eta, 1 + eta, 2.3 + eta])
    trial.set_user_attr("trees", 7)
    return 1.1 + eta


def test_a_study_is_a_sweep_under_its_parent(actor, base, monkeypatch):
    study = optuna.create_study(study_name="tune")
    for eta in (0.5, 0.6, 0.7, 0.1):
        study.enqueue_trial({"eta": eta})
    study.optimize(objective, 3, catch=KeyError)
    first = log_search(study, parent="latest", git=False)
    study.optimize(objective, 1)
    study.ask()
    monkeypatch.setattr("branchmark.sdk.searches.git_commit", lambda: "abc")
    sweep = log_search(study, parent="base")
    runs = [get_run(actor, run_id).run for run_id in sweep.runs.values()]
    assert (first.runs.items() < sweep.runs.items(), sweep.best, list_runs(actor)[1]) == (True, runs[3].id, 5)
    assert [run.status for run in runs] == ["succeeded", "cancelled", "failed", "succeeded"]
    assert [run.score for run in runs] == [pytest.approx(1.6), None, None, pytest.approx(1.2)]
    assert len({(run.parent_id, run.sweep_id) for run in runs}) == 1 and runs[0].sweep_id
    assert (runs[0].name, runs[0].edge.label, runs[0].edge.evidence) == ("tune #0", "learning_rate: 0.3 → 0.5", "folds")
    earlier, later = (get_run(actor, runs[place].id).experiment for place in (0, 3))
    assert [one.settings.parameters.get("git_commit") for one in (earlier, later)] == [None, "abc"]
    assert earlier.metrics == {"trees": 7}
    assert branchmark.curves(runs[1]) == {"reported": {0: 5}}


def test_a_study_is_never_ranked_the_wrong_way_round(actor, base):
    study = optuna.create_study(direction="maximize")
    study.optimize(lambda trial: -2.0, 1)
    with pytest.raises(BadInput, match="maximizes its objective, but a lower rmse is better"):
        log_search(study, parent="base")
    with pytest.raises(BadInput, match="Name what"):
        log_search(study)
    run = get_run(actor, log_search(study, parent="base", metric="merit").best).run
    assert (run.direction, run.edge.comparable) == ("higher", False)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_of_several_objectives_the_parents_metric_is_the_score(actor, base):
    study = optuna.create_study(directions=["maximize", "minimize"])
    study.set_metric_names(["speed", "rmse"])
    study.optimize(lambda trial: (9.0, 2.0), 1)
    stored = get_run(actor, log_search(study, parent="base").best).experiment
    assert (stored.metric, stored.score, stored.metrics) == ("rmse", 2, {"speed": 9})


@pytest.mark.filterwarnings("ignore")
def test_a_search_gives_each_candidate_with_its_folds(actor):
    model, folds, scoring = make_pipeline(StandardScaler(), Ridge()), KFold(3), "neg_mean_absolute_error"
    with track("base", metric="mae", data="diabetes", split=folds, git=False) as parent:
        parent.log(model, score=-cross_val_score(model, X, y, cv=folds, scoring=scoring))
    search = GridSearchCV(model, {"ridge__alpha": [5, 900, -1]}, cv=folds, scoring=[scoring, "r2"], refit="r2").fit(
        X, y
    )
    sweep = log_search(search, parent=parent, git=False)
    assert log_search(search, parent=parent, git=False) == sweep
    good, poor, broken = (get_run(actor, run_id) for run_id in sweep.runs.values())
    assert (sweep.best, broken.run.status, good.run.metric) == (good.run.id, "failed", "mae")
    assert good.run.score == pytest.approx(-search.cv_results_[f"mean_test_{scoring}"][0])
    assert good.experiment.metrics["r2"] == pytest.approx(search.best_score_)
    assert (poor.run.edge.label, poor.run.edge.tone, poor.run.edge.evidence) == ("alpha: 1.0 → 900", "worse", "folds")
    with pytest.raises(BadInput, match="not by rmse"):
        log_search(search, metric="rmse")


def test_halving_cancels_what_it_dropped_and_an_own_scorer_needs_a_name(actor):
    search = HalvingGridSearchCV(Ridge(), {"alpha": [0.1, 10, 100, 1000]}, factor=2, cv=2, random_state=0).fit(X, y)
    runs = [get_run(actor, run_id).run for run_id in log_search(search).runs.values()]
    assert sorted(run.status for run in runs) == ["cancelled"] * 3 + ["succeeded"]
    assert runs[0].score == pytest.approx(search.best_score_)
    own = GridSearchCV(Ridge(), {"alpha": [1]}, scoring=make_scorer(max_error, greater_is_better=False)).fit(X, y)
    with pytest.raises(BadInput, match="scorer of its own"):
        log_search(own)
    with pytest.raises(BadInput, match="higher"):
        log_search(own, metric="max_error")
    run = get_run(actor, log_search(own, metric="mine").best).run
    assert (run.score, run.direction) == (pytest.approx(own.best_score_), "higher")


def test_boosters_give_their_parameters_under_one_name_each(actor):
    def settings(booster):
        with track("boosted", git=False) as run:
            run.log(booster)
        return get_run(actor, run.id).experiment.settings

    data, given = xgboost.DMatrix(X, y), {"eta": 0.1, "lambda": 3, "seed": 4, "nthread": 1}
    found = settings(xgboost.train(given, data, 3))
    wanted = {"learning_rate": 0.1, "reg_lambda": 3, "random_state": 4, "n_estimators": 3, "max_depth": 6}
    assert (found.algorithm, found.features) == (["XGBoost"], list(X.columns))
    assert wanted.items() <= found.parameters.items() and not given.keys() & found.parameters.keys()
    stopped = xgboost.train(given, data, 3, evals=[(data, "train")], early_stopping_rounds=1, verbose_eval=False)
    assert "n_estimators" not in settings(stopped).parameters
    found = settings(
        lightgbm.train({"eta": 0.2, "verbose": -1, "num_threads": 1}, lightgbm.Dataset(X.to_numpy(), y), 2)
    )
    assert (found.algorithm, found.features) == (["LightGBM"], None)
    assert found.parameters == {"learning_rate": 0.2, "n_estimators": 2, "objective": None}


def test_in_the_example_a_seeds_gain_is_noise_and_new_columns_help(actor):
    runpy.run_path(Path(__file__).parents[2] / "examples" / "boosting.py")
    runs = {run.name: run for run in list_runs(actor)[0]}
    seed, columns = runs["another seed"].edge, runs["with size and shape"].edge
    assert (seed.label, seed.within_noise, seed.evidence) == ("random_state: 0 → 9", True, "rows")
    assert (columns.tone, columns.within_noise) == ("better", False)
    assert {run.status for run in runs.values() if run.sweep_id} == {"succeeded", "cancelled"}
