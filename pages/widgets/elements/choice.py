"""Streamlit's widgets, with their value in the URL: searches, tabs, switches and selects.

Each shows what the URL says, and writes a new choice there. `bind="query-params"` would write a label in place of an
id, carry the value on to the next page, and let no link change it.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

import streamlit as st

from branchmark import formats
from pages.widgets.elements.markup import Place
from pages.widgets.elements.select import controlled_select, distinct
from pages.widgets.elements.text import md
from pages.widgets.shell.links import set_query

FILTER_WIDTH = 190


def run_label(name: str, score: float | None, kind: str) -> str:
    return name if score is None else f"{name} · {formats.score(score, kind)}"


def asked(name: str, options: Collection[str]) -> str | None:
    """The query parameter, if it is one of the options."""
    return value if (value := st.query_params.get(name)) in options else None


def search_box(label: str, name: str, placeholder: str = "", *, width: int | Literal["stretch"] = "stretch") -> str:
    text, key = st.query_params.get(name, ""), f"url.{name}"
    if stale := st.session_state.get(key) != text:  # otherwise a live page would wipe what is being typed
        st.session_state[key] = text
    st.text_input(
        label,
        "" if stale else text,
        type="search",
        key=key,
        on_change=lambda: set_query(**{name: st.session_state[key]}),
        placeholder=placeholder or label,
        label_visibility="collapsed",
        width=width,
    )
    return text


def url_tabs(*names: str, resets: Sequence[str] = ()) -> tuple[str, Place]:
    """The open tab's name, and its container. Choosing one drops the query parameters in `resets`."""
    opened = asked("tab", names) or names[0]
    return opened, st.tabs(names, **_showing("tab", opened, resets))[names.index(opened)]


def url_switch(
    label: str, name: str, options: Mapping[str, str], start: str | None = None, *, resets: Sequence[str] = ()
) -> str | None:
    """A few options side by side. Without a `start`, a second click takes the choice back."""
    chosen = asked(name, options) or start
    st.segmented_control(
        label,
        list(options),
        required=start is not None,
        size="large",
        format_func=lambda value: md(options[value]),
        label_visibility="collapsed",
        **_showing(name, chosen, resets),
    )
    return chosen


def url_toggle(label: str, name: str) -> bool:
    return st.toggle(label, **_showing(name, st.query_params.get(name) == "true"))


def url_select(
    label: str,
    name: str,
    options: Mapping[str, str],
    chosen: str | None,
    *,
    resets: Sequence[str] = (),
    none: str = "",
    typed: bool = False,
    labelled: bool = False,
    width: int | Literal["stretch"] = FILTER_WIDTH,
) -> None:
    """`options` has the label of each value, and `none` names the choice of none. `typed` takes unlisted values too."""
    controlled_select(
        label,
        options,
        chosen if chosen in options else None,
        lambda value: set_query(**dict.fromkeys(resets), **{name: value}),
        key=f"url.{name}",
        clearable=bool(none),
        placeholder=none or None,
        accept_new_options=typed,
        label_visibility="visible" if labelled else "collapsed",
        width=width,
    )


def url_filter(label: str, name: str, options: Sequence[str]) -> list[str]:
    """Several values, or none for any. A link's value counts even if it is not on offer."""
    chosen = list(dict.fromkeys(value for value in st.query_params.get_all(name) if value))
    if offered := list(dict.fromkeys([*options, *chosen])):
        st.multiselect(label, offered, placeholder=label, label_visibility="collapsed", **_showing(name, chosen))
    return chosen


def url_choices(label: str, name: str, options: Mapping[str, str], chosen: Sequence[str], **look: Any) -> None:
    """Several of `options`, which has the label of each value. `look` holds further arguments of the widget."""
    labels = distinct(options)
    shown = [value for value in chosen if value in labels]
    st.multiselect(label, list(labels), format_func=labels.__getitem__, **_showing(name, shown) | look)


def url_number(label: str, name: str, *, width: int) -> float | None:
    """Any finite number, or None."""
    try:
        given = float(st.query_params.get(name, "nan"))
    except ValueError:
        given = math.nan
    number, key = given if math.isfinite(given) else None, f"url.{name}"
    if st.session_state.get(key) != number:  # otherwise a live page would wipe what is being typed
        st.session_state[key] = number

    def write() -> None:
        typed = st.session_state[key]
        set_query(**{name: None if typed is None else repr(typed).removesuffix(".0")})

    st.number_input(label, value=None, step=1.0, format="%g", key=key, on_change=write, width=width)
    return number


def _showing(name: str, value: object, resets: Sequence[str] = ()) -> dict[str, Any]:
    """The arguments that make a widget show `value`, and write its changes to the query parameter."""
    key = f"url.{name}"
    st.session_state[key] = value

    def write() -> None:
        new = st.session_state[key]
        set_query(**dict.fromkeys(resets), **{name: "true" if new is True else new})

    return {"key": key, "on_change": write}
