// Draws markup, and tells the server of its buttons and checkboxes.
export default function ({ parentElement: root, data, setStateValue, setTriggerValue }) {
  const boxes = part => [...root.querySelectorAll(`${part} input[type=checkbox]`)]
  // The ticks are kept here, as the server's copy lags behind fast clicks.
  root.ticked ??= new Set(data.ticked)
  const showTicks = () => {
    for (const box of boxes("tbody")) box.checked = root.ticked.has(box.value)
    for (const box of boxes("thead")) box.checked = boxes("tbody").every(other => other.checked)
  }
  if (root.drawn !== data.html) {
    const scrolled = root.querySelector(".table")?.scrollLeft
    root.innerHTML = root.drawn = data.html
    if (scrolled) root.querySelector(".table")?.scrollTo(scrolled, 0)
  }
  showTicks()

  root.onchange = ({ target }) => {
    for (const box of target.closest("thead") ? boxes("tbody") : [target])
      root.ticked[target.checked ? "add" : "delete"](box.value)
    showTicks()
    setStateValue("ticked", [...root.ticked])
  }
  root.onclick = ({ target }) => {
    const action = target.closest("[data-action]")?.dataset.action
    if (action) setTriggerValue("pressed", action)
  }
}
