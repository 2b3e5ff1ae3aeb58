"""Storing and reading a run's files."""

from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO

from sqlmodel import Session, col, delete, select

from branchmark.errors import BadInput, NotFound, validating
from branchmark.model.artifacts import MAX_FILE_BYTES, MAX_FILES, MAX_TOTAL_BYTES, FileName
from branchmark.model.base import is_storable
from branchmark.store.columns import adapter
from branchmark.store.tables.artifacts import Attachment


@dataclass(frozen=True)
class Attached:
    name: str
    size: int
    """In bytes."""
    created_at: datetime


def checked_name(name: str) -> str:
    with validating("The file's name"):
        return str(adapter(FileName).validate_python(name))


def read_within_limit(file: BinaryIO, name: str) -> bytes:
    if len(content := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise BadInput(f"{name} is over the limit of {MAX_FILE_BYTES // 2**20} MB for a file.")
    return content


def attached(session: Session, run_id: str, revision: int) -> list[Attached]:
    """In order of name. It reads no content."""
    query = select(Attachment.name, Attachment.size, Attachment.created_at)
    rows = session.exec(query.where(Attachment.run_id == run_id, Attachment.revision == revision))
    return [Attached(*row) for row in sorted(rows)]


def load_file(session: Session, run_id: str, revision: int, name: str) -> bytes:
    query = select(Attachment.content).where(Attachment.run_id == run_id, Attachment.revision == revision)
    if not is_storable(name) or (content := session.scalar(query.where(Attachment.name == name))) is None:
        raise NotFound(f"The run has no file {name!r}.")
    return content


def store_file(session: Session, run_id: str, revision: int, name: str, content: bytes) -> Attached:
    """It replaces a file of the same name."""
    sizes = [file.size for file in attached(session, run_id, revision) if file.name != name]
    if len(sizes) >= MAX_FILES or sum(sizes) + len(content) > MAX_TOTAL_BYTES:
        raise BadInput(f"{name} is over a run's limit of {MAX_FILES} files, or {MAX_TOTAL_BYTES // 2**20} MB in all.")
    same = col(Attachment.run_id) == run_id, col(Attachment.revision) == revision, col(Attachment.name) == name
    session.exec(delete(Attachment).where(*same))
    session.add(row := Attachment(run_id=run_id, revision=revision, name=name, size=len(content), content=content))
    session.flush()
    return Attached(name, row.size, row.created_at)
