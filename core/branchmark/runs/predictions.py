"""Storing and loading a run's predictions. NumPy is imported only where a run has some."""

from typing import TYPE_CHECKING

from sqlalchemy import delete, insert
from sqlmodel import Session, col, select

from branchmark.store.tables.runs import PredictionTable, Run

if TYPE_CHECKING:
    from branchmark.evidence.table import Predictions


def store_predictions(session: Session, run: Run, packed: bytes | None) -> None:
    """In place of those of the run's present revision."""
    own = col(PredictionTable.run_id) == run.id, col(PredictionTable.revision) == run.revision
    session.connection().execute(delete(PredictionTable).where(*own))
    if packed:
        session.connection().execute(
            insert(PredictionTable), {"run_id": run.id, "revision": run.revision, "packed": packed}
        )


def load_predictions(session: Session, run_id: str, revision: int = 1) -> "Predictions | None":
    """Held-out rows included."""
    query = select(PredictionTable.packed).where(PredictionTable.run_id == run_id, PredictionTable.revision == revision)
    if (packed := session.exec(query).first()) is None:
        return None
    from branchmark.evidence.storing import from_bytes

    return from_bytes(packed)
