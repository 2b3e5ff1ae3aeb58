"""The cards of the tree. Each is a small SVG image, in which a browser runs no script and fetches nothing."""

from functools import lru_cache
from html import escape
from urllib.parse import quote

from branchmark import formats
from branchmark.analysis.follow import Followed
from branchmark.lineage import wording
from branchmark.lineage.outline import Fold
from branchmark.model.edge import Edge, Tone
from branchmark.model.run import ACTIVE
from branchmark.model.tree import Node
from pages.widgets.elements.figures import doubt
from pages.widgets.shell.theme import Palette
from pages.widgets.tree.canvas_text import FONT, fit, width

WIDTH, HEIGHT, FOLD_HEIGHT = 196, 100, 56
SCALE = 1.1  # everything is drawn this much larger, as the library never opens at a zoom above 1
MARGIN = 12  # around a card, for its markers
LEFT, ROOM = 12, WIDTH - 22
_VERDICTS = {"pass": "✓ Passes", "fail": "✕ Fails", "mixed": "◐ Passes in part", "error": "! Error"}


def tone_colour(tone: Tone, colours: Palette) -> str:
    return {"better": colours.better, "worse": colours.worse, "neutral": colours.neutral}[tone]


def blend(colour: str, base: str, share: float) -> str:
    channels = zip(bytes.fromhex(colour[1:]), bytes.fromhex(base[1:]), strict=True)
    return "#" + bytes(round(own * share + other * (1 - share)) for own, other in channels).hex()


def run_card(
    node: Node, edge: Edge | None, colours: Palette, *, faded: bool, mark: str = "", followed: Followed | None = None
) -> str:
    """`mark` says why the card is highlighted. With `followed`, a verdict takes the place of the delta."""
    outcome, ink = wording.outcome(node, edge), tone_colour(edge.tone if edge else "neutral", colours)
    outcome = outcome.removesuffix(", stopped early")  # the footnote says that
    tint = colours.accent if mark else colours.warning if node.group_best else None
    if followed:
        outcome, ink = _verdict(followed), _verdict_colour(followed, colours)
        tint = ink
    paper = colours.card if colours.dark else colours.background
    fill = blend(tint, paper, 0.13 if followed else 0.07) if tint else paper
    strong = followed is not None or (edge is not None and edge.tone != "neutral")
    status_ink = {
        "succeeded": colours.muted,
        "stopped": colours.muted,
        "failed": colours.worse,
        "running": colours.series[0],
    }
    body = [
        _box(HEIGHT, fill=colours.text, opacity=0 if colours.dark else 0.06, y=2),
        _box(
            HEIGHT,
            fill=fill,
            stroke=tint or blend(colours.neutral, colours.border, 0.3),
            stroke_width=1.6 if tint else 1,
        ),
        _text(24, fit(node.name, ROOM, 15, bold=True), 15, colours.text, bold=True),
        _progress(node, colours) if node.status in ACTIVE else _score(node, edge, colours),
        _text(69, outcome, 13.5 if strong else 13, ink, bold=strong),
        _text(88, _footnote(node, edge), 12.5, status_ink.get(node.status, colours.warning)),
        _markers(node, mark, colours),
    ]
    return _image(HEIGHT, body, opacity=0.42 if faded else 1)


def fold_card(fold: Fold, colours: Palette) -> str:
    """A stack of cards."""
    stroke = blend(colours.neutral, colours.border, 0.3)
    what = "run" if fold.below else "more run"
    title = f"+ {formats.count(len(fold.runs), what)}" + (" between" if fold.below else "")
    best = f"best {wording.selection_score(fold.best)}" if fold.best else "none is ranked"
    if fold.best and fold.groups > 1:
        best += f", {fit(wording.measure(fold.best), 70, 12)}"
    body = [
        *(_box(FOLD_HEIGHT, fill=colours.card, stroke=stroke, y=step, inset=step * 1.6) for step in (8, 4, 0)),
        _text(23, title, 14, colours.series[0], bold=True),
        _text(43, ("★ " if fold.best and fold.best.group_best else "") + best, 12.5, colours.muted),
    ]
    return _image(FOLD_HEIGHT, body)


def _verdict(followed: Followed) -> str:
    if followed.text:
        sign = "" if followed.verdict == "measured" else _VERDICTS[followed.verdict][:2]
        return fit(sign + followed.text, ROOM, 13.5, bold=True)
    partly = followed.score is not None and 0 < followed.score < 1
    return _VERDICTS[followed.verdict] + (f": {formats.percent(followed.score)}" if partly else "")


def _verdict_colour(followed: Followed, colours: Palette) -> str:
    """A behavior that passes in part lies between red and green. A number has the colour of its change."""
    if followed.verdict == "measured":
        return {"broke": colours.worse, "fixed": colours.better, None: colours.muted}[followed.change]
    if followed.verdict != "mixed" or followed.score is None:
        return {"pass": colours.better, "fail": colours.worse}.get(followed.verdict, colours.warning)
    return blend(
        colours.better if followed.score > 0.5 else colours.worse, colours.warning, abs(2 * followed.score - 1)
    )


def _score(node: Node, edge: Edge | None, colours: Palette) -> str:
    score = formats.score(node.score, node.kind)
    split: str = "" if node.score is None else node.split
    if node.holdout_score is not None:
        split += f" · held-out {formats.score(node.holdout_score, node.kind)}"
    elif split and node.kind == "tracked" and edge and edge.delta:  # the footnote then holds its evidence
        split += f" · {fit(wording.measure(node), 84, 12)}"
    ink, used = colours.muted if node.score is None else colours.text, width(score, 19, bold=True) + 4
    beside = _text(48.5, split, 12, colours.muted, x=LEFT + used, room=ROOM - used)
    return _text(48.5, score, 19, ink, bold=True) + beside


def _progress(node: Node, colours: Palette) -> str:
    share = min(1, node.done / node.planned) if node.planned else 0
    bars = ((colours.border, ROOM), (colours.accent, ROOM * share))
    return "".join(
        f'<rect x="{LEFT}" y="39" width="{size:.0f}" height="7" rx="3.5" fill="{ink}"/>' for ink, size in bars
    )


def _footnote(node: Node, edge: Edge | None) -> str:
    notes = [
        f"{node.done:,} of {node.planned:,}" if node.status == "running" and node.planned else "",
        formats.count(node.errors, "error") if node.errors else "",
        "within noise" if wording.is_noise(node, edge) else _evidence(node, edge),
        "archived" if node.archived else "",
    ]
    said = [note for note in notes if note] or [fit(wording.measure(node), ROOM - 76, 12.5)]
    return " · ".join(["Stopped early" if node.status == "stopped" else node.status.capitalize(), *said])


def _evidence(node: Node, edge: Edge | None) -> str:
    if node.kind != "tracked" or edge is None or not edge.delta:
        return ""
    return doubt(edge) or f"{edge.shared or 0:,} {edge.evidence}"


def _markers(node: Node, mark: str, colours: Palette) -> str:
    """Pills on the card's top edge, from the right."""
    looks = {"Group best": ("★ ", colours.warning), "In production": ("● ", colours.accent)}
    looks |= {"In shadow": ("◐ ", colours.neutral), mark: ("", colours.accent)}
    pills = [(*looks.get(text, ("", colours.neutral)), text) for text in [*wording.markers(node), mark] if text]
    parts, right, y = [], WIDTH - 8.0, -10
    for sign, ink, text in pills:
        size = width(sign + text, 11, bold=True) + 16
        if right - size < 0:  # the rest go on the bottom edge
            right, y = WIDTH - 8.0, HEIGHT - 6
        fill = ink if colours.dark else blend(ink, "#000000", 0.88)
        letters = colours.background if ink != colours.accent else "#ffffff"
        parts.append(f'<rect x="{right - size:.1f}" y="{y}" width="{size:.1f}" height="18" rx="9" fill="{fill}"/>')
        parts.append(_text(y + 13, sign + text, 11, letters, bold=True, x=right - size + 8))
        right -= size + 4
    return "".join(parts)


def _text(
    y: float, text: str, size: float, ink: str, *, bold: bool = False, x: float = LEFT, room: float = ROOM
) -> str:
    """Every text is given its length, so it fits in whatever font the reader has, and no figure is cut short."""
    length = min(width(text, size, bold=bold), room)
    if length <= 0:
        return ""
    look = f'font-size="{size}" font-weight="{700 if bold else 400}" fill="{ink}"'
    fitted = f'textLength="{length:.1f}" lengthAdjust="spacingAndGlyphs"'
    return f'<text x="{x:.1f}" y="{y}" {look} {fitted}>{escape(text)}</text>'


def _box(height: int, *, y: float = 0, inset: float = 0, **look: object) -> str:
    attributes = " ".join(f'{name.replace("_", "-")}="{value}"' for name, value in look.items())
    return f'<rect x="{inset}" y="{y}" width="{WIDTH - 2 * inset}" height="{height}" rx="10" {attributes}/>'


def _image(height: int, body: list[str], opacity: float = 1) -> str:
    size = f'width="{(WIDTH + 2 * MARGIN) * SCALE:.0f}" height="{(height + 2 * MARGIN) * SCALE:.0f}"'
    group = f'<g transform="scale({SCALE}) translate({MARGIN} {MARGIN})" opacity="{opacity}">{"".join(body)}</g>'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="{FONT}">{group}</svg>'
    return _data_url(svg)


@lru_cache(maxsize=1024)  # every click draws the same cards again
def _data_url(svg: str) -> str:
    return "data:image/svg+xml;charset=utf-8," + quote(svg.replace('"', "'"), safe=" ='/<>:,()")
