"""What surrounds every page: the navigation, the sidebar, the style sheet, and the last resort for errors."""

from itertools import groupby
from urllib.parse import quote

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.workspaces import DEFAULT_WORKSPACE, list_workspaces
from branchmark.errors import BranchmarkError, NotFound
from branchmark.server.signin import SIGN_OUT
from pages.widgets.elements.markup import icon, note, show
from pages.widgets.elements.select import as_options, controlled_select
from pages.widgets.shell import shell
from pages.widgets.shell.assets import asset, component
from pages.widgets.shell.dialogs import page_drawn
from pages.widgets.shell.links import follow, go, locate
from pages.widgets.shell.routes import HOME, ROUTES, Route
from pages.widgets.shell.theme import css_variables, palette_of, theme_name

_SWITCH = "shell.switch"


def draw() -> None:
    routes = list(ROUTES.values())
    pages = [
        st.Page(route.script, title=route.title, url_path=route.path or None, default=route.stem == HOME)
        for route in routes
    ]
    page = st.navigation(pages, position="hidden")  # its own menu would drop the workspace from each link
    route = routes[pages.index(page)]
    st.set_page_config(f"{route.title} · Branchmark", asset("logo.svg"), "wide", initial_sidebar_state=224)
    st.html(f"<style>:root {{ {css_variables()} }}{asset('dashboard.css')}</style>")
    _page_script(route)
    locate(page.url_path)
    shell.arrive(route.stem)
    page_drawn()
    with st.container(key="page"), shell.explained():
        try:
            actor = shell.enter()
        except NotFound:
            _sidebar(shell.visitor(), None, route)
            raise
        _sidebar(actor, actor.workspace, route)
        shell.show_notices()
        page.run()
        shell.show_notices()


def show_failure(error: Exception) -> bool:
    """For what escapes a fragment or a callback, and for faults of our own. Streamlit has logged the traceback."""
    if isinstance(error, BranchmarkError):
        shell.show_error(error)
    else:
        st.error("Branchmark failed to draw this. The server's log has the details.", icon=":material/bug_report:")
    return True


def _page_script(route: Route) -> None:
    """Mounts `assets/components/page.js`, and follows the link in markup that was just clicked."""
    data = {"page": route.stem, "theme": theme_name(), "darkBackground": palette_of("dark").background}
    told = component("page")(
        key="shell.script", data=data, on_opened_change=lambda: None, on_recoloured_change=lambda: None
    )
    if told.opened:
        follow(str(told.opened))


def _sidebar(actor: Actor, workspace: str | None, open_route: Route) -> None:
    listed = [route for route in ROUTES.values() if route.section is not None]
    with st.sidebar, st.container(gap="xsmall", key="navigation"):
        # A click on `st.logo` would leave the workspace.
        show(h.p(".brand")[h.img(src=f"data:image/svg+xml,{quote(asset('logo.svg'))}", alt=""), "Branchmark"])
        controlled_select(
            "Workspace",
            as_options(list_workspaces(actor)),
            workspace,
            lambda name: st.session_state.update({_SWITCH: name}),
            key="shell.workspaces",
            icon=":material/workspaces:",
            placeholder="Choose a workspace",
            label_visibility="collapsed",
        )
        if other := st.session_state.pop(_SWITCH, None):
            go(open_route.stem if open_route in listed else HOME, workspace=other)
        for section, routes in groupby(listed, lambda route: route.section):
            show(note(section))
            for route in routes:
                if actor.can_edit or route.stem != "execute":
                    query = {"workspace": workspace or DEFAULT_WORKSPACE}
                    st.page_link(route.script, icon=f":material/{route.icon}:", width="stretch", query_params=query)
        sign_out = h.form(method="post", action=f".{SIGN_OUT}")[h.button(".button.small")[icon("logout"), "Sign out"]]
        show(note(icon("person"), f"{actor.name} · {actor.role.title()}"), sign_out)
