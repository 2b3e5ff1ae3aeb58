"""Storing endpoints, metrics and behaviors from a script. Each replaces the one of its name."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, Unpack

from branchmark.actions import behaviors, endpoints, metrics
from branchmark.actions.endpoints import EndpointInfo
from branchmark.connection import Where, connect
from branchmark.errors import BadInput, validating
from branchmark.model.endpoint import EndpointConfig
from branchmark.model.metric import MetricDef
from branchmark.store.named import folded
from branchmark.store.tables.metrics import Behavior, StoredMetric

DEFAULT_PROJECT = "Default"

Stored = TypeVar("Stored", EndpointInfo, StoredMetric, Behavior)


def save_endpoint(
    name: str,
    config: str | Mapping[str, Any],
    *,
    project: str | None = None,
    secret: str | None = None,
    secret_headers: str | None = None,
    **where: Unpack[Where],
) -> EndpointInfo:
    """`config` is an OpenAI-compatible URL or a configuration. Its `api_key_env` is read now, and gives the secret.

    A secret is stored encrypted and never returned. Without one the stored secret stays, and "" removes it.
    """
    fields = {"url": config} if isinstance(config, str) else dict(config)
    with validating("The endpoint"):
        variable = EndpointConfig.model_validate(fields).api_key_env
    if variable and secret is not None:
        raise BadInput("Give the key as `secret` or by `api_key_env`, not both.")
    if variable and not (secret := os.environ.get(variable)):
        raise BadInput(f"The environment variable {variable} is not set.")
    connection = connect(**where, create=True)
    old = _named(name, connection.call(endpoints.list_endpoints))
    return connection.call(
        endpoints.save_endpoint,
        name,
        project or (old.project if old else DEFAULT_PROJECT),
        EndpointConfig.model_validate(fields | {"api_key_env": None}),
        secret=secret,
        secret_headers=secret_headers,
        ref=old.id if old else None,
    )


def save_metric(
    name: str, definition: Mapping[str, Any], *, description: str | None = None, **where: Unpack[Where]
) -> StoredMetric:
    """`definition` is as in `eval.yaml`: the `kind` with its fields, and perhaps `scope` and `report_only`."""
    with validating(f"Metric {name!r}"):
        checked = MetricDef.model_validate({**definition, "name": name})
    connection = connect(**where, create=True)
    old = _named(name, connection.call(metrics.list_metrics))
    return connection.call(metrics.save_metric, checked, description=description, ref=old.id if old else None)


def save_behavior(
    name: str, metrics: str | Iterable[str] = (), *, description: str | None = None, **where: Unpack[Where]
) -> Behavior:
    """`metrics` names the stored metrics that score its tests by default."""
    connection = connect(**where, create=True)
    old = _named(name, connection.call(behaviors.list_behaviors))
    if description is None:
        description = old.description if old else ""
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    return connection.call(behaviors.save_behavior, name, names, description=description, ref=old.id if old else None)


def _named(name: str, rows: list[Stored]) -> Stored | None:
    return next((row for row in rows if folded(row.name) == folded(name.strip())), None)
