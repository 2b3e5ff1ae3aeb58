"""Shared links: making and revoking them, and finding out whom a key belongs to."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlmodel import col, select

from branchmark.access.actor import Actor, Role
from branchmark.access.keys import OWNER, key_hash, new_key, owner_key
from branchmark.actions.public import public
from branchmark.actions.workspaces import DEFAULT_WORKSPACE, user_name
from branchmark.errors import Conflict, NotFound, validating
from branchmark.model.base import now
from branchmark.store.columns import adapter
from branchmark.store.database import Database
from branchmark.store.named import checked_name, folded
from branchmark.store.tables.access import Link

_ACTIVE = col(Link.revoked_at).is_(None)


@dataclass(frozen=True)
class NewLink:
    link: Link
    key: str = field(repr=False)  # known only now: the database keeps its hash


@public()
def create_link(actor: Actor, name: str, role: Role) -> NewLink:
    """The name is what runs, reviews and registry changes will say made them."""
    name = checked_name(name, "The link's name")
    with validating("The link's role"):
        adapter(Role).validate_python(role)
    if folded(name) in (folded(user_name()), OWNER):
        raise Conflict(f"{name!r} stands for the owner of this server. Choose another name.")
    key = new_key()
    with actor.write() as session:
        if folded(name) in {folded(link.name) for link in session.exec(select(Link).where(_ACTIVE))}:
            raise Conflict(f"There is a link named {name!r} already. Choose another name, or revoke that link first.")
        link = Link(name=name, role=role, key_hash=key_hash(key), created_by=actor.name)
        session.add(link)
    return NewLink(link, key)


@public()
def list_links(actor: Actor) -> list[Link]:
    """Newest first, revoked ones too."""
    actor.require_editor()
    with actor.read() as session:
        return list(session.exec(select(Link).order_by(col(Link.created_at).desc())))


@public()
def revoke_link(actor: Actor, ref: str, *, alone: bool = False) -> Link:
    """Unless `alone`, also the links that were made with it: its holder has seen their keys."""
    with actor.write() as session:
        every = session.exec(select(Link)).all()
        active = (link for link in every if link.revoked_at is None)
        link = next((link for link in active if link.id == ref or folded(link.name) == folded(ref)), None)
        if link is None:
            raise NotFound(f"There is no active link {ref!r}.")
        for revoked in [link, *([] if alone else made_with(link, every))]:
            revoked.revoked_at, revoked.revoked_by = now(), actor.name
    return link


def made_with(link: Link, every: Sequence[Link]) -> list[Link]:
    """The active links that its holder made, that their holders made, and so on. A name may have been used before."""
    makers = [link]
    for other in sorted(every, key=lambda other: other.created_at):
        if any(
            maker.name == other.created_by and maker.created_at < other.created_at <= (maker.revoked_at or now())
            for maker in makers
        ):
            makers.append(other)
    return [made for made in makers[1:] if made.revoked_at is None]


def link_of_key(db: Database, key: str) -> str | None:
    """The id of the active link with this key, or OWNER."""
    digest = key_hash(key)
    if hmac.compare_digest(digest, key_hash(owner_key(db.home))):
        return OWNER
    with db.read() as session:
        return session.exec(select(Link.id).where(_ACTIVE, Link.key_hash == digest)).first()


def link_actor(db: Database, link_id: str) -> Actor | None:
    """Whoever came by this link, or None once it is revoked. Over HTTP not even the owner is `local`."""
    if link_id == OWNER:
        return Actor(db, DEFAULT_WORKSPACE, user_name(), "editor")
    with db.read() as session:
        link = session.get(Link, link_id)
    return Actor(db, DEFAULT_WORKSPACE, link.name, link.role) if link and link.revoked_at is None else None
