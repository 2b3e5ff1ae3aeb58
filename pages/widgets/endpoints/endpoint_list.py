"""Projects with their endpoints, and the dialogs that edit and delete a project."""

from functools import partial

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions import endpoints as actions
from branchmark.actions.endpoints import EndpointInfo
from branchmark.endpoints.presets import PRESETS
from branchmark.formats import count, shorten
from branchmark.store.tables.endpoints import Project
from pages.widgets.elements.paging import pager
from pages.widgets.elements.text import md
from pages.widgets.shell.dialogs import confirm
from pages.widgets.shell.links import go
from pages.widgets.shell.shell import explained, notify

ROWS_A_PAGE = 30


def project_list(actor: Actor, projects: list[Project], endpoints: list[EndpointInfo]) -> None:
    held: dict[str, list[EndpointInfo]] = {project.id: [] for project in projects}
    for endpoint in endpoints:
        held.get(endpoint.project_id, []).append(endpoint)
    rows = [(project, place) for project in projects for place in range(len(held[project.id]) or 1)]
    listing = st.container(gap="xsmall")
    offset = pager(len(rows), key="endpoints page", size=ROWS_A_PAGE)
    with listing:
        for index, (project, place) in enumerate(rows[offset : offset + ROWS_A_PAGE]):
            if index == 0 or place == 0:
                _heading(actor, project, held[project.id])
            if held[project.id]:
                _row(actor, held[project.id][place])
            else:
                st.caption("No endpoints yet.")


def edit_project(actor: Actor, project: Project | None) -> None:
    st.dialog("Edit project" if project else "New project")(_project_form)(actor, project)


def _heading(actor: Actor, project: Project, endpoints: list[EndpointInfo]) -> None:
    st.space("xsmall")
    with st.container(horizontal=True, vertical_alignment="center"):
        about = f" &nbsp; :gray[:small[{md(shorten(project.description, 70))}]]" if project.description else ""
        st.markdown(f":material/folder: **{md(project.name)}**{about}", width="stretch")
        if not actor.can_edit:
            return
        if st.button("Add endpoint", key=f"add {project.id}", type="tertiary", icon=":material/add:"):
            go("endpoints", new=1, project=project.id)
        if st.button("Edit project", key=f"edit {project.id}", type="tertiary", icon=":material/edit:"):
            edit_project(actor, project)
        if st.button("Delete project", key=f"delete {project.id}", type="tertiary", icon=":material/delete:"):
            _delete_project(actor, project, endpoints)


def _row(actor: Actor, endpoint: EndpointInfo) -> None:
    config = endpoint.config
    facts = [
        config.model and shorten(config.model, 60),
        shorten(config.url, 70),
        config.requests_per_minute and f"{config.requests_per_minute:,g} requests a minute",
        config.tokens_per_minute and f"{config.tokens_per_minute:,} tokens a minute",
        config.max_concurrency and f"{config.max_concurrency:,} at once",
    ]
    key = " :gray-badge[:material/key: Key stored]" if endpoint.has_secret else ""
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            st.markdown(f"**{md(endpoint.name)}** &nbsp; :violet-badge[{PRESETS[config.preset].label}]{key}")
            st.caption(" · ".join(md(str(fact)) for fact in facts if fact))
        if st.button("Edit or test" if actor.can_edit else "View", key=f"open {endpoint.id}"):
            go("endpoints", endpoint=endpoint.id)


def _project_form(actor: Actor, project: Project | None) -> None:
    with st.form("project", border=False):
        name = st.text_input("Project name", project.name if project else "", placeholder="Support assistant")
        description = st.text_input("Description", project.description if project else "", placeholder="Optional")
        if st.form_submit_button("Save project", type="primary"):
            with explained():
                ref, seen = (project.id, project.edits) if project else (None, None)
                notify(f"Saved {actions.save_project(actor, name, description=description, ref=ref, seen=seen).name}.")
                st.rerun()


def _delete_project(actor: Actor, project: Project, endpoints: list[EndpointInfo]) -> None:
    also = f", with its {count(len(endpoints), 'endpoint')} and their keys" if endpoints else ""
    text = f"**{md(project.name)}** is deleted{also}. Past runs stay as they are."
    act = partial(actions.delete_project, actor, project.id, with_endpoints=bool(endpoints))
    confirm("Delete this project?", text, "Delete", act, f"Deleted {project.name}.")
