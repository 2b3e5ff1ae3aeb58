"""Build hooks for the two installs: the whole product, and the core alone.

Both are the distribution `branchmark`, with the same version and files, and differ only in what they require. So
either can be installed over the other, and nothing that worked before stops working.
"""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

CORE = Path(__file__).resolve().parent
APP_FILES = ("streamlit_app.py", "pages", ".streamlit/config.toml")


class ExtendCore(MetadataHookInterface):
    """Gives the whole product the core's metadata, with further dependencies."""

    def update(self, metadata: dict[str, Any]) -> None:
        core = tomllib.loads((CORE / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        metadata.update({key: core[key] for key in metadata["dynamic"]})
        metadata["dependencies"] += self.config["dependencies"]
        metadata["optional-dependencies"] |= self.config["optional-dependencies"]


class IncludeApp(BuildHookInterface):  # type: ignore[type-arg]  # its parameters differ between releases
    """Copies the dashboard's pages into the package. An editable install uses those of the checkout."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # A copy of this folder alone has no pages beside it.
        if version != "editable" and all((CORE.parent / name).exists() for name in APP_FILES):
            build_data["force_include"] |= {str(CORE.parent / name): f"branchmark/_app/{name}" for name in APP_FILES}
