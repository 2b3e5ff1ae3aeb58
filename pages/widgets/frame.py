"""What surrounds every page: the navigation, the sidebar, and the last resort for errors."""

from functools import lru_cache
from itertools import groupby

import htpy as h
import streamlit as st
from markupsafe import Markup

from branchmark.access.actor import Actor
from branchmark.actions.workspaces import DEFAULT_WORKSPACE, list_workspaces
from branchmark.errors import BranchmarkError, NotFound
from pages.widgets import shell
from pages.widgets.assets import asset
from pages.widgets.choice import menu
from pages.widgets.dialogs import page_drawn
from pages.widgets.links import anchor, locate, url
from pages.widgets.markup import icon, note, show
from pages.widgets.routes import HOME, ROUTES, Route


def draw() -> None:
    routes = list(ROUTES.values())
    pages = [
        st.Page(route.script, title=route.title, url_path=route.path or None, default=route.stem == HOME)
        for route in routes
    ]
    page = st.navigation(pages, position="hidden")
    route = routes[pages.index(page)]
    st.set_page_config(f"{route.title} · Branchmark", asset("logo.svg"), "wide", initial_sidebar_state=224)
    locate(page.url_path)
    shell.arrive(route.stem)
    page_drawn()
    with shell.explained():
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


def _sidebar(actor: Actor, workspace: str | None, open_route: Route) -> None:
    person = f"{actor.name} · {actor.role.title()}"
    with st.sidebar:
        show(_navigation(open_route.stem, workspace, tuple(list_workspaces(actor)), person, actor.can_edit))


@lru_cache(maxsize=256)
def _navigation(page: str, workspace: str | None, workspaces: tuple[str, ...], person: str, can_edit: bool) -> Markup:
    stays = HOME if ROUTES[page].section is None else page
    others = [anchor(stays, name, workspace=name) for name in workspaces]
    switcher = menu((icon("workspaces"), workspace or "Choose a workspace"), others, "Workspace")
    entries: list[h.Node] = []
    for section, group in groupby(ROUTES.values(), lambda route: route.section):
        entries.append(section and note(section))
        for route in group if section is not None else ():
            if can_edit or route.stem != "execute":
                address = url(route.stem, workspace=workspace or DEFAULT_WORKSPACE)
                entries.append(
                    h.a(href=address, aria_current=route.stem == page and "page")[icon(route.icon), route.title]
                )
    entries.append(note(icon("person"), person))
    return Markup(h.fragment[switcher, h.nav(".menu", aria_label="Pages")[entries]])
