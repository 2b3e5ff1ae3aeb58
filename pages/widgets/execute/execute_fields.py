"""What the parts of the Execute form share: their starting values, their keys, and values that are typed as text."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.cli.spec_options import typed_value
from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.model.spec import RunSpec
from pages.widgets.elements.markup import show
from pages.widgets.shell.shell import page_state

Fields = dict[str, Any]  # of a run spec


class Kept(TypedDict):
    key: str
    persist_state: Literal["page"]


@dataclass(frozen=True)
class Form:
    actor: Actor
    name: str
    base: RunSpec  # what the fields start with
    problems: list[str]  # a field notes here what it cannot read, so that the rest of the form is still drawn

    def key(self, field: str) -> str:
        return f"{self.name}.{field}"

    def kept(self, field: str) -> Kept:
        """A widget's arguments, so that a drawer closed by a stray click has lost nothing."""
        return {"key": self.key(field), "persist_state": "page"}

    def forget(self) -> None:
        for state in (st.session_state, page_state()):
            for key in [str(key) for key in state if str(key).startswith(self.key(""))]:
                del state[key]


def section(title: str) -> None:
    show(h.h3(".section")[title])


def count_field(form: Form, field: str, label: str, start: int, most: int, **look: Any) -> int:
    """Streamlit's own bounds would put the last good number in place of a bad one, and the run would start on that."""
    number: int = st.number_input(label, value=start, step=1, width=150, **look, **form.kept(field))
    if not (1 <= number <= most or look.get("disabled")):
        form.problems.append(f"{label} must be from 1 to {most:,}.")
    return number


def pairs_field(form: Form, field: Literal["params", "settings"], label: str, hint: str) -> Fields:
    start: Fields = getattr(form.base, field)
    exact = field == "settings"
    before = pairs_text(start, exact=exact)
    text = st.text_area(label, before, placeholder=hint, **form.kept(field))
    try:
        return start if text == before else read_pairs(text, exact=exact)
    except BadInput as error:
        form.problems.append(f"{label}, {error}")
        return start


def pairs_text(values: Mapping[str, Any], *, exact: bool) -> str:
    return "\n".join(f"{name} = {value_text(value, exact=exact)}" for name, value in values.items())


def value_text(value: Any, *, exact: bool) -> str:
    """Text has quotes only where it would read as something else without them."""
    plain = isinstance(value, str) and value.isprintable() and value == value.strip() and value[:1] not in '[{"'
    return value if plain and typed_value(value, exact=exact) == value else json.dumps(value, ensure_ascii=False)


def read_pairs(text: str, *, exact: bool) -> Fields:
    """Lines of `name = value`, with values as on the command line."""
    values: Fields = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        name, equals, value = (part.strip() for part in line.partition("="))
        if not (name and equals and value):
            raise BadInput(f"line {number}: write {shorten(line, 40)!r} as name = value.")
        if name in values:
            raise BadInput(f"line {number}: {name!r} is given twice.")
        values[name] = typed_value(value, exact=exact)
        if values[name] == value and value[0] in '[{"':
            raise BadInput(f"line {number}: {shorten(value, 40)} is not JSON. If it is text, put it in double quotes.")
    return values
