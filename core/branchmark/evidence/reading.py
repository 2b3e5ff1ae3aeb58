"""Makes a checked table of predictions from what a script, a file or an evaluation holds."""

import re
from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np

from branchmark.errors import BadInput
from branchmark.evidence.columns import (
    MISSING,
    array_of,
    categories_of,
    check_size,
    columns_of,
    ids_of,
    numbers_of,
    renamed,
    slice_of,
    text_of,
)
from branchmark.evidence.statistic import Statistic
from branchmark.evidence.table import (
    NO_CLASS,
    Array,
    Categories,
    Predictions,
    are_probabilities,
    changes,
    in_order,
    name_rows,
    positive_class,
)

MAX_CLASSES = 10_000
MAX_INFERRED_CLASSES = 20
MAX_SLICE_COLUMNS = 100
MAX_NUMBER = 1e30  # far above any measurement, and low enough that no sum of powers overflows
PROBABILITY = "probability_"
ROUNDED_SUM = 0.02  # files hold rounded probabilities

_OWN_COLUMNS = ("id", "repeat", "truth", "prediction", "group")
_HOLDOUT = re.compile(r"(is[ _-]?)?h[oe]ld[ _-]?out", re.IGNORECASE)
_PADDED = re.compile(r"\.\d+0$|\d[eE]")  # another spelling of a number than its usual ones, 1 and 1.0


def read_predictions(data: Any, statistic: Statistic | None = None) -> Predictions:
    """From a data frame, a mapping of columns or a list of rows.

    The run's statistic settles whether whole numbers are classes or amounts, and must be one that the table can give.
    """
    ids, columns = _sorted_columns(data)
    if "prediction" not in columns and not any(name.startswith(PROBABILITY) for name in columns):
        raise BadInput(f"The predictions need a column called prediction, or {PROBABILITY}CLASS for each class.")
    classified = statistic.task == "classification" if statistic else _looks_classified(columns)
    table = _with_optional_columns((_classified if classified else _numeric)(ids, columns), columns)
    if statistic:
        statistic.check(table)
    return table


def _sorted_columns(data: Any) -> tuple[Array, dict[str, Array]]:
    given = columns_of(data)
    if not given or not len(next(iter(given.values()))):
        raise BadInput("The predictions have no rows.")
    if "truth" not in given:
        raise BadInput(f"The predictions need a column called truth. They have {', '.join(list(given)[:20])}.")
    columns = {name: array_of(column) for name, column in given.items()}
    for name, column in columns.items():
        if column.ndim > (2 if name == "prediction" else 1):
            raise BadInput(f"The predictions' column {name} must hold one value for each row.")
    ids = ids_of(columns.pop("id")) if "id" in columns else np.arange(len(columns["truth"]))
    repeat = categories_of(columns.pop("repeat")).codes if "repeat" in columns else np.zeros(len(ids), np.int32)
    order = np.lexsort((repeat, ids))
    ids = ids[order]
    _refuse(
        ids,
        ~changes(ids) & ~changes(repeat[order]),
        "repeat an id",
        "Give each row its own, or number a repeat column.",
    )
    return ids, {name: column[order] for name, column in columns.items()}


def _looks_classified(columns: dict[str, Array]) -> bool:
    truth = numbers_of(columns["truth"])
    if truth is None or "prediction" not in columns or any(name.startswith(PROBABILITY) for name in columns):
        return True
    predicted, distinct = numbers_of(columns["prediction"]), len(np.unique(truth))
    are_labels = predicted is None or (distinct <= MAX_INFERRED_CLASSES and _whole(predicted))
    return _whole(truth) and (distinct <= 2 or are_labels or columns["prediction"].ndim == 2)


def _numeric(ids: Array, columns: dict[str, Array]) -> Predictions:
    if "prediction" not in columns or columns["prediction"].ndim > 1:
        raise BadInput("This statistic needs a column called prediction, with one number for each row.")
    return Predictions(
        ids, _numbers(ids, columns["truth"], "truth"), _numbers(ids, columns["prediction"], "prediction")
    )


def _classified(ids: Array, columns: dict[str, Array]) -> Predictions:
    truth = _truths(ids, columns["truth"])
    if len(truth.names) == 1:
        raise BadInput(f"The predictions have one class only: the truth is {truth.names[0]} in {name_rows(ids)}.")
    true_classes = in_order(truth.names)
    scores = {
        _class_name(name.removeprefix(PROBABILITY), true_classes): _numbers(ids, column, name)
        for name, column in columns.items()
        if name.startswith(PROBABILITY)
    }
    labels = None
    if (prediction := columns.get("prediction")) is not None:
        labels, own_scores = _labels_or_scores(ids, prediction, true_classes, _fitted_order(columns["truth"], truth))
        scores = scores or own_scores
    classes = in_order({*true_classes, *scores, *(labels.names if labels else ())})
    matrix = _score_matrix(ids, scores, classes) if scores else None
    predicted = _codes(labels, classes) if labels else None
    if predicted is None and matrix is not None and are_probabilities(matrix):
        predicted = matrix.argmax(axis=1).astype(np.int32)
    return Predictions(ids, _codes(truth, classes), predicted, classes, matrix)


def _fitted_order(given: Array, truth: Categories) -> tuple[str, ...]:
    """That of `predict_proba`'s columns. scikit-learn sorts the labels as they are, so the text "10" precedes "2"."""
    codes, rows = np.unique(truth.codes, return_index=True)
    labels = {truth.names[code]: given[row] for code, row in zip(codes, rows, strict=True)}
    are_texts = all(isinstance(label, str) for label in labels.values())
    return tuple(sorted(labels, key=labels.__getitem__)) if are_texts else in_order(labels)


def _labels_or_scores(
    ids: Array, prediction: Array, classes: tuple[str, ...], fitted_order: tuple[str, ...]
) -> tuple[Categories | None, dict[str, Array]]:
    """The column `prediction` holds classes, the positive class's score, or all of `predict_proba`."""
    if prediction.ndim == 2:
        if prediction.shape[1] != len(classes):
            raise BadInput(
                f"Each prediction has {prediction.shape[1]} probabilities, but the truth has {len(classes)} classes. "
                f"Give a column {PROBABILITY}CLASS for each class."
            )
        return None, dict(zip(fitted_order, _numbers(ids, prediction, "prediction").T, strict=True))
    numbers = numbers_of(prediction)
    if numbers is None and _mostly_scores(prediction, classes):
        _numbers(ids, prediction, "prediction")  # names the row that holds "n/a"
    if numbers is None or (_whole(numbers) and len(np.unique(numbers)) <= MAX_CLASSES) or _are_among(numbers, classes):
        labels = _filled(ids, _labels(prediction, classes), "prediction")
        if numbers is not None and classes == ("0", "1") and set(labels.names) <= set(classes):
            return labels, {"1": numbers}  # a decision tree's probabilities are all 0 or 1
        if set(labels.names) <= set(classes) or numbers is None or len(classes) > 2:
            if set(labels.names).isdisjoint(classes):
                raise BadInput(
                    f"The prediction is not a class of the truth: {name_rows(ids)}. "
                    f"They have {', '.join(labels.names[:5])}, and the truth has {', '.join(classes[:5])}."
                )
            return labels, {}
    if (positive := positive_class(classes)) is None:
        raise BadInput(
            "The predictions are numbers, and it is not clear of which class. "
            f"Call the column {PROBABILITY}CLASS, as in {PROBABILITY}{classes[-1]}. More classes need one each."
        )
    return None, {classes[positive]: _numbers(ids, prediction, "prediction")}


def _mostly_scores(prediction: Array, classes: tuple[str, ...]) -> bool:
    first = [text_of(value) for value in prediction[:100]]
    return 2 * sum(text not in classes and bool(re.fullmatch(r"-?\d*\.\d*[1-9]\d*", text)) for text in first) > len(
        first
    )


def _are_among(numbers: Array, classes: tuple[str, ...]) -> bool:
    """Classes may be fractions, as half stars are."""
    known = numbers_of(np.array(classes, object))
    return known is not None and bool(np.isin(numbers, known).all())


def _score_matrix(ids: Array, scores: dict[str, Array], classes: tuple[str, ...]) -> Array:
    check_size(len(ids), len(classes))
    if len(classes) == 2 and len(scores) == 1:
        scores = dict.fromkeys(classes, 1 - next(iter(scores.values()))) | scores
    if lacking := [name for name in classes if name not in scores]:
        raise BadInput(f"The predictions lack the column {PROBABILITY}{lacking[0]}. Each class needs one.")
    matrix = np.column_stack([scores[name] for name in classes])
    if are_probabilities(matrix):
        _refuse(ids, abs(matrix.sum(axis=1) - 1) > ROUNDED_SUM, "have probabilities that do not add up to 1")
    return matrix


def _with_optional_columns(table: Predictions, columns: dict[str, Array]) -> Predictions:
    ids = table.ids
    groups = _filled(ids, categories_of(columns["group"]), "group") if "group" in columns else None
    marks = [name for name in columns if _HOLDOUT.fullmatch(name)]
    if len(marks) > 1:
        raise BadInput(f"The predictions have two columns that mark held-out rows: {marks[0]} and {marks[1]}.")
    holdout = _flags(ids, columns[marks[0]], marks[0]) if marks else None
    for name, values in (("truth", table.truth), ("group", groups.codes if groups else None), ("holdout", holdout)):
        if values is not None:
            _refuse(ids, changes(values) & ~changes(ids), f"have repeats that differ in their {name}")
    names = [name for name in columns if name not in (*_OWN_COLUMNS, *marks) and not name.startswith(PROBABILITY)]
    if len(names) > MAX_SLICE_COLUMNS:
        raise BadInput(f"The predictions have {len(names)} columns to slice by. The limit is {MAX_SLICE_COLUMNS}.")
    return replace(table, groups=groups, holdout=holdout, slices={name: slice_of(columns[name]) for name in names})


def _truths(ids: Array, values: Array) -> Categories:
    """In a column of numbers, `1.0` and `true` from a file are the class 1. Codes such as `007` stay text, and so does
    `1.10` beside `1.1`.
    """
    column = categories_of(values)
    numbers = numbers_of(np.array(column.names, object))
    if numbers is not None and not any(re.match(r"0\d|\d{16}", name) for name in column.names):
        merged = renamed(column, map(text_of, numbers))
        if len(merged.names) == len(column.names) or not any(map(_PADDED.search, column.names)):
            column = merged
    column = _filled(ids, column, "truth")
    _check_classes(len(column.names))
    return column


def _labels(values: Array, classes: tuple[str, ...]) -> Categories:
    """Spelled as the truth spells them."""
    column, known = categories_of(values), set(classes)
    _check_classes(len(column.names))
    return renamed(column, (_class_name(name, known) for name in column.names))


def _check_classes(count: int) -> None:
    if count > MAX_CLASSES:
        raise BadInput(f"The predictions have {count:,} classes. The limit is {MAX_CLASSES:,}.")


def _class_name(text: str, classes: Container[str]) -> str:
    number = None if text in classes else numbers_of(np.array([text], object))
    return text if number is None else text_of(number[0])


def _codes(column: Categories, classes: tuple[str, ...]) -> Array:
    index = {name: code for code, name in enumerate(classes)}
    return np.array([index.get(name, NO_CLASS) for name in column.names], np.int32)[column.codes]


def _filled(ids: Array, column: Categories, name: str) -> Categories:
    if MISSING in column.names:
        _refuse(ids, column.codes == column.names.index(MISSING), f"have no {name}, or NaN")
    return column


def _numbers(ids: Array, values: Array, name: str) -> Array:
    numbers = numbers_of(values)
    if numbers is None:
        first = next(entry for entry in range(len(ids)) if numbers_of(values[entry : entry + 1]) is None)
        raise BadInput(f"The predictions' {name} must be a number, which it is not in {name_rows(ids[[first]])}.")
    for bad, what in ((~np.isfinite(numbers), "NaN or infinity"), (abs(numbers) > MAX_NUMBER, f"over {MAX_NUMBER:g}")):
        _refuse(ids, bad.reshape(len(ids), -1).sum(axis=1) > 0, f"have a {name} that is {what}")
    return numbers


def _flags(ids: Array, values: Array, name: str) -> Array:
    column = categories_of(values)
    words = np.array([own.lower() for own in column.names])
    yes, no = np.isin(words, ("1", "1.0", "true", "yes")), np.isin(words, (MISSING, "0", "0.0", "false", "no"))
    _refuse(ids, ~(yes | no)[column.codes], f"have a {name} that is neither true nor false")
    return yes[column.codes]


def _whole(numbers: Array) -> bool:
    return bool(((numbers == np.round(numbers)) | np.isnan(numbers)).all())


def _refuse(ids: Array, bad: Array, what: str, advice: str = "") -> None:
    if bad.any():
        raise BadInput(f"The predictions {what}: {name_rows(ids[bad])}. {advice}".strip())
