"""Holding a run against a CI gate, and writing the reports."""

from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO, Literal

from sqlmodel import Session

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.actions.rescoring import Rescore, finished_rescore, require_scored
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

STILL_NO_BASELINE = (
    "It is still no baseline: an earlier try did not pass its gate, and this one would fail --no-regression. "
    "To accept it, pass that gate with `branchmark gate RUN --no-regression --tolerance DELTA`."
)


@public(slow=True)
def check_gate(
    actor: Actor,
    ref: str,
    rules: GateRules,
    *,
    own: bool = False,
    retry: bool = False,
    baseline_problem: str | None = None,
) -> GateReport:
    """`own` is for the gate that the run was launched with, and `retry` for a resume of one that had not passed it.

    `baseline_problem` is why the caller's re-score failed.
    """
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        require_rules(session, run, rules)
    baseline: Baseline | str = ""
    try:
        if rules.no_regression and run.status in SCORED:
            baseline = baseline_problem or _rescored_baseline(actor, run, rules)
    except BadInput as error:
        baseline = str(error)
    with actor.read() as session:
        report = judge(session, find_run(session, actor.workspace, run.id), rules, baseline)
        if own and report.passed and not rules.no_regression and _retried_with_a_fall(session, run, rules, retry):
            ended, *others = report.checks
            ended = ended.model_copy(update={"detail": f"{ended.detail} {STILL_NO_BASELINE}"})
            return report.model_copy(update={"checks": [ended, *others]})
    # A later gate counts only where it passed, or could not rule out a fall against the parent. Trying out a high
    # minimum on a good baseline must not hand its tag back to a worse one.
    compared = report.baseline_id or (baseline and run.parent_id)  # or tried to, where a re-score failed
    fell = not report.passed and not report.checks[-1].passed
    decisive = compared and ((report.passed or fell) if rules.against is None else fell and compared == run.parent_id)
    if (own or decisive) and run.gate_failed == report.passed and actor.role == "editor" and not actor.agent:
        with actor.write() as session:
            find_run(session, actor.workspace, run.id).gate_failed = not report.passed
    return report


def _retried_with_a_fall(session: Session, run: Run, rules: GateRules, resumed: bool) -> bool:
    """The rules of the first try are not kept, so a weaker gate on another must not make a worse run the baseline."""
    parent = session.get(Run, run.parent_id) if run.parent_id and run.source == "rerun" else None
    return (resumed or bool(parent and parent.gate_failed)) and may_have_fallen(session, run, rules.max_errors)


def may_have_fallen(session: Session, run: Run, max_errors: int) -> bool:
    """Whether it has a baseline with a score, and would fail `no_regression` against it."""
    try:
        baseline = find_baseline(session, run, None)
    except BadInput:  # there is nothing to fall from
        return False
    strict = GateRules(no_regression=True, max_errors=max_errors)
    return baseline.run.status in SCORED and not judge(session, run, strict, baseline).passed


@public()
def needed_rescore(actor: Actor, ref: str, rules: GateRules) -> Rescore | None:
    """What `check_gate` would re-score first, for a caller that can execute that itself."""
    with actor.read() as session, suppress(BadInput):  # the gate says what is wrong
        run = find_run(session, actor.workspace, ref)
        require_rules(session, run, rules)
        if rules.no_regression and run.status in SCORED:
            return _find_baseline(session, actor, run, rules)[1]
    return None


def _find_baseline(session: Session, actor: Actor, run: Run, rules: GateRules) -> tuple[Baseline, Rescore | None]:
    """It needs a re-score where its metrics are only older than the run's, or the rules ask for one."""
    found = find_baseline(session, run, rules.against)
    needed = outdated_run(session, found.before, found.after)
    if not needed and rules.rescore and found.run.kind == "evaluation" and found.run.status in SCORED:
        snapshots = (session.get_one(Evaluation, side.id).snapshot for side in (found.before, found.after))
        needed = None if same_metrics(*snapshots) or found.run.test_set_id != run.test_set_id else (found.run, run)
    if not needed or not (actor.can_edit or rules.rescore):
        return found, None
    return found, Rescore(needed[0].id, needed[1].id, archived=True)


def _rescored_baseline(actor: Actor, run: Run, rules: GateRules) -> Baseline:
    with actor.read() as session:
        found, needed = _find_baseline(session, actor, run, rules)
    if not needed:
        return found
    require_scored(rescore := finished_rescore(actor, needed))
    return replace(found, before=rescore) if needed.original == found.run.id else replace(found, after=rescore)


@public()
def write_report(actor: Actor, report: GateReport, format: Literal["junit", "markdown"], out: BinaryIO) -> None:
    with actor.read() as session:
        run = find_run(session, actor.workspace, report.run_id)
        if format == "junit":
            write_junit(session, run, out, report.checks)
        else:
            out.write(markdown_summary(session, run, report).encode())
