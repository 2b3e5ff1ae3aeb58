// Times one wait from inside the page: from the user's action until its outcome, and what was shown meanwhile.
const PROGRESS = "progress, [data-testid=stSpinnerIcon], [data-testid=stFileChipIconSpinner]"
const LOOK_MS = 15, PATIENCE_MS = 600_000
let began, looking, progressAt

// What lies below the fold, or under a dialog, tells the user nothing.
function inSight(element) {
  const { x, y, width, height } = element.getBoundingClientRect()
  return element.parentElement.contains(document.elementFromPoint(x + width / 2, y + height / 2))
}

// The wait begins with the next click, key or chosen file.
function beginWait() {
  const listening = new AbortController()
  const begin = event => ((began = event.timeStamp), listening.abort())
  for (const action of ["pointerdown", "keydown", "change"]) addEventListener(action, begin, { capture: true, signal: listening.signal })
  began = undefined
  progressAt = []
  looking = setInterval(() => progressAt.push([performance.now(), [...document.querySelectorAll(PROGRESS)].some(inSight)]), LOOK_MS)
}

// The milliseconds until `ended`, and the longest stretch of them without progress.
function endWait(ended = performance.now()) {
  clearInterval(looking)
  if (began === undefined) throw new Error("The user did nothing.")
  let silent = 0, since = began
  for (const [at, shown] of [...progressAt.filter(([at]) => began < at && at < ended), [ended, true]]) {
    if (shown && since !== undefined) silent = Math.max(silent, at - since)
    since = shown ? undefined : (since ?? at)
  }
  return [ended - began, silent]
}

// Ends the wait when an element that fits `selector` reads as `pattern`, and the page is drawn.
async function untilShown([selector, pattern]) {
  const wanted = new RegExp(pattern), limit = performance.now() + PATIENCE_MS
  while (![...document.querySelectorAll(selector)].some(element => wanted.test(element.textContent))) {
    const error = document.querySelector("[data-testid=stAlertContentError]")
    if (error || performance.now() > limit) throw new Error(`${pattern} was not shown: ${(error ?? document.body).innerText}`)
    await new Promise(done => setTimeout(done, LOOK_MS))
  }
  return endWait(await whenDrawn([]))
}

Object.assign(window, { beginWait, endWait, untilShown })
