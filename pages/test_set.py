"""One test set: its tests, metrics and versions."""

import streamlit as st

from branchmark.actions.testsets import get_test_set
from pages.widgets.elements.choice import url_tabs
from pages.widgets.elements.markup import show
from pages.widgets.execute.execute_form import execute_drawer
from pages.widgets.shell.links import back, go
from pages.widgets.shell.shell import current_actor, header
from pages.widgets.test_sets.import_tests import JUST_IMPORTED, import_form
from pages.widgets.test_sets.test_list import tests_tab
from pages.widgets.test_sets.test_set_settings import export_menu, metrics_tab, more_menu
from pages.widgets.test_sets.test_table import facts
from pages.widgets.test_sets.test_versions import versions_tab

actor = current_actor()
if not (ref := st.query_params.get("set")):
    go("test_sets")
info = get_test_set(actor, ref)

with st.container(horizontal=True, vertical_alignment="bottom"):
    header(info.test_set.name, info.test_set.description, above=back("test_sets", "All test sets"))
    runnable = actor.can_edit and info.version.tests > 0
    execute = st.button("Execute Test Set", type="primary", icon=":material/play_arrow:", disabled=not runnable)
    export_menu(actor, info)
    more_menu(actor, info)
if execute:
    execute_drawer(actor, tests=info.test_set.name)

if st.session_state.pop(JUST_IMPORTED, False):
    st.query_params.pop("tab", None)
show(facts(info))
tab, place = url_tabs("Tests", "Metrics", "Versions", *(["Upload"] if actor.can_edit else []), resets=["test"])
with place:
    if tab == "Tests":
        tests_tab(actor, info)
    elif tab == "Metrics":
        metrics_tab(actor, info)
    elif tab == "Versions":
        versions_tab(actor, info)
    else:
        import_form(actor, into=info.test_set)
