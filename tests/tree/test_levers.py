from typing import get_args

import pytest

from branchmark.lineage.direction import direction_of, split_of, usual_direction
from branchmark.lineage.levers import (
    LEVERS,
    Executed,
    Settings,
    changes_of,
    evaluation_changes,
    label_of,
    levers_of,
)
from branchmark.model.spec import Lever
from tests.support.lineage import CONTAINS, ENDPOINT, TEST_SET, experiment, snapshot

JUDGE = {"name": "helpful", "kind": "judge", "prompt": "Is it helpful?"}


def tool(name, description=""):
    return {"type": "function", "function": {"name": name, "description": description}}


def helper(model):
    return {"judge": {"name": "judge", "config": {"url": "http://127.0.0.1:2/v1", "model": model}}}


def test_every_lever_has_a_rule_and_the_biggest_change_comes_first():
    assert tuple(LEVERS) == get_args(Lever)
    changed = {"data": "leads", "recipe": {"name": "r"}, "algorithm": ["SVM"], "features": ["b"], "split": {"k": 3}}
    changes = changes_of(experiment(features=["a"]), experiment(metric="f1", parameters={"c": 1}, **changed))
    assert levers_of(changes) == ["data", "recipe", "algorithm", "features", "split", "metric", "parameters"]


@pytest.mark.parametrize(
    ("before", "after", "lever", "label"),
    [
        ({}, {"data": "leads"}, "data", "data: sales → leads"),
        ({}, {"target": "lost"}, "data", "target: won → lost"),
        (
            {"recipe": {"name": "a", "version": 1}},
            {"recipe": {"name": "a", "version": 2}},
            "recipe",
            "recipe: new version",
        ),
        ({"recipe": {"name": "a", "version": 1}}, {"recipe": {"name": "b", "version": 2}}, "recipe", "recipe: a → b"),
        ({"algorithm": ["SVM"]}, {"algorithm": ["SVM", "kNN"]}, "algorithm", "SVM → SVM + kNN"),
        ({"features": ["a", "b"]}, {"features": ["a", "c", "d"]}, "features", "+2 / −1 features"),
        ({"features": ["a"]}, {"features": []}, "features", "−1 feature"),
        ({"features": ["a"]}, {"feature_settings": {"lags": 7}}, "features", "features.lags: unset → 7"),
        ({"split": {"strategy": "random"}}, {"split": {"strategy": "group"}}, "split", "split: random → group"),
        ({"split": {"gap": 0}}, {"split": {"gap": 7}}, "split", "split gap: 0 → 7"),
        ({}, {"metric": "log_loss"}, "metric", "metric: roc_auc → log_loss"),
        ({"parameters": {"a": {"b": 1, "c": 2}}}, {"parameters": {"a": {"b": 1, "c": 3}}}, "parameters", "a.c: 2 → 3"),
        ({"parameters": {"a": 1}}, {"parameters": {"a": True}}, "parameters", "a: 1 → true"),
        ({"parameters": {"a": 1}}, {"parameters": {"a": "1"}}, "parameters", "a: 1 → '1'"),
        ({"parameters": {"a": 0}}, {}, "parameters", "a: 0 → unset"),
        ({}, {"parameters": dict.fromkeys("abcde", 1)}, "parameters", "5 parameters"),
        ({"parameters": {"e": 0}}, {"parameters": dict.fromkeys("abcde", 1)}, "parameters", "e: 0 → 1 and 4 more"),
    ],
)
def test_a_tracked_change_names_its_lever(before, after, lever, label):
    changes = changes_of(experiment(**before), experiment(**after))
    assert (levers_of(changes), label_of(changes)) == ([lever], label)
    assert Settings(experiment(**before)).key != Settings(experiment(**after)).key


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"features": ["a", "b"]}, {"features": ["b", "a"]}),
        ({"algorithm": ["SVM", "kNN"]}, {"algorithm": ["kNN", "SVM"]}),
        ({"parameters": {"a": 1, "b": 10**30}}, {"parameters": {"b": 10**30, "a": 1.0}}),
        ({"parameters": {"a": None}}, {}),
        ({"recipe": {"name": "a", "version": 1}}, {"recipe": {"name": "a", "version": "1"}}),
        ({"direction": "higher"}, {"score": 0.1, "holdout_score": 0.2}),
    ],
)
def test_order_spelling_and_scores_are_not_settings(before, after):
    assert label_of(changes_of(experiment(**before), experiment(**after))) == "no settings changed"
    assert Settings(experiment(**before)).key == Settings(experiment(**after)).key


def test_features_are_counted_only_where_both_runs_recorded_them():
    assert changes_of(experiment(), experiment(features=["a"])) == []
    [change] = changes_of(experiment(features=["a", "b"]), experiment(features=["c", "a"]))
    assert (change.added, change.removed) == (["c"], ["b"])


@pytest.mark.parametrize(
    ("before", "after", "lever", "label"),
    [
        ({}, {"test_set": TEST_SET | {"version": 2}}, "data", "data: v1 → v2"),
        ({}, {"test_set": TEST_SET | {"id": "s2", "name": "sales", "version": 4}}, "data", "data: support → sales"),
        ({}, {"test_set": TEST_SET | {"id": "s2"}}, "data", "data: support → another support"),
        ({}, {"system_prompt": "Be brief."}, "recipe", "system prompt: + “Be brief.”"),
        ({"system_prompt": "Be brief. Cite."}, {"system_prompt": "Cite."}, "recipe", "system prompt: − “Be brief.”"),
        ({"params": {"t": 0.048022588238}}, {"params": {"t": 0.7186496077}}, "parameters", "t: 0.048 → 0.719"),
        ({"params": {"t": 0.100000001}}, {"params": {"t": 0.100000002}}, "parameters", "t: 0.100000001 → 0.100000002"),
        ({"system_prompt": "a a"}, {"system_prompt": "a a a"}, "recipe", "system prompt: + “a”"),
        ({"system_prompt": "a b"}, {"system_prompt": "a\nb"}, "recipe", "system prompt: spacing changed"),
        ({"prompt_template": "{{ a }}"}, {"prompt_template": "{{ b }}"}, "recipe", "prompt template: now “b”"),
        ({}, {"model": "large"}, "algorithm", "small → large"),
        ({}, {"endpoint": ENDPOINT | {"id": "e2", "name": "live"}}, "algorithm", "endpoint: staging → live"),
        (
            {"endpoint": None, "function": {"name": "f", "source_hash": "1"}},
            {"endpoint": None, "function": {"name": "f", "source_hash": "2"}},
            "algorithm",
            "function: new source",
        ),
        ({"tools": [tool("a")]}, {"tools": [tool("b"), tool("c")]}, "features", "+2 / −1 tools"),
        ({}, {"sample": {"size": 50}}, "split", "sample: unset → 50"),
        ({}, {"filter": {"behaviors": ["Safety"]}}, "split", "filter behaviors: unset → Safety"),
        ({}, {"metrics": [JUDGE]}, "metric", "metric: contains → helpful"),
        (
            {"metrics": [JUDGE]},
            {"metrics": [JUDGE | {"prompt": "Kind?"}]},
            "metric",
            "metric helpful.prompt: Is it helpful? → Kind?",
        ),
        ({"helpers": helper("a")}, {"helpers": helper("b")}, "metric", "helper judge.model: a → b"),
        ({}, {"simulated_user": {"endpoint": "u"}}, "metric", "simulated user.endpoint: unset → u"),
        ({}, {"params": {"temperature": 0}}, "parameters", "temperature: unset → 0"),
        ({}, {"repeats": 3}, "parameters", "repeats: 1 → 3"),
        (
            {"params": {"k": 1}, "settings": {"k": 5}},
            {"params": {"k": 2}, "settings": {"k": 5}},
            "parameters",
            "k: 1 → 2",
        ),
    ],
)
def test_an_evaluations_change_names_its_lever(before, after, lever, label):
    changes = evaluation_changes(snapshot(**before), snapshot(**after))
    assert (levers_of(changes), label_of(changes)) == ([lever], label)
    assert Settings(Executed(snapshot(**before))).key != Settings(Executed(snapshot(**after))).key


@pytest.mark.parametrize(
    "after",
    [
        {"test_set": TEST_SET | {"name": "renamed"}},
        {"endpoint": ENDPOINT | {"name": "renamed"}},
        {"endpoint": ENDPOINT | {"config": ENDPOINT["config"] | {"max_concurrency": 2, "api_key_env": "KEY"}}},
        {"metrics": [CONTAINS | {"name": "renamed"}]},
        {"system_prompt": ""},
    ],
)
def test_names_secrets_and_limits_are_not_settings(after):
    assert evaluation_changes(snapshot(), snapshot(**after)) == []
    assert Settings(Executed(snapshot())).key == Settings(Executed(snapshot(**after))).key


def test_a_redeployed_application_is_labelled_by_its_recorded_settings_and_commit():
    before = snapshot(settings={"git_commit": "a" * 40, "retriever": "bm25"})
    after = snapshot(settings={"git_commit": "b" * 40, "retriever": "hybrid"})
    assert label_of(evaluation_changes(before, after)) == "retriever: bm25 → hybrid, git_commit: aaaaaaa → bbbbbbb"


def test_each_of_several_custom_tools_is_a_setting():
    sql, shell = ({"type": "custom", "custom": {"name": name}} for name in ("sql", "shell"))
    assert label_of(evaluation_changes(snapshot(tools=[shell]), snapshot(tools=[sql, shell]))) == "+1 tool"


def test_an_alias_that_serves_another_version_is_named():
    before = Executed(snapshot(), ["s-01"])
    assert label_of(changes_of(before, Executed(snapshot(), ["s-02"]))) == "served model: s-01 → s-02"
    assert label_of(changes_of(before, Executed(snapshot(model="large"), ["l-01"]))) == "small → large"
    assert changes_of(before, Executed(snapshot())) == []


def test_direction_is_given_or_usual_and_never_guessed():
    higher = ["roc_auc", "F1", "f1_macro", "val_accuracy", "neg_log_loss", "ndcg@10", "r2_score", "Recall at 5"]
    lower = ["log_loss", "RMSE", "mase", "mean_squared_error", "davies_bouldin_score", "eval/loss", "brier_score_loss"]
    assert {usual_direction(name) for name in higher} == {"higher"}
    assert {usual_direction(name) for name in lower} == {"lower"}
    assert {usual_direction(name) for name in ["score", "profit_loss", "auc_drop", "neg_auc", "my_accuracy"]} == {None}
    assert direction_of(experiment(metric="roc_auc", direction="lower")) == "lower"


def test_each_type_names_its_split():
    types = [
        "supervised",
        "recommendation",
        "ranking",
        "single_turn",
        "forecast",
        "clustering",
        "anomaly",
        "association",
    ]
    assert [split_of(type) for type in types] == ["val"] * 4 + ["CV"] + ["in-sample"] * 3
