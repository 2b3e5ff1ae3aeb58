"""Reading the curves of MLflow's runs: each metric that was logged with steps."""

from collections.abc import Collection, Mapping

from branchmark.model.artifacts import MAX_STEP, Points
from branchmark.runs.curves import Extent
from branchmark.tracking.adoption import as_name, finite
from branchmark.tracking.mlflow import Mlflow, MlflowRun


def new_curves(
    server: Mlflow, run: MlflowRun, stored: Mapping[str, Extent], held_out: Collection[str]
) -> dict[str, Points]:
    """Each costs a request, so one that is `stored` up to its last step is not read again."""
    several_datasets = sum(not one.is_training for one in run.inputs.dataset_inputs) > 1
    curves = {}
    for metric in run.data.metrics:
        name = as_name(metric.key)
        is_stored = name in stored and stored[name].last_step >= metric.step
        if metric.step <= 0 or not name or is_stored or metric.key in held_out:
            continue
        history = sorted(server.history(run.info.run_id, metric.key), key=lambda point: point.timestamp)
        points = [(point.step, finite(point.value)) for point in history if 0 <= point.step <= MAX_STEP]
        values = dict(points)
        # MLflow does not keep which dataset a run's value was for, and one curve would mix them.
        if len(values) > 1 and not (several_datasets and len(set(points)) > len(values)):
            curves[name] = Points(steps=list(values), values=list(values.values()))
    return curves
