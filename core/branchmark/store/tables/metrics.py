"""Stored metrics and behaviors."""

from sqlalchemy import UniqueConstraint

from branchmark.model.metric import MetricDef
from branchmark.store.columns import Json, typed
from branchmark.store.tables.workspace import Named


class StoredMetric(Named, table=True):
    __tablename__ = "metric"
    __table_args__ = (UniqueConstraint("workspace_id", "name"),)

    definition: MetricDef = typed(Json(MetricDef))


class Behavior(Named, table=True):
    __table_args__ = (UniqueConstraint("workspace_id", "name"),)

    metric_ids: list[str] = typed(Json(list[str]), default_factory=list)
    former_names: list[str] = typed(Json(list[str]), default_factory=list)  # imported files may still use them
