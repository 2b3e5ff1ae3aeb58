"""An edge's interval, from the best evidence that both runs hold: rows, else folds, else none.

NumPy is imported only where there is some.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from branchmark.errors import BadInput
from branchmark.lineage.paired import tone_of
from branchmark.lineage.settings import Change
from branchmark.model.experiment import Experiment

if TYPE_CHECKING:
    from branchmark.evidence.pairing import Paired
    from branchmark.evidence.statistic import Statistic
    from branchmark.evidence.table import Predictions

Tables = Callable[[], Sequence["Predictions | None"]]  # the parent's and the child's
EdgeFields = dict[str, Any]

USUAL_FOLDS, MOST_USUAL_FOLDS = 5, 10

_SEED = re.compile(r"(^|[._ -])(seed|random_state)( \((sent|recorded)\))?$", re.IGNORECASE)


def only_seeds(changes: Sequence[Change]) -> bool:
    return bool(changes) and all(_SEED.search(change.setting) for change in changes)


def statistic_of(experiment: Experiment) -> "Statistic | None":
    """None for a metric that Branchmark cannot compute, or that the run ranks the other way round."""
    from branchmark.evidence.kinds import find_statistic

    statistic = find_statistic(experiment.metric) if experiment.metric else None
    return statistic if statistic and experiment.direction in (None, statistic.direction) else None


def tracked_evidence(parent: Experiment, child: Experiment, delta: float, tables: Tables | None) -> EdgeFields:
    """For comparable runs whose scores differ by `delta`. With rows, the delta is taken again on the shared ones."""
    rows: EdgeFields = {}  # predictions that give no score still tell a gate which rows were scored
    try:
        if tables and all(run.predicted and run.predicted.gives_score for run in (parent, child)):
            (before, after), statistic = tables(), statistic_of(child)
            if before and after and statistic:
                found = _shared_row_evidence(statistic, before, after)
                # A mean of folds is only near the statistic of all their rows, and an edge must not contradict it.
                if found.get("delta", 0) * delta >= 0 or found["new"] or found["dropped"]:
                    return found
                if not (parent.folds and child.folds):
                    raise BadInput("The scores and the predictions disagree on which run is better.")
        elif tables and parent.predicted and child.predicted:
            before, after = tables()
            rows = _shared_row_evidence(None, before, after) if before and after else {}
        if parent.folds and child.folds:
            return _fold_evidence(parent, child, delta) | rows
    except BadInput as error:
        return {"evidence_note": str(error)} | rows
    if parent.predicted and child.predicted:
        which = "parent's" if child.predicted.gives_score else "run's"
        return {"evidence_note": f"The {which} score is not a statistic of its predictions."} | rows
    return {}


def _shared_row_evidence(statistic: "Statistic | None", before: "Predictions", after: "Predictions") -> EdgeFields:
    from branchmark.evidence.pairing import pair

    try:
        paired = pair(before, after)
        found = row_evidence(statistic, paired) if statistic else {}
    except BadInput as error:
        return {"evidence_note": str(error), "rows_differ": True}
    shared = paired.child.rows
    return found | {"new": after.selection().rows - shared, "dropped": before.selection().rows - shared}


def row_evidence(statistic: "Statistic", paired: "Paired") -> EdgeFields:
    from branchmark.evidence.delta import paired_delta

    found = paired_delta(statistic, paired)
    fields = found.model_dump(include={"delta", "interval", "shared", "fixed", "broken", "incomplete"})
    fields |= {"evidence": "rows"} if found.interval else {"evidence_note": "The runs share only one row or group."}
    tone = "neutral" if found.incomplete else tone_of(found.delta)
    return fields | {"comparable": True, "tone": tone, "within_noise": found.within_noise}


def fold_ratio(split: Mapping[str, Any], folds: int) -> float:
    """The ratio of a fold's test rows to its training rows, from what the split says of itself."""
    strategy = str(split.get("strategy", ""))
    if "ShuffleSplit" in strategy:
        return _shuffled_ratio(split.get("test_size"), split.get("train_size"), 0.2 if "Group" in strategy else 0.1)
    if "TimeSeries" in strategy:  # the training rows grow from one test window to as many as there are folds
        return 2 / (folds + 1)
    named = re.search(r"(\d+)[ _-]?fold", strategy, re.IGNORECASE)
    repeats = split.get("n_repeats")
    stated = (split.get("n_splits"), split.get("folds"), split.get("k"), named and int(named[1]))
    unrepeated = folds // repeats if isinstance(repeats, int) and repeats > 0 else folds
    if unrepeated == folds > MOST_USUAL_FOLDS and "LeaveOne" not in strategy:
        unrepeated = USUAL_FOLDS  # so many are mostly repeats, and taken for folds they give too narrow an interval
    return 1 / (next((k for k in (*stated, unrepeated) if isinstance(k, int) and k > 1), 2) - 1)


def _shuffled_ratio(test: Any, train: Any, usual: float) -> float:
    test, train = (size if type(size) in (int, float) and size > 0 else None for size in (test, train))
    if test and train and (test < 1) == (train < 1):
        return float(test / train)
    share = test or (1 - train if train else usual)
    return share / (1 - share) if 0 < share < 1 else 1.0  # a number of rows says nothing of its share


def _fold_evidence(parent: Experiment, child: Experiment, delta: float) -> EdgeFields:
    from branchmark.evidence.intervals import fold_interval

    split, folds = child.settings.split, len(child.folds)
    if len(parent.folds) != folds:
        raise BadInput(f"The parent has {len(parent.folds):,} folds, and this run {folds:,}.")
    if parent.settings.data != child.settings.data:
        raise BadInput("The data differs, so the folds are not the same.")
    shuffled = split.get("shuffle") or re.search("Repeated|Shuffle", str(split.get("strategy")))
    if shuffled and split.get("random_state", 0) is None:
        raise BadInput("The split shuffles without a random_state, so the folds are not the same.")
    if shuffled and str(split.get("random_state")).startswith("RandomState"):  # it moves on with every use
        raise BadInput("The split's random_state is a generator and not a number, so the folds are not the same.")
    differences = [new - old for old, new in zip(parent.folds, child.folds, strict=True)]
    ends = fold_interval(differences, fold_ratio(split, folds))
    assert ends  # a run keeps folds only where it has several
    reach = (ends[1] - ends[0]) / 2
    return {
        "interval": (delta - reach, delta + reach),
        "evidence": "folds",
        "shared": folds,
        "within_noise": abs(delta) <= reach,
    }
