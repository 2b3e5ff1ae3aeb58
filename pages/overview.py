"""Overview: how the scores moved, and what is running."""

from dataclasses import replace

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.actions.overview import ScoreHistory, active_runs, ended_runs, overview
from branchmark.model.tree import Node
from pages.widgets.elements.badges import stage_badge, status_badge
from pages.widgets.elements.charts import charts
from pages.widgets.elements.choice import url_select
from pages.widgets.elements.figures import Figure, cut_off_note, delta_figure, errors_note, figure_cards, held_out_note
from pages.widgets.elements.markup import card, joined, meter, note, show, tinted
from pages.widgets.elements.text import when
from pages.widgets.shell import shell
from pages.widgets.shell.links import anchor, link
from pages.widgets.tree.tree_history import history_chart

SHOWN_ACTIVE = 8
BUSY_SECONDS, IDLE_SECONDS = 2, 5


def on_tree(node: Node) -> h.Element:
    return anchor("runs", formats.shorten(node.name, 36), symbol="account_tree", view="tree", node=node.id)


def run_figure(label: str, node: Node, scope: str) -> Figure:
    about = joined([when(node.created_at), held_out_note(node), errors_note(node), cut_off_note(node)])
    return Figure(label, formats.score(node.score, node.kind), [about, scope], [on_tree(node)])


def against_production(history: ScoreHistory) -> Figure:
    label, latest, live = "Latest against production", history.runs[-1], history.production
    if live is None:
        return Figure(label, formats.NOTHING, ["No run is in production here. Open a run, and register it."])
    figure = delta_figure(label, live.edge, latest.kind) if live.edge else Figure(label, "The same run")
    production = f"{live.model} v{live.version} scores {formats.score(live.score, latest.kind)}"
    compare = anchor("compare", "Compare", symbol="compare_arrows", parent=live.node.id, child=latest.id)
    links = [on_tree(live.node), live.node.id != latest.id and compare]
    return replace(figure, notes=[*figure.notes, production], links=links)


def experiments(history: ScoreHistory) -> None:
    no_best = Figure("Best so far", formats.NOTHING, ["It takes two runs that can be ranked against each other."])
    best = run_figure("Best so far", history.best, f"Of {history.best_among}") if history.best else no_best
    latest = run_figure("Latest", history.runs[-1], history.latest_part and f"On {history.latest_part}")
    show(figure_cards([latest, against_production(history), best]))
    charts(history_chart(history))


def running(seen: object, busy: bool) -> None:
    """Redraws the whole page when a run ends or is changed, and when the first one starts."""
    active = active_runs(actor)
    if bool(active) != busy or ended_runs(actor) != seen:
        st.rerun()
    if not active:
        return
    lines: list[h.Node] = [h.h4["Running now"]]
    for node in active[:SHOWN_ACTIVE]:
        done = node.planned > 0 and tinted("gray", f" · {node.done:,} of {node.planned:,}")
        name = anchor("run", node.name, run=node.id)
        lines.append(meter(node.done, node.planned, status_badge(node.status), " ", name, done))
    show(card(lines, len(active) > SHOWN_ACTIVE and note(f"and {len(active) - SHOWN_ACTIVE:,} more")))


actor = shell.current_actor()
with st.spinner("Reading the runs…"):
    ended = ended_runs(actor)
    found = overview(actor, st.query_params.get("question"))
shell.header("Overview", f"{formats.count(found.total, 'run')} in the workspace {actor.workspace}.")
with st.container(horizontal=True, vertical_alignment="center"):
    show(h.h3["Experiments"], width="content")
    if found.history:
        url_select("Question", "question", found.questions, found.question, width=360)
    st.space("stretch")
    link("runs", "Open the tree", symbol="account_tree", view="tree")
st.fragment(running, run_every=BUSY_SECONDS if found.active else IDLE_SECONDS)(ended, bool(found.active))
if found.history:
    experiments(found.history)
else:
    shell.empty(
        "No scores yet",
        "Execute a test set, or log an experiment from a training script.",
        to=("execute", "Execute a test set") if actor.can_edit else None,
    )
outside = [
    h.p[stage_badge("production"), " ", h.b[model.model], f" version {model.version} has no experiment."]
    for model in found.production_without_experiment
]
show(outside, bool(found.history) and not found.active and note("Nothing is running."))
