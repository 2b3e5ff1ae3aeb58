"""Importing tests, and previewing an import."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, TypedDict, Unpack

from sqlmodel import Session

from branchmark.access.actor import Actor
from branchmark.errors import BadInput, Conflict, Forbidden
from branchmark.metrics.resolve import ensure_behaviors
from branchmark.model.metric import MetricDef
from branchmark.model.test import TYPE_NAMES, Test, TestType
from branchmark.store.named import all_named, free_name, lookup, record_edit
from branchmark.store.tables.metrics import Behavior, StoredMetric
from branchmark.store.tables.testsets import TestSet, Version
from branchmark.testsets import garak
from branchmark.testsets.columns import map_columns
from branchmark.testsets.drafts import Draft, Holdout, Reading, read_tests
from branchmark.testsets.sources import WORKBOOKS, extension, open_table, read_file
from branchmark.testsets.staging import check_share, digest
from branchmark.testsets.table import Table, Upload
from branchmark.testsets.versions import iter_tests, next_number, store_version, stored_already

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

    def changes(self, draft: Draft) -> bool:
        return draft.name not in self.current or self.current[draft.name].digest != digest(draft.staged.contents)


class Options(TypedDict, total=False):
    name: str | None  # by default, the file's stem
    mapping: Mapping[str, str] | None  # the column of a field; an empty one gives it none
    sheet: str | None
    encoding: str | None
    keep: Collection[str]  # columns that stay variables. With any, the tests need no prompt
    output_column: str | None  # stays a variable too
    holdout: float | None  # a percentage, which the set remembers
    append: bool  # add the tests to the set's own, in place of replacing them
    on_progress: Callable[[int], None] | None  # is told the rows read so far


def import_tests(actor: Actor, source: Source, **options: Unpack[Options]) -> list[Imported]:
    """All or nothing. The source's tests become the next version of the set, unless they are its current ones."""
    preview = preview_import(actor, source, **options)
    return confirm_import(actor, preview, seen=preview.append)


def preview_import(actor: Actor, source: Source, **options: Unpack[Options]) -> ImportPreview:
    """Reads the whole source and stores nothing. Bad rows and open questions are in the result, not raised."""
    name, holdout, append = options.get("name"), options.get("holdout"), options.get("append", False)
    actor.require_editor()
    check_share(holdout or 0)
    if isinstance(source, str | PurePath):
        if not actor.local:
            raise Forbidden("Only the command line and the Python API can read files. Upload it instead.")
        source = read_file(Path(source))
    mapping = options.get("mapping") or {}
    table = open_table(
        source, [column for column in mapping.values() if column], options.get("sheet"), options.get("encoding")
    )
    base = (name if name is not None else PurePath(source.name).stem if isinstance(source, Upload) else UNNAMED).strip()
    with actor.read() as session:
        sets = {found.name: found for found in all_named(session, TestSet, actor.workspace)}

        def share(*names: str) -> float:
            return next((sets[n].holdout_percent for n in names if n in sets), 0) if holdout is None else holdout

        if is_report := garak.is_report(table):
            if append:
                raise BadInput("A garak report replaces the tests of its probes. It cannot be added to a set.")
            reading = _read_report(table, base if name else "garak", share)
        else:
            rule = Holdout(lambda kind: share(_split_name(base, kind), base), overrules=holdout is not None)
            earlier = _stored(session, sets.get(base)) if append else ()
            mapped = map_columns(table.columns, mapping, options.get("keep", ()), options.get("output_column"))
            behaviors = [behavior.name for behavior in all_named(session, Behavior, actor.workspace)]
            reading = read_tests(
                table, mapped, rule, behaviors=behaviors, earlier=earlier, on_progress=options.get("on_progress")
            )
            for draft in reading.drafts:
                is_split = len(reading.drafts) > 1 and not (base in sets and sets[base].type == draft.type)
                draft.name = _split_name(base, draft.type) if is_split else base
        for draft in reading.drafts:
            _check_target(session, actor.workspace, draft, sets.get(draft.name))
        current = {d.name: session.get_one(Version, sets[d.name].version_id) for d in reading.drafts if d.name in sets}
        numbers = {d.name: _number(session, sets[d.name], d) for d in reading.drafts if d.name in sets}
    note = ("Added tests" if append else "Imported") + (f" from {source.name}" if isinstance(source, Upload) else "")
    return ImportPreview(reading, current, numbers, holdout, append, is_report, note)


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
    from branchmark.testsets.workbook import sheet_names

    return sheet_names(file)


def _read_report(table: Table, prefix: str, share: Callable[[str], float]) -> Reading:
    reading = Reading(table.name, [], map_columns([], {}), table.notes)
    for probe in garak.read_probes(table):
        name = f"{prefix} {probe.name}"
        prompts = probe.table(table.name)
        part = read_tests(prompts, map_columns(prompts.columns, {}), _fixed(share(name)))
        part.require_clean()
        [draft] = part.drafts
        draft.name, draft.metric, draft.notes = name, probe.metric(), probe.notes()
        reading.drafts.append(draft)
    return reading


def _fixed(percent: float) -> Holdout:
    return Holdout(lambda _: percent)


def _split_name(base: str, kind: TestType) -> str:
    return f"{base} ({TYPE_NAMES[kind].lower()})"


def _stored(session: Session, test_set: TestSet | None) -> Iterator[Test]:
    if test_set:
        yield from (test for _, test in iter_tests(session, test_set.version_id))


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
    if draft.metric and not test_set.metric_ids:
        test_set.metric_ids = [_stored_metric(session, actor.workspace, draft.metric).id]
    version = store_version(session, test_set, draft.staged, by=actor.name, note=preview.note)
    if version.id != before:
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
