"""What the exports of Langfuse and LangSmith hold beside nested fields: messages, and items that were archived."""

from dataclasses import replace
from typing import Any

from branchmark.formats import count
from branchmark.testsets import cells
from branchmark.testsets.columns import plain_name
from branchmark.testsets.table import BadRow, Record, Rows, Table

_LANGCHAIN_ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}


def with_roles(given: Any) -> Any:
    """A list of LangChain's messages in the usual form. Any other value comes back as it is."""
    return list(map(_with_role, given)) if isinstance(given, list) else given


def _with_role(given: Any) -> Any:
    """LangChain names the role `type`, and LangSmith's chat datasets keep the rest under `data`."""
    if not isinstance(given, dict) or "role" in given or not (role := _LANGCHAIN_ROLES.get(str(given.get("type")))):
        return given
    message = given.get("data", given)
    if not (isinstance(message, dict) and "content" in message):
        return given
    more = message.get("additional_kwargs")
    filled = {key: value for key, value in message.items() if value != [] and key != "type"}
    return (more if isinstance(more, dict) else {}) | filled | {"role": role}


def assistants_message(value: Any) -> dict[str, Any] | None:
    """The message, where an expected answer is a whole one. That is so for a test that was made from a trace."""
    if isinstance(value, str) and not (value.startswith("{") and ("assistant" in value or "ai" in value)):
        return None
    message = _with_role(cells.spelled_out(value))
    is_one = isinstance(message, dict) and message.get("role") == "assistant"
    return message if is_one and not message.keys().isdisjoint(("content", "tool_calls")) else None


def without_archived(table: Table) -> Table:
    """Langfuse exports the items that it no longer runs, too."""
    if not {"status", "datasetid", "input", "sourcetraceid"} <= set(map(plain_name, table.columns)):
        return table

    def is_archived(record: Record | BadRow) -> bool:
        return not isinstance(record, BadRow) and record.get("status") == "ARCHIVED"

    def rows() -> Rows:
        return ((number, record) for number, record in table.rows() if not is_archived(record))

    if not (archived := sum(is_archived(record) for _, record in table.rows())):
        return table
    return replace(table, rows=rows, notes=[*table.notes, f"Left out: {count(archived, 'item')} archived in Langfuse."])
