"""Writing exports and a gate's reports to files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import BinaryIO

from branchmark.actions.gate import write_report
from branchmark.connection import Connection
from branchmark.errors import BadInput, file_errors
from branchmark.model.gate import GateReport


def empty_reports(junit: Path | None, markdown: Path | None) -> None:
    """Before a gate, so that one which is refused or killed leaves no earlier run's green report."""
    if junit and junit == markdown:
        raise BadInput(f"The JUnit and the Markdown report cannot both be {junit}.")
    for path in filter(None, (junit, markdown)):
        with file_errors(f"Cannot write {path}", BadInput):
            if path.is_file():
                path.write_bytes(b"")


def write_reports(connection: Connection, report: GateReport, junit: Path | None, markdown: Path | None) -> None:
    if junit:
        with whole_file(junit) as out:
            connection.call(write_report, report, "junit", out)
    if markdown:
        with whole_file(markdown) as out:
            connection.call(write_report, report, "markdown", out)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """The file is touched only once the block has written all of it, so a failure leaves an older one as it was."""
    with file_errors(f"Cannot write {path}", BadInput), TemporaryFile() as whole:
        yield whole
        whole.seek(0)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as out:
            copyfileobj(whole, out)
