import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from branchmark import track
from branchmark.actions import plans
from branchmark.actions.runs import get_run, list_runs
from branchmark.actions.tree import experiment_tree
from branchmark.errors import BadInput
from branchmark.model.plain import plain

EXAMPLES = Path(__file__).parents[2] / "examples"
X, y = pd.DataFrame({"age": [1.0, 2, 3, 4], "plan": list("abab")}), [0, 1, 0, 1]


def test_a_pipeline_and_numpy_values_become_settings_and_scores(actor):
    columns = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["plan"]))
    model = make_pipeline(columns, LogisticRegression(C=np.float32(0.1), n_jobs=None))
    with track("base", metric="roc_auc", data=Path("churn.csv"), split=KFold(3), tags="churn") as run:
        assert get_run(actor, run.id).run.status == "running"
        run.log(model.fit(X, y), score=np.float32(0.8), holdout_score=np.array([0.7]), metrics={"n": np.int64(4)})
    detail = get_run(actor, "base")
    settings = detail.experiment.settings
    assert (detail.run.status, detail.run.score, detail.run.holdout_score) == ("succeeded", 0.8, 0.7)
    assert (detail.experiment.metrics, detail.run.tags, settings.data) == ({"n": 4}, ["churn"], "churn.csv")
    assert (settings.algorithm, settings.parameters["C"]) == (["LogisticRegression"], 0.1)
    assert settings.features == ["standardscaler__age", "onehotencoder__plan_a", "onehotencoder__plan_b"]
    assert settings.feature_settings["columntransformer__standardscaler__with_mean"] is True
    assert settings.split == {"strategy": "KFold", "n_splits": 3, "shuffle": False, "random_state": None}
    assert "n_jobs" not in settings.parameters
    with pytest.raises(BadInput, match="has ended"):
        run.log(score=1)


def test_another_column_selector_is_a_change(actor):
    run = None
    for pattern in ("age", "plan"):
        columns = make_column_transformer((OneHotEncoder(), make_column_selector(pattern)))
        with track(pattern, parent=run, metric="r2") as run:
            run.log(make_pipeline(columns, Ridge()), score=0.5)
    assert "age → plan" in experiment_tree(actor).edges[0].label


def test_folds_that_cannot_be_told_apart_are_not_paired(actor):
    with pytest.raises(BadInput, match="not the folds themselves"), track("folds", split=KFold(2).split(X)):
        pass
    split = KFold(3, shuffle=True, random_state=np.random.RandomState(0))
    with track("a", metric="r2", split=split) as first:
        first.log(score=[0.7, 0.72, 0.71])
    with pytest.warns(UserWarning, match="a generator"), track("b", parent=first, metric="r2", split=split) as second:
        second.log(score=[0.8, 0.83, 0.81])
    assert experiment_tree(actor).edges[0].interval is None


def test_searches_over_lists_of_folds_compare_only_where_the_lists_are_equal(actor):
    halves, alternate = [([0, 1], [2, 3]), ([2, 3], [0, 1])], [([0, 3], [1, 2]), ([1, 2], [0, 3])]
    run = None
    for name, cv in (("a", halves), ("b", list(KFold(2).split(X))[::-1]), ("c", alternate)):
        with track(name, parent=run) as run:
            run.log(GridSearchCV(Ridge(), {"alpha": [1.0]}, cv=cv).fit(X[["age"]], y))
    assert {edge.child == run.id: edge.comparable for edge in experiment_tree(actor).edges} == {
        False: True,
        True: False,
    }


def test_a_hosted_models_key_is_no_setting(actor):
    class Hosted(Ridge):
        def __init__(self, api_key=None, alpha=1.0):
            self.api_key, self.alpha = api_key, alpha

    with track("hosted") as run:
        run.log(make_pipeline(StandardScaler(), Hosted("3f9a1c2e-77b4")))
    assert get_run(actor, "hosted").experiment.settings.parameters.keys() - {"git_commit"} == {"alpha"}


@pytest.mark.parametrize("refit", [True, False])
def test_a_search_stands_for_the_model_that_it_chose(actor, refit):
    search = GridSearchCV(Ridge(), {"alpha": [7.0]}, cv=2, refit=refit)
    with track("search") as run:
        run.log(run.configure(search).fit(X[["age"]], y))
    settings = get_run(actor, "search").experiment.settings
    assert (settings.algorithm, settings.parameters["alpha"]) == (["Ridge"], 7)
    assert "cv" not in settings.parameters


def test_no_value_depends_on_its_address_in_memory():
    given = {1: (np.inf, np.nan), "f": np.mean, "rng": np.random.RandomState(0), "o": object(), "s": {"b", "a"}}
    assert plain(given) == {
        "1": ["inf", None],
        "f": "mean",
        "rng": "RandomState(MT19937)",
        "o": "object",
        "s": ["a", "b"],
    }


@pytest.mark.parametrize(
    ("error", "status", "reason"),
    [
        (ValueError("no rows"), "failed", "ValueError: no rows"),
        (KeyboardInterrupt(), "cancelled", "Stopped with Ctrl-C."),
        (SystemExit(0), "succeeded", None),
    ],
)
def test_how_the_block_ends_is_the_status(actor, error, status, reason):
    with pytest.raises(type(error)), track("a", metric="mae"):
        raise error
    assert (get_run(actor, "a").run.status, get_run(actor, "a").run.reason) == (status, reason)


def test_mistakes_are_refused_where_they_are_made(actor):
    with pytest.raises(BadInput, match="parent is missing"), track("a", parent="nobody"):
        pytest.fail("The training must not start.")
    with track("a", metric="mae") as run:
        for wrong, message in [
            ({"holdout_score": np.ones(5)}, "their mean"),
            ({"f1": 1}, "metrics="),
            ({"data": X}, "a name"),
        ]:
            with pytest.raises(BadInput, match=message):
                run.log(**wrong)


def test_each_call_is_a_run_unless_it_has_a_key(actor):
    for key in (None, None, "k", "k"):
        with track("a", key=key, metric="mae") as run:
            run.log(score=1)
    assert [each.revision for each in list_runs(actor)[0]] == [1, 1, 1]


def test_the_git_commit_is_recorded(actor):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "first"], check=True)
    with track("a", params={"depth": 2}) as run:
        assert run.params == {"depth": 2}
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True)[:10]
    assert get_run(actor, "a").experiment.settings.parameters == {"git_commit": commit, "depth": 2}


def test_a_killed_script_is_interrupted_at_once(actor):
    script = "import branchmark\nwith branchmark.track('a'):\n    print(flush=True)\n    input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert get_run(actor, "a").run.status == "running"
        process.kill()
    assert get_run(actor, "a").run.status == "interrupted"


def test_a_script_records_only_the_planned_changes_that_it_takes(actor):
    def train(**options):
        with track(
            "base", key="base", metric="mae", data="2025", params={"rate": 0.1, "shape": (1,)}, **options
        ) as run:
            run.log(score=run.params["rate"])
            return run.id, run.params

    def plan(parent, changes):
        return plans.create_plan(actor, plans.draft_plan(actor, changes, parent=parent), source="clone").id

    base, _ = train()
    child, params = train(plan=plan(base, {"parameters": {"shape": [2, 3]}}))
    assert params == {"rate": 0.1, "shape": (2, 3)}
    with pytest.warns(UserWarning, match="data: 2025 → 2026"):
        grandchild, params = train(plan=plan(child, {"data": "2026", "parameters": {"rate": 0.05}}))
    run = get_run(actor, grandchild).run
    assert params == {"rate": 0.05, "shape": (2, 3)}
    assert (run.parent_id, run.source, run.edge.label) == (child, "clone", "rate: 0.1 → 0.05")
    assert get_run(actor, "base").run.revision == 1


def test_the_examples_train_a_tree_and_carry_out_a_plan(actor, cli, monkeypatch):
    runpy.run_path(EXAMPLES / "train_tree.py")
    runpy.run_path(EXAMPLES / "train.py")
    changes = "--set", "parameters.C=0.01", "--set", 'features=["mean radius", "mean area"]'
    monkeypatch.setenv("BRANCHMARK_PLAN", cli("plan", "add", "--parent", "tumours", *changes).stdout.strip())
    runpy.run_path(EXAMPLES / "train.py")
    tree = experiment_tree(actor)
    assert (len(tree.nodes), len(tree.edges)) == (14, 11)
    assert all(edge.comparable for edge in tree.edges)
    assert {"three groups", "tumours"} < {node.name for node in tree.nodes if node.group_best}
    planned = get_run(actor, "latest").run
    assert (planned.source, planned.edge.label, planned.edge.tone) == ("plan", "−28 features · C: 1.0 → 0.01", "worse")


def test_settings_logged_before_the_training_are_stored_at_once(actor):
    with track("long", metric="mae", git=False) as run:
        run.log(params={"depth": 9}, data="churn")
        stored = get_run(actor, run.id)
    assert (stored.run.status, stored.experiment.settings.parameters) == ("running", {"depth": 9})
    assert get_run(actor, run.id).run.revision == 1
