"""Schema 0002. Its steps are the modules of `to_0002`, which do not depend on each other."""

import importlib
import pkgutil

from branchmark.store.migrations import to_0002

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for step in pkgutil.iter_modules(to_0002.__path__):
        importlib.import_module(f"{to_0002.__name__}.{step.name}").upgrade()
