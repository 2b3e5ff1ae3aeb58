"""The field for a run's tags. Streamlit's own take Enter but not a comma, and complete a new tag to an old one."""

from collections.abc import Sequence

import streamlit as st

from branchmark.model.base import MAX_NAME
from pages.widgets.shell.shell import page_state

_HTML = """
<label for="entry"></label>
<div id="field">
  <input id="entry" list="known" autocomplete="off" placeholder="Type a tag, then Enter or comma">
</div>
<datalist id="known"></datalist>
"""
_CSS = """
label { display: block; font-size: .875rem; min-height: 1.5rem; margin-bottom: .25rem }
#field { display: flex; flex-wrap: wrap; align-items: center; gap: .35rem; box-sizing: border-box; min-height: 2.5rem;
  padding: .3rem .5rem; cursor: text; background: var(--st-secondary-background-color);
  border: 1px solid var(--st-border-color); border-radius: var(--st-base-radius) }
#field:focus-within { border-color: var(--st-primary-color) }
input { flex: 1; min-width: 8rem; padding: .2rem .25rem; border: 0; outline: 0; background: none; color: inherit;
  font: inherit; font-size: .875rem }
input::-webkit-calendar-picker-indicator { display: none !important }
input::placeholder { color: inherit; opacity: .6 }
button { padding: .2rem .5rem; border: 0; border-radius: .4rem; cursor: pointer; color: #fff; font: inherit;
  font-size: .875rem; overflow-wrap: anywhere; background: var(--st-primary-color) }
button::after { content: "×"; margin-left: .4rem }
"""
_JS = """
export default function ({ parentElement, data, setStateValue }) {
  const field = parentElement.querySelector("#field"), entry = parentElement.querySelector("#entry")
  // The server's copy lags behind fast typing, so it is read only once.
  field.tags ??= data.tags
  const draw = () => {
    field.querySelectorAll("button").forEach(chip => chip.remove())
    for (const tag of field.tags) {
      const chip = Object.assign(document.createElement("button"), { textContent: tag, ariaLabel: `Remove ${tag}` })
      chip.onclick = () => keep(field.tags.filter(other => other !== tag))
      entry.before(chip)
    }
  }
  const keep = tags => {
    field.tags = [...new Set(tags.map(tag => tag.trim().slice(0, data.longest)).filter(Boolean))]
    draw()
    setStateValue("tags", field.tags)
  }
  const take = whole => {
    const typed = entry.value.split(",")
    entry.value = whole ? "" : typed.pop().trimStart()
    if (typed.some(Boolean)) keep([...field.tags, ...typed])
  }
  entry.oninput = () => entry.value.includes(",") && take(false)
  entry.onblur = () => take(true)
  entry.onkeydown = event => {
    if (event.key === "Enter" && !event.isComposing) take(true)
    if (event.key === "Backspace" && !entry.value && field.tags.length) keep(field.tags.slice(0, -1))
    // Streamlit takes keys that it cannot trace to an input for its shortcuts.
    if (event.key !== "Escape" && event.key !== "Tab") event.stopPropagation()
  }
  field.onclick = () => entry.focus()
  parentElement.querySelector("label").textContent = data.label
  parentElement.querySelector("#known").replaceChildren(...data.known.map(tag => new Option(tag)))
  draw()
}
"""


def tags_field(label: str, tags: Sequence[str], *, known: Sequence[str], key: str, kept: bool = False) -> list[str]:
    """`tags` are those that it starts with, and `known` are suggested. If `kept`, its tags outlast a closed drawer."""
    field = st.components.v2.component("branchmark_tags", html=_HTML, css=_CSS, js=_JS)

    def keep() -> None:
        if kept and key in st.session_state:  # a change can arrive after its drawer has gone
            page_state()[key] = st.session_state[key]

    typed = (page_state().get(key) or st.session_state.get(key) or {}).get("tags")
    shown = [str(tag) for tag in (tags if typed is None else typed)]
    data = {"label": label, "tags": shown, "known": list(known), "longest": MAX_NAME}
    field(key=key, data=data, on_tags_change=keep)
    return shown
