"""Showing users' text as text."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import htpy as h
import streamlit as st
from rapidfuzz.distance import Indel

from branchmark.formats import NOTHING
from branchmark.model.base import now
from pages.widgets.elements.markup import icon, note

MAX_SHOWN = 100_000  # characters; a browser stalls on megabytes of wrapped text
_WORDS = re.compile(r"\w+|\s+|.", re.DOTALL)
_OPTIONS = re.compile(r" \((?:--|`branchmark )[a-z](?:[^()]|\([^()]*\))*\)")

# Markdown's own marks, which a backslash disarms.
_MARKS = re.compile(r"[\\`*\[\]<>&~$|#{]|(?<![^\W_])_|_(?![^\W_])|^[-+=:]|!$|:(?=\S)|(?<=\d)[.)](?= |$)")
# Links, emoji codes, icons and arrows are looked for after the backslashes are gone. An empty directive in the middle
# of one splits the text, and leaves no stray character in what people copy.
_SPLIT = ":red[]"
_FOUND_LATER = re.compile(r"(?<=:)(?=//|material|[\w+\\-]+:)|(?<=www)(?=\.)|(?<=\S)(?=@)", re.IGNORECASE)
_ARROWS = re.compile(r"(?<![-<>=~\\])(?:\\?[-<>=~]){2,}+(?![^\W_])")


def md(text: str) -> str:
    """One line of Markdown that reads exactly as `text`. For widgets' labels and messages; not safe in `code`."""
    escaped = _FOUND_LATER.sub(_SPLIT, _MARKS.sub(r"\\\g<0>", " ".join(text.split())))
    return _ARROWS.sub(lambda arrow: _SPLIT.join(re.findall(r"\\?.", arrow[0])), escaped)


def message(text: str) -> str:
    """Markdown for one of the core's messages. These name commands and options only in brackets, which are left out."""
    return "  \n".join(map(md, _OPTIONS.sub("", text).splitlines()))


def block(text: str) -> h.Node:
    """Long text, wrapped, with a button to copy it. It scrolls if it is tall."""
    copy = h.button(".copy", type="button", aria_label="Copy", title="Copy")[icon("content_copy")]
    return h.div(".block")[copy, h.pre[h.span[text[:MAX_SHOWN]]]], _note_if_cut(len(text))


def titled(title: str, text: str) -> h.Element:
    return h.div(".stack")[h.h4[title], block(text) if text.strip() else note("Empty")]


def word_diff(before: str, after: str) -> h.Node:
    """One text, with what was removed struck out in red and what was added in green."""
    old, new = _WORDS.findall(before[:MAX_SHOWN]), _WORDS.findall(after[:MAX_SHOWN])
    parts: list[h.Node] = []
    removed = added = ""
    for kind, old_start, old_end, new_start, new_end in Indel.opcodes(old, new).as_list():
        was, is_now = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        if kind == "equal" and not (was == " " and removed and added):  # a changed phrase reads better in one piece
            parts += [_marked(removed, added), was]
            removed = added = ""
        else:
            removed, added = removed + was, added + is_now
    return h.div(".diff")[parts, _marked(removed, added)], _note_if_cut(max(len(before), len(after)))


def when(moment: datetime | None) -> str:
    """How long ago, or the date and time in the browser's zone once it is older than a day."""
    if moment is None:
        return NOTHING
    minutes = int((now() - moment).total_seconds() // 60)
    if minutes < 24 * 60:
        return "just now" if minutes < 1 else f"{minutes} min ago" if minutes < 60 else f"{minutes // 60} h ago"
    local = moment.astimezone(browser_zone())
    return f"{local.day} {local:%b}, {local:%H:%M}" if local.year == now().year else f"{local.day} {local:%b %Y}"


def browser_zone() -> tzinfo:
    try:
        return ZoneInfo(st.context.timezone or "")
    except (KeyError, ValueError, OSError):
        return timezone(-timedelta(minutes=st.context.timezone_offset or 0))


def _marked(removed: str, added: str) -> h.Node:
    return removed and h.del_[removed], added and h.ins[added]


def _note_if_cut(length: int) -> h.Node:
    return length > MAX_SHOWN and note(f"The first {MAX_SHOWN:,} of {length:,} characters. An export has them all.")
