"""Rows that share an `id` and differ in `repeat` are one test's repeats."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, replace
from typing import Any

from branchmark.model.spec import MAX_REPEATS
from branchmark.model.test import Test
from branchmark.testsets import cells
from branchmark.testsets.table import BadRow

Entry = tuple[int, Test, bool]  # a row's number, its test, and whether the row has a `holdout` value


def joined_repeats(
    entries: Iterable[Entry], column: str, unit: str, refuse: Callable[[int, BadRow], None], *, own_prompts: bool
) -> Iterator[Entry]:
    """One entry for each test. With `own_prompts` each row's prompt came from its log, and the first one is taken."""
    groups: dict[str | int, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry[1].id or entry[0], []).append(entry)
    same = [each.name for each in fields(Test) if each.name != "vars" and not (own_prompts and each.name == "prompt")]
    for rows in groups.values():
        if len(rows) == 1:
            yield rows[0]
            continue
        first_number, first, _ = rows[0]
        by_repeat: dict[tuple[int, str], Entry] = {}
        for number, test, marked in rows:
            label = cells.text(test.vars.get(column, "")).strip().removesuffix(".0")
            earlier = by_repeat.setdefault((len(label), label), (number, test, marked))[0]  # so 10 sorts after 9
            differing = next((name for name in same if getattr(test, name) != getattr(first, name)), None)
            if not label:
                problem = f"other rows have the id {cells.shown(test.id)} too, so it needs a value in {column!r}"
            elif earlier != number:
                problem = f"its id {cells.shown(test.id)} and its {column!r} are those of {unit} {earlier} too"
            elif differing:
                problem = (
                    f"it is a repeat of {unit} {first_number}, but differs in `{differing}`. "
                    f"Mend it, or keep that column as a variable (--map {differing}=)"
                )
            elif len(by_repeat) > MAX_REPEATS:
                problem = f"test {cells.shown(test.id)} has more than {MAX_REPEATS} repeats, which is the limit"
            else:
                continue
            refuse(number, BadRow(problem))
            break
        else:
            yield first_number, _joined([by_repeat[key][1] for key in sorted(by_repeat)]), rows[0][2]


def checked_repeats(given: list[dict[str, Any]]) -> tuple[dict[str, Any], ...]:
    if len(given) > MAX_REPEATS:
        raise BadRow(f"has {len(given):,} repeats. The limit is {MAX_REPEATS}")
    return tuple(given)


def _joined(repeats: list[Test]) -> Test:
    first = repeats[0]
    shared = {
        name: value
        for name, value in first.vars.items()
        if all(name in other.vars and other.vars[name] == value for other in repeats)
    }
    own = tuple({name: value for name, value in test.vars.items() if name not in shared} for test in repeats)
    return replace(first, vars=shared, per_repeat=own)
