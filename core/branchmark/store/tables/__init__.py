"""The tables. Importing any one module here registers them all."""

from branchmark.store.tables import (  # noqa: F401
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
