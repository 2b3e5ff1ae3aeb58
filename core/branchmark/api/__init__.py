"""The REST API. The server mounts it at /api, behind its guard."""

import warnings
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic.warnings import UnsupportedFieldAttributeWarning

from branchmark.api import (
    actions,
    analysis,
    artifacts,
    diagnostics,
    plans,
    preferences,
    registry,
    runs,
    testsets,
    tracking,
    workspaces,
)
from branchmark.errors import BadInput, BranchmarkError, Conflict, Forbidden, NotFound, StorageError, explain_problems

# FastAPI silences this for its own body fields, but ours are built later, on first use.
warnings.filterwarnings("ignore", "The 'alias' attribute", UnsupportedFieldAttributeWarning)

_STATUSES = ((NotFound, 404), (Conflict, 409), (BadInput, 422), (Forbidden, 403), (StorageError, 503))


def create_api() -> FastAPI:
    api = FastAPI(
        title="Branchmark",
        version=version("branchmark"),
        description='Send the key of a link as "Authorization: Bearer KEY". An error is `{"detail": TEXT}`.',
        docs_url=None,  # both viewers load from a CDN
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={BranchmarkError: _refusal, RequestValidationError: _invalid},
    )
    about_runs = (runs, testsets, analysis, preferences, diagnostics, tracking, artifacts)
    for module in (workspaces, *about_runs, plans, registry, actions):
        api.include_router(module.router)
    return api


async def _refusal(request: Request, error: BranchmarkError) -> JSONResponse:
    status = next((status for kind, status in _STATUSES if isinstance(error, kind)), 502)  # such as MLflow's failure
    return JSONResponse({"detail": str(error)}, status)


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own reply repeats the input, which may hold a secret."""
    return JSONResponse({"detail": explain_problems(error.errors())}, 422)
