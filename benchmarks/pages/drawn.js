// Runs in every frame, and times a page from inside the browser.

// The agraph component keeps its vis.js network in React state, and nowhere else.
function network() {
  const holder = document.querySelector('iframe[title$=".agraph"]')?.contentDocument?.querySelector(".vis-network")?.parentElement
  const key = holder && Object.keys(holder).find(name => /^__react(Fiber|InternalInstance)/.test(name))
  for (let fiber = key && holder[key]; fiber; fiber = fiber.return)
    for (let hook = fiber.memoizedState; hook && "next" in hook; hook = hook.next)
      if (hook.memoizedState?.canvasToDOM) return hook.memoizedState
}

function cards() {
  return Object.values(network()?.body.nodes ?? {}).filter(node => !node.id.includes("~"))
}

// A grid paints its cells on a canvas. Their copy for screen readers, in `td`s, follows a timer of 200 ms.
const fillText = CanvasRenderingContext2D.prototype.fillText
CanvasRenderingContext2D.prototype.fillText = function (...given) {
  if (this.canvas.isConnected && this.canvas.closest(".stDataFrame")) window.paintedCells = (window.paintedCells ?? 0) + 1
  return fillText.apply(this, given)
}

function isDrawn(needs, text, cells = "canvas td") {
  const all = selector => [...document.querySelectorAll(selector)]
  const each = (selector, part) => all(selector).every(one => one.querySelector(part))
  return (
    ["[data-test-script-state=notRunning]", "[data-testid=stMain] .stElementContainer", ...needs].every(one => all(one).length) &&
    !all("[data-testid=stSkeleton], [data-stale=true]").length &&
    each(".stPlotlyChart", ".main-svg .trace") &&
    each(".stDataFrame", cells) &&
    each("[data-testid=stBidiComponentRegular]:not(.st-key-tree-steering *, .st-key-shell-script *)", ".bm") &&
    (!all("iframe").length || (cards().length && cards().every(node => node.shape.width))) &&
    (!text || all("h3, [data-testid=stText]").some(element => element.textContent === text))
  )
}

// The time of the first frame from which the page stays drawn. `paintedAt` is that without the grids' `td`s.
async function whenDrawn(needs, text) {
  const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)))
  const limit = performance.now() + 90_000
  for (let since, cells; performance.now() < limit; await painted()) {
    const unchanged = window.paintedCells === cells
    cells = window.paintedCells
    window.paintedAt = cells && isDrawn(needs, text, "canvas") ? (unchanged && window.paintedAt) || performance.now() : undefined
    since = isDrawn(needs, text) ? (since ?? performance.now()) : undefined
    if (performance.now() - since > 150) return since
  }
  throw new Error(`${location.href} was not drawn: ${document.body.innerText.slice(-500)}`)
}

// Where on the screen each run's card is, for those in sight.
function targets() {
  const frame = document.querySelector("iframe"), box = frame.getBoundingClientRect()
  return cards()
    .map(node => ({ id: node.id, ...network().canvasToDOM(node) }))
    .map(({ id, x, y }) => ({ id, x: box.x + x, y: box.y + y }))
    .filter(({ id, x, y }) => !id.includes(":") && document.elementFromPoint(x, y) === frame)
}

Object.assign(window, { whenDrawn, targets })
addEventListener("pointerup", event => (top.clickedAt = performance.timeOrigin + event.timeStamp), true)
