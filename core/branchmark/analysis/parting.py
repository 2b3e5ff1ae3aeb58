"""Where two results' steps part, in a sentence and in a few lines of text."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rapidfuzz.distance import Prefix

from branchmark.analysis.alignment import (
    Alignment,
    Parting,
    after_reply,
    align,
    canonical,
    has_actions,
    without_thoughts,
)
from branchmark.analysis.step_text import call_text, literal, step_line, step_name
from branchmark.endpoints.replies import as_text
from branchmark.formats import count, shorten
from branchmark.model.chat import Step
from branchmark.model.result import Result

ROWS_BEFORE, ROWS_AFTER = 3, 6  # of the parting, in text
_ABSENT: Any = object()


@dataclass(frozen=True)
class ComparedSteps:
    before: Sequence[Step]
    after: Sequence[Step]
    alignment: Alignment

    @property
    def sentence(self) -> str:
        """Steps are numbered from 1, as in this run's timeline."""
        parting, rows = self.alignment.parting, self.alignment.rows
        order = " The calls of one batch came in another order." * self.alignment.reordered
        if parting is None:
            return f"Both runs took the same steps.{order}"
        if parting.cause == "text":
            return f"Both runs made the same calls and got the same results. Only the model's words differ.{order}"
        earlier = next((row.after for row in rows[: parting.row] if row.change == "result"), None)
        if earlier is None:
            return self._event(parting)
        result = f"{step_name(self.after[earlier])} had returned something else"
        return f"{self._event(parting)} At step {earlier + 1}, {result}."

    def record(self) -> dict[str, Any]:
        return {"sentence": self.sentence, "diff": self.diff(), **asdict(self.alignment)}

    def diff(self, width: int = 80) -> list[str]:
        """The steps around the parting: `-` is the baseline and `+` this run, and `>` marks the parting."""
        rows, parting = self.alignment.rows, self.alignment.parting
        if parting is None or parting.cause == "text":
            return []
        start, end = max(0, parting.row - ROWS_BEFORE), parting.row + 1 + ROWS_AFTER
        lines = [f"         … {start:,} before"] * (start > 0)
        for at, row in enumerate(rows[start:end], start):
            sides = [("-", row.before, self.before), ("+", row.after, self.after)]
            for sign, index, steps in [(" ", row.after, self.after)] if row.change in ("same", "text") else sides:
                if index is not None:
                    mark = ">" if at == parting.row else " "
                    lines.append(f"{mark} {sign} {index + 1:>3}  {step_line(steps[index], width)}")
        return lines + [f"         … {len(rows) - end:,} more"] * (end < len(rows))

    def _event(self, parting: Parting) -> str:
        was = None if parting.before is None else self.before[parting.before]
        now = None if parting.after is None else self.after[parting.after]
        if now is None or parting.after is None:
            return f"This run ended after {count(len(self.after), 'step')}, where the baseline {_did(was)}."
        return f"At step {parting.after + 1}, {self._difference(parting, was, now)}."

    def _difference(self, parting: Parting, was: Step | None, now: Step) -> str:
        name = step_name(now)
        if was is None:
            return f"this run {_did(now)}, where the baseline had ended"
        match parting.cause:
            case "arguments":
                old, new = _first_difference(without_thoughts(was.input), without_thoughts(now.input))
                return f"this run called {name} with {new}, where the baseline had {old}"
            case "removed":
                return f"this run skipped {_named(was)} and {_did(now)}"
            case "added":
                return f"this run {_did(now)}, an extra step"
            case "batch":
                ahead = _has_company(self.after, parting.after) and not _has_company(self.before, parting.before)
                if ahead:
                    return f"this run {_did(now)} in parallel with other calls, where the baseline waited for them"
                return f"{call_text(now)} is in another batch of parallel calls than in the baseline"
            case "turn":
                if parting.after in after_reply(self.after):
                    return f"this run {_did(now)} only after a reply, where the baseline did so straight away"
                return f"this run {_did(now)} straight away, where the baseline replied to the user first"
            case "error":
                where = "this run" if now.error else "the baseline"
                return f"{name} failed only in {where}: {shorten(now.error or was.error or '', 160).rstrip('.')}"
            case "result":
                old, new = _excerpts(was.error or as_text(was.output), now.error or as_text(now.output))
                return f"the same call to {name} returned {new or 'nothing'}, where the baseline got {old or 'nothing'}"
        return f"this run {_did(now)}, where the baseline {_did(was)}"


def compare_steps(parent: Result, child: Result) -> ComparedSteps | None:
    """None where neither did more than answer."""
    old, new = (result.reply or result.fragment for result in (parent, child))
    if not (old and new and (has_actions(old) or has_actions(new))):
        return None
    before, after = old.steps, new.steps
    return ComparedSteps(before, after, align(before, after))


def _has_company(steps: Sequence[Step], index: int | None) -> bool:
    """Whether the step has another call beside it."""
    return index is not None and sum(step.kind == "tool" for step in steps[max(0, index - 1) : index + 2]) > 1


def _named(step: Step) -> str:
    return "a model call that failed" if step.kind == "model" else call_text(step)


def _did(step: Step | None) -> str:
    if step is None:
        return "had ended"
    if step.kind == "model":
        return f"got an error from the model ({shorten(step.error, 120)})" if step.error else "answered"
    return f"ran {step_name(step)}" if step.kind == "other" else f"called {call_text(step)}"


def _first_difference(old: Any, new: Any, path: str = "") -> tuple[str, str]:
    """The first argument that differs, however deep it lies, as each side has it."""
    parts: list[tuple[str, Any, Any]] = []
    if isinstance(old, dict) and isinstance(new, dict):
        parts = [(f"{path}.{key}", old.get(key, _ABSENT), new.get(key, _ABSENT)) for key in sorted(old | new)]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        parts = [(f"{path}[{index}]", *pair) for index, pair in enumerate(zip(old, new, strict=True))]
    for inner, was, now in parts:
        if canonical([was]) != canonical([now]):
            return _first_difference(was, now, inner)
    name = shorten(path.removeprefix("."), 80)
    texts = zip((old, new), _excerpts(literal(old), literal(new)), strict=True)
    was, now = (f"no {name}" if value is _ABSENT else f"{name}={text}" if name else text for value, text in texts)
    return was, now


def _excerpts(old: str, new: str, width: int = 80) -> tuple[str, str]:
    """Long texts are shown from just before their first difference."""
    start = Prefix.similarity(old, new) - width // 4
    if start > 0 and max(len(old), len(new)) > width:
        old, new = f"…{old[start:]}", f"…{new[start:]}"
    return shorten(old, width), shorten(new, width)
