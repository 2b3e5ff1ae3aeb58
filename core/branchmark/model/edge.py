"""What changed between a parent and its child, and whether it helped."""

from typing import Literal

from branchmark.model.base import Value
from branchmark.model.spec import Lever
from branchmark.stats import Interval

Tone = Literal["better", "worse", "neutral"]
Evidence = Literal["rows", "folds"]


class Edge(Value):
    levers: list[Lever] = []
    label: str = ""
    comparable: bool = False
    """A comparable edge always has a delta."""
    reason: str | None = None
    """Why the runs are not comparable."""
    unscored: bool = False
    """The reason is only that one of the runs has no score."""
    outdated: bool = False
    """The reason is only that one of the runs was scored by an older version of a metric kind."""
    delta: float | None = None
    interval: Interval | None = None
    evidence: Evidence | None = None
    """What the interval rests on: the rows or tests that both runs hold, or their scores on the same folds."""
    evidence_note: str | None = None
    """Why evidence that the runs hold gives no interval. It may name users' rows."""
    rows_differ: bool = False
    """Both runs are scored by their predictions, but these share no row, or disagree on the truth of some."""
    stopped: bool = False
    """The child stopped early. The delta is over the tests that settled it, and the interval is anytime-valid."""
    tone: Tone = "neutral"
    within_noise: bool = False
    seed_only: bool = False
    """Only a seed changed, so the delta is within noise whatever its interval."""
    incomplete: int = 0
    """The number of errors, where they could turn the delta's sign."""
    shared: int | None = None
    """Tests, rows or folds that both runs hold and both scored."""
    new: int = 0
    dropped: int = 0
    fixed: int = 0
    broken: int = 0
    parent_changed: bool = False
