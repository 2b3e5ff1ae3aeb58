"""Projects and endpoints: listing, saving, deleting, and testing a connection."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, select

from branchmark.access.actor import Actor
from branchmark.access.secrets import seal, unseal
from branchmark.actions.public import public
from branchmark.endpoints.lookup import check_config, check_request, secret_for
from branchmark.endpoints.secret import Secret
from branchmark.endpoints.trial import Trial, try_once
from branchmark.errors import BadInput, validating
from branchmark.formats import count
from branchmark.metrics.resolve import follow_endpoint_rename
from branchmark.model.chat import Request
from branchmark.model.endpoint import REQUEST_NAMES, EndpointConfig, EndpointRef
from branchmark.store.named import all_named, checked_description, find, free_name, lookup, row_to_save
from branchmark.store.tables.endpoints import Endpoint, Project

TRIAL_PROMPT = "Say hello in one short sentence."

GivenConfig = EndpointConfig | Mapping[str, Any]


@dataclass(frozen=True)
class EndpointInfo:
    id: str
    name: str
    project_id: str
    project: str
    config: EndpointConfig
    has_secret: bool
    edits: int


def list_projects(actor: Actor) -> list[Project]:
    with actor.read() as session:
        return all_named(session, Project, actor.workspace)


def save_project(
    actor: Actor, name: str, *, description: str | None = None, ref: str | None = None, seen: int | None = None
) -> Project:
    """Makes a project or, with `ref`, edits that one."""
    with actor.write() as session:
        project, name = row_to_save(session, Project, actor.workspace, name, ref=ref, seen=seen, by=actor.name)
        project.name = name
        session.add(project)
        if description is not None:
            project.description = checked_description(description)
    return project


def delete_project(actor: Actor, ref: str, *, with_endpoints: bool = False) -> None:
    with actor.write() as session:
        project = find(session, Project, actor.workspace, ref)
        held = session.exec(select(Endpoint.id).where(Endpoint.project_id == project.id)).all()
        if held and not with_endpoints:
            raise BadInput(f"{project.name!r} still has {count(len(held), 'endpoint')}. Move or delete those first.")
        session.delete(project)


@public()
def list_endpoints(actor: Actor) -> list[EndpointInfo]:
    with actor.read() as session:
        projects = {row.id: row for row in all_named(session, Project, actor.workspace)}
        return [_info(row, projects[row.project_id]) for row in all_named(session, Endpoint, actor.workspace)]


@public()
def save_endpoint(
    actor: Actor,
    name: str,
    project: str,
    config: GivenConfig,
    *,
    secret: str | None = None,
    secret_headers: str | None = None,
    ref: str | None = None,
    seen: int | None = None,
) -> EndpointInfo:
    """Makes an endpoint or, with `ref`, edits that one. A project of a new name is made with it.

    For `secret` and `secret_headers` (lines of `Name: value`), None keeps what is stored and "" removes it.
    """
    config = _checked(actor, config)
    with actor.write() as session:
        endpoint, name = row_to_save(session, Endpoint, actor.workspace, name, ref=ref, seen=seen, by=actor.name)
        owner = lookup(session, Project, actor.workspace, project.strip()) or _new_project(session, actor, project)
        text = _secret_text(actor, endpoint, config, secret, secret_headers)
        if name != endpoint.name:
            follow_endpoint_rename(session, actor.workspace, endpoint.name, name)
        endpoint.name, endpoint.project_id, endpoint.config = name, owner.id, config
        endpoint.secret = seal(actor.db.home, text, config.destination) if text else None
        session.add(endpoint)
    return _info(endpoint, owner)


@public()
def delete_endpoint(actor: Actor, ref: str) -> None:
    """Past runs keep their snapshots of it."""
    with actor.write() as session:
        session.delete(find(session, Endpoint, actor.workspace, ref))


def test_connection(
    actor: Actor,
    config: GivenConfig | None = None,
    *,
    ref: str | None = None,
    secret: str | None = None,
    secret_headers: str | None = None,
    prompt: str = TRIAL_PROMPT,
    stream: bool = False,
) -> Trial:
    """Calls a stored endpoint, a configuration, or a stored endpoint with unsaved changes. Stores nothing."""
    actor.require_editor()
    with actor.read() as session:
        endpoint = find(session, Endpoint, actor.workspace, ref) if ref else None
        if config is None and endpoint is None:
            raise BadInput("Name an endpoint to test, or give its configuration.")
        checked = endpoint.config if config is None and endpoint else _checked(actor, config or {})
        text: str | None = _secret_text(actor, endpoint, checked, secret, secret_headers)
        name = endpoint.name if endpoint else checked.host
        text = text or secret_for(session, actor.db, EndpointRef(name=name, config=checked), local=actor.local)
    check_request(checked, Request([], stream=stream))
    variables = _AnyVariable(prompt, checked.names - REQUEST_NAMES - {"vars"})
    with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
        return thread.submit(asyncio.run, try_once(checked, text, prompt, stream=stream, variables=variables)).result()


class _AnyVariable(dict[str, Any]):
    """A trial has no test, so the prompt stands in for each variable."""

    def __init__(self, prompt: str, names: frozenset[str]) -> None:
        super().__init__(dict.fromkeys(names, prompt))
        self._prompt = prompt

    def __missing__(self, name: str) -> str:
        return self._prompt


def _checked(actor: Actor, given: GivenConfig) -> EndpointConfig:
    actor.require_editor()
    with validating("The endpoint"):
        config = EndpointConfig.model_validate(given)
    if config.api_key_env and not actor.local:
        raise BadInput("Only the command line and the Python API can take a key from an environment variable.")
    check_config(config)
    return config


def _secret_text(
    actor: Actor, endpoint: Endpoint | None, config: EndpointConfig, key: str | None, headers: str | None
) -> str:
    given = Secret.parse(f"{(key or '').strip()}\n{headers or ''}")
    if endpoint is None or endpoint.secret is None or (key is not None and headers is not None):
        return given.text
    try:
        stored = Secret.parse(unseal(actor.db.home, endpoint.secret, endpoint.config.destination))
    except BadInput:  # the key that encrypted it is lost, and entering it again is the cure
        if key is None:
            raise
        stored = Secret()
    kept = Secret(stored.key if key is None else "", stored.headers if headers is None else {})
    if kept.text and config.destination != endpoint.config.destination:
        what = "key" if kept.key else "secret headers"
        raise BadInput(
            f"A stored secret goes only where it was entered for, and the address, token URL, proxy or certificates "
            f"have changed. Enter the {what} again, or remove the stored secrets."
        )
    return Secret(given.key or kept.key, given.headers or kept.headers).text


def _new_project(session: Session, actor: Actor, name: str) -> Project:
    name = free_name(session, Project, actor.workspace, name)
    project = Project(workspace_id=actor.workspace, name=name, edited_by=actor.name)
    session.add(project)
    session.flush()
    return project


def _info(row: Endpoint, project: Project) -> EndpointInfo:
    return EndpointInfo(row.id, row.name, project.id, project.name, row.config, row.secret is not None, row.edits)
