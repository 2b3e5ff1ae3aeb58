// Runs on every page: it gives life to our markup's links and copy buttons, and keeps Back and zooms. See frame.py.

// Streamlit adds a history entry for each change to the address, and st.switch_page makes two: the old page with the
// new query, and then the new page. So that Back leads to what was on show, one action gets one entry.
function keepHistory(on, signal) {
  let acted = false
  for (const action of ["click", "keydown", "input", "pointerdown", "branchmark:action"]) on(action, () => (acted = true))
  on("popstate", () => (acted = false))
  const enter = event => {
    if (event.navigationType !== "push" || !event.destination.sameDocument) return
    if (!acted) event.preventDefault(), history.replaceState(null, "", event.destination.url)
    acted = false
  }
  window.navigation?.addEventListener("navigate", enter, { signal })
}

// Streamlit replaces a chart whose data has changed. The new one gets the old one's zoom, through Plotly's own API, if
// the address and the layout's `uirevision` are the same.
function keepZooms(on, signal) {
  const charts = document.getElementsByClassName("js-plotly-plot"), zooms = new Map(), followed = new WeakSet()
  const nameOf = chart => `${location.href} ${chart.layout.uirevision}`
  const note = (chart, changes) => {
    const axes = Object.entries(changes).filter(([name]) => /^[xy]axis\d*\.(auto)?range/.test(name))
    const reset = axes.some(([name]) => !name.endsWith("]"))
    zooms.set(nameOf(chart), reset ? {} : { ...zooms.get(nameOf(chart)), ...Object.fromEntries(axes) })
  }
  const follow = () => {
    for (const chart of charts) {
      if (!chart.on || followed.has(chart)) continue
      followed.add(chart)
      if (zooms.has(nameOf(chart))) window.Plotly?.relayout(chart, { ...zooms.get(nameOf(chart)) })
      chart.on("plotly_relayout", changes => note(chart, changes))
    }
  }
  const observer = new MutationObserver(follow)
  on("pointerdown", ({ target }) => {
    if (target.closest?.(".js-plotly-plot")) follow(), observer.observe(document.body, { childList: true, subtree: true })
  })
  signal.addEventListener("abort", () => observer.disconnect())
}

function openLinks(on, open) {
  // An address that is only a query lists changes to the open view: see links.py. The link gets its whole address
  // before anyone can copy it, or open it in another tab.
  const complete = ({ target }) => {
    const link = target.closest?.('.bm a:is([href^="?"], [data-changes])')
    if (!link) return
    const whole = new URL(location), changes = new URLSearchParams((link.dataset.changes ??= link.getAttribute("href")))
    for (const name of changes.keys()) whole.searchParams.delete(name)
    for (const [name, value] of changes) if (value) whole.searchParams.append(name, value)
    link.href = whole
  }
  // st.page_link gives the home page no path, so another tab would open the page that is on show.
  const leadHome = ({ target }) => {
    const link = target.closest?.('a[href^="?"]:not(.bm a)')
    link?.setAttribute("href", `./${link.getAttribute("href")}`)
  }
  for (const approach of ["pointerover", "pointerdown", "focusin"]) on(approach, complete), on(approach, leadHome)

  on("click", event => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return
    const { target } = event, onRow = getSelection().isCollapsed && !target.closest("a, button, .tick")
    const link = onRow ? target.closest(".bm .matrix td, .bm tbody tr")?.querySelector("a") : target.closest(".bm a")
    if (!link || link.target) return
    event.preventDefault()
    open(link.dataset.changes ?? link.getAttribute("href"))
  })
}

function copyBlocks(on) {
  on("click", ({ target }) => {
    const button = target.closest(".bm .copy")
    if (!button) return
    // Browsers offer the newer clipboard only on HTTPS, which a team's host may lack.
    const give = event => (event.clipboardData.setData("text/plain", button.nextSibling.textContent), event.preventDefault())
    addEventListener("copy", give, { once: true })
    button.classList.toggle("done", document.execCommand("copy"))
    button.onmouseleave = () => button.classList.remove("done")
  })
}

// Once its link is revoked, the server refuses all that the page asks for. Loading it again gives the sign-in page.
function leaveWhenSignedOut(signal) {
  const refused = entries => entries.getEntries().some(entry => entry.responseStatus === 401)
  const observer = new PerformanceObserver(entries => refused(entries) && location.reload())
  observer.observe({ type: "resource" })
  signal.onabort = () => observer.disconnect()
}

// The server colours the tree and the charts, so a change of theme needs a rerun. That would close an open dialog.
function followTheme(root, { theme, darkBackground }, rerun) {
  const follow = () => {
    const shown = getComputedStyle(root).getPropertyValue("--st-background-color") === darkBackground ? "dark" : "light"
    document.documentElement.style.colorScheme = shown
    if (shown !== theme && !document.querySelector("[role=dialog]")) rerun()
  }
  Object.assign(root.style, { color: "var(--st-text-color)", transition: "color 1ms" })
  root.ontransitionend = follow
  follow()
}

export default function ({ parentElement: root, data, setTriggerValue }) {
  root.tell = setTriggerValue
  if (!root.listening || root.listening.signal.aborted) {
    const { signal } = (root.listening = new AbortController())
    const on = (type, listener) => addEventListener(type, listener, { capture: true, signal })
    keepHistory(on, signal)
    keepZooms(on, signal)
    openLinks(on, address => root.tell("opened", address))
    copyBlocks(on)
    leaveWhenSignedOut(signal)
  }
  const probe = root.firstElementChild ?? root.appendChild(document.createElement("span"))
  followTheme(probe, data, () => root.tell("recoloured", true))
  if (root.page !== data.page) probe.scrollIntoView({ block: "end" })
  root.page = data.page
  return () => root.listening.abort()
}
