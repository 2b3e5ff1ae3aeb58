"""What a test suite needs beside runs and gates: a baseline for each of its tests, and the results that failed."""

from collections.abc import Sequence
from contextlib import suppress

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.actions.runs import edit_run, read_run
from branchmark.analysis.failures import failure_lines
from branchmark.errors import NotFound
from branchmark.model.base import Name
from branchmark.model.gate import GateReport
from branchmark.runs.find import find_run, latest_run


@public()
def named_baseline(actor: Actor, tag: Name, name: Name, tests: Name | None) -> str | None:
    """The id of `latest:TAG` among the runs of this name."""
    with actor.read() as session, suppress(NotFound):
        return latest_run(session, actor.workspace, tag, tests, name=name).id
    return None


@public()
def tag_runs(actor: Actor, refs: Sequence[str], tag: Name) -> None:
    actor.require_editor()
    for run in [read_run(actor, ref) for ref in refs]:
        edit_run(actor, run.id, tags=[*run.tags, tag])


@public()
def describe_failures(actor: Actor, ref: str, report: GateReport | None, *, limit: int, width: int) -> list[str]:
    actor.refuse_agent("An agent reads failures through its own tools, which leave out the tests that are held out.")
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        if report is not None and report.edge:  # a report can name a run of any workspace
            find_run(session, actor.workspace, report.rescore_id or report.baseline_id or "")
        return list(failure_lines(session, run, report, limit, width)) if run.kind == "evaluation" else []
