"""Choosing a column of the tests to slice by, and one of its slices. They are `by` and `slice` in the URL."""

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.slices import get_slicing, list_columns
from branchmark.analysis.columns import METADATA, VARIABLE
from branchmark.analysis.slices import ComparedSlices, RunSlices
from branchmark.analysis.slicing import OTHER
from branchmark.formats import count, shorten
from pages.widgets.elements.choice import asked, url_select
from pages.widgets.elements.markup import show, tinted

_NAMES = {"expected": "expected answer", "prompt_length": "prompt length"}
WIDTH = 230


def column_name(column: str) -> str:
    if column.startswith(METADATA):
        return f"{shorten(column.removeprefix(METADATA), 50)} (metadata)"
    return _NAMES.get(column) or shorten(column.removeprefix(VARIABLE), 50)


def choose_column(actor: Actor, run_id: str) -> str | None:
    with st.spinner("Reading the tests…"):
        columns = list_columns(actor, run_id)
    chosen, options = asked("by", columns), {column: f"By {column_name(column)}" for column in columns}
    url_select("Slice by", "by", options, chosen, resets=["slice"], none="Slice by a column", width=WIDTH)
    return chosen


def choose_slice(actor: Actor, run_id: str, *, holdout: bool = False) -> tuple[str, str] | tuple[None, None]:
    """The column and the slice, once both are chosen. A rare value is not on offer, but can be typed."""
    column = choose_column(actor, run_id)
    if column is None:
        return None, None
    with st.spinner("Reading the tests…"):
        slicing = get_slicing(actor, run_id, column, holdout=holdout)
    tests, typed = dict(slicing.slices), st.query_params.get("slice", "")
    if typed in slicing.pooled:
        tests[typed] = slicing.pooled[typed]
    chosen, options = (
        asked("slice", tests),
        {name: f"{name} · {count(len(own), 'test')}" for name, own in tests.items()},
    )
    url_select("Slice", "slice", options, chosen, none="All slices", typed=bool(slicing.pooled), width=WIDTH)
    if typed and not chosen:
        show(tinted("orange", f"No test is in the slice “{shorten(typed, 40)}”, so all are shown."))
    return (column, chosen) if chosen else (None, None)


def pooled_hint(found: RunSlices | ComparedSlices) -> str:
    return f"“{OTHER}” pools the {count(found.other_values, 'rarest value')}." if found.other_values else ""
