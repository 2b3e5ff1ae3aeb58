"""Importing the tests that a run brings along."""

import logging
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import orjson

from branchmark.actions.imports import Imported, import_file, import_tests
from branchmark.actions.launch import whole_spec
from branchmark.connection import Connection, LocalConnection
from branchmark.endpoints.templates import compile_prompt
from branchmark.errors import BadInput
from branchmark.execution.config import TestsFile
from branchmark.formats import printable
from branchmark.model.endpoint import REQUEST_NAMES, EndpointConfig
from branchmark.model.spec import RunSpec
from branchmark.sdk.busy import busy
from branchmark.testsets.cells import plain
from branchmark.testsets.header import HeaderHints
from branchmark.testsets.sources import open_table, read_file
from branchmark.testsets.table import BadRow, Upload

log = logging.getLogger(__name__)


def import_run_tests(connection: Connection, tests: Any, spec: RunSpec, *, current: bool = True) -> Imported:
    """On a team server they become a version of their set, and the team's current one stays."""
    whole = connection.call(whole_spec, spec)
    keep: set[str] = set()
    if whole.prompt_template:
        keep |= compile_prompt(whole.prompt_template).variables - {"prompt"}
    if isinstance(whole.endpoint, EndpointConfig):
        keep |= whole.endpoint.names - REQUEST_NAMES
    options: dict[str, Any] = {"name": whole.tests or "tests"}
    if isinstance(tests, TestsFile):
        options = {"mapping": tests.map, **tests.model_dump(exclude={"file", "map"})}
        tests = tests.file
    keep |= {*whole.logged.values(), *_recorded_columns(whole)} - {""}
    options |= {"keep": sorted(keep), "output_column": whole.column, "transcript": bool(whole.transcript_column)}
    with busy("Importing the tests"):
        if isinstance(connection, LocalConnection):
            imported = import_tests(connection.actor, tests, current=current, **options)
        else:
            file = read_file(tests) if isinstance(tests, Path) else _as_json(tests)
            imported = connection.call(import_file, BytesIO(file.data), file.name, current=False, **options)
    for note in (note for each in imported for note in each.notes):
        log.warning("%s", printable(note))
    if len(imported) > 1:
        names = ", ".join(repr(each.test_set.name) for each in imported)
        raise BadInput(f"The tests were imported as {len(imported)} sets. Run one by name: {names}.")
    return imported[0]


def _recorded_columns(spec: RunSpec) -> Iterator[str]:
    """Only those that may be paths: any other is a variable already, or fills the field that it is named like."""
    for metric in spec.metrics:
        kind, column = (
            metric.partition(":")[::2] if isinstance(metric, str) else (metric.kind, metric.config.get("column"))
        )
        if kind == "recorded" and isinstance(column, str) and ("." in column or "[" in column):
            yield column


def _as_json(tests: Any) -> Upload:
    """A DataFrame or rows, with the values that importing them here would read."""
    table, records = open_table(tests, HeaderHints([], None)), []
    for number, record in table.rows():
        try:
            if isinstance(record, BadRow):
                raise record
            records.append(orjson.dumps({column: plain(value) for column, value in record.items()}))
        except (BadRow, orjson.JSONEncodeError) as problem:
            raise BadInput(f"{table.name} {table.unit} {number}: {problem}.") from None
    return Upload(f"{table.name}.json", b"[%b]" % b",".join(records))
