"""Auditing a run from Python."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from branchmark.actions import audits
from branchmark.connection import Where, connection_of
from branchmark.errors import BadInput, validating
from branchmark.sdk.analysis import RunRef, run_ref
from branchmark.testsets import cells
from branchmark.testsets.columns import plain_name
from branchmark.testsets.header import HeaderHints
from branchmark.testsets.sources import open_table, read_file
from branchmark.testsets.table import BadRow

Rows = str | PathLike[str] | Iterable[Any]
_COLUMNS = {plain_name(name): name for name in audits.SampleReview.model_fields}
_NEEDED = ("test_id", "review")


def audit(
    run: RunRef, size: int | None = None, *, reviews: Rows | None = None, **where: Unpack[Where]
) -> audits.AuditReport:
    """With a size, draws a random sample to review, or extends it. Returns the sample and what its reviews come to.

    `reviews` is a file, a DataFrame or rows, with `test_id`, `review` ("pass" or "fail"), and optionally `repeat` and
    `comment`. A row whose review is blank is left out.
    """
    connection = connection_of(run, **where)
    if reviews is not None:
        if size is not None:
            raise BadInput("Reviews are of a sample that was drawn before. Give them without a size.")
        return connection.call(audits.review_sample, run_ref(run), list(_read_reviews(reviews)))
    if size is None:
        return connection.call(audits.get_audit, run_ref(run))
    if isinstance(size, bool) or not hasattr(size, "__index__"):
        raise BadInput(f"size={size!r}: give a whole number of results.")
    return connection.call(audits.draw_sample, run_ref(run), int(size))


def unreviewed(run: RunRef, **where: Unpack[Where]) -> list[audits.Unreviewed]:
    """The drawn results that wait for a `review`, with their outputs and without the machine's verdicts."""
    return connection_of(run, **where).call(audits.unreviewed, run_ref(run))


def _read_reviews(rows: Rows) -> Iterator[audits.SampleReview]:
    table = open_table(read_file(Path(rows)) if isinstance(rows, str | PathLike) else rows, HeaderHints(_NEEDED))
    columns = {column: _COLUMNS[plain_name(column)] for column in table.columns if plain_name(column) in _COLUMNS}
    if not set(_NEEDED) <= set(columns.values()) or len(set(columns.values())) < len(columns):
        raise BadInput(f"{table.name} needs one column `test_id`, and one `review` that says pass or fail.")
    for number, record in table.rows():
        place = f"{table.name} {table.unit} {number}"
        try:
            if isinstance(record, BadRow):
                raise record
            values = {name: cells.plain(record.get(column)) for column, name in columns.items()}
        except BadRow as problem:
            raise BadInput(f"{place}: {problem}.") from None
        texts = {
            name: text for name, value in values.items() if value is not None and (text := cells.text(value).strip())
        }
        if "review" in texts:
            with validating(place):
                review = audits.SampleReview.model_validate(texts | {"review": texts["review"].casefold()})
            yield review
