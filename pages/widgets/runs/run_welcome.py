"""What the Runs page shows before the first run."""

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.endpoints import list_endpoints
from branchmark.actions.testsets import list_test_sets
from pages.widgets.shell.links import go, link
from pages.widgets.shell.shell import empty


def welcome(actor: Actor) -> None:
    if not actor.can_edit:
        empty("There are no runs yet", "They appear here as soon as a colleague starts one.")
        return
    st.subheader("Three steps to your first run", anchor=False)
    steps = [
        ("endpoints", "Add an endpoint", "Any OpenAI-compatible API, Azure, Anthropic, or an HTTP API of your own."),
        (
            "test_sets",
            "Upload tests",
            "A CSV, Excel or JSON Lines file of prompts, with expected answers if you have them.",
        ),
        (
            "execute",
            "Execute",
            "Then change one thing and run again. The tree shows what changed, and whether it helped.",
        ),
    ]
    done = [bool(list_endpoints(actor)), bool(list_test_sets(actor)), False]
    for index, (column, (page, title, about)) in enumerate(zip(st.columns(3), steps, strict=True)):
        with column.card(title, icon=":material/check_circle:" if done[index] else f":material/counter_{index + 1}:"):
            st.caption(about)
            st.space("stretch")
            if done[index]:
                st.markdown(":green-badge[:material/check: Done]")
            elif st.button(title, type="primary" if index == done.index(False) else "secondary"):
                go(page, new=1 if page == "endpoints" else None)
    st.space("small")
    with st.container(gap="xsmall"):
        st.caption("Other ways in")
        link("test_sets", "Score outputs that you already have, with no endpoint", symbol="table")
        link("adopt", "Import experiments that were trained elsewhere", symbol="move_to_inbox")
        st.caption("To look around first, run `branchmark demo` in a terminal.")
