"""Auditing a run from Python."""

from typing import Unpack

from branchmark.actions import audits
from branchmark.connection import Where
from branchmark.errors import BadInput
from branchmark.sdk.analysis import RunRef, connection_of, run_ref


def audit(run: RunRef, size: int | None = None, **where: Unpack[Where]) -> audits.AuditReport:
    """With a size, draws a random sample to review, or extends it. Returns the sample and what its reviews come to."""
    connection = connection_of(run, **where)
    if size is None:
        return connection.call(audits.get_audit, run_ref(run))
    if isinstance(size, bool) or not hasattr(size, "__index__"):
        raise BadInput(f"size={size!r}: give a whole number of results.")
    return connection.call(audits.draw_sample, run_ref(run), int(size))


def unreviewed(run: RunRef, **where: Unpack[Where]) -> list[audits.Unreviewed]:
    """The drawn results that wait for a `review`, with their outputs and without the machine's verdicts."""
    return connection_of(run, **where).call(audits.unreviewed, run_ref(run))
