"""One name, in any letter case."""

import pytest

from branchmark.actions import testsets
from branchmark.actions.behaviors import list_behaviors, save_behavior
from branchmark.actions.links import create_link, revoke_link
from branchmark.actions.workspaces import create_workspace, enter_workspace, list_workspaces, user_name
from branchmark.errors import Conflict
from branchmark.model.test import Test
from branchmark.store.tables.metrics import Behavior
from branchmark.store.tables.workspace import Workspace


def test_a_behavior_and_a_set_have_no_twins(actor, read):
    read("prompt,behavior\nq,Éven\n", name="FAQ")
    assert testsets.save_test(actor, "faq", Test(prompt="r", behavior="e\u0301ven")).behavior == "Éven"
    with pytest.raises(Conflict, match="'Éven' exists"):
        save_behavior(actor, "ÉVEN", [])
    assert save_behavior(actor, "ÉVEN", [], ref="Éven").name == "ÉVEN"
    read(["s"], name="Faq")
    assert [info.test_set.name for info in testsets.list_test_sets(actor)] == ["FAQ"]


def test_a_workspace_and_a_link_have_no_twins(actor):
    create_workspace(actor, "Team")
    assert create_workspace(actor, "team").workspace == enter_workspace(actor, "TEAM").workspace == "Team"
    assert create_workspace(actor, "Default").workspace == "default"
    assert sorted(list_workspaces(actor)) == ["Team", "default"]
    with pytest.raises(Conflict, match="owner"):
        create_link(actor, user_name().upper(), "editor")
    create_link(actor, "Kim", "viewer")
    assert revoke_link(actor, "kim").name == "Kim"


def test_twins_that_are_stored_already_go_on_working(actor, read):
    with actor.write() as session:
        session.add_all([Behavior(workspace_id=actor.workspace, name=name) for name in ("Even", "even")])
        session.add_all([Workspace(id="Team"), Workspace(id="team")])
    assert [test.behavior for test in read("prompt,behavior\na,even\nb,Even\n")] == ["even", "Even"]
    for name in ("Even", "even"):
        save_behavior(actor, name, [], description=name, ref=name)
    assert all(behavior.description == behavior.name for behavior in list_behaviors(actor))
    assert [enter_workspace(actor, name).workspace for name in ("Team", "team")] == ["Team", "team"]
