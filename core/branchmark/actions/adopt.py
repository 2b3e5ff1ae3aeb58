"""Adopting the runs and the registry of an MLflow server."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

from sqlmodel import col, select

from branchmark.access.actor import Actor
from branchmark.actions.curves import list_curves, log_curves
from branchmark.actions.public import public
from branchmark.actions.tracking import log_experiments
from branchmark.errors import BadInput, NotFound, validating
from branchmark.formats import count, shorten
from branchmark.lineage.direction import usual_direction
from branchmark.model.artifacts import Points
from branchmark.model.logged import Logged
from branchmark.store.tables.runs import Run
from branchmark.tracking import adopted_versions, adoption
from branchmark.tracking.adopted_versions import ProductionConflict
from branchmark.tracking.adoption import Adoption, new_curves
from branchmark.tracking.mlflow import Mlflow, MlflowError, MlflowRun, RegisteredModel, Version
from branchmark.tracking.mlflow_scores import LoggedModels, Scored

CURVE_READERS = 4  # requests at once


@dataclass(frozen=True)
class Survey:
    experiments: list[str]
    metrics: list[str]
    """Those of the newest runs, the most common first."""
    datasets: dict[str, list[str]]
    """For each metric that is logged for several: those to choose from."""


@dataclass
class Adopted:
    created: int = 0
    changed: int = 0
    unchanged: int = 0
    without_score: int = 0
    unfinished: int = 0
    nested: int = 0
    unclear: int = 0
    kept: int = 0
    model_versions: int = 0
    curves: int = 0
    conflicts: list[ProductionConflict] = field(default_factory=list)
    """To decide them, adopt again with `replace_production`."""
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        return (
            f"Adopted {count(self.created, 'new run')}; {self.changed:,} changed and {self.unchanged:,} unchanged. "
            f"{count(self.model_versions, 'model version')} added or moved."
        ) + (f" {count(self.curves, 'curve')} added or extended." if self.curves else "")


@public()
def survey_mlflow(actor: Actor, url: str, *, token: str | None = None, experiments: Sequence[str] = ()) -> Survey:
    """What there is to choose from."""
    actor.require_editor()
    with closing(Mlflow(url, token)) as server:
        names = {one.experiment_id: one.name for one in server.experiments()}
        chosen = _chosen(names, experiments)
        newest = next(server.run_pages(list(chosen), newest_first=True)) if chosen else []
        datasets = LoggedModels(server.logged_models(list(chosen))).datasets()
    metrics = Counter(metric.key for run in newest for metric in run.data.metrics)
    return Survey(sorted(names.values(), key=str.casefold), [name for name, _ in metrics.most_common()], datasets)


@public(slow=True)
def adopt_mlflow(
    actor: Actor,
    url: str,
    asked: Adoption,
    *,
    token: str | None = None,
    on_progress: Callable[[int], object] = lambda _: None,
) -> Adopted:
    """Stores a page at a time, and is safe to repeat. `on_progress` gets the number of runs read so far."""
    actor.require_editor()
    done = Adopted()
    with closing(Mlflow(url, token)) as server:
        names = _chosen({one.experiment_id: one.name for one in server.experiments()}, asked.experiments)
        models, versions = _registry(server, done) if asked.registry else ([], [])
        found = server.logged_models(list(names))
        versions = adopted_versions.with_models(versions, found)
        logged = LoggedModels(found, {version.model_id for version in versions})
        _require_datasets(asked, logged.datasets())
        registered, keys = {version.run_id for version in versions}, {metric for metric, _ in asked.wanted}
        seen: set[tuple[str, str | None]] = set()  # metrics, each alone and with its datasets
        held: list[tuple[Logged, Scored]] = []
        stepped: list[tuple[str, MlflowRun]] = []
        read = 0
        for page in server.run_pages(list(names)) if names else ():
            for run in page:
                seen.update((metric.key, None) for metric in run.data.metrics)
                for scored in logged.scored(server, run, keys) if _taken(run, asked, registered, done) else ():
                    seen.update((key, name) for key, values in scored.scores.items() for name in (None, *values))
                    experiment, url = names.get(run.info.experiment_id, ""), server.run_url(run.info)
                    with validating(f"MLflow run {run.info.run_id}"):
                        held.append((adoption.as_logged(scored, experiment, url, asked), scored))
            if seen.issuperset(asked.wanted):  # until then, a name may be a typing mistake, and nothing is stored
                stepped += _store(actor, held, done)
                held = []
            on_progress(read := read + len(page))
        if read:
            _require_seen(asked, seen)
        with actor.write() as session:
            staged = list(adopted_versions.staged(models, versions, asked))
            done.model_versions, done.conflicts = adopted_versions.adopt_versions(
                session, actor.workspace, server, staged, asked, actor.name
            )
        if asked.curves:
            _adopt_curves(actor, server, stepped, asked, done)
    done.notes += _notes(done, asked, models)
    return done


def _require_datasets(asked: Adoption, choices: dict[str, list[str]]) -> None:
    for (metric, dataset), option in zip(asked.wanted, ("--dataset", "--holdout-dataset"), strict=False):
        if metric in choices and not dataset:
            names = shorten(", ".join(choices[metric]), 400)
            raise BadInput(f"MLflow has {metric} for several datasets: {names}. Choose one ({option}).")


def _require_seen(asked: Adoption, seen: set[tuple[str, str | None]]) -> None:
    for metric, dataset in asked.wanted:
        if (metric, None) not in seen:
            known = shorten(", ".join(sorted({key for key, _ in seen})), 400) or "none"
            raise BadInput(f"No run has the metric {metric!r}, so nothing was adopted. Their metrics: {known}.")
        if (metric, dataset) not in seen:
            known = shorten(", ".join(sorted(name for key, name in seen if name and key == metric)), 400) or "none"
            raise BadInput(f"No run has {metric} for the dataset {dataset!r}, so nothing was adopted. It has: {known}.")


def _chosen(names: dict[str, str], refs: Sequence[str]) -> dict[str, str]:
    ids = {experiment_id: experiment_id for experiment_id in names} | {name: key for key, name in names.items()}
    if missing := [ref for ref in refs if ref not in ids]:
        known = shorten(", ".join(sorted(names.values())), 400)
        raise NotFound(f"MLflow has no experiment {missing[0]!r}. It has: {known}.")
    return {ids[ref]: names[ids[ref]] for ref in refs} or names


def _registry(server: Mlflow, done: Adopted) -> tuple[list[RegisteredModel], list[Version]]:
    try:
        return server.registry()
    except MlflowError as error:  # a server may have none
        done.notes.append(f"The registry was not read. {error}")
        return [], []


def _taken(run: MlflowRun, asked: Adoption, registered: set[str], done: Adopted) -> bool:
    if run.info.status not in adoption.STATUSES:
        done.unfinished += 1
        return False
    if adoption.is_nested(run) and not asked.nested and run.info.run_id not in registered:
        done.nested += 1
        return False
    return True


def _store(actor: Actor, held: list[tuple[Logged, Scored]], done: Adopted) -> list[tuple[str, MlflowRun]]:
    """Returns the runs that have a metric with steps, each with its id here."""
    unscored = [entry.key for entry, _ in held if entry.experiment.score is None]
    with actor.read() as session:
        known = select(Run).where(Run.workspace_id == actor.workspace, col(Run.key).in_(unscored))
        stored = {run.key: run for run in session.exec(known)}
    entries = {}
    for entry, scored in held:
        if adoption.would_only_unscore(entry, scored, stored.get(entry.key)):
            done.kept += 1
            done.unchanged += 1
            continue
        entries[f"MLflow run {entry.key.removeprefix(adoption.key_of(''))}"] = entry
        done.unclear += bool(scored.unclear)
        done.without_score += entry.status == "succeeded" and entry.score is None and entry.metric not in scored.unclear
    receipts = log_experiments(actor, entries)
    outcomes = Counter(receipt.outcome for receipt in receipts)
    done.created += outcomes["created"]
    done.changed += outcomes["revised"] + outcomes["updated"]
    done.unchanged += outcomes["unchanged"]
    runs = {entry.key: one.run for entry, one in held if not one.model_id and any(m.step for m in one.run.data.metrics)}
    return [(receipt.id, runs[receipt.key]) for receipt in receipts if receipt.key in runs]


def _adopt_curves(
    actor: Actor, server: Mlflow, runs: list[tuple[str, MlflowRun]], asked: Adoption, done: Adopted
) -> None:
    """Last, as it is the slow part, and a failure here should cost no run."""
    held_out = {metric for metric, _ in asked.wanted[1:]} - {asked.metric}

    def read(run_id: str, run: MlflowRun) -> dict[str, Points]:
        return new_curves(server, run, list_curves(actor, run_id), held_out)

    with ThreadPoolExecutor(CURVE_READERS) as pool:
        for start in range(0, len(runs), CURVE_READERS):
            for run_id, run, reading in [
                (*one, pool.submit(read, *one)) for one in runs[start : start + CURVE_READERS]
            ]:
                try:
                    if curves := reading.result():
                        log_curves(actor, run_id, curves)
                        done.curves += len(curves)
                except MlflowError as error:
                    done.notes.append(f"Not all curves were read, so adopt again. {error}")
                    return
                except BadInput as error:
                    done.notes.append(f"The curves of MLflow run {run.info.run_id} were left out. {error}")


def _notes(done: Adopted, asked: Adoption, models: list[RegisteredModel]) -> list[str]:
    unknown = adopted_versions.unknown_aliases(models, asked)
    score = f"{asked.metric} for {asked.dataset}" if asked.dataset else asked.metric
    notes = [
        done.unfinished and f"Left out {count(done.unfinished, 'run')} still in progress. Adopt again later.",
        done.nested and f"Left out {count(done.nested, 'nested run')}, such as folds and trials.",
        done.without_score and f"{count(done.without_score, 'finished run')} had no {score}, and so no score.",
        done.kept and f"{count(done.kept, 'run')} adopted earlier had no {score}, and stayed unchanged.",
        done.unclear
        and f"{count(done.unclear, 'run')} logged a chosen metric for several datasets but for no model, so MLflow did "
        "not keep which value is which. That metric was left out.",
        not (asked.direction or usual_direction(asked.metric))
        and f"The direction of {asked.metric} is not known, so its runs are not ranked. Adopt again with a direction.",
        unknown and f"These aliases stand for no stage: {', '.join(unknown)}.",
    ]
    return [note for note in notes if isinstance(note, str)]
