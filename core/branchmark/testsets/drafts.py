"""Reading a table into draft test sets, and collecting its bad rows. Nothing is stored here."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Literal

import orjson

from branchmark.errors import BadInput
from branchmark.formats import count
from branchmark.model.metric import MetricDef
from branchmark.model.test import TYPE_NAMES, Test, TestType
from branchmark.testsets.behaviors import BehaviorNames
from branchmark.testsets.cells import shown
from branchmark.testsets.columns import ColumnMap, listed
from branchmark.testsets.limits import MAX_PROBLEMS
from branchmark.testsets.merging import pair_tests, updated
from branchmark.testsets.nested import listed_paths
from branchmark.testsets.repeats import Entry, joined_repeats
from branchmark.testsets.rows import RecordReader
from branchmark.testsets.sides import Sides
from branchmark.testsets.staging import Ids, NumberedIds, Staged
from branchmark.testsets.table import BadRow, Table, check_rows, check_unpacked

SAMPLE = 20
SHOWN_PROBLEMS = 10
_REPORT_EVERY = 5_000  # rows

# What happens to stored tests that the file lacks. `keep_held_out` keeps the held-out ones, if the file has none.
Mode = Literal["replace", "append", "keep_held_out"]


@dataclass(frozen=True)
class Problem:
    where: str
    what: str


@dataclass
class Draft:
    """A test set that has been read, and not yet stored."""

    type: TestType
    name: str = ""
    staged: Staged = field(default_factory=Staged)
    sample: list[Test] = field(default_factory=list)  # the first tests that are not held out
    updated: int = 0  # stored tests that the file changes
    kept: int = 0  # stored tests that stay although the file lacks them
    sides_from_file: bool = False
    metric: MetricDef | None = None
    notes: list[str] = field(default_factory=list)


@dataclass
class Reading:
    source: str
    columns: list[str]
    mapped: ColumnMap
    notes: list[str]
    drafts: list[Draft] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    paths: Callable[[], list[str]] = list  # of the fields inside the columns

    def require_clean(self) -> None:
        if self.questions:
            asked = [f"{self.source}: {question}" for question in self.questions]
            if paths := self.paths():
                asked.append(f"A field inside a column is chosen by its path: {listed(paths)}.")
            raise BadInput("\n".join(asked))
        if self.problems:
            lines = [f"{self.source} {problem.where}: {problem.what}." for problem in self.problems[:SHOWN_PROBLEMS]]
            if (more := len(self.problems) - SHOWN_PROBLEMS) > 0:
                lines.append(f"{'At least ' if len(self.problems) >= MAX_PROBLEMS else ''}{more} more rows are bad.")
            raise BadInput("\n".join([*lines, "Nothing was imported."]))
        if not self.drafts:
            raise BadInput(f"{self.source} holds no tests.")


@dataclass(frozen=True)
class Target:
    """The set that tests of one type go into."""

    sides: Sides
    tests: Callable[[], Iterable[Test]] = tuple
    ids: NumberedIds = field(default_factory=NumberedIds)


def read_tests(
    table: Table,
    mapped: ColumnMap,
    target: Callable[[TestType], Target],
    *,
    mode: Mode = "replace",
    behaviors: BehaviorNames | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> Reading:
    reading = Reading(table.name, table.columns, mapped, table.notes, paths=cache(partial(listed_paths, table)))
    if table.columns and (questions := mapped.questions()):
        reading.questions = questions
        return reading
    builder = _Builder(reading, table, target, behaviors or BehaviorNames())
    entries = builder.entries(on_progress)
    if "id" in mapped.fields and (repeat := mapped.fields.get("repeat")):
        entries = joined_repeats(entries, repeat, table.unit, builder.refuse, own_prompts=bool(mapped.transcript))
    for entry in entries if mode == "replace" else builder.merged(list(entries), mode):
        if len(reading.problems) >= MAX_PROBLEMS:
            break
        try:
            builder.add(*entry)
        except (BadRow, orjson.JSONEncodeError) as problem:
            builder.refuse(entry[0], problem)
    reading.drafts = [builder.drafts[kind] for kind in sorted(builder.drafts, reverse=True)]
    for draft in reading.drafts:
        check_rows(table.name, len(draft.staged))
        if moved := builder.targets[draft.type].sides.moved:
            draft.notes.append(f"The file's `holdout` column moves {count(moved, 'test')} to the other side.")
        if stale := builder.targets[draft.type].sides.stale:
            draft.notes.append(
                f"The file's `holdout` column says no for {count(stale, 'test')} that someone has held out, and the "
                "file may be older than that. To release a test, edit it, or import with a share of 0 (--holdout 0)."
            )
        draft.sides_from_file = builder.targets[draft.type].sides.follow_file
        if respelled := builder.respelled[draft.type]:
            draft.notes.append(f"Read as the set spells them, as when 7 was saved as 7.0: {count(respelled, 'id')}.")
    return reading


class _Builder:
    def __init__(
        self, reading: Reading, table: Table, target: Callable[[TestType], Target], behaviors: BehaviorNames
    ) -> None:
        self.drafts: dict[TestType, Draft] = {}
        self.targets: dict[TestType, Target] = {}
        self.respelled: Counter[TestType] = Counter()
        self._reading = reading
        self._table = table
        self._target = cache(target)
        self._behaviors = behaviors
        self._ids = Ids()
        self._id_column = reading.mapped.fields.get("id")
        self._given: dict[str, int] = {}  # where each id was first given

    def entries(self, on_progress: Callable[[int], None] | None) -> Iterator[Entry]:
        reader = RecordReader(self._reading.mapped, flat=self._table.flat)
        for rows, (number, record) in enumerate(self._table.rows(), 1):
            try:
                if isinstance(record, BadRow):
                    raise record
                test, marked = reader.read(record)
            except (BadRow, orjson.JSONEncodeError) as problem:
                self.refuse(number, problem)
                if len(self._reading.problems) >= MAX_PROBLEMS:
                    return
            else:
                if test.behavior:
                    test.behavior = self._behaviors.spell(test.behavior)
                if test.id:
                    self._respell_id(test)
                yield number, test, marked
            if on_progress and rows % _REPORT_EVERY == 0:
                on_progress(rows)

    def merged(self, entries: list[Entry], mode: Mode) -> Iterator[Entry]:
        """The stored tests in their order, updated from the file, and then the file's new tests."""
        for kind in TYPE_NAMES:
            if not (own := [entry for entry in entries if entry[1].type == kind]):
                continue
            draft, given = self._draft(kind), [test for _, test, _ in own]
            if mode == "keep_held_out" and any(test.holdout for test in given):
                yield from own
                continue
            stored = list(self.targets[kind].tests())
            self._ids.taken.update(test.id for test in stored)
            try:
                pairs = pair_tests(stored, given)
            except orjson.JSONEncodeError:  # each such row is refused as it is added
                pairs = {}
            for index, test in enumerate(stored):
                if index in pairs:
                    number, new, marked = own[pairs[index]]
                    new.id = new.id or test.id
                    new = updated(test, new, self._reading.mapped) if mode == "append" else new
                    yield number, new, marked
                    draft.updated += new != test
                elif mode == "append" or test.holdout:
                    draft.kept += 1
                    draft.staged.add(test, test.input_key)
            paired = set(pairs.values())
            yield from (entry for row, entry in enumerate(own) if row not in paired)

    def add(self, number: int, test: Test, marked: bool) -> None:
        input_key, draft = test.input_key, self._draft(test.type)
        if not test.id:
            if self._id_column:
                self._reserve_given_ids()
            test.id = self._ids.new(input_key)
        elif (first := self._given.setdefault(test.id, number)) != number:
            raise BadRow(
                f"the id {shown(test.id)} is that of {self._table.unit} {first} too. "
                "Change one, or give `id` no column (--map id=). Repeats of a test need a column `repeat`"
            )
        self.targets[draft.type].sides.place(test, input_key, marked)
        draft.staged.add(test, input_key)
        check_unpacked(self._table.name, draft.staged.size)
        if len(draft.sample) < SAMPLE and not test.holdout:
            draft.sample.append(test)

    def refuse(self, number: int, problem: Exception) -> None:
        what = str(problem) if isinstance(problem, BadRow) else "it holds half of a character (a lone surrogate)"
        self._reading.problems.append(Problem(f"{self._table.unit} {number}", what))

    def _draft(self, kind: TestType) -> Draft:
        if kind not in self.drafts:
            self.drafts[kind], self.targets[kind] = Draft(kind), self._target(kind)
        return self.drafts[kind]

    def _respell_id(self, test: Test) -> None:
        stored = self._target(test.type).ids.other_spelling(test.id)
        if stored and stored not in self._ids_in_file:
            test.id = stored
            self.respelled[test.type] += 1

    @cached_property
    def _ids_in_file(self) -> set[str]:
        column = self._reading.mapped.fields["id"]
        given = (record.get(column) for _, record in self._table.rows() if not isinstance(record, BadRow))
        return {str(test_id).strip() for test_id in given if test_id is not None}

    def _reserve_given_ids(self) -> None:
        """A row added to an export has no id, and must not get that of a row below it."""
        self._ids.taken.update(self._ids_in_file)
        self._id_column = None
