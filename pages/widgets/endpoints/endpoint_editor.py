"""Adding, editing, testing and deleting one endpoint."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions import endpoints as actions
from branchmark.actions.endpoints import EndpointInfo
from branchmark.endpoints.trial import Trial
from branchmark.errors import BranchmarkError
from branchmark.store.tables.endpoints import Project
from pages.widgets.elements.name_field import name_field
from pages.widgets.elements.text import md
from pages.widgets.endpoints.endpoint_fields import Fields
from pages.widgets.endpoints.endpoint_paste import Paste, paste_box
from pages.widgets.endpoints.endpoint_trial import trial_view
from pages.widgets.shell.dialogs import confirm
from pages.widgets.shell.links import back, go
from pages.widgets.shell.shell import explained, header, notify

FIRST_PROJECT = "My project"
_DRAFT = "endpoint.draft"


@dataclass
class Draft:
    """What the form began with, so that a colleague's save neither resets it nor is overwritten."""

    original: EndpointInfo | None
    trial: Trial | None = None
    tried_with: object = None
    paste: Paste = field(default_factory=Paste)


def endpoint_editor(actor: Actor, endpoint: EndpointInfo | None, projects: list[Project]) -> None:
    ref = endpoint.id if endpoint else None
    prefix = f"endpoint {ref or 'new'}"
    if f"{prefix} name" not in st.session_state:  # Streamlit forgets a form's fields when the user leaves it
        st.session_state[_DRAFT] = Draft(endpoint)
    draft: Draft = st.session_state[_DRAFT]
    original = draft.original

    header(original.name if original else "New endpoint", above=back("endpoints", "All endpoints"))
    left, right = st.columns([6, 5], gap="large")
    with left:
        if not original:
            paste_box(draft.paste, prefix)
        fields = Fields(draft.paste.prefix(prefix), original, draft.paste.pasted, disabled=not actor.can_edit)
        name, project = _naming(actor, prefix, original, projects)
        fields.draw()
        if not actor.can_edit:
            return
        with st.container(horizontal=True, vertical_alignment="center"):
            saving = st.button("Save endpoint", type="primary")
            st.space("stretch")
            if original and st.button("Delete endpoint", type="tertiary", icon=":material/delete:"):
                _delete(actor, original)
        if saving:
            with explained():
                saved = actions.save_endpoint(
                    actor,
                    name.strip() or fields.suggested_name,
                    project,
                    fields.config(),
                    secret=fields.secret,
                    secret_headers=fields.secret_headers,
                    ref=ref,
                    seen=original.edits if original else None,
                )
                notify(f"Saved {saved.name}.")
                go("endpoints")
    with right, st.container(border=True):
        _testing(actor, fields, draft, ref)


def _naming(actor: Actor, prefix: str, original: EndpointInfo | None, projects: list[Project]) -> tuple[str, str]:
    names = [project.name for project in projects]
    chosen = original.project_id if original else st.query_params.get("project")
    first, second = st.columns(2)
    name = first.text_input(
        "Name",
        original.name if original else "",
        key=f"{prefix} name",
        placeholder="Production, or the model's name",
        disabled=not actor.can_edit,
    )
    start = next((project.name for project in projects if chosen in (project.id, project.name)), None)
    with second:
        project = name_field(
            "Project",
            names,
            start or next(iter(names), FIRST_PROJECT),
            key=f"{prefix} project",
            placeholder="A new name starts a project",
            disabled=not actor.can_edit,
        )
    return name, project


def _testing(actor: Actor, fields: Fields, draft: Draft, ref: str | None) -> None:
    prompt = st.text_input("Prompt to try", actions.TRIAL_PROMPT)
    with st.container(horizontal=True, vertical_alignment="center"):
        asked = st.button("Test connection", icon=":material/bolt:")
        stream = st.checkbox("Stream")
    if asked:
        draft.trial = None
        with explained(), st.spinner("Waiting for the endpoint"):
            draft.trial = actions.test_connection(
                actor,
                fields.config(),
                ref=ref,
                secret=fields.secret,
                secret_headers=fields.secret_headers,
                prompt=prompt,
                stream=stream,
            )
            draft.tried_with = _state(fields)
    if draft.trial:
        if draft.tried_with != _state(fields):
            st.caption("The settings have changed since this test.")
        trial_view(draft.trial)
    elif not asked:
        st.caption("Makes one call with the settings as they stand here, and shows what went and came. Saves nothing.")


def _state(fields: Fields) -> Any:
    try:
        return fields.config(), hash((fields.secret, fields.secret_headers))
    except BranchmarkError:
        return None


def _delete(actor: Actor, endpoint: EndpointInfo) -> None:
    text = f"**{md(endpoint.name)}** and its key are deleted. Past runs stay, but cannot be re-run against it."
    act = partial(actions.delete_endpoint, actor, endpoint.id)
    confirm("Delete this endpoint?", text, "Delete", act, f"Deleted {endpoint.name}.", leave="endpoints")
