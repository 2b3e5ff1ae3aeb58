"""Failures that are reported to the user as a message, never as a traceback."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

SHOWN_PROBLEMS = 5


class BranchmarkError(Exception):
    """Says what happened, where, and what to do."""


class BadInput(BranchmarkError):
    """What the user gave cannot be used. Nothing was stored."""


class NotFound(BadInput):
    """The user named something that does not exist."""


class Conflict(BadInput):
    """The name is taken, or someone else changed the thing first."""


class MissingInstall(BadInput):
    """The feature needs a library that is not installed."""


class Forbidden(BranchmarkError):
    """The user's role does not allow this."""


class StorageError(BranchmarkError):
    """The database could not be opened, read or written."""


def explain(error: ValidationError) -> str:
    return explain_problems(error.errors(include_url=False, include_input=False))


def explain_problems(found: Sequence[Mapping[str, Any]]) -> str:
    """Names each bad field. Values are left out, as one may be a secret."""
    problems = []
    for problem in found[:SHOWN_PROBLEMS]:
        place = ".".join(map(str, problem["loc"]))
        what = _in_words(problem)
        problems.append(f"{place}: {what}" if place else what)
    return "; ".join(problems)


def _in_words(problem: Mapping[str, Any]) -> str:
    match problem:
        case {"type": "extra_forbidden"}:
            return "unknown key"
        case {"type": "string_too_short", "ctx": {"min_length": 1}}:
            return "it cannot be empty"
        case {"type": "string_too_long", "ctx": {"max_length": most}}:
            return f"it can have at most {most:,} characters"
    return str(problem["msg"]).removeprefix("Value error, ")


@contextmanager
def validating(where: str) -> Iterator[None]:
    """Turns a failed validation inside the block into `BadInput` about `where`."""
    try:
        yield
    except ValidationError as error:
        raise BadInput(f"{where}: {explain(error)}") from None


@contextmanager
def file_errors(what: str, kind: type[BranchmarkError] = StorageError, advice: str = "") -> Iterator[None]:
    """Turns an `OSError` inside the block into a message that says `what` failed, and why."""
    try:
        yield
    except OSError as error:
        raise kind(f"{what}: {error.strerror}. {advice}".strip()) from None
