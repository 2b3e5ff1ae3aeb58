"""The route through which a remote connection calls any public action.

The request's first line holds the arguments as JSON, and the file that the action reads follows it. Likewise the
response's first line holds the result, and the file that the action wrote follows it.
"""

import pkgutil
from importlib import import_module
from importlib.metadata import version
from itertools import chain
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Request, Response

from branchmark import actions
from branchmark.access.actor import Actor
from branchmark.actions import sessions
from branchmark.actions.public import OUTPUT, PUBLIC, PublicAction
from branchmark.actions.workspaces import enter_workspace
from branchmark.api.common import CHUNK, FileBody, file_response
from branchmark.errors import BadInput, NotFound

RELEASE = version("branchmark")
MODULES = {module.name for module in pkgutil.iter_modules(actions.__path__)}

router = APIRouter(include_in_schema=False)


def find_action(name: str) -> PublicAction:
    if (module := name.partition(".")[0]) in MODULES:
        import_module(f"{actions.__name__}.{module}")
    if name not in PUBLIC:
        raise NotFound(f"This server, of release {RELEASE}, has no action {name!r}.")
    return PUBLIC[name]


def _checked(request: Request, workspace_id: str, name: str) -> tuple[PublicAction, Actor]:
    """Refuses what it can before the body is read. The headers can only narrow what the key allows."""
    release = request.headers.get("Branchmark-Release", RELEASE)
    if release.split(".")[:2] != RELEASE.split(".")[:2]:
        raise BadInput(f"The server runs Branchmark {RELEASE}, and this is {release}. Install the server's release.")
    action, actor = find_action(name), enter_workspace(request.state.actor, workspace_id)
    if agent := request.headers.get("Branchmark-Agent"):
        actor = sessions.as_agent(actor, unquote(agent))
    if token := request.headers.get("Branchmark-Step"):
        actor = sessions.in_step(actor, unquote(token))
    if action.input_file:
        actor.require_editor()
    return action, actor


@router.post("/workspaces/{workspace_id}/actions/{name}")
def call_action(checked: Annotated[tuple[PublicAction, Actor], Depends(_checked)], body: FileBody) -> Response:
    action, actor = checked
    arguments = action.read_arguments(body.readline())
    with SpooledTemporaryFile(CHUNK) as file, SpooledTemporaryFile(CHUNK) as out:
        if action.input_file:
            copyfileobj(body, file)  # so that the action finds its file at position 0
            file.seek(0)
            arguments[action.input_file] = file
        if OUTPUT in action.signature.parameters:
            arguments[OUTPUT] = out
        result = action.result.dump_json(action.function(actor, **arguments), exclude_defaults=True)
        if not out.tell():
            return Response(result, media_type="application/json")
        out.seek(0)
        return file_response(lambda answer: answer.writelines(chain([result, b"\n"], out)))
