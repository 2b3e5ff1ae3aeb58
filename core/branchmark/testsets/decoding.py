"""Decoding a file. A code page is never guessed, as mostly English text decodes without error in all of them."""

import io
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.testsets.limits import MEGABYTE
from branchmark.testsets.table import Upload

CODE_PAGES = {
    "cp1252": "Western Europe and the Americas",
    "cp1250": "Central Europe",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp1258": "Vietnamese",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gbk": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
    "mac-roman": "Macintosh",
    "cp850": "MS-DOS",
}
_NO_TEXT = "does not look like text. Check its extension."


def decoded(file: Upload, encoding: str | None) -> Callable[[], TextIO]:
    """A function that opens the text from its start. Without `encoding`, the file must be in UTF-8, -16 or -32."""
    used = encoding or json.detect_encoding(file.data)
    try:
        head = file.data.decode(used)[:20]  # all of it is decoded, so that no reader fails halfway
    except UnicodeDecodeError as error:
        raise BadInput(_error_text(file, used, error)) from None
    except (LookupError, ValueError):
        raise BadInput(
            f"{file.name} cannot be read as {shorten(used, 40)!r}. Name an encoding such as cp1252."
        ) from None
    if "\0\0" in head:
        raise BadInput(f"{file.name} {_NO_TEXT}")

    def text() -> TextIO:
        reader = io.TextIOWrapper(io.BytesIO(file.data), used, newline="")
        reader.read(head.startswith("\ufeff"))  # a named encoding keeps the byte order mark
        return reader

    return text


def _error_text(file: Upload, used: str, error: UnicodeDecodeError) -> str:
    data = error.object
    start = max(data.rfind(b"\n", 0, error.start), data.rfind(b"\r", 0, error.start)) + 1
    where = f"{file.name} line {len(data[:start].splitlines()) + 1}"
    if b"\0" in data[:MEGABYTE]:
        return f"{file.name} {_NO_TEXT}"
    if used != "utf-8":
        return f"{where} cannot be read as {used}. Save the file as UTF-8."
    if start - len(data[:start].decode()) > 2:  # a letter or two of a code page can be UTF-8 by chance
        return f"{where} is not in UTF-8, though the lines above it are. Mend it, and save the file as UTF-8."
    return "\n".join(
        [
            f"{where} is not in UTF-8, and the file does not say which code page it is in. "
            'Save it as UTF-8 (in Excel, "CSV UTF-8"), or choose the encoding in which this reads right (--encoding):',
            *_samples_by_code_page(data[start : start + MEGABYTE]),
        ]
    )


def _samples_by_code_page(data: bytes) -> list[str]:
    """A few of the file's non-ASCII words as each code page decodes them, so the user can pick the right one."""
    words = dict.fromkeys(word for word in re.split(rb'[\s,;"]+', data) if not word.isascii())
    chosen: list[bytes] = []
    seen = set(range(128))
    for word in words:
        if not seen.issuperset(word) and sum(map(len, chosen)) < 60:
            chosen.append(word)
            seen.update(word)
    samples = []
    for name, region in CODE_PAGES.items():
        with suppress(UnicodeDecodeError):
            samples.append(f"  {name} ({region}): {shorten(b' '.join(chosen).decode(name), 70)}")
    return samples
