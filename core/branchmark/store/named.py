"""Finding, naming and editing the named things of a workspace."""

import difflib
import unicodedata
from typing import TypeVar

from sqlmodel import Session, col, or_, select

from branchmark.errors import BadInput, Conflict, NotFound, validating
from branchmark.model.base import Name, is_storable
from branchmark.store.columns import adapter
from branchmark.store.tables.tracking import Registration
from branchmark.store.tables.workspace import Named

MAX_DESCRIPTION = 2000
N = TypeVar("N", bound=Named)


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, or in how their letters are encoded."""
    return unicodedata.normalize("NFKD", name).casefold()


def checked_name(name: str, what: str) -> str:
    with validating(what):
        return str(adapter(Name).validate_python(name))


def checked_description(text: str) -> str:
    if len(text) > MAX_DESCRIPTION:
        raise BadInput(f"A description holds at most {MAX_DESCRIPTION:,} characters.")
    return text.strip()


def all_named(session: Session, table: type[N], workspace: str) -> list[N]:
    rows = session.exec(select(table).where(table.workspace_id == workspace))
    return sorted(rows, key=lambda row: row.name.casefold())


def lookup(session: Session, table: type[N], workspace: str, ref: str) -> N | None:
    """By id, or by name in any letter case. If two stored names differ only in case, the exact match wins."""
    if not is_storable(ref):
        return None
    query = select(table).where(table.workspace_id == workspace, or_(table.id == ref, table.name == ref))
    if row := session.exec(query.order_by(col(table.id) != ref)).first():
        return row
    names = select(table.id, table.name).where(table.workspace_id == workspace).order_by(col(table.created_at))
    return next((session.get(table, id) for id, name in session.exec(names).all() if folded(name) == folded(ref)), None)


def find(session: Session, table: type[N], workspace: str, ref: str) -> N:
    if row := lookup(session, table, workspace, ref):
        return row
    names = [row.name for row in all_named(session, table, workspace)]
    close = difflib.get_close_matches(ref, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise NotFound(f"Workspace {workspace!r} has no {_noun(table)} {ref!r}.{hint}")


def stored_model_name(session: Session, workspace: str, given: str) -> str:
    """The registry's spelling of the name, or else the given one. An exact match wins over one in another case."""
    names = session.exec(select(Registration.model).where(Registration.workspace_id == workspace).distinct()).all()
    alike = [name for name in names if name.casefold() == given.casefold()]
    return given if given in alike else min(alike, default=given)


def free_name(session: Session, table: type[N], workspace: str, name: str, *, own_id: str | None = None) -> str:
    """Returns the normalized name. Raises if it is not valid, or another row has it."""
    tidy = checked_name(name, f"The {_noun(table)}'s name")
    other = lookup(session, table, workspace, tidy)
    if other and other.id != own_id:
        raise Conflict(f"The {_noun(table)} {other.name!r} exists already. Choose another name.")
    return tidy


def row_to_save(
    session: Session, table: type[N], workspace: str, name: str, *, ref: str | None, seen: int | None, by: str
) -> tuple[N, str]:
    """The row that `ref` names, with its edit recorded, or else a new one. Also the checked name, to be set."""
    row = find(session, table, workspace, ref) if ref else None
    name = free_name(session, table, workspace, name, own_id=row.id if row else None)
    if row:
        record_edit(row, seen=seen, by=by)
    return row or table(workspace_id=workspace, name=name, edited_by=by), name


def record_edit(row: Named, *, seen: int | None, by: str) -> None:
    """Optimistic locking: `seen` is the row's `edits` when the user began editing. None skips the check."""
    if seen is not None and seen != row.edits:
        raise Conflict(
            f"{row.edited_by or 'Someone'} changed {row.name!r} while you were editing it. "
            "Reload to see their change, then make yours again."
        )
    row.edits += 1
    row.edited_by = by


def _noun(table: type[Named]) -> str:
    return str(table.__tablename__).replace("_", " ")
