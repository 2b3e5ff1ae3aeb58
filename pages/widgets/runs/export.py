"""Downloading a run's results."""

from functools import partial
from io import BytesIO

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.exports import FILE_TYPES, ExportFormat, export_results, fits_a_workbook
from branchmark.store.tables.runs import Run
from pages.widgets.shell.dialogs import show_dialog

_LABELS: dict[ExportFormat, str] = {"csv": "CSV", "xlsx": "Excel", "jsonl": "JSON Lines", "junit": "JUnit XML"}


def export_dialog(actor: Actor, run: Run) -> None:
    show_dialog("Export the results", _formats, actor, run)


def _formats(actor: Actor, run: Run) -> None:
    """A file is made only when its button is pressed."""
    key = f"export.{run.id}"
    holdout = run.planned > run.total and st.checkbox(
        "Include held-out results", key=f"{key}.holdout", help="Tuning on what you read there spends them."
    )
    stem = "".join(character if character.isalnum() else "-" for character in run.name).strip("-") or "results"
    with st.spinner("Checking the results"):
        fits = fits_a_workbook(actor, run.id, holdout=holdout)
    for format, label in _LABELS.items():
        ending, media_type = FILE_TYPES[format]
        too_large = format == "xlsx" and not fits
        st.download_button(
            label,
            partial(_file, actor, run.id, format, holdout),
            file_name=f"{stem}.{ending}",
            mime=media_type,
            key=f"{key}.{format}",
            on_click="ignore",
            disabled=too_large,
            help="A text is too long for a cell of Excel, or there are too many rows." if too_large else None,
            width="stretch",
        )


def _file(actor: Actor, run_id: str, format: ExportFormat, holdout: bool) -> BytesIO:
    out = BytesIO()
    export_results(actor, run_id, format, out, holdout=holdout)
    return out
