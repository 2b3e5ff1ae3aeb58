"""Matching a registered model's name in any letter case."""

from sqlmodel import Session, select

from branchmark.store.tables.tracking import Registration


def stored_model_name(session: Session, workspace: str, given: str) -> str:
    """The registry's spelling of the name, or else the given one. An exact match wins over one in another case."""
    names = session.exec(select(Registration.model).where(Registration.workspace_id == workspace).distinct()).all()
    alike = [name for name in names if name.casefold() == given.casefold()]
    return given if given in alike else min(alike, default=given)
