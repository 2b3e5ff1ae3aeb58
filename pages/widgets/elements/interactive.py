"""Markup with buttons or checkboxes in it, as one element."""

from collections.abc import Callable, Mapping

import htpy as h
import streamlit as st

from pages.widgets.elements.markup import as_html, icon
from pages.widgets.shell.assets import component


def button(action: str, *, symbol: str = "", look: str = "", label: str | None = None, **more: str | bool) -> h.Element:
    """For `with_buttons`. It reads as its action, unless it has a label."""
    element = h.button(class_=look or "button", type="button", data_action=action, **more)
    return element[symbol and icon(symbol), action if label is None else label]


def with_buttons(*nodes: h.Node, key: str, actions: Mapping[str, Callable[[], object]]) -> None:
    """Draws the nodes, and then does what a button has just asked for."""
    pressed = component("interactive")(key=key, data={"html": as_html(*nodes)}, on_pressed_change=_nothing).pressed
    if action := actions.get(str(pressed)):
        action()


def ticked(markup: h.Node, *, key: str) -> list[str]:
    """Draws the markup, and returns the values ticked under this key. They come from the browser: check them."""
    values = [str(value) for value in (st.session_state.get(key) or {}).get("ticked") or ()]
    component("interactive")(key=key, data={"html": as_html(markup), "ticked": values}, on_ticked_change=_nothing)
    return values


def _nothing() -> None:
    """Streamlit passes on only the values that have a callback."""
