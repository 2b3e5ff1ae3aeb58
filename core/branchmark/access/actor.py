"""Who is acting, and in which workspace. Every action takes one."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

from sqlmodel import Session

from branchmark.errors import Forbidden
from branchmark.store.database import Database

Role = Literal["viewer", "editor"]


@dataclass(frozen=True)
class Actor:
    db: Database
    workspace: str
    name: str
    role: Role
    local: bool = False  # the CLI or the Python API, which alone may read this machine's files and environment
    agent: bool = False  # never sees held-out results
    step_id: str | None = None  # the agent session's step, from its token

    @property
    def can_edit(self) -> bool:
        return self.role == "editor"

    def require_editor(self) -> None:
        if not self.can_edit:
            raise Forbidden("This link can only view. Ask a colleague for an editor link.")

    def refuse_agent(self, why: str) -> None:
        if self.agent:
            raise Forbidden(why)

    def read(self) -> AbstractContextManager[Session]:
        return self.db.read()

    def write(self) -> AbstractContextManager[Session]:
        self.require_editor()
        return self.db.write()
