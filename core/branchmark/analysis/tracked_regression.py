"""What a gate goes by between tracked runs: their edge, and what their predictions say against it."""

from contextlib import suppress

from sqlmodel import Session

from branchmark.analysis.falls import Fall, only_broken
from branchmark.analysis.regression import Regression
from branchmark.analysis.sentence import sentence
from branchmark.errors import BadInput
from branchmark.lineage.evidence import row_evidence, statistic_of
from branchmark.model.edge import Edge
from branchmark.model.experiment import NOT_KEPT, Experiment
from branchmark.runs.edges import edge_between
from branchmark.runs.predictions import load_predictions
from branchmark.store.tables.runs import Revision, Run


def tracked_regression(session: Session, baseline: Run, revision: int, run: Run) -> Regression:
    edge, sides = (
        edge_between(session, baseline, run, revision=revision),
        ((baseline.id, revision), (run.id, run.revision)),
    )
    before, after = (session.get_one(Revision, side).experiment for side in sides)
    if not (edge.comparable and before.predicted):
        return Regression(edge)
    if doubt := _doubt(after, before.predicted.gives_score):
        return Regression(edge, doubt=doubt)
    if not (after.predicted and (statistic := statistic_of(after))):
        return Regression(edge)
    from branchmark.evidence.kinds.labels import OfLabels  # NumPy
    from branchmark.evidence.pairing import pair
    from branchmark.lineage.answers import statistic_named

    falls = []
    old, new = (load_predictions(session, *side) for side in sides)
    with suppress(BadInput):  # the edge says that the rows differ
        if old and new:
            paired = pair(old, new)
            if edge.evidence is None and (rows := Edge(**row_evidence(statistic, paired))).tone == "worse":
                falls.append(Fall(f"Its predictions are worse: {sentence(rows, run.kind)}", rows))
            if isinstance(statistic, OfLabels):
                falls += only_broken(Edge(**row_evidence(statistic_named("accuracy"), paired)), "row")
    return Regression(edge, falls=falls)


def _doubt(experiment: Experiment, must_give_score: bool) -> str:
    """Why the predictions that it logged cannot be held against the baseline's."""
    if experiment.predicted is None:
        return next((note for note in experiment.notes if note.startswith(NOT_KEPT)), "")
    if must_give_score and not experiment.predicted.gives_score:
        return " ".join(experiment.notes) or "They have no row that is not held out."
    return ""
