from dataclasses import replace

import pytest

from branchmark.actions.behaviors import behavior_tests, delete_behavior, list_behaviors, save_behavior
from branchmark.actions.metrics import delete_metric, list_metrics, metric_uses, save_metric, try_metric
from branchmark.actions.testsets import import_tests, set_metrics
from branchmark.errors import BadInput, Conflict, Forbidden
from branchmark.metrics.definitions import define
from branchmark.metrics.python import function_metric
from branchmark.metrics.resolve import resolve_metrics
from branchmark.metrics.scoring import Scorer
from branchmark.model.metric import MetricDef
from branchmark.model.test import Test


def resolve(actor, custom=(), source=None, of_set=(), test_type="single_turn", score_by=None):
    ids = {row.name: row.id for row in list_metrics(actor)}
    with actor.read() as session:
        return resolve_metrics(
            session,
            actor.workspace,
            custom=custom,
            source=source,
            set_metric_ids=[ids[name] for name in of_set],
            behaviors=["Safety", "Facts"],
            test_type=test_type,
            score_by=score_by,
        )


def names(resolved):
    return resolved.source, [definition.name for definition in resolved.definitions]


def test_custom_else_the_sets_else_the_behaviors_and_levels_never_merge(actor):
    save_behavior(actor, "Safety", ["refusal", "no_leaks"])
    save_behavior(actor, "Unused", ["similarity"])
    assert names(resolve(actor, ["valid_json"], of_set=["contains"])) == ("custom", ["valid_json"])
    assert names(resolve(actor, of_set=["contains"])) == ("test_set", ["contains"])
    assert names(resolve(actor, ["valid_json"], "test_set", ["contains"])) == ("test_set", ["contains"])
    resolved = resolve(actor, ["valid_json"], "behavior", ["contains"])
    assert resolved == resolve(actor)
    scorer = Scorer(resolved, {})
    assert list(scorer.names(Test(behavior="Safety"))) == ["refusal", "no_leaks"]
    assert scorer.unscorable(Test(behavior="Facts")) == "its behavior 'Facts' has no metrics for Single-Turn tests"
    assert scorer.unscorable(Test()).startswith("it has no behavior")


def test_only_metrics_of_the_sets_type_count(actor):
    save_metric(actor, define("goal", "goal_achievement"))
    assert "goal" not in [row.name for row in list_metrics(actor, "single_turn")]
    with pytest.raises(BadInput, match="not for Single-Turn tests"):
        resolve(actor, of_set=["goal"])
    assert names(resolve(actor, of_set=["goal"], test_type="multi_turn")) == ("test_set", ["goal"])
    with pytest.raises(BadInput, match="not for Single-Turn tests"):
        resolve(actor, ["goal"])


def test_custom_metrics_are_names_shorthands_or_definitions(actor):
    unnamed = [MetricDef.model_validate({"kind": "regex", "pattern": pattern}) for pattern in "ab"]
    resolved = resolve(actor, ["contains", "contains", "length:9", *unnamed])
    assert names(resolved) == ("custom", ["contains", "length:9", "regex", "regex (2)"])
    save_metric(actor, define("holds", "contains"), ref="contains")
    assert names(resolve(actor, [resolved.ids["contains"]])) == ("custom", ["holds"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"custom": ["contians"]}, "Did you mean 'contains'"),
        ({"source": "custom"}, "no metric yet"),
        ({"source": "test_set"}, "test set has no metrics"),
        ({"custom": [define("m", "contains"), define("m", "refusal")]}, "Two different metrics"),
        (
            {"custom": ["contains", "similarity"], "score_by": "contains"},
            "only passes or fails. Its graded metrics: sim",
        ),
        ({"custom": ["contains"], "score_by": "similarity"}, "not among its metrics"),
    ],
)
def test_what_resolution_refuses(actor, given, message):
    with pytest.raises(BadInput, match=message):
        resolve(actor, **given)


def test_saving_checks_the_role_the_name_and_other_peoples_edits(actor):
    row = save_metric(actor, define("short", "length", at_most=5))
    save_metric(actor, define("short", "length", at_most=6), ref=row.id, seen=row.edits)
    with pytest.raises(Conflict, match="while you were editing"):
        save_metric(actor, define("short", "length", at_most=7), ref=row.id, seen=row.edits)
    with pytest.raises(Conflict, match="exists already"):
        save_metric(actor, define("contains", "refusal"))
    with pytest.raises(BadInput, match="entry point"):
        save_metric(actor, function_metric(lambda output: True))
    viewer = replace(actor, role="viewer")
    assert try_metric(viewer, row.definition, "too long").passed is False
    for refused in (
        lambda: save_metric(viewer, define("x", "refusal")),
        lambda: delete_metric(viewer, "short"),
        lambda: try_metric(viewer, define("j", "bias"), "text"),
        lambda: save_behavior(viewer, "b", []),
        lambda: delete_behavior(viewer, "b"),
    ):
        with pytest.raises(Forbidden):
            refused()


def test_deleting_a_metric_takes_it_off_behaviors_and_sets(actor):
    import_tests(actor, [Test(prompt="q")], name="set")
    set_metrics(actor, "set", ["contains"])
    gone, kept = save_behavior(actor, "Facts", ["contains", "refusal"]).metric_ids
    assert (metric_uses(actor)[gone].behaviors, metric_uses(actor)[gone].test_sets) == (["Facts"], ["set"])
    delete_metric(actor, "contains")
    assert list(metric_uses(actor)) == [kept]


def test_renaming_a_behavior_renames_it_in_its_tests(actor):
    import_tests(actor, [Test(prompt=f"q{n}", behavior=name) for n, name in enumerate("AAB")], name="set")
    save_behavior(actor, "C", ["refusal"], ref="A")
    assert behavior_tests(actor) == {"C": {"set": 2}, "B": {"set": 1}}
    delete_behavior(actor, "B")
    assert [row.name for row in list_behaviors(actor)] == ["C"]
