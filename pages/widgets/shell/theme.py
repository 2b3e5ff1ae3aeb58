"""The colours of the theme."""

import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

import streamlit as st

from pages.widgets.shell.routes import FOLDER

_VARIABLES = {
    **{name: f"{name}TextColor" for name in ("green", "red", "orange", "gray")},
    **{name: f"{name}Color" for name in ("blue", "violet", "primary", "link", "border", "background")},
    "card": "secondaryBackgroundColor",
    "code": "codeBackgroundColor",
}


@dataclass(frozen=True)
class Palette:
    """Each colour is "#rrggbb"."""

    dark: bool
    better: str
    worse: str
    neutral: str
    warning: str
    accent: str
    text: str
    muted: str
    background: str
    card: str
    border: str
    series: list[str]


def theme_name() -> str:
    return st.context.theme.type or "light"


def palette() -> Palette:
    return palette_of(theme_name())


def css_variables() -> str:
    """Each holds its colour in both themes, so markup follows a change of theme by itself."""
    light, dark = _theme("light"), _theme("dark")
    variables = [f"--{name}: light-dark({light[option]}, {dark[option]})" for name, option in _VARIABLES.items()]
    return "; ".join([*variables, "--shade: #94a3b82e", f"color-scheme: {theme_name()}"])


@cache
def _theme(mode: str) -> dict[str, Any]:
    return dict(tomllib.loads((FOLDER.parent / ".streamlit" / "config.toml").read_text())["theme"][mode])


@cache
def palette_of(mode: str) -> Palette:
    theme = _theme(mode)
    return Palette(
        dark=mode == "dark",
        better=theme["greenColor"],
        worse=theme["redColor"],
        neutral=theme["grayColor"],
        warning=theme["orangeColor"],
        accent=theme["primaryColor"],
        text=theme["textColor"],
        muted=theme["grayTextColor"],
        background=theme["backgroundColor"],
        card=theme["secondaryBackgroundColor"],
        border=theme["borderColor"],
        series=theme["chartCategoricalColors"],
    )
