"""Which tests are held out. A test's side, held out or not, changes only when a person moves it."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import cache, partial

from sqlalchemy import func, select
from sqlmodel import Session, col

from branchmark.errors import BadInput
from branchmark.model.base import fingerprint
from branchmark.model.test import Test
from branchmark.store.tables.testsets import TestRow, TestSet, Version


def check_share(percent: float) -> None:
    if not 0 <= percent < 100:
        raise BadInput("The share to hold out must be at least 0 and below 100 percent.")


def is_held_out(input_key: int, percent: float) -> bool:
    """Hashes the input alone, so duplicates stay together, and a larger share includes a smaller one's tests."""
    return percent > 0 and fingerprint("holdout", input_key) % 1_000_000 < percent * 10_000


def after_new_share(held_out: bool, input_key: int, before: float, after: float) -> bool:
    """A test's side after the share changes. Raising the share only adds held-out tests; lowering only removes."""
    chosen = is_held_out(input_key, after)
    return held_out and chosen if after < before or not after else held_out or chosen


@dataclass
class Sides:
    """Decides which of the tests imported into one set are held out."""

    percent: float = 0
    given: bool = False  # the share was given with this import, so it overrides rows marked as not held out
    before: float | None = None  # the previous share, if the new one also applies to the set's existing tests
    by_id: dict[str, bool] = field(default_factory=dict)
    by_text: dict[int, bool | None] = field(default_factory=dict)  # None where that text is on both sides
    moved: int = 0  # tests whose side the file's `holdout` column changed
    once_open: Callable[[], Container[str]] = frozenset  # the ids that an earlier version did not hold out
    stale: int = 0  # tests that stay held out, as the file may be older than the decision to hold them out

    @property
    def follow_file(self) -> bool:
        """The file decided them, and contradicted nobody. `by_id` is empty where the set never held out a test."""
        return bool(self.moved or not self.by_id) and not self.stale

    def place(self, test: Test, input_key: int, marked: bool) -> None:
        """Sets `test.holdout`. `marked` says whether its row had a value in the `holdout` column."""
        side = self.by_id.get(test.id)
        releases_all = self.given and not self.percent
        if marked and side and not (test.holdout or self.given) and test.id in self.once_open():
            test.holdout = True
            self.stale += 1
            return
        if marked and (test.holdout or releases_all or not self.given):
            self.moved += side is not None and side != test.holdout
            return
        if side is None and self.by_text and not test.history:
            side = self.by_text.get(hash(test.text))
        if side is None:
            test.holdout = is_held_out(input_key, self.percent)
        else:
            test.holdout = side if self.before is None else after_new_share(side, input_key, self.before, self.percent)


def load_sides(session: Session, test_set: TestSet | None, percent: float | None = None, *, moves: bool) -> Sides:
    """`percent` is the share given with this import. With `moves`, a new share also applies to existing tests."""
    saved = test_set.holdout_percent if test_set else 0
    sides = Sides(saved if percent is None else percent, given=percent is not None)
    if test_set is None:
        return sides
    if moves and sides.percent != saved:
        sides.before = saved
    own, connection = col(Version.test_set_id) == test_set.id, session.connection()
    if not (sides.percent or connection.scalar(select(col(Version.id)).where(own, col(Version.held_out) > 0).limit(1))):
        return sides
    test_id, holdout, version_id = col(TestRow.test_id), col(TestRow.holdout), col(TestRow.version_id)
    current = select(test_id).where(version_id == test_set.version_id)
    # A test that was dropped comes back on the side that it had last.
    dropped = select(test_id, holdout).join(Version, col(Version.id) == version_id).where(own, test_id.not_in(current))
    dropped = dropped.where(col(Version.id) != test_set.version_id).order_by(col(Version.number))
    sides.by_id.update(connection.execute(dropped).all())
    for found, side, text in connection.execute(current.add_columns(holdout, col(TestRow.text))):
        sides.by_id[found] = side
        if sides.by_text.setdefault(hash(text), side) != side:
            sides.by_text[hash(text)] = None
    sides.once_open = cache(partial(_once_open, session, test_set))
    return sides


def _once_open(session: Session, test_set: TestSet) -> set[str]:
    """Since a file last moved tests: what a file has held out, a file can release."""
    own, number = col(Version.test_set_id) == test_set.id, col(Version.number)
    since = session.connection().scalar(select(func.max(number)).where(own, col(Version.sides_from_file))) or 0
    current = session.get_one(Version, test_set.version_id)
    earlier = select(col(Version.id)).where(own, number >= since, number < current.number)
    query = select(col(TestRow.test_id)).where(col(TestRow.version_id).in_(earlier), ~col(TestRow.holdout))
    return set(session.connection().scalars(query.distinct()))
