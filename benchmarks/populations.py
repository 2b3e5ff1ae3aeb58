"""Simulated rows with a parent's and a child's predictions, for the coverage of a whole-run statistic's intervals."""

from dataclasses import dataclass

import numpy as np

from branchmark.evidence.table import Categories, Predictions

GROUP_SIZE = 10


@dataclass(frozen=True)
class Rows:
    """Two models whose errors are correlated. `shares` are those of the classes; with none, the truth is an amount."""

    name: str
    shares: tuple[float, ...] = ()
    skills: tuple[float, float] = (1.5, 1.9)
    grouped: bool = False
    """Rows come in groups of uneven size, which share half of each model's noise and often their class."""
    outliers: float = 0
    """The share of rows whose errors are three times as large."""

    def draw(self, rows: int, random: np.random.Generator) -> tuple[Predictions, Predictions]:
        count, width = rows // GROUP_SIZE, len(self.shares) if len(self.shares) > 2 else 1
        group = random.integers(count, size=rows)

        def noise() -> np.ndarray:
            own = random.standard_normal((rows, width))
            return (own + random.standard_normal((count, width))[group]) / 2**0.5 if self.grouped else own

        common = noise()
        errors = [0.8 * common + 0.6 * noise() for _ in self.skills]
        ids, groups = np.arange(rows), Categories(("",) * count, group) if self.grouped else None
        if not self.shares:
            truth = 10 + random.standard_normal(rows)
            scale = np.where(random.random(rows) < self.outliers, 3, 1)
            parent, child = (
                Predictions(ids, truth, truth + scale * error[:, 0] / skill, groups=groups)
                for error, skill in zip(errors, self.skills, strict=True)
            )
            return parent, child
        chance = random.random(rows)
        if self.grouped:
            chance = np.where(random.random(rows) < 0.3, random.random(count)[group], chance)
        truth = np.searchsorted(np.cumsum(self.shares)[:-1], chance)
        tables = []
        for error, skill in zip(errors, self.skills, strict=True):
            if width == 1:
                odds = skill * (error[:, 0] + skill * (truth - 0.5)) + np.log(self.shares[1] / self.shares[0])
                scores = np.column_stack([np.ones(rows), np.exp(odds)])
            else:
                scores = np.exp(skill * (error + skill * (truth[:, None] == np.arange(width)))) * self.shares
            scores /= scores.sum(axis=1, keepdims=True)
            classes = tuple(map(str, range(len(self.shares))))
            tables.append(Predictions(ids, truth, scores.argmax(axis=1), classes, scores, groups))
        return tables[0], tables[1]


BALANCED, RARE, SEVERAL = (0.5, 0.5), (0.95, 0.05), (0.5, 0.3, 0.15, 0.05)
CLASSIFIED = (
    Rows("two even classes", BALANCED),
    Rows("no change", BALANCED, skills=(1.5, 1.5)),
    Rows("a class of 5%", RARE),
    Rows("a class of 5%, strong models", RARE, skills=(2.5, 3.2)),
    Rows("four classes, one of 5%", SEVERAL),
    Rows("groups", BALANCED, grouped=True),
    Rows("groups and a class of 5%", RARE, grouped=True),
)
AMOUNTS = (
    Rows("normal errors"),
    Rows("5% outliers", outliers=0.05),
    Rows("groups", grouped=True),
    Rows("groups and 5% outliers", grouped=True, outliers=0.05),
)
