"""promptfoo's prompts: reading them, and what it would send for a test."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.model.chat import Message
from branchmark.model.chat_template import plain_messages
from branchmark.promptfoo.cases import Case
from branchmark.promptfoo.folder import FILE, require_plain_file
from branchmark.promptfoo.losses import Lost, as_list, as_mapping, map_texts, require_known
from branchmark.promptfoo.nunjucks import stringify
from branchmark.promptfoo.source import Source
from branchmark.yaml_text import read_yaml

_FILE_NAME = re.compile(r"[^\n]*\.(txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s|sh|bash|rb)(:\w+)?")
_SERVICE = re.compile(r"(langfuse|portkey|helicone)://|exec:")


@dataclass(frozen=True)
class Prompt:
    place: str
    raw: str
    label: str | None = None
    id: str | None = None
    config: dict[str, Any] = field(default_factory=dict, compare=False)  # over that of each provider

    def is_named(self, wanted: str) -> bool:
        """As a provider's `prompts` name it."""
        start = wanted[:-1] if wanted.endswith("*") else f"{wanted}:"
        return any(name == wanted or name.startswith(start) for name in (self.label or self.raw, self.id or ""))


def read_prompts(source: Source) -> list[Prompt]:
    given = source.config.get("prompts") or "{{prompt}}"
    entries = [{"raw": raw, "label": label} for raw, label in given.items()] if isinstance(given, dict) else given
    prompts: list[Prompt] = []
    for index, entry in enumerate(as_list(entries)):
        with source.losses.of("prompt", place := f"prompts[{index}]"):
            fields = {"raw": entry} if isinstance(entry, str) else as_mapping(entry, place)
            require_known(fields, ("raw", "id", "label", "display", "config"))
            raw, label = fields.get("raw") or fields.get("id"), fields.get("label") or fields.get("display")
            if not isinstance(raw, str):
                raise BadInput(
                    f"{place} needs its text or file as `raw` or `id`. Put a text that starts with {{ in quotes."
                )
            config = as_mapping(fields.get("config"), f"{place}.config")
            prompt = Prompt(place, raw, label and str(label), str(fields.get("id") or "") or None, config)
            prompts += list(_in_files(source, prompt)) if _names_files(source, raw) else [prompt]
    return prompts


def _names_files(source: Source, raw: str) -> bool:
    if _SERVICE.match(raw):
        require_plain_file(raw)
    if raw.startswith(FILE) or not (_FILE_NAME.fullmatch(raw) or re.fullmatch(r"\S+/\S*\*", raw)):
        return raw.startswith(FILE)
    try:
        return " " not in raw or bool(source.find(raw))
    except (BadInput, Lost):  # a sentence that ends with a file's name
        return False


def _in_files(source: Source, entry: Prompt) -> Iterator[Prompt]:
    for path in source.find(entry.raw):
        name, found = source.folder.name(path), _in_file(source, path)
        if not found:
            raise BadInput(f"{path} holds no prompt.")
        for number, (raw, label) in enumerate(found, 1):
            place = name if len(found) == 1 else f"{name} #{number}"
            several = len(found) > 1 or "*" in entry.raw
            label = label or (f"{entry.label}: {place}" if entry.label and several else entry.label or place)
            yield replace(entry, place=place, raw=raw, label=label, id=entry.id or name)


def _in_file(source: Source, path: Path) -> list[tuple[str, str | None]]:
    """Each prompt, with any label."""
    if path.suffix == ".csv":
        rows = [row for _, row in source.folder.rows(path)]
        if rows and "prompt" not in rows[0]:
            raise Lost("A CSV file of prompts needs a column `prompt`")
        return [(row["prompt"], row.get("label")) for row in rows if row["prompt"]]
    text = source.folder.text(path)
    match path.suffix:
        case ".txt":
            parts = [part.strip() for part in re.split(r"(?m)^[ \t]*---[ \t]*$", text)]
        case ".jsonl":
            parts = text.split("\n")
        case ".md" | ".j2":
            parts = [text]
        case ".json" | ".yaml" | ".yml":
            try:
                parsed = source.folder.data(path)
            except BadInput:  # it may be valid once it is filled in
                return [(text, None)]
            parts = [stringify(source.folder.loaded(parsed))]
        case _:
            raise Lost(f"A prompt in a {shorten(path.suffix, 20) or 'plain'} file has no counterpart")
    return [(part, None) for part in parts if part.strip()]


def as_json(text: str) -> Any:
    """The list or object that the text is, or None."""
    try:
        return json.loads(text) if text.lstrip().startswith(("[", "{")) else None
    except (ValueError, RecursionError):
        return None


def chat_in(text: str) -> list[Any] | None:
    """The messages that promptfoo takes the text for."""
    if text.lstrip().startswith("- role:"):
        try:
            return as_list(read_yaml(text.encode(), "The prompt"))
        except BadInput as error:
            raise Lost(error) from None
    parsed = as_json(text)
    if isinstance(parsed, list) and any(isinstance(item, dict) and "role" in item for item in parsed):
        return parsed
    if parsed is None and re.match(r'\s*\[\s*\{\s*"role"', text) and text.rstrip().endswith("]"):
        raise Lost("Its chat is not valid JSON once it is filled in")
    return None


def rendered(source: Source, prompt: Prompt, case: Case) -> str:
    nunjucks, raw = source.nunjucks, case.around(prompt.raw)
    if (parsed := as_json(raw)) is not None:  # only its texts are templates, so a quote in a value breaks nothing
        return stringify(map_texts(parsed, lambda text: nunjucks.render(text, case.vars)), 2)
    variables = dict(case.vars)
    for name, value in case.vars.items():
        if isinstance(value, str) and "{" in value and (used := nunjucks.names(value)) is not None:
            is_template = used <= case.vars.keys() or used & nunjucks.earlier_outputs
            variables[name] = nunjucks.render_prompt(value, case.vars) if is_template else value
    return nunjucks.render_prompt(raw, variables)


def messages_in(text: str) -> list[Message]:
    if (chat := chat_in(text)) is None:
        return [Message("user", text)]
    if not (messages := plain_messages(chat)):
        raise Lost("A message has more than a role (system, user or assistant) and a text")
    if messages[-1].role != "user":
        raise Lost("The last message is not the user's")
    return messages
