"""The fields for a hypothesis, in the Execute form and in plans."""

from typing import Any, get_args

import streamlit as st

from branchmark.model.spec import Lever

_KINDS = {"improvement": "An improvement", "constraint": "A constraint to meet"}


def hypothesis_fields(key: str) -> dict[str, Any] | None:
    """A drawer that is closed by a stray click keeps what was typed."""
    expected = st.text_input(
        "Hypothesis",
        placeholder="What do you expect, and why?",
        max_chars=2000,
        key=f"{key}.hypothesis",
        persist_state="page",
    ).strip()
    if not expected:
        return None
    left, right = st.columns(2)
    lever = left.selectbox(
        "Its lever",
        get_args(Lever),
        index=None,
        placeholder="Optional",
        help="In an evaluation, prompts are the recipe, the model the algorithm, and tools the features.",
        key=f"{key}.lever",
        persist_state="page",
    )
    kind = right.selectbox(
        "Its kind",
        list(_KINDS),
        format_func=_KINDS.__getitem__,
        help="Once a run meets a constraint, such as a latency budget, its parent can no longer be Group best.",
        key=f"{key}.kind",
        persist_state="page",
    )
    return {"expected": expected, "lever": lever, "kind": kind}
