"""Below Compare's sentence: the forest plot, latency and cost, and the tests that moved."""

from collections.abc import Iterator
from itertools import groupby

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.compare import ChangedTest, Movement, changed_tests
from branchmark.analysis.breakdown import Breakdown, Shift
from branchmark.analysis.compare import Comparison
from branchmark.analysis.sentence import largest, measure_lines
from branchmark.model.chat import Reply
from branchmark.model.metric import MetricResult
from branchmark.model.result import Result
from pages.widgets.compare.forest import Line, forest
from pages.widgets.elements.badges import verdict_badge
from pages.widgets.elements.choice import asked, url_select
from pages.widgets.elements.data_table import DataRow, Number, data_table
from pages.widgets.elements.figures import TONE_COLOURS, Figure, figure_cards
from pages.widgets.elements.markup import card, joined, note, row, show, tinted
from pages.widgets.elements.paging import pager
from pages.widgets.elements.text import block, word_diff
from pages.widgets.shell.links import anchor
from pages.widgets.shell.shell import empty

SHOWN_ROWS, ALL_ROWS = 15, 200  # of each section of the plot, and of a page of every row
PAGE = 10
SHORT = 300
SAMPLED = 5000  # characters that tell whether two texts are related


def breakdown_view(breakdown: Breakdown) -> None:
    sections = {
        "Behaviors": breakdown.behaviors,
        "Categories": breakdown.categories,
        "Metrics: pass rate": breakdown.metrics,
        "Graded metrics: mean": breakdown.means,
    }
    drawn = {"": [_line(breakdown.total, total=True)] if breakdown.total else []}
    for title, shifts in sections.items():
        if shown := largest(shifts, SHOWN_ROWS):
            name = title if len(shown) == len(shifts) else f"{title}: {len(shown)} of {len(shifts):,}"
            drawn[name] = [_line(shift) for shift in shown]
    show(
        figure_cards(_measure(*line) for line in measure_lines(breakdown.measures)),
        any(drawn.values()) and forest(drawn, "In points"),
        note("A hollow point is within noise. Of twenty rows that did not change, about one looks clear by chance."),
    )
    if any(len(shifts) > SHOWN_ROWS for shifts in sections.values()):
        with (everything := st.expander("Every row", key="every_row", on_change="rerun")):
            if everything.open:
                _every_row(sections)


def changed_view(actor: Actor, comparison: Comparison, breakdown: Breakdown, movement: Movement) -> None:
    if not getattr(comparison, movement):
        empty(f"No test was {movement}", f"No shared test's score {'rose' if movement == 'fixed' else 'fell'}.")
        return
    counts = {shift.name: getattr(shift, movement) for shift in breakdown.behaviors if getattr(shift, movement)}
    behavior = asked("behavior", counts)
    with st.container(horizontal=True, vertical_alignment="center"):
        options = {name: f"{name} ({count:,})" for name, count in counts.items()}
        if len(counts) > 1:
            url_select("Behavior", "behavior", options, behavior, none="All behaviors")
        where = {"view": "tree", "set": comparison.child.test_set_id, "behavior": behavior}
        key = note(h.del_["Only in the baseline"], " ", h.ins["Only in this run"])
        show(row(behavior and anchor("runs", "Follow on the tree", symbol="route", look="quiet", **where), key))
        total = counts[behavior] if behavior else getattr(comparison, movement)
        offset = pager(total, key=f"{movement}.{comparison.parent.id}.{comparison.child.id}.{behavior}", size=PAGE)
    tests, _ = changed_tests(actor, comparison, movement, behavior=behavior, offset=offset, limit=PAGE)
    show(card(_changed_test(test, comparison)) for test in tests)


def secondary_metrics(comparison: Comparison) -> None:
    before, after = comparison.parent.metrics, comparison.child.metrics
    rows: list[DataRow] = []
    for name in after | before:
        sides = {"Baseline": before.get(name), "Run": after.get(name)}
        cells = {title: Number(value, formats.number(value)) for title, value in sides.items() if value is not None}
        if comparison.comparable and len(cells) == len(sides):
            difference = after[name] - before[name]
            cells["Difference"] = Number(difference, formats.delta(difference, "tracked"))
        rows.append({"Metric": name, **dict.fromkeys(sides), **cells})
    if rows:
        show(h.h3["Secondary metrics"])
        data_table(rows, "Secondary metrics")


def _measure(label: str, before: str, after: str, change: str) -> Figure:
    """Less is better, except that the length of outputs is neither."""
    tone = "neutral" if label.startswith("Output") else {"+": "worse", "−": "better"}.get(change[:1], "neutral")
    moved = (tinted(TONE_COLOURS[tone], change), f" from {before}") if change else f"It was {before}"
    return Figure(label, after, [moved])


def _line(shift: Shift, *, total: bool = False) -> Line:
    notes = {
        "Baseline → run": f"{formats.percent(shift.before)} → {formats.percent(shift.after)}",
        "Fixed": f"{shift.fixed:,}",
        "Broken": f"{shift.broken:,}",
        "Tests": f"{shift.shared:,}",
    }
    return Line(shift.name, shift, notes, total)


def _every_row(sections: dict[str, list[Shift]]) -> None:
    listed = [(title, shift) for title, shifts in sections.items() for shift in shifts]
    offset = pager(len(listed), key="every_row.page", size=ALL_ROWS)
    groups = groupby(listed[offset : offset + ALL_ROWS], lambda pair: pair[0])
    show(forest({title: [_line(shift) for _, shift in group] for title, group in groups}, "In points"))


def _changed_test(changed: ChangedTest, comparison: Comparison) -> Iterator[h.Node]:
    test, old, new = changed.child.test, changed.parent.reply or Reply(""), changed.child.reply or Reply("")
    in_part = bool({changed.before, changed.after} - {0, 1})
    where = {"view": "tree", "set": comparison.child.test_set_id, "test": test.id, "node": comparison.child.id}
    yield row(
        h.span[verdict_badge(changed.parent.verdict), " → ", verdict_badge(changed.child.verdict)],
        in_part and h.span[f"{formats.percent(changed.before)} → {formats.percent(changed.after)}"],
        h.span(".gray.rest")[joined([test.behavior, test.category])],
        anchor("runs", "Follow on the tree", symbol="route", look="quiet", **where),
    )
    yield block(test.text) if len(test.text) > SHORT or "\n" in test.text else h.h4[test.text]
    if test.expected:
        yield note(f"Expected: {formats.shorten(' or '.join(test.expected), SHORT)}")
    yield _diff(_said(old), _said(new))
    if _said(old) == _said(new):
        yield note("Both runs gave this same output.")
    for title, before, after in (
        ("Retrieved context", "\n\n".join(old.context), "\n\n".join(new.context)),
        ("Tool calls", _calls(old), _calls(new)),
    ):
        if before != after:
            yield note(title), _diff(before, after)
        elif before:
            yield note(f"{title}: the same in both runs.")
    yield _reasons(changed.parent, changed.child)


def _diff(before: str, after: str) -> h.Node:
    """Texts that have little in common are easier to read whole than interleaved."""
    old, new = (set(text[:SAMPLED].lower().split()) for text in (before, after))
    if old and new and len(old & new) < min(len(old), len(new)) / 3:
        return word_diff(before, ""), word_diff("", after)
    return word_diff(before, after)


def _said(reply: Reply) -> str:
    return "\n\n".join(f"{turn.role.capitalize()}: {turn.content}" for turn in reply.transcript) or reply.output


def _calls(reply: Reply) -> str:
    return "\n".join(f"{call.name}({call.arguments})" for call in reply.tool_calls)


def _reasons(parent: Result, child: Result) -> list[h.Element]:
    """What each metric that moved said of the worse of the two outputs."""

    def state(metric: MetricResult) -> tuple[bool | None, float | None]:
        return metric.passed, metric.value

    worse, better = sorted((parent, child), key=lambda result: result.score or 0)
    unmoved = {metric.name: state(metric) for metric in better.metrics}
    where = "in the baseline" if worse is parent else "in this run"
    return [
        note(h.b[metric.name], f" {where}: {formats.shorten(metric.error or metric.reason or 'failed', SHORT)}")
        for metric in worse.metrics
        if unmoved.get(metric.name, (True, 1)) != state(metric)
    ]
