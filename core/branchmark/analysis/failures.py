"""The results that made a gate fail, as plain text for a test runner's report.

Each line starts with a word of ours, as a CI runner obeys one that starts with "::".
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, func
from sqlmodel import Session, col

from branchmark import formats
from branchmark.analysis.breakdown import extreme_results, moved_tests
from branchmark.model.gate import GateReport
from branchmark.model.result import Result
from branchmark.runs.results import iter_results, with_tests
from branchmark.store.tables.runs import ResultRow, Run
from branchmark.store.tables.testsets import TestRow

LABEL_WIDTH = 10


@dataclass(frozen=True)
class _Group:
    title: str
    total: int
    results: list[Result]  # the first of them
    before: dict[int, Result] = field(default_factory=dict)  # the baseline's, by the position of the run's test


def causes(result: Result) -> list[str]:
    """Why a result did not pass."""
    return [
        f"{metric.name}: {metric.error or metric.reason or 'failed'}"
        for metric in result.metrics
        if not metric.passed and not metric.report_only
    ] or [result.error or "failed"]


def failure_lines(session: Session, run: Run, report: GateReport | None, limit: int, width: int) -> Iterator[str]:
    """Up to `limit` results for each check that failed, or without a report the run's errors and failures."""
    seen: set[tuple[int, int]] = set()
    for group in _groups(session, run, report, limit):
        if fresh := [result for result in group.results if (result.position, result.repeat) not in seen]:
            seen.update((result.position, result.repeat) for result in fresh)
            above = len(group.results) - len(fresh)
            yield from ("", group.title + (f" ({above:,} shown above):" if above else ":"))
            for result in fresh:
                yield from _result_lines(result, group.before.get(result.position), width)
            if more := group.total - len(group.results):
                yield from ("", f"  and {more:,} more: branchmark results {run.id}")


def _groups(session: Session, run: Run, report: GateReport | None, limit: int) -> Iterator[_Group]:
    def matching(noun: str, where: ColumnElement[bool], of: str = "") -> _Group:
        total = session.scalar(with_tests(run, func.count()).where(where, ~col(ResultRow.holdout))) or 0
        first = [result for _, result in zip(range(limit), iter_results(session, run, where=where), strict=False)]
        return _Group(formats.count(total, noun) + of, total, first)

    failed = [] if report is None else [check for check in report.checks if not check.passed]
    rules, verdict = {check.rule for check in failed}, col(ResultRow.verdict)
    lists_all = report is None or "Minimum score" in rules
    if report is not None and "No regression against" in rules and report.edge and (report.edge.delta or 0) < 0:
        yield (broken := _broken(session, session.get_one(Run, report.rescore_id or report.baseline_id), run, limit))
        lists_all |= broken.total < report.edge.broken  # the others were edited or dropped
    for behavior in (check.subject for check in failed if check.rule == "Must pass"):
        yield matching("failure", (verdict == "fail") & (col(TestRow.behavior) == behavior), f" of {behavior!r}")
    if lists_all:
        yield matching("failure", verdict == "fail")
    yield matching("error", verdict == "error")


def _broken(session: Session, baseline: Run, run: Run, limit: int) -> _Group:
    """Of a test with repeats, the run's worst and the baseline's best."""
    broken = [test for test in moved_tests(session, baseline, run) if test.after < test.before]
    shown = broken[:limit]
    now = extreme_results(session, run, [test.child_position for test in shown], best=False)
    then = extreme_results(session, baseline, [test.parent_position for test in shown], best=True)
    before = {test.child_position: then[test.parent_position] for test in shown}
    return _Group(formats.count(len(broken), "broken test"), len(broken), [now[at] for at in before], before)


def _result_lines(result: Result, before: Result | None, width: int) -> Iterator[str]:
    test, reply = result.test, result.reply
    name = test.id + (f", repeat {result.repeat + 1}" if result.repeat else "")
    rows = [("test", name + (f" ({test.behavior})" if test.behavior else "")), ("prompt", test.text)]
    rows += (("expected", answer) for answer in test.expected)
    if reply:
        rows.append(("cut off" if reply.cut_off else "output", reply.output))
        rows += (("called", f"{call.name} {call.arguments}") for call in reply.tool_calls)
    if before and before.reply:
        rows.append(("before", before.reply.output))
    if before and result.verdict == "pass":  # a graded score fell, and still passes
        rows.append(("reason", f"Its score fell from {before.score:.3g} to {result.score:.3g}."))
    else:
        rows += (("reason", cause) for cause in causes(result))
    yield ""
    for label, text in rows:
        yield f"  {label:<{LABEL_WIDTH}}{formats.printable(_one_line(text, width)) or '(nothing)'}"


def _one_line(text: str, width: int) -> str:
    """Spaces stay, as they may be why it failed. A long text keeps its end, where the answer often is."""
    if len(text) > width:
        text = f"{text[: width // 2]} … {text[-width // 2 :]}"
    return "\\n".join(text.splitlines())
