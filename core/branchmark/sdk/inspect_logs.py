"""Importing Inspect's logs through a connection: one file, or a folder of them."""

import logging
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any, Unpack

from branchmark.actions.inspect_logs import ImportedLog, import_log
from branchmark.connection import Connection, Where, connection_of
from branchmark.errors import BadInput, file_errors
from branchmark.execution.inspect.log import is_log
from branchmark.formats import printable
from branchmark.sdk.analysis import RunRef, run_ref
from branchmark.sdk.busy import busy
from branchmark.sdk.evaluate import Evaluated, evaluated
from branchmark.sdk.execute import execute_run, runner_for
from branchmark.testsets.sources import read_file

log = logging.getLogger(__name__)
_START_BYTES = 1000


def import_inspect(
    *paths: str | os.PathLike[str],
    name: str | None = None,
    test_set: str | None = None,
    scorer: str | None = None,
    scale: tuple[float, float] | None = None,
    parent: RunRef | None = None,
    chain: bool = False,
    tags: Iterable[str] = (),
    **where: Unpack[Where],
) -> list[Evaluated]:
    """A run for each of Inspect's logs in these files and folders. A log that has one already gets no second.

    With `chain`, each log is the child of the one before it of the same task. If some logs cannot be imported, the
    others are, and then it raises.
    """
    connection = connection_of(parent, **where, create=parent is None)
    options: dict[str, Any] = {"name": name, "test_set": test_set, "scorer": scorer, "scale": scale}
    options |= {"parent": parent and run_ref(parent), "tags": [tags] if isinstance(tags, str) else list(tags)}
    runs, refusals = [], []
    for path, outcome in import_logs(connection, map(Path, paths), options, chain=chain):
        if isinstance(outcome, BadInput):
            refusals.append(str(outcome))
            continue
        for note in outcome.notes:
            log.warning("%s", printable(f"{path.name}: {note}"))
        runs.append(evaluated(connection, outcome.run.id))
    if refusals:
        raise BadInput("\n".join(refusals))
    return runs


def import_logs(
    connection: Connection, paths: Iterable[Path], options: dict[str, Any], *, chain: bool
) -> Iterator[tuple[Path, ImportedLog | BadInput]]:
    """Each with its run once that has ended, or with the reason why it has none."""
    files = _logs_in(paths)
    parents: dict[str, str] = {}
    if options.get("name") and len(files) > 1:
        raise BadInput(f"A name is for one run, and these are {len(files)} logs.")
    if len(files) > 1 and str(options.get("parent")).startswith("latest"):
        raise BadInput("`latest` would change with each log. Give the parent's name or id.")
    for path in files:
        try:
            with busy(f"Reading {printable(path.name)}"):
                file = BytesIO(read_file(path).data)
                made = connection.call(import_log, file, path.name, runner_for(connection), parents=parents, **options)
        except BadInput as refusal:
            yield path, refusal
            continue
        run = execute_run(connection, made.run) if made.is_new else made.run
        if run.stop_cause == "ctrl_c" and made.is_new:
            raise KeyboardInterrupt(f"`branchmark resume {run.id}` finishes the run of {path.name}.")
        if chain:
            parents = {**parents, made.task: run.id}
        if run.score is not None and not math.isclose(run.score, made.expected, abs_tol=1e-9):
            differs = f"The run's score is {run.score:.6g}, but the log's samples come to {made.expected:.6g}."
            made = replace(made, reported=None, notes=[*made.notes, differs])
        yield path, replace(made, run=run)


def _logs_in(paths: Iterable[Path]) -> list[Path]:
    """A folder's are sorted by name, which Inspect starts with the time."""
    files: list[Path] = []
    for path in paths:
        with file_errors(f"Cannot read {path}", BadInput):
            found = sorted(filter(_is_log, path.rglob("*")), key=lambda file: file.name) if path.is_dir() else [path]
        if not found:
            raise BadInput(f"{path} holds no log of Inspect's: no .eval file, and no log in JSON.")
        files += found
    if not files:
        raise BadInput("Give a log of Inspect's, or a folder of them.")
    return files


def _is_log(path: Path) -> bool:
    if path.suffix.lower() not in (".eval", ".json") or not path.is_file():
        return False
    with path.open("rb") as file:
        return is_log(path.name, file.read(_START_BYTES))
