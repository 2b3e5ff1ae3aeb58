"""A gate's report as Markdown, for a pull request.

Users' text goes into code spans: forges turn even escaped text into mentions, issue links and emoji.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from sqlmodel import Session, col

from branchmark import formats
from branchmark.analysis.breakdown import break_down, extreme_results, moved_tests
from branchmark.analysis.compare import compare
from branchmark.analysis.sentence import largest, measure_lines, reading
from branchmark.model.gate import Check, GateReport
from branchmark.model.result import Result
from branchmark.model.run import SCORED
from branchmark.model.scores import number_name
from branchmark.runs.results import iter_results
from branchmark.store.tables.runs import Evaluation, ResultRow, Run

# With these, a summary stays far below the size that a comment may have.
SHOWN_ROWS = 12
SHOWN_TESTS = 10


def markdown_summary(session: Session, run: Run, report: GateReport) -> str:
    """The checks; then what moved since the baseline or the parent or, without one, what failed."""
    lines = [f"### {_mark(report.passed)} Gate {'passed' if report.passed else 'failed'}: {code(run.name)}", ""]
    lines += map(_check_line, report.checks)
    lines += (f"- 👥 **Audit**: {note}" for note in report.notes)
    if run.kind == "evaluation" and run.status in SCORED:
        baseline_id = report.rescore_id or report.baseline_id or run.parent_id
        changes = list(_changes(session, session.get_one(Run, baseline_id), run, report)) if baseline_id else []
        lines += changes or _failures(session, run)
    return "\n".join(lines) + "\n"


def code(text: str, width: int = 200) -> str:
    line = "".join(character if character.isprintable() else "\ufffd" for character in formats.shorten(text, width))
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line or not line else f"`{line}`"


def _changes(session: Session, baseline: Run, run: Run, report: GateReport) -> Iterator[str]:
    comparison = compare(session, baseline, run, shared_only=False)
    if not comparison.comparable:
        return
    breakdown = break_down(session, baseline, run)
    yield ""
    if report.edge is None:
        yield from (f"Against {code(baseline.name)}: {comparison.sentence}", "")
    yield f"Changed: {code(comparison.label)}"
    if breakdown.tests_to_settle:
        yield from ("", f"About {breakdown.tests_to_settle:,} tests would settle it.")
    sections = {"Behavior": breakdown.behaviors, "Metric": breakdown.metrics}
    sections |= {f"Part of {_cell(metric)}:": shifts for metric, shifts in breakdown.parts.items()}
    rows: list[tuple[str, ...]] = [
        (
            f"{part} {_cell(shift.name)}",
            *(formats.percent(shift.before), formats.percent(shift.after), formats.points(shift.delta)),
            f"{formats.delta_interval(shift.interval)}, {reading(shift)}",
        )
        for part, shifts in sections.items()
        for shift in largest(shifts, SHOWN_ROWS)
    ]
    rows += [
        (
            f"Mean of {_cell(number_name(metric, shift.name))}",
            *(formats.number(shift.before), formats.number(shift.after), formats.delta(shift.delta, "tracked")),
            formats.delta_interval(shift.interval, "tracked") if shift.interval else "",
        )
        for metric, shifts in breakdown.numbers.items()
        for shift in shifts[:SHOWN_ROWS]
    ]
    # A pair of dollar signs would start a formula.
    rows += [(*(text.replace("$", r"\$") for text in line), "") for line in measure_lines(breakdown.measures)]
    yield from _table(("", "Before", "After", "Change", "95% interval"), rows)
    broken = [test.child_position for test in moved_tests(session, baseline, run) if test.after < test.before]
    worst = extreme_results(session, run, shown := broken[:SHOWN_TESTS], best=False)
    yield from _listed(formats.count(len(broken), "broken test"), [worst[at] for at in shown], len(broken))


def _failures(session: Session, run: Run) -> Iterator[str]:
    summary = session.get_one(Evaluation, run.id).summary
    worst = sorted(summary.behaviors.items() if summary else (), key=lambda item: item[1].rate or 0)[:SHOWN_ROWS]
    rows = [
        (_cell(name), formats.percent(tally.rate), f"{tally.failed:,}", f"{tally.errors:,}") for name, tally in worst
    ]
    yield from _table(("Behavior", "Pass rate", "Failed", "Errors"), rows)
    for verdict, total, noun in (("fail", run.failed, "failure"), ("error", run.errors, "error")):
        results = iter_results(session, run, where=col(ResultRow.verdict) == verdict)
        yield from _listed(formats.count(total, noun), list(islice(results, SHOWN_TESTS)), total)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield ""
        yield from (f"| {' | '.join(row)} |" for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows))


def _listed(title: str, results: Sequence[Result], total: int) -> Iterator[str]:
    if not results:
        return
    yield from ("", f"<details><summary>{title}</summary>", "")
    for result in results:
        expected = f", expected {code(result.test.expected[0], 80)}" if result.test.expected else ""
        outcome = result.error if result.verdict == "error" else result.reply and result.reply.output
        yield f"- {code(result.test.text, 120)} gave {code(outcome or '(nothing)', 160)}{expected}"
    if total > len(results):
        yield f"- and {total - len(results):,} more"
    yield from ("", "</details>")


def _cell(text: str) -> str:
    """Parsers disagree on an escaped bar inside a code span, so a look-alike stands in for it."""
    return code(text.replace("|", "¦"), 60)


def _check_line(check: Check) -> str:
    subject = f" {code(check.subject)}" if check.subject else ""
    cause = f" {code(check.cause)}" if check.cause else ""
    return f"- {_mark(check.passed)} **{check.rule}**{subject}: {check.detail}{cause}"


def _mark(passed: bool) -> str:
    return "✅" if passed else "❌"
