"""Choices that live in the URL: searches, and tabs, switches and menus, which are links."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal
from urllib.parse import quote

import htpy as h
import streamlit as st
from markupsafe import Markup, escape

from branchmark import formats
from pages.widgets.links import here
from pages.widgets.markup import icon, tinted

SEARCH_FROM = 12  # options


def distinct(labels: Mapping[str, str]) -> dict[str, str]:
    """Labels that are the same get their id."""
    times = Counter(labels.values())
    return {option: f"{text} · {option}" if times[text] > 1 else text for option, text in labels.items()}


def as_options(names: Iterable[str]) -> dict[str, str]:
    """Each is its own label."""
    return {name: name for name in names}


def run_label(name: str, score: float | None, kind: str) -> str:
    return name if score is None else f"{name} · {formats.score(score, kind)}"


def asked(name: str, options: Collection[str]) -> str | None:
    """The query parameter, if it is one of the options."""
    return value if (value := st.query_params.get(name)) in options else None


def search_box(label: str, name: str, placeholder: str = "", *, width: int | Literal["stretch"] = "stretch") -> str:
    look: dict[str, Any] = {"placeholder": placeholder or label, "label_visibility": "collapsed", "width": width}
    return str(st.text_input(label, type="search", key=name, bind="query-params", **look))


def url_tabs(*names: str, resets: Sequence[str] = ()) -> tuple[str, h.Element]:
    """The open tab's name, and the row of tabs. Choosing one drops the query parameters in `resets`."""
    opened, dropped = asked("tab", names) or names[0], dict.fromkeys(resets)
    tabs = [_entry(here(tab=name, **dropped), name, chosen=name == opened) for name in names]
    return opened, h.nav(".tabs", aria_label="Tabs")[tabs]


def url_switch(
    label: str, name: str, options: Mapping[str, str], current: str | None, *, optional: bool = False
) -> h.Element:
    """A few options side by side. Where it is `optional`, a second click takes the choice back."""
    entries = [
        _entry(here(**{name: None if optional and value == current else value}), text, chosen=value == current)
        for value, text in options.items()
    ]
    return h.nav(".switch", aria_label=label)[entries]


def url_toggle(label: str, name: str) -> tuple[bool, h.Element]:
    value = asked(name, ["true"])
    return bool(value), url_switch(label, name, {"true": label}, value, optional=True)


def url_menu(
    label: str,
    name: str,
    options: Mapping[str, str],
    current: str | None,
    *,
    resets: Sequence[str] = (),
    none: str = "",
    typed: bool = False,
) -> h.Element:
    """`options` has the label of each value, and `none` names the choice of none. `typed` takes unlisted values too."""
    labels, start = distinct(options), f"{here(**dict.fromkeys(resets))}&{name}="
    entries = [_entry(start + quote(value, safe=""), text, chosen=value == current) for value, text in labels.items()]
    shown = labels.get(current or "") or tinted("gray", none or label)
    return menu(shown, [*([_entry(start, none, chosen=not current)] if none else []), *entries], label, typed * start)


def url_filter(label: str, name: str, options: Sequence[str]) -> tuple[list[str], h.Node]:
    """The values that are chosen, and a menu that ticks several. A link's value counts even if it is not on offer."""
    chosen = [value for value in st.query_params.get_all(name) if value]

    def toggled(value: str) -> str:
        return here(**{name: [one for one in chosen if one != value] if value in chosen else [*chosen, value]})

    entries = [_entry(toggled(value), value, chosen=value in chosen) for value in dict.fromkeys([*chosen, *options])]
    clear = [_entry(here(**{name: None}), "Any", chosen=not chosen)]
    shown = (tinted("gray", f"{label}: "), ", ".join(chosen)) if chosen else tinted("gray", label)
    return chosen, bool(entries) and menu(shown, clear + entries, label)


def menu(title: h.Node, entries: Sequence[h.Node], label: str, typed: str = "") -> h.Element:
    """A list that drops down. Enter on a search that names no single entry opens `typed`, with the text added."""
    searched = bool(typed) or len(entries) >= SEARCH_FROM
    search = searched and h.input(type="search", placeholder="Search", aria_label="Search", data_typed=typed)
    return h.details(".dropdown", aria_label=label)[
        h.summary[h.span[title], icon("expand_more")], h.div(".menu")[search, entries]
    ]


def labelled(label: str, control: h.Node) -> h.Element:
    return h.div(".field")[h.span[label], control]


def _entry(address: str, text: str, *, chosen: bool) -> Markup:
    """Written out, as a menu has up to hundreds and an element takes five times as long."""
    current = ' aria-current="true"' if chosen else ""
    return Markup(f'<a href="{escape(address)}"{current}>{escape(text)}</a>')
