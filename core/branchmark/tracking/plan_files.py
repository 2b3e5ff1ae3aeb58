"""Plans as YAML files in the home folder, one folder a workspace. People may read, edit, copy and add them."""

import re
from pathlib import Path

from branchmark.errors import BadInput, NotFound, file_errors, validating
from branchmark.model.logged import PLAN_ID
from branchmark.model.plan import Plan
from branchmark.store.database import Database


class PlanFiles:
    def __init__(self, db: Database, workspace: str) -> None:
        self.folder = db.home / "plans" / workspace

    def ids(self) -> list[str]:
        """The newest first."""
        paths = [path for path in self.folder.glob("*.yaml") if re.fullmatch(PLAN_ID, path.stem)]
        return [path.stem for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True)]

    def path(self, plan_id: str) -> Path:
        return self.folder / f"{plan_id}.yaml"

    def exists(self, plan_id: str) -> bool:
        return bool(re.fullmatch(PLAN_ID, plan_id)) and self.path(plan_id).is_file()

    def text(self, plan_id: str) -> str:
        return self._bytes(plan_id).decode("utf-8-sig", errors="replace")

    def read(self, plan_id: str) -> Plan:
        from branchmark.yaml_text import read_yaml

        with validating(f"{plan_id}.yaml"):
            return Plan.model_validate(read_yaml(self._bytes(plan_id), f"{plan_id}.yaml"))

    def write(self, plan_id: str, plan: Plan) -> None:
        """The file appears whole or not at all."""
        from branchmark.yaml_text import write_yaml

        draft = self.folder / f".{plan_id}.part"
        with file_errors("Cannot store the plan"):
            self.folder.mkdir(parents=True, exist_ok=True)
            draft.write_text(write_yaml(plan.model_dump(mode="json", exclude_unset=True)), encoding="utf-8")
            draft.replace(self.path(plan_id))

    def delete(self, plan_id: str) -> None:
        self._require(plan_id)
        self.path(plan_id).unlink(missing_ok=True)

    def _require(self, plan_id: str) -> None:
        if not self.exists(plan_id):
            raise NotFound(f"Workspace {self.folder.name!r} has no plan {plan_id!r}.")

    def _bytes(self, plan_id: str) -> bytes:
        self._require(plan_id)
        with file_errors(f"Cannot read {plan_id}.yaml", BadInput):
            return self.path(plan_id).read_bytes()
