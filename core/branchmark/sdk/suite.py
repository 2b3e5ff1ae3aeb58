"""What the Python API knows of the pytest session that calls it. Every pytest imports this, so it stays light."""

import re
from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from branchmark.connection import Connection
    from branchmark.model.gate import GateReport
    from branchmark.runs.record import RunRecord

LONGEST_NAME = 150  # which leaves room for a number, or a grid's values


class Finding(NamedTuple):
    """A run or a failed gate, which is shown if the test fails."""

    connection: "Connection"
    run_id: str
    heading: str
    report: "GateReport | None" = None


@dataclass
class Caller:
    """A test or a fixture, and what it has made."""

    name: str
    runs: list[Finding] = field(default_factory=list)
    failed_gates: list[Finding] = field(default_factory=list)
    asked: Counter[str] = field(default_factory=Counter)  # how many runs it began on each set

    def __post_init__(self) -> None:
        name = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", self.name)
        if len(name) > LONGEST_NAME:
            name = f"{name[: LONGEST_NAME - 10]}… {sha256(self.name.encode(errors='replace')).hexdigest()[:8]}"
        self.name = name


@dataclass
class Suite:
    baseline: str | None  # a tag
    accepting: bool  # its runs become the baselines, so they are held against none
    callers: list[Caller] = field(default_factory=list)  # the test, and the fixtures that it is setting up
    scored: list[tuple[str, tuple[str, str | None, str | None]]] = field(default_factory=list)  # by id and place

    @property
    def caller(self) -> Caller:
        return self.callers[-1]

    def set_for_rows(self, parent: str | None) -> str | None:
        """Rows in code are their caller's own set. Only a parent that was picked out gives them its set."""
        return self.caller.name if not parent or parent.partition(":")[0] == "latest" else None

    def with_baseline(self, connection: "Connection", fields: dict[str, Any], tests: str | None) -> dict[str, Any]:
        """Names the run after its caller. That name finds its baseline, so tests that share a set have one each."""
        from branchmark.actions.suites import named_baseline

        asked = self.caller.asked
        asked[tests or ""] += 1
        number = asked[tests or ""]
        fields = fields | {"name": fields.get("name") or self.caller.name + (f" ({number})" if number > 1 else "")}
        if not self.baseline or "parent" in fields:
            return fields
        parent = connection.call(named_baseline, self.baseline, fields["name"], tests)
        # A setting that was deleted from the test must not come back from its baseline.
        return fields | {"parent": parent, "inherit": False} if parent else fields

    def add_run(self, connection: "Connection", run: "RunRecord") -> None:
        self.caller.runs.append(Finding(connection, run.id, repr(run)))
        if run.score is not None:
            self.scored.append((run.id, connection.place))

    def add_gate(self, connection: "Connection", report: "GateReport") -> "GateReport":
        from branchmark.analysis.gate import NO_PARENT
        from branchmark.model.gate import BriefReport

        cause = "Name the baselines' tag, as in --branchmark-baseline main."
        if self.baseline:
            cause = f"This test has no run with the tag {self.baseline!r} yet. Record one with --branchmark-accept."
        checks = [
            each.model_copy(update={"cause": cause}) if each.cause == NO_PARENT else each for each in report.checks
        ]
        brief = BriefReport(**dict(report) | {"checks": checks})
        if not brief.passed:
            self.caller.failed_gates.append(Finding(connection, brief.run_id, brief.in_full(), report))
        return brief


SESSIONS: list[Suite] = []  # more than one where a test itself runs pytest


def current_suite() -> Suite | None:
    """None outside a test and its fixtures."""
    return SESSIONS[-1] if SESSIONS and SESSIONS[-1].callers else None
