"""The routes that serve each page's first HTML, with our style sheet and script in it."""

from collections.abc import Mapping
from functools import partial
from urllib.parse import quote

from starlette.convertors import StringConvertor, register_url_convertor
from starlette.routing import Route

from branchmark.server.document import Script, element_script, icon_font, page_route
from pages.widgets import routes
from pages.widgets.assets import asset, page_script
from pages.widgets.charts import plotly_script
from pages.widgets.routes import CHARTS, HOME, ROUTES
from pages.widgets.theme import css_variables


class _PageName(StringConvertor):
    regex = r"[\w-]+"  # so no file


def document_routes() -> list[Route]:
    script = Script("dashboard", page_script())
    logo = f'--logo: url("data:image/svg+xml,{quote(asset("logo.svg"))}")'
    style = f"<style>:root {{ {css_variables()}; {logo} }}{asset('dashboard.css')}</style>"
    common = f'{icon_font()}{style}<script type="module" src=".{script.path}"></script>'

    def head(page: routes.Route, query: Mapping[str, str]) -> str:
        elements = page.elements(query.get("tab") or query.get("view"))
        charts = f'<link rel="preload" href=".{plotly_script().path}" as="script">' if CHARTS in elements else ""
        return common + "".join(map(element_script, elements)) + charts

    register_url_convertor("page", _PageName())
    pages = {page.path: page for page in ROUTES.values()}
    pages["{mistyped:page}"] = ROUTES[HOME]  # Streamlit says so, and opens that page
    return [script, plotly_script(), *(page_route(path, partial(head, page)) for path, page in pages.items())]
