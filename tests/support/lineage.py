"""Small runs for the rules of the tree, with no database."""

from branchmark.lineage.compare import Side
from branchmark.model.experiment import Experiment
from branchmark.model.scores import ANY_VARS, Vector
from branchmark.model.spec import Snapshot

ENDPOINT = {"id": "e1", "name": "staging", "config": {"url": "http://127.0.0.1:1/v1"}}
TEST_SET = {"id": "s1", "name": "support", "type": "single_turn", "version_id": "v1", "version": 1}
CONTAINS = {"name": "contains", "kind": "contains"}


def experiment(score=0.8, metric="roc_auc", type="supervised", direction=None, holdout_score=None, **settings):
    fields = {"score": score, "metric": metric, "type": type, "direction": direction, "holdout_score": holdout_score}
    return Experiment(**fields, settings={"data": "sales", "target": "won", **settings})


def snapshot(metrics=(CONTAINS,), score_by=None, **fields):
    resolved = {"source": "custom", "definitions": list(metrics), "score_by": score_by}
    return Snapshot(**{"test_set": TEST_SET, "endpoint": ENDPOINT, "model": "small", "metrics": resolved, **fields})


def vector(scores, scoring=1, variables=ANY_VARS):
    """`scores` is a list, or a dict by test. Each is a score, None for an error, or a list of those for repeats."""
    made = Vector()
    for position, (key, given) in enumerate(scores.items() if isinstance(scores, dict) else enumerate(scores)):
        repeats = given if isinstance(given, list) else [given]
        scored = [score for score in repeats if score is not None]
        made.positions.append(position)
        made.keys.append(key)
        made.vars_keys.append(variables)
        made.scorings.append(scoring)
        made.scored.append(len(scored))
        made.errors.append(len(repeats) - len(scored))
        made.sums.append(sum(scored))
    return made


def side(scores, scoring=1, variables=ANY_VARS, **fields):
    return Side(snapshot(**fields), None if scores is None else vector(scores, scoring, variables))


def logged(key, score=0.8, parent=None, settings=None, **fields):
    """A line for `log_experiments`. Its one parameter is its key, so that no two runs have the same settings."""
    settings = {"target": "won", "parameters": {"try": key}, **(settings or {})}
    return {"key": key, "metric": "roc_auc", "score": score, "parent": parent, "settings": settings, **fields}
