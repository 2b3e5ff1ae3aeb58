"""The Runs page's filters, which its list and its tree share."""

from dataclasses import replace
from typing import get_args

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.runs import RunFilter, run_names, run_tags
from branchmark.model.run import Status
from pages.widgets.elements.choice import search_box, url_filter, url_toggle
from pages.widgets.shell.links import set_query

_PARAMETERS = ("filters", "tag", "status", "test_set", "endpoint", "archived")


def list_filters(actor: Actor) -> RunFilter:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        search = search_box("Search runs", "search", width=220)
        return replace(_filters(actor), search=search)


def tree_filters(actor: Actor) -> RunFilter:
    """Folded away until they are asked for, as the tree needs the room."""
    if not _unfolded():
        return RunFilter()
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        return _filters(actor)


def filters_button() -> None:
    if _unfolded():
        st.button(
            "No filters", icon=":material/filter_list_off:", on_click=set_query, kwargs=dict.fromkeys(_PARAMETERS)
        )
    else:
        st.button("Filters", icon=":material/filter_list:", on_click=set_query, kwargs={"filters": "true"})


def _unfolded() -> bool:
    return any(name in st.query_params for name in _PARAMETERS)


def _filters(actor: Actor) -> RunFilter:
    tags = url_filter("Tag", "tag", run_tags(actor))
    statuses = url_filter("Status", "status", [status.capitalize() for status in get_args(Status)])
    test_sets = url_filter("Test set", "test_set", run_names(actor, "test_set"))
    endpoints = url_filter("Endpoint", "endpoint", run_names(actor, "endpoint"))
    archived = url_toggle("Archived", "archived")
    return RunFilter(tags, [status.lower() for status in statuses], test_sets, endpoints, archived=archived)
