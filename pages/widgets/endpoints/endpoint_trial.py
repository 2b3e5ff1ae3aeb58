"""The outcome of Test connection."""

import streamlit as st

from branchmark.endpoints.replies import as_text
from branchmark.endpoints.trial import Trial
from branchmark.formats import duration, money
from branchmark.model.chat import Reply
from pages.widgets.elements.markup import show
from pages.widgets.elements.text import block, md
from pages.widgets.endpoints.endpoint_fields import PATHS


def trial_view(trial: Trial) -> None:
    if trial.reply and trial.reply.refused and (trial.status or 0) >= 400:
        st.warning(f"It answered {trial.status}, which counts as a refusal.", icon=":material/warning:")
    elif trial.unmatched:
        titles = {"output": "Output"} | {name: title for name, (title, _) in PATHS.items()}
        paths = "".join(f"\n- {titles[name]}: {md(path)}" for name, path in trial.unmatched.items())
        said = "Connected, but these paths matched nothing. Check them against the raw reply, or try another prompt."
        st.warning(f"{said}\n{paths}", icon=":material/warning:")
    elif trial.reply:
        st.success(f"Connected. It answered in {duration(trial.reply.latency)}.", icon=":material/check_circle:")
    else:
        st.error(md(trial.error or ""), icon=":material/error:")
    tabs = iter(st.tabs(["Mapped", "Raw reply", "Request"] if trial.reply else ["Raw reply", "Request"]))
    if trial.reply:
        with next(tabs):
            _mapped(trial.reply)
    with next(tabs):
        st.caption(f"Status {trial.status}" if trial.status else "No reply came.")
        if trial.raw:
            show(block(trial.raw))
    with next(tabs):
        show(block(trial.request or "No request could be written."))


def _mapped(reply: Reply) -> None:
    texts = {
        "Output": reply.output or "(empty)",
        "Reasoning": reply.reasoning,
        "Retrieved context": "\n\n".join(reply.context),
        "Tool calls": "\n".join(f"{call.name}({as_text(call.arguments)})" for call in reply.tool_calls),
        "Steps": " → ".join(f"{step.kind} {step.name or ''}".strip() for step in reply.recorded_steps),
    }
    for label, text in texts.items():
        if text:
            with st.container(gap="xxsmall"):
                st.caption(label)
                show(block(text))
    facts = {
        "Model": reply.model,
        "Input tokens": reply.input_tokens,
        "Of those, cached": reply.cached_tokens or None,
        "Output tokens": reply.output_tokens,
        "Cost": None if reply.cost is None else money(reply.cost, at_most=reply.cost_at_most),
        "First token": None if reply.first_token is None else duration(reply.first_token),
        "Conversation id": reply.conversation_id,
        "Marked as": "cut off" if reply.cut_off else "a refusal" if reply.refused else None,
    }
    lines = [f":gray[{label}] &nbsp; {md(str(value)[:200])}" for label, value in facts.items() if value is not None]
    st.markdown("  \n".join(lines))
