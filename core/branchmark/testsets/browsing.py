"""Paging and searching a version's tests, and what differs between two versions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import orjson
from sqlalchemy import ColumnElement, Text, func, type_coerce
from sqlmodel import Session, col, select

from branchmark.model.base import nested
from branchmark.model.test import Test
from branchmark.store.search import holds
from branchmark.store.tables.testsets import TestRow, Version
from branchmark.testsets.cells import text
from branchmark.testsets.rows import test_record
from branchmark.testsets.versions import tests_at


@dataclass(frozen=True)
class TestChange:
    kind: Literal["added", "removed", "changed"]
    before: Test | None
    after: Test | None
    fields: list[str]  # of a changed test, as an export names them

    @property
    def test(self) -> Test:
        return self.after or self.before or Test()


@dataclass(frozen=True)
class Diff:
    before: int
    after: int
    added: int
    removed: int
    changed: int
    unchanged: int
    hidden: int  # changes that are counted but not listed, as their tests are held out
    changes: list[TestChange]  # one page

    @property
    def listed(self) -> int:
        return self.added + self.removed + self.changed - self.hidden


def find_positions(
    session: Session, version: Version, *, search: str, behavior: str | None, holdout: bool, page: slice
) -> tuple[Sequence[int], int]:
    """One page of matching positions, and the total. With `holdout`, only held-out tests match."""
    where = [col(TestRow.version_id) == version.id, col(TestRow.holdout) == holdout]
    if behavior:
        where.append(col(TestRow.behavior) == behavior)
    if search.strip():
        found = _searched(session, where, search)
        return found[page], len(found)
    total = version.held_out if holdout else version.tests - version.held_out
    if behavior:
        total = session.exec(select(func.count()).select_from(TestRow).where(*where)).one()
    start, stop, _ = page.indices(total)
    query = select(TestRow.position).where(*where).order_by(col(TestRow.position))
    return session.exec(query.slice(start, max(start, stop))).all(), total


def _searched(session: Session, where: list[ColumnElement[bool]], search: str) -> list[int]:
    needle, position = search.strip().casefold(), col(TestRow.position)
    escaped = orjson.dumps(search.strip().encode(errors="replace").decode()).decode()[1:-1]
    stored = type_coerce(TestRow.test, Text)
    query = select(position, stored).where(*where, holds(stored, escaped)).order_by(position)
    rows = session.connection().execute(query.execution_options(yield_per=2_000))
    # The stored JSON also holds the names of fields, which must not count as matches.
    return [found for found, test in rows if any(needle in value.casefold() for value in _texts(orjson.loads(test)))]


def _texts(test: Any) -> Iterator[str]:
    return (text(part) for part in nested(test) if not isinstance(part, dict | list))


def diff_versions(
    session: Session, before: Version, after: Version, *, holdout: bool, offset: int, limit: int | None
) -> Diff:
    """Tests are matched by id, so reordering them is not a change."""
    old, new = _index(session, before), _index(session, after)
    changed = [key for key, row in new.items() if key in old and old[key][1] != row[1]]
    added = [key for key in new if key not in old]
    removed = [key for key in old if key not in new]
    listed = [*changed, *added, *removed]
    if not holdout:
        listed = [key for key in listed if not any(key in side and side[key][2] for side in (old, new))]
    page = listed[offset : None if limit is None else offset + limit]
    old_tests = dict(tests_at(session, before.id, sorted(old[key][0] for key in page if key in old)))
    new_tests = dict(tests_at(session, after.id, sorted(new[key][0] for key in page if key in new)))
    return Diff(
        before=before.number,
        after=after.number,
        added=len(added),
        removed=len(removed),
        changed=len(changed),
        unchanged=len(new) - len(added) - len(changed),
        hidden=len(added) + len(removed) + len(changed) - len(listed),
        changes=[
            _change(old_tests[old[key][0]] if key in old else None, new_tests[new[key][0]] if key in new else None)
            for key in page
        ],
    )


def _index(session: Session, version: Version) -> dict[str, tuple[int, int, bool]]:
    query = select(TestRow.test_id, TestRow.position, TestRow.content, TestRow.holdout)
    rows = session.connection().execute(query.where(TestRow.version_id == version.id).order_by(col(TestRow.position)))
    return {test_id: (position, content, holdout) for test_id, position, content, holdout in rows}


def _change(before: Test | None, after: Test | None) -> TestChange:
    if before is None or after is None:
        return TestChange("removed" if before else "added", before, after, [])
    old, new = test_record(before), test_record(after)
    return TestChange("changed", before, after, [field for field in old | new if old.get(field) != new.get(field)])
