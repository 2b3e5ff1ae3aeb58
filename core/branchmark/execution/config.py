"""`eval.yaml`: a run spec in a file, whose tests, prompts and tools may be files beside it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from branchmark.errors import BadInput, file_errors, validating
from branchmark.execution.code_files import from_folder
from branchmark.model.base import Name, Value, is_storable
from branchmark.model.endpoint import EndpointRef
from branchmark.model.spec import RunSpec, Snapshot
from branchmark.testsets.table import EXTENSIONS

_TEXT_FILES = ("system_prompt", "prompt_template")


class TestsFile(Value):
    file: Path
    name: Name | None = None
    """Of the test set. By default the file's stem."""
    map: dict[str, str] = {}
    """The column of each field, where the header does not say."""
    sheet: str | None = None
    encoding: str | None = None
    header_row: PositiveInt | None = None
    """The number of the line or row that names the columns."""


@dataclass(frozen=True)
class Config:
    fields: dict[str, Any] = field(default_factory=dict)  # of a run spec
    tests: TestsFile | None = None
    path: Path | None = None
    grid: dict[str, list[Any]] = field(default_factory=dict)


def read_config(path: Path) -> Config:
    given = _read_yaml(path)
    if not isinstance(given, dict):
        raise BadInput(f"{path} must hold keys and values, such as `tests: tests.csv`.")
    tests = given.get("tests")
    if isinstance(tests, str) and (is_file(path.parent / tests) or looks_like_file(tests)):
        tests = {"file": tests}
    tests_file = None
    if isinstance(tests, dict):
        del given["tests"]
        with validating(f"{path}: tests"):
            tests_file = TestsFile.model_validate(tests)
        tests_file = tests_file.model_copy(update={"file": _beside(path, tests_file.file)})
    for key in (*_TEXT_FILES, "tools", "tool_results"):
        if isinstance(value := given.get(key), dict) and list(value) == ["file"]:
            given[key] = (read_text if key in _TEXT_FILES else _read_yaml)(_beside(path, value["file"]))
    given = from_folder(path.parent, given)
    grid = _read_grid(path, given.pop("grid", {}))
    with validating(str(path)):
        RunSpec.model_validate(given)
    return Config(given, tests_file, path, grid)


def _read_grid(path: Path, given: object) -> dict[str, list[Any]]:
    if not (isinstance(given, dict) and all(isinstance(values, list) for values in given.values())):
        raise BadInput(f"{path}: grid must give each setting a list, such as `params.temperature: [0, 0.7]`.")

    def read(setting: object, value: Any) -> Any:
        if isinstance(value, dict) and "name" in value:  # a variant
            return {key: read(key, each) if key in _TEXT_FILES else each for key, each in value.items()}
        in_file = setting in _TEXT_FILES and isinstance(value, dict) and list(value) == ["file"]
        return read_text(_beside(path, value["file"])) if in_file else value

    return {str(setting): [read(setting, value) for value in values] for setting, values in given.items()}


def _beside(config: Path, name: object) -> Path:
    if not is_storable(str(name)):
        raise BadInput(f"{config}: {str(name)!a} cannot be the name of a file.")
    return config.parent / str(name)


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a test set's name may be too long for a path
        return False


def looks_like_file(text: str) -> bool:
    return Path(text).suffix[1:].lower() in EXTENSIONS


def read_text(path: Path) -> str:
    """A prompt. The line end and blank lines that editors leave at the end of a file are no part of it."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not text in UTF-8. Save it as UTF-8.") from None
    words = text.rstrip()
    return words + text[len(words) :].partition("\n")[0]


def config_text(spec: RunSpec, snapshot: Snapshot, with_secrets: set[str]) -> str:
    """Needs nothing that a workspace stores. `with_secrets` holds the ids of the endpoints that have a stored key."""
    from branchmark.execution.functions import reference_of
    from branchmark.metrics.kinds.code import FACTS
    from branchmark.yaml_text import write_yaml

    def inline(ref: EndpointRef, variable: str) -> dict[str, Any]:
        key = {"api_key_env": variable} if ref.id in with_secrets else {}
        return key | ref.config.model_dump(mode="json", exclude_defaults=True)

    resolved, stem = snapshot.metrics, "".join(c if c.isalnum() else "-" for c in snapshot.test_set.name)
    flat = {
        metric.name: {**metric.model_dump(mode="json", exclude_defaults=True, exclude={"config"}), **metric.config}
        for metric in resolved.definitions
    }
    for name in (metric.name for metric in resolved.definitions if reference_of(metric)):  # hashes are worked out anew
        flat[name] = {key: value for key, value in flat[name].items() if key not in FACTS}
    rest = {"tests", "endpoint", "metrics", "metrics_source", "behavior_metrics", "helpers", "score_by", "model"}
    fields = {
        "tests": {"file": f"{stem}.jsonl", "name": snapshot.test_set.name},
        "endpoint": inline(snapshot.endpoint, "API_KEY")
        if snapshot.endpoint
        else snapshot.function and snapshot.function.file,
        "model": snapshot.model,
        **spec.model_dump(
            mode="json", exclude_defaults=True, exclude={*rest, "name", "parent", "hypothesis", "inherit", "stop_early"}
        ),
        "metrics": [] if resolved.source == "behavior" else list(flat.values()),
        "behavior_metrics": {behavior: [flat[name] for name in own] for behavior, own in resolved.by_behavior.items()},
        "score_by": resolved.score_by,
        "helpers": {
            name: inline(ref, f"HELPER_{number}_API_KEY")
            for number, (name, ref) in enumerate(snapshot.helpers.items(), 1)
        },
    }
    return (
        f"# Export the tests as JSON Lines to {stem}.jsonl beside this file, then: branchmark run -c eval.yaml\n"
        + write_yaml({key: value for key, value in fields.items() if value} | {"inherit": False})
    )


def _read_yaml(path: Path) -> Any:
    from branchmark.yaml_text import read_yaml

    with file_errors(f"Cannot read {path}", BadInput):
        return read_yaml(path.read_bytes(), str(path))
