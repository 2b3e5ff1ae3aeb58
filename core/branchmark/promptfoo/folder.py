"""The files that a config names, relative to its own folder. None of them is run."""

import glob
import math
import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from jiter import from_json

from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.installs import require
from branchmark.model.base import is_storable
from branchmark.promptfoo.losses import Lost, map_texts
from branchmark.testsets.decoding import decoded
from branchmark.testsets.header import HeaderHints
from branchmark.testsets.limits import MAX_NESTING
from branchmark.testsets.sources import open_table, read_file
from branchmark.testsets.table import BadRow

FILE = "file://"
DATA = (".yaml", ".yml", ".json")
MAX_VALUES = 5_000_000  # in one file, once its references are written out

_CODE = re.compile(r"\.(py|[cm]?[jt]s|rb|sh|bash|go|exe|bat|cmd|ps1|pl)(:[\w.]+)?$|^(exec|package|python|ruby|golang):")
_REMOTE = re.compile(r"(?!file:)([a-z]+://)(?:[^/]*@)?([^/?#]*)")
_WORDS = {"": None, "~": None} | {
    spelled(word): value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelled in (str.lower, str.title, str.upper)
}
_NUMBER = re.compile(
    r"([-+]?[0-9]{1,99})|(0x[0-9a-fA-F]+|0o[0-7]+)|[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"
)
_SCHEMAS = {"tools", "functions", "response_format"}  # their `$ref` is the model's to read


def require_plain_file(name: str) -> None:
    if _CODE.search(name):
        raise Lost(f"`{shorten(name, 80)}` is code, and a conversion runs none")
    if remote := _REMOTE.match(name):
        raise Lost(f"It is fetched from {shorten(remote[1] + remote[2], 80)}. Download it, and name the file")


class Folder:
    def __init__(self, config: Path) -> None:
        self.root = config.parent
        self.read: set[Path] = set()
        self._documents: dict[Path, Any] = {}
        self._values = 0

    def find(self, name: str, base: Path | None = None) -> list[Path]:
        """The file, or those that the pattern matches. There is at least one."""
        require_plain_file(name)
        pattern, root = name.removeprefix(FILE), base or self.root
        if not is_storable(pattern):
            raise BadInput(f"{shorten(pattern, 80)!a} cannot be the name of a file.")
        patterns = [glob.escape(pattern), *_without_braces(pattern.replace("\\", "/"))]
        search = partial(glob.glob, root_dir=root, recursive=True)  # `Path.glob` takes no absolute pattern
        matched = {root / each for form in patterns for each in search(form)}
        if not (files := sorted(path for path in matched if path.is_file())):
            raise BadInput(f"No file matches {shorten(str(root / pattern), 200)}.")
        for path in files:
            require_plain_file(path.name)
        return files

    def name(self, path: Path) -> str:
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def text(self, path: Path) -> str:
        self.read.add(path.resolve())
        try:
            return re.sub(r"\r\n?", "\n", decoded(read_file(path), None)().read())
        except BadInput as error:  # its advice is an option of the import
            raise BadInput(str(error).partition(", or choose the encoding")[0].rstrip(".") + ".") from None

    def rows(self, path: Path, sheet: str | None = None) -> list[tuple[str, dict[str, Any]]]:
        """Of a CSV file or a workbook, each with its place."""
        self.read.add(path.resolve())
        if path.suffix == ".csv":
            self.text(path)  # for its message on a code page
        table, rows = open_table(read_file(path), HeaderHints(row=1), sheet), []
        for number, row in table.rows():
            place = f"{self.name(path)} {table.unit} {number}"
            if isinstance(row, BadRow):
                raise BadInput(f"{place}: {row}.")
            rows.append((place, dict(row)))
        return rows

    def data(self, path: Path) -> Any:
        """YAML, JSON or JSON Lines, as it is written."""
        if path not in self._documents:
            text, name = self.text(path), self.name(path)
            if path.suffix == ".jsonl":
                lines = enumerate(text.split("\n"), 1)
                value = [_json(line, f"{name} line {number}") for number, line in lines if line.strip()]
            else:
                value = _json(text, name) if path.suffix == ".json" else _yaml(text, name)
            self._documents[path] = _plain(value, name, MAX_NESTING)
        return self._documents[path]

    def config(self, path: Path) -> Any:
        """With each `$ref` replaced by what it points at."""
        self._values = 0
        return self._dereferenced(self.data(path), path, MAX_NESTING)

    def loaded(self, value: Any) -> Any:
        """With each `file://` replaced by the file's content."""
        return map_texts(value, lambda text: self._content(text) if text.startswith(FILE) else text)

    def _content(self, name: str) -> Any:
        found = [self.data(path) if path.suffix in DATA else self.text(path) for path in self.find(name)]
        return found[0] if len(found) == 1 else found

    def _dereferenced(self, value: Any, path: Path, depth: int) -> Any:
        self._values += 1
        if not depth or self._values > MAX_VALUES:
            raise BadInput(f"{self.name(path)}: its `$ref`s form a circle, or stand for over {MAX_VALUES:,} values.")
        if isinstance(value, list):
            return [self._dereferenced(each, path, depth - 1) for each in value]
        if not isinstance(value, dict):
            return value
        # A schema's own references start at the schema.
        kept = {*_SCHEMAS, "value"} if _is_schema_with_definitions(value) else _SCHEMAS
        rest = {
            key: each if key in kept and not _is_reference(each) else self._dereferenced(each, path, depth - 1)
            for key, each in value.items()
        }
        if not isinstance(value.get("$ref"), str):
            return rest
        target = self._dereferenced(*self._pointed_at(rest.pop("$ref"), path), depth - 1)
        return target | rest if isinstance(target, dict) else target

    def _pointed_at(self, reference: str, path: Path) -> tuple[Any, Path]:
        name, _, pointer = reference.partition("#")
        try:
            holder = self.find(name, path.parent)[0] if name else path
            value = self.data(holder)
            for step in pointer.split("/")[1:]:
                key = unquote(step).replace("~1", "/").replace("~0", "~")
                value = value[int(key)] if isinstance(value, list) else value[key]
        except (LookupError, TypeError, ValueError, Lost) as error:
            why = error if isinstance(error, Lost) else "It points at nothing"
            raise BadInput(f"{self.name(path)}: $ref {shorten(reference, 100)}: {why}.") from None
        return value, holder


def _is_reference(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["$ref"]


def _is_schema_with_definitions(entry: dict[str, Any]) -> bool:
    schema = entry.get("value") if str(entry.get("type")).endswith("-json") else None
    return isinstance(schema, dict) and not schema.keys().isdisjoint({"definitions", "$defs"})


def _without_braces(pattern: str) -> list[str]:
    """`*.{yaml,yml}` as two patterns."""
    found = re.search(r"\{([^{}]*,[^{}]*)\}", pattern)
    return [pattern.replace(found[0], choice) for choice in found[1].split(",")] if found else [pattern]


def _json(text: str, place: str) -> Any:
    try:
        return from_json(text.encode(), catch_duplicate_keys=True)
    except ValueError as error:
        raise BadInput(f"{place} is not valid JSON: {error}.") from None


def _yaml(text: str, name: str) -> Any:
    require("yaml tests")
    from branchmark.testsets.yaml_tests import yaml_documents

    documents = [each for each in yaml_documents(name, text, len(text), _unquoted) if each is not None]
    if len(documents) > 1:
        raise BadInput(f"{name} holds several YAML documents. Remove the --- between them.")
    return documents[0] if documents else None


def _unquoted(text: str) -> Any:
    """By YAML 1.2, as promptfoo reads it. A date stays text."""
    if not (number := _NUMBER.fullmatch(text)):
        return _WORDS.get(text, text)
    return int(text) if number[1] else int(text, 0) if number[2] else float(text)


def _plain(value: Any, name: str, depth: int) -> Any:
    """A copy without aliases, of only what JSON can hold."""
    if not depth:
        raise BadInput(f"{name} is nested more than {MAX_NESTING} levels deep.")
    if isinstance(value, dict):
        return {key: _plain(each, name, depth - 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each, name, depth - 1) for each in value]
    if isinstance(value, int) and abs(value) >= 2**63:
        raise BadInput(f"{name} holds a number of more than 64 bits. Put it in quotes.")
    is_json = math.isfinite(value) if isinstance(value, float) else isinstance(value, int | None)
    if not (is_storable(value) if isinstance(value, str) else is_json):
        raise BadInput(f"{name} holds a value that is neither plain text nor a finite number.")
    return value
