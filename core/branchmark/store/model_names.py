"""A registered model has one name, in any letter case."""

from sqlmodel import Session, select

from branchmark.store.tables.tracking import Registration


def stored_model_name(session: Session, workspace: str, given: str) -> str:
    """As the registry spells it, or else as given. Where it holds twins, each still answers to its own spelling."""
    names = session.exec(select(Registration.model).where(Registration.workspace_id == workspace).distinct()).all()
    alike = [name for name in names if name.casefold() == given.casefold()]
    return given if given in alike else min(alike, default=given)
