"""Statistics of predicted classes."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from branchmark.evidence.statistic import Estimate, Statistic, predicted, ratio, weighted_mean
from branchmark.evidence.table import Array, Predictions, positive_class


class OfLabels(Statistic):
    task: ClassVar = "classification"

    def lacks(self, table: Predictions) -> str | None:
        only_scores = "predicted classes or probabilities, and these scores are not all between 0 and 1"
        return super().lacks(table) or (only_scores if table.predicted is None else None)

    def merits(self, table: Predictions) -> Array:
        return np.asarray(table.truth == predicted(table), float)


class Accuracy(OfLabels):
    names: ClassVar = ("accuracy", "acc")

    def estimate(self, table: Predictions) -> Estimate:
        return weighted_mean(self.merits(table), table.weights, step=1 / table.rows)


class OfClasses(Statistic):
    """Has a value for each class, and is that of the positive class or their average."""

    task: ClassVar = "classification"

    average: Literal["macro", "micro", "weighted"] | None = None
    positive: str | None = None

    @model_validator(mode="after")
    def _one_or_all(self) -> Self:
        if self.average and self.positive:
            raise ValueError("an average has no positive class")
        return self

    def positive_in(self, table: Predictions) -> int | None:
        if self.positive is None:
            return positive_class(table.classes)
        return table.classes.index(self.positive) if self.positive in table.classes else None

    def lacks_positive(self, table: Predictions) -> str | None:
        if self.average or self.positive_in(table) is not None:
            return None
        name, classes = self.names[0], ", ".join(table.classes[:10])
        return f"a positive class among {classes}, as in {name}:{table.classes[-1]}, or an average, as in {name}_macro"


def class_counts(table: Predictions) -> Array:
    """For each class: its hits, the rows that are of it, and the rows that were predicted as it."""
    guess, size = predicted(table), len(table.classes)
    parts = ((table.truth, guess == table.truth), (table.truth, True), (np.maximum(guess, 0), guess >= 0))
    return np.array([np.bincount(codes, table.weights * counted, size) for codes, counted in parts])


class OfCounts(OfClasses, OfLabels):
    def of_counts(self, hits: Array, actual: Array, guessed: Array) -> Array:
        raise NotImplementedError

    def lacks(self, table: Predictions) -> str | None:
        return super().lacks(table) or self.lacks_positive(table)

    def class_weights(self, actual: Array, guessed: Array) -> Array:
        return actual if self.average == "weighted" else (actual + guessed > 1e-9).astype(float)

    def estimate(self, table: Predictions) -> Estimate:
        truth, guess, weights, counts = table.truth, predicted(table), table.weights, class_counts(table)
        hit, named = truth == guess, guess >= 0
        if self.average in ("macro", "weighted"):
            return self._averaged(table, counts)
        if self.average == "micro":
            total, own = counts.sum(axis=1), (hit, True, named)
        else:
            positive = self.positive_in(table)
            total, own = counts[:, positive], (hit & (truth == positive), truth == positive, guess == positive)
        value = float(self.of_counts(*total))
        without = self.of_counts(*(count - weights * counted for count, counted in zip(total, own, strict=True)))
        return Estimate(value, value - without, float(self._steps(total)))

    def _averaged(self, table: Predictions, counts: Array) -> Estimate:
        def terms(hits: Array, actual: Array, guessed: Array) -> Array:
            shares = self.class_weights(actual, guessed)
            return np.array([shares * self.of_counts(hits, actual, guessed), shares])

        truth, guess, weights, each = table.truth, predicted(table), table.weights, terms(*counts)
        top, bottom = each.sum(axis=1)
        # Leaving an entry out changes the terms of its true class, and of the class that it was mistaken for.
        hits, actual, guessed = counts[:, truth]
        if_hit = weights * (truth == guess)
        change = terms(hits - if_hit, actual - weights, guessed - if_hit) - each[:, truth]
        mistaken = np.flatnonzero((guess != truth) & (guess >= 0))
        hits, actual, guessed = counts[:, guess[mistaken]]
        change[:, mistaken] += terms(hits, actual, guessed - weights[mistaken]) - each[:, guess[mistaken]]
        step = np.sqrt(((each[1] / bottom * self._steps(counts)) ** 2).sum())
        return Estimate(float(top / bottom), top / bottom - ratio(top + change[0], bottom + change[1]), float(step))

    def _steps(self, counts: Array) -> Array:
        """What it would do to a class if one more of its rows were found rather than missed, or falsely claimed."""
        hits, actual, guessed = counts
        found = self.of_counts(hits + 1, actual + 1, guessed + 1)
        return found - np.minimum(self.of_counts(hits, actual + 1, guessed), self.of_counts(hits, actual, guessed + 1))


class Precision(OfCounts):
    names: ClassVar = ("precision",)

    def of_counts(self, hits: Array, actual: Array, guessed: Array) -> Array:
        return ratio(hits, guessed)


class Recall(OfCounts):
    names: ClassVar[tuple[str, ...]] = ("recall", "sensitivity")

    def of_counts(self, hits: Array, actual: Array, guessed: Array) -> Array:
        return ratio(hits, actual)


class F1(OfCounts):
    names: ClassVar = ("f1", "f_measure")

    def of_counts(self, hits: Array, actual: Array, guessed: Array) -> Array:
        return ratio(2 * hits, actual + guessed)


class BalancedAccuracy(Recall):
    """The mean recall of the classes that the truth holds."""

    names: ClassVar = ("balanced_accuracy",)

    average: Literal["macro"] = "macro"

    def class_weights(self, actual: Array, guessed: Array) -> Array:
        return (actual > 1e-9).astype(float)
