"""Below Compare's sentence: the forest plot, latency and cost, and the tests that moved."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.compare import ChangedTest, Movement, changed_tests, slices_of
from branchmark.analysis.breakdown import Breakdown, MetricRow, Shift
from branchmark.analysis.compare import Comparison
from branchmark.analysis.parting import compare_steps
from branchmark.analysis.sentence import largest, measure_lines
from branchmark.analysis.slicing import slice_name
from branchmark.model.base import fingerprint
from branchmark.model.chat import Reply
from branchmark.model.metric import MetricResult
from branchmark.model.result import Result
from branchmark.runs.sorting import METRIC
from pages.widgets.compare.aligned_steps import aligned_steps
from pages.widgets.compare.forest import Line, forest
from pages.widgets.elements.badges import verdict_badge
from pages.widgets.elements.choice import asked, url_select
from pages.widgets.elements.data_table import DataRow, Number, data_table
from pages.widgets.elements.figures import TONE_COLOURS, Figure, figure_cards
from pages.widgets.elements.markup import card, joined, note, row, show, tinted
from pages.widgets.elements.paging import pager
from pages.widgets.elements.text import block, word_diff
from pages.widgets.runs.number_table import number_changes
from pages.widgets.runs.slicing import choose_column, choose_slice, column_name, pooled_hint
from pages.widgets.runs.tool_table import tool_changes
from pages.widgets.shell.links import anchor, here, set_query, url
from pages.widgets.shell.shell import empty

SHOWN_ROWS, ALL_ROWS = 15, 200  # of each section of the plot, and of a page of every row
PAGE = 10
_NARROWING = ("by", "slice", "metric")  # the query parameters that narrow the broken and the fixed tests
_LABELS = {"behaviors": "behavior", "categories": "category"}
SHORT = 300
SAMPLED = 5000  # characters that tell whether two texts are related


def breakdown_view(actor: Actor, comparison: Comparison, breakdown: Breakdown) -> None:
    show(figure_cards(_measure(*line) for line in measure_lines(breakdown.measures)))
    column = choose_column(actor, comparison.child.id)
    with st.spinner("Reading the tests…"):
        sliced = slices_of(actor, comparison, column) if column else None
    drawn = {"": [_line(comparison, breakdown.total, None)] if breakdown.total else []}
    sections = {} if sliced else _sections(breakdown)
    if sliced:
        drawn[f"By {column_name(sliced.column)}"] = [_line(comparison, one, sliced.column) for one in sliced.slices]
    for title, (part, shifts) in sections.items():
        if shown := largest(shifts, SHOWN_ROWS):
            name = title if len(shown) == len(shifts) else f"{title}: {len(shown)} of {len(shifts):,}"
            drawn[name] = [_line(comparison, shift, part) for shift in shown]
    noise = "A hollow point is within noise. Of twenty rows that did not change, about one looks clear by chance."
    show(
        any(drawn.values()) and forest(drawn, "In points"),
        note(joined(["Click a row to open its tests.", noise, sliced and pooled_hint(sliced)], " ")),
    )
    if any(len(shifts) > SHOWN_ROWS for _, shifts in sections.values()):
        with (everything := st.expander("Every row", key="every_row", on_change="rerun")):
            if everything.open:
                _every_row(comparison, sections)
    number_changes(breakdown.numbers)
    tool_changes(breakdown.tools)


def changed_view(actor: Actor, comparison: Comparison, breakdown: Breakdown, movement: Movement) -> None:
    if behavior := st.query_params.get("behavior"):
        set_query(behavior=None, by="behavior", slice=slice_name(behavior))
    rows = [MetricRow("metrics", one.name) for one in breakdown.metrics]
    rows += [MetricRow("means", one.name) for one in breakdown.means]
    rows += [MetricRow("parts", name, one.name) for name, parts in breakdown.parts.items() for one in parts]
    metrics = {_key(metric): metric for metric in rows}
    chosen = asked("metric", metrics)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        by, part = choose_slice(actor, comparison.child.id)
        if len(metrics) > 1 or chosen:
            figures = {"metrics": "pass rate", "means": "mean"}
            names = {key: f"{one.name}: {one.part or figures[one.section]}" for key, one in metrics.items()}
            url_select("What moved", "metric", names, chosen, none="The run's score", width=230)
    narrowed: dict[str, Any] = {"by": by, "slice": part, "metric": metrics[chosen] if chosen else None}
    _, total = changed_tests(actor, comparison, movement, **narrowed, limit=0)
    if not total:
        tests = "No test of this slice" if part else "No shared test"
        empty(f"No test was {movement}", f"{tests} has a score that {'rose' if movement == 'fixed' else 'fell'}.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        behavior = next((one.name for one in breakdown.behaviors if (by, part) == ("behavior", one.name)), None)
        where = {"view": "tree", "set": comparison.child.test_set_id, "behavior": behavior}
        follow = behavior and anchor("runs", "Follow on the tree", symbol="route", look="quiet", **where)
        key = note(h.del_["Only in the baseline"], " ", h.ins["Only in this run"])
        show(row(note(f"{formats.count(total, 'test')} {movement}."), key, follow))
        listing = fingerprint(movement, comparison.parent.id, comparison.child.id, by, part, chosen)
        offset = pager(total, key=f"changed.{listing}", size=PAGE)
    changed, _ = changed_tests(actor, comparison, movement, **narrowed, offset=offset, limit=PAGE)
    show(card(_changed_test(test, comparison)) for test in changed)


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


def _key(metric: MetricRow) -> str:
    """As in the URL."""
    return ":".join(filter(None, metric))


def _sections(breakdown: Breakdown) -> dict[str, tuple[str | MetricRow, list[Shift]]]:
    """Each with what its rows are, as `_line` takes it."""
    return {
        "Behaviors": ("behaviors", breakdown.behaviors),
        "Categories": ("categories", breakdown.categories),
        "Metrics: pass rate": (MetricRow("metrics", ""), breakdown.metrics),
        "Graded metrics: mean": (MetricRow("means", ""), breakdown.means),
        **{f"Parts of {name}": (MetricRow("parts", name), shifts) for name, shifts in breakdown.parts.items()},
    }


def _line(comparison: Comparison, shift: Shift, part: str | MetricRow | None) -> Line:
    """`part` is a list of the breakdown, a sliced column, a row that the shift's name completes, or None for all."""
    of_tests: dict[str, str | None] = {}
    if isinstance(part, MetricRow):
        metric = part._replace(part=shift.name) if part.name else part._replace(name=shift.name)
        of_tests["metric"], of_results = _key(metric), {"sort": METRIC + metric.name}
    else:
        if part in _LABELS:
            of_tests = {"by": _LABELS[part], "slice": slice_name(shift.name)}
        elif part:
            of_tests = {"by": part, "slice": shift.name}
        of_results = {name: value for name, value in of_tests.items() if value}
    narrowed = dict.fromkeys(_NARROWING) | of_tests
    fixed, broken = (here(tab=tab, **narrowed) for tab in ("Fixed tests", "Broken tests"))
    results = url("run", run=comparison.child.id, **of_results)
    notes: dict[str, h.Node] = {
        "Baseline → run": f"{formats.percent(shift.before)} → {formats.percent(shift.after)}",
        "Fixed": h.a(href=fixed)[f"{shift.fixed:,}"] if shift.fixed else "0",
        "Broken": h.a(href=broken)[f"{shift.broken:,}"] if shift.broken else "0",
        "Tests": h.a(href=results, title="This run's results")[f"{shift.shared:,}"],
    }
    opens = fixed if shift.delta > 0 else broken if shift.broken else results
    return Line(h.a(href=opens)[shift.name], shift, notes, total=part is None)


def _every_row(comparison: Comparison, sections: Mapping[str, tuple[str | MetricRow, list[Shift]]]) -> None:
    listed = [(title, part, shift) for title, (part, shifts) in sections.items() for shift in shifts]
    offset = pager(len(listed), key="every_row.page", size=ALL_ROWS)
    groups = groupby(listed[offset : offset + ALL_ROWS], lambda entry: entry[0])
    lines = {title: [_line(comparison, shift, part) for _, part, shift in group] for title, group in groups}
    show(forest(lines, "In points"))


def _changed_test(changed: ChangedTest, comparison: Comparison) -> Iterator[h.Node]:
    test, old, new = changed.child.test, changed.parent.reply or Reply(""), changed.child.reply or Reply("")
    was, place = (f"{result.position}.{result.repeat}" for result in (changed.parent, changed.child))
    in_part = bool({changed.before, changed.after} - {0, 1})
    where = {"view": "tree", "set": comparison.child.test_set_id, "test": test.id, "node": comparison.child.id}
    yield row(
        h.span[verdict_badge(changed.parent.verdict), " → ", verdict_badge(changed.child.verdict)],
        in_part and h.span[f"{formats.percent(changed.before)} → {formats.percent(changed.after)}"],
        h.span(".gray.rest")[joined([test.behavior, test.category])],
        anchor("run", "Open the result", symbol="open_in_full", look="quiet", run=comparison.child.id, result=place),
        anchor("run", "Open the baseline's", symbol="history", look="quiet", run=comparison.parent.id, result=was),
        anchor("runs", "Follow on the tree", symbol="route", look="quiet", **where),
    )
    yield block(test.text) if len(test.text) > SHORT or "\n" in test.text else h.h4[test.text]
    if test.expected:
        yield note(f"Expected: {formats.shorten(' or '.join(test.expected), SHORT)}")
    if compared := compare_steps(changed.parent, changed.child):
        yield aligned_steps(compared), note("Output")
    yield _diff(_said(old), _said(new))
    if _said(old) == _said(new):
        yield note("Both runs gave this same output.")
    if old.context != new.context:
        yield note("Retrieved context"), _diff("\n\n".join(old.context), "\n\n".join(new.context))
    elif old.context:
        yield note("Retrieved context: the same in both runs.")
    yield _reasons(changed.parent, changed.child)


def _diff(before: str, after: str) -> h.Node:
    """Texts that have little in common are easier to read whole than interleaved."""
    old, new = (set(text[:SAMPLED].lower().split()) for text in (before, after))
    if old and new and len(old & new) < min(len(old), len(new)) / 3:
        return word_diff(before, ""), word_diff("", after)
    return word_diff(before, after)


def _said(reply: Reply) -> str:
    turns = (turn for turn in reply.transcript if turn.role != "tool" and turn.content)
    return "\n\n".join(f"{turn.role.capitalize()}: {turn.content}" for turn in turns) or reply.output


def _reasons(parent: Result, child: Result) -> list[h.Element]:
    """What each metric that moved said of the worse of the two outputs."""

    def state(metric: MetricResult) -> tuple[object, ...]:
        return metric.passed, metric.value, metric.parts

    worse, better = sorted((parent, child), key=lambda result: result.score or 0)
    unmoved = {metric.name: state(metric) for metric in better.metrics}
    where = "in the baseline" if worse is parent else "in this run"
    return [
        note(h.b[metric.name], f" {where}: {formats.shorten(metric.error or metric.reason or 'failed', SHORT)}")
        for metric in worse.metrics
        if unmoved.get(metric.name, (True, 1, None)) != state(metric) and (metric.passed or metric.fell_short)
    ]
