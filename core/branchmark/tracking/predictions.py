"""Checking a logged run's predictions, and scoring it by them. What is wrong becomes a note, and costs no run."""

import hashlib
import math
from base64 import b64decode, b64encode
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.lineage.evidence import statistic_of
from branchmark.model.experiment import MAX_NOTE, NOT_KEPT, Predicted
from branchmark.model.logged import MAX_PACKED, Logged
from branchmark.model.plain import plain

if TYPE_CHECKING:
    from branchmark.evidence.table import Predictions

SAME_SCORE = 1e-6  # a script may compute in single precision


def with_evidence(entry: Logged) -> Logged:
    """The entry as it is stored: with its predictions packed, and the scores that they give."""
    data, sent = entry.predictions, entry.packed_predictions
    if data is None and sent is None and entry.predicted is None:
        return entry
    entry = entry.model_copy(update={"predictions": None, "packed_predictions": None, "predicted": None})
    if entry.status != "succeeded" or (data is None and sent is None):
        return entry
    from branchmark.evidence.storing import from_upload

    try:
        table = read_table(entry, data) if sent is None else from_upload(b64decode(sent))
    except (BadInput, ValueError) as error:
        return without_predictions(entry, error)
    return _scored(entry, table)


def with_table(entry: Logged, data: Any) -> Logged:
    """The entry as a client sends it, with a data frame or a file's columns."""
    try:
        return packed_into(entry, read_table(entry, data))
    except BadInput as error:
        return without_predictions(entry, error)


def read_table(entry: Logged, data: Any) -> "Predictions":
    from branchmark.evidence.reading import read_predictions

    return read_predictions(data, statistic_of(entry))


def packed_into(entry: Logged, table: "Predictions") -> Logged:
    packed = _packed(table)
    if len(packed) <= MAX_PACKED:
        return entry.model_copy(update={"packed_predictions": packed})
    scored = _scored(entry, table).model_copy(update={"packed_predictions": None, "predicted": None})
    return without_predictions(scored, f"They pack to over {MAX_PACKED * 3 // 4 // 2**20} MB. Log fewer columns.")


def without_predictions(entry: Logged, why: object) -> Logged:
    return noted(entry, f"{NOT_KEPT} {why}")


def noted(entry: Logged, note: str) -> Logged:
    return entry.model_copy(update={"notes": [*entry.notes[:10], shorten(str(plain(note)), MAX_NOTE)]})


def _packed(table: "Predictions") -> str:
    from branchmark.evidence.storing import to_bytes

    return b64encode(to_bytes(table)).decode()


def _scored(entry: Logged, table: "Predictions") -> Logged:
    statistic, gives_score = statistic_of(entry), False
    for field, rows in (("score", table.selection()), ("holdout_score", table.held_out())):
        given, what = getattr(entry, field), "score" if field == "score" else "held-out score"
        if statistic is None or not len(rows):
            continue
        try:
            value = statistic.value(rows)
        except BadInput as error:
            entry = noted(entry, f"Its predictions give no {what}. {error}")
            continue
        agrees = given is None or _agrees(given, value, entry.folds if field == "score" else [])
        if given is None:
            entry = entry.model_copy(update={field: value})
        elif not agrees:
            entry = noted(entry, f"Its {what} is {given:.6g}, but its predictions give {entry.metric} {value:.6g}.")
        gives_score |= agrees and field == "score"
    if statistic is None and entry.score is None:
        advice = f"Branchmark cannot compute {entry.metric}, so log it too." if entry.metric else "Name a `metric`."
        entry = noted(entry, f"Its predictions give no score. {advice}")
    packed = _packed(table)
    predicted = Predicted(digest=hashlib.sha256(packed.encode()).hexdigest()[:32], gives_score=gives_score)
    return entry.model_copy(update={"packed_predictions": packed, "predicted": predicted})


def _agrees(given: float, computed: float, folds: list[float]) -> bool:
    """A score may be rounded to two digits or more, and the mean of folds is only near the value of all their rows."""
    if folds and min(folds) <= computed <= max(folds):
        return True
    written = Decimal(repr(given))
    last_digit = min(int(written.normalize().as_tuple().exponent), written.adjusted() - 1, 0 if abs(given) > 1 else -2)
    return math.isclose(given, computed, rel_tol=SAME_SCORE, abs_tol=10.0**last_digit / 2 if given else 0)
