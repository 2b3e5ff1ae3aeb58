"""Holding a run against a CI gate, and writing the reports."""

from dataclasses import replace
from typing import BinaryIO, Literal

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.actions.rescoring import NO_CALLER, Caller, finished_rescore
from branchmark.analysis.compare import outdated_run
from branchmark.analysis.gate import Baseline, find_baseline, judge, require_rules
from branchmark.analysis.junit import write_junit
from branchmark.analysis.markdown import markdown_summary
from branchmark.errors import BadInput
from branchmark.metrics.versions import same_metrics
from branchmark.model.gate import GateReport, GateRules
from branchmark.model.run import SCORED
from branchmark.runs.find import find_run
from branchmark.store.tables.runs import Evaluation, Run


@public("caller", slow=True)
def check_gate(
    actor: Actor, ref: str, rules: GateRules, *, own: bool = False, caller: Caller = NO_CALLER
) -> GateReport:
    """`own` is for the gate that the run was launched with."""
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        require_rules(session, run, rules)
    baseline: Baseline | str = ""
    try:
        baseline = _baseline(actor, run, rules, caller) if rules.no_regression and run.status in SCORED else ""
    except BadInput as error:
        baseline = str(error)
    with actor.read() as session:
        report = judge(session, find_run(session, actor.workspace, run.id), rules, baseline)
    # A later gate counts only where it found a fall against the parent, or none at all. Trying out a high minimum on
    # a good baseline must not hand its tag back to a worse one.
    decisive = report.baseline_id and rules.against is None and (report.passed or not report.checks[-1].passed)
    if (own or decisive) and run.gate_failed == report.passed and actor.role == "editor" and not actor.agent:
        with actor.write() as session:
            find_run(session, actor.workspace, run.id).gate_failed = not report.passed
    return report


def _baseline(actor: Actor, run: Run, rules: GateRules, caller: Caller) -> Baseline:
    """Re-scored first, where its metrics are only older than the run's, or the rules ask for it."""
    with actor.read() as session:
        found = find_baseline(session, run, rules.against)
        needed = outdated_run(session, found.before, found.after)
        if not needed and rules.rescore and found.run.kind == "evaluation" and found.run.status in SCORED:
            snapshots = (session.get_one(Evaluation, side.id).snapshot for side in (found.before, found.after))
            needed = None if same_metrics(*snapshots) or found.run.test_set_id != run.test_set_id else (found.run, run)
    if not needed or (actor.role != "editor" and not rules.rescore):
        return found
    rescore = finished_rescore(actor, *needed, archived=True, caller=caller)
    if rescore.status not in SCORED:
        raise BadInput(
            f"Scoring the outputs of {needed[0].name!r} again ended as {rescore.status}. {rescore.reason or ''}"
        )
    return replace(found, before=rescore) if needed[0].id == found.run.id else replace(found, after=rescore)


@public()
def write_report(actor: Actor, report: GateReport, format: Literal["junit", "markdown"], out: BinaryIO) -> None:
    with actor.read() as session:
        run = find_run(session, actor.workspace, report.run_id)
        if format == "junit":
            write_junit(session, run, out, report.checks)
        else:
            out.write(markdown_summary(session, run, report).encode())
