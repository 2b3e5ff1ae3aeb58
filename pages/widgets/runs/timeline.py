"""A result's steps as a timeline. Each step is a line that opens."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import groupby

import htpy as h

from branchmark.analysis.alignment import batches
from branchmark.analysis.step_text import arguments_text, step_name
from branchmark.endpoints.replies import as_text
from branchmark.endpoints.tool_failures import failure_in
from branchmark.formats import count, duration, money, shorten
from branchmark.model.chat import Step
from pages.widgets.elements.markup import icon, joined, note, row, tinted
from pages.widgets.elements.text import block

PREVIEW = 200  # characters in a step's line
MOST_TEXT, LEAST_TEXT, ALL_TEXT = 5000, 200, 200_000  # of one text of a step, and of all that are sent at first
FIRST_STEPS, LAST_STEPS, SHOWN_ERRORS, LEAST_FOLDED = 20, 10, 10, 6  # a long timeline folds the others
_ICONS = {"model": "smart_toy", "tool": "build", "retrieval": "search", "other": "circle"}

Cut = Callable[[str], str]


def timeline(steps: Sequence[Step], *, whole: bool, long: list[tuple[str, str]]) -> h.Element:
    """Long texts are cut unless `whole` is set. If there are any, `long` gains all steps as JSON, with a label."""
    width = max(LEAST_TEXT, min(MOST_TEXT, ALL_TEXT // max(1, len(steps))))
    if any(len(text) > width for step in steps for _, text in _texts(step)):
        long.append(("Steps", as_text(list(map(asdict, steps)), indent=2)))

    def cut(text: str) -> str:
        return text if whole or len(text) <= width else text[:width] + "…"

    steps = list(map(_with_reported_error, steps))
    end = max((step.started + (step.latency or 0) for step in steps if step.started is not None), default=0)
    failed = [index for index, step in enumerate(steps) if step.error]
    in_sight = {*range(FIRST_STEPS), *range(len(steps) - LAST_STEPS, len(steps)), *failed[:SHOWN_ERRORS]}

    def drawn(batch: list[int]) -> h.Node:
        lines = [step_view(steps[index], index, cut, aside=_timing(steps[index], end)) for index in batch]
        calls = sum(steps[index].kind == "tool" for index in batch)
        return h.div(".batch")[note(f"{calls:,} calls in one batch"), lines] if calls > 1 else lines

    lines: list[h.Node] = []
    for hidden, group in groupby(batches(steps), in_sight.isdisjoint):
        own = list(group)
        first, last, nodes = own[0][0], own[-1][-1], list(map(drawn, own))
        about = joined([f"Steps {first + 1:,} to {last + 1:,}", *_totals(steps[first : last + 1])])
        lines.append(fold(about, nodes) if hidden and last - first >= LEAST_FOLDED else nodes)
    head = row(h.h4["Steps"], note(joined([*_totals(steps), end > 0 and duration(end)])))
    return h.div(".stack")[head, h.div(".steps", role="group", aria_label="Steps")[lines]]


def _with_reported_error(step: Step) -> Step:
    reports_one = step.kind == "tool" and not step.error and failure_in(step.output)
    return replace(step, output=None, error=as_text(step.output)) if reports_one else step


def fold(about: h.Node, nodes: h.Node) -> h.Element:
    return h.details(".fold")[h.summary[icon("unfold_more"), about], nodes]


def step_view(step: Step, index: int, cut: Cut, *, aside: h.Node = None) -> h.Element:
    line = h.summary[
        h.span(".number")[f"{index + 1:,}"],
        icon("error" if step.error else _ICONS[step.kind]),
        h.span(".gist")[h.b[step_name(step)], " ", _gist(step)],
        aside,
    ]
    return h.details(class_=["step", step.kind, {"failed": bool(step.error)}])[line, list(_inside(step, cut))]


def _outcome(step: Step) -> h.Node:
    if step.error:
        return tinted("red", shorten(step.error, PREVIEW))
    passages = step.kind == "retrieval" and isinstance(step.output, list)
    text = count(len(step.output), "passage") if passages else shorten(as_text(step.output), PREVIEW)
    return text and tinted("gray", text if step.kind == "model" else f"→ {text}")


def _gist(step: Step) -> h.Node:
    given = step.kind != "model" and shorten(arguments_text(step), PREVIEW)
    parts = [given and h.span[given], _outcome(step)]
    return joined(parts[::-1] if step.error else parts, " ")  # long arguments must not push an error out of sight


def _texts(step: Step) -> Iterator[tuple[str, str]]:
    titles = {"tool": ("Arguments", "Result"), "retrieval": ("Query", "Passages")}.get(step.kind, ("Input", "Output"))
    output = step.output
    if step.kind == "retrieval" and isinstance(output, list):
        output = "\n\n".join(f"{rank}. {as_text(passage)}" for rank, passage in enumerate(output, 1))
    for title, value in zip((*titles, "Error"), (step.input, output, step.error), strict=True):
        if text := as_text(value, indent=2):
            yield title, text


def _inside(step: Step, cut: Cut) -> Iterator[h.Node]:
    yield [(note(title), block(cut(text))) for title, text in _texts(step)]
    facts = [
        step.kind == "tool" and step.output is None and not step.error and "No result",
        step.started is not None and f"began after {duration(step.started)}",
        step.latency is not None and f"took {duration(step.latency)}",
        step.input_tokens is not None and f"{count(step.input_tokens, 'token')} in",
        step.output_tokens is not None and f"{count(step.output_tokens, 'token')} out",
        step.cost is not None and money(step.cost),
        step.tool_call_id and f"id {shorten(step.tool_call_id, 80)}",
    ]
    yield note(joined([step.kind.capitalize(), *facts]))


def _timing(step: Step, end: float) -> h.Node:
    tokens = (step.input_tokens or 0) + (step.output_tokens or 0)
    figures = h.span(".figures")[
        joined([tokens > 0 and count(tokens, "token"), step.latency is not None and duration(step.latency)])
    ]
    if not end:
        return figures
    place = step.started is not None and f"left:{step.started / end:.2%};width:{(step.latency or 0) / end:.2%}"
    return figures, h.span(".track")[place and h.span(style=place)]


def _totals(steps: Sequence[Step]) -> list[h.Node]:
    nouns = {"model": "model call", "tool": "tool call", "retrieval": "retrieval", "other": "other step"}
    counts = [count(n, noun) for kind, noun in nouns.items() if (n := sum(step.kind == kind for step in steps))]
    errors = sum(bool(step.error) for step in steps)
    return [*counts, errors > 0 and tinted("red", count(errors, "error"))]
