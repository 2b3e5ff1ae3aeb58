"""The workspace's metrics, and the ready rubrics that can join them."""

from functools import partial

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.endpoints import list_endpoints
from branchmark.actions.metrics import add_rubric, metric_uses
from branchmark.metrics.describe import SCOPE_NAMES, in_words
from branchmark.metrics.kinds import build
from branchmark.metrics.kinds.judges import DEFAULT_JUDGE
from branchmark.metrics.resolve import helper_names
from branchmark.metrics.rubrics import RUBRICS
from branchmark.store.tables.metrics import StoredMetric
from pages.widgets.elements.interactive import button, with_buttons
from pages.widgets.elements.markup import Colour, badge, card, joined, note, show
from pages.widgets.elements.paging import pager
from pages.widgets.elements.table import Row, table
from pages.widgets.metrics.metric_editor import used_by
from pages.widgets.metrics.metric_form import judge_endpoint
from pages.widgets.shell.links import anchor
from pages.widgets.shell.shell import explained, notify

PAGE_SIZE = 25


def metric_list(actor: Actor, rows: list[StoredMetric]) -> None:
    uses, place = metric_uses(actor), st.container()
    endpoints = {endpoint.name for endpoint in list_endpoints(actor)}
    offset = pager(len(rows), key="metrics", size=PAGE_SIZE)
    shown: list[Row] = [
        {
            "Metric": anchor("metrics", h.b[row.name], metric=row.id),
            "What it checks": joined(
                [row.description or in_words(build(row.definition)), *_badges(row, endpoints)], " "
            ),
            "Used by": used_by(uses[row.id]),
        }
        for row in rows[offset : offset + PAGE_SIZE]
    ]
    with place:
        show(table(shown, "Metrics", whole=["What it checks"]))


def ready_rubrics(actor: Actor, taken: set[str]) -> None:
    about = "LLM judges that score from 1 to 5 and pass from 4. Choose the endpoint that judges, then add one."
    show(h.h3["Ready rubrics"], note(about))
    with st.container(horizontal=True, width=640, vertical_alignment="bottom"):
        endpoint = judge_endpoint(actor, DEFAULT_JUDGE, "rubric.endpoint")
        model = st.text_input("Model", placeholder="The endpoint's own", key="rubric.model", disabled=not endpoint)

    def add(name: str, judge: str) -> None:
        with explained():
            add_rubric(actor, name, judge, model.strip() or None)
            notify(f"Added {name}.")
            st.rerun()

    cards = []
    for name, rubric in RUBRICS.items():
        label, symbol = ("Added", "check") if name in taken else ("Add", "add")
        adds = button(name, label=label, symbol=symbol, disabled=name in taken or not endpoint)
        cards.append(card(h.h4[name.replace("_", " ").capitalize()], note(rubric.about), adds))
    actions = {name: partial(add, name, endpoint) for name in RUBRICS} if endpoint else {}
    with_buttons(h.div(".cards", style="--least: 15rem")[cards], key="rubrics", actions=actions)


def _badges(row: StoredMetric, endpoints: set[str]) -> list[h.Element]:
    definition, metric = row.definition, build(row.definition)
    marks: list[tuple[Colour, str, bool]] = [
        ("violet", "Python" if metric.kind == "python" else "Judge", metric.slow),
        ("blue", "Graded", metric.graded),
        ("gray", SCOPE_NAMES[definition.scope], definition.scope != "both"),
        ("orange", "Report only", definition.report_only),
        ("red", "Its endpoint is gone", not helper_names([definition]) <= endpoints),
    ]
    return [badge(word, colour) for colour, word, shown in marks if shown]
