"""The endpoints that a run calls, and their keys. Each helper goes by its name, and the run's own endpoint by None."""

from typing import NamedTuple

from sqlmodel import Session

from branchmark.endpoints.lookup import secret_for, stored_endpoint, with_current_access
from branchmark.errors import BadInput
from branchmark.metrics.resolve import helper_names
from branchmark.model.endpoint import EndpointConfig, EndpointRef
from branchmark.model.spec import RunSpec, Snapshot
from branchmark.store.database import Database
from branchmark.store.tables.testsets import Version


class Access(NamedTuple):
    endpoint: EndpointRef
    secret: str | None


def endpoints_called(snapshot: Snapshot) -> dict[str | None, EndpointRef]:
    """A re-score calls only its judges."""
    called: dict[str | None, EndpointRef] = dict(snapshot.helpers.items())
    if not snapshot.rescored:
        return called | ({None: snapshot.endpoint} if snapshot.endpoint else {})
    if (user := snapshot.simulated_user) and user.endpoint not in helper_names(snapshot.metrics.definitions):
        called.pop(user.endpoint, None)
    return called


def access_to(session: Session, db: Database, snapshot: Snapshot, *, local: bool) -> dict[str | None, Access]:
    """It refuses what this process could not call. Keys, limits and timeouts are today's, to help a resume."""
    workspace = session.get_one(Version, snapshot.test_set.version_id).workspace_id
    today = {name: with_current_access(session, ref, workspace) for name, ref in endpoints_called(snapshot).items()}
    return {name: Access(ref, secret_for(session, db, ref, local=local)) for name, ref in today.items()}


def remote_endpoints(session: Session, workspace: str, snapshot: Snapshot) -> dict[str | None, EndpointRef]:
    """As `access_to`, for a process on another machine, which brings its own keys."""
    today = {name: with_current_access(session, ref, workspace) for name, ref in endpoints_called(snapshot).items()}
    for name, ref in today.items():
        if (stored := stored_endpoint(session, workspace, ref)) and stored.secret:
            raise BadInput(
                f"The key of {ref.name!r} never leaves the server. Add --queue to let the server call it. To call it "
                f"from here, give its `url` and `api_key_env` under `{'helpers' if name else 'endpoint'}` in eval.yaml."
            )
    return today


def keyless(config: EndpointConfig) -> EndpointConfig:
    """One machine must not choose which of its environment variables another sends."""
    return config.model_copy(update={"api_key_env": None})


def keyless_spec(spec: RunSpec) -> RunSpec:
    changes: dict[str, object] = {}
    if isinstance(spec.endpoint, EndpointConfig):
        changes["endpoint"] = keyless(spec.endpoint)
    if spec.helpers:
        changes["helpers"] = {name: keyless(config) for name, config in spec.helpers.items()}
    return spec.model_copy(update=changes)
