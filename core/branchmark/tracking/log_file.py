"""Reading a log of experiments: JSON Lines, one experiment a line."""

import re
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from branchmark.errors import BadInput, MissingInstall, explain
from branchmark.model.logged import MAX_LOGGED, MAX_PACKED, Logged
from branchmark.tracking.predictions import with_table

SHOWN_LINES = 10
MAX_LINE = 5_000_000


def read_log(data: bytes, name: str, folder: Path | None = None) -> dict[str, Logged]:
    """The experiments, keyed by file name and line number. One bad line makes the whole file fail.

    A line may name a file of predictions only where there is a `folder` to look in, as there is not on a server.
    """
    entries: dict[str, Logged] = {}
    problems: list[str] = []
    lines = [(number, line) for number, line in enumerate(_lines(data, name), start=1) if line.strip()]
    if len(lines) > MAX_LOGGED:
        raise BadInput(f"{name} holds {len(lines):,} experiments. Split it: the limit is {MAX_LOGGED:,} a file.")
    for number, line in lines:
        try:
            entries[f"{name} line {number}"] = _entry(line, folder)
        except (ValueError, BadInput, MissingInstall) as error:
            what = explain(error) if isinstance(error, ValidationError) else str(error)
            problems.append(f"{name} line {number}: {what}")
            if len(problems) == SHOWN_LINES:
                break
    if problems:
        raise BadInput("\n".join([*problems, "Nothing was logged."]))
    if not entries:
        raise BadInput(f"{name} holds no experiments.")
    return entries


def _lines(data: bytes, name: str) -> list[str]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name} line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise BadInput(f"{name} is not UTF-8 text. Save the file as UTF-8.")
    if re.match(r"\s*(\[|\{\s*\n)", text):
        raise BadInput(f"{name} is not JSON Lines. Write each experiment as one JSON object on a line of its own.")
    return re.split(r"\r\n?|\n", text)  # not splitlines(), which also splits at characters that JSON strings may hold


def _entry(line: str, folder: Path | None) -> Logged:
    if len(line) > MAX_LINE + MAX_PACKED * ('"packed_predictions"' in line or '"curves"' in line):
        raise ValueError(f"longer than {MAX_LINE:,} characters")
    try:
        given = from_json(line.lstrip("\ufeff"), allow_inf_nan=True)
    except ValueError as error:
        raise ValueError(f"not valid JSON: {str(error).replace('line 1 ', '')}") from None
    if not isinstance(given, dict):
        raise ValueError('expected a JSON object, such as {"key": "baseline", "metric": "roc_auc", "score": 0.8}')
    if not (folder and isinstance(given.get("predictions"), str)):
        return Logged.model_validate(given)
    from branchmark.tracking.prediction_files import read_columns

    columns = read_columns(folder / given.pop("predictions"))
    return with_table(Logged.model_validate(given), columns)
