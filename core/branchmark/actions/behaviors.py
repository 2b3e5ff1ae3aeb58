"""Listing, saving and deleting behaviors."""

from collections import defaultdict
from dataclasses import replace

from sqlmodel import Session, col, select

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.store.named import all_named, checked_description, find, folded, row_to_save
from branchmark.store.tables.metrics import Behavior, StoredMetric
from branchmark.store.tables.testsets import TestSet, Version
from branchmark.testsets.versions import add_version, iter_tests


@public()
def list_behaviors(actor: Actor) -> list[Behavior]:
    with actor.read() as session:
        return all_named(session, Behavior, actor.workspace)


def behavior_tests(actor: Actor) -> dict[str, dict[str, int]]:
    """For each behavior's name, how many tests of each test set name it."""
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    with actor.read() as session:
        for test_set, version in _current_versions(session, actor.workspace):
            for behavior, tests in version.behaviors.items():
                counts[behavior][test_set.name] = tests
    return counts


@public()
def save_behavior(
    actor: Actor,
    name: str,
    metrics: list[str],
    *,
    description: str = "",
    ref: str | None = None,
    seen: int | None = None,
) -> Behavior:
    """Creates a behavior, or with `ref` changes one. `metrics` are its defaults, by id or name."""
    with actor.write() as session:
        row, name = row_to_save(session, Behavior, actor.workspace, name, ref=ref, seen=seen, by=actor.name)
        metric_ids = [find(session, StoredMetric, actor.workspace, metric).id for metric in metrics]
        before, row.name = row.name, name
        row.description, row.metric_ids = checked_description(description), list(dict.fromkeys(metric_ids))
        session.add(row)
        if name != before:
            _remember_name(session, row, before)
            _rename_in_tests(session, actor, before, name)
    return row


@public()
def delete_behavior(actor: Actor, ref: str) -> None:
    """Tests keep it as their label, but get no default metrics from it."""
    with actor.write() as session:
        session.delete(find(session, Behavior, actor.workspace, ref))


def _remember_name(session: Session, renamed: Behavior, before: str) -> None:
    """So that importing the old name does not recreate it. A former name maps to the behavior that had it last."""
    for behavior in all_named(session, Behavior, renamed.workspace_id):
        others = [name for name in behavior.former_names if folded(name) != folded(before)]
        behavior.former_names = [*others, before] if behavior.id == renamed.id else others


def _rename_in_tests(session: Session, actor: Actor, before: str, after: str) -> None:
    """A test names its behavior, so each set that has such tests gets a new version."""
    for test_set, version in _current_versions(session, actor.workspace):
        if before in version.behaviors:
            tests = (test for _, test in iter_tests(session, version.id))
            renamed = (replace(test, behavior=after) if test.behavior == before else test for test in tests)
            add_version(session, test_set, renamed, by=actor.name, note=f"Renamed the behavior {before} to {after}")


def _current_versions(session: Session, workspace: str) -> list[tuple[TestSet, Version]]:
    query = select(TestSet, Version).join(Version, col(Version.id) == TestSet.version_id)
    return list(session.exec(query.where(TestSet.workspace_id == workspace).order_by(col(TestSet.name))))
