"""Changing a test from one of its results. Each change makes a new version of a test set, and alters no past run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlmodel import Session, col, select

from branchmark.access.actor import Actor
from branchmark.errors import BadInput, Conflict, NotFound
from branchmark.metrics.resolve import ensure_behaviors
from branchmark.model.test import TYPE_NAMES, Test
from branchmark.runs.find import find_evaluation
from branchmark.runs.hidden import hidden_tests
from branchmark.store.named import find, free_name, record_edit
from branchmark.store.tables.testsets import TestRow, TestSet, Version
from branchmark.testsets.behaviors import BehaviorNames
from branchmark.testsets.sides import load_sides
from branchmark.testsets.staging import Ids
from branchmark.testsets.versions import add_version, edit_version, iter_tests, tests_at


@dataclass(frozen=True)
class TestSince:
    """A test as a run executed it, and what has become of it."""

    executed: Test
    version_id: str  # the run's
    test_set: TestSet | None  # None once it is deleted
    current: Test | None = None  # likewise
    position: int = 0  # of `current`

    @property
    def edited(self) -> bool:
        return bool(self.current) and self.current != replace(self.executed, holdout=self.held_out)

    @property
    def held_out(self) -> bool:
        return (self.current or self.executed).holdout


@dataclass(frozen=True)
class Saved:
    test_set: TestSet
    version: int
    test: Test
    duplicates: int = 0  # other tests with its input that were held out with it


def test_since(actor: Actor, ref: str, position: int) -> TestSince:
    with actor.read() as session:
        return _since(session, actor, ref, position)


def correct_expected(actor: Actor, ref: str, position: int, expected: Sequence[str], *, seen: Test) -> Saved:
    """Changes the test as it is today, so other edits stay. `seen` is that test as the user saw it."""
    with actor.write() as session:
        since = _since(session, actor, ref, position)
        test_set, test = _still_there(since)
        if (test.input_key, test.vars, test.expected) != (seen.input_key, seen.vars, seen.expected):
            raise Conflict("Someone changed this test while you were correcting it. Read their change, and save again.")
        answers = tuple(dict.fromkeys(answer for answer in expected if answer.strip()))
        if not answers:
            raise BadInput("Type the expected answer.")
        if answers == test.expected:
            raise BadInput("That is its expected answer already.")
        corrected = replace(test, expected=answers)
        return _put(session, actor, test_set, corrected, [since.position], "Corrected an expected answer")


def hold_out_test(actor: Actor, ref: str, position: int) -> Saved:
    """Tests with the same input go with it, as they would give it away."""
    with actor.write() as session:
        since = _since(session, actor, ref, position)
        test_set, test = _still_there(since)
        if test.holdout:
            raise Conflict("This test is held out already.")
        held = replace(test, holdout=True)
        ids = {other.id for other in _same_input(session, test_set, test) if not other.holdout}
        if len(ids) == 1:
            return _put(session, actor, test_set, held, [since.position], "Held out a test")
        record_edit(test_set, seen=None, by=actor.name)
        stored = iter_tests(session, test_set.version_id)
        tests = (replace(one, holdout=True) if one.id in ids else one for _, one in stored)
        version = add_version(session, test_set, tests, by=actor.name, note=f"Held out {len(ids):,} tests")
        return Saved(test_set, version.number, held, duplicates=len(ids) - 1)


def copy_test(actor: Actor, ref: str, position: int, into: str, *, new: bool = False) -> Saved:
    """Copies the test as it is today or, if it is deleted, as the run had it. A held-out test's copy is held out.

    With `new`, `into` names a set to create, which takes the metrics of the test's own.
    """
    with actor.write() as session:
        since = _since(session, actor, ref, position)
        test = replace(since.current or since.executed, holdout=_is_hidden(session, actor, since, position))
        if test.behavior:
            test.behavior = BehaviorNames.load(session, actor.workspace).spell(test.behavior)
            ensure_behaviors(session, actor.workspace, [test.behavior])
        if new:
            name = free_name(session, TestSet, actor.workspace, into)
            target = TestSet(workspace_id=actor.workspace, name=name, type=test.type, version_id="")
            target.metric_ids = list(since.test_set.metric_ids) if since.test_set else []
            return Saved(target, add_version(session, target, [test], by=actor.name, note="Created").number, test)
        target = find(session, TestSet, actor.workspace, into)
        if target.type != test.type:
            raise BadInput(f"{target.name!r} is {TYPE_NAMES[target.type]}, and this test is {TYPE_NAMES[test.type]}.")
        if any(
            other.vars == test.vars or other.holdout != test.holdout for other in _same_input(session, target, test)
        ):
            raise Conflict(f"{target.name!r} has a test with this input already.")
        ids = Ids(session.exec(select(TestRow.test_id).where(TestRow.version_id == target.version_id)))
        if test.id in ids.taken:
            test.id = ids.new(test.input_key)
        return _put(session, actor, target, test, [], "Copied a test from a result")


def _since(session: Session, actor: Actor, ref: str, position: int) -> TestSince:
    actor.refuse_agent("An agent cannot change tests.")
    run = find_evaluation(session, actor.workspace, ref)
    version = session.get_one(Version, run.version_id)
    if not 0 <= position < version.tests:
        raise NotFound("The run has no such test.")
    [(_, executed)] = tests_at(session, version.id, [position])
    test_set = session.get(TestSet, version.test_set_id)
    if test_set is None:
        return TestSince(executed, version.id, None)
    today = select(col(TestRow.test), TestRow.position).where(TestRow.version_id == test_set.version_id)
    found = session.exec(today.where(TestRow.test_id == executed.id)).first()
    return TestSince(executed, version.id, test_set, *found or ())


def _still_there(since: TestSince) -> tuple[TestSet, Test]:
    if since.test_set is None:
        raise NotFound("Its test set has been deleted since this run. You can still copy the test into another set.")
    if since.current is None:
        raise NotFound(f"{since.test_set.name!r} no longer has this test. You can copy it back, or into another set.")
    return since.test_set, since.current


def _is_hidden(session: Session, actor: Actor, since: TestSince, position: int) -> bool:
    """Whether it is held out now, here or in another set, or was when it was deleted."""
    hidden = hidden_tests(session, actor.workspace)
    if since.test_set and since.current:
        return since.position in hidden.positions(session, since.test_set.version_id)
    last_side = load_sides(session, since.test_set, moves=False).by_id.get(since.executed.id, False)
    return last_side or position in hidden.positions(session, since.version_id)


def _same_input(session: Session, test_set: TestSet, test: Test) -> list[Test]:
    alike = select(col(TestRow.test)).where(TestRow.version_id == test_set.version_id, TestRow.text == test.text)
    return [other for other in session.exec(alike) if other.input_key == test.input_key]


def _put(session: Session, actor: Actor, test_set: TestSet, test: Test, replaces: list[int], note: str) -> Saved:
    version = edit_version(session, test_set, put=test, drop=replaces, by=actor.name, note=note)
    return Saved(test_set, version.number, test)
