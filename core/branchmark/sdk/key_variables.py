"""Which environment variable holds each key of a team server's run.

Variable names are neither sent to the server nor taken from it. They stay in this machine's home folder, for a
resume or a child.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from branchmark.endpoints.secret import Secret
from branchmark.errors import BadInput
from branchmark.execution.access import Access, keyless
from branchmark.execution.config import is_file
from branchmark.model.endpoint import EndpointConfig, EndpointRef
from branchmark.model.spec import RunSpec
from branchmark.store.columns import adapter
from branchmark.store.database import home_folder, write_home_file


class KeyVariable(NamedTuple):
    helper: str | None  # None for the run's own endpoint
    destination: int  # the key goes nowhere else
    name: str


def recall(run_id: str | None) -> list[KeyVariable]:
    if not (run_id and is_file(path := remote_file(run_id, "variables.json"))):
        return []
    variables: list[KeyVariable] = adapter(list[KeyVariable]).validate_json(path.read_bytes())
    return variables


def remember(run_id: str, variables: list[KeyVariable]) -> None:
    if variables:
        write_home_file(remote_file(run_id, "variables.json"), adapter(list[KeyVariable]).dump_json(variables))


def named_in(spec: RunSpec) -> list[KeyVariable]:
    """With the parent's, for the endpoints that the spec inherits."""
    given: dict[str | None, str | EndpointConfig] = dict(spec.helpers.items())
    given |= {None: spec.endpoint} if spec.endpoint else {}
    inherited = [each for each in recall(spec.parent) if spec.inherit and each.helper not in given]
    return inherited + [
        KeyVariable(helper, config.destination, config.api_key_env)
        for helper, config in given.items()
        if isinstance(config, EndpointConfig) and config.api_key_env
    ]


def with_keys(endpoints: Mapping[str | None, EndpointRef], variables: list[KeyVariable]) -> dict[str | None, Access]:
    names = {(each.helper, each.destination): each.name for each in variables}
    access = {}
    for helper, ref in endpoints.items():
        name = names.get((helper, ref.config.destination))
        value = os.environ.get(name, "").strip() if name else None
        if name and not value:
            raise BadInput(f"The environment variable {name} is not set. It should hold the key of {ref.name!r}.")
        access[helper] = Access(
            ref.model_copy(update={"config": keyless(ref.config)}), value and Secret.parse(value).text
        )
    return access


def remote_file(run_id: str, suffix: str) -> Path:
    """A file that this machine keeps about a server's run."""
    return home_folder() / "remote" / f"{quote(run_id, safe='', errors='replace')}.{suffix}"
