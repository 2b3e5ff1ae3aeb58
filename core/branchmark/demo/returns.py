"""The demo's tracked models: logistic regressions that predict which of some made-up orders will be returned."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from branchmark.demo.identity import FIRST_MODEL, NOISY_GAIN, REAL_GAIN
from branchmark.model.logged import Logged

ORDERS, FOLDS, EPOCHS = 1000, 5, 40
SEED = 16  # one at which the useless column gains a little, by luck

Numbers = NDArray[np.float64]

_CATEGORIES = ["Clothing", "Parts", "Bikes"]
_BASE = ["price", "discount"]
_MODELS = [
    (FIRST_MODEL, None, _BASE, "Costly orders come back more often."),
    (NOISY_GAIN, FIRST_MODEL, [*_BASE, "weekend"], "Impulse buys come back."),
    (REAL_GAIN, FIRST_MODEL, [*_BASE, "past_returns"], "Who returned once will again."),
]


def trained_models() -> Iterator[Logged]:
    """Each has a prediction for every order, from the fold that left that order out."""
    columns, returned, categories = _orders()
    fold_of = np.arange(ORDERS) % FOLDS
    for name, parent, features, hypothesis in _MODELS:
        inputs = np.column_stack([np.ones(ORDERS), *(_standardized(columns[feature]) for feature in features)])
        chances, losses = np.empty(ORDERS), np.zeros(EPOCHS)
        for fold in range(FOLDS):
            weights, curve = _fit(inputs[fold_of != fold], returned[fold_of != fold])
            chances[fold_of == fold] = _sigmoid(inputs[fold_of == fold] @ weights)
            losses += curve / FOLDS
        settings = {"data": "made-up orders", "target": "returned", "algorithm": "LogisticRegression"}
        fields: dict[str, Any] = {
            "settings": settings | {"features": features, "split": f"{FOLDS}-fold"},
            "predictions": {
                "truth": returned.astype(int).tolist(),
                "prediction": chances.round(4).tolist(),
                "category": categories,
            },
            "curves": {"training loss": {"steps": list(range(EPOCHS)), "values": losses.tolist()}},
        }
        yield Logged(key=name, parent=parent, hypothesis=hypothesis, metric="roc_auc", tags=["returns"], **fields)


def _orders() -> tuple[dict[str, Numbers], Numbers, list[str]]:
    """The columns, whether each order was returned, and its category. The weekend has no effect on returns."""
    draw = np.random.RandomState(SEED)  # unlike a Generator, it draws the same numbers in every version of NumPy
    columns = {
        "price": draw.normal(80, 25, ORDERS),
        "discount": draw.uniform(0, 0.3, ORDERS),
        "past_returns": draw.poisson(1, ORDERS).astype(float),
        "weekend": (draw.rand(ORDERS) < 2 / 7).astype(float),
    }
    effects = {"price": 0.7, "discount": -0.4, "past_returns": 0.9}
    log_odds = np.sum([effect * _standardized(columns[name]) for name, effect in effects.items()], axis=0) - 0.8
    returned = (draw.rand(ORDERS) < _sigmoid(log_odds)).astype(float)
    return columns, returned, draw.choice(_CATEGORIES, ORDERS).tolist()


def _fit(inputs: Numbers, truth: Numbers) -> tuple[Numbers, Numbers]:
    """Gradient descent. Gives the weights, and the log loss at each epoch."""
    weights, losses = np.zeros(inputs.shape[1]), np.empty(EPOCHS)
    for epoch in range(EPOCHS):
        chances = _sigmoid(inputs @ weights)
        losses[epoch] = -np.log(np.where(truth, chances, 1 - chances)).mean()
        weights -= inputs.T @ (chances - truth) / len(truth)
    return weights, losses


def _standardized(column: Numbers) -> Numbers:
    return (column - float(column.mean())) / float(column.std())


def _sigmoid(log_odds: Numbers) -> Numbers:
    return np.asarray(1 / (1 + np.exp(-log_odds)))
