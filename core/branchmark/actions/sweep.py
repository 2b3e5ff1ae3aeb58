"""A sweep: several values of one setting, launched as children of one run."""

from collections.abc import Sequence
from typing import Any

from branchmark.access.actor import Actor
from branchmark.actions.launch import launch_all
from branchmark.actions.public import public
from branchmark.errors import BadInput, validating
from branchmark.lineage.settings import canonical
from branchmark.model.base import new_id
from branchmark.model.spec import RunSpec
from branchmark.runs.find import find_evaluation
from branchmark.runs.sweep_names import sweep_names
from branchmark.store.tables.runs import Run, Runner

MAX_VALUES = 50
SWEPT_FIELDS = ("model", "system_prompt", "prompt_template", "endpoint")


@public()
def sweep_specs(actor: Actor, ref: str, setting: str, values: Sequence[Any]) -> list[RunSpec]:
    """One spec for each value. `preview` tells the calls of each."""
    group, _, key = setting.partition(".")
    if setting not in SWEPT_FIELDS and not (group in ("params", "settings") and key):
        raise BadInput(f"Cannot sweep {setting!r}. Choose {', '.join(SWEPT_FIELDS)}, params.NAME or settings.NAME.")
    distinct = list({canonical(value): value for value in values}.values())
    _require_size(len(distinct))
    with actor.read() as session:
        parent = find_evaluation(session, actor.workspace, ref)
        names = sweep_names(session, parent, setting, distinct)
    specs = []
    for number, (name, value) in enumerate(zip(names, distinct, strict=True), 1):
        with validating(f"Value {number}"):
            specs.append(
                RunSpec.model_validate({"parent": parent.id, "name": name, group: {key: value} if key else value})
            )
    return specs


@public()
def launch_sweep(actor: Actor, specs: list[RunSpec], *, runner: Runner = "server") -> list[Run]:
    """All of them, or none."""
    _require_size(len(specs))
    return launch_all(actor, specs, runner, "clone", sweep_id=new_id())


def _require_size(values: int) -> None:
    if not 1 <= values <= MAX_VALUES:
        raise BadInput(f"A sweep takes from 1 to {MAX_VALUES} values, not {values}.")
