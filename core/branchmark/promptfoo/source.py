"""One config, with all that its parts need to be read."""

from pathlib import Path
from typing import Any

from branchmark.errors import BadInput
from branchmark.promptfoo.environment import Environment
from branchmark.promptfoo.folder import DATA, Folder
from branchmark.promptfoo.losses import Losses, Lost, as_mapping, map_texts
from branchmark.promptfoo.nunjucks import Nunjucks


class Source:
    def __init__(self, path: Path) -> None:
        if path.suffix not in DATA:
            raise BadInput(f"{path} is not YAML or JSON. A config in JavaScript is code, and a conversion runs none.")
        self.path, self.folder, self.losses = path, Folder(path), Losses()
        self.config = as_mapping(self.folder.config(path), str(path))
        dotenv = path.parent / ".env"
        saved = self.folder.text(dotenv) if dotenv.is_file() else ""
        self.environment = Environment(as_mapping(self.config.get("env"), "`env`"), saved)
        self.nunjucks = Nunjucks(self.environment)
        self.notes: list[str] = []
        self.keys: dict[str, int] = {}  # that are written in the config, each with the number of its variable

    def fixed(self, value: Any) -> Any:
        """A setting that is the same for every test, with the environment's variables filled in."""
        return map_texts(value, self._fixed_text)

    def _fixed_text(self, text: str) -> str:
        if names := self.nunjucks.names(text):
            raise Lost(f"A setting reads the variable `{min(names)}`, and here it is the same for every test")
        return self.nunjucks.render(text, {})

    def find(self, name: str, base: Path | None = None) -> list[Path]:
        return self.folder.find(self.fixed(name), base)
