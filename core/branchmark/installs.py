"""The features that the core's install leaves out, and what to install for each."""

from importlib.util import find_spec
from typing import Literal, NamedTuple

from branchmark.errors import MissingInstall

Feature = Literal["dashboard", "mcp", "dataframes", "parquet", "excel", "schema formats", "postgres"]

_WHOLE_PRODUCT = (
    "Install the whole product: run `pip install .` at the top of a clone, "
    "or install the same git URL without #subdirectory=core."
)


class _Install(NamedTuple):
    feature: str
    modules: tuple[str, ...]
    advice: str


_INSTALLS: dict[Feature, _Install] = {
    "dashboard": _Install(
        "The dashboard", ("streamlit", "streamlit_agraph", "fastapi", "uvicorn", "htpy", "plotly"), _WHOLE_PRODUCT
    ),
    "mcp": _Install("The MCP server", ("mcp",), _WHOLE_PRODUCT),
    "dataframes": _Install("A DataFrame", ("pandas",), "Run `pip install pandas`."),
    "parquet": _Install("A Parquet file", ("pyarrow",), "Run `pip install pyarrow`."),
    "excel": _Install("An Excel file", ("openpyxl", "xlsxwriter"), "Run `pip install openpyxl xlsxwriter`."),
    "schema formats": _Install("`format` in a JSON Schema", ("jsonschema_rs",), "Run `pip install jsonschema-rs`."),
    "postgres": _Install("PostgreSQL", ("psycopg",), 'Run `pip install "psycopg[binary]"`.'),
}


def require(feature: Feature) -> None:
    """Raises `MissingInstall` unless the feature's libraries are installed. It imports none of them."""
    install = _INSTALLS[feature]
    if missing := next((module for module in install.modules if not find_spec(module)), None):
        raise MissingInstall(f"{install.feature} needs {missing}, which is not installed. {install.advice}")
