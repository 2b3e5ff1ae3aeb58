"""Steps in a line of text, the same in pages, the terminal and agents' tools."""

import json
from typing import Any

from branchmark.endpoints.replies import as_text
from branchmark.formats import shorten
from branchmark.model.chat import Step

UNNAMED = {"model": "model", "tool": "tool", "retrieval": "retrieval", "other": "step"}


def literal(value: Any) -> str:
    """With quotes around a text, so that 7 and "7" read differently."""
    return json.dumps(value, ensure_ascii=False, default=str)


def step_name(step: Step) -> str:
    return shorten(step.name or UNNAMED[step.kind], 80)


def arguments_text(step: Step) -> str:
    if isinstance(step.input, dict):
        return ", ".join(f"{name}={literal(value)}" for name, value in sorted(step.input.items()))
    return "" if step.input is None else literal(step.input)


def call_text(step: Step, width: int = 120) -> str:
    return f"{step_name(step)}({shorten(arguments_text(step), width)})"


def step_line(step: Step, width: int = 120) -> str:
    """`width` holds for the arguments, and again for the result."""
    result = shorten(f"error: {step.error}" if step.error else as_text(step.output), width)
    if step.kind == "model":
        return f"model: {result}"
    return f"{call_text(step, width)} → {result}" if result else call_text(step, width)
