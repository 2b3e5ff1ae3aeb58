"""The immutable versions of a test set: storing, reading and dropping them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from sqlalchemy import Text, delete, func, insert, literal, type_coerce
from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select

from branchmark.errors import BadInput
from branchmark.model.test import Test
from branchmark.store.bulk import insert_rows, table_of
from branchmark.store.columns import adapter
from branchmark.store.named import record_edit
from branchmark.store.tables.runs import Run
from branchmark.store.tables.testsets import TestRow, TestSet, Version
from branchmark.testsets.staging import Ids, Staged, digest, encode
from branchmark.testsets.table import BadRow

PAGE = 500


def iter_tests(session: Session, version_id: str) -> Iterator[tuple[int, Test]]:
    """Each test with its position."""
    size = session.scalar(select(Version.tests).where(Version.id == version_id))
    return tests_at(session, version_id, range(size or 0))


def ids_in(session: Session, version_id: str) -> Iterable[str]:
    return session.connection().scalars(select(TestRow.test_id).where(TestRow.version_id == version_id)).all()


def tests_at(session: Session, version_id: str, positions: Iterable[int]) -> Iterator[tuple[int, Test]]:
    """The positions must ascend."""
    position, waiting = col(TestRow.position), iter(positions)
    # Each test is decoded as it is asked for: a whole page of them at once keeps the garbage collector busy.
    stored, decode = type_coerce(TestRow.test, Text), adapter(Test).validate_json
    query = select_columns(position, stored).where(col(TestRow.version_id) == version_id).order_by(position)
    while page := list(islice(waiting, PAGE)):
        on_page = position.between(page[0], page[-1]) if page[-1] - page[0] < len(page) else position.in_(page)
        for at, text in session.connection().execute(query.where(on_page)).all():
            yield at, decode(text)


def add_version(session: Session, test_set: TestSet, tests: Iterable[Test], *, by: str, note: str = "") -> Version:
    """The set's new version, or its current one if the tests are the same."""
    staged, ids = Staged(), Ids()
    for test in tests:
        input_key = test.input_key
        ids.taken.add(test.id)
        staged.add(test if test.id else replace(test, id=ids.new(input_key)), input_key)
    return store_version(session, test_set, staged, by=by, note=note)


def store_version(
    session: Session, test_set: TestSet, staged: Staged, *, by: str, note: str = "", current: bool = True
) -> Version:
    """Without `current`, the set stays on the version that it has, if it has one."""
    total = digest(staged.contents)
    if version := stored_already(session, test_set, total):
        if current:
            version.from_run, test_set.version_id = False, version.id
        return version
    version = _add_version(
        session, test_set, current=current, id=staged.version_id, digest=total, created_by=by, note=note
    )
    version.tests, version.held_out, version.variables = len(staged), staged.held_out, list(staged.variables)
    version.behaviors, version.categories = dict(staged.behaviors), dict(staged.categories)
    for batch in staged.batches():
        insert_rows(session, TestRow, batch, encoded=True)
    return version


def stored_already(session: Session, test_set: TestSet, total: str) -> Version | None:
    """The current version or a later one, which came with a run, if its digest is `total`.

    An earlier one does not count, so the current version's number only ever rises.
    """
    if not test_set.version_id:
        return None
    current = session.get_one(Version, test_set.version_id)
    if current.digest == total:
        return current
    later = select(Version).where(Version.test_set_id == test_set.id, Version.number > current.number)
    return session.exec(later.where(Version.digest == total)).first()


def next_number(session: Session, test_set: TestSet) -> int:
    return (session.scalar(select(func.max(Version.number)).where(Version.test_set_id == test_set.id)) or 0) + 1


def edit_version(
    session: Session, test_set: TestSet, *, put: Test | None = None, drop: Collection[int] = (), by: str, note: str
) -> Version:
    """A version without the positions in `drop`, and with `put` in the place of the first, or else at the end.

    The database copies the other rows itself, which keeps an edit of a large set quick.
    """
    record_edit(test_set, seen=None, by=by)
    current = session.get_one(Version, test_set.version_id)
    version = _add_version(session, test_set, digest="", created_by=by, note=note)
    gaps = sorted(drop)
    place = gaps[0] if gaps else current.tests
    position = col(TestRow.position)
    columns = list(table_of(TestRow).columns)
    start = shift = 0
    for gap in [*gaps, current.tests]:
        kept = select_columns(literal(version.id), position - shift, *columns[2:])
        kept = kept.where(col(TestRow.version_id) == current.id, position >= start, position < gap)
        session.connection().execute(insert(TestRow).from_select(columns, kept))
        start, shift = gap + 1, shift + (put is None or gap != place)
    if put:
        try:
            insert_rows(session, TestRow, [encode(put, put.input_key, version.id, place)], encoded=True)
        except BadRow as problem:
            raise BadInput(f"The test cannot be saved: {problem}.") from None
    _count(session, version)
    version.variables = list(dict.fromkeys([*current.variables, *(put.vars if put else ())])) if version.tests else []
    return version


def drop_unused_versions(session: Session, workspace: str) -> None:
    """A deleted set's versions stay only for as long as a run uses them."""
    session.flush()
    sets = select(TestSet.id).where(TestSet.workspace_id == workspace)
    used = select(Run.id).where(Run.version_id == Version.id).exists()
    unused = delete(Version).where(col(Version.workspace_id) == workspace, col(Version.test_set_id).not_in(sets), ~used)
    session.connection().execute(unused)


def _add_version(session: Session, test_set: TestSet, *, current: bool = True, **fields: Any) -> Version:
    """An empty one, for the caller to fill and count."""
    fields |= {"number": next_number(session, test_set), "from_run": bool(test_set.version_id) and not current}
    version = Version(workspace_id=test_set.workspace_id, test_set_id=test_set.id, tests=0, held_out=0, **fields)
    if not version.from_run:
        test_set.version_id = version.id
    session.add_all([test_set, version])
    session.flush()
    return version


def _count(session: Session, version: Version) -> None:
    own = col(TestRow.version_id) == version.id
    contents = select(TestRow.content).where(own).order_by(col(TestRow.position))
    version.digest = digest(session.connection().execute(contents).scalars())
    groups = (col(TestRow.behavior), col(TestRow.category), col(TestRow.holdout))
    behaviors: dict[str, int] = {}
    categories: dict[str, int] = {}
    for behavior, category, holdout, tests in session.exec(select(*groups, func.count()).where(own).group_by(*groups)):
        version.tests += tests
        version.held_out += tests * holdout
        if behavior:
            behaviors[behavior] = behaviors.get(behavior, 0) + tests
        if category:
            categories[category] = categories.get(category, 0) + tests
    version.behaviors, version.categories = behaviors, categories
