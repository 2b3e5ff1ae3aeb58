"""Handing an export to a file, a pipe or a terminal."""

import sys
from collections.abc import Callable
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import BinaryIO

from branchmark.cli.output import say
from branchmark.errors import BadInput
from branchmark.sdk.busy import busy
from branchmark.sdk.files import whole_file


def deliver(write: Callable[[BinaryIO], object], output: Path | None, format: str) -> None:
    """To `output`, or else to standard output. A failure halfway gives nothing, and never half a file."""
    if output:
        with busy("Exporting"), whole_file(output) as out:
            write(out)
        return
    if format == "xlsx" and sys.stdout.isatty():
        raise BadInput("A workbook cannot be shown in a terminal. Give --output FILE.")
    with TemporaryFile() as whole:
        with busy("Exporting"):
            write(whole)
        whole.seek(0)
        if not sys.stdout.isatty():
            copyfileobj(whole, sys.stdout.buffer)
            return
        for line in whole:  # users' text may hold escapes that a terminal would obey
            say(line.decode("utf-8-sig").rstrip("\r\n"))
