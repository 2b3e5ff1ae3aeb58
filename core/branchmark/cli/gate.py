"""The CI gate's options, which `run`, `rerun`, `resume` and `gate` share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from branchmark.cli.options import grouped
from branchmark.cli.output import complain
from branchmark.connection import Connection
from branchmark.errors import validating
from branchmark.model.gate import GateReport, GateRules
from branchmark.sdk.busy import busy
from branchmark.store.tables.runs import Run


@dataclass(frozen=True)
class GateOptions:
    rules: GateRules | None = None  # None where no gate was asked for
    junit: Path | None = None
    markdown: Path | None = None


def _number(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is no number. Write 0.8 or 80%.") from None


_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
_options = grouped(
    click.option("--min-score", type=_number, metavar="SCORE", help="Gate: the worst score that passes, 0.8 or 80%."),
    click.option("--must-pass", multiple=True, metavar="BEHAVIOR", help="Gate: every result of it must pass."),
    click.option("--no-regression", is_flag=True, help="Gate: the score must not fall against the parent's."),
    click.option("--against", metavar="RUN", help="The baseline of --no-regression, in place of the parent."),
    click.option("--tolerance", type=_number, metavar="DELTA", help="How far the score may fall, 0.02 or 2%."),
    click.option("--allow-noise", is_flag=True, help="A fall fails only if its whole interval is below zero."),
    click.option("--allow-dropped", is_flag=True, help="Tests that the baseline passed may be missing."),
    click.option("--rescore", is_flag=True, help="Where the metrics differ, re-score the baseline with the run's."),
    click.option("--max-errors", type=int, metavar="N", help="Gate: the errors that are allowed.  [default: 0]"),
    click.option("--junit", type=_FILE, help="Write the checks and results as JUnit XML."),
    click.option("--markdown", type=_FILE, help="Write a summary for a pull request."),
)


def gate_options(command: Callable[..., None], *, evaluation: bool = True) -> Callable[..., None]:
    """Passes the options on as one argument, `gate`. Bad ones are refused before the command pays for any call."""

    @functools.wraps(command)
    def with_gate(*args: Any, junit: Path | None, markdown: Path | None, **options: Any) -> None:
        if (junit or markdown) and not options.get("dry_run"):
            from branchmark.sdk.files import empty_reports  # a run without a gate does not wait for the analysis

            empty_reports(junit, markdown)
        values = {name: options.pop(name) for name in GateRules.model_fields}
        given = {name: value for name, value in values.items() if not (value is None or value is False or value == ())}
        with validating("The gate"):
            rules = GateRules(**given) if given else None
        if rules and evaluation:
            rules.require_fractions()
        command(*args, gate=GateOptions(rules, junit, markdown), **options)

    _options(with_gate)
    return with_gate


def apply_gate(connection: Connection, run: Run, report: GateReport | None, gate: GateOptions) -> bool:
    """Whether the command may exit with 0."""
    if gate == GateOptions():
        return run.status == "succeeded"
    from branchmark.sdk.comparing import gate_run  # a run without a gate does not wait for the analysis
    from branchmark.sdk.files import write_reports

    with busy("Writing the reports"):
        report = gate_run(connection, run.id, gate.rules or GateRules()) if report is None else report
        write_reports(connection, report, gate.junit, gate.markdown)
    complain(repr(report))
    return report.passed
