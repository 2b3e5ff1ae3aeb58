"""A sweep: every combination of the values of some settings, launched in one go."""

import math
from collections.abc import Sequence
from itertools import chain, product
from typing import Any, Unpack

from branchmark.access.actor import Actor
from branchmark.actions.launch import Options, is_race, launch_all
from branchmark.actions.public import public
from branchmark.errors import BadInput, validating
from branchmark.execution.inherit import MERGED
from branchmark.execution.queueing import with_parent
from branchmark.lineage.settings import canonical
from branchmark.model.base import new_id
from branchmark.model.estimate import Bill, Estimate
from branchmark.model.spec import RunSpec
from branchmark.runs.sweep_names import sweep_names
from branchmark.store.tables.runs import Run

MAX_VALUES = 50
SWEPT_FIELDS = ("model", "system_prompt", "prompt_template", "endpoint")
VARIANT_KEYS = ("name", *SWEPT_FIELDS, "params", "settings")

Grid = dict[str, list[Any]]


@public()
def grid_specs(actor: Actor, base: RunSpec, grid: Grid) -> list[RunSpec]:
    """One spec for each combination, with an even share of any budget. `preview` tells the calls of each."""
    grid = distinct_grid(grid)
    with actor.read() as session:
        whole, _ = with_parent(session, actor.workspace, base)
        names = sweep_names(session, actor.workspace, whole, grid, variant_axes(grid))
    given, specs = {name: getattr(base, name) for name in base.model_fields_set}, []
    if base.max_cost:
        given["max_cost"] = base.max_cost / len(names)
    for number, (name, values) in enumerate(zip(names, product(*grid.values()), strict=True), 1):
        fields: dict[str, Any] = given | {"parent": whole.parent, "name": name}
        for setting, value in chain(*map(dict.items, map(settings_in, grid, values))):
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
        raise BadInput("The endpoints of a grid are the names of stored ones. Only a variant can hold a whole one.")
    axis_of: dict[str, str] = {}
    for axis, values in grid.items():
        if not _is_setting(str(axis)):
            _check_variants(axis, values)
        for setting in {setting for value in values for setting in settings_in(axis, value)}:
            if axis_of.setdefault(setting, axis) != axis:
                raise BadInput(f"The grid sets {setting} both in {axis_of[setting]!r} and in {axis!r}. Keep one.")
    grid = {setting: list({canonical(value): value for value in values}.values()) for setting, values in grid.items()}
    _require_size(math.prod(map(len, grid.values())) if grid else 0)
    return grid


def settings_in(axis: str, value: Any) -> dict[str, Any]:
    """What one value of an axis sets. A variant sets several things together, such as an endpoint and its model."""
    if _is_setting(axis):
        return {axis: value}
    merged = {f"{group}.{key}": each for group in MERGED for key, each in value.get(group, {}).items()}
    return {key: each for key, each in value.items() if key in SWEPT_FIELDS} | merged


def variant_axes(grid: Grid) -> Grid:
    return {axis: values for axis, values in grid.items() if not _is_setting(str(axis))}


def without_settings(grid: Grid, fixed: set[str]) -> Grid:
    """Variants lose those settings too, and count once if they differed in nothing else."""
    kept = {axis: values for axis, values in grid.items() if axis not in fixed}
    for axis, variants in variant_axes(kept).items():
        _check_variants(axis, variants)
        if any(fixed & settings_in(axis, each).keys() for each in variants):
            left: dict[object, dict[str, Any]] = {}
            for each in variants:
                own = {key: value for key, value in each.items() if key not in fixed}
                for group in own.keys() & set(MERGED):
                    own[group] = {key: value for key, value in own[group].items() if f"{group}.{key}" not in fixed}
                left.setdefault(canonical(settings_in(axis, own)), own)
            kept[axis] = list(left.values())
            if not any(settings_in(axis, each) for each in kept[axis]):
                del kept[axis]
    return kept


def _is_setting(axis: str) -> bool:
    group, _, key = axis.partition(".")
    return axis in SWEPT_FIELDS or (group in MERGED and bool(key))


def _check_variants(axis: str, variants: list[Any]) -> None:
    if not (isinstance(axis, str) and all(isinstance(each, dict) and "name" in each for each in variants)):
        raise BadInput(
            f"Cannot sweep {axis!r}. Choose {', '.join(SWEPT_FIELDS)}, params.NAME or settings.NAME, or list variants "
            "such as {name: small, model: m1, params: {temperature: 0}}."
        )
    for variant in variants:
        if other := [key for key in variant if key not in VARIANT_KEYS]:
            raise BadInput(f"A variant cannot set {other[0]!r}. Its keys are {', '.join(VARIANT_KEYS)}.")
        with validating(f"A variant of {axis!r}"):
            RunSpec.model_validate(variant)


@public()
def grid_estimate(actor: Actor, specs: list[RunSpec], *, runnable: bool = True, **options: Unpack[Options]) -> Estimate:
    """Of every test of every variant, which is the most that a race takes."""
    from branchmark.actions.costs import estimate

    _require_size(len(specs))
    race = is_race(specs)
    whole = [spec.model_copy(update={"stop_early": False}) for spec in specs] if race else specs
    each = [estimate(actor, spec, runnable=runnable, **options) for spec in whole]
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
def launch_sweep(actor: Actor, specs: list[RunSpec], **options: Unpack[Options]) -> list[Run]:
    """All of them, or none. If they stop early, they race."""
    _require_size(len(specs))
    return launch_all(actor, specs, sweep_id=new_id(), **options)


def _require_size(values: int) -> None:
    if not 1 <= values <= MAX_VALUES:
        raise BadInput(f"A sweep takes from 1 to {MAX_VALUES} values or combinations, not {values}.")
