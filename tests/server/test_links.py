import json
from dataclasses import replace

import pytest

from branchmark.access.keys import OWNER, owner_key
from branchmark.actions import links
from branchmark.actions.workspaces import create_workspace, list_workspaces
from branchmark.errors import BadInput, Forbidden, StorageError
from branchmark.server.site import Site, remember_address
from tests.support.reading import field, fill, headings


def test_make_list_and_revoke_from_the_terminal(cli, actor, home):
    remember_address(home, Site(public_url="https://ml.example.com/bm"))
    made = json.loads(cli("link", "--name", " ci ", "--role", "editor", "--workspace", "rag", "--json").stdout)
    assert made["url"] == f"https://ml.example.com/bm/?workspace=rag&key={made['key']}"
    visitor = links.link_actor(actor.db, links.link_of_key(actor.db, made["key"]))
    assert (visitor.name, visitor.role, visitor.local) == ("ci", "editor", False)
    assert not any(made["key"].encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())

    assert "already" in cli("link", "--name", "CI", status=2).stderr
    assert cli("link", "--list").stdout.splitlines()[1].split()[:2] == ["ci", "editor"]
    cli("link", "--revoke", "ci")
    assert links.link_of_key(actor.db, made["key"]) is None
    assert "no active link" in cli("link", "--revoke", "ci", status=2).stderr

    cli("link", "--name", "ci")
    listed = json.loads(cli("link", "--list", "--json").stdout)
    assert [(link["role"], link["revoked_by"]) for link in listed] == [("viewer", None), ("editor", actor.name)]
    assert "key_hash" not in listed[0]
    assert "Give one of" in cli("link", status=2).stderr


def test_the_owners_key_is_private_and_lasts(cli, actor, home):
    key = json.loads(cli("link", "--owner", "--json").stdout)["key"]
    assert key == owner_key(home)
    assert (home / "owner.key").stat().st_mode & 0o077 == 0
    assert links.link_of_key(actor.db, key) == OWNER
    assert not links.link_actor(actor.db, OWNER).local

    (home / "owner.key").write_text("\n")
    with pytest.raises(StorageError, match="no usable key"):
        links.link_of_key(actor.db, "")


@pytest.mark.parametrize(("name", "role"), [(" ", "viewer"), ("a\nb", "viewer"), ("a" * 201, "viewer"), ("a", "admin")])
def test_a_bad_name_or_role_stores_nothing(actor, name, role):
    with pytest.raises(BadInput):
        links.create_link(actor, name, role)
    assert links.list_links(actor) == []


def test_a_viewer_manages_no_links(actor):
    links.create_link(actor, "ci", "editor")
    viewer = replace(actor, role="viewer")
    with pytest.raises(Forbidden):
        links.create_link(viewer, "me", "editor")
    with pytest.raises(Forbidden):
        links.revoke_link(viewer, "ci")
    with pytest.raises(Forbidden):
        links.list_links(viewer)


def test_the_team_page(app, actor):
    links.create_link(actor, "ci", "editor")
    seen = app("team", role="viewer")
    assert [(button.label, button.disabled) for button in seen.button] == [("New link", True)]

    team = app("team")
    team.text_input[0].set_value("no spaces")
    team.button[-1].click().run()
    assert "cannot name a workspace" in team.error[0].value
    team.text_input[0].set_value("rag")
    team.session_state["draft"] = "of the default workspace"
    team.button[-1].click().run()
    assert list_workspaces(actor) == ["default", "rag"]
    assert field(team, "Workspace").value == "rag" and "draft" not in team.session_state


def test_the_url_names_the_workspace(app, actor):
    create_workspace(actor, "rag")
    lost = app("team", workspace="gone")
    assert "no workspace 'gone'" in lost.error[0].value and not headings(lost)
    fill(lost, {"Workspace": "rag"})
    assert headings(lost) == ["Team"] and lost.query_params["workspace"] == "rag"

    lost.query_params.clear()  # as Back may do
    assert field(lost.run(), "Workspace").value == "default"


def test_a_page_checks_the_link_itself(app, actor):
    team = app("team", role="viewer")
    links.revoke_link(actor, "guest")
    assert "signed out" in team.run().error[0].value and not headings(team)
