"""The style sheet and the scripts in `pages/assets`."""

from functools import cache
from typing import Any

import streamlit as st

from pages.widgets.shell.routes import FOLDER


@cache
def asset(name: str) -> str:
    return (FOLDER / "assets" / name).read_text("utf-8")


def component(name: str) -> Any:
    """Its markup shares the page's style sheet."""
    return st.components.v2.component(f"branchmark_{name}", js=asset(f"components/{name}.js"), isolate_styles=False)
