"""A gate's report of a run that this process executed."""

from dataclasses import dataclass
from pathlib import Path

from branchmark.access.actor import Actor
from branchmark.actions.gate import check_gate
from branchmark.connection import LocalConnection
from branchmark.model.gate import GateReport, GateRules
from branchmark.sdk import files


@dataclass(frozen=True)
class LocalReader:
    actor: Actor

    def gate(self, ref: str, rules: GateRules) -> GateReport:
        return check_gate(self.actor, ref, rules)


def write_reports(
    reader: LocalReader, found: GateReport, _: GateRules, junit: Path | None, markdown: Path | None
) -> None:
    files.write_reports(LocalConnection(reader.actor), found, junit, markdown)
