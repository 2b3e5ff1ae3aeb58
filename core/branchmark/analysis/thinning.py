"""Thinning a curve for drawing."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from branchmark.model.artifacts import Points

FEWEST = 5  # the two ends, and one stretch


def thinned(steps: Sequence[int], values: Sequence[float], most: int | None) -> Points:
    """Keeps both ends, and each stretch's lowest point, highest point and first gap, so that no spike is hidden."""
    at, heights = np.asarray(steps, np.int64), np.asarray(values, float)
    gaps = np.isnan(heights)
    if most is not None and len(at) > most:
        low, high = np.where(gaps, np.inf, heights), np.where(gaps, -np.inf, heights)
        stretches = (most - 2) // (3 if gaps.any() else 2)
        kept = {0, len(at) - 1}
        for start, end in pairwise(np.linspace(0, len(at), stretches + 1, dtype=int).tolist()):
            kept |= {start + int(low[start:end].argmin()), start + int(high[start:end].argmax())}
            if gaps[start:end].any():
                kept.add(start + int(gaps[start:end].argmax()))
        at, heights, gaps = (column[sorted(kept)] for column in (at, heights, gaps))
    return Points.model_construct(steps=at.tolist(), values=np.where(gaps, None, heights).tolist())  # type: ignore[call-overload]
