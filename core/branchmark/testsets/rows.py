"""A test as a record, and a record as a test."""

import re
from typing import Any

from branchmark.errors import BadInput
from branchmark.model.chat import Message, ToolCallMessage
from branchmark.model.test import Simulation, Test
from branchmark.testsets import calls, cells
from branchmark.testsets.checks import from_promptfoo, metadata_list, read_check, settle_promptfoo
from branchmark.testsets.columns import SIMULATION, ColumnMap, field_hint, map_columns, plain_name
from branchmark.testsets.limits import MAX_TURNS
from branchmark.testsets.options import add_options
from branchmark.testsets.repeats import checked_repeats
from branchmark.testsets.table import BadRow, Record
from branchmark.testsets.traced import assistants_message, with_roles

TEMPLATED = "variables"  # the `test_type` of a test that has variables in place of a prompt
_TYPES = ("singleturn", "multiturn", TEMPLATED)
_STRUCTURED = {
    "context",
    "sources",
    "other_expected",
    "history",
    "per_repeat",
    "tool_results",
    "checks",
    "vars",
    "metadata",
}
_SHAPES = {  # how a field's value starts even where it is misspelled, and what it must be
    "history": (r"[\[{].*?\brole\b", 'a list of messages such as [{"role": "user", "content": "Hello"}]'),
    "checks": (r"\[?\s*\{(?!\s*})", 'a list of checks such as [{"kind": "valid_json"}]'),
    "tool_results": (r"\{", 'an object such as {"get_order": {"item": "lamp"}}'),
    "vars": (r"\{", 'an object such as {"tone": "dry"}'),
}
_OPTIONS = r"""\[\s*["'\d-]|\{\s*["']"""  # not the objects in a logged reply's `choices`


def test_record(test: Test) -> dict[str, Any]:
    """The form that exports have. The first six keys are always there."""
    record: dict[str, Any] = {
        "id": test.id,
        "prompt": test.prompt,
        "expected": list(test.expected) if len(test.expected) > 1 else test.expected[0] if test.expected else None,
        "behavior": test.behavior,
        "holdout": test.holdout,
        "vars": test.vars,
    }
    if test.category:
        record["category"] = test.category
    if not (test.prompt or test.turns or test.simulation or test.starts_midway):
        record["test_type"] = TEMPLATED
    if test.history:
        record["history"] = list(map(calls.message_record, test.history))
    if test.turns:
        record["turns"] = list(test.turns)
    if test.simulation:
        record |= test.simulation.model_dump()
    if test.context:
        record["context"] = list(test.context)
    if test.sources:
        record["sources"] = list(test.sources)
    if test.expected_calls is not None:
        record["expected_calls"] = [call.model_dump(exclude_defaults=True) for call in test.expected_calls]
    if test.tool_results:
        record["tool_results"] = test.tool_results
    if test.per_repeat:
        record["per_repeat"] = list(test.per_repeat)
    if test.checks:
        record["checks"] = [check.model_dump(mode="json", exclude_defaults=True) for check in test.checks]
    if test.metadata:
        record["metadata"] = test.metadata
    return record


def test_from_record(record: Record) -> Test:
    """One test, from the form that exports have or from any columns that an import knows."""
    columns = map_columns(list(record), {})
    if questions := columns.questions():
        raise BadInput(questions[0])
    try:
        return RecordReader(columns, flat=False).read(record)[0]
    except BadRow as problem:
        raise BadInput(f"The test cannot be saved: {problem}.") from None


class RecordReader:
    def __init__(self, columns: ColumnMap, *, flat: bool) -> None:
        self._columns = columns
        self._flat = flat
        self._from_promptfoo = from_promptfoo(columns)
        self._field_of = {column: field for field, column in columns.fields.items()}
        self._field_of |= dict.fromkeys(columns.turns, "turn") | dict.fromkeys(columns.promptfoo, "promptfoo")
        self._field_of |= dict.fromkeys(columns.sandbox, "sandbox")
        # The other fields of a column that fills several.
        self._also = [(field, column) for field, column in columns.fields.items() if self._field_of[column] != field]

    def read(self, record: Record) -> tuple[Test, bool]:
        """The test, and whether the record says if it is held out."""
        test = Test()
        extra: dict[str, Any] = {}  # what is settled only once the whole record is read
        field_of = self._field_of
        try:
            for column, value in record.items():
                if type(value) is not str:
                    value = cells.plain(value)
                field = field_of.get(column)
                if field is None:
                    test.vars[column] = value
                elif value is None or (type(value) is str and not value.strip()):
                    continue
                elif field == "prompt" and type(value) is str and (column == "prompt" or value[0] != "["):
                    test.prompt = value
                elif field == "expected" and type(value) is str:
                    test.expected = (value, *test.expected)
                elif not self._fill(test, extra, field, column, value):
                    test.vars[column] = value
            for field, column in self._also:
                if cells.texts(value := cells.plain(record.get(column))):
                    self._fill(test, extra, field, column, value)
            if self._columns.transcript and not test.prompt:
                column = self._columns.transcript
                test.prompt = calls.first_question(test.vars.get(column))
            if "choices" in extra and test.prompt:
                column, given = extra["choices"]
                add_options(test, given)
        except BadRow as problem:
            raise _in_column(column, problem) from None
        if self._from_promptfoo:
            settle_promptfoo(record, test)
        for column, given in extra.get("checks", ()):
            try:
                test.checks += (read_check(given, lambda: {**record, **test.vars}),)
            except BadRow as problem:
                raise _in_column(column, problem) from None
        if extra or test.history or not test.prompt:
            self._settle(test, extra)
        return test, "holdout" in extra

    def _fill(self, test: Test, extra: dict[str, Any], field: str, column: str, value: Any) -> bool:
        """False where the column has a field's name but holds something else, and so is a variable."""
        may_be_spelled = field in ("turns", "choices") or (self._flat and field in _STRUCTURED)
        given = cells.spelled_out(value) if may_be_spelled else value
        match field:
            case "id" | "behavior" | "category":
                setattr(test, field, cells.label(value))
            case "prompt":
                _fill_prompt(test, extra, column, value)
            case "expected" if message := assistants_message(value):
                _expect_message(test, calls.chat_messages([message])[0])
            case "expected":
                test.expected = cells.texts(value) + test.expected
            case "other_expected":
                test.expected += cells.texts(given)
            case "choices":
                if _resembles(given, _OPTIONS):
                    extra["choices"] = column, given
                return False  # prompt templates read it too
            case "sandbox":
                raise BadRow(f"sets up a sandbox in Inspect, and Branchmark has none. Remove it, or {_keep(column)}")
            case "holdout":
                test.holdout = extra["holdout"] = cells.flag(value)
            case "context":
                passages = isinstance(given, list) and all(isinstance(passage, str) for passage in given)
                test.context = cells.texts(given if passages else value)
            case "sources":
                test.sources = cells.texts(re.split(r"\s*[;\n]\s*", given.strip()) if isinstance(given, str) else given)
            case "expected_calls" if not calls.is_count(value):
                test.expected_calls = calls.expected_calls(value)
            case "tool_results" if isinstance(given, dict):
                test.tool_results = calls.tool_results(given)
            case "per_repeat" if isinstance(given, list) and all(isinstance(values, dict) for values in given):
                test.per_repeat = checked_repeats(given)
            case "turns":
                test.turns = _turns(given)
            case "turn":
                extra.setdefault("turns", {})[column] = cells.scalar(value)
            case "min_turns" | "max_turns":
                extra[field] = cells.whole_number(value)
            case "goal" | "instructions" | "restrictions" | "scenario":
                extra[field] = "\n".join(cells.texts(value))
            case "topic":
                test.metadata["topic"] = value
            case "promptfoo":
                _fill_promptfoo(test, extra, column, value)
            case "test_type" if (kind := plain_name(cells.text(value))) in _TYPES:
                extra["type"] = kind
            case "history" if cells.is_chat(given):
                test.history = calls.chat_messages(given) + test.history
            case "checks" if isinstance(given, list) and all(isinstance(check, dict) for check in given):
                extra.setdefault("checks", []).extend((column, check) for check in given)
            case "vars" if isinstance(given, dict):
                test.vars |= given
            case "metadata" if isinstance(given, dict):
                test.metadata |= given
            case "history" | "checks" | "vars" | "tool_results" if _resembles(given, _SHAPES[field][0]):
                raise BadRow(f"must be {_SHAPES[field][1]}, but is {cells.shown(value)}. Mend it, or {_keep(column)}")
            case _:
                return False
        return True

    def _settle(self, test: Test, extra: dict[str, Any]) -> None:
        if "turns" in extra:
            test.turns = tuple(extra["turns"][column] for column in self._columns.turns if column in extra["turns"])
        if "last_answer" in extra:
            _expect(test, extra["last_answer"])
        calls.require_results(test.history)
        brief = {field: extra[field] for field in SIMULATION if field in extra}
        kind = extra.get("type")
        if brief.get("goal") and kind != "singleturn":
            test.simulation = _simulation(brief)
        else:
            test.vars |= brief
        if kind == "multiturn" and test.prompt:
            if not (test.turns or test.simulation):
                raise BadRow("it is Multi-Turn, but has neither `turns` nor a `goal`")
            test.vars["prompt_text"], test.prompt = test.prompt, ""
        inputs = [
            name for name, has in (("prompt", test.prompt), ("turns", test.turns), ("goal", test.simulation)) if has
        ]
        if len(inputs) > 1:
            raise BadRow(
                f"it has both `{inputs[0]}` and `{inputs[1]}`. "
                f"Empty one, or give `{inputs[1]}` no column (--map {inputs[1]}=)"
            )
        if not (inputs or test.starts_midway) and not (test.vars and (kind == TEMPLATED or self._columns.templated)):
            conversations = "turns" in self._columns.fields or "goal" in self._columns.fields or self._columns.turns
            raise BadRow("it has no prompt, turns or goal" if conversations else "the prompt is empty")
        if test.history and test.type == "multi_turn":
            raise BadRow("a Multi-Turn test cannot have a `history`")
        if len(test.turns) > MAX_TURNS:
            raise BadRow(f"it has {len(test.turns):,} turns. The limit is {MAX_TURNS}")


def _in_column(column: str, problem: BadRow) -> BadRow:
    return BadRow(f"{cells.shown(column)} {problem}")


def _resembles(given: Any, pattern: str) -> bool:
    """Whether it is meant as a field's list or object. As a variable it would leave the test without a word."""
    return re.match(pattern, cells.text(given).lstrip(), re.DOTALL) is not None


def _fill_prompt(test: Test, extra: dict[str, Any], column: str, value: Any) -> None:
    given = with_roles(cells.spelled_out(value))
    if isinstance(value, dict) and value:
        raise BadRow(
            f"must be text, but is {cells.shown(value)}. Choose a field of it{field_hint('prompt', column, value)}"
        )
    if not cells.is_chat(given):
        test.prompt = cells.scalar(value)
        return
    chat = list(calls.chat_messages(given))
    if len(chat) > 1 and chat[-1].role == "assistant":  # a fine-tuning example
        extra["last_answer"] = chat.pop()
    if chat and chat[-1].role == "user" and chat[-1].content.strip():
        test.prompt = chat.pop().content
    elif not chat or chat[-1].role != "tool":
        raise BadRow("must end with a message from the user, or with a tool's result")
    test.history += tuple(chat)


def _expect(test: Test, last: Message) -> None:
    if isinstance(last, ToolCallMessage):
        if test.expected_calls is not None:
            raise BadRow("the messages end with the assistant's tool calls, and there are expected calls too")
        test.expected_calls = calls.expected_calls(calls.message_record(last)["tool_calls"])
    elif test.expected:
        raise BadRow("the messages end with the assistant's, and there is an expected answer too")
    else:
        test.expected = cells.texts(last.content)


def _expect_message(test: Test, message: Message) -> None:
    if isinstance(message, ToolCallMessage):
        _expect(test, message)
    else:
        test.expected = cells.texts(message.content) + test.expected


def _turns(given: Any) -> tuple[str, ...]:
    if cells.is_chat(given):
        chat = cells.messages(given)
        if any(message.role != "user" for message in chat):
            raise BadRow("must hold only the user's messages: the endpoint gives the answers")
        given = [message.content for message in chat]
    if not isinstance(given, list):
        raise BadRow(f'must be a list such as ["Hello", "And then?"], but is {cells.shown(given)}')
    if any(turn is None or not cells.scalar(turn).strip() for turn in given):
        raise BadRow("has an empty turn")
    return tuple(map(cells.scalar, given))


def _simulation(brief: dict[str, Any]) -> Simulation:
    simulation = Simulation(**brief)
    if "max_turns" not in brief and simulation.min_turns > simulation.max_turns:
        simulation = Simulation(**brief, max_turns=simulation.min_turns)
    if not 1 <= simulation.min_turns <= simulation.max_turns <= MAX_TURNS:
        raise BadRow(f"`min_turns` and `max_turns` must be between 1 and {MAX_TURNS}, the smaller first")
    return simulation


def _fill_promptfoo(test: Test, extra: dict[str, Any], column: str, value: Any) -> None:
    name, _, key = column.partition(":")
    name, key = name.strip().casefold(), key.strip()
    if name.startswith("__expected"):
        extra.setdefault("checks", []).append((column, cells.text(value)))
    elif name == "__metadata" and key.endswith("[]"):
        test.metadata[key[:-2]] = metadata_list(cells.text(value))
    elif name in ("__metadata", "__description", "__metric"):
        test.metadata[key or name[2:]] = value
    elif name == "__provideroutput":
        raise BadRow(
            "holds outputs to score in place of a call. Rename it `output`, and score that (--output-column output)"
        )
    else:
        raise BadRow("changes how promptfoo sends or scores a test, which Branchmark would not do. Remove the column")


def _keep(column: str) -> str:
    return f"rename it to keep it as a variable (--keep {column})"
