"""What a script's run is scored by, where it gives no score itself: its predictions, else its fitted search."""

import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from branchmark.errors import BadInput
from branchmark.evidence.names import plain_name
from branchmark.lineage.evidence import statistic_of
from branchmark.model.base import fingerprint
from branchmark.model.logged import Logged
from branchmark.sdk.estimators import describe_splitter
from branchmark.tracking.predictions import noted, packed_into, read_table, without_predictions

if TYPE_CHECKING:
    from branchmark.evidence.table import Predictions


@dataclass(frozen=True)
class Search:
    """A candidate of a fitted search."""

    folds: dict[str, list[float]]  # by the scorer's name, the one that chose first; "" where it has none
    split: dict[str, Any]


class Outcome:
    """It is added when the run ends, so that a heartbeat stays small. It raises nothing."""

    def __init__(self) -> None:
        self._scored = False
        self._search: Search | None = None
        self._table: Predictions | None = None
        self._problem: str | None = None

    def add(self, entry: Logged, model: Any, predictions: Any, *, scored: bool) -> None:
        self._scored |= scored
        if model is not None:
            self._search = read_search(model)
        if predictions is not None:
            try:
                self._table, self._problem = read_table(entry, predictions), None
            except Exception as error:  # turning a script's objects into arrays runs their own code
                kind = "" if isinstance(error, BadInput) else f"{type(error).__name__}: "
                self._table, self._problem = None, f"{kind}{error}"

    def added_to(self, entry: Logged) -> Logged:
        if entry.status != "succeeded":
            return entry
        table = self._table
        if self._search and not self._scored and not (table and table.selection() and statistic_of(entry)):
            entry = scored_by(entry, self._search)
        if self._problem:
            return without_predictions(entry, self._problem)
        return packed_into(entry, table) if table else entry


def read_search(model: Any, row: int | None = None) -> Search | None:
    """The candidate in that row of its results, by default the best."""
    if not all(hasattr(model, name) for name in ("cv_results_", "n_splits_", "scoring")):
        return None
    if row is None and (row := getattr(model, "best_index_", None)) is None:
        return None
    results = model.cv_results_
    scorers = [key.removeprefix("split0_test_") for key in results if key.startswith("split0_test_")]
    folds = {
        _scorer_name(model, scorer): [
            float(results[f"split{fold}_test_{scorer}"][row]) for fold in range(model.n_splits_)
        ]
        for scorer in sorted(scorers, key=lambda scorer: scorer != getattr(model, "refit", None))
    }
    cv = getattr(model, "cv", None)
    plain_folds = {"strategy": f"{model.n_splits_}-fold"}
    if isinstance(cv, list | tuple):  # the folds themselves, which another list of as many need not share
        import numpy as np

        checksums = [zlib.crc32(np.ascontiguousarray(rows, np.int64).data) for fold in cv for rows in fold]
        plain_folds["rows"] = f"{fingerprint(checksums):x}"
    return Search(folds, describe_splitter(cv) if hasattr(cv, "get_n_splits") else plain_folds) if folds else None


def _scorer_name(search: Any, scorer: str) -> str:
    scoring = search.scoring
    if scorer != "score":
        named = scoring.get(scorer) if isinstance(scoring, dict) else None
        return named if isinstance(named, str) else scorer
    if scoring is None:
        from sklearn.base import is_classifier, is_regressor

        return "accuracy" if is_classifier(search) else "r2" if is_regressor(search) else ""
    return scoring if isinstance(scoring, str) else ""


def scored_by(entry: Logged, search: Search) -> Logged:
    """Only by a scorer that is known to measure the run's metric."""
    metric = entry.metric or next(iter(search.folds))
    for scorer, folds in search.folds.items():
        if scorer and (sign := sign_of(scorer, metric)):
            settings = entry.settings.model_dump(exclude_unset=True) | {"split": entry.settings.split or search.split}
            found = {"metric": metric, "score": [sign * fold for fold in folds], "settings": settings}
            return Logged.model_validate(entry.model_dump(exclude_unset=True) | found)
    measured = ", ".join(filter(None, search.folds)) or "a function of its own"
    return noted(entry, f"The search was scored by {measured}, which is not the run's metric. Log the score too.")


def sign_of(scorer: str, metric: str) -> int:
    """1 for the same metric, -1 for a loss and its `neg_` form, and 0 for another metric."""
    from branchmark.evidence.kinds import find_statistic

    own, wanted = find_statistic(scorer), find_statistic(metric)
    if own and wanted:
        same = own.model_copy(update={"negated": wanted.negated}) == wanted
        return same * (1 if own.negated == wanted.negated else -1)
    return {plain_name(metric): 1, f"neg_{plain_name(metric)}": -1}.get(plain_name(scorer), 0)
