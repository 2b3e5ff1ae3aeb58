"""Resolving a run spec's endpoint and its secret, and checking that it can send what the run asks for."""

import os
import ssl
from collections.abc import Mapping
from typing import Any

from sqlmodel import Session

from branchmark.access.secrets import unseal
from branchmark.endpoints.presets import preset_for
from branchmark.endpoints.presets.base import Preset
from branchmark.endpoints.secret import Secret
from branchmark.endpoints.templates import body_templates
from branchmark.errors import BadInput, NotFound
from branchmark.model.address import origin, secret_fields
from branchmark.model.chat import Request
from branchmark.model.endpoint import ACCESS_FIELDS, REQUEST_NAMES, EndpointConfig, EndpointRef
from branchmark.store.database import Database
from branchmark.store.named import find, lookup
from branchmark.store.tables.endpoints import Endpoint, Project


def endpoint_ref(
    session: Session, workspace: str, ref: str | EndpointConfig, *, name: str | None = None
) -> EndpointRef:
    if isinstance(ref, EndpointConfig):
        check_config(ref)
        return EndpointRef(name=name or ref.host, config=ref)
    endpoint = find(session, Endpoint, workspace, ref)
    project = session.get_one(Project, endpoint.project_id)
    return EndpointRef(id=endpoint.id, name=endpoint.name, project=project.name, config=endpoint.config)


def judge_ref(session: Session, workspace: str, name: str) -> EndpointRef:
    try:
        return endpoint_ref(session, workspace, name)
    except NotFound as error:
        raise NotFound(
            f"A judge metric needs a model to ask. {error} Add an endpoint of that name on the Endpoints page, or "
            "under `helpers` in eval.yaml. Or give the metric another judge endpoint (--metric correctness:ENDPOINT)."
        ) from None


def stored_endpoint(session: Session, workspace: str, ref: EndpointRef) -> Endpoint | None:
    """The stored endpoint that a snapshot refers to or, if it was deleted, a newer one with the same name."""
    if ref.id is None:
        return None
    return session.get(Endpoint, ref.id) or lookup(session, Endpoint, workspace, ref.name)


def with_current_access(session: Session, ref: EndpointRef, workspace: str) -> EndpointRef:
    """A snapshot's endpoint with its current limits, timeout, prices and access settings, so a resume uses fixes."""
    endpoint = stored_endpoint(session, workspace, ref)
    moved = endpoint is not None and origin(endpoint.config.url) != origin(ref.config.url)
    if ref.id and not ref.config.api_key_env and (endpoint is None or (moved and endpoint.id != ref.id)):
        instead = "The one that has its name now is at another address, so use Re-run."
        raise BadInput(
            f"The endpoint {ref.name!r} was deleted, and any key with it. "
            + (instead if moved else "Add it again under that name and resume, or run these tests on another.")
        )
    if endpoint is None or moved:
        return ref
    access = {name: getattr(endpoint.config, name) for name in ACCESS_FIELDS}
    return ref.model_copy(update={"id": endpoint.id, "config": ref.config.model_copy(update=access)})


def secret_for(session: Session, db: Database, ref: EndpointRef, *, local: bool) -> str | None:
    variable = ref.config.api_key_env
    if variable and local and (value := os.environ.get(variable, "").strip()):
        return Secret.parse(value).text
    endpoint = session.get(Endpoint, ref.id) if ref.id else None
    if endpoint and endpoint.secret:
        secret = unseal(db.home, endpoint.secret, ref.config.destination)
        if secret is None:
            raise BadInput(
                f"The key of {ref.name!r} is now for another address, proxy or certificate than this run used, "
                "and is sent nowhere else. Use Re-run, which takes the endpoint as it is today."
            )
        return secret
    if variable and local:
        raise BadInput(f"The environment variable {variable} is not set. It should hold the key of {ref.name!r}.")
    if variable:
        raise BadInput(
            f"{ref.name!r} takes its key from the environment variable {variable}, which only the command line and "
            "the Python API may read. Run it from there, or choose an endpoint with a stored key."
        )
    return None


def check_config(config: EndpointConfig) -> Preset:
    if config.ca_certificates:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=config.ca_certificates)
        except (ssl.SSLError, TypeError):
            raise BadInput("The certificates cannot be read. Paste the PEM text whole, and nothing else.") from None
    return preset_for(config)


def body_variables(config: EndpointConfig) -> set[str]:
    """The variables that a test must have for the body template to be filled in."""
    return {name for template in body_templates(config.body) for name in template.variables} - REQUEST_NAMES


def refuse_secrets(params: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    for what, given in (("parameter", params), ("recorded setting", settings)):
        for name in secret_fields(dict(given)):
            raise BadInput(
                f"The {what} {name!r} looks like a secret, which everyone could read in the run. "
                "Give it as the endpoint's key instead: auth 'body' sends that in a field of the request."
            )


def check_request(config: EndpointConfig, request: Request, *, multi_turn: bool = False) -> None:
    """Refuses a setting that the endpoint cannot send, as the tree would show a change that never took effect."""
    preset, model = check_config(config), request.model
    if preset.needs_model and not (model or config.model):
        raise BadInput(f"{preset.label} needs a model. Name one in the run or in the endpoint.")
    given = {"model": model != config.model and model, "system_prompt": request.system_prompt, "tools": request.tools}
    for name, value in (given | {"stream": request.stream}).items():
        if value and not preset.can_send(name):
            what = "Stream setting" if name == "stream" else name.replace("_", " ")
            raise BadInput(
                f"This endpoint's body template has no {{{{ {name} }}}}, so the run's {what} would not be sent. "
                "Add it to the template, or note the change as a recorded setting."
            )
    preset.check_params(request.params)
    if multi_turn and not config.carries_history and "conversation_id" not in config.names:
        raise BadInput(
            "This endpoint cannot hold a conversation. "
            "Its body template needs {{ messages }}, {{ history }} or {{ conversation_id }}."
        )
