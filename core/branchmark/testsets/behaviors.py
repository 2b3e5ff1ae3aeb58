"""Matching the behavior names in a file to the workspace's behaviors."""

from collections.abc import Sequence

from sqlmodel import Session

from branchmark.store.named import all_named, folded
from branchmark.store.tables.metrics import Behavior


class BehaviorNames:
    """A name matches in any letter case, and so do a behavior's former names."""

    def __init__(self, behaviors: Sequence[Behavior] = ()) -> None:
        self._exact = {behavior.name: behavior.name for behavior in behaviors}
        self._folded = {folded(name): behavior.name for behavior in behaviors for name in behavior.former_names}
        self._folded |= {folded(name): name for name in self._exact}

    @classmethod
    def load(cls, session: Session, workspace: str) -> "BehaviorNames":
        return cls(all_named(session, Behavior, workspace))

    def spell(self, name: str) -> str:
        """The stored spelling of the name. A new name keeps the spelling that it was first seen with."""
        if name not in self._exact:
            self._exact[name] = self._folded.setdefault(folded(name), name)
        return self._exact[name]
