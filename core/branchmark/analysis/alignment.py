"""Two trajectories of one test, step against step, and the first step at which they part."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import Any, Literal

from rapidfuzz.distance import Indel

from branchmark.model.chat import Reply, Step

THOUGHTS = ("thought", "thoughts", "reasoning", "rationale")

# `text` is a model's wording, and `call` is another step altogether.
Change = Literal["same", "text", "result", "error", "arguments", "call", "removed", "added"]
# `batch` is the same call, made beside others in one run and after them in the other.
# `turn` is the same call, made after a reply to the user in one run and straight away in the other.
Cause = Literal["call", "arguments", "removed", "added", "batch", "turn", "error", "result", "text"]


@dataclass(frozen=True, slots=True)
class Row:
    """Indexes into each side's steps."""

    before: int | None
    after: int | None
    change: Change


@dataclass(frozen=True, slots=True)
class Parting:
    """`before` and `after` are what each side did there. One is None if that side had ended."""

    cause: Cause
    row: int
    before: int | None
    after: int | None


@dataclass(frozen=True, slots=True)
class Alignment:
    rows: list[Row]  # without the model calls that only asked for tools
    parting: Parting | None
    reordered: bool = False  # only the order within a batch differs


@dataclass(frozen=True, slots=True, order=True)
class _Item:
    """A step, reduced to what can make a difference."""

    action: tuple[str, ...]  # kind, name and input; empty for mere words
    failed: bool
    result: str
    index: int


_Pair = tuple[_Item | None, _Item | None]
# Steps are paired by the first key, those that are left between the pairs by the second, and so on.
_KEYS: tuple[Callable[[_Item], Hashable], ...] = (
    lambda item: item.action or object(),
    lambda item: item.action[:2] or item.result,
    lambda item: item.action[:1],
)


def has_actions(reply: Reply | None) -> bool:
    """Whether its steps say more than its texts do."""
    return bool(reply and (reply.tool_calls or any(step.kind != "model" for step in reply.recorded_steps)))


def batches(steps: Sequence[Step]) -> list[list[int]]:
    """The indexes in groups: the calls that one answer of a model asked for, and each other step alone."""
    groups: list[list[int]] = []
    is_open = False
    for index, step in enumerate(steps):
        if is_open and step.kind != "model":
            groups[-1].append(index)
        else:
            is_open = step.kind == "tool" and index > 0 and steps[index - 1].kind == "model"
            groups.append([index])
    return groups


def align(before: Sequence[Step], after: Sequence[Step]) -> Alignment:
    """They part at the first different action, or at a call that fails on one side only.

    Results hold dates and ids, and models reword, so these count only where all actions are the same: first a reply
    before a call, then a result, then words. Ids, timing, tokens, key order and the order within a batch never count.
    """
    old, new = _batched(before), _batched(after)
    reordered = _actions(old) != _actions(new)
    place = {action: place for place, action in enumerate(dict.fromkeys(_actions(new + old)))}
    for batch in old + new:
        batch.sort(key=lambda item: (place.get(item.action, 0), item))
    pairs, parting = _split(old, new)
    rows = [Row(_index(was), _index(now), _change(was, now)) for was, now in pairs]

    def partings(cause: Cause, holds: Callable[[Row], bool]) -> list[Parting]:
        earlier = enumerate(rows[: parting.row if parting else None])
        return [Parting(cause, at, row.before, row.after) for at, row in earlier if holds(row)]

    if found := [*partings("error", lambda row: row.change == "error"), *filter(None, [parting])]:
        return Alignment(rows, found[0])
    old_waits, new_waits = after_reply(before), after_reply(after)
    found = partings("turn", lambda row: (row.before in old_waits) != (row.after in new_waits))
    found += partings("result", lambda row: row.change == "result")
    found += partings("text", lambda row: row.change != "same")[-1:]  # the answer is what is scored
    return Alignment(rows, found[0] if found else None, reordered)


def after_reply(steps: Sequence[Step]) -> set[int]:
    """The calls that came after the model had replied in words alone, as when it asks the user first."""
    calls = (batch for batch in batches(steps) if steps[batch[0]].kind == "tool" and batch[0] > 1)
    led_by = ((batch, steps[batch[0] - 2], steps[batch[0] - 1]) for batch in calls)
    waited = (batch for batch, reply, asking in led_by if reply.kind == asking.kind == "model" and reply.output)
    return {index for batch in waited for index in batch if steps[index].kind == "tool"}


def without_thoughts(arguments: Any) -> Any:
    """Models think aloud in some arguments, and never twice in the same words."""
    if not isinstance(arguments, dict):
        return arguments
    return {name: value for name, value in arguments.items() if not (name in THOUGHTS and isinstance(value, str))}


def canonical(value: Any) -> str:
    """Equal for the same JSON, whether parsed or not, in any key order, and with 1.0 for 1."""
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    try:
        return json.dumps(json.loads(text, parse_float=_number), sort_keys=True)
    except (ValueError, RecursionError):
        return text


def _number(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def _batched(steps: Sequence[Step]) -> list[list[_Item]]:
    items = ([_item(steps[index], index) for index in batch] for batch in batches(steps))
    said = ([item for item in batch if item.action or item.result] for batch in items)
    return [batch for batch in said if batch]


def _item(step: Step, index: int) -> _Item:
    if not step.error and (step.kind == "model" or (step.kind == "other" and not step.name)):
        return _Item((), False, canonical(step.output).strip() if step.output else "", index)
    arguments = without_thoughts(step.input)
    if step.kind == "tool" and step.input and not arguments and not step.error:  # a tool for thinking aloud
        return _Item((), False, canonical(step.input), index)
    # The input of any other step is usually the conversation so far.
    given = canonical({} if arguments is None else arguments) if step.kind in ("tool", "retrieval") else ""
    action = (step.kind, "" if step.kind == "model" else step.name or "", given)
    return _Item(action, bool(step.error), canonical(step.error or step.output), index)


def _index(item: _Item | None) -> int | None:
    return item.index if item else None


def _actions(side: Sequence[list[_Item]]) -> list[tuple[str, ...]]:
    return [item.action for batch in side for item in batch if item.action]


def _split(old: list[list[_Item]], new: list[list[_Item]]) -> tuple[list[_Pair], Parting | None]:
    """All pairs, and the first different action."""
    pairs: list[_Pair] = []
    olds, news = iter(old), iter(new)
    while True:
        (old_words, old_batch), (new_words, new_batch) = _next_batch(olds), _next_batch(news)
        (old_shared, old_own), (new_shared, new_own) = _shared(old_batch, new_batch), _shared(new_batch, old_batch)
        if old_own or new_own:
            break
        pairs += *_paired(old_words, new_words), *zip(old_shared, new_shared, strict=True)
        if not old_batch:
            return pairs, None
    old_rest, new_rest = [*old_own, *chain(*olds)], [*new_own, *chain(*news)]
    # The last words of a side that acts no more stand against the other's action.
    old_rest, new_rest = old_rest if old_batch else old_words[-1:], new_rest if new_batch else new_words[-1:]
    pairs += _paired(old_words if old_batch else old_words[:-1], new_words if new_batch else new_words[:-1])
    pairs += zip(old_shared, new_shared, strict=True)
    old_next, new_next = old_own or _next_actions(old, old_rest), new_own or _next_actions(new, new_rest)
    was, now = _counterparts(old_next, new_next)
    cause = _cause(was, now, old_rest, new_rest)
    if cause != "batch" and old_shared and not (old_own and new_own):  # one batch is a part of the other
        cause = "removed" if old_own else "added"
        was, now = (min(old_own), now) if old_own else (was, min(new_own))
    if cause == "batch":  # one side makes the call later, perhaps after some words
        old_said, new_said = (list(takewhile(lambda item: not item.action, rest)) for rest in (old_rest, new_rest))
        pairs += _paired(old_said, new_said)
        old_rest, new_rest = old_rest[len(old_said) :], new_rest[len(new_said) :]
    parting = Parting(cause, len(pairs), _index(was), _index(now))
    was, now = None if cause == "added" else was, None if cause == "removed" else now
    rests = [item for item in old_rest if item is not was], [item for item in new_rest if item is not now]
    return [*pairs, (was, now), *_paired(*rests)], parting


def _next_batch(side: Iterator[list[_Item]]) -> tuple[list[_Item], list[_Item]]:
    """The words up to the next actions, and those actions, if any are left."""
    words: list[_Item] = []
    for batch in side:
        words += (item for item in batch if not item.action)
        if actions := [item for item in batch if item.action]:
            return words, actions
    return words, []


def _next_actions(side: list[list[_Item]], rest: list[_Item]) -> list[_Item]:
    """The next batch of what is left of a side, or else its last words."""
    first = next((item for item in rest if item.action), None)
    return next(batch for batch in side if first in batch) if first else rest[-1:]


def _shared(batch: list[_Item], other: list[_Item]) -> tuple[list[_Item], list[_Item]]:
    """The actions that the other batch has too, and the rest."""
    left = Counter(item.action for item in other)
    shared: list[_Item] = []
    own: list[_Item] = []
    for item in batch:
        left[item.action] -= 1
        (shared if left[item.action] >= 0 else own).append(item)
    return shared, own


def _counterparts(old: list[_Item], new: list[_Item]) -> _Pair:
    """One step of each batch, as alike as can be, whatever their order."""
    for width in (3, 2):
        known = {item.action[:width]: item for item in sorted(old, reverse=True)}
        if alike := [item for item in new if item.action[:width] in known]:
            return known[min(alike).action[:width]], min(alike)
    return min(old, default=None), min(new, default=None)


def _cause(was: _Item | None, now: _Item | None, old_rest: list[_Item], new_rest: list[_Item]) -> Cause:
    if not (was and now):
        return "removed" if was else "added"
    if was.action == now.action:
        return "batch"
    # Where one side comes to the other's step later, and not the reverse, it has merely put a step in.
    old_catches_up = any(item.action == now.action for item in old_rest)
    new_catches_up = any(item.action == was.action for item in new_rest)
    if was.action and now.action and old_catches_up != new_catches_up:
        return "removed" if old_catches_up else "added"
    return "arguments" if was.action[:2] == now.action[:2] else "call"


def _paired(old: list[_Item], new: list[_Item], keys: Sequence[Callable[[_Item], Hashable]] = _KEYS) -> list[_Pair]:
    if not (old and new and keys):
        return [*((item, None) for item in old), *((None, item) for item in new)]
    codes: dict[Hashable, int] = {}
    coded = ([codes.setdefault(keys[0](item), len(codes)) for item in side] for side in (old, new))
    pairs: list[_Pair] = []
    old_from = new_from = 0
    for old_at, new_at, size in Indel.opcodes(*coded).as_matching_blocks():  # the last is empty, at both ends
        pairs += _paired(old[old_from:old_at], new[new_from:new_at], keys[1:])
        old_from, new_from = old_at + size, new_at + size
        pairs += zip(old[old_at:old_from], new[new_at:new_from], strict=True)
    return pairs


def _change(was: _Item | None, now: _Item | None) -> Change:
    if not (was and now):
        return "removed" if was else "added"
    if was.action != now.action:
        return "arguments" if was.action[:2] == now.action[:2] else "call"
    if was.failed != now.failed:
        return "error"
    return "same" if was.result == now.result else "result" if was.action else "text"
