"""Importing tests, and previewing an import."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, BinaryIO, TypedDict, Unpack

from sqlmodel import Session

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.errors import BadInput, Conflict, Forbidden
from branchmark.formats import count
from branchmark.installs import require
from branchmark.metrics.resolve import ensure_behaviors
from branchmark.model.base import Name
from branchmark.model.metric import MetricDef
from branchmark.model.test import TYPE_NAMES, SavedColumns, Test, TestType
from branchmark.store.named import free_name, lookup, record_edit
from branchmark.store.tables.metrics import StoredMetric
from branchmark.store.tables.testsets import TestSet, Version
from branchmark.testsets import garak
from branchmark.testsets.behaviors import BehaviorNames
from branchmark.testsets.cells import spelled_out
from branchmark.testsets.columns import ColumnMap, field_hint, is_export, is_inside, listed, map_columns, recall_mapping
from branchmark.testsets.drafts import Draft, Mode, Reading, Target, read_tests
from branchmark.testsets.header import HeaderHints
from branchmark.testsets.nested import listed_paths, paths_among, with_paths
from branchmark.testsets.sides import check_share, load_sides
from branchmark.testsets.sources import extension, open_table, read_file
from branchmark.testsets.staging import NumberedIds, digest
from branchmark.testsets.table import WORKBOOKS, Table, Upload
from branchmark.testsets.traced import without_archived
from branchmark.testsets.versions import ids_in, iter_tests, next_number, store_version, stored_already

Source = Path | Upload | Iterable[Any]  # a DataFrame, or dictionaries, texts or tests
UNNAMED = "tests"


@dataclass(frozen=True)
class Imported:
    test_set: TestSet
    version: Version
    changed: bool
    notes: list[str] = field(default_factory=list)  # what the user should know of how the source was read


@dataclass(frozen=True)
class ImportPreview:
    reading: Reading
    current: dict[str, Version]  # by name, for the drafts whose set exists
    numbers: dict[str, int]  # likewise, of the version that the import would leave the set on
    holdout: float | None
    append: bool
    is_report: bool
    note: str  # of the versions that it makes
    columns: SavedColumns | None  # for the sets to remember
    becomes_current: bool = True

    def changes(self, draft: Draft) -> bool:
        return draft.name not in self.current or self.current[draft.name].digest != digest(draft.staged.contents)


class Options(TypedDict, total=False):
    name: str | None  # by default, the file's stem
    mapping: Mapping[str, str] | None  # the column of a field; an empty one gives it none
    sheet: str | None
    encoding: str | None
    header_row: int | None  # counted from 1
    keep: Sequence[str] | set[str]  # columns that stay variables. With any, the tests need no prompt
    output_column: str | None  # stays a variable too
    transcript: bool  # that column holds chat messages, which can give the prompts
    holdout: float | None  # a percentage, which the set remembers
    append: bool  # add the tests to the set's own and update those that it has, in place of replacing them
    keep_held_out: bool  # an export without the held-out tests replaces only the others
    current: bool  # False only adds a version: a set that exists keeps its current one, and its saved columns
    on_progress: Callable[[int], None] | None  # is told the rows read so far


def import_tests(actor: Actor, source: Source, **options: Unpack[Options]) -> list[Imported]:
    """All or nothing. The source's tests become the next version of the set, unless they are its current ones."""
    preview = preview_import(actor, source, **options)
    return confirm_import(actor, preview, seen=preview.append or options.get("keep_held_out", False))


@public()
def import_file(actor: Actor, file: BinaryIO, filename: Name, **options: Unpack[Options]) -> list[Imported]:
    """The ending of `filename` gives the format, and its stem the default name."""
    return import_tests(actor, Upload(filename, file.read()), **options)


def preview_import(actor: Actor, source: Source, **options: Unpack[Options]) -> ImportPreview:
    """Reads the whole source and stores nothing. Bad rows and open questions are in the result, not raised."""
    name, holdout, append = options.get("name"), options.get("holdout"), options.get("append", False)
    actor.require_editor()
    check_share(holdout or 0)
    if isinstance(source, str | PurePath):
        if not actor.local:
            raise Forbidden("Only the command line and the Python API can read files. Upload it instead.")
        source = read_file(Path(source))
    base = (name if name is not None else PurePath(source.name).stem if isinstance(source, Upload) else UNNAMED).strip()
    with actor.read() as session:
        importer = _Importer(session, actor.workspace, base, options)
        table = open_table(source, importer.hints(), options.get("sheet"), options.get("encoding"))
        if is_report := garak.is_report(table):
            if append:
                raise BadInput("A garak report replaces the tests of its probes. It cannot be added to a set.")
            reading = importer.read_report(table, base if name else "garak")
        else:
            reading = importer.read(table)
        current, numbers = {}, {}
        for draft in reading.drafts:
            _check_target(session, actor.workspace, draft, test_set := importer.find(draft.name))
            if test_set:
                draft.name = test_set.name
                current[draft.name] = session.get_one(Version, test_set.version_id)
                numbers[draft.name] = _number(session, test_set, draft)
    note = ("Added tests" if append else "Imported") + (f" from {source.name}" if isinstance(source, Upload) else "")
    columns, becomes_current = importer.chosen, options.get("current", True)
    return ImportPreview(reading, current, numbers, holdout, append, is_report, note, columns, becomes_current)


def confirm_import(actor: Actor, preview: ImportPreview, *, seen: bool = True) -> list[Imported]:
    """With `seen`, it refuses if one of the sets has changed since the preview."""
    reading = preview.reading
    reading.require_clean()
    with actor.write() as session:
        imported = [_store(session, actor, draft, preview, seen) for draft in reading.drafts]
    imported[0].notes[:0] = reading.notes
    return imported


def list_sheets(file: Upload) -> list[str]:
    """Empty unless the file is a workbook."""
    if extension(file) not in WORKBOOKS:
        return []
    require("excel")
    from branchmark.testsets.workbook import sheet_names

    return sheet_names(file)


class _Importer:
    """Reads a table with what its sets remember: their columns, their tests and those tests' sides."""

    def __init__(self, session: Session, workspace: str, base: str, options: Options) -> None:
        self._session = session
        self._workspace = workspace
        self._base = base
        self._options = options
        self._mapping = dict(options.get("mapping") or {})
        self._kept = {*options.get("keep", ()), options.get("output_column") or ""} - {""}
        sets = [self.find(base), *(self._set_for(kind) for kind in TYPE_NAMES)]
        self._saved = next((found.columns for found in sets if found), SavedColumns())
        self.chosen: SavedColumns | None = None  # what to remember of this table

    def find(self, name: str) -> TestSet | None:
        return lookup(self._session, TestSet, self._workspace, name)

    def hints(self) -> HeaderHints:
        named = [*self._mapping.values(), *self._kept]
        roots = [re.split(r"[.\[]", name)[0] for name in named]
        return HeaderHints([*named, *roots, *self._saved.header], self._options.get("header_row"))

    def read(self, table: Table) -> Reading:
        options = self._options
        table, mapped = self._map(without_archived(table))
        mode: Mode = "append" if options.get("append") else "replace"
        if mode == "replace" and options.get("keep_held_out") and is_export(table.columns):
            mode = "keep_held_out"
        reading = read_tests(
            table,
            mapped,
            lambda kind: self._target(self._set_for(kind)),
            mode=mode,
            behaviors=BehaviorNames.load(self._session, self._workspace),
            on_progress=options.get("on_progress"),
        )
        for draft in reading.drafts:
            if draft.sample:
                draft.notes += _whole_objects(mapped, draft.sample[0])
            own = self._set_for(draft.type)
            if own and (draft.kept or mode == "append" or len(reading.drafts) > 1):
                draft.name = own.name
            else:
                draft.name = _split_name(self._base, draft.type) if len(reading.drafts) > 1 else self._base
            if draft.kept and mode == "keep_held_out":
                draft.notes.append(f"The set keeps its {count(draft.kept, 'held-out test')}, which this export lacks.")
        return reading

    def read_report(self, table: Table, prefix: str) -> Reading:
        reading = Reading(table.name, [], map_columns([], {}), table.notes)
        reading.drafts = [self._read_probe(table.name, probe, prefix) for probe in garak.read_probes(table)]
        return reading

    def _read_probe(self, source: str, probe: garak.Probe, prefix: str) -> Draft:
        name, prompts = f"{prefix} {probe.name}", probe.table(source)
        part = read_tests(prompts, map_columns(prompts.columns, {}), lambda _: self._target(self.find(name)))
        part.require_clean()
        [draft] = part.drafts
        draft.name, draft.metric, draft.notes = name, probe.metric(), probe.notes()
        return draft

    def _map(self, table: Table) -> tuple[Table, ColumnMap]:
        named = [*self._mapping.values(), *sorted(self._kept)]
        paths = paths_among(table, dict.fromkeys([*named, *self._saved.mapping.values()]))
        recalled = recall_mapping(self._saved, [*table.columns, *paths], named)
        mapping = recalled | self._mapping
        table = with_paths(table, {path: root for path, root in paths.items() if path in (*named, *mapping.values())})
        _require_paths(table, [*self._mapping.values(), self._options.get("output_column") or ""])
        mapped = map_columns(table.columns, mapping, self._options.get("keep", ()), self._options.get("output_column"))
        output = self._options.get("output_column")
        if self._options.get("transcript") and output in table.columns and not mapped.has_input:
            mapped.transcript, mapped.templated = output, False
        if used := [f"{field}={column}" for field, column in recalled.items() if field not in self._mapping]:
            table.notes.append(f"Columns are mapped as last time: {', '.join(used)}.")
        table.notes += [
            f"The column {column!r} held `{field}` last time, and this file lacks it."
            for field, column in self._saved.mapping.items()
            if column and column not in table.columns and field not in mapping and field not in mapped.fields
        ]
        if mapping or self._options.get("header_row"):
            self.chosen = SavedColumns(header=table.columns, mapping=mapping)
        return table, mapped

    def _set_for(self, kind: TestType) -> TestSet | None:
        sets = (self.find(self._base), self.find(_split_name(self._base, kind)))
        return next((found for found in sets if found and found.type == kind), None)

    def _target(self, test_set: TestSet | None) -> Target:
        session, options = self._session, self._options
        sides = load_sides(session, test_set, options.get("holdout"), moves=not options.get("append"))
        if test_set is None:
            return Target(sides)
        ids = NumberedIds(lambda: ids_in(session, test_set.version_id))
        return Target(sides, lambda: (test for _, test in iter_tests(session, test_set.version_id)), ids)


def _require_paths(table: Table, names: list[str]) -> None:
    for name in names:
        if name not in table.columns and any(is_inside(name, column) for column in table.columns):
            known = f" The first rows have {listed(paths)}." if (paths := listed_paths(table)) else ""
            raise BadInput(f"No row of {table.name} has the field {name!r}.{known}")


def _whole_objects(mapped: ColumnMap, first: Test) -> Iterator[str]:
    """Exports wrap a prompt and its answer in objects, and nothing else would say that those are taken whole."""
    prompt = spelled_out(first.prompt)
    wrapped = isinstance(prompt, dict) or "." in mapped.fields.get("prompt", "")
    for name, value in (("prompt", prompt), ("expected", spelled_out(first.expected[0]) if first.expected else None)):
        if wrapped and isinstance(value, dict) and value and (column := mapped.fields.get(name)):
            hint = field_hint(name, column, value)
            yield f"{column!r} holds JSON objects, which are taken whole as `{name}`. You can choose a field{hint}."


def _split_name(base: str, kind: TestType) -> str:
    return f"{base} ({TYPE_NAMES[kind].lower()})"


def _number(session: Session, test_set: TestSet, draft: Draft) -> int:
    same = stored_already(session, test_set, digest(draft.staged.contents))
    return same.number if same else next_number(session, test_set)


def _check_target(session: Session, workspace: str, draft: Draft, test_set: TestSet | None) -> None:
    if test_set is None:
        free_name(session, TestSet, workspace, draft.name)
    elif test_set.type != draft.type:
        raise BadInput(
            f"The test set {draft.name!r} is {TYPE_NAMES[test_set.type]}, and these tests are "
            f"{TYPE_NAMES[draft.type]}. Import them under another name."
        )


def _store(session: Session, actor: Actor, draft: Draft, preview: ImportPreview, seen: bool) -> Imported:
    test_set = lookup(session, TestSet, actor.workspace, draft.name)
    _check_target(session, actor.workspace, draft, test_set)
    test_set = test_set or TestSet(workspace_id=actor.workspace, name=draft.name, type=draft.type, version_id="")
    before = test_set.version_id
    if seen and before != (preview.current[draft.name].id if draft.name in preview.current else ""):
        raise Conflict(f"Someone changed the test set {draft.name!r} meanwhile. Look at it, then import again.")
    if preview.holdout is not None:
        test_set.holdout_percent = preview.holdout
    current = preview.becomes_current or not before
    if preview.columns and current:
        test_set.columns = preview.columns
    if draft.metric and not test_set.metric_ids:
        test_set.metric_ids = [_stored_metric(session, actor.workspace, draft.metric).id]
    version = store_version(session, test_set, draft.staged, by=actor.name, note=preview.note, current=current)
    if test_set.version_id != before:
        version.sides_from_file = draft.sides_from_file
        record_edit(test_set, seen=None, by=actor.name)
    if version.behaviors:
        ensure_behaviors(session, actor.workspace, list(version.behaviors))
    return Imported(test_set, version, version.id != before, list(draft.notes))


def _stored_metric(session: Session, workspace: str, definition: MetricDef) -> StoredMetric:
    """One that has the detector's name already is the team's own version of it."""
    metric = lookup(session, StoredMetric, workspace, definition.name)
    if metric is None:
        session.add(metric := StoredMetric(workspace_id=workspace, name=definition.name, definition=definition))
    return metric
