"""Exporting a version's tests. Importing the file gives the same tests back."""

import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from branchmark.model.test import Test
from branchmark.testsets.columns import FIELDS, field_named
from branchmark.testsets.rows import test_record
from branchmark.testsets.writing import EXPORTED, Format, write_table

_COLUMN_NAME = re.compile(r"\w+(?:[ .-]\w+)*")
_MOST_VARIABLE_COLUMNS = 200


def write_tests(tests: Callable[[], Iterator[Test]], format: Format, out: BinaryIO) -> None:
    if format == "jsonl":
        write_table(map(test_record, tests()), list(dict.fromkeys([*EXPORTED, "vars", *FIELDS])), format, out)
        return
    variables, used = _columns_in_use(tests())
    others = [field for field in FIELDS if field in used and field not in EXPORTED]
    write_table((_flat(test, variables) for test in tests()), [*EXPORTED, *variables, *others], format, out)


def _columns_in_use(tests: Iterator[Test]) -> tuple[list[str], set[str]]:
    """The variables that can have a column of their own, being text in every test, and the fields in use."""
    variables: list[str] | None = None
    used: set[str] = set()
    names: set[str] = set()
    for test in tests:
        if variables is None:
            variables = [name for name in test.vars if _COLUMN_NAME.fullmatch(name) and not field_named(name)]
            del variables[_MOST_VARIABLE_COLUMNS:]
        variables = [name for name in variables if isinstance(test.vars.get(name), str)]
        names.update(test.vars)
        used.update(test_record(test))
        if len(test.expected) > 1:
            used.add("other_expected")
    if names.issubset(variables or ()):
        used.discard("vars")
    return variables or [], used


def _flat(test: Test, variables: list[str]) -> dict[str, Any]:
    record = test_record(test)
    if len(test.expected) > 1:
        record["expected"], record["other_expected"] = test.expected[0], test.expected[1:]
    record["vars"] = rest = dict(test.vars)
    for name in variables:
        record[name] = rest.pop(name)
    if not rest:
        del record["vars"]
    return record
