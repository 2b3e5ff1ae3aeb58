"""What a run has still to do: whatever has no stored verdict."""

from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, and_, select
from sqlmodel import col

from branchmark.model.result import Result
from branchmark.model.spec import Snapshot
from branchmark.runs.hidden import hidden_positions
from branchmark.runs.results import iter_results
from branchmark.store.database import Database
from branchmark.store.tables.runs import ResultRow, Run
from branchmark.testsets.versions import tests_at

PAGE = 250  # tests


def pending_results(db: Database, run: Run, positions: Sequence[int], snapshot: Snapshot) -> list[Iterator[Result]]:
    """In stages, each of which ends before the next begins.

    An agent's run takes the tests that are hidden from it last, so that they can neither delay nor stop the others.
    """
    repeats = snapshot.repeats
    if snapshot.stop_early:
        from branchmark.runs.drawn import drawn_order

        with db.read() as session:
            stages = drawn_order(session, run, positions, snapshot.stop_early.seed)
        return [_pending_in_order(db, run, order, repeats) for order in stages]
    if run.step_id is None:
        return [_pending(db, run, positions, repeats)]
    with db.read() as session:
        hidden = hidden_positions(session, run)
    return [
        (result for result in _pending(db, run, positions, repeats) if result.position not in hidden),
        (result for result in _pending(db, run, positions, repeats) if result.position in hidden),
    ]


def _pending_in_order(db: Database, run: Run, order: Sequence[int], repeats: int) -> Iterator[Result]:
    for start in range(0, len(order), PAGE):
        places = {position: place for place, position in enumerate(order[start : start + PAGE])}
        yield from sorted(_pending(db, run, sorted(places), repeats), key=lambda result: places[result.position])


def _on_page(page: Sequence[int]) -> ColumnElement[bool]:
    position = col(ResultRow.position)
    return position.between(page[0], page[-1]) if page[-1] - page[0] < len(page) else position.in_(page)


def _pending(db: Database, run: Run, positions: Sequence[int], repeats: int) -> Iterator[Result]:
    """Those never tried come first, in file order, so that tests which always fail cannot hold up the rest.

    Then come those that wait for their score, which have a reply, and those to be called again.
    """
    waiting: list[Sequence[int]] = []
    unfinished: set[tuple[int, int]] = set()
    for start in range(0, len(positions), PAGE):
        page = positions[start : start + PAGE]
        stored = select(col(ResultRow.position), col(ResultRow.repeat), col(ResultRow.verdict))
        stored = stored.where(col(ResultRow.run_id) == run.id, _on_page(page))
        with db.read() as session:
            verdicts = {(at, repeat): verdict for at, repeat, verdict in session.connection().execute(stored).all()}
            rows = list(tests_at(session, run.version_id or "", page)) if len(verdicts) < len(page) * repeats else []
        waiting += [page] if None in verdicts.values() else []
        yield from (Result(at, n, test) for at, test in rows for n in range(repeats) if (at, n) not in verdicts)
        # Rows that this pass writes before their score are not waiting: their tests are in progress.
        unfinished.update(key for key, verdict in verdicts.items() if verdict is None)
    for page in waiting:
        where = and_(_on_page(page), col(ResultRow.verdict).is_(None))
        with db.read() as session:
            results = list(iter_results(session, run, holdout=True, where=where))
        yield from (result for result in results if (result.position, result.repeat) in unfinished)
