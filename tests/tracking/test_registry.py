import json
from dataclasses import replace

import pytest

from branchmark.actions.registry import list_registrations, register, registry_history, set_stage
from branchmark.actions.runs import delete_runs, get_run
from branchmark.actions.tracking import log_experiments
from branchmark.actions.tree import experiment_tree
from branchmark.errors import BadInput, Conflict, Forbidden, NotFound
from branchmark.tracking.registry import add_version


@pytest.fixture(autouse=True)
def runs(actor):
    scored = [{"key": key, "metric": "mae", "score": score} for key, score in (("a", 3), ("b", 2))]
    log_experiments(actor, [*scored, {"key": "crashed", "status": "failed"}])


def test_one_version_is_in_production_and_the_history_says_who_moved_it(actor):
    register(actor, "a", "churn", "production")
    assert register(actor, "b", "churn").version == register(actor, "b", "churn").version == 2
    set_stage(replace(actor, name="Ada"), "churn", 2, "production", note="lower error", seen="validated")
    assert [(v.version, v.stage) for v in list_registrations(actor)] == [(2, "production"), (1, "archived")]
    assert get_run(actor, "production").run.name == "b"
    events, total = registry_history(actor, limit=2)
    assert total == 4
    assert [(e.by, e.version, e.change, e.note) for e in events] == [
        ("Ada", 2, "Validated → In production", "lower error"),
        ("Ada", 1, "In production → Archived", "Replaced by version 2"),
    ]


def test_refusals(actor):
    register(actor, "a", "churn", "shadow")
    for error, attempt in [
        (BadInput, lambda: register(actor, "crashed", "churn")),
        (BadInput, lambda: register(actor, "a", " ")),
        (BadInput, lambda: set_stage(actor, "churn", 1, "live")),
        (NotFound, lambda: set_stage(actor, "churn", 10**30, "shadow")),
        (Conflict, lambda: set_stage(actor, "churn", 1, "archived", seen="validated")),
        (Forbidden, lambda: set_stage(replace(actor, role="viewer"), "churn", 1, "archived")),
    ]:
        with pytest.raises(error):
            attempt()
    assert registry_history(actor)[1] == 1


def test_a_version_outlives_revisions_and_deletion(actor):
    register(actor, "a", "churn")
    log_experiments(actor, [{"key": "a", "metric": "mae", "score": 9}])
    [version] = list_registrations(actor)
    assert (version.origin, version.score) == ("a (earlier revision)", 3)
    delete_runs(actor, ["a"])
    assert list_registrations(actor)[0].origin == "a (deleted)"


def test_a_production_model_with_no_experiment_is_stated_on_the_tree(actor, cli):
    cli("registry", "add", "legacy", status=2)
    cli("registry", "add", "legacy", "--no-experiment", "--stage", "production")
    assert [model.model for model in experiment_tree(actor).production_without_experiment] == ["legacy"]
    assert "No experiment" in cli("registry", "list").stdout
    cli("registry", "stage", "legacy", 1, "archived")
    assert [event["after"] for event in json.loads(cli("registry", "history", "--json").stdout)] == [
        "archived",
        "production",
    ]
    assert experiment_tree(actor).production_without_experiment == []


def test_a_model_has_one_name_in_any_letter_case(actor):
    register(actor, "a", "Größe", "production")
    second = register(actor, "b", "GRÖSSE")
    assert (second.model, second.version, register(actor, "b", "größe").version) == ("Größe", 2, 2)
    set_stage(actor, "größe", 2, "production")
    assert [version.stage for version in list_registrations(actor, model="größe")] == ["production", "archived"]
    assert (registry_history(actor, model="größe")[1], get_run(actor, "production:größe").run.name) == (4, "b")


def test_twins_that_a_registry_holds_already_keep_their_own_versions(actor):
    with actor.write() as session:
        for name in ("churn", "Churn"):
            add_version(session, actor.workspace, name, "production", by="Ada")
    assert [register(actor, None, name).model for name in ("churn", "Churn", "CHURN")] == ["churn", "Churn", "Churn"]
    set_stage(actor, "churn", 2, "production")
    live = {(version.model, version.version) for version in list_registrations(actor, stage="production")}
    assert live == {("churn", 2), ("Churn", 1)}
