"""Following tests, behaviors, predicted rows and slices through runs, and finding the tests that give trouble."""

import difflib
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from sqlalchemy import func, or_, select
from sqlmodel import Session, col

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.analysis.follow import Followed, follow_behavior, follow_test, scored_runs
from branchmark.analysis.sets import RunSet, find_set, run_sets, scorings
from branchmark.errors import BadInput, NotFound
from branchmark.model.run import SCORED
from branchmark.runs.find import find_run
from branchmark.store.database import Database
from branchmark.store.search import holds
from branchmark.store.tables.runs import PredictionTable, Run
from branchmark.store.tables.testsets import TestRow, Version

if TYPE_CHECKING:
    from branchmark.analysis.troubled import History

SHORT = 300  # characters of a test in a list

Trouble = Literal["never_passed", "flipping"]


@dataclass(frozen=True)
class TroubledTest:
    test_id: str
    prompt: str
    behavior: str | None
    runs: int  # that scored it
    passed: int
    flips: int
    chances: int  # pairs of runs in which it could have flipped


@dataclass(frozen=True)
class TroubledTests:
    tests: list[TroubledTest]
    total: int
    runs: int  # without copies and re-scores
    scored_by: str | None = None  # the metrics of the runs that count, where not all do
    scorings: tuple[str, ...] = ()  # the values that it can take


@public()
def follow(
    actor: Actor, *, test_set: str, test_id: str | None = None, behavior: str | None = None
) -> dict[str, Followed]:
    """By run id, oldest first. Only runs that have a score and the test or behavior are there."""
    if (test_id is None) == (behavior is None):
        raise BadInput("Follow either one test or one behavior.")
    with actor.read() as session:
        tests = find_set(session, actor.workspace, test_set)
        if test_id is not None:
            if followed := follow_test(session, actor.workspace, tests.id, test_id):
                return followed
            raise NotFound(f"No run of {tests.name!r} has a selection test with the id {test_id!r}.")
        if followed := follow_behavior(session, actor.workspace, tests.id, behavior or ""):
            return followed
        close = difflib.get_close_matches(behavior or "", _behaviors(session, tests), n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise NotFound(f"No run of {tests.name!r} has the behavior {behavior!r}.{hint}")


@public()
def follow_predicted(
    actor: Actor, ref: str, *, row: str | None = None, by: str | None = None, slice: str | None = None
) -> dict[str, Followed]:
    """One row, or one slice of the column `by`, through the tracked runs of this run's tree that predicted it."""
    from branchmark.analysis.follow_rows import follow_row, follow_slice  # NumPy

    actor.refuse_agent("An agent cannot follow predictions, as a row may be held out in another run.")
    if (row is None) == (by is None) or (by is None) != (slice is None):
        raise BadInput("Follow either one row, or one slice with the column that it is of.")
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        if run.kind != "tracked":
            raise BadInput(f"{run.name!r} is an evaluation. Follow a test or a behavior of its test set.")
        found = follow_slice(session, run, by or "", slice or "") if row is None else follow_row(session, run, row)
    if not found:
        what = f"the slice {slice!r} of {by!r}" if row is None else f"a row with the id {row!r}"
        raise NotFound(f"No run in the tree of {run.name!r} predicted {what}, outside its held-out rows.")
    return found


def predicting_runs(actor: Actor, limit: int = 200) -> dict[str, str]:
    """The names of the newest tracked runs that have predictions, by id."""
    query = (
        select(col(Run.id), col(Run.name)).join(PredictionTable).where(col(PredictionTable.revision) == Run.revision)
    )
    query = query.where(
        col(Run.workspace_id) == actor.workspace, col(Run.kind) == "tracked", col(Run.status).in_(SCORED)
    )
    with actor.read() as session:
        return dict(session.connection().execute(query.order_by(col(Run.created_at).desc()).limit(limit)).all())


def followable(actor: Actor) -> dict[str, list[str]]:
    """The behaviors of each test set that has runs, the most recently run set first."""
    with actor.read() as session:
        return {tests.name: _behaviors(session, tests) for tests in run_sets(session, actor.workspace)}


def find_tests(actor: Actor, test_set: str, search: str = "", limit: int = 50) -> list[tuple[str, str]]:
    """The ids and texts of selection tests, in the newest version that was run."""
    with actor.read() as session:
        version_id = find_set(session, actor.workspace, test_set).version_id
        query = select(col(TestRow.test_id), func.substr(TestRow.text, 1, SHORT))
        query = query.where(col(TestRow.version_id) == version_id, ~col(TestRow.holdout))
        if text := search.strip():
            query = query.where(or_(col(TestRow.test_id) == text, holds(col(TestRow.text), text)))
        return [
            (id, text) for id, text in session.connection().execute(query.order_by(col(TestRow.position)).limit(limit))
        ]


@public()
def troubled_tests(
    actor: Actor, test_set: str, trouble: Trouble, offset: int = 0, limit: int = 50, scored_by: str | None = None
) -> TroubledTests:
    """Among the selection tests of the newest version that was run.

    For `never_passed`, only runs with the same metrics count: those of `scored_by`, or else the commonest.
    """
    with actor.read() as session:
        tests, connection = find_set(session, actor.workspace, test_set), session.connection()
        stamps = select(col(Run.id), col(Run.stamp)).where(scored_runs(actor.workspace, tests.id))
        asked = (actor.db, actor.workspace, tests, hash(frozenset(map(tuple, connection.execute(stamps)))))
        ways = _scorings(*asked) if trouble == "never_passed" else {}
        chosen = scored_by if scored_by in ways else next(iter(ways), None)
        past = _history(*asked, ways[chosen] if chosen else None)
        found = past.never_passed() if trouble == "never_passed" else past.flipping()
        page = {int(past.positions[index]): index for index in found[offset : offset + limit]}
        about = (col(TestRow.test_id), func.substr(TestRow.text, 1, SHORT), col(TestRow.behavior))
        query = select(col(TestRow.position), *about).where(col(TestRow.version_id) == tests.version_id)
        rows = {row[0]: row[1:] for row in connection.execute(query.where(col(TestRow.position).in_(page)))}
    counts = (past.tried, past.passed, past.flips, past.chances)
    listed = [TroubledTest(*rows[at], *(int(count[index]) for count in counts)) for at, index in page.items()]
    return TroubledTests(listed, len(found), past.runs, chosen, tuple(ways))


@lru_cache(maxsize=8)
def _scorings(db: Database, workspace: str, tests: RunSet, stamp: int) -> dict[str, frozenset[int]]:
    with db.read() as session:
        return scorings(session, workspace, tests.id)


@lru_cache(maxsize=8)
def _history(db: Database, workspace: str, tests: RunSet, stamp: int, groups: frozenset[int] | None) -> "History":
    from branchmark.analysis.troubled import history  # numpy is slow to import, and following a test needs none

    with db.read() as session:
        return history(session, workspace, tests.id, tests.version_id, groups)


def _behaviors(session: Session, tests: RunSet) -> list[str]:
    return sorted(session.get_one(Version, tests.version_id).behaviors, key=str.casefold)
