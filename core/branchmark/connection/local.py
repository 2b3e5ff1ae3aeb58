"""Calling actions in this process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

from branchmark.access.actor import Actor
from branchmark.actions import sessions

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class LocalConnection:
    actor: Actor

    @property
    def workspace(self) -> str:
        return self.actor.workspace

    @property
    def place(self) -> tuple[str, None, None]:
        """The arguments of `connect` that lead here."""
        return self.workspace, None, None

    @property
    def environment(self) -> dict[str, str]:
        """The variables that lead another process here."""
        return {"BRANCHMARK_HOME": str(self.actor.db.home), "BRANCHMARK_WORKSPACE": self.workspace}

    def call(self, action: Callable[Concatenate[Actor, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return action(self.actor, *args, **kwargs)

    def as_agent(self, name: str) -> "LocalConnection":
        return LocalConnection(sessions.as_agent(self.actor, name))

    def in_step(self, token: str) -> "LocalConnection":
        return LocalConnection(sessions.in_step(self.actor, token))
