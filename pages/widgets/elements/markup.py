"""HTML for what Streamlit has no element for: cards, badges, word diffs and long outputs.

htpy escapes every string, so users' text goes in as it is. The classes are those of `assets/dashboard.css`.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Literal

import htpy as h
import streamlit as st

Colour = Literal["green", "red", "orange", "blue", "violet", "gray", "primary"]
Place = AbstractContextManager[object]  # a container, column or tab, to draw in


def show(*nodes: h.Node, width: Literal["stretch", "content"] = "stretch") -> None:
    """One below the other."""
    st.html(as_html(*nodes), width=width)


def as_html(*nodes: h.Node) -> str:
    # Streamlit would take the indent off each line.
    return "".join(h.div(".bm")[nodes].iter_chunks()).replace("\n", "&#10;")


def row(*nodes: h.Node) -> h.Element:
    """Side by side, as far as there is room."""
    return h.div(".row")[nodes]


def card(*nodes: h.Node) -> h.Element:
    return h.div(".card")[nodes]


def note(*nodes: h.Node) -> h.Element:
    """A line of small grey text."""
    return h.p(".note")[nodes]


def tinted(colour: Colour, *nodes: h.Node) -> h.Element:
    return h.span(class_=colour)[nodes]


def icon(name: str) -> h.Element:
    """One of the Material Symbols that Streamlit brings."""
    return h.i(data_icon=name, aria_hidden="true")


def badge(text: str, colour: Colour = "gray", symbol: str = "") -> h.Element:
    return h.span(class_=f"badge {colour}")[symbol and icon(symbol), text]


def meter(done: float, total: float, *label: h.Node) -> h.Element:
    return h.label(".meter")[h.span[label], h.progress(value=str(done), max=str(total or 1))]


def joined(parts: Iterable[h.Node], between: h.Node = " · ") -> list[h.Node]:
    """Empty parts are left out."""
    return [piece for part in parts if part for piece in (between, part)][1:]
