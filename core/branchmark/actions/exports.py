"""Exporting a run's results."""

from pathlib import Path
from typing import BinaryIO, Literal, get_args

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.analysis.exports import within_excel_limits, write_results
from branchmark.analysis.gate import finished
from branchmark.analysis.junit import write_junit
from branchmark.errors import BadInput
from branchmark.runs.find import find_run

ExportFormat = Literal["jsonl", "csv", "xlsx", "junit"]

FILE_TYPES: dict[ExportFormat, tuple[str, str]] = {
    "csv": ("csv", "text/csv"),
    "xlsx": ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "jsonl": ("jsonl", "application/jsonl"),
    "junit": ("xml", "application/xml"),
}
"""Each format's file ending and media type."""


def format_of(path: Path | None) -> ExportFormat:
    """By the file's ending, and JSON Lines where that says nothing."""
    ending = path.suffix.lower()[1:] if path else ""
    return next((format for format, (own, _) in FILE_TYPES.items() if own == ending), "jsonl")


@public()
def export_results(actor: Actor, ref: str, format: ExportFormat, out: BinaryIO, *, holdout: bool = False) -> None:
    """In file order. `holdout` adds the held-out results. Nothing is written before the request is known to be good."""
    if format not in FILE_TYPES:
        raise BadInput(f"Results cannot be exported as {format!r}. Choose from {', '.join(get_args(ExportFormat))}.")
    if holdout:
        actor.refuse_agent("Held-out results are never shown to an agent.")
    with actor.read() as session:
        run = find_run(session, actor.workspace, ref)
        if run.kind != "evaluation":
            raise BadInput(f"{run.name!r} is a tracked run, which has a score but no results.")
        if format == "junit":
            state = finished(run)  # half a run must not show as all green
            write_junit(session, run, out, [] if state.passed else [state], holdout=holdout)
        else:
            write_results(session, run, format, out, holdout=holdout)


def fits_a_workbook(actor: Actor, ref: str, *, holdout: bool = False) -> bool:
    """Lets a page say so beforehand: a download that fails can give no reason."""
    with actor.read() as session:
        return within_excel_limits(session, find_run(session, actor.workspace, ref), holdout=holdout)
