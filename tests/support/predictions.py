"""Runs of both kinds that predict classes."""

import numpy as np
import pandas as pd

from branchmark import track
from branchmark.actions.runs import get_run
from branchmark.analysis.listed_rows import Where, list_moved
from branchmark.evidence import reading
from branchmark.evidence.columns import MISSING
from branchmark.evidence.table import ERROR, Predictions, in_order
from tests.support.runs import run_outputs


def classified(skill, *, north=None, rows=600):
    """Two classes in three regions. `north` is the skill there, where it differs."""
    truth, region = np.arange(rows) % 2, np.array(["north", "south", "west"])[np.arange(rows) % 3]
    skills = np.where(region == "north", skill if north is None else north, skill)
    logit = skills * (truth - 0.5) + np.random.default_rng(skill).normal(size=rows)
    return pd.DataFrame({"truth": truth, "prediction": 1 / (1 + np.exp(-logit)), "region": region})


def logged(actor, name, parent=None, metric="roc_auc", params=None, **what):
    settings = {"metric": metric, "split": "5-fold", "params": params or {"model": name}}
    with track(name, key=name, parent=parent, git=False, **settings) as run:
        run.log(**what)
    return get_run(actor, name).run


def labelled(actor, truths, outputs, **spec):
    """Test n has the id `tn`."""
    rows = [
        {"id": f"t{n}", "prompt": f"Message {n}", "expected": truth, "output": output}
        for n, (truth, output) in enumerate(zip(truths, outputs, strict=True))
    ]
    return run_outputs(actor, rows, **{"metrics": ["label"], "score_by": "macro_f1", **spec})


def moved_rows(statistic, paired, limit=1000):
    """The ids of the fixed rows, and those of the broken ones."""
    listings = (list_moved(statistic, paired, Where(), movement) for movement in ("fixed", "broken"))
    return tuple([row.id for row in listing.page(0, limit)] for listing in listings)


def read_answers(data):
    """Of an LLM classifier. A prediction of None names no class, and a true `error` marks a failed call."""
    ids, columns = reading._sorted_columns(data)
    errors = reading._flags(ids, columns.pop("error"), "error") if "error" in columns else np.zeros(len(ids), bool)
    truth = reading._truths(ids, columns["truth"])
    answers = reading._labels(columns["prediction"], truth.names)
    classes = in_order({*truth.names, *answers.names} - {MISSING})
    predicted = np.where(errors, np.int32(ERROR), reading._codes(answers, classes))
    return reading._with_optional_columns(Predictions(ids, reading._codes(truth, classes), predicted, classes), columns)
