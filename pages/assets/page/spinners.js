// A spinner that appears out of sight, as at the end of a long drawer, floats above the page instead.
// The style sheet animates each when it appears, so that this hears of it.
addEventListener("animationstart", ({ target }) => {
  if (!target.matches(".stSpinner:not([popover])")) return
  const { x, y, height } = target.getBoundingClientRect()
  if (target.contains(document.elementFromPoint(x + height / 2, y + height / 2))) return
  target.popover = "manual"
  target.showPopover()
})
