"""Making a run of one of Inspect's logs."""

from dataclasses import dataclass
from typing import BinaryIO, TypedDict, Unpack

from sqlmodel import Session

from branchmark.access.actor import Actor
from branchmark.actions.imports import import_tests
from branchmark.actions.launch import launch_all
from branchmark.actions.public import public
from branchmark.errors import BadInput, Conflict, validating
from branchmark.execution.inspect.run import TRANSCRIPT, InspectRun, read_run
from branchmark.formats import count
from branchmark.model.base import Name
from branchmark.model.spec import RunSpec
from branchmark.model.test import Test
from branchmark.runs.create import attach, free_run_name
from branchmark.runs.find import find_evaluation, run_with_key
from branchmark.store.named import lookup
from branchmark.store.tables.runs import Run, Runner
from branchmark.store.tables.testsets import TestSet
from branchmark.testsets.table import Upload
from branchmark.testsets.versions import iter_tests


class Options(TypedDict, total=False):
    name: Name | None  # of the run; by default the task and the model
    test_set: Name | None  # by default the task's name
    scorer: str | None  # the score that decides; by default the one that Inspect shows first
    scale: tuple[float, float] | None  # that score's lowest and highest value, where they are not 0 and 1
    parent: str | None
    parents: dict[str, str]  # by task: the run that is its parent, in place of `parent`
    tags: list[Name]


@dataclass(frozen=True)
class ImportedLog:
    run: Run
    is_new: bool
    task: str
    expected: float  # the score that the run will have
    reported: str | None  # Inspect's figure that this is, such as "accuracy 0.75"
    notes: list[str]


@public(slow=True)
def import_log(
    actor: Actor, file: BinaryIO, filename: Name, runner: Runner = "server", **options: Unpack[Options]
) -> ImportedLog:
    """Queues the run, unless the log has one. Its tests become a version of their set, whose current one stays."""
    actor.require_editor()
    if actor.agent:
        raise BadInput("A log may hold tests that are held out, so only a person can import one.")
    log = read_run(Upload(filename, file.read()), options.get("scorer"), options.get("scale"))
    return store_log(actor, log, filename, runner, **options)


def store_log(
    actor: Actor, log: InspectRun, filename: str, runner: Runner = "server", **options: Unpack[Options]
) -> ImportedLog:
    """For a page, which has read the log to show it. Its scorer and scale were chosen then."""
    actor.require_editor()
    task, key, notes = log.header.eval.task, log.key, list(log.notes)
    test_set, ref = options.get("test_set") or log.spec.tests or task, options.get("parent")
    ref = options.get("parents", {}).get(task, ref)
    with actor.read() as session:
        parent = find_evaluation(session, actor.workspace, ref, tests=test_set) if ref else None
        run = run_with_key(session, actor.workspace, key)
        name = options.get("name") or free_run_name(session, actor.workspace, f"{test_set} · {log.header.eval.model}")
        known = {} if run else _known_tests(session, actor, log, test_set, parent)
    if run:
        if parent and parent.id not in (run.id, run.parent_id):
            with actor.write() as session:
                attach(session, run := session.get_one(Run, run.id), parent, "manual")
        if given := [option for option in ("name", "test_set", "tags") if options.get(option)]:
            notes.append(f"The log has a run already, which keeps its {' and '.join(given).replace('_', ' ')}.")
        return ImportedLog(run, False, task, log.scoring.expected, log.scoring.reported, notes)
    tags = [*log.spec.tags, *options.get("tags", ())]
    with validating(filename):
        own = {"tests": test_set, "name": name, "parent": parent and parent.id, "tags": tags}
        spec = RunSpec.model_validate({field: getattr(log.spec, field) for field in log.spec.model_fields_set} | own)
    try:
        [tests] = import_tests(actor, log.tests(known), name=test_set, output_column=TRANSCRIPT, current=False)
    except BadInput as error:
        raise BadInput(str(error).replace("Input item", f"{filename}, sample")) from None
    if held_out := tests.version.held_out:
        notes.append(
            f"The set holds out {count(held_out, 'test')}, which Inspect's score counts and the run's does not."
        )
    try:
        [run] = launch_all(actor, [spec], runner, "clone", version_id=tests.version.id, key=key)
    except Conflict:
        raise Conflict(f"Someone imported {filename} just now. Import it again to see its run.") from None
    return ImportedLog(run, True, task, log.scoring.expected, log.scoring.reported, notes)


def _known_tests(session: Session, actor: Actor, log: InspectRun, name: str, parent: Run | None) -> dict[str, Test]:
    """For the samples that never ran: the parent's tests, or else the set's."""
    lacking = {sample for sample, epochs in log.attempts.items() if not epochs}
    test_set = lookup(session, TestSet, actor.workspace, name)
    if not (lacking and test_set):
        return {}
    version_id = (parent and parent.test_set_id == test_set.id and parent.version_id) or test_set.version_id
    return {test.id: test for _, test in iter_tests(session, version_id) if test.id in lacking}
