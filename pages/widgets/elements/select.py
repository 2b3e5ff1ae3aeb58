"""The select box for options that are live data, such as runs, endpoints and test sets.

A bare `st.selectbox` knows its choice by its label. When a run ends and its label gains a score, or an option comes or
goes, it falls back to its first option, and a form then stores something that nobody chose. These keep the value.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import streamlit as st

from pages.widgets.elements.markup import note, show
from pages.widgets.shell.shell import page_state

Value = TypeVar("Value", bound=str)


def select(
    label: str,
    options: Mapping[Value, str],
    start: Value | None,
    *,
    key: str,
    spread: bool = False,
    hints: Mapping[Value, str] | None = None,
    **look: Any,
) -> Value | None:
    """`options` has the label of each value. The choice, at first `start`, is kept under `key` in `page_state`.

    If its option goes, the result is None: no other stands in for it. With `spread`, a few fixed options stand side by
    side. The chosen one's hint stands below. `look` holds further arguments of Streamlit's widget.
    """
    state, widget, drawn = page_state(), f"{key}.select", f"{key}.drawn"
    kept = state.get(key, start)
    chosen = kept if kept in options else None
    # After a restart of the server only the browser knows the choice, so the first drawing must not overrule it.
    # But a box that may be cleared can start on a value only through the state.
    look = look if spread else {"clearable": start is None} | look
    first = drawn not in state and widget not in st.session_state and not (chosen and look.get("clearable"))

    def keep(value: Value | None) -> None:
        state[key] = value

    with st.container(gap="xxsmall"):
        if spread:
            if not first:
                st.session_state[widget] = chosen
            chosen = st.segmented_control(
                label,
                list(options),
                default=chosen if first else None,
                required=True,
                size="large",
                format_func=options.__getitem__,
                key=widget,
                on_change=lambda: keep(st.session_state[widget]) if widget in st.session_state else None,
                **look,
            )
        else:
            chosen = controlled_select(label, options, chosen, keep, key=widget, overrule=not first, **look)
        if hints and chosen is not None:
            show(note(hints[chosen]))
    state[drawn] = True
    if chosen is not None:
        keep(chosen)
    return chosen


def controlled_select(
    label: str,
    options: Mapping[Value, str],
    chosen: Value | None,
    on_pick: Callable[[Any], object],
    *,
    key: str,
    clearable: bool = False,
    overrule: bool = True,
    **look: Any,
) -> Value | None:
    """Shows `chosen`, which the caller keeps, and calls `on_pick` with each new choice before the page runs again."""
    labels, values = distinct(options), list(options)
    # A browser may answer with a label that has changed since, which Streamlit passes on as it came.
    earlier: dict[str, Value] = page_state().setdefault(f"{key}.labels", {})
    earlier.update({text: value for value, text in labels.items()})

    def picked() -> None:
        if key not in st.session_state:  # a second click can arrive after the first has cleared the form
            return
        pick = st.session_state[key]
        on_pick(pick if pick in labels else earlier.get(pick, pick))

    if overrule:
        st.session_state[key] = chosen
    # Streamlit offers to clear a box that has no index, and warns of any index but 0 beside a value in the state.
    index = None if chosen is None or (overrule and clearable) else 0 if overrule else values.index(chosen)
    shown: Value | None = st.selectbox(
        label, values, index, lambda value: labels.get(value, value), key, on_change=picked, **look
    )
    return shown


def forget(prefix: str) -> None:
    """Drops the choices under such keys, for a form that starts afresh."""
    for key in [key for key in page_state() if key.startswith(prefix)]:
        del page_state()[key]


def distinct(labels: Mapping[Value, str]) -> dict[Value, str]:
    """Labels that are the same get their id."""
    times = Counter(labels.values())
    return {option: f"{text} · {option}" if times[text] > 1 else text for option, text in labels.items()}


def as_options(names: Iterable[str]) -> dict[str, str]:
    """Each is its own label."""
    return {name: name for name in names}
