"""Results as JUnit XML, in the form that Jenkins's schema allows and GitLab reads.

GitLab keeps one case for each name and shows a failure's text, not its message. Both it and Jenkins attach any file
that `<system-out>` names, so outputs never go there.
"""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO

from sqlalchemy import func, select
from sqlmodel import Session, col

from branchmark import formats
from branchmark.analysis.failures import causes
from branchmark.formats import shorten
from branchmark.model.gate import Check
from branchmark.model.result import Result
from branchmark.runs.results import iter_results
from branchmark.store.tables.runs import ResultRow, Run

MAX_TEXT = 2000  # of a prompt, an output or a reason: CI systems refuse large reports

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def write_junit(session: Session, run: Run, out: BinaryIO, checks: Sequence[Check], *, holdout: bool = False) -> None:
    """One suite for the checks, if there are any, and one with a case for each result."""
    judged = col(ResultRow.verdict).is_not(None)
    query = select(col(ResultRow.verdict), func.count(), func.sum(ResultRow.latency))
    query = query.where(col(ResultRow.run_id) == run.id, judged)
    rows = (
        session.connection()
        .execute((query if holdout else query.where(~col(ResultRow.holdout))).group_by(col(ResultRow.verdict)))
        .all()
    )
    verdicts = Counter({str(verdict): count for verdict, count, _ in rows})
    seconds = sum(waited or 0 for _, _, waited in rows)
    about = {"score": formats.score(run.score, run.kind), "cut off": f"{run.cut_off:,}"}
    outcomes: Counter[str] = Counter("pass" if check.passed else "fail" for check in checks)
    results = iter_results(session, run, holdout=holdout, where=judged)
    suite = run.test_set or run.name

    def lines() -> Iterator[str]:
        yield '<?xml version="1.0" encoding="UTF-8"?>'
        yield f"<testsuites {_totals(run.name, verdicts + outcomes, seconds)}>"
        yield from _suite("gate", outcomes, 0, {}, map(_check_case, checks))
        yield from _suite(suite, verdicts, seconds, about, (_result_case(suite, result) for result in results))
        yield "</testsuites>"

    out.writelines(f"{line}\n".encode() for line in lines())


def _suite(
    name: str, verdicts: Mapping[str, int], seconds: float, properties: Mapping[str, str], cases: Iterable[str]
) -> Iterator[str]:
    if verdicts:
        yield f'  <testsuite {_totals(name, verdicts, seconds)} skipped="0">'
        if properties:
            listed = "".join(f'<property name="{key}" value="{_xml(value)}"/>' for key, value in properties.items())
            yield f"    <properties>{listed}</properties>"
        yield from cases
        yield "  </testsuite>"


def _totals(name: str, verdicts: Mapping[str, int], seconds: float) -> str:
    counts = (
        f'tests="{sum(verdicts.values())}" failures="{verdicts.get("fail", 0)}" errors="{verdicts.get("error", 0)}"'
    )
    return f'name="{_xml(name)}" {counts} time="{seconds:.3f}"'


def _check_case(check: Check) -> str:
    problem = "" if check.passed else _problem("failure", check.finding, check.finding)
    return _case("gate", check.title, 0, problem)


def _result_case(suite: str, result: Result) -> str:
    test, reply = result.test, result.reply
    name = f"{test.id}: {shorten(test.text, 80)}" + (f" (repeat {result.repeat + 1})" if result.repeat else "")
    group = f"{suite}.{test.behavior}" if test.behavior else suite
    seconds = (reply and reply.latency) or 0
    if result.verdict == "pass":
        return _case(group, name, seconds, "")
    texts = [
        *causes(result),
        f"Prompt: {test.text}",
        *(f"Expected: {answer}" for answer in test.expected),
        *([f"Output{' (cut off)' if reply.cut_off else ''}: {reply.output}"] if reply else []),
    ]
    body = "\n\n".join(text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "…" for text in texts)
    return _case(group, name, seconds, _problem("failure" if result.verdict == "fail" else "error", texts[0], body))


def _case(group: str, name: str, seconds: float, problem: str) -> str:
    start = f'    <testcase classname="{_xml(group)}" name="{_xml(name)}" time="{seconds:.3f}"'
    return f"{start}>{problem}</testcase>" if problem else f"{start}/>"


def _problem(tag: str, message: str, body: str) -> str:
    return f'<{tag} message="{_xml(shorten(message, 200))}">{_xml(body)}</{tag}>'


def _xml(text: str) -> str:
    """XML has no way to write most control characters, so they are spelled out."""
    return html.escape(_NOT_XML.sub(lambda found: f"\\u{ord(found[0]):04x}", text))
