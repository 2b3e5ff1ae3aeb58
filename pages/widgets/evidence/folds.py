"""The scores of a tracked run's folds, alone or over its baseline's."""

from branchmark.access.actor import Actor
from branchmark.actions.tracking import list_revisions
from branchmark.analysis.compare import Comparison
from branchmark.model.experiment import Experiment
from pages.widgets.elements.charts import charts
from pages.widgets.evidence.plots import folds_chart


def run_folds(experiment: Experiment) -> None:
    if experiment.folds:
        charts(folds_chart([experiment.folds], experiment.metric or "Score"))


def pair_folds(actor: Actor, comparison: Comparison) -> None:
    if comparison.kind == "tracked" and not comparison.shared_only:
        sides = [
            revision.experiment.folds
            for side in (comparison.parent, comparison.child)
            for revision in list_revisions(actor, side.id)
            if revision.number == side.revision
        ]
        if any(sides):
            charts(folds_chart(sides, comparison.child.metric or "Score"))
