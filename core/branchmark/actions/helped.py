"""What helped, for one test set or tracked task."""

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.analysis import helped
from branchmark.analysis.helped import Field, Helped, Task
from branchmark.errors import NotFound
from branchmark.lineage.wording import tracked_task


def list_tasks(actor: Actor) -> list[Task]:
    with actor.read() as session:
        return helped.tasks(session, actor.workspace)


@public()
def what_helped(actor: Actor, task: str | None = None) -> Helped:
    """`task` is a test set, a tracked metric, "TYPE · METRIC" or "TYPE · METRIC · TARGET".

    Of several that fit, it is the first of `list_tasks`.
    """
    with actor.read() as session:
        known = helped.tasks(session, actor.workspace)
        if not known:
            raise NotFound(f"Workspace {actor.workspace!r} has no run with a score yet.")
        found = [own for own in known if task in (None, own.name, own.test_set_id)]
        found = found or [
            own for own in known if own.metric and task in (own.metric, tracked_task(own.type, own.metric))
        ]
        if not found:
            raise NotFound(f"No runs are of {task!r}. Choose from {', '.join(repr(own.name) for own in known[:20])}.")
        return helped.what_helped(session, actor.workspace, found[0])


def gains_of(actor: Actor, task: Task) -> Helped:
    """`what_helped` without its fields, for a page that shows one half at a time."""
    with actor.read() as session:
        return helped.what_helped(session, actor.workspace, task, fields=False)


def fields_of(actor: Actor, task: Task) -> list[Field]:
    with actor.read() as session:
        return helped.fields_of(session, actor.workspace, task)
