"""The dashboard and its API on one port. Start it with `branchmark serve` or `streamlit run streamlit_app.py`."""

import os
from contextlib import AbstractAsyncContextManager
from typing import Any

import pandas  # noqa: F401 - two sessions that import it at once can each see it half loaded
import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import Mount

from branchmark.server.guard import Guard
from branchmark.server.lifespan import LazyApi, running
from branchmark.server.site import PUBLIC_URL_VARIABLE, Site
from pages.widgets.shell import frame


def main() -> None:
    frame.draw()


def site() -> Site:
    """`branchmark serve` has set it already. Under `streamlit run` it comes from Streamlit's options."""
    if "site" not in app.state:
        host, port = st.get_option("server.address"), st.get_option("server.port")
        app.state["site"] = Site(host, port, os.environ.get(PUBLIC_URL_VARIABLE))
    found: Site = app.state["site"]
    return found


def lifespan(_: st.App) -> AbstractAsyncContextManager[Any]:
    return running(site())


# A callable, as with a script a deep link into pages/ would skip this file after a restart.
app: st.App = st.App(
    main,
    routes=[Mount("/api", LazyApi())],
    middleware=[Middleware(Guard, site=site)],
    lifespan=lifespan,
    on_script_error=frame.show_failure,
)
