from streamlit.testing.v1 import AppTest

SCRIPT = """
import streamlit as st
from pages.widgets.elements.paging import pager
st.text(pager(st.session_state["total"], key="page"))
"""


def test_the_pager_stays_inside_a_list_that_shrinks():
    page = AppTest.from_string(SCRIPT, default_timeout=60)
    page.session_state["total"], page.session_state["page"] = 1020, 21
    assert (page.run().text[0].value, page.caption[0].value) == ("1000", "1,001–1,020 of 1,020")
    page.session_state["total"] = 51
    assert (page.run().text[0].value, page.caption[0].value) == ("50", "51–51 of 51")
    page.session_state["total"] = 0
    assert (page.run().text[0].value, len(page.caption)) == ("0", 0)
