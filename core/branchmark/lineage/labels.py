"""How a lever's changes read on an edge."""

from itertools import takewhile

from branchmark.formats import shorten
from branchmark.lineage.settings import Change, value_text
from branchmark.model.spec import GIT_COMMIT

NAMED_CHANGES = 2
WIDTH = 40
LONG_NUMBER = 10  # characters


def arrow(change: Change) -> str:
    old, new = _rounded(change.before), _rounded(change.after)
    if old == new:  # a parameter search gives 17-digit numbers, which are rounded wherever they still differ
        old, new = change.before, change.after
    before, after = value_text(old), value_text(new)
    if change.setting == GIT_COMMIT:  # the hash of uncommitted changes stays
        before, after = (side[:7] + "".join(side.partition("+")[1:]) for side in (before, after))
    if before == after:  # such as the text "1" and the number 1
        before, after = repr(old), repr(new)
    before, after = shorten(before, WIDTH), shorten(after, WIDTH)
    return "changed" if before == after else f"{before} → {after}"


def listed(changes: list[Change]) -> str:
    return _join_first([f"{change.setting}: {arrow(change)}" for change in changes])


def data(changes: list[Change]) -> str:
    """If the test set changed, its version is left out."""
    first = changes[0]
    if first.setting == "test set":
        return f"data: {arrow(first)}"
    return f"data: v{first.before} → v{first.after}" if first.setting == "test set version" else listed(changes)


def recipe(changes: list[Change]) -> str:
    first = changes[0]
    if first.setting == "recipe version":
        return "recipe: new version"
    if first.setting == "recipe":
        return listed([first])
    return _join_first([f"{change.setting}: {_prompt_change(change)}" for change in changes])


def algorithm(changes: list[Change]) -> str:
    """Names the model, endpoint or function that the user chose. Only the panel shows the details that follow."""
    chosen = [
        arrow(change)
        if change.setting in ("algorithm", "model") and change.before and change.after
        else listed([change])
        for change in changes
        if change.setting in ("algorithm", "model", "endpoint", "function", "output column")
    ]
    if chosen:
        return _join_first(chosen)
    return "function: new source" if changes[0].setting == "function source" else listed(changes)


def features(changes: list[Change]) -> str:
    first = changes[0]
    if first.setting not in ("features", "tools"):
        return listed(changes)
    added, removed = len(first.added), len(first.removed)
    counts = " / ".join(f"{sign}{n:,}" for sign, n in (("+", added), ("−", removed)) if n)
    return f"{counts} {first.setting[:-1] if added + removed == 1 else first.setting}"


def parameters(changes: list[Change]) -> str:
    """Another learner brings dozens of parameters of its own, which are counted rather than named."""
    if len(changes) <= NAMED_CHANGES:
        return listed(changes)
    moved = [change for change in changes if change.before is not None and change.after is not None][:NAMED_CHANGES]
    return f"{listed(moved)} and {len(changes) - len(moved):,} more" if moved else f"{len(changes):,} parameters"


def _rounded(value: object) -> object:
    return float(f"{value:.3g}") if isinstance(value, float) and len(repr(value)) > LONG_NUMBER else value


def _prompt_change(change: Change) -> str:
    """The words that changed: what is left after removing the two prompts' common prefix and suffix."""
    old, new = (str(side or "").split() for side in (change.before, change.after))
    for _ in ("start", "end"):
        same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
        old, new = old[same:][::-1], new[same:][::-1]
    if not (old or new):
        return "spacing changed"
    return f"{'now' if old and new else '+' if new else '−'} “{shorten(' '.join(new or old), WIDTH)}”"


def _join_first(texts: list[str]) -> str:
    more = len(texts) - NAMED_CHANGES
    return ", ".join(texts[:NAMED_CHANGES]) + (f" and {more:,} more" if more > 0 else "")
