"""Two outputs side by side, and what their wins, losses and ties come to."""

from collections.abc import Iterator, Mapping, Sequence

import htpy as h

from branchmark import formats
from branchmark.lineage.preference import counts
from branchmark.model.chat import Block
from branchmark.model.preference import JudgedPair, Margin, Outcome, Votes
from pages.widgets.elements.figures import TONE_COLOURS, Figure, marked_delta
from pages.widgets.elements.markup import Colour, badge, joined, note, row, tinted
from pages.widgets.elements.text import block

CHOSEN: dict[Outcome, str] = {"win": "this run", "loss": "the baseline", "tie": "a tie", "error": "an error"}
_BADGES: dict[Outcome | None, tuple[str, Colour]] = {
    "win": ("This run wins", "green"),
    "loss": ("The baseline wins", "red"),
    "tie": ("Tie", "gray"),
    "error": ("Error", "orange"),
    None: ("Not judged", "gray"),
}
_PREFERS = {
    "parent": "it chose the baseline",
    "child": "it chose this run",
    "neither": "it saw a tie",
    None: "it failed",
}
_BACKGROUND = {"expected_answer", "reference", "system_prompt"}  # these stand below the outputs
SHORT = 300


def margin_figure(label: str, found: Margin) -> Figure:
    if found.delta is None or found.interval is None:
        return Figure(label, tinted("gray", formats.NOTHING), [counts(found)])
    doubt = "Incomplete: errors could turn the sign" if found.incomplete else found.within_noise and "Within noise"
    spread = f"95% interval {formats.delta_interval(found.interval)}, over {formats.count(found.tests, 'test')}"
    colour = TONE_COLOURS["neutral" if found.within_noise else found.tone]
    delta = tinted(colour, marked_delta(found.delta, found.tone, "evaluation"))
    return Figure(label, delta, [counts(found), spread, doubt])


def vote_figures(votes: Votes | None) -> Iterator[Figure]:
    if votes:
        yield margin_figure(f"People ({formats.count(len(votes.voters), 'voter')})", votes)
    if votes and votes.compared:
        notes = [
            f"{votes.agreed:,} of {formats.count(votes.compared, 'vote')}",
            f"{votes.opposed:,} chose the opposite",
        ]
        yield Figure("Agreement with the judge", formats.percent(votes.agreed / votes.compared), notes)


def side_by_side(given: Sequence[Block], sides: Mapping[str, Sequence[Block]]) -> Iterator[h.Node]:
    yield _blocks([one for one in given if one[0] not in _BACKGROUND], plain="user")
    columns = (h.div(".stack")[h.b[title], _blocks(side) or note("No output")] for title, side in sides.items())
    yield h.div(".cards", style="--least: 18rem")[columns]
    yield _blocks([one for one in given if one[0] == "expected_answer"])
    if background := [one for one in given if one[0] in _BACKGROUND - {"expected_answer"}]:
        yield h.details[h.summary["What both runs were given"], _blocks(background)]


def judged_pair(pair: JudgedPair) -> Iterator[h.Node]:
    same = pair.outcome == "tie" and not pair.opinions
    yield row(
        badge(*_BADGES[pair.outcome]),
        pair.flipped and badge("Flipped with the order", "orange"),
        same and badge("Identical"),
        tinted("gray", joined([formats.shorten(pair.test_id, 60), pair.repeat > 0 and f"repeat {pair.repeat + 1}"])),
    )
    sides = {"Both runs": pair.child} if same else {"Baseline": pair.parent, "This run": pair.child}
    yield from side_by_side(pair.input, sides)
    yield reasons(pair)
    yield bool(pair.votes) and note("Votes: ", joined(f"{name}: {CHOSEN[own]}" for name, own in pair.votes.items()))


def reasons(pair: JudgedPair) -> h.Node:
    orders = ("With the baseline as A", "With this run as A")
    return [
        note(h.b[f"{order}, {_PREFERS[opinion.prefers]}. "], formats.shorten(opinion.reason, 2000))
        for order, opinion in zip(orders, pair.opinions, strict=False)
    ], pair.error and note(tinted("orange", formats.shorten(pair.error, 2000)))


def _blocks(blocks: Sequence[Block], plain: str = "assistant") -> list[h.Node]:
    """A lone text in the `plain` role needs no label."""
    if [role for role, _ in blocks] == [plain]:
        text = blocks[0][1]
        is_title = plain == "user" and len(text) <= SHORT and "\n" not in text
        return [h.h4[text] if is_title else block(text) if text.strip() else note("Empty")]
    return [(note(role.replace("_", " ").capitalize()), block(text)) for role, text in blocks]
