"""Which tests of a set a run executes, and what each will be scored by."""

import heapq
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice
from typing import NamedTuple

from branchmark.metrics.scoring import Scorer
from branchmark.model.base import fingerprint
from branchmark.model.spec import Sample, TestFilter
from branchmark.model.test import Test

EXAMPLES = 20

Placed = Iterable[tuple[int, Test]]  # each with its position
Check = Callable[[Test], None]  # raises for a test that cannot be executed
Tests = Callable[[], Placed]  # reads them anew at each call, as they may not fit in memory


class ScoredBy(NamedTuple):
    metrics: tuple[str, ...]
    tests: int
    behaviors: list[str]


class Unscorable(NamedTuple):
    test_id: str
    text: str
    why: str


@dataclass
class Selected:
    positions: "array[int]" = field(default_factory=lambda: array("q"))
    held_out: int = 0
    calls: int = 0  # to the endpoint for one repeat, at most
    scored_by: list[ScoredBy] = field(default_factory=list)
    check_kinds: set[str] = field(default_factory=set)  # of the tests' own checks
    unscorable: int = 0  # these are not among the positions
    unscorable_examples: list[Unscorable] = field(default_factory=list)


def select_tests(tests: Placed, scorer: Scorer, check: Check, alike: Callable[[int], int] | None = None) -> Selected:
    """`alike` tells how many tests the one at a position stands for."""
    selected = Selected()
    counts: Counter[tuple[str, ...]] = Counter()
    behaviors: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for position, test in tests:
        names, weight = scorer.names(test), alike(position) if alike else 1
        if not names:
            selected.unscorable += weight
            if len(selected.unscorable_examples) < EXAMPLES:
                text = "(held out)" if test.holdout else test.text
                selected.unscorable_examples.append(Unscorable(test.id, text, scorer.unscorable(test) or ""))
            continue
        check(test)
        scorer.require_variables(test)
        selected.positions.append(position)
        selected.held_out += test.holdout * weight
        selected.calls += test.calls * weight
        counts[names] += weight
        if test.checks:
            selected.check_kinds.update(own.kind for own in test.checks)
        if test.behavior:
            behaviors[names].add(test.behavior)
    selected.scored_by = [ScoredBy(names, count, sorted(behaviors[names])) for names, count in counts.most_common()]
    return selected


def select_by_shape(
    shapes: Sequence[int], among: Sequence[int], read: Callable[[Iterable[int]], Placed], scorer: Scorer, check: Check
) -> Selected:
    """What `select_tests` makes of the tests at the positions `among`, from reading the first of each shape."""
    own = shapes if len(among) == len(shapes) else list(map(shapes.__getitem__, among))
    sizes, seen, index = Counter(own), set(), 0
    firsts = [among[index := own.index(shape, index)] for shape in sizes]  # they were counted in this order

    def alike(position: int) -> int:
        seen.add(shapes[position])
        return sizes[shapes[position]]

    def having(wanted: set[int]) -> Iterator[int]:
        return compress(among, map(wanted.__contains__, own))

    selected = select_tests(read(firsts), scorer, check, alike)
    runnable = set(map(shapes.__getitem__, selected.positions))
    selected.positions = array("q", among if len(runnable) == len(sizes) else having(runnable))
    if selected.unscorable:
        examples = read(islice(having(seen - runnable), EXAMPLES))
        selected.unscorable_examples = select_tests(examples, scorer, check).unscorable_examples
    return selected


def narrow(tests: Tests, only: TestFilter, sample: Sample | None) -> Iterator[tuple[int, Test]]:
    """A sample takes the lowest hashes of the input: duplicates stay together, and new tests change it little."""
    behaviors, categories, ids, text = (
        set(only.behaviors),
        set(only.categories),
        set(only.ids),
        only.contains.casefold(),
    )

    def kept() -> Iterator[tuple[int, Test]]:
        for position, test in tests():
            if (
                (not behaviors or test.behavior in behaviors)
                and (not categories or test.category in categories)
                and (not ids or test.id in ids)
                and (not text or text in test.text.casefold())
            ):
                yield position, test

    if sample is None:
        yield from kept()
        return
    lowest = heapq.nsmallest(sample.size, (fingerprint(sample.seed, test.input_key) for _, test in kept()))
    yield from (pair for pair in kept() if fingerprint(sample.seed, pair[1].input_key) <= lowest[-1])
