"""Dividing tests into slices by the values of one column."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from branchmark.errors import NotFound
from branchmark.formats import shorten
from branchmark.model.base import fingerprint

MISSING, OTHER = "(missing)", "(other values)"
MAX_VALUES = 30  # of a column with more, the rarest are pooled
MAX_RANGES, MIN_RANGE_TESTS = 10, 20
MAX_NAME = 80

_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")  # 007 is a code
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:|$)")
_DAY, _MONTH, _YEAR = 10, 7, 4  # characters of an ISO date

Cell = tuple[str, ...]  # a test's values: none if it is missing, and several if it is a list
Groups = dict[str, list[int]]  # the positions of the tests that have each value


@dataclass(frozen=True)
class Slicing:
    column: str
    slices: Groups  # those that a report lists
    pooled: Groups  # the values inside OTHER, which can still be opened by name
    ordered: bool  # the slices are numbers or dates, in ascending order

    def positions(self, name: str) -> list[int]:
        if found := self.slices.get(name) or self.pooled.get(name):
            return found
        raise NotFound(f"No test of the run is in the slice {shorten(name, MAX_NAME)!r} of {self.column}.")


def slice_name(value: str) -> str:
    """Short enough for a URL, and different for different values."""
    if len(value) <= MAX_NAME and value.isprintable() and value not in (MISSING, OTHER):
        return value
    return f"{shorten(value, MAX_NAME - 10)} #{fingerprint(value) % 16**8:08x}"


def divide(column: str, cells: Iterable[tuple[int, Cell]], *, ranges: bool = True) -> Slicing:
    """Each cell comes with its test's position. Without `ranges`, numbers and dates are names like any other."""
    by_cell: dict[Cell, list[int]] = defaultdict(list)
    for position, cell in cells:
        by_cell[cell].append(position)
    missing, values = by_cell.pop((), []), defaultdict[str, list[int]](list)
    for cell, positions in by_cell.items():
        for value in cell:
            values[value] += positions
    scale, words = _by_number(values) or _by_date(values) or ({}, values) if ranges else ({}, values)
    named = {slice_name(value): words[value] for value in sorted(words, key=lambda value: (-len(words[value]), value))}
    common = list(named)
    if len(common) > MAX_VALUES:  # a value that one test has, such as an id, says nothing
        common = [name for name in common[:MAX_VALUES] if len(named[name]) > 1]
    for name in common:
        scale[name] = _union([scale.get(name, []), named.pop(name)])
    rest = {OTHER: _union(named.values()), MISSING: missing}
    slices = {name: positions for name, positions in (scale | rest).items() if positions}
    return Slicing(column, slices, named, ordered=len(words) < len(values))


def _by_number(values: Groups) -> tuple[Groups, Groups] | None:
    """The slices of a column that is mostly numbers, and its other values, such as "n/a"."""
    numbers = {text: number for text in filter(_NUMBER.fullmatch, values) if math.isfinite(number := float(text))}
    if not _is_most(numbers, values):
        return None
    ascending, words = sorted(numbers, key=numbers.__getitem__), _without(values, numbers)
    if len(numbers) <= MAX_RANGES or numbers[ascending[0]] == numbers[ascending[-1]]:
        return {slice_name(text): values[text] for text in ascending}, words
    edges = _edges([numbers[text] for text in ascending for _ in values[text]])
    inside: list[list[list[int]]] = [[] for _ in range(len(edges) + 1)]
    for text, number in numbers.items():
        inside[bisect_right(edges, number)].append(values[text])
    written = [repr(edge + 0.0).removesuffix(".0") for edge in edges]
    names = [f"under {written[0]}", *(f"{a} to under {b}" for a, b in pairwise(written)), f"{written[-1]} and over"]
    return dict(zip(names, map(_union, inside), strict=True)), words


def _edges(ascending: Sequence[float]) -> list[float]:
    """Round numbers that divide the values into ranges of about equal counts."""
    ranges = min(MAX_RANGES, max(2, len(ascending) // MIN_RANGE_TESTS))
    step, second = len(ascending) // ranges, ascending[bisect_right(ascending, ascending[0])]
    edges = set()
    for index in (len(ascending) * part // ranges for part in range(1, ranges)):
        low, exact, high = (max(second, ascending[index + shift]) for shift in (-(step // 3), 0, step // 3))
        rounded = (float(f"{exact:.{digits}g}") for digits in range(1, 18))
        edges.add(next(edge for edge in rounded if low <= edge <= high))
    return sorted(edges)


def _by_date(values: Groups) -> tuple[Groups, Groups] | None:
    """By day, month or year: the finest that gives few slices."""
    dates = sorted(filter(_DATE.match, values))
    if _is_most(dates, values):
        for length in (_DAY, _MONTH, _YEAR):
            periods = defaultdict(list)
            for date in dates:
                periods[date[:length]].append(values[date])
            if len(periods) <= MAX_VALUES or length == _YEAR:
                return {name: _union(own) for name, own in periods.items()}, _without(values, dates)
    return None


def _is_most(some: Iterable[str], values: Groups) -> bool:
    return 2 * sum(len(values[value]) for value in some) > sum(map(len, values.values()))


def _without(values: Groups, some: Iterable[str]) -> Groups:
    return {value: values[value] for value in values.keys() - some}


def _union(groups: Iterable[list[int]]) -> list[int]:
    """A test with a list of values may be in several of the groups."""
    return sorted(set(chain.from_iterable(groups)))
