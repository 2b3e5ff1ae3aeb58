"""Reading a test's own checks, and the other promptfoo settings that affect its verdict."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import orjson
from pydantic import ValidationError

from branchmark.errors import BadInput, explain
from branchmark.metrics.definitions import check_definition
from branchmark.metrics.promptfoo import VARIABLE, as_text, check_from_assertion, check_from_entry
from branchmark.model.metric import MetricDef
from branchmark.model.test import Test
from branchmark.testsets.cells import shown
from branchmark.testsets.columns import ColumnMap
from branchmark.testsets.table import BadRow, Record

_plain_assertion = lru_cache(maxsize=256)(check_from_assertion)

_UNSUPPORTED = {
    "threshold": "lets a test pass on some of its assertions, and here all must pass. Remove it",
    "assertScoringFunction": "runs code, which a test file may not. Remove it",
    "providerOutput": "is an output to score. Rename it `output`, and score that column (--output-column output)",
    "provider": "chooses an endpoint for one test, and a run has one for all. Remove it",
    "providers": "chooses endpoints for one test, and a run has one for all. Remove it",
    "prompts": "chooses prompts for one test, and a run has one template for all. Remove it",
}
_PROMPTFOO_KEYS = {"vars", "assert", "description", "metadata", "options", *_UNSUPPORTED}
_HARMLESS_OPTIONS = {"disableVarExpansion", "disableConversationVar", "disableDefaultAsserts"}
MAX_FILLED = 1_000_000  # characters that other variables may add to one
_NESTED_VARIABLES = 5  # as deep as promptfoo fills them in


def read_check(given: str | dict[str, Any], variables: Callable[[], Record]) -> MetricDef:
    try:
        if isinstance(given, dict) and ("kind" in given or "type" not in given):
            return _definition(orjson.dumps(given))
        if isinstance(given, str):
            return check_from_assertion(given, variables()) if "{{" in given else _plain_assertion(given)
        encoded = orjson.dumps(given)
        return check_from_entry(given, variables()) if b"{{" in encoded else _plain_entry(encoded)
    except ValidationError as error:
        raise BadRow(f"is refused: {explain(error)}") from None
    except BadInput as error:
        raise BadRow(f"is refused: {str(error).rstrip('.')}") from None


@lru_cache(maxsize=256)
def _definition(encoded: bytes) -> MetricDef:
    definition = MetricDef.model_validate(orjson.loads(encoded))
    if definition.kind == "python":
        raise BadInput("A `python` check runs code, which a test file may not.")
    return check_definition(definition)


@lru_cache(maxsize=256)
def _plain_entry(encoded: bytes) -> MetricDef:
    return check_from_entry(orjson.loads(encoded), {})


def from_promptfoo(columns: ColumnMap) -> bool:
    fields = set(columns.fields.values())
    has_only_its_keys = "vars" in fields and {*fields, *columns.variables} <= _PROMPTFOO_KEYS
    return bool(columns.promptfoo) or "assert" in fields or has_only_its_keys


def settle_promptfoo(record: Record, test: Test) -> None:
    """Refuses promptfoo settings that are not supported, and fills in variables that refer to other variables."""
    variables = record.get("vars")
    if isinstance(variables, dict) or isinstance(record.get("assert"), list):  # in a CSV, any name is a variable
        _refuse_settings(record)
    known = {**record, **test.vars}
    for name, value in known.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str) and item.startswith(("file://", "package:")) and not name.startswith("__"):
                raise BadRow(f"{shown(name)} reads {shown(item)}, and a test file may read nothing. Put the text there")
    for name in variables if isinstance(variables, dict) else test.vars:
        if isinstance(value := test.vars.get(name), str) and "{{" in value:
            test.vars[name] = fill_in_variables(name, value, known)


def _refuse_settings(record: Record) -> None:
    for key, why in _UNSUPPORTED.items():
        if record.get(key) is not None:
            raise BadRow(f"promptfoo's `{key}` {why}")
    options = given if isinstance(given := record.get("options"), dict) else {}
    if unread := sorted(options.keys() - _HARMLESS_OPTIONS):
        raise BadRow(f"promptfoo's `options.{unread[0]}` changes how a test is sent or scored. Remove it")
    variables = record.get("vars") or {}
    if not isinstance(variables, dict):
        raise BadRow(f"`vars` must be an object, but is {shown(variables)}")
    for name, value in {} if options.get("disableVarExpansion") else variables.items():
        if isinstance(value, list) and value and isinstance(value[0], str):
            raise BadRow(
                f"the variable {shown(name)} is a list, of whose items promptfoo makes a test each. Write those tests "
                'out, or keep the list whole with "options": {"disableVarExpansion": true}'
            )


def metadata_list(cell: str) -> list[str]:
    """A cell under `__metadata:KEY[]`."""
    return [item.strip().replace("\\,", ",") for item in re.split(r"(?<!\\),", cell)]


def fill_in_variables(name: str, text: str, variables: Record) -> str:
    def filled(found: re.Match[str]) -> str:
        return as_text(variables[found[1]]) if found[1] in variables and found[1] != name else found[0]

    try:
        for _ in range(_NESTED_VARIABLES):
            if sum(len(filled(found)) for found in VARIABLE.finditer(text)) > MAX_FILLED:
                raise BadInput(f"it would hold more than {MAX_FILLED:,} characters")
            text = VARIABLE.sub(filled, text)
    except BadInput as error:
        raise BadRow(f"the variable {shown(name)} cannot be filled in: {str(error).rstrip('.')}") from None
    return text
