"""XGBoost and Optuna, with folds, predictions, curves and a figure. One run changes only the seed, and reads as noise.

pip install xgboost optuna matplotlib scikit-learn pandas
python examples/boosting.py
branchmark serve
"""

import numpy as np
import optuna
import pandas as pd
import xgboost as xgb
from matplotlib.figure import Figure
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import branchmark

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
SURFACE = ["mean texture", "mean smoothness", "mean symmetry"]
SHAPE = [*SURFACE, "mean radius", "mean concavity"]
FIXED = {"objective": "binary:logistic", "learning_rate": 0.1, "max_depth": 3, "subsample": 0.6, "nthread": 1}
ROUNDS = 60


class Curves(xgb.callback.TrainingCallback):
    def __init__(self, run):
        self.run = run

    def after_iteration(self, model, epoch, evals_log):
        self.run.log(step=epoch, metrics={f"{part} loss": log["logloss"][-1] for part, log in evals_log.items()})


def cross_validate(params, columns, run=None):
    """Yields each fold's booster and its predictions. The first fold's losses are the run's curves."""
    for fold, rows in enumerate(FOLDS.split(X, y)):
        train, valid = (xgb.DMatrix(X.iloc[part][columns], y.iloc[part], nthread=1) for part in rows)
        watched = (
            {"evals": [(train, "train"), (valid, "valid")], "callbacks": [Curves(run)]} if run and not fold else {}
        )
        booster = xgb.train(FIXED | params, train, ROUNDS, verbose_eval=False, **watched)
        yield booster, pd.Series(booster.predict(valid), X.index[rows[1]])


def auc(predicted):
    return roc_auc_score(y[predicted.index], predicted)


def experiment(name, params, columns, parent=None, hypothesis=None):
    about = {"metric": "roc_auc", "data": "wisconsin", "target": "benign", "split": FOLDS, "tags": "boosting"}
    with branchmark.track(name, key=f"boosting/{name}", parent=parent, hypothesis=hypothesis, **about) as run:
        boosters, predicted = zip(*cross_validate(params, columns, run), strict=True)
        size = pd.qcut(X["mean area"], 3, ["small", "medium", "large"])
        table = pd.DataFrame({"truth": y, "prediction": pd.concat(predicted), "size": size})
        run.log(boosters[0], score=[auc(fold) for fold in predicted], predictions=table)
        figure = Figure(figsize=(6, 3))
        xgb.plot_importance(boosters[0], ax=figure.subplots(), importance_type="gain", show_values=False, grid=False)
        run.attach(figure, "importances.png")
    return run


def objective(trial):
    params = {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.5, log=True),
        "max_depth": trial.suggest_int("max_depth", 1, 6),
    }
    scores = []
    for fold, (_, predicted) in enumerate(cross_validate(params, SHAPE)):
        scores.append(auc(predicted))
        trial.report(np.mean(scores), fold)
        if trial.should_prune():
            raise optuna.TrialPruned
    trial.set_user_attr("folds", scores)
    return np.mean(scores)


surface = experiment("surface only", {}, SURFACE)
experiment("another seed", {"seed": 9}, SURFACE, surface)
shape = experiment("with size and shape", {}, SHAPE, surface, "malignant cells are larger and more concave")
experiment("deeper", {"max_depth": 8}, SHAPE, shape, "the columns interact")

optuna.logging.set_verbosity(optuna.logging.WARNING)
pruner, sampler = optuna.pruners.MedianPruner(n_startup_trials=3), optuna.samplers.TPESampler(seed=0)
study = optuna.create_study(study_name="tuning", direction="maximize", sampler=sampler, pruner=pruner)
study.optimize(objective, n_trials=8)
branchmark.log_search(study, parent=shape, tags="boosting")

print("Tracked 4 experiments and 8 trials. See them with `branchmark tree` or `branchmark serve`.")
