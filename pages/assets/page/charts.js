// Draws the charts of charts.py, as they appear.
let plotly

function loadPlotly(src) {
  return (plotly ??= new Promise(loaded => {
    const onload = () => loaded(window.Plotly), onerror = () => (plotly = undefined)
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }))
  }))
}

const drawn = new Set()
const sizes = new ResizeObserver(changes => {
  for (const { target: plot, contentRect: { width } } of changes)
    if (width && Math.abs(width - plot.layout.width) > 1) Plotly.relayout(plot, { width })
})

// A live chart comes anew every few seconds. It takes over the plot that it replaces, which Plotly then only updates.
function plotFor(place) {
  const before = [...drawn].find(plot => !plot.isConnected && plot.ariaLabel === place.ariaLabel)
  if (!before) return place
  before.dataset.opens = place.dataset.opens
  before.style.height = place.style.height
  place.replaceWith(before)
  return before
}

async function drawCharts(places) {
  const figures = places.map(place => JSON.parse(place.dataset.figure))
  for (const place of places) delete place.dataset.figure
  const plots = places.map(plotFor)
  const Plotly = await loadPlotly(places[0].dataset.script), boxes = plots.map(plot => plot.getBoundingClientRect())
  plots.forEach((plot, index) => {
    const { data, layout } = figures[index], { width, height } = boxes[index]
    Plotly.react(plot, data, { ...layout, width, height }, { displayModeBar: false })
    if (drawn.has(plot)) return
    plot.on("plotly_click", ({ points: [{ customdata }] }) => {
      if (plot.dataset.opens && customdata) openView(plot.dataset.opens + encodeURIComponent(customdata))
    })
    drawn.add(plot)
    sizes.observe(plot)
  })
}

const charts = document.getElementsByClassName("chart")
const foreseen = document.querySelector("link[rel=preload][as=script]")
new MutationObserver(() => {
  // Plotly takes long to start, which is best done while the server works on the page.
  if (foreseen && !plotly && document.querySelector("[data-test-connection-state=CONNECTED]")) loadPlotly(foreseen.href)
  const fresh = [...charts].filter(place => place.dataset.figure)
  if (fresh.length) drawCharts(fresh)
  for (const plot of drawn) if (!plot.isConnected) drawn.delete(plot), sizes.unobserve(plot), Plotly.purge(plot)
}).observe(document.body, { childList: true, subtree: true, attributeFilter: ["data-test-connection-state"] })
