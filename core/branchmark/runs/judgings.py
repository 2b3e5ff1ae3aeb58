"""Finding judgings, and those whose process died: whoever executes one holds its lock."""

from collections.abc import Sequence
from contextlib import suppress

from sqlmodel import Session, and_, col, or_, select

from branchmark.errors import StorageError
from branchmark.model.run import ACTIVE
from branchmark.runs.liveness import MAX_RESTARTS
from branchmark.store.database import Database
from branchmark.store.locks import Lock
from branchmark.store.tables.preferences import Judging


def judgings_of(session: Session, one: str, other: str) -> Sequence[Judging]:
    """Of two runs, the one that was started last first."""
    a, b = sorted((one, other))
    query = select(Judging).where(Judging.run_a == a, Judging.run_b == b)
    return session.exec(query.order_by(col(Judging.started_at).desc())).all()


def lock_of(db: Database, judging_id: str) -> Lock:
    return Lock(db, f"judging {judging_id}")


def reap_judgings(db: Database) -> None:
    """The server's own go back into its queue, and the others are interrupted."""
    executing = and_(col(Judging.status).in_(ACTIVE), or_(Judging.status == "running", Judging.runner == "local"))
    with db.read() as session:
        suspects = session.exec(select(Judging.id).where(executing)).all()
    for judging_id in suspects:
        with suppress(StorageError), lock_of(db, judging_id).held() as was_free:
            if was_free:
                with db.write() as session:
                    if dead := session.exec(select(Judging).where(Judging.id == judging_id, executing)).first():
                        _after_death(dead)


def _after_death(judging: Judging) -> None:
    if judging.stop_requested:
        judging.status = "cancelled"
    elif judging.runner == "server" and judging.restarts < MAX_RESTARTS:
        judging.status, judging.restarts = "queued", judging.restarts + 1
    else:
        judging.status, judging.reason = "interrupted", "Its process ended before it did."
