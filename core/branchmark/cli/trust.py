"""Allowing stored runs to load a function of the user's project."""

from pathlib import Path

import click

from branchmark.cli.options import json_option
from branchmark.cli.output import report
from branchmark.errors import BadInput
from branchmark.execution.code_files import is_reference, stored_form
from branchmark.sdk import code_files


@click.command()
@click.argument("references", metavar="FILE.py:FUNCTION...", nargs=-1, required=True)
@json_option
def trust(references: tuple[str, ...], as_json: bool) -> None:
    """Let stored runs load these functions on this machine. Naming one in a run does so too."""
    if wrong := [each for each in references if not is_reference(each)]:
        raise BadInput(f"{wrong[0]!r} names no function. Write FILE.py:FUNCTION.")
    code_files.trust(stored_form(Path(), each) for each in references)
    report(as_json, references, f"Stored runs may now load {', '.join(references)}.")
