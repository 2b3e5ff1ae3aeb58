"""Replies that a file holds already: outputs or whole transcripts, with what else was logged beside them."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from branchmark.endpoints.failures import CallError
from branchmark.endpoints.replies import as_text, as_tool_call
from branchmark.errors import BadInput
from branchmark.metrics.base import CONTEXT, SOURCES, Metric, MetricError
from branchmark.metrics.call_matching import needs_for_steps
from branchmark.metrics.kinds.recorded import Recorded
from branchmark.metrics.scoring import Scorer
from branchmark.model.chat import MAX_AMOUNT, Message, Reply, ToolCall
from branchmark.model.spec import LoggedField, RunSpec, Snapshot
from branchmark.model.test import Test
from branchmark.testsets import cells
from branchmark.testsets.calls import CALLS_SHAPE, is_tool_name, listed_calls, logged_messages
from branchmark.testsets.columns import is_inside, listed, plain_name
from branchmark.testsets.table import BadRow

USUAL_COLUMNS: dict[LoggedField, tuple[str, ...]] = {
    "tool_calls": ("tool_calls", "tools_called"),
    "context": ("retrieved_context", "retrieved_contexts", "retrieval_context"),
    "latency": ("latency", "latency_s", "latency_seconds", "latency_ms"),
    "first_token": ("first_token", "first_token_ms"),
    "cost": ("cost", "cost_usd"),
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
}
# By the name of a metric's need, the field that meets it.
_FIELD_FOR: dict[str, LoggedField] = {
    "tool_calls": "tool_calls",
    "latency": "latency",
    "first_token": "first_token",
    "cost": "cost",
    "tokens": "output_tokens",
}
Reader = tuple[str, Callable[[Any], object]]  # a column, and what reads one of its cells
_IN_MILLISECONDS = re.compile(r"(?:\b|_)(?i:ms|millis|milliseconds)\W*$|[a-z]Ms$")


def logged_columns(spec: RunSpec, variables: Collection[str]) -> dict[LoggedField, str]:
    """The column of each field: the one that the spec names, or else one with a usual name."""
    if spec.output_column and spec.transcript_column:
        raise BadInput("Give an output column or a transcript column, not both.")
    column = spec.column
    for named in (column, *spec.logged.values()):
        if named and named not in variables:
            raise BadInput(_no_column(named, variables))
    usual = usual_columns([name for name in variables if name != column], transcript=bool(spec.transcript_column))
    return {field: name for field, name in (usual | spec.logged).items() if name}


def usual_columns(columns: Collection[str], *, transcript: bool) -> dict[LoggedField, str]:
    spare = {plain_name(name): name for name in columns}
    return {
        field: found
        for field, names in USUAL_COLUMNS.items()
        if (found := next(filter(None, (spare.get(plain_name(name)) for name in names)), None))
        and not (transcript and field == "tool_calls")
    }


def logged_reply(snapshot: Snapshot, test: Test, repeat: int) -> Reply:
    column = snapshot.output_column or ""
    if repeat >= (logged := len(test.per_repeat) or 1):
        raise CallError(f"The file has only {logged} of this test's {snapshot.repeats} repeats.")
    values = test.in_repeat(repeat).vars
    cell = values.get(column)
    told: dict[str, Any] = {}
    if snapshot.transcript and not _is_blank(cell):
        cell = cells.spelled_out(cell)
        told = cell["reply"] if isinstance(cell, dict) and isinstance(cell.get("reply"), dict) else {}
        reply = _from_transcript(cell, test, told)
    else:
        reply = Reply("" if _is_blank(cell) else cells.text(cell))
    for field, name in snapshot.logged.items():
        # Preflight has refused such a cell if a metric reads it, or if the run named its column.
        with suppress(BadRow):
            if not _is_blank(value := values.get(name)):
                setattr(reply, field, _read(field, name, value))
    if _is_blank(cell) and not reply.tool_calls:
        raise CallError(f"This test has no value in the column {column!r}.")
    if told.get("error"):
        failure = CallError(cells.text(told["error"]))
        failure.partial = reply if reply.recorded_steps else None
        raise failure
    return reply


def _from_transcript(cell: Any, test: Test, told: dict[str, Any]) -> Reply:
    """`told` is what the cell says beside its messages, and overrules them."""
    from branchmark.endpoints.transcripts import reply_of

    try:
        messages = logged_messages(cell)
    except BadRow as problem:
        raise CallError(f"The transcript {problem}.") from None
    if not (told.get("error") or "output" in told or any(message.role == "assistant" for message in messages)):
        raise CallError("The transcript has no message from the assistant.")
    reply = reply_of(messages)
    if not any(message.role == "user" for message in messages):  # only the agent's own part was logged
        messages = [*test.history, *([Message("user", test.prompt)] if test.prompt else []), *messages]
    reply.transcript = messages
    if told:
        _overrule(reply, told)
    return reply


def _overrule(reply: Reply, told: dict[str, Any]) -> None:
    from branchmark.endpoints.steps import add_calls, read_steps
    from branchmark.endpoints.transcripts import with_steps

    if "output" in told and (output := as_text(told["output"])) != reply.output:
        reply.output = output
        if output:
            reply.received = [*reply.said, output] if any(reply.said) else []
            reply.transcript.append(Message("assistant", output))
    if isinstance(told.get("steps"), list):
        reply.tool_calls = []
        with_steps(reply, add_calls(read_steps(told["steps"]), reply.recorded_steps))
    reply.reasoning, reply.model = as_text(told.get("reasoning")), as_text(told.get("model")) or None
    reply.cut_off = told.get("cut_off") is True


def log_check(
    snapshot: Snapshot, scorer: Scorer, variables: Collection[str], named: Collection[str]
) -> Callable[[Test], None]:
    """Refuses a test whose metrics need what the file lacks, or whose cells cannot be read.

    `named` are the fields whose column the run chose. Any other is read only as well as it can be, unless it is scored.
    """
    known: dict[str, list[Reader]] = {}  # by the metric's name, which only a test's own check may give to another

    def readers(name: str, metric: Metric) -> Iterator[Reader]:
        needs = {need.name for need in metric.needs}
        fields = [field for need, field in _FIELD_FOR.items() if need in needs]
        fields += ["context"] if SOURCES in metric.needs and CONTEXT in metric.needs else []
        if needs.intersection(needs_for_steps(variables)) and not snapshot.transcript:
            raise BadInput(
                f"Metric {name!r} needs steps, and an output has none. Score transcripts (--transcript-column)."
            )
        for field in fields:
            if field in snapshot.logged:
                yield _reader(field, snapshot.logged[field])
            elif not (field == "tool_calls" and snapshot.transcript):
                raise BadInput(_lacks(name, field))
        if isinstance(metric, Recorded):
            if metric.column not in variables:
                raise BadInput(f"Metric {name!r}: {_no_column(metric.column, variables)}")
            yield metric.column, metric.read

    always = [_reader(field, column) for field, column in snapshot.logged.items() if field in named]
    if snapshot.transcript and not snapshot.rescored:
        always.append((snapshot.output_column or "", logged_messages))

    def check(test: Test) -> None:
        needed = list(always)
        for name, metric in scorer.metrics_for(test):
            if test.checks or name not in known:
                known[name] = list(readers(name, metric))
            needed += known[name]
            if getattr(metric, "use_context", False) and not (test.context or "context" in snapshot.logged):
                raise BadInput(_lacks(name, "context"))
        for repeat in range(len(test.per_repeat) or 1) if needed else ():
            values = test.in_repeat(repeat).vars
            for column, read in needed:
                try:
                    if not _is_blank(cell := values.get(column)):
                        read(cell)
                except (BadRow, MetricError) as problem:
                    where = f"Test {test.id}" + (f", repeat {repeat + 1}" if test.per_repeat else "")
                    joint = " " if isinstance(problem, BadRow) else ": "
                    raise BadInput(f"{where}: {column!r}{joint}{str(problem).rstrip('.')}.") from None

    return check


def _reader(field: LoggedField, column: str) -> Reader:
    return column, partial(_read, field, column)


def _read(field: LoggedField, column: str, cell: Any) -> Any:
    if field == "tool_calls":
        return _tool_calls(cell)
    if field == "context":
        return list(cells.texts(cells.spelled_out(cell)))
    text = cells.text(cell).strip()
    if field in ("input_tokens", "output_tokens"):
        return cells.whole_number(re.sub(r"[,.' ](?=\d{3}\b)", "", text))
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise BadRow(f"is {text}, whose comma may mark thousands or decimals. Write it with a point, or without")
    with suppress(ValueError):
        amount = float(text.removeprefix("$").replace(",", "" if "." in text.rpartition(",")[2] else "."))
        if 0 <= amount < MAX_AMOUNT:
            return amount / 1000 if field != "cost" and _IN_MILLISECONDS.search(column) else amount
    raise BadRow(f"must be a number without a unit, but is {cells.shown(cell)}")


def _tool_calls(cell: Any) -> list[ToolCall]:
    given = listed_calls(cell)
    calls = [as_tool_call(call) for call in given]
    if not all(
        call.name and (isinstance(one, dict) or is_tool_name(one)) for call, one in zip(calls, given, strict=True)
    ):
        raise BadRow(f"must be {CALLS_SHAPE}, but is {cells.shown(cell)}")
    return calls


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _no_column(column: str, variables: Collection[str]) -> str:
    missing = f"The tests have no spare column {column!r}. Their spare columns: {listed(list(variables)) or 'none'}."
    if any(is_inside(column, name) for name in variables):
        return f"{missing} A field inside a column is kept when the file is imported (--keep {column})."
    return missing


def _lacks(metric: str, field: LoggedField) -> str:
    return (
        f"Metric {metric!r} needs {field.replace('_', ' ')}, which the file lacks. Add a column "
        f"{USUAL_COLUMNS[field][0]!r}, or say which holds that (--logged {field}=COLUMN)."
    )
