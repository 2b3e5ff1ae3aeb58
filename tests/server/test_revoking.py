"""Revoking a link shuts its holder out, whatever links they made."""

from branchmark.actions.links import create_link, link_actor, list_links, revoke_link


def holder(maker, name):
    return link_actor(maker.db, create_link(maker, name, "editor").link.id)


def active(actor):
    return sorted(link.name for link in list_links(actor) if link.revoked_at is None)


def test_the_links_made_with_it_go_too_even_through_one_that_is_revoked(actor, cli):
    kim = holder(actor, "kim")
    holder(holder(kim, "spare"), "hidden")
    holder(holder(actor, "lee"), "guest")
    revoke_link(kim, "spare", alone=True)
    assert "Also revoked, of the links made with it: 'hidden'." in cli("link", "--revoke", "kim").stderr
    assert active(actor) == ["guest", "lee"]


def test_alone_keeps_them_also_from_a_later_link_of_the_same_name(actor, cli):
    holder(holder(actor, "kim"), "ci")
    assert "Still valid" in cli("link", "--revoke", "kim", "--alone").stderr
    holder(actor, "kim")
    cli("link", "--revoke", "kim")
    assert active(actor) == ["ci"]


def test_a_restore_into_a_new_home_names_the_links_that_it_lets_in(actor, cli, monkeypatch, tmp_path):
    holder(actor, "kim")
    cli("backup", "saved.zip")
    monkeypatch.setenv("BRANCHMARK_HOME", str(tmp_path / "new"))
    monkeypatch.delenv("BRANCHMARK_DATABASE_URL", raising=False)
    assert "'kim'" in cli("restore", "saved.zip").stderr
