"""Statistics of each class's probability or score."""

from collections.abc import Sequence
from itertools import permutations
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from branchmark.evidence.kinds.labels import OfClasses
from branchmark.evidence.statistic import Estimate, Statistic, Undefined, ratio, weighted_mean
from branchmark.evidence.table import Array, Predictions

AUC_STEP = 0.25  # a row that moves past this share of the other side


class Thresholds(NamedTuple):
    """The distinct scores from the highest down, the weight of each side at each, and each entry's place among them."""

    scores: Array
    positives: Array
    negatives: Array
    places: Array


def thresholds(is_positive: Array, scores: Array, weights: Array) -> Thresholds:
    distinct, places = np.unique(-scores, return_inverse=True)
    sides = (np.bincount(places, weights * side) for side in (is_positive, ~is_positive))
    return Thresholds(-distinct, next(sides), next(sides), places)


def scores_of(table: Predictions) -> Array:
    assert table.scores is not None  # see `lacks`
    return table.scores


class OfScores(Statistic):
    task: ClassVar = "classification"

    def lacks(self, table: Predictions) -> str | None:
        return super().lacks(table) or ("probabilities, not only predicted classes" if table.scores is None else None)

    def merits(self, table: Predictions) -> Array:
        """Whether the likeliest class is the true one. Scores that name no class count by their rank."""
        if table.predicted is not None:
            return np.asarray(table.truth == table.predicted, float)
        merits = np.zeros(len(table))
        for code, column in enumerate(scores_of(table).T):
            own = table.truth == code
            merits[own] = np.searchsorted(np.sort(column[~own]), column[own]) / max(1, (~own).sum())
        return merits


class LogLoss(OfScores):
    names: ClassVar = ("log_loss", "logloss", "binary_logloss", "multi_logloss", "mlogloss", "cross_entropy")
    lower_is_better: ClassVar = True
    bounds: ClassVar = (0.0, np.inf)

    def lacks(self, table: Predictions) -> str | None:
        return super().lacks(table) or (None if table.has_probabilities else "probabilities between 0 and 1")

    def estimate(self, table: Predictions) -> Estimate:
        least = np.finfo(float).eps
        of_truth = scores_of(table)[np.arange(len(table)), table.truth]
        return weighted_mean(-np.log(np.clip(of_truth, least, 1 - least)), table.weights)


class OfCurve(OfClasses, OfScores):
    """The area under a curve of one class against the rest."""

    def area(self, is_positive: Array, scores: Array, weights: Array) -> Estimate:
        raise NotImplementedError

    def lacks(self, table: Predictions) -> str | None:
        return super().lacks(table) or (self.lacks_positive(table) if self.positive else None)

    def estimate(self, table: Predictions) -> Estimate:
        truth, scores, weights = table.truth, scores_of(table), table.weights
        sizes = np.bincount(truth, weights, len(table.classes))
        present = np.flatnonzero(sizes).tolist()
        if len(present) < 2:
            raise Undefined(f"{self.names[0]} needs two classes, and the truth is always {table.classes[present[0]]}.")
        if (positive := self.positive_in(table)) is not None:
            if positive not in present:
                raise Undefined(f"No row is of the class {table.classes[positive]}.")
            return self.area(truth == positive, scores[:, positive], weights)
        if self.average == "micro":
            is_own = truth[:, None] == np.arange(len(sizes))
            pooled = self.area(is_own.ravel(), scores.ravel(), np.repeat(weights, len(sizes)))
            return Estimate(pooled.value, pooled.influence.reshape(scores.shape).sum(axis=1), pooled.step)
        return self._averaged(table, sizes, self.contests(present))

    def contests(self, present: list[int]) -> Sequence[tuple[int, int | None]]:
        """Each class with its opponent, which is None for all the rest."""
        return [(own, None) for own in present]

    def _averaged(self, table: Predictions, sizes: Array, contests: Sequence[tuple[int, int | None]]) -> Estimate:
        truth, scores, weights, weighted = table.truth, scores_of(table), table.weights, self.average == "weighted"
        sides = [[own] if other is None else [own, other] for own, other in contests]
        shares = np.array([sizes[side].sum() if weighted else 1.0 for side in sides])
        influence, values, steps = np.zeros(len(table)), [], []
        members = [np.flatnonzero(truth == code) for code in range(len(sizes))]
        for (own, other), share in zip(contests, shares / shares.sum(), strict=True):
            entries = slice(None) if other is None else np.concatenate([members[own], members[other]])
            area = self.area(truth[entries] == own, scores[entries, own], weights[entries])
            influence[entries] += share * area.influence
            values.append(area.value)
            steps.append(share * area.step)
        value = float(np.average(values, weights=shares))
        if weighted:  # an entry also adds to the weight of its class
            pull = np.zeros(len(sizes))
            for side, own_value in zip(sides, values, strict=True):
                pull[side] += (own_value - value) / shares.sum()
            influence += weights * pull[truth]
        return Estimate(value, influence, float(np.linalg.norm(steps)))


class RocAuc(OfCurve):
    names: ClassVar = ("roc_auc", "auc", "auroc", "auc_roc")

    multi_class: Literal["ovr", "ovo"] = "ovr"

    def contests(self, present: list[int]) -> Sequence[tuple[int, int | None]]:
        return list(permutations(present, 2)) if self.multi_class == "ovo" else super().contests(present)

    def area(self, is_positive: Array, scores: Array, weights: Array) -> Estimate:
        """The influences are DeLong's placements: the share of the other side that each entry ranks right."""
        _, positives, negatives, places = thresholds(is_positive, scores, weights)
        all_positive, all_negative = positives.sum(), negatives.sum()
        beaten = 1 - (np.cumsum(negatives) - negatives / 2) / all_negative
        beating = (np.cumsum(positives) - positives / 2) / all_positive
        value = float((positives * beaten).sum() / all_positive)
        placements = np.where(is_positive, beaten[places], beating[places])
        others = np.where(is_positive, all_positive, all_negative) - weights
        return Estimate(
            value, ratio(weights * (placements - value), others), AUC_STEP / min(all_positive, all_negative)
        )


class AveragePrecision(OfCurve):
    names: ClassVar = ("average_precision", "pr_auc", "auc_pr", "aucpr", "auprc")

    def lacks(self, table: Predictions) -> str | None:
        return super().lacks(table) or (self.lacks_positive(table) if len(table.classes) == 2 else None)

    def area(self, is_positive: Array, scores: Array, weights: Array) -> Estimate:
        _, positives, negatives, places = thresholds(is_positive, scores, weights)
        found, flagged, all_positive = np.cumsum(positives), np.cumsum(positives + negatives), positives.sum()
        precision = found / flagged
        value = float((positives * precision).sum() / all_positive)

        def from_here_down(effect: Array) -> Array:
            """An entry counts in the precision at its own score and at every lower one."""
            return np.cumsum((positives * effect / np.maximum(flagged - 1, 1))[::-1])[::-1]

        if_positive = precision - value + from_here_down(1 - precision) - (1 - precision) / np.maximum(flagged - 1, 1)
        change = np.where(is_positive, if_positive[places], -from_here_down(precision)[places])
        return Estimate(value, ratio(weights * change, all_positive - weights * is_positive), 0.5 / all_positive)
