"""The body of a tracked run's page, and its Edit settings."""

import itertools
import shlex
from collections.abc import Iterator

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions import tracking
from branchmark.actions.runs import RunDetail
from branchmark.lineage.levers import LEVERS, changes_of, label_of
from branchmark.lineage.settings import value_text
from branchmark.model.experiment import Experiment
from branchmark.model.run import RESUMABLE
from branchmark.store.tables.runs import Run
from pages.widgets.elements.data_table import DataRow, Number, data_table
from pages.widgets.elements.figures import Figure, delta_figure, figure_cards
from pages.widgets.elements.markup import note, show, tinted
from pages.widgets.elements.table import table
from pages.widgets.elements.text import block, md, when
from pages.widgets.evidence.folds import run_folds
from pages.widgets.evidence.of_run import run_predictions
from pages.widgets.shell.dialogs import show_dialog
from pages.widgets.shell.links import anchor, outside_link
from pages.widgets.tracking.tracked_plan import tracked_plan_form

WIDEST_VALUE = 2000


def tracked_run(actor: Actor, detail: RunDetail) -> None:
    run, experiment = detail.run, detail.experiment or Experiment()
    if run.status in RESUMABLE:
        _trouble(actor, run)
    show(_scores(run))
    for problem in experiment.notes:
        st.warning(md(problem), icon=":material/warning:")
    if experiment.predicted:
        run_predictions(actor, run)
    run_folds(experiment)
    left, right = st.columns([3, 2], gap="large")
    with left:
        show(_settings(experiment))
    with right:
        _secondary_metrics(experiment)
        show(_facts(run, experiment))
    if run.revision > 1:
        show(_revisions(actor, run))


def plan_drawer(actor: Actor, run: Run) -> None:
    def body() -> None:
        st.caption("This stores a plan for your training script to pick up. Its run becomes a child of this one.")
        tracked_plan_form(actor, run, "clone")

    show_dialog("Edit settings", body, drawer=True)


def plan_command(actor: Actor, plan_id: str) -> h.Node:
    workspace = "" if actor.workspace == "default" else f"BRANCHMARK_WORKSPACE={actor.workspace} "
    return block(f"{workspace}BRANCHMARK_PLAN={shlex.quote(plan_id)} python train.py")


def _trouble(actor: Actor, run: Run) -> None:
    reason = md(run.reason or "Its script gave no reason.")
    (st.error if run.status == "failed" else st.warning)(
        f"{run.status.capitalize()}. {reason}", icon=":material/error:"
    )
    if run.plan_id:
        plan = anchor("plans", "its plan", plan=run.plan_id)
        show(note("To try ", plan, " again, run your training script with it:"), plan_command(actor, run.plan_id))


def _scores(run: Run) -> Iterator[h.Node]:
    way = f"{run.direction.title()} is better" if run.direction else "Not ranked"
    figures = [Figure(f"{run.metric or 'Score'} · {run.split}", formats.number(run.score), [way])]
    if edge := run.edge:
        label = "Against an earlier revision" if edge.parent_changed else "Against its parent"
        figures.append(delta_figure(label, edge, run.kind))
    if run.holdout_score is not None:
        figures.append(Figure("Held out", tinted("gray", formats.number(run.holdout_score)), ["Never ranked"]))
    if run.started_at and run.finished_at:
        figures.append(Figure("Took", formats.duration((run.finished_at - run.started_at).total_seconds())))
    yield figure_cards(figures)
    if run.metric and not run.direction:
        yield note(f"Branchmark does not know whether a higher {run.metric} is better. Log it with a direction.")


def _secondary_metrics(experiment: Experiment) -> None:
    if metrics := experiment.metrics:
        show(h.h3["Secondary metrics"])
        rows: list[DataRow] = [
            {"Metric": name, "Value": Number(value, formats.number(value))} for name, value in metrics.items()
        ]
        data_table(rows, "Secondary metrics", most=14)


def _facts(run: Run, experiment: Experiment) -> Iterator[h.Node]:
    if columns := experiment.settings.features:
        yield h.h3[f"Features ({len(columns):,})"], block("\n".join(columns))
    if run.external_url:
        yield outside_link(run.external_url, "Open where it was tracked")


def _settings(experiment: Experiment) -> Iterator[h.Node]:
    yield h.h3["Settings"]
    implied = ("features", "experiment type", f"direction of {experiment.metric}")
    rows = [
        {
            "Lever": lever,
            "Setting": setting.name.removeprefix(f"{lever}."),
            "Value": value_text(setting.value, WIDEST_VALUE),
        }
        for lever, rule in LEVERS.items()
        for setting in rule.read(experiment)
        if setting.value is not None and setting.name not in implied
    ]
    if rows:
        yield table(rows, "Settings", scrolls=True, whole=["Value"])
    else:
        yield note("None were logged. Pass the model to run.log(model), and the tree can say what changed.")


def _revisions(actor: Actor, run: Run) -> Iterator[h.Node]:
    yield h.h3["Revisions"]
    yield note("It was logged again with other settings or another score. A child keeps the revision it came from.")
    revisions = tracking.list_revisions(actor, run.id)
    changes = [
        label_of(changes_of(before.experiment, after.experiment)) for after, before in itertools.pairwise(revisions)
    ]
    rows = [
        {
            "Revision": str(revision.number),
            "Logged": when(revision.created_at),
            "Score": f"{formats.number(revision.experiment.score)} {revision.experiment.metric or ''}",
            "Changed": changed,
        }
        for revision, changed in zip(revisions, [*changes, ""], strict=True)
    ]
    yield table(rows, "Revisions", scrolls=True, whole=["Changed"])
