"""Merging a file's tests into a set. Tests that the set already has are updated in place, never duplicated."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from branchmark.model.base import fingerprint
from branchmark.model.test import Test
from branchmark.testsets.columns import ColumnMap
from branchmark.testsets.staging import Ids

_OPTIONAL = ("expected", "behavior", "category", "context", "sources", "checks", "tool_results", "expected_calls")
_EMPTY = Test()


def pair_tests(stored: Sequence[Test], given: Sequence[Test]) -> dict[int, int]:
    """Maps the index of each stored test that the file also holds to its index in the file.

    A row matches by id; else by input, variables and context; else by an input that only one test has; else by the
    input that a test had before it was edited.
    """
    pairs: dict[int, int] = {}

    def pair(among: Iterable[int], own: Callable[[int], Hashable], theirs: Callable[[int], Hashable]) -> None:
        """Pairs the remaining tests and rows that have equal keys, in order. A key of None matches nothing."""
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for index in among:
            if index not in pairs:
                waiting[own(index)].append(index)
        taken = set(pairs.values())
        for row in range(len(given)) if waiting else ():
            if row not in taken and (key := theirs(row)) is not None and waiting.get(key):
                pairs[waiting[key].popleft()] = row

    ids = {test.id for test in given}
    pair((i for i, test in enumerate(stored) if test.id in ids), lambda i: stored[i].id, lambda row: given[row].id)
    if len(pairs) in (len(stored), len(given)):
        return pairs
    old, new = [test.input_key for test in stored], [test.input_key for test in given]
    old_counts, new_counts = Counter(old), Counter(new)
    same_input = [index for index, key in enumerate(old) if key in new_counts]
    without_own_id = {old[index] for index in same_input if stored[index].id.startswith(Ids.stem(old[index]))}

    def may_pair_by_input(row: int) -> bool:
        """Different ids from users mean different tests. But a file may give an id to a test whose id was generated."""
        return not given[row].id or new[row] in without_own_id

    pair(
        same_input,
        lambda index: (old[index], _details(stored[index])),
        lambda row: (new[row], _details(given[row])) if may_pair_by_input(row) else None,
    )
    pair(
        same_input,
        lambda index: old[index],
        lambda row: new[row] if may_pair_by_input(row) and old_counts[new[row]] == new_counts[new[row]] == 1 else None,
    )
    pair(
        (index for index, key in enumerate(old) if not stored[index].id.startswith(Ids.stem(key))),
        lambda index: stored[index].id.rpartition("-")[0],
        lambda row: None if given[row].id else Ids.stem(new[row]),
    )
    return pairs


def updated(stored: Test, given: Test, columns: ColumnMap) -> Test:
    """The file's version of a stored test. Fields that the file has no column for keep their stored values."""
    kept = {name: getattr(stored, name) for name in _fields_to_keep(given, columns)}
    if given.text == stored.text:
        kept["history"] = given.history or stored.history
    if not given.vars:  # or they would hide the values that the file brings
        kept["per_repeat"] = given.per_repeat or stored.per_repeat
    variables, metadata = _shared(stored.vars, given) | given.vars, stored.metadata | given.metadata
    return replace(given, vars=variables, metadata=metadata, **kept)


def _shared(stored: dict[str, Any], given: Test) -> dict[str, Any]:
    """Without the variables that the file gives in another way."""
    moved = {name for values in given.per_repeat for name in values}
    moved |= set() if given.expected_calls is None else {"expected_calls"}
    return {name: value for name, value in stored.items() if name not in moved}


def _fields_to_keep(test: Test, columns: ColumnMap) -> Iterator[str]:
    filled = {*columns.fields, *(["checks"] if columns.promptfoo else [])}
    return (name for name in _OPTIONAL if name not in filled and getattr(test, name) == getattr(_EMPTY, name))


def _details(test: Test) -> int:
    return fingerprint(test.vars, test.context)
