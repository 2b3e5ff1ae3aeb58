"""Tests encoded in advance, so that the transaction that stores them is short and memory stays flat."""

import hashlib
import marshal
import re
import struct
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from functools import cached_property
from itertools import compress
from operator import attrgetter
from typing import Any

import orjson

from branchmark.model.base import fingerprint, new_id, without_defaults
from branchmark.model.test import Test
from branchmark.testsets.limits import MAX_TEST_BYTES, MEGABYTE, megabytes
from branchmark.testsets.table import BadRow

_FIELDS = tuple(field.name for field in fields(Test))
_values = attrgetter(*_FIELDS)
_BATCH_BYTES = 4 * MEGABYTE
_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:[.,]0+)?")


class Ids:
    """A test without an id gets a hash of its input, and the number of that input's occurrence."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._repeated: dict[str, int] = {}

    @staticmethod
    def stem(input_key: int) -> str:
        return f"{input_key & 0xFFFFFFFFFFFF:012x}"

    def new(self, input_key: int) -> str:
        stem = self.stem(input_key)
        number = self._repeated.get(stem, 1)
        while (test_id := f"{stem}-{number}") in self.taken:
            number = self._repeated[stem] = number + 1
        self.taken.add(test_id)
        return test_id


class NumberedIds:
    """A set's ids that are whole numbers. pandas saves `7` as `7.0`, and a spreadsheet saves `007` as `7`."""

    def __init__(self, stored: Callable[[], Iterable[str]] = tuple) -> None:
        self._stored = stored

    @cached_property
    def _ids(self) -> set[str]:
        return set(self._stored())

    @cached_property
    def _by_number(self) -> dict[str, str | None]:
        """None for a number that the set spells in several ways."""
        spellings: dict[str, str | None] = {}
        for found in filter(None, map(_WHOLE_NUMBER.fullmatch, self._ids)):
            spellings[found[1]] = None if found[1] in spellings else found[0]
        return spellings

    def other_spelling(self, test_id: str) -> str | None:
        if not test_id[0].isdigit() or test_id in self._ids:
            return None
        found = _WHOLE_NUMBER.fullmatch(test_id)
        return self._by_number.get(found[1]) if found else None


def digest(contents: Iterable[int]) -> str:
    numbers = list(contents)
    return hashlib.blake2b(struct.pack(f">{len(numbers)}Q", *numbers), digest_size=16).hexdigest()


def encode(test: Test, input_key: int, version_id: str, position: int) -> tuple[Any, ...]:
    """The test's `TestRow`, as the database stores it."""
    given = {name: getattr(test, name) for name in compress(_FIELDS, _values(test))}
    if test.expected_calls is not None:  # even an empty list says something
        given["expected_calls"] = test.expected_calls
    stored = orjson.dumps(given, default=without_defaults)
    if len(stored) > MAX_TEST_BYTES:
        raise BadRow(f"it is larger than {megabytes(MAX_TEST_BYTES)}, which is the limit for one test")
    key, vars_key = test.key_with(input_key), test.vars_key
    holdout, behavior, category = test.holdout, test.behavior, test.category
    content = key
    if vars_key or holdout or behavior or category or test.metadata:
        content = fingerprint(key, vars_key, (holdout, behavior, category, test.metadata))
    if test.per_repeat:
        content = fingerprint(content, test.per_repeat)
    text = test.text.replace("\0", "␀")
    return version_id, position, test.id, key, vars_key, content, holdout, behavior, category, text, stored.decode()


class Staged:
    """The tests of a version that is not stored yet. All but the newest wait in a temporary file."""

    def __init__(self) -> None:
        self.version_id = new_id()
        self.contents: list[int] = []
        self.held_out = 0
        self.size = 0
        self.behaviors: Counter[str] = Counter()
        self.categories: Counter[str] = Counter()
        self.variables: dict[str, Any] = {}
        self._batch: list[tuple[Any, ...]] = []
        self._written: list[int] = []  # the size of each batch in the file
        self._spilled_at = 0
        self._file = tempfile.SpooledTemporaryFile(4 * MEGABYTE)  # noqa: SIM115

    def __len__(self) -> int:
        return len(self.contents)

    def __del__(self) -> None:
        self._file.close()

    def add(self, test: Test, input_key: int) -> None:
        row = encode(test, input_key, self.version_id, len(self.contents))
        self._batch.append(row)
        self.contents.append(row[5])
        self.held_out += test.holdout
        if test.behavior:
            self.behaviors[test.behavior] += 1
        if test.category:
            self.categories[test.category] += 1
        self.variables |= test.vars
        for values in test.per_repeat:
            self.variables |= values
        self.size += len(row[-1])
        if self.size - self._spilled_at > _BATCH_BYTES:
            self._written.append(self._file.write(marshal.dumps(self._batch)))
            self._batch, self._spilled_at = [], self.size

    def batches(self) -> Iterator[list[tuple[Any, ...]]]:
        self._file.seek(0)
        for size in self._written:
            yield marshal.loads(self._file.read(size))
        if self._batch:
            yield self._batch
