"""Tables with a column for each run, headed by its score and its delta: of tests, of settings and of metrics."""

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.side_by_side import TestAcross, tests_across
from branchmark.analysis.matrix import Which
from branchmark.analysis.side_by_side import ComparedRun, SideBySide
from branchmark.lineage.settings import canonical, value_text
from branchmark.model.result import Result
from branchmark.model.run import ACTIVE
from pages.widgets.elements.badges import status_badge, verdict_badge
from pages.widgets.elements.choice import url_switch, url_toggle
from pages.widgets.elements.figures import TONE_COLOURS, interval_text, marked_delta, moved_text
from pages.widgets.elements.markup import badge, joined, meter, note, row, show, tinted
from pages.widgets.elements.paging import pager
from pages.widgets.shell.links import anchor, url

PAGE = 10
SHOWN_CHARACTERS = 1500  # of a cell; the result's own page has the rest
_WORST_FIRST = {"fail": 0, "error": 1, None: 2, "pass": 3}
_NONE = {
    "disagree": "The runs agree on every test that two of them scored.",
    "errors": "No test has an error.",
}


def tests_matrix(actor: Actor, found: SideBySide) -> None:
    counts = {"all": found.tests, "disagree": found.disagreements, "errors": found.with_errors}
    # The labels hold no counts, as Streamlit knows a choice by its label and a running run changes them.
    labels = {"all": "All tests", "disagree": "Where they disagree", "errors": "With errors"}
    ids = [run.id for run in found.runs]
    with st.container(horizontal=True, vertical_alignment="center"):
        which = cast(Which, url_switch("Tests", "show", labels, "all"))
        st.caption(f"They disagree on {found.disagreements:,} of {formats.count(found.tests, 'test')}.")
    place = st.container()
    offset = pager(counts[which], key=f"across.{which}.{'.'.join(ids)}", size=PAGE)
    tests, _ = tests_across(actor, ids, which, offset, PAGE)
    rows = [[_test_head(test), *(_outcome(run, test) for run in found.runs)] for test in tests]
    with place:
        _matrix(found, "Test", rows, _NONE.get(which, ""))


def settings_matrix(found: SideBySide) -> None:
    everything = url_toggle("Also those that are the same", "same")
    first = [run.id for run in found.runs].index(found.baseline)
    rows = []
    for setting in found.settings:
        if everything or setting.differs:
            cells = [
                h.td(class_={"changed": canonical(value) != canonical(setting.values[first])})[
                    tinted("gray", "unset") if value is None else _prose(value_text(value))
                ]
                for value in setting.values
            ]
            rows.append([h.th(scope="row")[setting.name, note(setting.lever)], *cells])
    _matrix(found, "Setting", rows, "No setting differs.")


def metrics_matrix(found: SideBySide) -> None:
    lines = {
        name: [formats.score(run.metrics.get(name), run.kind) for run in found.runs]
        for name in dict.fromkeys(name for run in found.runs for name in run.metrics)
    }
    measures = {
        "Median latency": [formats.duration(run.latency) for run in found.runs],
        "Cost": [formats.money(run.cost, at_most=run.cost_at_most) for run in found.runs],
    }
    rows = [
        [h.th(scope="row")[name], *(h.td[text] for text in texts)]
        for name, texts in (*lines.items(), *measures.items())
        if set(texts) != {formats.NOTHING}
    ]
    _matrix(found, "Metric", rows, "These runs have no other metrics.")


def _matrix(found: SideBySide, corner: str, rows: Sequence[Iterable[h.Node]], if_none: str) -> None:
    heads = (h.th(scope="col")[h.div(".stack")[_run_head(run, found.baseline)]] for run in found.runs)
    table = h.table(aria_label=f"{corner}s by run", style=f"--runs:{len(found.runs)}")[
        h.thead[h.tr[h.th(".gray", scope="col")[corner], heads]], h.tbody[(h.tr[cells] for cells in rows)]
    ]
    several = sum(bool(run.comparison and run.comparison.interval) for run in found.runs) > 1
    show(
        h.div(".table.matrix", tabindex="0")[table],
        not rows and note(if_none),
        several and note("Each interval stands alone. The best of several runs tends to look better than it is."),
    )


def _run_head(run: ComparedRun, baseline: str) -> Iterator[h.Node]:
    against = run.comparison
    yield h.b[anchor("run", formats.shorten(run.name, 60), run=run.id)]
    # A percentage in this place would be read as the score.
    done = f" · {run.done:,} of {run.planned:,}" if run.score is None and run.done < run.planned else ""
    yield row(
        run.score is not None and h.strong[formats.score(run.score, run.kind)],
        run.status != "succeeded" and status_badge(run.status, done),
        run.id == baseline and badge("Baseline", "primary"),
    )
    yield run.status in ACTIVE and meter(run.done, run.planned)
    errors, cut_off = (
        formats.count(run.errors, "error") * bool(run.errors),
        f"{run.cut_off:,} cut off" * bool(run.cut_off),
    )
    measure = run.metric and run.metric + ", lower is better" * (run.direction == "lower")
    if warnings := joined([measure, errors and tinted("orange", errors), cut_off and tinted("orange", cut_off)]):
        yield note(warnings)
    if against is None:
        return
    link = h.a(href=url("compare", parent=baseline, child=run.id, shared="1" if against.shared_only else None))
    if against.delta is None:
        told = run.score is not None and not against.unscored
        yield h.span[link[run.verdict.capitalize()] if told else note(run.verdict.capitalize())]
        yield told and note(against.reason)
        return
    delta = tinted(TONE_COLOURS[against.tone], h.b[marked_delta(against.delta, against.tone, against.kind)])
    yield h.span[link[delta], " ", tinted("gray", run.verdict)]
    yield against.interval and note(interval_text(against, against.kind, "95%: "))
    again = "by re-scored outputs" * ((against.parent.id, against.child.id) != (baseline, run.id))
    caveats = [caveat for caveat in run.caveats if caveat not in run.verdict]
    yield note(joined([moved_text(against), *caveats, again]))


def _test_head(across: TestAcross) -> h.Element:
    test = across.test
    expected = test.expected and note(f"Expected: {formats.shorten(' or '.join(test.expected), 200)}")
    return h.th(scope="row")[h.div(".stack")[_prose(test.text), expected or None]]


def _outcome(run: ComparedRun, across: TestAcross) -> h.Element:
    """Of several repeats it shows the worst."""
    results = across.results.get(run.id)
    if results is None:
        return h.td[note("Not in this run")]
    if not results:
        ended = "Stopped before this test" if run.status == "stopped" else "Not reached"
        return h.td[note("Waiting" if run.status in ACTIVE else ended)]
    worst = min(results, key=lambda result: (_WORST_FIRST[result.verdict], result.score or 0))
    scores = [result.score for result in results if result.score is not None]
    passed = sum(result.verdict == "pass" for result in results)
    notes = [
        run.metric and scores and formats.percent(sum(scores) / len(scores)),
        len(results) > 1 and f"{passed} of {len(results)} passed",
        worst.reply and worst.reply.cut_off and "cut off",
    ]
    opens = anchor("run", verdict_badge(worst.verdict), run=run.id, result=f"{worst.position}.{worst.repeat}")
    told = joined(part or None for part in notes)
    return h.td(class_=worst.verdict)[h.div(".stack")[row(opens, told and note(told)), _prose(_said(worst))]]


def _said(result: Result) -> str:
    if not result.reply:
        return result.error or ""
    calls = (f"{call.name}({call.arguments})" for call in result.reply.tool_calls)
    return "\n".join(filter(None, [result.reply.output, *calls]))


def _prose(text: str) -> h.Element:
    return h.div(".prose")[text[:SHOWN_CHARACTERS] + "…" * (len(text) > SHOWN_CHARACTERS)]
