"""promptfoo's test cases: from the config, files and scenarios, with `defaultTest` applied and lists expanded."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.metrics.promptfoo import as_text, entry_from_assertion
from branchmark.promptfoo.folder import DATA, FILE, require_plain_file
from branchmark.promptfoo.losses import Lost, as_list, as_mapping, as_number, require_known
from branchmark.promptfoo.nunjucks import stringify
from branchmark.promptfoo.source import Source
from branchmark.testsets.checks import fill_in_variables, metadata_list
from branchmark.testsets.table import BadRow

MAX_TESTS = 200_000

_OPTIONS = {
    *("prefix", "suffix", "provider", "rubricPrompt", "factuality", "runSerially"),
    *("disableVarExpansion", "disableDefaultAsserts", "disableConversationVar"),
}
_MEDIA = re.compile(r"\.(pdf|png|jpe?g|gif|bmp|webp|svg|avif|heic|tiff?|mp[34]|m4a|mov|avi|mkv|webm|wav|ogg|flac|aac)$")

Placed = tuple[str, dict[str, Any]]


@dataclass
class Case:
    place: str
    vars: dict[str, Any] = field(default_factory=dict)
    asserts: list[Placed] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    rest: dict[str, Any] = field(default_factory=dict)  # its other keys, such as `threshold`

    def around(self, prompt: str) -> str:
        return as_text(self.options.get("prefix")) + prompt + as_text(self.options.get("suffix"))

    def over(self, base: "Case") -> "Case":
        return Case(
            self.place,
            base.vars | self.vars,
            base.asserts + self.asserts,
            base.options | self.options,
            base.metadata | self.metadata,
            base.rest | self.rest,
        )


def read_cases(source: Source) -> tuple[list[Case], list[Case]]:
    """Those that can be carried over, and those that cannot."""
    default = _default(source)
    written = [*_cases(source, source.config.get("tests"), "tests"), *_scenarios(source)]
    if not (source.config.get("tests") or source.config.get("scenarios")):
        written = [Case("defaultTest")]
    stored = (case.options.get("storeOutputAs") for case in (default, *written))
    source.nunjucks.earlier_outputs |= {str(name) for name in stored if name}
    cases: list[Case] = []
    lost: list[Case] = []
    for own in written:
        is_alone = (default.options | own.options).get("disableDefaultAsserts") is True
        case = own.over(replace(default, asserts=[]) if is_alone else default)
        expanded = []
        with source.losses.of("test", case.place):
            require_known(case.rest, ("threshold",))
            require_known(case.options, _OPTIONS, "options.")
            if replaced := case.vars.keys() & source.nunjucks.earlier_outputs:
                raise Lost(f"Its variable `{min(replaced)}` is replaced by the output of an earlier test")
            expanded = _expanded(source, case, MAX_TESTS - len(cases))
        cases += expanded
        lost += [] if expanded else [case]
    return cases, lost


def _default(source: Source) -> Case:
    """No test is right without it, so it cannot be left out."""
    given = source.config.get("defaultTest")
    try:
        if isinstance(given, str):
            given = _with_values(source, source.folder.config(source.find(given)[0]))
        return _case(source, given, "defaultTest", None)
    except Lost as reason:
        raise BadInput(f"defaultTest: {reason}.") from None


def _cases(source: Source, given: Any, place: str) -> list[Case]:
    cases: list[Case] = []
    for index, entry in enumerate(as_list(given)):
        where = f"{place}[{index}]" if isinstance(given, list) else place
        with source.losses.of("test", where):
            if isinstance(entry, dict) and isinstance(entry.get("path"), str):
                require_plain_file(entry["path"])
                require_known(entry, ("path",))
                entry = entry["path"]
            cases += _in_files(source, entry, given) if isinstance(entry, str) else [_case(source, entry, where, None)]
    return cases


def _in_files(source: Source, pattern: str, among: Any) -> list[Case]:
    name, _, sheet = pattern.rpartition("#") if ".xlsx#" in pattern else (pattern, "", "")
    cases: list[Case] = []
    for path in source.find(name):
        if path.suffix in (".csv", ".xlsx"):
            for place, row in _some(source.folder.rows(path, sheet or None), path):
                with source.losses.of("test", place):
                    cases.append(_row(row, place))
        elif path.suffix in (*DATA, ".jsonl"):
            is_lone_json = path.suffix.startswith(".json") and not isinstance(among, list) and "*" not in name
            for index, entry in enumerate(_some(as_list(source.folder.config(path)), path)):
                with source.losses.of("test", place := f"{source.folder.name(path)}[{index}]"):
                    cases.append(
                        _case(source, entry if is_lone_json else _with_values(source, entry), place, path.parent)
                    )
        else:
            raise BadInput(f"{path} is no file of tests. Those are YAML, JSON, JSONL, CSV or XLSX.")
    return cases


def _some(tests: list[Any], path: Path) -> list[Any]:
    """After a failed export, the other files' tests would pass for the whole suite."""
    if not tests:
        raise BadInput(f"{path} holds no tests.")
    return tests


def _with_values(source: Source, entry: Any) -> Any:
    """In a file of tests, promptfoo reads an assertion's file with the test. Its text is then not trimmed."""
    if not isinstance(entry, dict):
        return entry
    if isinstance(value := entry.get("value"), str | list):
        with suppress(Lost):  # it is listed with its assertion
            entry = entry | {"value": source.folder.loaded(value)}
    inner = [_with_values(source, each) for each in as_list(entry.get("assert"))]
    return entry | {"assert": inner} if inner else entry


def _case(source: Source, entry: Any, place: str, base: Path | None) -> Case:
    given = {key: value for key, value in as_mapping(entry, place).items() if value is not None}
    variables = given.pop("vars", {})
    if isinstance(variables, str | list):
        paths = [path for name in as_list(variables) for path in source.find(str(name), base)]
        files = [as_mapping(source.folder.loaded(source.folder.data(path)), str(path)) for path in paths]
        variables = {name: value for file in files for name, value in file.items()}
    metadata = as_mapping(given.pop("metadata", {}), f"{place}.metadata")
    if description := given.pop("description", None):
        metadata = metadata | {"description": description}
    if "threshold" in given:
        as_number(given["threshold"], f"{place}.threshold")
    asserts = placed_assertions(source, given.pop("assert", []), place)
    written = as_mapping(given.pop("options", {}), f"{place}.options")
    options = {key: value for key, value in written.items() if value != ""}  # the default's then holds
    return Case(place, as_mapping(variables, f"{place}.vars"), asserts, options, metadata, given)


def placed_assertions(source: Source, given: Any, place: str) -> list[Placed]:
    placed: list[Placed] = []
    for index, entry in enumerate(as_list(given)):
        where = f"{place}.assert[{index}]"
        is_file = isinstance(entry, str) and entry.startswith(FILE)
        for each in as_list(source.folder.loaded(entry)) if is_file else [entry]:
            if not (isinstance(each, dict) and isinstance(each.get("type"), str)):
                raise BadInput(f"{where} must be an assertion with a `type`.")
            placed.append((where, each))
    return placed


def _row(row: dict[str, Any], place: str) -> Case:
    case, limits = Case(place), {}
    for column, cell in row.items():
        name, _, key = column.partition(":")
        if not column.startswith("__"):
            case.vars[column] = cell
        elif not cell.strip():
            continue
        elif column.startswith("__expected"):
            case.asserts.append((f"{place} {column}", _expected(cell, place)))
        elif column in ("__prefix", "__suffix"):
            case.options[column[2:]] = cell
        elif column == "__description" or (name == "__metadata" and key):
            case.metadata[key.removesuffix("[]") or "description"] = metadata_list(cell) if key.endswith("[]") else cell
        elif column == "__threshold":
            case.rest["threshold"] = _number(cell, f"{place}: {column}")
        elif found := re.fullmatch(r"__config:__expected(\d*):threshold", column):
            limits[int(found[1] or 1) - 1] = _number(cell, f"{place}: {column}")
        elif column != "__metric":
            case.rest[column] = cell
    for index, (_, entry) in enumerate(case.asserts):
        entry |= {"metric": row.get("__metric")} | ({"threshold": limits[index]} if index in limits else {})
    return case


def _expected(cell: str, place: str) -> dict[str, Any]:
    if cell.strip().startswith(FILE):  # promptfoo takes the file for code
        return {"type": "python" if ".py" in cell else "javascript"}
    try:
        return entry_from_assertion(cell)
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None


def _number(cell: str, place: str) -> float:
    if not re.fullmatch(r"[0-9]{0,20}\.?[0-9]{1,20}([eE][-+]?[0-9]{1,2})?", cell.strip()):
        raise BadInput(f"{place} must be a number such as 0.5, but is {shorten(cell, 40)!r}.")
    return float(cell)


def _scenarios(source: Source) -> Iterator[Case]:
    for index, entry in enumerate(as_list(source.config.get("scenarios"))):
        with source.losses.of("test", place := f"scenarios[{index}]"):
            files = source.find(entry) if isinstance(entry, str) else []
            for given in [each for path in files for each in as_list(source.folder.config(path))] if files else [entry]:
                scenario = as_mapping(given, place)
                require_known(scenario, ("description", "config", "tests"))
                tests = _cases(source, scenario.get("tests") or [{}], f"{place}.tests")
                settings = _cases(source, scenario.get("config"), f"{place}.config")
                _require_room(len(tests) * len(settings), MAX_TESTS)
                yield from (test.over(setting) for setting in settings for test in tests)


def _expanded(source: Source, case: Case, room: int) -> list[Case]:
    """A list of texts, or a pattern of files, gives a test for each item."""
    choices = []
    for value in case.vars.values():
        if case.options.get("disableVarExpansion"):
            choices.append([_variable(source, value)])
        elif isinstance(value, str) and value.startswith(FILE):
            choices.append([_file_variable(source, path) for path in source.find(value)])
        else:
            items = value if isinstance(value, list) and value and isinstance(value[0], str) else [value]
            choices.append([_variable(source, item) for item in items])
    _require_room(math.prod(map(len, choices)), room)
    return [replace(case, vars=_composed(dict(zip(case.vars, each, strict=True)))) for each in product(*choices)]


def _require_room(tests: int, room: int) -> None:
    if tests > room:
        raise BadInput(f"The config comes to more than {MAX_TESTS:,} tests, which is the limit. Split it.")


def _variable(source: Source, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.startswith((FILE, "package:")):
        return _file_variable(source, source.find(value)[0])
    return value.removesuffix("\n")


def _file_variable(source: Source, path: Path) -> str:
    if media := _MEDIA.search(path.name.lower()):
        raise Lost(f"A variable reads a {media[0]} file, and tests hold only text")
    return stringify(source.folder.data(path)) if path.suffix in (".yaml", ".yml") else source.folder.text(path).strip()


def _composed(variables: dict[str, Any]) -> dict[str, Any]:
    try:
        return {
            name: fill_in_variables(name, value, variables) if isinstance(value, str) and "{{" in value else value
            for name, value in variables.items()
        }
    except BadRow as problem:
        raise Lost(str(problem).capitalize()) from None
