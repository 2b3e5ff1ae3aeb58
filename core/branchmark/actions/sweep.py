"""A sweep: every combination of the values of some settings, launched in one go."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

from branchmark.access.actor import Actor
from branchmark.actions.launch import launch_all
from branchmark.actions.public import public
from branchmark.errors import BadInput, validating
from branchmark.execution.functions import NO_FUNCTIONS, Functions
from branchmark.execution.queueing import with_parent
from branchmark.lineage.settings import canonical
from branchmark.model.base import new_id
from branchmark.model.estimate import Bill, Estimate
from branchmark.model.spec import RunSpec
from branchmark.runs.sweep_names import sweep_names
from branchmark.store.tables.runs import Run, Runner

MAX_VALUES = 50
SWEPT_FIELDS = ("model", "system_prompt", "prompt_template", "endpoint")

Grid = dict[str, list[Any]]


@public()
def grid_specs(actor: Actor, base: RunSpec, grid: Grid) -> list[RunSpec]:
    """One spec for each combination, with an even share of any budget. `preview` tells the calls of each."""
    grid = distinct_grid(grid)
    with actor.read() as session:
        whole, _ = with_parent(session, actor.workspace, base)
        names = sweep_names(session, actor.workspace, whole, grid)
    given, specs = {name: getattr(base, name) for name in base.model_fields_set}, []
    if base.max_cost:
        given["max_cost"] = base.max_cost / len(names)
    for number, (name, values) in enumerate(zip(names, product(*grid.values()), strict=True), 1):
        fields: dict[str, Any] = given | {"parent": whole.parent, "name": name}
        for setting, value in zip(grid, values, strict=True):
            group, _, key = setting.partition(".")
            fields[group] = fields.get(group, {}) | {key: value} if key else value
        with validating(f"{'Value' if len(grid) == 1 else 'Combination'} {number}"):
            specs.append(RunSpec.model_validate(fields))
    return specs


def distinct_grid(grid: Grid) -> Grid:
    """Each value once. It refuses a setting that cannot be swept, and a grid that is empty or too large."""
    if not (isinstance(grid, dict) and all(isinstance(values, list) for values in grid.values())):
        raise BadInput("A grid must give each setting a list, such as `params.temperature: [0, 0.7]`.")
    if not all(isinstance(name, str) for name in grid.get("endpoint", ())):
        raise BadInput("The endpoints of a grid are the names of stored ones.")
    for setting in map(str, grid):
        group, _, key = setting.partition(".")
        if setting not in SWEPT_FIELDS and not (group in ("params", "settings") and key):
            raise BadInput(f"Cannot sweep {setting!r}. Choose {', '.join(SWEPT_FIELDS)}, params.NAME or settings.NAME.")
    grid = {setting: list({canonical(value): value for value in values}.values()) for setting, values in grid.items()}
    _require_size(math.prod(map(len, grid.values())) if grid else 0)
    return grid


def is_race(specs: Sequence[RunSpec]) -> bool:
    return len(specs) > 1 and specs[0].stop_early


@public()
def grid_estimate(
    actor: Actor,
    specs: list[RunSpec],
    *,
    functions: Functions = NO_FUNCTIONS,
    version_id: str | None = None,
    remote: bool = False,
    runnable: bool = True,
) -> Estimate:
    """Of every test of every variant, which is the most that a race takes."""
    from branchmark.actions.costs import estimate

    _require_size(len(specs))
    race = is_race(specs)
    whole = [spec.model_copy(update={"stop_early": False}) for spec in specs] if race else specs
    each = [
        estimate(actor, spec, functions=functions, version_id=version_id, remote=remote, runnable=runnable)
        for spec in whole
    ]
    no_reuse = next((one.no_reuse for one in each if one.no_reuse), None)
    reusing = [one.with_reuse for one in each if one.with_reuse]
    return Estimate(
        **dict(_total(each, together=race)),
        tests=each[0].tests,
        based_on=each[0].based_on,
        max_cost=math.fsum(one.max_cost or 0 for one in each) or None,
        with_reuse=_total(reusing, together=race) if len(reusing) == len(each) else None,
        no_reuse=no_reuse,
    )


def _total(bills: Sequence[Bill], *, together: bool) -> Bill:
    times = [bill.seconds for bill in bills if bill.seconds is not None]
    costs = [bill.cost for bill in bills if bill.cost is not None]
    return Bill(
        calls=sum(bill.calls for bill in bills),
        reused=sum(bill.reused for bill in bills),
        seconds=(max(times) if together else math.fsum(times)) if len(times) == len(bills) else None,
        cost=math.fsum(costs) if len(costs) == len(bills) else None,
    )


@public()
def launch_sweep(
    actor: Actor,
    specs: list[RunSpec],
    *,
    runner: Runner = "server",
    functions: Functions = NO_FUNCTIONS,
    version_id: str | None = None,
) -> list[Run]:
    """All of them, or none. If they stop early, they race."""
    _require_size(len(specs))
    return launch_all(actor, specs, runner, "clone", functions=functions, version_id=version_id, sweep_id=new_id())


def _require_size(values: int) -> None:
    if not 1 <= values <= MAX_VALUES:
        raise BadInput(f"A sweep takes from 1 to {MAX_VALUES} values or combinations, not {values}.")
