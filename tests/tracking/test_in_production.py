"""A run in production is not demoted, hidden or deleted without a word."""

import pytest

from branchmark.actions.registry import list_registrations, register
from branchmark.actions.runs import get_run
from branchmark.actions.tracking import log_experiments
from tests.support.lineage import logged
from tests.support.reading import field, press, words

WARNING = "'live' is in production as churn version 1."


@pytest.fixture(autouse=True)
def live(actor):
    log_experiments(actor, [logged("live"), logged("other")])
    register(actor, "live", "churn", "production")
    return get_run(actor, "live").run


def test_registering_it_again_keeps_its_version_and_stage(actor, cli, app, live):
    assert cli("registry", "add", "Churn", "live").stdout == "churn version 1: In production\n"
    page = press(app("run", run=live.id), "Register")
    assert field(page, "Model").value == "churn"
    assert "version 1 of churn already: In production" in words(page)
    assert page.button(key="confirm registration").disabled
    assert [version.stage for version in list_registrations(actor)] == ["production"]
    assert "In shadow" in cli("registry", "add", "churn", "live", "--stage", "shadow").stdout


def test_the_page_warns_before_archiving_or_deleting_it(actor, app, live):
    for entry in ("Archive", "Delete"):
        assert WARNING in words(press(app("run", run=live.id), entry))
    assert not get_run(actor, "live").run.archived
    press(app("run", run="other"), "Archive")
    assert get_run(actor, "other").run.archived


def test_the_cli_warns_and_the_tree_says_where_it_went(cli, app):
    assert WARNING in cli("archive", "live").stderr
    assert WARNING in cli("delete", "live", status=1).stderr  # before it asks
    assert "live: archived, and still in production" in words(app("runs"))
    assert "Archived, and still in production: live" in cli("tree").stdout
    assert WARNING in cli("delete", "live", "--yes").stderr
    assert "churn version 1: no experiment" in words(app("runs"))
