"""Converting MLflow's model versions and aliases to versions and stages in Branchmark's registry."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sqlmodel import Session, col, select

from branchmark.model.run import Stage
from branchmark.model.tree import STAGE_ORDER
from branchmark.store.named import stored_model_name
from branchmark.store.tables.runs import Run
from branchmark.store.tables.tracking import Registration
from branchmark.tracking import registry
from branchmark.tracking.adoption import Adoption, as_name, key_of
from branchmark.tracking.mlflow import LoggedModel, Mlflow, RegisteredModel, Version

ALIASES: dict[str, Stage] = {
    **dict.fromkeys(("champion", "production", "prod"), "production"),
    **dict.fromkeys(("challenger", "shadow"), "shadow"),
}
_LEGACY_STAGES: dict[str, Stage] = {"Production": "production", "Archived": "archived"}
_MODEL_ID = re.compile(r"/(m-[0-9a-f]{32})(?:/|$)")
_NOTE = "From MLflow"


@dataclass(frozen=True)
class ProductionConflict:
    """MLflow has one version of a model in production, and someone put another there in Branchmark."""

    model: str
    version: int
    mlflow_version: int

    def __str__(self) -> str:
        return (
            f"{self.model} version {self.version} is in production here, "
            f"and MLflow has its own version {self.mlflow_version} in production."
        )


def with_models(versions: list[Version], models: list[LoggedModel]) -> list[Version]:
    """Fills in each version's logged model and run. Most servers name the model only in the version's source."""
    sources = {f"models:/{version.name}/{version.version}": version.source for version in versions}  # of copies
    runs = {model.info.model_id: model.info.source_run_id for model in models}
    completed = []
    for version in versions:
        found = _MODEL_ID.search(sources.get(version.source, version.source))
        model_id = version.model_id or (found[1] if found else "")
        run_id = runs.get(model_id) or version.run_id
        completed.append(version.model_copy(update={"model_id": model_id, "run_id": run_id}))
    return completed


def staged(models: list[RegisteredModel], versions: list[Version], asked: Adoption) -> Iterator[tuple[Version, Stage]]:
    """Each version, oldest first. An alias outranks a legacy stage, and one version of a model is in production."""
    stage_of_alias = ALIASES | {alias.casefold(): stage for alias, stage in asked.aliases.items()}
    aliased: dict[tuple[str, int], list[Stage]] = defaultdict(list)
    for model in models:
        for alias in model.aliases:
            if stage := stage_of_alias.get(alias.alias.casefold()):
                aliased[model.name, alias.version].append(stage)
    ordered = sorted(versions, key=lambda version: (version.name, version.version))
    stages = [
        max(
            aliased.get((v.name, v.version)) or [_LEGACY_STAGES.get(v.current_stage, "validated")],
            key=STAGE_ORDER.index,
        )
        for v in ordered
    ]
    in_production = [version for version, stage in zip(ordered, stages, strict=True) if stage == "production"]
    live = {v.name: v for v in sorted(in_production, key=lambda v: (v.name, v.version) in aliased)}
    for version, stage in zip(ordered, stages, strict=True):
        yield version, "archived" if stage == "production" and live[version.name] is not version else stage


def unknown_aliases(models: list[RegisteredModel], asked: Adoption) -> list[str]:
    known = ALIASES.keys() | {alias.casefold() for alias in asked.aliases}
    return sorted({alias.alias for model in models for alias in model.aliases if alias.alias.casefold() not in known})


def adopt_versions(
    session: Session, workspace: str, server: Mlflow, versions: list[tuple[Version, Stage]], asked: Adoption, by: str
) -> tuple[int, list[ProductionConflict]]:
    """Returns the number changed, and the conflicts. A stage set here stays until it changes in MLflow."""
    adopted = select(Run).where(Run.workspace_id == workspace, col(Run.key).startswith(key_of("")))
    runs = {run.key: run for run in session.exec(adopted)}
    rows = session.exec(select(Registration).where(Registration.workspace_id == workspace))
    known = {row.external_id: row for row in rows}
    wanted = {version.name for version, _ in versions if not asked.experiments or key_of(version.run_id) in runs}
    identities, changed, conflicts = {_identity(version) for version, _ in versions}, 0, []
    for version, stage in versions:
        run = runs.get(key_of(version.run_id, version.model_id)) or runs.get(key_of(version.run_id))
        row = known.get(_identity(version))
        if row is None and (version.name not in wanted or (run is None and stage not in ("production", "shadow"))):
            continue
        before = row and (row.stage, row.external_stage, row.run_id)
        if row is None or row.external_stage != stage:
            name = row.model if row else stored_model_name(session, workspace, as_name(version.name))
            live, given = registry.in_production(session, workspace, name) if stage == "production" else None, stage
            conflicting = live and live is not row and not _follows_mlflow(live, version, server, identities)
            if live and conflicting and not asked.replace_production:
                given = row.stage if row else "validated"
                if asked.replace_production is None:  # it is not marked as seen, so the next adoption asks again
                    stage = (row and row.external_stage) or given
                    conflicts.append(ProductionConflict(name, live.version, version.version))
            if row is None:
                row = registry.add_version(session, workspace, name, given, by=by, note=_NOTE, at_least=version.version)
            registry.move(session, row, given, by=by, note=_NOTE)
        row.external_id, row.external_stage, row.external_url = _identity(version), stage, server.version_url(version)
        if run:
            registry.tie_to_run(row, run)
        changed += before != (row.stage, row.external_stage, row.run_id)
    return changed, conflicts


def _identity(version: Version) -> str:
    return f"{version.creation_timestamp}:{version.version}:{version.name}"


def _follows_mlflow(live: Registration, successor: Version, server: Mlflow, identities: set[str]) -> bool:
    """Whether `live` is in production only because an earlier adoption of the same model and server put it there."""
    same_server = live.external_id in identities or (live.external_url or "").startswith(f"{server.url}/#")
    same_model = (live.external_id or "").split(":", 2)[-1] == successor.name
    return live.external_stage == "production" and same_server and same_model
