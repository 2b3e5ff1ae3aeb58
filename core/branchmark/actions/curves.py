"""Logging and reading a tracked run's curves."""

from collections.abc import Sequence

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.errors import BadInput, NotFound
from branchmark.formats import shorten
from branchmark.model.artifacts import Curves, Points
from branchmark.runs import artifacts
from branchmark.runs.curves import Extent, extents, load_curve, store_curves
from branchmark.store.tables.artifacts import DRAFT


@public()
def log_curves(actor: Actor, ref: str, curves: Curves, *, restarted: Sequence[str] = (), draft: bool = False) -> None:
    """Adds points. A `restarted` curve first loses those from its earliest new step on."""
    with actor.write() as session:
        run = artifacts.to_write(session, actor, ref)
        store_curves(session, run.id, DRAFT if draft else run.revision, curves, set(restarted))


@public()
def begin_draft(actor: Actor, ref: str) -> bool:
    """Whether a script must log its curves and files as a draft: the run keeps an earlier result until the new one."""
    with actor.write() as session:
        run = artifacts.to_write(session, actor, ref)
        artifacts.drop_draft(session, run)
        return run.status == "succeeded"


@public()
def keep_draft(actor: Actor, ref: str) -> None:
    """Call it once the script's result is logged."""
    with actor.write() as session:
        artifacts.keep_draft(session, artifacts.to_write(session, actor, ref))


@public()
def list_curves(actor: Actor, ref: str, *, revision: int | None = None) -> dict[str, Extent]:
    with actor.read() as session:
        return extents(session, *artifacts.to_read(session, actor, ref, revision))


@public()
def get_curves(
    actor: Actor, ref: str, names: Sequence[str] = (), *, most: int | None = None, revision: int | None = None
) -> dict[str, Points]:
    """By default all of them, whole. `most` thins each to so many points."""
    from branchmark.analysis.thinning import FEWEST, thinned  # a training script does not wait for NumPy

    if most is not None and most < FEWEST:
        raise BadInput(f"A curve can be thinned to {FEWEST} points, and no fewer.")
    with actor.read() as session:
        where = artifacts.to_read(session, actor, ref, revision)
        known = extents(session, *where)
        if missing := [name for name in names if name not in known]:
            raise NotFound(f"The run has no curve {missing[0]!r}. It has: {shorten(', '.join(known), 400) or 'none'}.")
        return {name: thinned(*load_curve(session, *where, name), most) for name in names or known}
