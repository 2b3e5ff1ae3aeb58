"""The tables. Importing any one module here registers them all."""

from branchmark.store.tables import (
    access,
    artifacts,
    endpoints,
    metrics,
    preferences,
    reviews,
    runs,
    testsets,
    tracking,
    workspace,
)

__all__ = [
    "access",
    "artifacts",
    "endpoints",
    "metrics",
    "preferences",
    "reviews",
    "runs",
    "testsets",
    "tracking",
    "workspace",
]
