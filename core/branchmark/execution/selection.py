"""Which tests of a set a run executes, and what each will be scored by."""

import heapq
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from branchmark.metrics.resolve import helper_names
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
    logged_repeats: int = 1  # the most that a test's rows hold
    calls_with_results: int = 0  # those of tests with `tool_results`, each of which may become several
    scored_by: list[ScoredBy] = field(default_factory=list)
    check_kinds: set[str] = field(default_factory=set)  # of the tests' own checks
    check_judges: set[str] = field(default_factory=set)  # the endpoints that those checks call
    needed_by: dict[str, str] = field(default_factory=dict)  # for the name of each need, a metric that has it
    unscorable: int = 0  # these are not among the positions
    unscorable_examples: list[Unscorable] = field(default_factory=list)


def select_tests(tests: Placed, scorer: Scorer, check: Check) -> Selected:
    selected = Selected()
    counts: Counter[tuple[str, ...]] = Counter()
    behaviors: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for position, test in tests:
        names = scorer.names(test)
        if test.checks:
            selected.check_judges |= helper_names(test.checks)
        if not names:
            selected.unscorable += 1
            if len(selected.unscorable_examples) < EXAMPLES:
                text = "(held out)" if test.holdout else test.text
                selected.unscorable_examples.append(Unscorable(test.id, text, scorer.unscorable(test) or ""))
            continue
        check(test)
        scorer.require_variables(test.in_repeat(0) if test.per_repeat else test)
        selected.positions.append(position)
        selected.held_out += test.holdout
        selected.calls += test.calls
        selected.calls_with_results += test.calls if test.tool_results else 0
        counts[names] += 1
        if test.checks or counts[names] == 1:
            selected.needed_by |= {
                need.name: name for name, metric in scorer.metrics_for(test) for need in metric.needs
            }
        if test.checks:
            selected.check_kinds.update(own.kind for own in test.checks)
        if test.per_repeat:
            selected.logged_repeats = max(selected.logged_repeats, len(test.per_repeat))
        if test.behavior:
            behaviors[names].add(test.behavior)
    selected.scored_by = [ScoredBy(names, count, sorted(behaviors[names])) for names, count in counts.most_common()]
    return selected


def narrow(tests: Tests, only: TestFilter, sample: Sample | None) -> Iterator[tuple[int, Test]]:
    """A sample takes the lowest hashes of the input: duplicates stay together, and new tests change it little."""
    behaviors, categories, ids = set(only.behaviors), set(only.categories), set(only.ids)
    text = only.contains.casefold()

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
