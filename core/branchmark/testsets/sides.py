"""Which tests are held out. A test keeps the side that it has until a person moves it."""

from dataclasses import dataclass, field

from sqlalchemy import select
from sqlmodel import Session, col

from branchmark.errors import BadInput
from branchmark.model.base import fingerprint
from branchmark.model.test import Test
from branchmark.store.tables.testsets import TestRow, TestSet, Version


def check_share(percent: float) -> None:
    if not 0 <= percent < 100:
        raise BadInput("The share to hold out must be at least 0 and below 100 percent.")


def is_held_out(input_key: int, percent: float) -> bool:
    """By the input alone, so duplicates stay together, and a larger share keeps a smaller one's tests."""
    return percent > 0 and fingerprint("holdout", input_key) % 1_000_000 < percent * 10_000


def after_new_share(held_out: bool, input_key: int, before: float, after: float) -> bool:
    """Raising the share releases no test, and lowering it holds out none that was tuned on."""
    chosen = is_held_out(input_key, after)
    return held_out and chosen if after < before or not after else held_out or chosen


@dataclass
class Sides:
    """Places the tests that come into one set."""

    percent: float = 0
    given: bool = False  # the share came with these tests, so it also takes those that are marked as not held out
    before: float | None = None  # the share that it replaces, where a person applies it to the set's own tests too
    by_id: dict[str, bool] = field(default_factory=dict)
    by_text: dict[int, bool | None] = field(default_factory=dict)  # None where that text is on both sides
    moved: int = 0  # by their marks

    def place(self, test: Test, input_key: int, marked: bool) -> None:
        """`marked` is whether its row says if it is held out."""
        side = self.by_id.get(test.id)
        if marked and (test.holdout or not self.given):
            self.moved += side is not None and side != test.holdout
            return
        if side is None and self.by_text and not test.history:
            side = self.by_text.get(hash(test.text))
        if side is None:
            test.holdout = is_held_out(input_key, self.percent)
        else:
            test.holdout = side if self.before is None else after_new_share(side, input_key, self.before, self.percent)


def load_sides(session: Session, test_set: TestSet | None, percent: float | None = None, *, moves: bool) -> Sides:
    """`percent` is a share that was given now. If it is new and `moves`, it applies to the set's own tests too."""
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
    return sides
