"""A run's results: filtered, sliced, sorted, paged, and each opening in a drawer that has a URL."""

import re
from collections.abc import Callable
from functools import partial

import htpy as h
import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.results import ResultFilter, ResultLine, get_result, list_results
from branchmark.actions.runs import RunDetail
from branchmark.formats import NOTHING, amount, count, duration, money, shorten
from branchmark.model.metric import JSON_FIELDS
from branchmark.model.run import ACTIVE
from branchmark.model.scores import split_part_key
from branchmark.runs.sorting import METRIC, metric_names, part_names
from branchmark.store.tables.runs import Run
from pages.widgets.elements.badges import verdict_badge
from pages.widgets.elements.choice import asked, search_box, url_select, url_switch, url_toggle
from pages.widgets.elements.markup import note, show
from pages.widgets.elements.paging import PAGE_SIZE, paged
from pages.widgets.elements.select import as_options
from pages.widgets.elements.table import Row, table
from pages.widgets.runs.result import result_view
from pages.widgets.runs.result_actions import result_actions
from pages.widgets.runs.review import review_controls
from pages.widgets.runs.slicing import choose_slice
from pages.widgets.shell.dialogs import DRAWER_WIDTH
from pages.widgets.shell.links import here, link
from pages.widgets.shell.shell import empty, explained

FILTERS = ("text", "show", "of", "failing", "held_out", "by", "slice", "sort")  # their query parameters
_VERDICTS = {"Failed": "fail", "Errors": "error", "Passed": "pass"}
_NEAR = "results.near"
_MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "latency": ("Latency", duration),
    "first_token": ("First token", duration),
    "cost": ("Cost", money),
    "judge_cost": ("Judges' cost", money),
    "length": ("Output length", "{:,.0f}".format),
    "input_tokens": ("Input tokens", "{:,.0f}".format),
    "output_tokens": ("Output tokens", "{:,.0f}".format),
}


def results_list(actor: Actor, detail: RunDetail) -> None:
    run = detail.run
    only = _filter(actor, detail)
    place, lines, offset, total = paged(partial(list_results, actor, run.id, only), listing=(run.id, only))
    if run.status in ACTIVE:
        st.button("Load the newest", icon=":material/refresh:", type="tertiary")
    with place:
        if lines:
            order = "" if only.sort else " Failures come first."
            hint = " They are held out: tuning on them spoils their score." if only.holdout else order
            show(note(f"{count(total, 'result')}.{hint} Click one to open it."), _table(run, lines, only.sort))
        elif only != ResultFilter(sort=only.sort):
            empty("No result matches", "Clear the search or a filter.")
        elif run.status in ACTIVE:
            empty("No results yet", "They appear as the run goes on.")
        else:
            empty("No results", "The run stopped before its first answer.")
    if _opened():
        _drawer(actor, run, only, offset, total)


def _filter(actor: Actor, detail: RunDetail) -> ResultFilter:
    run, summary, snapshot = detail.run, detail.summary, detail.snapshot
    behaviors = list(summary.behaviors) if summary else []
    metrics = _failures(detail)
    kinds = [*_VERDICTS, *(["Flaky"] if snapshot and snapshot.repeats > 1 else [])]
    behavior, metric = asked("of", behaviors), asked("failing", metrics)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        search = search_box("Search results", "text", "Search prompts and outputs")
        kind = url_switch("Verdict", "show", as_options(kinds))
        if len(behaviors) > 1 or behavior:
            url_select("Behavior", "of", as_options(behaviors), behavior, none="All behaviors", width=170)
        if len(metrics) > 1 or metric:
            url_select("Failed metric", "failing", metrics, metric, none="All metrics", width=170)
        holdout = run.planned > run.total and url_toggle("Held out", "held_out")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        sorts = _sorts(detail)
        sort = asked("sort", sorts)
        url_select("Sort", "sort", sorts, sort, none="Sort: failures first", width=250)
        by, part = choose_slice(actor, run.id, holdout=holdout)
    verdicts = (_VERDICTS[kind],) if kind in _VERDICTS else ()
    return ResultFilter(verdicts, search, behavior, metric, kind == "Flaky", holdout, by=by, slice=part, sort=sort)


def _failures(detail: RunDetail) -> dict[str, str]:
    """A metric that gives only plain numbers cannot fail."""
    tallies = detail.summary.metrics if detail.summary else {}
    failed = {name: f"Failed {name}" for name, tally in tallies.items() if tally.rate is not None}
    fields = _fields(detail).values()
    several = len({split_part_key(key)[0] for key in fields}) > 1
    for key in fields:
        metric, field = split_part_key(key)
        failed[key] = f"Wrong {shorten(field, 40)}" + f" ({metric})" * several
    return failed


def _fields(detail: RunDetail) -> dict[str, str]:
    """The parts that are right or wrong, so that results are filtered by them and not sorted."""
    definitions = detail.snapshot.metrics.definitions if detail.snapshot else []
    of_json = {metric.name for metric in definitions if metric.kind == JSON_FIELDS}
    return {name: key for name, key in part_names(detail.summary).items() if split_part_key(key)[0] in of_json}


def _sorts(detail: RunDetail) -> dict[str, str]:
    """Without the measures that no result of a finished run has."""
    summary, snapshot = detail.summary, detail.snapshot
    measures = list(_MEASURES)
    if summary:
        usage = summary.usage
        has = {"latency": summary.latency, "first_token": summary.first_token, "judge_cost": summary.judge_usage.cost}
        has |= {"cost": usage.cost, "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        measures = [name for name in measures if has.get(name, True)]
    sorts: dict[str, str] = {}
    metrics, fields = metric_names(snapshot, summary) if snapshot else [], _fields(detail)
    metrics += [name for name in part_names(summary) if name not in fields]
    for name in [*measures, *(METRIC + metric for metric in metrics)]:
        title, _ = _measure(name)
        sorts |= {f"-{name}": f"{title}, highest first", name: f"{title}, lowest first"}
    return sorts


def _measure(sort: str) -> tuple[str, Callable[[float], str]]:
    """Its title, and how its values read."""
    name = sort.removeprefix("-")
    return _MEASURES.get(name) or (shorten(name.removeprefix(METRIC), 40), amount)


def _table(run: Run, lines: list[ResultLine], sort: str | None) -> h.Element:
    rows: list[Row] = [
        {
            "Verdict": (verdict_badge(line.verdict), line.flaky and " flaky", line.reused and " reused"),
            "Prompt": h.a(href=here(result=_place(line)))[shorten(line.prompt, 200) or NOTHING],
            "Output": shorten(line.output if line.output is not None else line.error or "", 200),
            "Why": shorten(_why(line), 40),
            "Value": run.metric and line.score is not None and f"{line.score:.2f}",
            "Repeat": run.total > run.tests and line.repeat + 1,
            "Behavior": line.behavior,
            "Latency": line.latency is not None and duration(line.latency),
        }
        for line in lines
    ]
    right = ["Value", "Repeat", "Latency"]
    if sort:
        title, written = _measure(sort)
        right.append(f"{title} {'↓' if sort.startswith('-') else '↑'}")
        shown_twice = {"Latency": None} if sort.removeprefix("-") == "latency" else {}
        values = (NOTHING if line.sort_value is None else written(line.sort_value) for line in lines)
        rows = [{**row, **shown_twice, right[-1]: value} for row, value in zip(rows, values, strict=True)]
    return table(rows, "Results", wide=("Prompt", "Output"), right=right)


def _why(line: ResultLine) -> str:
    error = [line.error] if line.error and line.output is not None else []
    return ", ".join([*line.failed_metrics, *error, *(["cut off"] if line.cut_off else [])])


def _place(line: ResultLine) -> str:
    return f"{line.position}.{line.repeat}"


def _open(line: ResultLine) -> None:
    st.query_params["result"] = _place(line)


def _opened() -> tuple[int, int] | None:
    found = re.fullmatch(r"([0-9]{1,9})(?:\.([0-9]{1,3}))?", st.query_params.get("result", ""))
    return (int(found[1]), int(found[2] or 0)) if found else None


def _close() -> None:
    st.session_state.pop(_NEAR, None)
    st.query_params.pop("result", None)


@st.dialog("Result", width=DRAWER_WIDTH, position="right", on_dismiss=_close)
def _drawer(actor: Actor, run: Run, only: ResultFilter, offset: int, total: int) -> None:
    opened = _opened()
    if opened is None:
        return
    with explained():
        result = get_result(actor, run.id, *opened)
        if result.test.holdout and not only.holdout:
            st.info("This test is held out. Switch on **Held out** above the results to read it.")
            return
        with st.container(horizontal=True, vertical_alignment="center"):
            _neighbours(actor, run, only, offset, total, opened)
            if run.test_set and not result.test.holdout:
                follow = {"view": "tree", "node": run.id, "set": run.test_set, "test": result.test.id}
                link("runs", "Follow on the tree", symbol="route", **follow)
        result_view(result)
        if run.status not in ACTIVE:
            review_controls(actor, run, result)
        result_actions(actor, run, result)


def _neighbours(actor: Actor, run: Run, only: ResultFilter, offset: int, total: int, opened: tuple[int, int]) -> None:
    """Previous and Next go on past the ends of the table's page."""
    start = max(0, st.session_state.pop(_NEAR, offset) - PAGE_SIZE)
    near, _ = list_results(actor, run.id, only, start, 2 * PAGE_SIZE + 1)
    keys = [(line.position, line.repeat) for line in near]
    if opened not in keys:
        return
    index = keys.index(opened)
    st.session_state[_NEAR] = start + index
    with st.container(horizontal=True, vertical_alignment="center"):
        for label, icon, other in (("Previous", "arrow_back", index - 1), ("Next", "arrow_forward", index + 1)):
            exists = 0 <= other < len(near)
            arguments = (near[other if exists else index],)
            st.button(
                label, icon=f":material/{icon}:", size="small", disabled=not exists, on_click=_open, args=arguments
            )
        st.caption(f"{start + index + 1:,} of {count(total, 'result')}")
