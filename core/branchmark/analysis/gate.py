"""The CI gate. Whatever cannot be shown to hold fails."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlmodel import Session

from branchmark import formats
from branchmark.analysis.audits import regression_note, score_note
from branchmark.analysis.compare import scored_alike
from branchmark.analysis.falls import Fall, hidden_falls
from branchmark.analysis.regression import Regression, regression
from branchmark.analysis.sentence import sentence
from branchmark.analysis.tracked_regression import tracked_regression
from branchmark.errors import BadInput
from branchmark.model.edge import Edge
from branchmark.model.gate import Check, GateReport, GateRules
from branchmark.model.reliability import pass_k_named
from branchmark.model.run import SCORED, Summary
from branchmark.runs.edges import baseline_revision, edge_between
from branchmark.runs.find import find_run
from branchmark.runs.results import load_vector
from branchmark.store.tables.runs import Evaluation, Revision, Run

SHOWN_BEHAVIORS = 10
GIVE_ONE = "Give it one with --parent, or name a baseline with --against."
NO_PARENT = f"The run has no parent. {GIVE_ONE}"


@dataclass(frozen=True)
class Baseline:
    run: Run
    revision: int
    # The two runs as they are compared. Either may be a re-score, with the other's metrics.
    before: Run
    after: Run


def require_rules(session: Session, run: Run, rules: GateRules) -> None:
    """Refuses rules that would be ignored for this run, or could not fail."""
    if run.kind == "tracked":
        rules.require_tracked(session.get_one(Revision, (run.id, run.revision)).experiment)
    else:
        rules.require_fractions()
        rules.require_chosen_tests(session.get_one(Evaluation, run.id).snapshot)


def judge(session: Session, run: Run, rules: GateRules, baseline: Baseline | str) -> GateReport:
    """Where there is no `baseline`, it is the reason."""
    evaluation = session.get(Evaluation, run.id)
    summary = (evaluation and evaluation.summary) or Summary()
    if evaluation and run.status == "stopped":
        return _judge_stopped(session, run, evaluation, rules)
    checks, about, notes = [finished(run)], {}, [score_note(run, rules)]
    if evaluation:
        checks.append(_few_errors(session, run, summary, rules.max_errors))
    if checks[0].passed:
        if not rules.checks_score:
            checks[0] = checks[0].model_copy(update={"detail": f"{checks[0].detail} No rule checks its score."})
        if rules.min_score is not None:
            checks.append(_min_score(run, rules.min_score))
        checks += [_must_pass(summary, behavior) for behavior in dict.fromkeys(rules.must_pass)]
        if rules.no_regression and isinstance(baseline, Baseline):
            found = _regression(session, baseline, rules)
            checks.append(_no_regression(run, baseline, found, rules))
            # These can fail a gate whatever people say of the shared tests.
            held = None if found.edited or found.dropped or found.edge.incomplete or found.falls else checks[-1].passed
            notes.append(regression_note(session, baseline.before, baseline.after, rules, held=held))
            rescore_id = None if baseline.before.id == baseline.run.id else baseline.before.id
            about = {"baseline_id": baseline.run.id, "rescore_id": rescore_id, "edge": found.edge}
        elif rules.no_regression:
            checks.append(Check(rule="No regression", passed=False, detail="No baseline.", cause=str(baseline)))
    passed = all(check.passed for check in checks)
    outcome = {"passed": passed, "checks": checks, "notes": list(filter(None, notes))}
    return GateReport.model_validate({"run_id": run.id, "run": run.name, **outcome, **about})


def _judge_stopped(session: Session, run: Run, evaluation: Evaluation, rules: GateRules) -> GateReport:
    """A run that stopped early can show one thing only: that it is no worse than its parent."""
    errors = _few_errors(session, run, evaluation.summary or Summary(), rules.max_errors)
    stopping, edge, baseline = evaluation.snapshot.stop_early, run.edge, None
    if rules.asks_only_for_no_regression:
        with suppress(BadInput):
            baseline = find_baseline(session, run, rules.against).run
    if not (baseline and baseline.id == run.parent_id and stopping and edge and edge.interval):
        check = Check(
            rule="Finished", passed=False, detail="It stopped early, and this gate needs every test. Resume it."
        )
        return GateReport(run_id=run.id, run=run.name, passed=False, checks=[errors, check])
    # Edited and dropped tests were counted only against a parent that it was launched to beat.
    whole, shown = not (stopping.unshared or stopping.race or run.source == "manual"), edge.interval[0] > 0
    detail = sentence(edge, run.kind)
    if edge.interval[1] >= -rules.tolerance and not (whole and shown):
        detail += " That does not settle this gate, which also counts edited and dropped tests. Resume the run."
    if fall := _first_refused(hidden_falls(session, baseline, run), rules):
        detail, shown = f"{detail} {fall.finding}", False
    checks = [errors, Check(rule="No regression against", subject=baseline.name, passed=whole and shown, detail=detail)]
    passed = all(check.passed for check in checks)
    return GateReport(run_id=run.id, run=run.name, passed=passed, checks=checks, baseline_id=baseline.id, edge=edge)


def finished(run: Run) -> Check:
    if run.status not in SCORED:
        detail = f"Its status is {run.status}, so it has no score."
        return Check(rule="Finished", passed=False, detail=detail, cause=run.reason or "")
    if run.score is None:
        return Check(rule="Finished", passed=False, detail="It ended without a score.")
    tests = f" on {formats.count(run.tests, 'test')}" if run.kind == "evaluation" else ""
    tests = f" by {run.metric}{tests}" if run.kind == "evaluation" and pass_k_named(run.metric) else tests
    tests += f", with {formats.count(run.cut_off, 'answer')} cut off" if run.cut_off else ""
    return Check(rule="Finished", passed=True, detail=f"It scored {formats.score(run.score, run.kind)}{tests}.")


def _few_errors(session: Session, run: Run, summary: Summary, allowed: int) -> Check:
    # The vector also counts a result that failed one metric while the metric it is scored by broke.
    vector = load_vector(session, run.id)
    errors = max(max(sum(vector.errors) if vector else 0, run.errors) + summary.holdout_errors, run.status == "partial")
    detail = f"{formats.count(int(errors), 'error')}, with {allowed:,} allowed."
    return Check(rule="Errors", passed=errors <= allowed, detail=detail)


def _min_score(run: Run, threshold: float) -> Check:
    rule = "Minimum score"
    direction = "higher" if run.kind == "evaluation" else run.direction
    if direction is None or run.score is None:
        return Check(rule=rule, passed=False, detail="It is not known whether higher or lower is better.")
    passed = _reaches(run.score, threshold) if direction == "higher" else _reaches(threshold, run.score)
    score, limit = formats.score(run.score, run.kind), formats.score(threshold, run.kind)
    if score == limit and not passed:
        score = f"{run.score:.6%}" if run.kind == "evaluation" else repr(run.score)
    relation = "meets" if passed else "is below" if direction == "higher" else "is worse than"
    return Check(rule=rule, passed=passed, detail=f"{score} {relation} {limit}.")


def _must_pass(summary: Summary, behavior: str) -> Check:
    tally = summary.behaviors.get(behavior)
    if tally is None:
        known = ", ".join(sorted(summary.behaviors)[:SHOWN_BEHAVIORS])
        detail = "The run has no test of this behavior." + (" It has:" if known else "")
        return Check(rule="Must pass", subject=behavior, passed=False, detail=detail, cause=known)
    total = tally.passed + tally.failed + tally.errors
    errors = f", with {formats.count(tally.errors, 'error')}" if tally.errors else ""
    detail = f"{tally.passed:,} of {total:,} passed{errors}."
    return Check(rule="Must pass", subject=behavior, passed=tally.passed == total, detail=detail)


def find_baseline(session: Session, run: Run, against: str | None) -> Baseline:
    if against is not None:
        baseline = find_run(session, run.workspace_id, against, tests=run.test_set_id, gated=True)
    elif run.parent_id is None:
        raise BadInput(f"The run's parent was deleted. {GIVE_ONE}" if run.parent_deleted else NO_PARENT)
    else:
        attempt, baseline = run, session.get_one(Run, run.parent_id)
        # Another try at a run that failed its gate is held against that run's baseline, or it would pass by retrying.
        while attempt.source in ("rerun", "rescore", "replicate") and baseline.gate_failed:
            if baseline.parent_id is None:
                raise BadInput(f"{baseline.name!r} failed its gate and has no parent. Name a baseline with --against.")
            attempt, baseline = baseline, session.get_one(Run, baseline.parent_id)
    revision = baseline_revision(session, baseline, run, against)
    if (baseline.id, revision) == (run.id, run.revision):
        raise BadInput(f"{against!r} is this run itself. Name another.")
    return Baseline(baseline, revision, *scored_alike(session, baseline, run))


def _regression(session: Session, baseline: Baseline, rules: GateRules) -> Regression:
    if baseline.before.kind == baseline.after.kind == "evaluation":
        return regression(session, baseline.run, baseline.before, baseline.after, allow_dropped=rules.allow_dropped)
    if baseline.before.kind == baseline.after.kind:
        return tracked_regression(session, baseline.before, baseline.revision, baseline.after)
    return Regression(edge_between(session, baseline.before, baseline.after, revision=baseline.revision))


def _no_regression(run: Run, baseline: Baseline, outcome: Regression, rules: GateRules) -> Check:
    def check(passed: bool, detail: str, cause: str = "") -> Check:
        cause = cause or outcome.edge.evidence_note or ""
        return Check(rule="No regression against", subject=baseline.run.name, passed=passed, detail=detail, cause=cause)

    edge = outcome.edge
    if not edge.comparable or edge.delta is None:
        reason = edge.reason or f"The baseline is {baseline.run.status}."
        hint = " --rescore scores the baseline's outputs with this run's metrics." if "metric" in edge.levers else ""
        can_help = hint and run.kind == "evaluation" and not (rules.rescore or edge.outdated or edge.unscored)
        return check(False, "The runs are not comparable." + (hint if can_help else ""), reason)
    notes = {
        "That is against an earlier revision.": edge.parent_changed,
        "The baseline's outputs were scored again, with this run's metrics.": baseline.before.id != baseline.run.id,
        f"Paired by id: {formats.count(outcome.edited, 'edited test')}.": outcome.edited,
        f"Counted as broken: {formats.count(outcome.dropped, 'test')} dropped or held out since the baseline, "
        "which --allow-dropped allows.": outcome.dropped,
        "Wrong answers that now name no class count as no gain, though they raise the score.": outcome.abstained,
    }
    found = " ".join([sentence(edge, run.kind), *(note for note, holds in notes.items() if holds)])
    if edge.incomplete > rules.max_errors:
        return check(False, f"{found} Retry the errors of both runs.")
    if run.kind == "tracked" and edge.dropped and not rules.allow_dropped:
        rows = formats.count(edge.dropped, "row")
        return check(False, f"{found} It lacks {rows} that the baseline predicted, which --allow-dropped allows.")
    if edge.rows_differ:
        return check(False, f"{found} The scores are not of the same rows.")
    if outcome.doubt:
        return check(False, f"{found} Its predictions do not bear out its score.", outcome.doubt)
    if (allowance := _allowance(edge, rules)) is None:
        if rules.allow_noise and edge.seed_only:  # what was not recorded may have changed too
            return check(False, f"{found} A gate allows noise only where an interval reaches zero.")
        return check(False, found)
    if fall := _first_refused(outcome.falls, rules):
        return check(False, f"{found} {fall.finding}")
    return check(True, f"{found} {allowance}".rstrip())


def _allowance(edge: Edge, rules: GateRules) -> str | None:
    """Why the delta passes, which needs no words where it is no fall. None where it fails."""
    if edge.delta is None:
        return None
    if edge.delta >= 0:
        return ""
    if _reaches(edge.delta, -rules.tolerance):
        return "The tolerance allows it."
    return "Noise is allowed." if rules.allow_noise and edge.interval and edge.interval[1] >= 0 else None


def _first_refused(falls: Sequence[Fall], rules: GateRules) -> Fall | None:
    return next((fall for fall in falls if _allowance(fall.edge, rules) is None), None)


def _reaches(value: float, threshold: float) -> bool:
    """Equal passes, however a sum was rounded. The allowance is relative, as a tracked score may be of any size."""
    return value >= threshold or math.isclose(value, threshold, rel_tol=1e-9)
