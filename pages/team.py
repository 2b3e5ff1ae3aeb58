"""Shared links and workspaces."""

import os
from functools import partial
from urllib.parse import urlsplit

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor, Role
from branchmark.actions import links
from branchmark.actions.workspaces import create_workspace, list_workspaces
from branchmark.server.site import PUBLIC_URL_VARIABLE, is_loopback, link_url
from branchmark.store.tables.access import Link
from pages.widgets.elements.markup import note, show
from pages.widgets.elements.paging import pager
from pages.widgets.elements.table import table
from pages.widgets.elements.text import block, md, when
from pages.widgets.shell.dialogs import confirm
from pages.widgets.shell.links import anchor, base_url, go
from pages.widgets.shell.shell import current_actor, empty, explained, header, page_state

ROLES: dict[Role, str] = {
    "viewer": "Sees and exports everything. Changes and launches nothing.",
    "editor": "Also launches runs, edits, and makes and revokes links.",
}
LINKS_A_PAGE = 20
_MADE = "team.made"


@st.dialog("New link", on_dismiss="rerun")
def new_link(actor: Actor) -> None:
    # The key is kept while the dialog is open, as the second half of a double click draws it again.
    state, body = page_state(), st.empty()
    if _MADE not in state:
        with body.form("new link", border=False):
            about = "Their runs and reviews will carry this name."
            name = st.text_input("Name", placeholder="Who it is for", help=about)
            role = st.radio("Role", list(ROLES), format_func=str.title, captions=list(ROLES.values()))
            asked = st.form_submit_button("Make link", type="primary")
        if asked:
            with explained():
                state[_MADE] = links.create_link(actor, name, role)
    if _MADE in state:
        with body.container():
            show_link(actor, state[_MADE])


def show_link(actor: Actor, made: links.NewLink) -> None:
    base = os.environ.get(PUBLIC_URL_VARIABLE) or base_url()
    st.markdown(f"Send this to **{md(made.link.name)}**. Copy it now: it cannot be shown again.")
    show(block(link_url(base, made.key, actor.workspace)))
    st.caption("For the API and for `BRANCHMARK_KEY`, the key is the part after `key=`.")
    if is_loopback(urlsplit(base).hostname or ""):
        st.warning(
            "This address works only on this machine. For colleagues, start the server with "
            "`--host 0.0.0.0 --public-url ADDRESS`.",
            icon=":material/lan:",
        )


def revoke(actor: Actor, shared: Link, made: list[Link], *, alone: bool) -> None:
    text = f"**{md(shared.name)}** is signed out at once, and the key stops working. Their work stays."
    if names := ", ".join(f"**{md(other.name)}**" for other in made):
        fate = "stay valid" if alone else "are revoked too"
        text += f"\n\nThe links made with it, whose keys they may have kept, {fate}: {names}."
    if shared.name == actor.name:
        text += "\n\n:orange[This link has your name. If you came by it, you will be signed out.]"
    act = partial(links.revoke_link, actor, shared.id, alone=alone)
    confirm("Revoke this link?", text, "Revoke link", act, f"Revoked the link of {shared.name}.")


def link_row(actor: Actor, shared: Link, passed_on: list[Link]) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        badge = f":{'violet' if shared.role == 'editor' else 'gray'}-badge[{shared.role.title()}]"
        made = f"made by {md(shared.created_by)}, {when(shared.created_at)}"
        st.markdown(f"**{md(shared.name)}** &nbsp;{badge}&nbsp; :gray[:small[{made}]]", width="stretch")
        if passed_on and st.button("Revoke alone", key=f"revoke alone {shared.id}", type="tertiary"):
            revoke(actor, shared, passed_on, alone=True)
        if st.button("Revoke", key=f"revoke {shared.id}", type="tertiary", icon=":material/link_off:"):
            revoke(actor, shared, passed_on, alone=False)


def links_section(actor: Actor) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Links", anchor=False)
        if st.button("New link", type="primary", icon=":material/add_link:", disabled=not actor.can_edit):
            new_link(actor)
    if not actor.can_edit:
        empty("Your link can only view", "Ask a colleague for an editor link to launch runs or to invite others.")
        return
    found = links.list_links(actor)
    active = [shared for shared in found if shared.revoked_at is None]
    if not active:
        empty("Nobody else has a link", "Make one for each colleague, and one for CI. Each can be revoked alone.")
    rows = st.container(gap="xsmall")
    offset = pager(len(active), key="links page", size=LINKS_A_PAGE)
    with rows:
        for shared in active[offset : offset + LINKS_A_PAGE]:
            link_row(actor, shared, links.made_with(shared, found))
    revoked = [
        {"Name": x.name, "Role": x.role.title(), "Revoked by": x.revoked_by, "Revoked": when(x.revoked_at)}
        for x in found
        if x.revoked_at
    ]
    if revoked:
        show(h.details[h.summary[f"Revoked ({len(revoked)})"], table(revoked, "Revoked links", scrolls=True)])


def workspaces_section(actor: Actor) -> None:
    show(
        h.h3["Workspaces"],
        note("Each has its own test sets, endpoints and runs. A link is good for all of them."),
        [h.p[anchor("team", name, symbol="workspaces", workspace=name)] for name in list_workspaces(actor)],
    )
    if actor.can_edit:
        with st.form("new workspace"):
            name = st.text_input("New workspace", placeholder="support-bot")
            if st.form_submit_button("Create workspace"):
                with explained():
                    go("team", workspace=create_workspace(actor, name.strip()).workspace)


actor = current_actor()
page_state().pop(_MADE, None)  # a whole run of the page has closed the dialog
header("Team", "Share the dashboard by link. Nobody needs an account.")
left, right = st.columns([2, 1], gap="large")
with left:
    links_section(actor)
with right:
    workspaces_section(actor)
