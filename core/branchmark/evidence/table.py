"""A run's predictions: a truth and a prediction for each row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

NO_CLASS = -1  # an answer that names no class, which is wrong
ERROR = -2  # no answer, which is left out
SHOWN_ROWS = 5


@dataclass(frozen=True, eq=False)
class Categories:
    """A column with few distinct values. Each code is an index into `names`."""

    names: tuple[str, ...]
    codes: Array

    def __getitem__(self, entries: Array) -> Self:
        return type(self)(self.names, self.codes[entries])


@dataclass(frozen=True, eq=False)
class Predictions:
    """Columns with one entry for each repeat of each row, in the order of the ids. `reading` makes and checks them."""

    ids: Array
    """Whole numbers, or UTF-8 bytes."""
    truth: Array
    """Numbers, or indices into `classes` where there are any."""
    predicted: Array | None
    """Like `truth`, or `NO_CLASS` or `ERROR`. None where there are only scores that are not probabilities."""
    classes: tuple[str, ...] = ()
    scores: Array | None = None
    """A column for each class: its probability, or any number that rises with it."""
    groups: Categories | None = None
    holdout: Array | None = None
    slices: Mapping[str, Categories] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, entries: Array) -> Self:
        """By a mask, or by indices that keep the ids in order."""
        if entries.dtype == bool and entries.all():
            return self
        columns = {own.name: getattr(self, own.name) for own in fields(self)}
        taken: dict[str, Any] = {
            name: column[entries] for name, column in columns.items() if isinstance(column, np.ndarray | Categories)
        }
        taken["slices"] = {name: column[entries] for name, column in self.slices.items()}
        return type(self)(**columns | taken)

    def selection(self) -> Self:
        """The rows that are not held out."""
        return self if self.holdout is None else self.take(~self.holdout)

    def held_out(self) -> Self:
        return self.take(np.zeros(len(self), bool) if self.holdout is None else self.holdout)

    def answered(self) -> Self:
        return self.take(~self.errors)

    @property
    def errors(self) -> Array:
        return self.predicted == ERROR if self.classes and self.predicted is not None else np.zeros(len(self), bool)

    @cached_property
    def has_probabilities(self) -> bool:
        return self.scores is not None and are_probabilities(self.scores)

    @cached_property
    def firsts(self) -> Array:
        """The index of each row's first entry."""
        return np.flatnonzero(changes(self.ids))

    @property
    def rows(self) -> int:
        return len(self.firsts)

    @cached_property
    def repeats(self) -> Array:
        """Of each row."""
        return np.diff(self.firsts, append=len(self))

    @cached_property
    def weights(self) -> Array:
        """A row counts once, however many repeats it has."""
        return np.repeat(1 / self.repeats, self.repeats)

    def by_row(self, values: Array) -> Array:
        """Sums a value of each entry over each row's repeats."""
        return values if self.rows == len(self) else np.add.reduceat(values, self.firsts)

    def reclassed(self, classes: tuple[str, ...]) -> Self:
        """With indices into `classes`, which must hold all of its own."""
        if classes == self.classes:
            return self
        index = {name: code for code, name in enumerate(classes)}
        # The two marks are negative, so at the end of the list they map to themselves.
        codes = np.array([*(index[name] for name in self.classes), ERROR, NO_CLASS], np.int32)
        changed: dict[str, Any] = {"classes": classes, "truth": codes[self.truth]}
        if self.predicted is not None:
            changed["predicted"] = codes[self.predicted]
        if self.scores is not None:
            changed["scores"] = np.zeros((len(self), len(classes)))
            changed["scores"][:, codes[:-2]] = self.scores
        return replace(self, **changed)


def are_probabilities(scores: Array) -> bool:
    return bool(((scores >= 0) & (scores <= 1)).all())


def changes(ordered: Array) -> Array:
    """Whether each value differs from the one before it."""
    changed = np.ones(len(ordered), bool)
    changed[1:] = ordered[1:] != ordered[:-1]
    return changed


def in_order(classes: Iterable[str]) -> tuple[str, ...]:
    """As scikit-learn orders them: numbers by their value, and text by its characters."""
    names = sorted(set(classes))
    try:
        return tuple(sorted(names, key=float))
    except ValueError:
        return tuple(names)


def positive_class(classes: tuple[str, ...]) -> int | None:
    """Of two classes: the greater number, or the one that says yes. Between `fraud` and `legit` it is no guess."""
    if len(classes) != 2:
        return None
    if all(name.lstrip("-").isdigit() for name in classes):
        return 1
    says_yes = [name.lower() in ("true", "yes", "y", "positive", "pos") for name in classes]
    return says_yes.index(True) if sum(says_yes) == 1 else None


def id_texts(ids: Array) -> list[str]:
    return [value.decode() if isinstance(value, bytes) else str(value) for value in ids.tolist()]


def name_rows(ids: Array) -> str:
    """For a message: `row 7`, or `rows 1, 2, 3, 4, 5 and 20 more`."""
    distinct = np.unique(ids)
    more = f" and {len(distinct) - SHOWN_ROWS:,} more" if len(distinct) > SHOWN_ROWS else ""
    return f"{'row' if len(distinct) == 1 else 'rows'} {', '.join(id_texts(distinct[:SHOWN_ROWS]))}{more}"
