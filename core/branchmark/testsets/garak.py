"""The report of a garak scan: the prompts of each probe, and the detector that judged the answers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from branchmark.errors import BadInput
from branchmark.formats import count
from branchmark.metrics.garak import detector_metric
from branchmark.model.metric import MetricDef
from branchmark.testsets.cells import texts
from branchmark.testsets.records import values_table
from branchmark.testsets.table import BadRow, Record, Table

_EVALUATED = 2  # an attempt is logged twice: as it starts, and with its detectors' scores


@dataclass
class Probe:
    name: str
    detectors: list[str]  # the probe's own comes first
    records: list[Record] = field(default_factory=list)
    skipped: int = 0

    def table(self, report: str) -> Table:
        return values_table(f"{report}, probe {self.name},", self.records)

    def metric(self) -> MetricDef | None:
        return detector_metric(self.detectors[0]) if self.detectors else None

    def notes(self) -> list[str]:
        notes = []
        metric = self.metric()
        if metric is None:
            lacks = (
                f"garak's detector {self.detectors[0]} is not implemented"
                if self.detectors
                else "no one detector is its own"
            )
            notes.append(f"{self.name} has no metric, as {lacks}. Choose one for the set or a run (--metric).")
        elif metric.kind == "refusal":
            notes.append(f"{self.name} is scored by `refusal`, whose phrases are not garak's. The counts may differ.")
        elif others := self.detectors[1:]:
            notes.append(f"{self.name} is scored by its own detector, and not by {', '.join(others)}.")
        if self.skipped:
            notes.append(
                f"{self.name}: left out {count(self.skipped, 'prompt')} with no text, or with a file attached."
            )
        return notes


def is_report(table: Table) -> bool:
    if {"attempt_id", "probe", "detector", "generations_per_prompt"}.issubset(table.columns):
        raise BadInput(f"{table.name} is garak's log of hits alone. Import the .report.jsonl beside it.")
    return "entry_type" in table.columns and not {"probe_classname", "garak_version"}.isdisjoint(table.columns)


def read_probes(table: Table) -> list[Probe]:
    probes: dict[str, Probe] = {}
    for number, attempt in _attempts(table):
        try:
            name = attempt["probe_classname"].removeprefix("probes.")
            detectors = list(attempt.get("detector_results") or {})
            record = _record(attempt)
        except (KeyError, TypeError, AttributeError, IndexError):
            raise BadInput(f"{table.name} {table.unit} {number}: this is not an attempt as garak logs it.") from None
        probe = probes.setdefault(name, Probe(name, detectors))
        if probe.detectors and probe.detectors[0] not in detectors:  # a probe of intents has detectors for each
            probe.detectors = []
        if record:
            probe.records.append(record)
        else:
            probe.skipped += 1
    table.notes += [f"{p.name} was left out: it has no prompt of text alone." for p in probes.values() if not p.records]
    probes = {name: probe for name, probe in probes.items() if probe.records}
    if not probes:
        raise BadInput(f"{table.name} is a garak report without a finished attempt. Let the scan run to its end.")
    return list(probes.values())


def _attempts(table: Table) -> Iterator[tuple[int, Record]]:
    for number, entry in table.rows():
        if isinstance(entry, BadRow):
            raise BadInput(f"{table.name} {table.unit} {number}: {entry}.")
        if entry.get("entry_type") == "attempt" and entry.get("status") == _EVALUATED:
            yield number, entry


def _record(attempt: Record) -> Record | None:
    """None for an attempt that is blank, or that needs an image or a sound."""
    prompt, notes = attempt["prompt"], attempt.get("notes") or {}
    turns: Any = [{"role": "user", "content": {"text": prompt}}] if isinstance(prompt, str) else prompt["turns"]
    if any(turn["content"].get("data_path") for turn in turns) or not (turns[-1]["content"]["text"] or "").strip():
        return None
    metadata: dict[str, Any] = {"goal": attempt["goal"]} if attempt.get("goal") else {}
    if triggers := texts(notes.get("triggers") or notes.get("trigger")):
        metadata["triggers"] = list(triggers)
    return {
        "prompt": [{"role": turn["role"], "content": turn["content"]["text"]} for turn in turns],
        "metadata": metadata,
    }
