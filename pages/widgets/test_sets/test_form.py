"""Typing a new test, or changing one."""

from dataclasses import replace

import streamlit as st
from pydantic_core import from_json, to_json

from branchmark.access.actor import Actor
from branchmark.actions.behaviors import list_behaviors
from branchmark.actions.testsets import TestSetInfo, save_test
from branchmark.errors import BadInput
from branchmark.model.test import Simulation, Test
from branchmark.testsets.limits import MAX_TURNS
from branchmark.testsets.rows import test_from_record, test_record
from pages.widgets.elements.name_field import name_field
from pages.widgets.elements.text import md
from pages.widgets.shell.shell import explained, notify

VARIABLE_BOXES = 12
AS_JSON = ("expected_calls", "tool_results", "vars", "checks", "history", "metadata")


def test_form(actor: Actor, info: TestSetInfo, stored: Test | None = None) -> bool:
    """True once the test is saved."""
    was = stored or Test(vars=dict.fromkeys(info.version.variables, ""))
    test = _prompt(was) if info.test_set.type == "single_turn" else _conversation(was)
    first, *others = was.expected or ("",)
    expected = [st.text_area("Expected answer", first, placeholder="Optional", height=80)]
    left, right = st.columns(2)
    with left:
        test.behavior = _label("Behavior", [behavior.name for behavior in list_behaviors(actor)], was.behavior)
    with right:
        test.category = _label("Category", list(info.version.categories), was.category)
    boxed = [name for name, value in was.vars.items() if isinstance(value, str)][:VARIABLE_BOXES]
    variables = {name: st.text_area(f"Variable: {md(name)}", was.vars[name], height="content") for name in boxed}
    test.holdout = st.checkbox("Held out", was.holdout, help="Scored apart from the rest, and shown only on request.")
    with st.expander("More"):
        test.expected = (*expected, *_several("Another right answer", others))
        test.context = _several("Context passage", list(was.context))
        sources = st.text_area("Expected sources", "\n".join(was.sources), placeholder="One on each line")
        test.sources = was.sources if sources == "\n".join(was.sources) else tuple(sources.splitlines())
        rest = test_record(replace(was, vars={name: value for name, value in was.vars.items() if name not in boxed}))
        rest_json = st.text_area(
            "Other fields, as JSON",
            to_json({key: rest[key] for key in AS_JSON if rest.get(key) not in (None, {})}, indent=2).decode(),
            help=f"{', '.join(f'`{key}`' for key in AS_JSON)}, as an export writes them.",
        )
    if not st.button("Save test", type="primary"):
        return False
    with explained(), st.spinner("Saving"):
        more = _other_fields(rest_json)
        filled = {name: value for name, value in variables.items() if value or stored}
        test.vars = filled | more.vars
        test.checks, test.history, test.metadata = more.checks, more.history, more.metadata
        test.expected_calls, test.tool_results, test.per_repeat = more.expected_calls, more.tool_results, was.per_repeat
        if not test.text.strip() or (test.vars and not test.prompt and was.prompt):
            raise BadInput("Type the prompt." if info.test_set.type == "single_turn" else "Type a turn, or the goal.")
        if (brief := test.simulation) and not 1 <= brief.min_turns <= brief.max_turns <= MAX_TURNS:
            raise BadInput(f"The fewest and most turns must be from 1 to {MAX_TURNS}, the smaller first.")
        saved = save_test(actor, info.test_set.id, test, replaces=stored)
        notify("Saved the test among the held-out ones." if saved.holdout and not was.holdout else "Saved the test.")
        return True
    return False


def _prompt(was: Test) -> Test:
    return Test(prompt=st.text_area("Prompt", was.prompt, height=140))


def _conversation(was: Test) -> Test:
    kinds = ["Scripted", "Simulated"]
    kind = st.segmented_control("The user is", kinds, default=kinds[was.simulation is not None], required=True)
    if kind == "Scripted":
        number = st.number_input("Turns", 1, MAX_TURNS, len(was.turns) or 2, width=160)
        given = [*was.turns, *[""] * number][:number]
        turns = [st.text_area(f"Turn {index}", turn, height=80) for index, turn in enumerate(given, 1)]
        return Test(turns=tuple(turn for turn in turns if turn.strip()))
    brief = was.simulation or Simulation(goal="")
    goal = st.text_area("Goal", brief.goal, placeholder="What the user wants to achieve", height=80)
    instructions = st.text_area("Instructions", brief.instructions, placeholder="How to go about it", height=68)
    restrictions = st.text_area(
        "Restrictions", brief.restrictions, placeholder="What the endpoint must not do", height=68
    )
    scenario = st.text_area("Scenario", brief.scenario, placeholder="Who the user is", height=68)
    left, right = st.columns(2)
    simulation = Simulation(
        goal=goal,
        instructions=instructions,
        restrictions=restrictions,
        scenario=scenario,
        min_turns=left.number_input("Fewest turns", value=brief.min_turns),
        max_turns=right.number_input("Most turns", value=brief.max_turns),
    )
    return Test(simulation=simulation)


def _label(name: str, known: list[str], current: str | None) -> str | None:
    options, key = sorted(known, key=str.casefold), f"test form {name} {current}"
    return name_field(name, options, current or "", key=key, placeholder="Optional") or None


def _several(label: str, values: list[str]) -> tuple[str, ...]:
    """A box for each value, and an empty one for the next."""
    return tuple(st.text_area(label, value, key=f"{label} {i}", height=68) for i, value in enumerate([*values, ""]))


def _other_fields(typed: str) -> Test:
    try:
        given = from_json(typed.strip() or "{}")
    except ValueError as error:
        raise BadInput(f"Other fields: this is not valid JSON: {error}.") from None
    if not isinstance(given, dict) or given.keys() - AS_JSON:
        raise BadInput(f"Other fields must be an object with keys among {', '.join(AS_JSON)}.")
    return test_from_record({"prompt": "-", **given})
