"""A training script that fails before it has logged its settings."""

import pytest

import branchmark
from branchmark.actions import plans
from branchmark.actions.runs import get_run
from branchmark.actions.tracking import log_experiments
from branchmark.actions.tree import lineage_of
from tests.support.lineage import logged
from tests.support.reading import words


def test_its_page_gives_the_error_and_no_made_up_change_and_its_plan_waits_again(actor, app):
    log_experiments(actor, [logged("base", settings={"split": {"strategy": "kfold"}})])
    plan = plans.create_plan(actor, plans.draft_plan(actor, {"parameters": {"depth": 9}}, parent="base"))
    with pytest.raises(MemoryError), branchmark.track("deep", plan=plan.id, git=False) as run:
        raise MemoryError(f"depth {run.params['depth']}")
    assert get_run(actor, run.id).run.edge.label == "depth: unset → 9"
    assert [change.setting for change in lineage_of(actor, run.id).changes] == ["depth"]
    text, command = words(app("run", run=run.id)), f"BRANCHMARK_PLAN={plan.id} python"
    assert "Failed. MemoryError: depth 9" in text and "→ unset" not in text
    assert command in text and command in words(app("plans", state="Waiting"))

    with branchmark.track("deep", plan=plan.id, metric="roc_auc", git=False) as run:
        run.log(score=0.9, params=run.params)
    assert plans.list_plans(actor, waiting=True)[1] == 0
    assert "kfold → unset" in get_run(actor, run.id).run.edge.label


def test_what_a_failed_parent_did_not_log_is_no_change_either(actor):
    log_experiments(actor, [{"key": "crashed", "status": "failed"}, logged("next", parent="crashed")])
    edge = get_run(actor, "next").run.edge
    assert (edge.label, edge.reason) == ("no change logged", "The parent has no score.")
