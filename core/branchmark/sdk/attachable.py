"""Turning what a script attaches into a file, without importing the libraries that made it."""

import os
from collections.abc import Collection
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any

from branchmark.errors import BadInput
from branchmark.model.artifacts import PLOTLY_ENDING
from branchmark.runs.attachments import checked_name, read_within_limit

DPI = 144
_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")


def as_file(thing: Any, name: str | None, taken: Collection[str]) -> tuple[str, bytes]:
    """Its name and content. A figure without a name gets a numbered one that is not `taken`."""
    if isinstance(thing, str | os.PathLike):
        name = checked_name(name or Path(thing).name)
        if not Path(thing).is_file():
            raise BadInput(f"There is no file {str(thing)[:200]!r}. Give a folder's files one by one.")
        with Path(thing).open("rb") as file:
            return name, read_within_limit(file, name)
    out = BytesIO()
    ending = _write(thing, out, Path(name or "").suffix.lower())
    if not (name or ending):
        raise BadInput("Bytes need a name, such as name='report.pdf'.")
    stem = "table" if ending == ".csv" else "figure"
    name = name or next(free for number in count(1) if (free := f"{stem}-{number}{ending}") not in taken)
    name = checked_name(name if name.lower().endswith(ending) else name + ending)
    out.seek(0)
    return name, read_within_limit(out, name)


def _write(thing: Any, out: BytesIO, asked: str) -> str:
    """Returns the ending of what it wrote, which is the one that was `asked` for where the thing has that format."""
    if isinstance(thing, bytes | bytearray | memoryview):
        out.write(thing)
        return ""
    if hasattr(type(thing), "to_csv"):  # first, as a data frame answers to its columns' names
        out.write(thing.to_csv().encode())
        return ".csv"
    if hasattr(thing, "to_plotly_json"):
        out.write(thing.to_json().encode())
        return PLOTLY_ENDING
    if hasattr(thing, "getbands"):  # PIL
        (thing if thing.mode in _PNG_MODES else thing.convert("RGB")).save(out, "PNG")
        return ".png"
    # matplotlib's figure or pyplot, its axes, or one of scikit-learn's displays
    for figure in (thing, getattr(thing, "figure", None), getattr(thing, "figure_", None)):
        if figure is not None and hasattr(figure, "savefig"):
            ending = asked if asked in (".svg", ".pdf", ".jpg", ".jpeg") else ".png"
            figure.savefig(out, format=ending[1:], dpi=DPI, bbox_inches="tight")
            return ending
    raise BadInput(
        f"Give a path, bytes, a data frame, or a matplotlib, Plotly or PIL figure: not {type(thing).__name__}."
    )
