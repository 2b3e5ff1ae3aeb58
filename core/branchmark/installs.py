"""The features that the core's install leaves out, and what to install for each."""

import sys
from importlib.util import find_spec
from typing import Literal

from branchmark.errors import MissingInstall

Feature = Literal[
    "dashboard", "mcp", "dataframes", "parquet", "excel", "yaml tests", "inspect logs", "schema formats", "postgres"
]

_WHOLE_PRODUCT = (
    "Install the whole product: run `pip install .` at the top of a clone, "
    "or install the same git URL without #subdirectory=core."
)


# What a message calls the feature, the modules that it needs, and how to get them.
_INSTALLS: dict[Feature, tuple[str, tuple[str, ...], str]] = {
    "dashboard": (
        "The dashboard",
        ("streamlit", "streamlit_agraph", "fastapi", "uvicorn", "htpy", "plotly"),
        _WHOLE_PRODUCT,
    ),
    "mcp": ("The MCP server", ("mcp",), _WHOLE_PRODUCT),
    "dataframes": ("A DataFrame", ("pandas",), "Run `pip install pandas`."),
    "parquet": ("A Parquet file", ("pyarrow",), "Run `pip install pyarrow`."),
    "excel": ("An Excel file", ("openpyxl", "xlsxwriter"), "Run `pip install openpyxl xlsxwriter`."),
    "yaml tests": ("A test file or promptfoo config in YAML", ("yaml",), "Run `pip install pyyaml`."),
    "inspect logs": (
        "An .eval file",
        () if sys.version_info >= (3, 14) else ("backports", "backports.zstd"),
        "Run `pip install backports.zstd`.",
    ),
    "schema formats": ("`format` in a JSON Schema", ("jsonschema_rs",), "Run `pip install jsonschema-rs`."),
    "postgres": ("PostgreSQL", ("psycopg",), 'Run `pip install "psycopg[binary]"`.'),
}


def require(feature: Feature) -> None:
    """Raises `MissingInstall` unless the feature's libraries are installed. It imports none of them."""
    name, modules, advice = _INSTALLS[feature]
    if missing := next((module for module in modules if not find_spec(module)), None):
        raise MissingInstall(f"{name} needs {missing}, which is not installed. {advice}")
