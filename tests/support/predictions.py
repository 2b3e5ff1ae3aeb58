"""Runs of both kinds that predict classes."""

import numpy as np
import pandas as pd

from branchmark import track
from branchmark.actions.runs import get_run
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
