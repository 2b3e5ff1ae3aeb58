"""Keeping files with a tracked run."""

from typing import BinaryIO

from sqlmodel import col, delete

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.errors import NotFound
from branchmark.runs import artifacts
from branchmark.runs.attachments import Attached, attached, checked_name, load_file, read_within_limit, store_file
from branchmark.store.tables.artifacts import DRAFT, Attachment


@public()
def attach_file(actor: Actor, ref: str, name: str, file: BinaryIO, *, draft: bool = False) -> Attached:
    """It replaces a file of the same name."""
    actor.require_editor()
    name = checked_name(name)
    content = read_within_limit(file, name)
    with actor.write() as session:
        run = artifacts.to_write(session, actor, ref)
        return store_file(session, run.id, DRAFT if draft else run.revision, name, content)


@public()
def list_files(actor: Actor, ref: str, *, revision: int | None = None) -> list[Attached]:
    with actor.read() as session:
        return attached(session, *artifacts.to_read(session, actor, ref, revision))


@public()
def download_file(actor: Actor, ref: str, name: str, out: BinaryIO, *, revision: int | None = None) -> None:
    with actor.read() as session:
        out.write(load_file(session, *artifacts.to_read(session, actor, ref, revision), name))


@public()
def delete_file(actor: Actor, ref: str, name: str) -> None:
    """From every revision, as it may hold what should never have been shared."""
    with actor.write() as session:
        run = artifacts.to_write(session, actor, ref)
        named = col(Attachment.run_id) == run.id, col(Attachment.name) == checked_name(name)
        if not session.exec(delete(Attachment).where(*named)).rowcount:
            raise NotFound(f"The run has no file {name!r}.")
