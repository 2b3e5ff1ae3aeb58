"""Paging on the server."""

import math
from collections.abc import Callable
from typing import TypeVar

import streamlit as st

from branchmark.model.base import fingerprint
from pages.widgets.elements.markup import Place

PAGE_SIZE = 25

Item = TypeVar("Item")


def pager(total: int, *, key: str, size: int = 50) -> int:
    """The offset of the chosen page. It draws nothing if one page holds everything."""
    pages = math.ceil(total / size)
    if pages <= 1:
        return 0
    if st.session_state.get(key, 1) > pages:  # the list has shrunk
        st.session_state[key] = pages
    with st.container(horizontal=True, vertical_alignment="center"):
        offset = (st.pagination(pages, key=key) - 1) * size
        st.caption(f"{offset + 1:,}–{min(offset + size, total):,} of {total:,}", width="content")
    return offset


def paged(load: Callable[[int, int], tuple[list[Item], int]], *, listing: object) -> tuple[Place, list[Item], int, int]:
    """A place for a table above its pager, the rows, their offset and the total. A new `listing` starts on page 1."""
    key, place = f"page.{fingerprint(repr(listing))}", st.container(gap="xsmall")
    asked = (st.session_state.get(key, 1) - 1) * PAGE_SIZE
    with place, st.spinner("Searching"):
        rows, total = load(asked, PAGE_SIZE)
    offset = pager(total, key=key, size=PAGE_SIZE)
    return place, rows if offset == asked else load(offset, PAGE_SIZE)[0], offset, total
