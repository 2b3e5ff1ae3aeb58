"""Filling in a new endpoint's form from a curl command."""

from dataclasses import dataclass

import streamlit as st

from branchmark.endpoints.curl.endpoint import Pasted, from_curl
from branchmark.errors import BadInput
from pages.widgets.elements.text import message


@dataclass
class Paste:
    """The key stays here, on the server: a password field's value would go back to the browser."""

    pasted: Pasted | None = None
    count: int = 0  # a part of the fields' keys, so that each command empties the box and starts the form anew
    problem: str = ""

    def read(self, key: str) -> None:
        try:
            self.pasted, self.problem = from_curl(st.session_state[key]), ""
            self.count += 1
        except BadInput as error:
            self.problem = str(error)

    def prefix(self, form: str) -> str:
        return f"{form} {self.count}" if self.count else form


def paste_box(paste: Paste, form: str) -> None:
    url = f"{paste.prefix(form)} url"
    if st.session_state.get(url, "").lstrip("$ ").startswith(("curl ", "curl.exe ")):  # where Postman takes one
        paste.read(url)
        st.session_state[url] = ""
    key = f"{paste.prefix(form)} curl"
    with (
        st.expander("Paste a curl command", icon=":material/content_paste:", key=f"{key} box"),
        st.form(f"{key} form", border=False),
    ):
        st.text_area(
            "curl command",
            placeholder="From an API's documentation, Postman, or Copy as cURL in a browser's Network tab",
            height=140,
            key=key,
            label_visibility="collapsed",
        )
        st.form_submit_button("Fill in the form", on_click=paste.read, args=(key,))
    with st.container():
        if paste.problem:
            st.error(message(paste.problem), icon=":material/error:")
        elif paste.pasted:
            headers = ", ".join(paste.pasted.secret.headers)
            notes = [f"Kept as secret headers: {headers}."] * bool(headers) + paste.pasted.notes
            listed = "".join(f"\n- {message(note)}" for note in notes)
            st.info(f"Filled in from the command. Test the connection, then save.\n{listed}", icon=":material/info:")
