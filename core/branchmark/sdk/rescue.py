"""Saving what a training script could not log, so that it can be logged later."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from branchmark.model.base import new_id
from branchmark.model.logged import Logged


def rescue(entries: Iterable[Logged]) -> str:
    """Returns what to do next."""
    path = Path(f"branchmark-{new_id()}.jsonl").absolute()
    lines = "\n".join(entry.model_dump_json(exclude_unset=True) for entry in entries)
    try:
        path.write_text(lines + "\n", encoding="utf-8")
    except OSError:
        return f"Log this later with `branchmark log`: {lines}"
    return f"It is saved, so log it later with: branchmark log {path}"


def rescue_files(key: str, files: Mapping[str, bytes]) -> str:
    """Returns what to do next."""
    folder = Path(f"branchmark-{new_id()}").absolute()
    try:
        folder.mkdir()
        for name, content in files.items():
            (folder / name).write_bytes(content)
    except OSError as error:
        return f"Its files could not be saved either: {error.strerror}."
    return (
        f"Its files are saved, so add them with: branchmark files add {shlex.quote(key)} {shlex.quote(str(folder))}/*"
    )
