"""Names that tell a sweep's runs apart, from each other and from earlier runs."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import product
from typing import Any

from sqlmodel import Session

from branchmark.formats import shorten
from branchmark.model.spec import RunSpec
from branchmark.runs.create import free_run_name

WIDTH, LONGEST = 60, 160  # of a value, and of a whole name before its number


def sweep_names(
    session: Session, workspace: str, base: RunSpec, grid: Mapping[str, Sequence[Any]], of_variants: Collection[str]
) -> list[str]:
    """One for each combination, in the order of `itertools.product`. `base` is whole. A variant has a name."""
    parts = [[base.name]] if base.name else []
    for axis, values in grid.items():
        parts.append(
            [str(each["name"]) for each in values] if axis in of_variants else _value_names(base, axis, values)
        )
    stems = [shorten(" · ".join(combination), LONGEST) for combination in product(*parts)]
    times = Counter(stems)
    stems = [f"{stem} (value {number})" if times[stem] > 1 else stem for number, stem in enumerate(stems, 1)]
    return [_unused(session, workspace, stem) for stem in stems]


def _value_names(base: RunSpec, setting: str, values: Sequence[Any]) -> list[str]:
    label = shorten(setting.partition(".")[2] or setting.replace("_", " "), WIDTH)
    if setting in ("system_prompt", "prompt_template"):
        stems = [f"{label} {_what_differs(getattr(base, setting) or '', str(value or ''))}" for value in values]
    else:
        stems = [f"{label} {shorten(str(value), WIDTH)}" for value in values]
    return ["".join(filter(str.isprintable, stem)).strip() for stem in stems]


def _what_differs(before: str, after: str) -> str:
    """The words that a prompt adds to its parent's, or else those that it drops."""
    old, new = before.split(), after.split()
    edits = [edit for edit in SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
    if added := [" ".join(new[start:end]) for *_, start, end in edits if end > start]:
        return f"“{shorten(' … '.join(added), WIDTH)}”"
    if dropped := [" ".join(old[start:end]) for _, start, end, *_ in edits]:
        return f"without “{shorten(' … '.join(dropped), WIDTH)}”"
    return "in the same words"


def _unused(session: Session, workspace: str, stem: str) -> str:
    # A bare number after "temperature 0" would read as part of the value.
    is_free = free_run_name(session, workspace, stem) == stem
    return stem if is_free else free_run_name(session, workspace, stem, "again")
