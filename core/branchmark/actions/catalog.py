"""What a run spec can name in a workspace, so that another machine resolves a spec as this one would."""

from collections import defaultdict

from sqlalchemy import delete
from sqlmodel import col, select

from branchmark.access.actor import Actor
from branchmark.model.base import Value
from branchmark.model.columns import SavedColumns
from branchmark.model.endpoint import EndpointConfig
from branchmark.model.metric import MetricDef
from branchmark.model.test import TestType
from branchmark.store.named import all_named
from branchmark.store.tables.endpoints import Endpoint, Project
from branchmark.store.tables.metrics import Behavior, StoredMetric
from branchmark.store.tables.testsets import TestSet, Version
from branchmark.testsets.versions import add_version

_OF_A_SET = {"name", "type", "metric_ids", "holdout_percent", "columns"}


class CatalogEndpoint(Value):
    name: str
    config: EndpointConfig
    has_secret: bool


class CatalogTestSet(Value):
    name: str
    type: TestType
    metric_ids: list[str]
    holdout_percent: float
    has_held_out: bool = False
    columns: SavedColumns = SavedColumns()
    versions: dict[str, int]
    """The number of the newest version with each digest of tests."""


class Catalog(Value):
    """Endpoints, metrics and test sets by id; behaviors, with the ids of their metrics, by name. No secrets."""

    endpoints: dict[str, CatalogEndpoint]
    metrics: dict[str, MetricDef]
    behaviors: dict[str, list[str]]
    test_sets: dict[str, CatalogTestSet]
    former_behaviors: dict[str, list[str]] = {}
    """The names that each behavior had before."""


def read_catalog(actor: Actor) -> Catalog:
    query = select(Version.test_set_id, Version.digest, Version.number, Version.held_out)
    query = query.where(Version.workspace_id == actor.workspace).order_by(col(Version.number))
    with actor.read() as session:
        versions: dict[str, dict[str, int]] = defaultdict(dict)
        holding_out = set()
        for set_id, digest, number, held_out in session.exec(query):
            versions[set_id][digest] = number
            if held_out:
                holding_out.add(set_id)
        behaviors = all_named(session, Behavior, actor.workspace)
        return Catalog(
            endpoints={
                row.id: CatalogEndpoint(name=row.name, config=row.config, has_secret=row.secret is not None)
                for row in all_named(session, Endpoint, actor.workspace)
            },
            metrics={row.id: row.definition for row in all_named(session, StoredMetric, actor.workspace)},
            behaviors={row.name: row.metric_ids for row in behaviors},
            former_behaviors={row.name: row.former_names for row in behaviors if row.former_names},
            test_sets={
                row.id: CatalogTestSet(
                    versions=versions[row.id],
                    has_held_out=row.id in holding_out,
                    **row.model_dump(include=_OF_A_SET),
                )
                for row in all_named(session, TestSet, actor.workspace)
            },
        )


def mirror_catalog(actor: Actor, catalog: Catalog) -> None:
    """Replaces the workspace's own, so it is only for a mirror. Test sets come without their tests."""
    workspace = actor.workspace
    with actor.write() as session:
        newest = dict(
            session.exec(select(TestSet.id, TestSet.version_id).where(TestSet.workspace_id == workspace)).all()
        )
        for table in (Project, StoredMetric, Behavior, TestSet):
            session.exec(delete(table).where(col(table.workspace_id) == workspace))
        session.add(project := Project(workspace_id=workspace, name="Server"))
        session.flush()
        for id, endpoint in catalog.endpoints.items():
            config = endpoint.config.model_copy(update={"api_key_env": None})  # only the user here may name one
            session.add(
                Endpoint(id=id, workspace_id=workspace, name=endpoint.name, project_id=project.id, config=config)
            )
        for id, definition in catalog.metrics.items():
            session.add(StoredMetric(id=id, workspace_id=workspace, name=definition.name, definition=definition))
        for name, metric_ids in catalog.behaviors.items():
            former = catalog.former_behaviors.get(name, [])
            session.add(Behavior(workspace_id=workspace, name=name, metric_ids=metric_ids, former_names=former))
        for id, entry in catalog.test_sets.items():
            fields = {name: getattr(entry, name) for name in _OF_A_SET}
            session.add(test_set := TestSet(id=id, workspace_id=workspace, version_id=newest.get(id, ""), **fields))
            if not test_set.version_id:
                add_version(session, test_set, [], by=actor.name)


def mirror_number(actor: Actor, catalog: Catalog, version_id: str) -> None:
    """Gives a mirror's version the number that it has, or is about to get, on the server."""
    with actor.write() as session:
        version = session.get_one(Version, version_id)
        entry = catalog.test_sets.get(version.test_set_id)
        numbers = entry.versions if entry else {}
        version.number = numbers.get(version.digest, max(numbers.values(), default=0) + 1)
