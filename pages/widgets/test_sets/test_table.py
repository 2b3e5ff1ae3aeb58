"""Tests as a table, one test in full, and a test set in a line."""

from collections.abc import Iterator, Sequence

import htpy as h

from branchmark.actions.testsets import TestSetInfo
from branchmark.formats import NOTHING, count, shorten
from branchmark.metrics.describe import describe
from branchmark.model.test import TYPE_NAMES, Test
from branchmark.testsets.calls import calls_text, message_text
from branchmark.testsets.cells import text
from pages.widgets.elements.markup import badge, note, row
from pages.widgets.elements.table import Row, table
from pages.widgets.elements.text import titled
from pages.widgets.shell.links import here

CELL = 200  # characters
VARIABLE_COLUMNS = 4
SHOWN_REPEATS = 5
SHOWN_PARTS = 30  # of one test's variables, passages or messages


def facts(info: TestSetInfo) -> h.Element:
    version, kind = info.version, info.test_set.type
    parts = [count(version.tests, "test"), f"version {version.number}"]
    if version.held_out:
        parts.insert(1, f"{version.held_out:,} held out")
    return h.span[badge(TYPE_NAMES[kind], "blue" if kind == "single_turn" else "violet"), " ", " · ".join(parts)]


def test_table(tests: Sequence[Test], *, opens: bool = False) -> h.Element:
    """With `opens`, each test has a checkbox, and a link to its drawer."""
    variables = list(dict.fromkeys(name for test in tests for name in test.vars))[:VARIABLE_COLUMNS]
    rows: list[Row] = []
    for test in tests:
        texts = {
            "User": _user(test),
            "Expected": " | ".join(test.expected),
            "Checks": "; ".join(map(describe, test.checks)),
            "Behavior": test.behavior or "",
            "Category": test.category or "",
            **{f"{{{{ {name} }}}}": _cell(test.vars.get(name)) for name in variables},
        }
        said = shorten(" › ".join(test.turns) or test.text, CELL) or NOTHING
        lead = h.a(href=here(test=test.id))[said] if opens else said
        title = "Conversation" if test.turns or test.simulation else "Prompt"
        rows.append({title: lead} | {name: shorten(cell, CELL) for name, cell in texts.items()})
    wide = ("Prompt", "Conversation", "Expected", "Checks", *(f"{{{{ {name} }}}}" for name in variables))
    return table(rows, "Tests", wide=wide, ticks=[test.id for test in tests] if opens else ())


def test_view(test: Test) -> h.Element:
    labels = [badge(label) for label in (test.behavior, test.category) if label]
    marks = row(labels, test.holdout and badge("Held out", "orange"), note(f"id {test.id}"))
    brief = test.simulation
    turns = brief and note(f"A model plays the user, for {brief.min_turns} to {brief.max_turns} turns.")
    return h.div(".stack.roomy")[marks, turns, [titled(label, text) for label, text in _parts(test) if text]]


def _parts(test: Test) -> Iterator[tuple[str, str]]:
    for message in test.history[:SHOWN_PARTS]:
        yield f"Earlier message: {message.role}", message_text(message)
    yield "Prompt", test.prompt
    for number, turn in enumerate(test.turns, 1):
        yield f"Turn {number}", turn
    for name in ("goal", "instructions", "restrictions", "scenario") if test.simulation else ():
        yield name.capitalize(), getattr(test.simulation, name)
    for index, answer in enumerate(test.expected[:SHOWN_PARTS]):
        yield "Also right" if index else "Expected answer", answer
    yield "Expected calls", calls_text(test.expected_calls)
    yield "Tool results", _cell(test.tool_results or None)
    yield "Own checks", "\n".join(map(describe, test.checks))
    for passage in test.context[:SHOWN_PARTS]:
        yield "Context", passage
    yield "Expected sources", "\n".join(test.sources)
    repeats = [(f"Repeat {number}", values) for number, values in enumerate(test.per_repeat[:SHOWN_REPEATS], 1)]
    for kind, values in (("Variable", test.vars), *repeats, ("Metadata", test.metadata)):
        for name in list(values)[:SHOWN_PARTS]:
            yield f"{kind}: {name}", _cell(values[name])


def _cell(value: object) -> str:
    return "" if value is None else text(value)


def _user(test: Test) -> str:
    if test.simulation:
        return f"Simulated, up to {count(test.simulation.max_turns, 'turn')}"
    return f"Scripted, {count(len(test.turns), 'turn')}" if test.turns else ""
