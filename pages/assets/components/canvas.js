// Steers the tree's canvas: its view, its clicks, and the ring around the selected card. See canvas.py.

// streamlit-agraph keeps its vis.js network in React state, and nowhere else. Its version is pinned.
function networkIn(frame) {
  const holder = frame?.contentDocument?.querySelector(".vis-network")?.parentElement
  const key = holder && Object.keys(holder).find(name => name.startsWith("__reactInternalInstance"))
  for (let fiber = key && holder[key]; fiber; fiber = fiber.return)
    for (let hook = fiber.memoizedState; hook && "next" in hook; hook = hook.next)
      if (hook.memoizedState?.canvasToDOM) return hook.memoizedState
}

class Steering {
  constructor(frame, network) {
    Object.assign(this, { frame, network })
    // An element of its own, as the canvas draws every card anew for any change.
    this.ring = Object.assign(document.createElement("div"), { className: "ring", hidden: true })
    frame.after(this.ring)
    network.on("click", ({ pointer }) => this.click(this.cardAt(pointer.DOM)))
    network.on("afterDrawing", () => this.placeRing())
    network.on("resize", () => this.moved || setTimeout(() => this.fit()))
    for (const gesture of ["dragEnd", "zoom"]) network.on(gesture, () => (this.moved = true))
    frame.contentDocument.addEventListener("keydown", () => (this.moved = true))
    frame.contentDocument.addEventListener("pointermove", ({ clientX: x, clientY: y, target }) => {
      target.style.cursor = this.cardAt({ x, y }) ? "pointer" : ""
    })
  }

  follow(asked, report) {
    const fresh = asked.view !== this.asked?.view
    Object.assign(this, { asked, report, selected: asked.selected })
    if (fresh) this.fillWindow(), this.fit()
    this.placeRing()
  }

  // Notes and filters above the tree take from its height.
  fillWindow() {
    const row = this.frame.closest(".st-key-tree-row")
    const top = row.getBoundingClientRect().top - row.closest(".st-key-page").getBoundingClientRect().top
    row.style.setProperty("--top", top > 140 ? `${top}px` : "")  // a change of height draws the tree again
  }

  cardAt(point) {
    const node = this.network.body.nodes[this.network.getNodeAt(point)]
    return node?.options.card ? node : undefined
  }

  click(node) {
    if (!node) return
    dispatchEvent(new Event("branchmark:action"))  // page.js hears no click inside the frame
    this.report(node.id)
    if (node.options.card !== "run") return
    this.selected = node.id
    const hidden = this.box(node).right + 24 - this.freeWidth(), { x, y } = this.network.getViewPosition()
    if (hidden > 0) this.network.moveTo({ position: { x: x + hidden / this.network.getScale(), y } })
    this.moved = true
    this.placeRing()
  }

  // What the panel leaves of the canvas.
  freeWidth() {
    return this.frame.clientWidth - (this.selected ? this.asked.panel : 0)
  }

  fit() {
    const [[left, top], [right, bottom]] = this.asked.window, { clientWidth, clientHeight } = this.frame
    const width = Math.max(this.freeWidth(), clientWidth / 3)
    const scale = Math.min(1, width / (right - left), clientHeight / (bottom - top))
    const position = { x: (left + right) / 2, y: (top + bottom) / 2 }
    if (scale > 0) this.network.moveTo({ position, scale, offset: { x: (width - clientWidth) / 2, y: 0 } })
    this.moved = false
  }

  box(node) {
    const { x, y } = this.network.canvasToDOM(node), scale = this.network.getScale()
    const [width, height] = this.asked.ring.map(length => length * scale)
    return { left: x - width / 2, top: y - height / 2, right: x + width / 2, width, height, borderRadius: 15 * scale }
  }

  placeRing() {
    const node = this.network.body.nodes[this.selected]
    this.ring.hidden = !node
    if (!node) return
    const box = this.box(node)
    for (const name of ["left", "top", "width", "height", "borderRadius"]) this.ring.style[name] = `${box[name]}px`
  }
}

export default function ({ parentElement: root, data, setTriggerValue }) {
  const steer = () => {
    const frame = document.querySelector(".st-key-tree-canvas iframe"), network = networkIn(frame)
    if (!network) return void (root.waiting = requestAnimationFrame(steer))
    root.steering = network.steering ??= new Steering(frame, network)
    root.steering.follow(data, item => setTriggerValue("clicked", item))
  }
  const stop = () => cancelAnimationFrame(root.waiting)
  stop()
  steer()
  return stop
}
