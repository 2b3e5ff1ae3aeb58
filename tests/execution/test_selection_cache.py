"""Preflight reads a version's tests once for all the specs that select alike."""

from branchmark.actions.launch import preview
from branchmark.actions.testsets import import_tests
from branchmark.execution import preflight
from branchmark.model.spec import RunSpec
from branchmark.testsets.versions import tests_at as read_tests
from tests.support.runs import echo_tests


def test_tests_are_read_again_only_when_the_selection_could_differ(actor, monkeypatch):
    reads = []
    monkeypatch.setattr(preflight, "tests_at", lambda *where: reads.append(where) or read_tests(*where))

    def selected(**settings):
        spec = RunSpec(tests="set", metrics=["contains"], endpoint={"url": "http://127.0.0.1:1/v1"}, **settings)
        return preview(actor, spec).tests, len(reads)

    import_tests(actor, echo_tests(5), name="set")
    assert [selected(model=model) for model in "abc"] == [(5, 1)] * 3
    assert selected(model="a", sample={"size": 2})[0] == 2
    import_tests(actor, echo_tests(7), name="set")
    assert selected(model="a")[0] == 7
