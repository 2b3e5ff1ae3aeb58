"""Which tests are hidden from agents: those that are held out now, in whatever version or set they appear."""

from array import array
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from sqlalchemy import Engine
from sqlmodel import Session, col, select

from branchmark.store.tables.runs import Run
from branchmark.store.tables.testsets import TestRow, TestSet, Version


@dataclass(eq=False)
class HiddenTests:
    """A test is hidden if its version holds it out, if its set holds out its id today, or if its text is one that
    such a test has, or had before an edit.
    """

    current: frozenset[str]  # the ids of the sets' newest versions
    _ids: dict[str, set[str]] = field(default_factory=dict)  # by test set
    _words: set[int] = field(default_factory=set)
    _positions: dict[str, frozenset[int]] = field(default_factory=dict)  # by version

    def positions(self, session: Session, version_id: str) -> frozenset[int]:
        if version_id not in self._positions:
            version = session.get_one(Version, version_id)
            ids = self._ids.get(version.test_set_id, ())
            tests = select(TestRow.position, TestRow.holdout, TestRow.test_id, TestRow.text)
            rows = session.exec(tests.where(TestRow.version_id == version_id)) if version.held_out or self._ids else ()
            self._positions[version_id] = frozenset(
                position
                for position, holdout, test_id, text in rows
                if holdout or test_id in ids or _words(text) in self._words
            )
        return self._positions[version_id]

    def add(self, session: Session, version: Version) -> None:
        held = select(TestRow.test_id).where(TestRow.version_id == version.id, col(TestRow.holdout))
        versions = select(Version.id).where(Version.test_set_id == version.test_set_id)
        texts = select(TestRow.text).where(col(TestRow.version_id).in_(versions), col(TestRow.test_id).in_(held))
        self._ids[version.test_set_id] = set(session.exec(held))
        self._words.update(map(_words, session.exec(texts)))


_kept: WeakKeyDictionary[Engine, dict[str, HiddenTests]] = WeakKeyDictionary()


def hidden_tests(session: Session, workspace: str) -> HiddenTests:
    """It is the same object for as long as no test set changes."""
    newest = select(TestSet.version_id).where(TestSet.workspace_id == workspace)
    current, kept = frozenset(session.exec(newest)), _kept.setdefault(session.connection().engine, {})
    hidden = kept.get(workspace)
    if hidden is None or hidden.current != current:
        hidden = HiddenTests(current)
        for version in session.exec(select(Version).where(col(Version.id).in_(newest), Version.held_out > 0)).all():
            hidden.add(session, version)
        kept[workspace] = hidden
    return hidden


def hidden_positions(session: Session, run: Run) -> frozenset[int]:
    return hidden_tests(session, run.workspace_id).positions(session, run.version_id or "")


def visible_positions(session: Session, version: Version) -> "array[int]":
    hidden = hidden_tests(session, version.workspace_id).positions(session, version.id)
    return array("q", (position for position in range(version.tests) if position not in hidden))


def _words(text: str) -> int:
    return hash(" ".join(text.casefold().split()))
