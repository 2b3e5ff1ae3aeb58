"""Listing, reading, editing, exporting and deleting test sets and their tests."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import BinaryIO

from sqlalchemy import func
from sqlmodel import Session, col, select

from branchmark.access.actor import Actor
from branchmark.actions.imports import Imported, import_tests
from branchmark.actions.public import public
from branchmark.errors import BadInput, Conflict, Forbidden, NotFound
from branchmark.formats import count
from branchmark.metrics.resolve import ensure_behaviors, fits
from branchmark.model.test import TYPE_NAMES, Test, TestType
from branchmark.store.named import all_named, find, free_name, record_edit
from branchmark.store.tables.metrics import StoredMetric
from branchmark.store.tables.runs import Run
from branchmark.store.tables.testsets import TestRow, TestSet, Version
from branchmark.testsets.behaviors import BehaviorNames
from branchmark.testsets.browsing import Diff, diff_versions, find_positions
from branchmark.testsets.exporting import write_tests
from branchmark.testsets.rows import test_from_record, test_record
from branchmark.testsets.sides import after_new_share, check_share, load_sides
from branchmark.testsets.staging import Ids
from branchmark.testsets.table import Upload
from branchmark.testsets.versions import (
    add_version,
    drop_unused_versions,
    edit_version,
    iter_tests,
    next_number,
    tests_at,
)
from branchmark.testsets.writing import Format

__all__ = ["Imported", "Upload", "import_tests"]


@dataclass(frozen=True)
class TestSetRecord:
    """A test set as scripts see it."""

    id: str
    name: str
    type: TestType
    description: str
    version: int
    tests: int
    held_out: int
    behaviors: dict[str, int]
    variables: list[str]
    metrics: list[str]
    runs: int


@dataclass(frozen=True)
class TestSetInfo:
    test_set: TestSet
    version: Version  # the current one
    metrics: list[str]  # the names of those in force
    idle_metrics: list[str]  # and of those that are attached, but no longer for this type of test
    runs: int

    def record(self) -> TestSetRecord:
        found, version = self.test_set, self.version
        counts = (version.tests, version.held_out, version.behaviors, version.variables)
        return TestSetRecord(
            found.id, found.name, found.type, found.description, version.number, *counts, self.metrics, self.runs
        )


@public()
def list_test_sets(actor: Actor) -> list[TestSetInfo]:
    with actor.read() as session:
        return sorted(_infos(session, actor.workspace), key=lambda info: info.test_set.name.casefold())


@public()
def get_test_set(actor: Actor, ref: str) -> TestSetInfo:
    with actor.read() as session:
        return _infos(session, actor.workspace, find(session, TestSet, actor.workspace, ref).id)[0]


def list_versions(actor: Actor, ref: str) -> list[Version]:
    """Newest first."""
    with actor.read() as session:
        own = select(Version).where(Version.test_set_id == find(session, TestSet, actor.workspace, ref).id)
        return list(session.exec(own.order_by(col(Version.number).desc())))


def list_tests(
    actor: Actor,
    ref: str,
    *,
    search: str = "",
    offset: int = 0,
    limit: int | None = None,
    behavior: str | None = None,
    holdout: bool = False,
    version: int | None = None,
) -> tuple[list[Test], int]:
    """One page, and how many tests match in all. `holdout` lists the held-out tests in place of the others."""
    _check_holdout(actor, holdout)
    with actor.read() as session:
        found = _version(session, find(session, TestSet, actor.workspace, ref), version)
        page = slice(offset, None if limit is None else offset + limit)
        positions, total = find_positions(session, found, search=search, behavior=behavior, holdout=holdout, page=page)
        tests = dict(tests_at(session, found.id, sorted(positions)))
        return [tests[position] for position in positions], total


def get_test(actor: Actor, ref: str, test_id: str, *, holdout: bool = False) -> Test:
    """A held-out test is given only with `holdout`."""
    _check_holdout(actor, holdout)
    with actor.read() as session:
        test_set = find(session, TestSet, actor.workspace, ref)
        own = TestRow.version_id == test_set.version_id
        test = session.exec(select(col(TestRow.test)).where(own, TestRow.test_id == test_id)).first()
    if test is None:
        raise NotFound(f"{test_set.name!r} has no test {test_id!r}. Someone may have deleted it.")
    if test.holdout and not holdout:
        raise Forbidden("This test is held out. Ask for held-out tests to see it.")
    return test


@public()
def diff_test_set(
    actor: Actor,
    ref: str,
    before: int | None = None,
    after: int | None = None,
    *,
    holdout: bool = False,
    offset: int = 0,
    limit: int | None = None,
) -> Diff:
    """By default, the current version against the one that the set was on before it."""
    _check_holdout(actor, holdout)
    with actor.read() as session:
        test_set = find(session, TestSet, actor.workspace, ref)
        new = _version(session, test_set, after)
        if before is None:
            earlier = (Version.test_set_id == test_set.id, Version.number < new.number, ~col(Version.from_run))
            before = session.scalar(select(func.max(Version.number)).where(*earlier))
        if before is None:
            raise BadInput(f"{test_set.name!r} has no version before version {new.number} to compare it with.")
        old = _version(session, test_set, before)
        return diff_versions(session, old, new, holdout=holdout, offset=offset, limit=limit)


@public()
def export_tests(
    actor: Actor, ref: str, format: Format, out: BinaryIO, *, version: int | None = None, holdout: bool = True
) -> None:
    """Held-out tests are in it, marked, unless `holdout` is false or an agent asks."""
    with actor.read() as session:
        found = _version(session, find(session, TestSet, actor.workspace, ref), version)
        everything = holdout and not actor.agent

        def tests() -> Iterator[Test]:
            return (test for _, test in iter_tests(session, found.id) if everything or not test.holdout)

        write_tests(tests, format, out)


def create_test_set(
    actor: Actor, name: str, type: TestType = "single_turn", *, description: str = "", tests: Sequence[Test] = ()
) -> TestSet:
    with actor.write() as session:
        name = free_name(session, TestSet, actor.workspace, name)
        test_set = TestSet(workspace_id=actor.workspace, name=name, type=type, description=description, version_id="")
        checked = [_checked(session, test_set, test) for test in tests]
        add_version(session, test_set, checked, by=actor.name, note="Created")
        return test_set


def edit_test_set(
    actor: Actor, ref: str, *, name: str | None = None, description: str | None = None, seen: int | None = None
) -> TestSet:
    with _editing(actor, ref, seen) as (session, test_set):
        if name is not None:
            test_set.name = free_name(session, TestSet, actor.workspace, name, own_id=test_set.id)
        if description is not None:
            test_set.description = description
        return test_set


def set_metrics(actor: Actor, ref: str, metrics: list[str], *, seen: int | None = None) -> TestSet:
    """With none, each test is scored by the metrics of its behavior."""
    with _editing(actor, ref, seen) as (session, test_set):
        found = [find(session, StoredMetric, actor.workspace, metric) for metric in metrics]
        for metric in found:
            if not fits(metric.definition, test_set.type):
                raise BadInput(f"The metric {metric.name!r} does not score {TYPE_NAMES[test_set.type]} tests.")
        test_set.metric_ids = list(dict.fromkeys(metric.id for metric in found))
        return test_set


def hold_out(actor: Actor, ref: str, percent: float) -> Version:
    """Applies a share to the tests that the set has, and remembers it for those to come."""
    check_share(percent)
    with _editing(actor, ref) as (session, test_set):
        before, test_set.holdout_percent = test_set.holdout_percent, percent
        stored = iter_tests(session, test_set.version_id)
        tests = (replace(t, holdout=after_new_share(t.holdout, t.input_key, before, percent)) for _, t in stored)
        return add_version(session, test_set, tests, by=actor.name, note=f"Held out {percent:g}%")


@public()
def delete_test_set(actor: Actor, ref: str) -> None:
    """Past runs keep the tests that they executed."""
    with actor.write() as session:
        session.delete(find(session, TestSet, actor.workspace, ref))
        drop_unused_versions(session, actor.workspace)


def save_test(actor: Actor, ref: str, test: Test, *, replaces: Test | None = None) -> Test:
    """Adds a test or, keeping its id, changes one. `replaces` is that test as the user saw it."""
    with actor.write() as session:
        test_set = find(session, TestSet, actor.workspace, ref)
        test = _checked(session, test_set, test)
        drop = []
        if replaces:
            test.id = replaces.id
            drop = _positions(session, test_set, [test.id])
            [(_, stored)] = tests_at(session, test_set.version_id, drop)
            if stored != replaces:
                raise Conflict(
                    "Someone changed this test while you were editing it. Reload, and make your change again."
                )
            if stored == test:
                return test
        else:
            ids = Ids(session.exec(select(TestRow.test_id).where(TestRow.version_id == test_set.version_id)))
            if test.id in ids.taken:
                raise Conflict(f"{test_set.name!r} has a test with the id {test.id!r} already.")
            test.id = test.id or ids.new(test.input_key)
            load_sides(session, test_set, moves=False).place(test, test.input_key, marked=test.holdout)
        note = "Edited a test" if replaces else "Added a test"
        edit_version(session, test_set, put=test, drop=drop, by=actor.name, note=note)
        return test


def delete_tests(actor: Actor, ref: str, test_ids: Collection[str]) -> Version:
    """Earlier versions keep them."""
    with actor.write() as session:
        test_set = find(session, TestSet, actor.workspace, ref)
        if not test_ids:
            raise BadInput("Choose the tests to delete.")
        drop = _positions(session, test_set, test_ids)
        return edit_version(session, test_set, drop=drop, by=actor.name, note=f"Deleted {count(len(drop), 'test')}")


def restore_version(actor: Actor, ref: str, number: int) -> Version:
    """Makes another version's tests the current ones. Each stays on its side, and a renamed behavior keeps its name."""
    with actor.write() as session:
        test_set = find(session, TestSet, actor.workspace, ref)
        stored = iter_tests(session, _version(session, test_set, number).id)
        sides, behaviors = load_sides(session, test_set, moves=False), BehaviorNames.load(session, actor.workspace)

        def today(test: Test) -> Test:
            test.holdout = sides.by_id.get(test.id, test.holdout)
            test.behavior = test.behavior and behaviors.spell(test.behavior)
            return test

        tests = (today(test) for _, test in stored)
        record_edit(test_set, seen=None, by=actor.name)
        version = add_version(session, test_set, tests, by=actor.name, note=f"Restored version {number}")
        ensure_behaviors(session, actor.workspace, list(version.behaviors))
        return version


@contextmanager
def _editing(actor: Actor, ref: str, seen: int | None = None) -> Iterator[tuple[Session, TestSet]]:
    with actor.write() as session:
        test_set = find(session, TestSet, actor.workspace, ref)
        record_edit(test_set, seen=seen, by=actor.name)
        yield session, test_set


def _infos(session: Session, workspace: str, only: str | None = None) -> list[TestSetInfo]:
    sets = select(TestSet, Version).where(TestSet.workspace_id == workspace, TestSet.version_id == Version.id)
    runs = select(Run.test_set_id, func.count()).where(Run.workspace_id == workspace).group_by(col(Run.test_set_id))
    if only:
        sets, runs = sets.where(TestSet.id == only), runs.where(Run.test_set_id == only)
    metrics = {metric.id: metric for metric in all_named(session, StoredMetric, workspace)}
    counts = dict(session.exec(runs).all())

    def names(test_set: TestSet, in_force: bool) -> list[str]:
        own = (metrics[id] for id in test_set.metric_ids if id in metrics)
        return [metric.name for metric in own if fits(metric.definition, test_set.type) == in_force]

    return [
        TestSetInfo(found, version, names(found, True), names(found, False), counts.get(found.id, 0))
        for found, version in session.exec(sets)
    ]


def _version(session: Session, test_set: TestSet, number: int | None) -> Version:
    if number is None:
        return session.get_one(Version, test_set.version_id)
    if not 1 <= number <= (newest := next_number(session, test_set) - 1):
        raise NotFound(f"{test_set.name!r} has no version {number}. Its newest is version {newest}.")
    return session.exec(select(Version).where(Version.test_set_id == test_set.id, Version.number == number)).one()


def _positions(session: Session, test_set: TestSet, test_ids: Collection[str]) -> list[int]:
    query = select(TestRow.test_id, TestRow.position).where(TestRow.version_id == test_set.version_id)
    found = dict(session.exec(query.where(col(TestRow.test_id).in_(test_ids))).all())
    if missing := [test_id for test_id in test_ids if test_id not in found]:
        raise NotFound(f"{test_set.name!r} has no test {missing[0]!r}. Someone may have deleted it.")
    return list(found.values())


def _checked(session: Session, test_set: TestSet, test: Test) -> Test:
    """A typed test meets the same rules as an imported one, and its behavior is created likewise."""
    if not (test.prompt or test.turns or test.simulation or test.vars or test.starts_midway):
        raise BadInput(
            "The test needs a prompt." if test_set.type == "single_turn" else "The test needs turns or a goal."
        )
    test = test_from_record(test_record(test))
    if test.type != test_set.type:
        raise BadInput(f"{test_set.name!r} is {TYPE_NAMES[test_set.type]}, and this test is {TYPE_NAMES[test.type]}.")
    if test.behavior:
        test.behavior = BehaviorNames.load(session, test_set.workspace_id).spell(test.behavior)
        ensure_behaviors(session, test_set.workspace_id, [test.behavior])
    return test


def _check_holdout(actor: Actor, holdout: bool) -> None:
    if holdout:
        actor.refuse_agent("Held-out tests are never shown to an agent.")
