"""A name that may be new or in use, such as a project's or a behavior's."""

from collections.abc import Sequence

import streamlit as st

from pages.widgets.elements.text import md


def name_field(
    label: str, known: Sequence[str], start: str, *, key: str, placeholder: str = "", disabled: bool = False
) -> str:
    """A text box beside a menu of the `known` names. A select box would drop a new name that is typed without Enter."""
    menu = f"{key} known"
    st.session_state.setdefault(key, start)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xxsmall", wrap=False):
        name = st.text_input(label, key=key, placeholder=placeholder, disabled=disabled, autocomplete="off")
        if known:
            st.menu_button(
                "Choose",
                known,
                format_func=md,
                key=menu,
                on_click=lambda: st.session_state.update({key: st.session_state[menu]}),
                disabled=disabled,
            )
    return name.strip()
