"""The form of a metric, made from its kind's fields."""

import json
from typing import Any

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.endpoints import list_endpoints
from branchmark.metrics.base import Metric
from branchmark.metrics.describe import Setting, settings_of
from branchmark.metrics.installed import installed_metrics
from pages.widgets.elements.select import as_options, select
from pages.widgets.shell.links import link


def kind_fields(actor: Actor, kind: type[Metric], config: dict[str, Any], key: str) -> dict[str, object]:
    """What the user has entered, starting from `config`. Empty fields are left out."""
    settings = sorted(settings_of(kind), key=lambda setting: not setting.required)
    entered = {}
    body, switches, row = st.container(), st.container(horizontal=True), None
    folded = st.expander("Advanced") if any(setting.advanced for setting in settings) else body
    for setting in settings:
        if setting.advanced or setting.shape == "boolean":
            place = folded if setting.advanced else switches
        elif setting.shape in ("integer", "number", "choice") or setting.name in ("endpoint", "model"):
            place = row = row or body.container(horizontal=True)
        else:
            place, row = body, None
        with place:
            value = _field(actor, setting, config.get(setting.name, setting.default), f"{key}.{setting.name}")
        if value not in (None, "") and (value != [] or not setting.required):
            entered[setting.name] = value
        if setting.name == "model":
            row = None
    return entered


def judge_endpoint(actor: Actor, current: str | None, key: str) -> str | None:
    names = [endpoint.name for endpoint in list_endpoints(actor)]
    if not names:
        link("endpoints", "A judge needs an endpoint. Add one first.", symbol="arrow_forward")
    start = current if current in names else names[0] if len(names) == 1 else None
    return select(
        "Judge endpoint", as_options(names), start, key=key, placeholder="Choose an endpoint", disabled=not names
    )


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _field(actor: Actor, setting: Setting, value: Any, key: str) -> Any:
    label = setting.label
    common: dict[str, Any] = {"key": key, "help": setting.about}
    if setting.name == "endpoint":
        return judge_endpoint(actor, value, key)
    if setting.name == "entry_point":
        names = sorted({*installed_metrics(), *filter(None, [value])})
        hint = "Choose a function" if names else "No installed package offers one"
        return st.selectbox(label, names, names.index(value) if value else None, placeholder=hint, **common)
    match setting.shape:
        case "boolean":
            return st.checkbox(label, value, **common)
        case "integer" | "number":
            return _number(setting, value, common)
        case "choice":
            return st.selectbox(label, setting.options, setting.options.index(value), format_func=_words, **common)
        case "choices":
            return st.multiselect(label, setting.options, value, format_func=_words, **common)
        case "list":
            shown = "\n".join(value or [])
            typed = st.text_area(label, shown, placeholder="One on each line", **common)
            return value if typed == shown else lines(typed)  # an untouched list keeps its spaces and line breaks
        case "JSON":
            shown = json.dumps(value, indent=2, ensure_ascii=False) if value else ""
            typed = st.text_area(label, shown, height=200 if setting.required else 100, placeholder="{ … }", **common)
            return typed.strip() or (None if setting.required else {})
        case "paragraphs":
            return st.text_area(label, value or "", height=220, **common).strip()
        case "text":
            hint = "Optional, such as $.intent" if setting.name == "field" else "Optional" * setting.optional
            return st.text_input(label, value or "", placeholder=hint, **common)


def _number(setting: Setting, value: float | None, common: dict[str, Any]) -> Any:
    if setting.shape == "integer":
        common |= {"step": 1}
    else:
        value = None if value is None else float(value)
        common |= {"step": 0.05 if value is None or value < 1 else 1.0, "format": "%g"}
    if not setting.optional:
        return st.number_input(setting.label, value=value, **common)
    # Only a box that starts as None can be emptied again, so the starting value goes in through the session.
    st.session_state.setdefault(common["key"], value)
    return st.number_input(setting.label, value=None, placeholder="Optional", **common)


def _words(option: str) -> str:
    return option.replace("_", " ").capitalize()
