"""Versions that came with an uploaded run, and are not the set's current one."""

import pytest

from branchmark.actions import testsets
from branchmark.actions.imports import preview_import
from branchmark.model.test import Test
from branchmark.store.named import find
from branchmark.store.tables.testsets import TestSet
from branchmark.testsets.versions import store_version
from tests.support.reading import frame


@pytest.fixture
def upload(actor):
    def run(prompts):
        [draft] = preview_import(actor, prompts).reading.drafts
        with actor.write() as session:
            test_set = find(session, TestSet, actor.workspace, "tests")
            return store_version(session, test_set, draft.staged, by="CI", current=False).number

    testsets.import_tests(actor, ["a", "b"])
    return run


def test_the_set_keeps_its_tests_and_numbers_stay_unique(actor, upload):
    assert [upload(["a"]), upload(["a"]), upload(["a", "b"]), upload(["c"])] == [2, 2, 1, 3]
    assert [test.prompt for test in testsets.list_tests(actor, "tests")[0]] == ["a", "b"]
    assert [test.prompt for test in testsets.list_tests(actor, "tests", version=3)[0]] == ["c"]
    testsets.save_test(actor, "tests", Test(prompt="d"))
    diff = testsets.diff_test_set(actor, "tests")
    assert (diff.before, diff.after, diff.added, diff.removed) == (1, 4, 1, 0)
    assert testsets.restore_version(actor, "tests", 2).number == 5


def test_importing_its_tests_makes_such_a_version_the_current_one(actor, upload):
    upload(["a"]), upload(["c"])
    assert preview_import(actor, ["a"]).numbers == {"tests": 2}
    [imported] = testsets.import_tests(actor, ["a"])
    assert (imported.version.number, imported.changed) == (2, True)
    assert testsets.restore_version(actor, "tests", 3).number == 3
    assert testsets.diff_test_set(actor, "tests").before == 2


def test_the_versions_tab_marks_the_current_one(app, upload):
    upload(["a"])
    at = app("test_set", set="tests", tab="Versions")
    assert frame(at)["Version"] == ["2", "1 (current)"]
    assert "Use version 2" in [button.label for button in at.button]
