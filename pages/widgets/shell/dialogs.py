"""Dialogs and confirmations, and redrawing a page without closing a dialog that someone is typing in."""

from collections.abc import Callable

import streamlit as st

from pages.widgets.shell.links import go
from pages.widgets.shell.shell import explained, notify

DRAWER_WIDTH, DIALOG_WIDTH = 680, 560
_OPEN = "live.dialog"


def show_dialog(title: str, body: Callable[..., None], *arguments: object, drawer: bool = False) -> None:
    width = DRAWER_WIDTH if drawer else DIALOG_WIDTH

    @st.dialog(title, width=width, position="right" if drawer else "center", on_dismiss="rerun")
    def dialog() -> None:
        st.session_state[_OPEN] = True
        with explained():
            body(*arguments)

    dialog()


def confirm(title: str, text: str, button: str, act: Callable[[], object], done: str, *, leave: str = "") -> None:
    """Asks before `act`. `text` is Markdown, `done` is plain, and `leave` is the page to go to afterwards."""

    def body() -> None:
        st.markdown(text)
        with st.container(horizontal=True, horizontal_alignment="right"):
            if st.button("Cancel", key="confirm.no"):
                st.rerun()
            confirmed = st.button(button, type="primary", key="confirm.yes")
        if confirmed:
            with st.spinner("One moment"):
                act()
            notify(done)
            if leave:
                go(leave)
            st.rerun()

    show_dialog(title, body)


def page_drawn() -> None:
    """A whole run of the script closes every dialog."""
    st.session_state.pop(_OPEN, None)


def refresh_page() -> None:
    """Does nothing while a dialog is open. Closing it redraws the page anyway."""
    if not st.session_state.get(_OPEN):
        st.rerun()
