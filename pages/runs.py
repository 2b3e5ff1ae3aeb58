"""Runs: a list or the tree."""

import streamlit as st

from branchmark.actions.endpoints import list_endpoints
from branchmark.actions.runs import RunFilter, list_runs
from branchmark.demo.identity import STAND_IN, sample_port
from pages.widgets.elements.choice import asked, url_switch
from pages.widgets.elements.markup import show
from pages.widgets.runs.demo_tour import demo_tour
from pages.widgets.runs.run_filters import filters_button, list_filters, tree_filters
from pages.widgets.runs.run_list import run_list, watch
from pages.widgets.runs.run_welcome import welcome
from pages.widgets.shell.links import anchor
from pages.widgets.shell.shell import current_actor, header, title_row
from pages.widgets.tree.tree import tree_view

VIEWS = {"list": "List", "tree": "Tree"}

actor = current_actor()
everything = RunFilter(archived=None)

if not list_runs(actor, everything, limit=1)[1]:
    header("Runs", "What did we try, what changed, and did it help?")
    welcome(actor)
    watch(actor, lambda: list_runs(actor, everything, limit=1)[1], 0)
else:
    view = asked("view", VIEWS) or "tree"
    is_demo = any(sample_port(info.config.url) for info in list_endpoints(actor))
    with title_row():
        header("Runs", is_demo and STAND_IN)
        with st.container(horizontal=True, width="content", gap="xsmall"):  # so that they wrap together
            if view == "tree":
                filters_button()
            url_switch("View", "view", VIEWS, "tree")
            if actor.can_edit:
                show(anchor("execute", "Execute", symbol="play_arrow", look="button main"), width="content")
    if is_demo:
        demo_tour(actor)
    if view == "list":
        run_list(actor, list_filters(actor))
    else:
        tree_view(actor, tree_filters(actor))
