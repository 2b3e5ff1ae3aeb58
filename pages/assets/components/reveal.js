// Scrolls to its own place, once for each occasion, so that what was just drawn above it is in view.
export default function ({ parentElement: root, data }) {
  if (root.occasion === data.occasion) return
  root.occasion = data.occasion
  root.scrollIntoView({ block: "center", behavior: "smooth" })
}
