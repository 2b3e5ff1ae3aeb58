"""Tests in YAML, with every value as it was typed: a loader would make `no`, `1.10` and `007` false, 1.1 and 7.

It builds the values from libyaml's events, which come 30 times as fast as those of the parser in `yaml_text`.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import yaml

from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.testsets.columns import field_named
from branchmark.testsets.limits import MAX_NESTING, MAX_YAML_BYTES, MAX_YAML_EXPANDED, megabytes
from branchmark.testsets.records import numbered_table, tests_in, values_table
from branchmark.testsets.table import Table

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_OTHER_WORDS = {"True": True, "TRUE": True, "False": False, "FALSE": False, "Null": None, "NULL": None}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_VALUE_BYTES = 50  # what each value counts for beside its text, so that aliases of empty lists reach the limit too
_QUOTE = "Put text in quotes if it holds `: ` or starts with a sign such as {, [, *, ! or @."


class _Spelled(str):
    """A number or a word of JSON that is spelled in a way of its own, such as 1.10 or True."""


class _Items(list[Any]):
    lines: list[int]


class _Refused(Exception):
    pass


@dataclass(slots=True)
class _Open:
    """A list or an object whose end has not come yet."""

    start: Any  # its event
    size_before: int
    items: list[Any] = field(default_factory=list)  # of an object, keys and values in turn
    lines: list[int] = field(default_factory=list)


def yaml_table(name: str, text: str, size: int) -> Table:
    """One document in any shape that JSON may have, or a document for each test."""
    documents = yaml_documents(name, text, size, _as_typed)
    if not (filled := [document for document in documents if document is not None]):
        raise BadInput(f"{name} is empty.")
    if len(filled) == 1 and isinstance(filled[0], dict) and _is_run_spec(filled[0]):
        raise BadInput(f"{name} says how to run tests, and holds none. Run it as a configuration (-c {name}).")
    if len(filled) == 1 and not isinstance(filled[0], list | dict):  # YAML would join a file of prompts into one
        raise BadInput(f"{name} holds one text, and no list of tests. Start each test with `- `.")
    tests = tests_in(name, filled[0]) if len(filled) == 1 else documents
    if not isinstance(tests, _Items):
        return values_table(name, map(_with_data, tests))
    numbered = zip(tests.lines, tests, strict=True)
    return numbered_table(name, [(line, _with_data(test)) for line, test in numbered if test is not None], "line")


def _is_run_spec(document: dict[str, Any]) -> bool:
    tests = document.get("tests")
    return isinstance(tests, str) or (isinstance(tests, dict) and "file" in tests)


def yaml_documents(name: str, text: str, size: int, unquoted: Callable[[str], Any]) -> list[Any]:
    """`unquoted` gives the value of a text that has neither quotes nor a tag, and is no key."""
    if size > MAX_YAML_BYTES:
        raise BadInput(f"{name} is larger than {megabytes(MAX_YAML_BYTES)}, the limit for YAML. Save it as JSON Lines.")
    opened = [_Open(None, 0)]
    anchors: dict[str, tuple[Any, int]] = {}  # with the size that each has once it is written out
    size = line = 0
    start: Any  # the event that began the value
    try:
        for event in yaml.parse(text, yaml.CBaseLoader):
            before, start, line = size, event, event.start_mark.line + 1 if event.start_mark else line
            if isinstance(event, yaml.ScalarEvent):
                is_key = isinstance(opened[-1].start, yaml.MappingStartEvent) and len(opened[-1].items) % 2 == 0
                if event.tag not in _TEXT_TAGS:
                    _refuse_tag(event.tag)
                value = event.value if event.style or event.tag or is_key else unquoted(event.value)
                size += len(event.value) + _VALUE_BYTES
            elif isinstance(event, yaml.CollectionStartEvent):
                if len(opened) > MAX_NESTING:
                    raise _Refused(f"it is nested more than {MAX_NESTING} levels deep, which is the limit.")
                _refuse_tag(event.tag)
                opened.append(_Open(event, size))
                continue
            elif isinstance(event, yaml.CollectionEndEvent):
                ended = opened.pop()
                before, start, line = ended.size_before, ended.start, ended.start.start_mark.line + 1
                value = _items(ended) if isinstance(event, yaml.SequenceEndEvent) else _object(name, ended)
                size += _VALUE_BYTES
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise _Refused(f"no value above has the anchor &{shorten(event.anchor or '', 40)}. {_QUOTE}")
                value, own_size = anchors[event.anchor]
                if (size := size + own_size) > MAX_YAML_EXPANDED:
                    raise _Refused(
                        f"with its aliases written out, it passes the limit of {megabytes(MAX_YAML_EXPANDED)}."
                    )
            else:
                continue
            if start.anchor and not isinstance(start, yaml.AliasEvent):
                anchors[start.anchor] = value, size - before
            opened[-1].items.append(value)
            opened[-1].lines.append(line)
    except _Refused as problem:
        raise BadInput(f"{name} line {line}: {problem}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else line
        raise BadInput(f"{name} line {line}: it is not valid YAML: {error.problem}. {_hint(text)}") from None
    except yaml.YAMLError:
        raise BadInput(f"{name} holds a control character. In double quotes, write it as an escape.") from None
    return _items(opened[0])


def _hint(text: str) -> str:
    if "```" in text[:2000]:
        return "Remove any ``` lines around the text."
    if re.search(r"(?m)^ *\t", text):
        return "Indent with spaces, not tabs."
    return "Replace the no-break spaces with plain ones." if re.search(r"(?m)(?:^ *-?|:)\xa0", text) else _QUOTE


def _as_typed(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if found := _NUMBER.fullmatch(text):
        number = float(text) if found.lastindex else int(text)
        # JSON writers differ over exponents, so such a number would not come back as it was typed.
        return number if str(number) == text and not found[2] else _Spelled(text) if math.isfinite(number) else text
    return _Spelled(text) if text in _OTHER_WORDS else text


def _refuse_tag(tag: str | None) -> None:
    if tag is not None:
        raise _Refused(f"the tag {shorten(tag.replace('tag:yaml.org,2002:', '!!'), 60)} is not read. {_QUOTE}")


def _items(ended: _Open) -> _Items:
    items = _Items(ended.items)
    items.lines = ended.lines
    return items


def _object(name: str, ended: _Open) -> dict[str, Any]:
    own: dict[str, Any] = {}
    for key, value, line in zip(ended.items[::2], ended.items[1::2], ended.lines[::2], strict=True):
        if not isinstance(key, str):
            raise BadInput(f"{name} line {line}: a key is not text. {_QUOTE}")
        if key in own:
            raise BadInput(f"{name} line {line}: it has the key {shorten(key, 60)!r} twice in one object.")
        own[key] = value
    if "<<" in own:
        merged = own.pop("<<")
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise _Refused("`<<` takes an object, or a list of objects.")
            own = other | own
    return own


def _with_data(test: Any) -> Any:
    """Where a test holds JSON to compare with, 1.10 and True are a number and a boolean after all."""
    if not isinstance(test, dict):
        return test
    for column, value in test.items():
        if not isinstance(value, dict | list):
            continue
        match field_named(column):
            case "expected" if isinstance(value, dict):
                test = test | {column: _as_data(value)}
            case "expected_calls" | "tool_results" | "history":
                test = test | {column: _as_data(value)}
            case "checks" if isinstance(value, list):
                test = test | {column: list(map(_check, value))}
    return test


def _check(check: Any) -> Any:
    if not isinstance(check, dict):
        return check
    return {
        key: _as_data(part) if isinstance(part, dict) or key == "threshold" else part for key, part in check.items()
    }


def _as_data(value: Any, depth: int = 0) -> Any:
    if isinstance(value, _Spelled):
        return _OTHER_WORDS[value] if value in _OTHER_WORDS else float(value)
    if depth > MAX_NESTING:  # through aliases; its row is refused
        return value
    if isinstance(value, dict):
        return {key: part if key == "content" else _as_data(part, depth + 1) for key, part in value.items()}
    return [_as_data(part, depth + 1) for part in value] if isinstance(value, list) else value
