"""Addresses of views, and moving between them. A link in markup comes back to `follow`, without a reload."""

from collections.abc import Mapping
from typing import NoReturn
from urllib.parse import parse_qs, urlencode, urlsplit

import htpy as h
import streamlit as st

from branchmark.actions.workspaces import DEFAULT_WORKSPACE
from pages.widgets.elements.markup import icon
from pages.widgets.elements.text import md
from pages.widgets.shell.routes import ROUTES

WORKSPACE, _BASE = "shell.workspace", "shell.base"


def go(page: str, **query: object) -> NoReturn:
    """`page` is the script's stem, such as "run". Parameters that are None are left out."""
    st.switch_page(ROUTES[page].script, query_params=_query(query))


def follow(address: str) -> None:
    """Opens what `url` or `here` gave."""
    parts = urlsplit(address)
    query = parse_qs(parts.query, keep_blank_values=True)
    if not parts.path:
        set_query(**{name: list(filter(None, values)) for name, values in query.items()})
    for route in ROUTES.values():
        if parts.path == f"./{route.path}":
            go(route.stem, **query)


def url(page: str, **query: object) -> str:
    """Relative to any page, so it holds behind a proxy."""
    return f"./{ROUTES[page].path}?{urlencode(_query(query), doseq=True)}"


def here(**changes: str | list[str] | None) -> str:
    """The view that is open, with some parameters changed or, for None, dropped.

    The others are added on a click, as a fragment may have changed them since this was drawn.
    """
    return "?" + urlencode({name: value or "" for name, value in changes.items()}, doseq=True)


def anchor(page: str, label: h.Node, *, symbol: str = "", look: str = "", **query: object) -> h.Element:
    return h.a(href=url(page, **query), class_=look or None)[symbol and icon(symbol), label]


def link(page: str, label: str, *, symbol: str = "", **query: object) -> None:
    """A link that stands by itself."""
    shown = f":material/{symbol}:" if symbol else None
    st.page_link(ROUTES[page].script, label=f":primary[{md(label)}]", icon=shown, query_params=_query(query))


def outside_link(address: str, label: str) -> h.Node:
    """Only to a web page: the address may be a user's."""
    is_web = address.lower().startswith(("http://", "https://"))
    return is_web and h.a(href=address, target="_blank", rel="noreferrer")[icon("open_in_new"), label]


def back(page: str, label: str, **query: object) -> h.Element:
    """For the header of a page that is part of another."""
    return anchor(page, label, symbol="arrow_back", look="quiet", **query)


def set_query(**values: str | list[str] | None) -> None:
    for name, value in values.items():
        if value:
            st.query_params[name] = value
        else:
            st.query_params.pop(name, None)


def base_url() -> str:
    """The dashboard's whole address, as this browser reaches it."""
    return str(st.session_state.get(_BASE, "./"))


def locate(path: str) -> None:
    """Notes where the dashboard is, given the path of the page that is open. A proxy may have added a prefix."""
    if address := st.context.url:
        st.session_state[_BASE] = address.removesuffix("/" + path).rstrip("/") + "/"


def _query(query: Mapping[str, object]) -> dict[str, list[str]]:
    """Given pairs, Streamlit would keep only the last value of each name."""
    whole = {"workspace": st.session_state.get(WORKSPACE, DEFAULT_WORKSPACE), **query}
    lists = {name: value if isinstance(value, list | tuple) else [value] for name, value in whole.items()}
    texts = {name: [str(value) for value in values if value is not None] for name, values in lists.items()}
    return {name: values for name, values in texts.items() if values}
