"""What every page uses: who is here, headings and messages."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.access.keys import Cookies
from branchmark.actions.links import link_actor
from branchmark.actions.workspaces import DEFAULT_WORKSPACE, enter_workspace
from branchmark.errors import BranchmarkError, Forbidden, NotFound
from branchmark.store.database import open_database
from pages.widgets.elements.markup import Place, note, show
from pages.widgets.elements.text import md, message
from pages.widgets.shell.links import WORKSPACE, go, link

_ACTOR, _NOTICES = "shell.actor", "shell.notices"
_PAGE, _PAGE_STATE = "shell.page", "page.state"
_LINKED = {  # what each query parameter names, and the page that lists those
    **dict.fromkeys(["run", "parent", "child"], ("run", "runs")),
    "set": ("test set", "test_sets"),
    "plan": ("plan", "plans"),
    "session": ("agent session", "sessions"),
}

T = TypeVar("T")


def current_actor() -> Actor:
    """The person at this browser, in the URL's workspace."""
    actor: Actor = st.session_state.get(_ACTOR) or enter()
    return actor


def enter() -> Actor:
    """Reads the cookie and the URL afresh. The frame calls it once in each run of a page."""
    st.session_state.pop(_ACTOR, None)
    last = st.session_state.pop(WORKSPACE, None)
    workspace = st.query_params.get("workspace") or DEFAULT_WORKSPACE
    if last and last != workspace:  # drafts and selections belong to the workspace that they were made in
        for key in [key for key in st.session_state if not str(key).startswith("shell.")]:
            del st.session_state[key]
    actor = enter_workspace(visitor(), workspace)
    st.session_state.update({_ACTOR: actor, WORKSPACE: actor.workspace})
    return actor


def visitor() -> Actor:
    """The person at this browser, before they enter a workspace."""
    db = open_database()
    cookies = Cookies(db.home)
    link_id = cookies.link_id(browser_cookies().get(cookies.name, ""))
    actor = link_actor(db, link_id) if link_id else None
    if actor is None:
        raise Forbidden("You are signed out. Reload the page to sign in.")
    return actor


def browser_cookies() -> Mapping[str, str]:
    return st.context.cookies


def page_state() -> dict[str, Any]:
    """What lasts until the user leaves the page, even while the drawer that it belongs to is closed."""
    state: dict[str, Any] = st.session_state.setdefault(_PAGE_STATE, {})
    return state


def remembered(key: str, asked: object, doing: str, compute: Callable[[], T]) -> T:
    """The page's last answer under `key`. If something else is asked, it is computed again, under a spinner."""
    last: tuple[object, T] | None = page_state().get(key)
    if last is None or last[0] != asked:
        with st.spinner(doing):
            last = page_state()[key] = (asked, compute())
    return last[1]


def arrive(page: str) -> None:
    if st.session_state.get(_PAGE) != page:
        st.session_state.update({_PAGE: page, _PAGE_STATE: {}})


@contextmanager
def explained() -> Iterator[None]:
    """Shows a `BranchmarkError` from the block as a message, and goes on after the block."""
    try:
        yield
    except BranchmarkError as error:
        show_error(error)


def show_error(error: BranchmarkError) -> None:
    """Where the address names something that the workspace lacks, its id would tell the reader nothing."""
    for name, (noun, page) in _LINKED.items():
        lacks = (f"has no {noun} {ref!r}" for ref in st.query_params.get_all(name))
        if isinstance(error, NotFound) and any(words in str(error) for words in lacks):
            hint = "It may have been deleted, or belong to another workspace."
            st.warning(f"There is no such {noun}. {hint}", icon=":material/link_off:")
            link(page, f"See all {noun}s", symbol="arrow_forward")
            return
    st.error(message(str(error)), icon=":material/error:")


def header(title: str, caption: h.Node = None, *, above: h.Node = None) -> None:
    show(above, heading(title, caption))


def heading(title: str, caption: h.Node = None) -> h.Element:
    return h.hgroup[h.h1[title], caption and note(caption)]


def title_row() -> Place:
    """For a `header`, with controls at its right."""
    return st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall")


def empty(title: str, hint: str, *, to: tuple[str, str] | None = None) -> None:
    """Stands where a list has nothing yet. The hint says what to do next, and `to` is the page for it and a label."""
    with st.container(border=True, gap="xsmall", horizontal_alignment="center"):
        st.space("small")
        st.markdown(f"**{title}**", text_alignment="center", width="stretch")
        st.caption(hint, text_alignment="center", width="stretch")
        if to and st.button(to[1], type="primary"):
            go(to[0])
        st.space("small")


def notify(text: str) -> None:
    """A toast of plain text that survives a rerun or a page switch."""
    st.session_state.setdefault(_NOTICES, []).append(text)


def show_notices() -> None:
    for text in st.session_state.pop(_NOTICES, []):
        st.toast(md(text), icon=":material/check_circle:")
