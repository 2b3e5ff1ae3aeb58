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
  const tell = () => (showTicks(), setStateValue("ticked", [...root.ticked]))
  // A tick goes with its row, or it would come back unasked with another page or filter.
  const gone = [...root.ticked].filter(value => !boxes("tbody").some(box => box.value === value))
  gone.forEach(value => root.ticked.delete(value))
  gone.length ? tell() : showTicks()

  root.onchange = ({ target }) => {
    for (const box of target.closest("thead") ? boxes("tbody") : [target])
      root.ticked[target.checked ? "add" : "delete"](box.value)
    tell()
  }
  root.onclick = ({ target }) => {
    const action = target.closest("[data-action]")?.dataset.action
    if (action) setTriggerValue("pressed", action)
  }
}
