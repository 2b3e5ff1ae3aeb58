"""A table of predictions as one stored value."""

from array import array
from typing import Any

import numpy as np

from branchmark.errors import BadInput, StorageError
from branchmark.evidence.reading import MAX_NUMBER
from branchmark.evidence.table import ERROR, NO_CLASS, Array, Categories, Predictions
from branchmark.model.arrays import pack, unpack

VERSION = 1
_SEPARATOR = b"\xff"  # no UTF-8 text holds it


def to_bytes(table: Predictions) -> bytes:
    """Nothing is rounded. Each column takes the smallest type that holds it exactly."""
    offset = ERROR if table.classes else 0  # codes are stored from 0
    scores = table.scores
    if scores is not None and len(table.classes) == 2 and (scores[:, 0] == 1 - scores[:, 1]).all():
        scores = scores[:, 1]
    has_text_ids = table.ids.dtype.kind == "S"
    columns = {
        "ids": np.frombuffer(_SEPARATOR.join(table.ids.tolist()), np.uint8) if has_text_ids else table.ids,
        "truth": table.truth,
        "predicted": None if table.predicted is None else table.predicted - offset,
        "scores": scores,
        "groups": table.groups.codes if table.groups else None,
        "holdout": table.holdout,
        **{f"slice:{name}": column.codes for name, column in table.slices.items()},
    }
    metadata = {
        "text_ids": has_text_ids,
        "classes": table.classes,
        "groups": table.groups.names if table.groups else None,
        "slices": {name: column.names for name, column in table.slices.items()},
    }
    arrays = {name: _smallest(column) for name, column in columns.items() if column is not None}
    return pack(arrays, version=VERSION, metadata=metadata)


def from_bytes(stored: bytes) -> Predictions:
    arrays = unpack(stored, version=VERSION)
    metadata, classes = arrays.metadata, tuple(arrays.metadata["classes"])
    kind, offset = (np.int32, ERROR) if classes else (float, 0)

    def categories(names: list[str], name: str) -> Categories:
        return Categories(tuple(names), np.asarray(arrays[name], np.int32))

    ids = (
        np.array(arrays["ids"].tobytes().split(_SEPARATOR))
        if metadata["text_ids"]
        else np.asarray(arrays["ids"], np.int64)
    )
    scores = np.asarray(arrays["scores"], float).reshape(len(ids), -1) if "scores" in arrays else None
    return Predictions(
        ids,
        np.asarray(arrays["truth"], kind),
        np.asarray(arrays["predicted"], kind) + offset if "predicted" in arrays else None,
        classes,
        np.hstack([1 - scores, scores]) if scores is not None and scores.shape[1] < len(classes) else scores,
        categories(metadata["groups"], "groups") if "groups" in arrays else None,
        np.asarray(arrays["holdout"], bool) if "holdout" in arrays else None,
        {name: categories(names, f"slice:{name}") for name, names in metadata["slices"].items()},
    )


def from_upload(sent: bytes) -> Predictions:
    """`from_bytes` for a value from another machine, which may hold anything."""
    try:
        table = from_bytes(sent)
        if _is_sound(table):
            return table
    except (StorageError, AttributeError, LookupError, TypeError, ValueError):
        pass
    raise BadInput("The packed predictions are damaged, or were not packed by this release of Branchmark.")


def _is_sound(table: Predictions) -> bool:
    categories = [*table.slices.values(), *([table.groups] if table.groups else ())]
    columns = [table.truth, table.predicted, table.scores, table.holdout, *(own.codes for own in categories)]
    ranges: list[tuple[Array | None, int, tuple[str, ...]]] = [(own.codes, 0, own.names) for own in categories]
    if table.classes:
        ranges += [(table.truth, 0, table.classes), (table.predicted, NO_CLASS, table.classes)]
    return (
        len(table) > 0
        and (table.predicted is not None or table.scores is not None)
        and (table.scores is None or table.scores.shape[1] == len(table.classes))
        and all(own is None or (len(own) == len(table) and (abs(own) <= MAX_NUMBER).all()) for own in columns)
        and bool((table.ids[1:] >= table.ids[:-1]).all())
        and all(own is None or least <= own.min() <= own.max() < len(names) for own, least, names in ranges)
        and all(isinstance(name, str) for *_, names in ranges for name in names)
    )


def _smallest(values: Array) -> "array[Any]":
    for code in "fd" if values.dtype.kind == "f" else "BIq":
        if ((narrowed := values.astype(code)) == values).all():
            break
    return array(code, narrowed.tobytes())
