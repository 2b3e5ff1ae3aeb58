"""The query parameters that choose and narrow the rows."""

from collections.abc import Mapping

import streamlit as st

from branchmark.analysis.listed_rows import Where
from pages.widgets.elements.choice import url_switch
from pages.widgets.shell.links import here

CHARTS = "charts"
NARROWING = tuple(Where.model_fields)


def choose_view(listings: Mapping[str, str], *, has_charts: bool) -> str:
    """A ranking without slices has none."""
    views = {CHARTS: "Charts", **listings} if has_charts else listings
    start = next(iter(views))
    return url_switch("Predictions", "rows", views, start) or start


def rows_link(listing: str, **where: str) -> str:
    return here(rows=listing, **dict.fromkeys(NARROWING) | where)


def asked_where() -> Where:
    return Where(**{name: st.query_params.get(name) for name in NARROWING})
