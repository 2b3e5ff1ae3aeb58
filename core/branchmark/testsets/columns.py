"""Which column holds which field of a test."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.model.test import SavedColumns
from branchmark.testsets.writing import EXPORTED

FIELDS: dict[str, tuple[str, ...]] = {
    "prompt": ("prompt", "prompt_content", "content", "input", "question", "query", "user_input", "messages"),
    "expected": (
        *("expected", "expected_response", "expected_output", "expected_answer"),
        *("ideal", "target", "answer", "ground_truth", "reference", "reference_answer"),
    ),
    "choices": ("choices",),
    "behavior": ("behavior", "behaviour", "requirement"),
    "id": ("id",),
    "category": ("category",),
    "holdout": ("holdout", "held_out"),
    "context": ("context", "contexts", "reference_contexts"),
    "sources": ("sources", "expected_sources"),
    "expected_calls": ("expected_calls", "expected_tool_calls", "reference_tool_calls"),
    "tool_results": ("tool_results",),
    "repeat": ("repeat",),
    "per_repeat": ("per_repeat",),
    "turns": ("turns",),
    "goal": ("goal",),
    "instructions": ("instructions",),
    "restrictions": ("restrictions",),
    "scenario": ("scenario",),
    "min_turns": ("min_turns",),
    "max_turns": ("max_turns",),
    "test_type": ("test_type",),
    "topic": ("topic",),
    "other_expected": ("other_expected",),
    "history": ("history",),
    "checks": ("checks", "assert"),
    "vars": ("vars",),
    "metadata": ("metadata",),
}
INPUTS = ("prompt", "turns", "goal")
SIMULATION = ("goal", "instructions", "restrictions", "scenario", "min_turns", "max_turns")
SHOWN_COLUMNS = 12
_INSPECT_SANDBOX = ("files", "setup", "sandbox")

_NUMBERED_TURN = re.compile(r"turn(\d{1,3})")


def plain_name(column: str) -> str:
    """`Expected Output`, `expected_output` and `expectedOutput` are one name."""
    return re.sub(r"[\W_]+", "", column.casefold())


_FIELD_OF = {plain_name(name): field for field, names in FIELDS.items() for name in names}


def is_promptfoo(column: str) -> bool:
    return column.casefold().startswith(
        (
            *("__expected", "__description", "__metadata", "__metric"),
            *("__prefix", "__suffix", "__threshold", "__config", "__provideroutput"),
        )
    )


def is_inside(path: str, column: str) -> bool:
    return path.startswith((f"{column}.", f"{column}["))


def is_export(columns: Collection[str]) -> bool:
    return all(column in columns for column in EXPORTED)


def turn_number(column: str) -> int | None:
    found = _NUMBERED_TURN.fullmatch(plain_name(column))
    return int(found[1]) if found else None


def field_named(column: str) -> str | None:
    """The field that a column of this name would fill."""
    if is_promptfoo(column):
        return "checks"
    return _FIELD_OF.get(plain_name(column)) or (None if turn_number(column) is None else "turns")


def field_hint(field: str, column: str, keys: Collection[str]) -> str:
    """How to map one key of the objects in a column: the one that is named like the field, or else the first."""
    key = next((key for key in keys if field_named(key) == field), next(iter(keys)))
    return f" (--map {field}={column}.{shorten(key, 60)})"


@dataclass
class ColumnMap:
    fields: dict[str, str]  # the column of each field that has one
    choices: dict[str, list[str]]  # fields that several columns could fill
    turns: list[str]  # turn_1, turn_2...
    promptfoo: list[str]
    sandbox: list[str]  # what Inspect would set up for a test
    variables: list[str]
    templated: bool  # the tests are variables for a prompt template, and need no prompt
    transcript: str | None = None  # the column of logs whose first question stands in for a missing prompt

    @property
    def has_input(self) -> bool:
        return bool(self.turns or self.transcript) or any(
            field in self.fields or field in self.choices for field in INPUTS
        )

    def questions(self) -> list[str]:
        """What the user must decide before the file can be read."""
        asked = [
            f"The columns {listed(columns, 'and')} could each be `{field}`. Choose one (--map {field}={columns[0]})"
            for field, columns in self.choices.items()
        ]
        if not self.has_input and not self.templated:
            asked.append(
                f"No column is named like a prompt. The header reads {listed([*self.fields.values(), *self.variables])}"
                ". Choose one (--map prompt=COLUMN), or add a header row that says `prompt`. "
                "If the columns are variables for a prompt template, choose none (--map prompt=)"
            )
        return asked


def map_columns(
    columns: Sequence[str], mapping: Mapping[str, str], keep: Collection[str] = (), output: str | None = None
) -> ColumnMap:
    """`mapping` overrules the names, and an empty column in it leaves a field unfilled.

    `keep` are a template's variables, and `output` is the column of outputs to score. Neither fills a field.
    """
    kept = {*keep, output} - {"prompt"}
    kept |= {column for column in columns if output and is_inside(output, column)}  # or it could be expected too
    fields = {field: _column(columns, field, wanted) for field, wanted in mapping.items()}
    fields = {field: column for field, column in fields.items() if column}
    free = [column for column in columns if column not in fields.values() and column not in kept]
    promptfoo = [column for column in free if is_promptfoo(column)]
    candidates: dict[str, list[str]] = {}
    for column in free:
        field = _FIELD_OF.get(plain_name(column))
        if field and field not in mapping and column not in promptfoo:
            candidates.setdefault(field, []).append(column)
    turns = [column for column in free if turn_number(column) is not None]
    if "turns" in mapping or "turns" in candidates or "prompt" in fields or "prompt" in candidates:
        turns = turns if len(turns) > 1 and "turns" not in mapping and "turns" not in candidates else []
    _drop_out_of_context(candidates, {*fields, *candidates, *(["turns"] if turns else [])})
    fields |= {field: found[0] for field, found in candidates.items() if len(found) == 1}
    taken = {*fields.values(), *turns, *promptfoo}
    found = ColumnMap(
        fields=fields,
        choices={field: found for field, found in candidates.items() if len(found) > 1},
        turns=sorted(turns, key=lambda column: turn_number(column) or 0),
        promptfoo=promptfoo,
        sandbox=[column for column in free if column in _INSPECT_SANDBOX and {"input", "target"} <= set(columns)],
        variables=[column for column in columns if column not in taken],
        templated=False,
    )
    needs_no_prompt = promptfoo or keep or "vars" in fields or "prompt" in mapping or found.variables == [output]
    found.templated = not found.has_input and bool(needs_no_prompt)
    return found


def recall_mapping(saved: SavedColumns, columns: Sequence[str], keep: Collection[str | None]) -> dict[str, str]:
    """The last import's column choices that fit this file. A new column named like a field overrides its choice."""
    if is_export(columns) and not is_export(saved.header):
        return {}
    renamed = {field_named(column) for column in columns if column not in saved.header}
    present = {plain_name(column) for column in columns if column not in keep}
    return {
        field: column
        for field, column in saved.mapping.items()
        if field not in renamed and (not column or plain_name(column) in present)
    }


def _drop_out_of_context(candidates: dict[str, list[str]], present: set[str]) -> None:
    """Some column names mean a field only when certain other fields are present. Otherwise they are variables."""
    if "goal" not in present:
        for field in SIMULATION:
            candidates.pop(field, None)
    if present.isdisjoint(INPUTS):
        for field in ("topic", "category", "context"):
            candidates.pop(field, None)
    if "prompt" not in present:
        candidates.pop("choices", None)
    if "turns" in present:  # MT-Bench's `reference` has an answer for each turn, not several answers to the last
        candidates["expected"] = [c for c in candidates.get("expected", []) if plain_name(c) != "reference"]


def _column(columns: Sequence[str], field: str, wanted: str) -> str:
    if field not in FIELDS:
        raise BadInput(f"A test has no field {field!r}. The fields are {', '.join(FIELDS)}.")
    if not wanted or wanted in columns:
        return wanted
    alike = [column for column in columns if plain_name(column) == plain_name(wanted)]
    if len(alike) != 1:
        raise BadInput(f"There is no column {wanted!r} for `{field}`. The columns are {listed(columns)}.")
    return alike[0]


def listed(names: Sequence[str], last: str = "") -> str:
    shown = [repr(shorten(name, 60)) for name in names[:SHOWN_COLUMNS]]
    if len(names) > SHOWN_COLUMNS:
        return f"{', '.join(shown)} and {len(names) - SHOWN_COLUMNS} more"
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if last and len(shown) > 1 else ", ".join(shown)
