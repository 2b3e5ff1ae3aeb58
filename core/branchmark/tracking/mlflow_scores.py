"""Attributing MLflow's metric values to models and datasets. An MLflow run keeps only the last value of each name."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from branchmark.tracking.mlflow import LoggedModel, Metric, Mlflow, MlflowRun, Pair

NO_DATASET = "none"

Scores = dict[str, dict[str, float]]  # by metric, then by dataset


@dataclass(frozen=True)
class Scored:
    """One node of the tree: a run, or one of its several models."""

    run: MlflowRun
    scores: Scores
    unclear: set[str]
    """Metrics that were logged for several datasets, where MLflow did not keep which was which."""
    model_name: str | None = None
    """Set only if the run has several models."""
    model_id: str = ""
    """Empty for the run's last model, which is adopted under the run's own key."""
    model_params: Sequence[Pair] = ()

    def score(self, metric: str | None, dataset: str | None) -> float | None:
        values = self.scores.get(metric or "", {})
        return values.get(dataset) if dataset else next(iter(values.values()), None)


class LoggedModels:
    """MLflow 3's logged models. `registered` holds the ids of those in the registry."""

    def __init__(self, models: list[LoggedModel], registered: Collection[str] = ()) -> None:
        self._models = sorted(models, key=lambda model: (model.info.creation_timestamp_ms, model.info.model_id))
        self._ambiguous_names = {name for model in models for name in _ambiguous_dataset_names(model)}
        self._by_run: dict[str, list[LoggedModel]] = defaultdict(list)
        for model in self._models:
            if model.data.metrics or model.info.model_id in registered:
                for run_id in {model.info.source_run_id, *(metric.run_id for metric in model.data.metrics)}:
                    self._by_run[run_id].append(model)

    def datasets(self) -> dict[str, list[str]]:
        """For each metric whose values are of several datasets, within one model or one experiment: their names."""
        named: dict[tuple[str, str], set[str]] = defaultdict(set)
        every: dict[str, set[str]] = defaultdict(set)
        mixed = set()
        for model in self._models:
            for key, values in self._scores(model.data.metrics).items():
                every[key].update(values)
                named[key, model.info.experiment_id].update(values.keys() - {NO_DATASET})
                if len(values) > 1 or len(named[key, model.info.experiment_id]) > 1:
                    mixed.add(key)
        return {key: sorted(every[key]) for key in mixed}

    def scored(self, server: Mlflow, run: MlflowRun, wanted: Collection[str]) -> Iterator[Scored]:
        """One entry for the run, or one for each of its models. The `wanted` metrics are checked for ambiguity."""
        own = [(model, self._scores(_metrics_of(model, run))) for model in self._by_run.get(run.info.run_id, ())]
        linked = {key for _, scores in own for key in scores}
        plain = self._scores([metric for metric in run.data.metrics if metric.key not in linked])
        unclear = {key for key in wanted if key in plain and _is_unclear(server, run, key)}
        plain = {key: values for key, values in plain.items() if key not in unclear}
        models = sorted(own, key=lambda pair: bool(pair[1])) if linked else []  # those that have no metric come first
        if len(models) < 2:
            yield Scored(run, plain | (models[0][1] if models else {}), unclear)
            return
        names = Counter(model.info.name for model, _ in models)
        for model, scores in models:
            info, last = model.info, model is models[-1][0]
            name = info.name if names[info.name] == 1 else f"{info.name} {info.model_id[:10]}"
            own_id = "" if last else info.model_id
            yield Scored(run, plain | scores if last else scores, unclear, name, own_id, model.data.params)

    def _scores(self, metrics: list[Metric]) -> Scores:
        """The last logged value of each metric on each dataset."""
        scores: Scores = defaultdict(dict)
        for metric in sorted(metrics, key=lambda metric: (metric.step, metric.timestamp)):
            name = metric.dataset_name
            dataset = f"{name} ({metric.dataset_digest})" if name in self._ambiguous_names else name or NO_DATASET
            scores[metric.key][dataset] = metric.value
        return dict(scores)


def _ambiguous_dataset_names(model: LoggedModel) -> set[str]:
    """Names that several of a model's datasets share, such as MLflow's default one. Their digests tell them apart."""
    digests: dict[str, set[str]] = defaultdict(set)
    for metric in model.data.metrics:
        digests[metric.dataset_name].add(metric.dataset_digest)
    return {name for name, found in digests.items() if name and len(found) > 1}


def _metrics_of(model: LoggedModel, run: MlflowRun) -> list[Metric]:
    """The run that made a model has all of its metrics. A run that only measured it has those that it logged."""
    made = model.info.source_run_id == run.info.run_id
    return [metric for metric in model.data.metrics if made or metric.run_id == run.info.run_id]


def _is_unclear(server: Mlflow, run: MlflowRun, key: str) -> bool:
    """MLflow drops the dataset of a metric logged without a model. Several values at one step are the only sign."""
    datasets = [one for one in run.datasets if not one.is_training]
    if len(datasets) < 2:
        return False
    history = server.history(run.info.run_id, key)
    last_step = max((point.step for point in history), default=0)
    return 1 < len({point.value for point in history if point.step == last_step}) <= len(datasets)
