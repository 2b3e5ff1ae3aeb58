"""The variables that promptfoo would read: the config's `env`, then `.env` beside it, then this process's."""

import os
import re
from collections.abc import Mapping

from branchmark.endpoints.curl.keys import holds_secret
from branchmark.metrics.promptfoo import as_text
from branchmark.promptfoo.losses import Losses, Lost

SECRET = re.compile(
    r"KEY|TOKEN(?!S)|SECRET|PASS(W|CODE|PHRASE)|(?<![A-Z])PASS$|[-_]PWD|JWT|AUTH(?!OR\b)|CREDENTIAL|COOKIE",
    re.IGNORECASE,
)
_LINE = re.compile(r"""^[ \t]*(?:export )?(\w+)[ \t]*=[ \t]*(?:"(.*?)"|'(.*?)'|([^#\r\n]*))""", re.MULTILINE)
_CHANGES_RESULTS = re.compile(
    r"PROMPTFOO_(DISABLE_(TEMPLATING|VAR_EXPANSION|JSON_AUTOESCAPE|REF_PARSER)|PROMPT_SEPARATOR)"
    r"|(OPENAI|ANTHROPIC)_(TEMPERATURE|MAX_\w*TOKENS|TOP_P|\w+_PENALTY|STOP)"
)


class Environment:
    def __init__(self, given: Mapping[str, object], dotenv: str) -> None:
        self._given = {name: as_text(value) for name, value in given.items()}
        self._saved = {name: double or single or bare.strip() for name, double, single, bare in _LINE.findall(dotenv)}
        self._values = self._saved | dict(os.environ) | self._given
        self.read: dict[str, None] = {}  # the names whose values went into the result

    def get(self, name: str) -> str | None:
        if SECRET.search(name) or holds_secret(self._values.get(name, "")):
            raise Lost(f"`env.{name}` looks like a secret, which would be written into a file")
        if "{{" in (value := self._values.get(name, "")):
            raise Lost(f"`env.{name}` is itself a template")
        if value:
            self.read[name] = None
        return value or None

    def has(self, name: str) -> bool:
        return bool(self._values.get(name))

    def is_only_in_files(self, name: str) -> bool:
        return name not in os.environ and (name in self._saved or name in self._given)

    def list_unread(self, losses: Losses) -> None:
        for name in self._values:
            unread = name in self._given and name not in self.read and not SECRET.search(name)
            if unread or _CHANGES_RESULTS.fullmatch(name):
                losses.add("setting", f"env.{name}", "It changes what promptfoo does, and has no counterpart")
