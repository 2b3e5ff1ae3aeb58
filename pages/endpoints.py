"""Projects and their endpoints: the list, or with `endpoint` or `new` in the URL, the editor."""

import streamlit as st

from branchmark.actions.endpoints import list_endpoints, list_projects
from branchmark.actions.testsets import list_test_sets
from pages.widgets.endpoints.endpoint_editor import endpoint_editor
from pages.widgets.endpoints.endpoint_list import edit_project, project_list
from pages.widgets.shell.links import go
from pages.widgets.shell.shell import current_actor, empty, header

actor = current_actor()
projects, endpoints = list_projects(actor), list_endpoints(actor)
ref = st.query_params.get("endpoint")
opened = next((endpoint for endpoint in endpoints if ref in (endpoint.id, endpoint.name)), None)

if opened or ("new" in st.query_params and actor.can_edit):
    endpoint_editor(actor, opened, projects)
else:
    with st.container(horizontal=True, vertical_alignment="center"):
        header("Endpoints", "The models and applications that your tests are sent to, grouped in projects.")
        if st.button("New project", icon=":material/create_new_folder:", disabled=not actor.can_edit):
            edit_project(actor, None)
        if st.button("New endpoint", icon=":material/add:", type="primary", disabled=not actor.can_edit):
            go("endpoints", new=1)
    if ref:
        st.warning("That endpoint no longer exists.")
    if projects:
        project_list(actor, projects, endpoints)
        if endpoints and actor.can_edit and not list_test_sets(actor):
            empty("Next: the tests", "Upload the prompts to send, and execute them.", to=("test_sets", "Upload tests"))
    else:
        empty("No endpoints yet", "Choose **New endpoint**. A URL, a key and a model are enough to begin.")
