"""The Execute form's metrics: their source, and the custom ones of this run."""

from collections.abc import Collection, Sequence
from itertools import chain

import streamlit as st

from branchmark.actions.behaviors import list_behaviors
from branchmark.actions.endpoints import list_endpoints
from branchmark.actions.metrics import list_metrics
from branchmark.actions.testsets import TestSetInfo
from branchmark.metrics.classes import STATISTICS
from branchmark.metrics.describe import describe
from branchmark.metrics.resolve import is_graded
from branchmark.model.metric import LABEL, MetricDef, MetricsSource
from branchmark.model.test import TYPE_NAMES, TestType
from branchmark.store.tables.metrics import StoredMetric
from pages.widgets.elements.select import controlled_select, select
from pages.widgets.elements.text import md
from pages.widgets.execute.execute_fields import Fields, Form, section
from pages.widgets.shell.links import link
from pages.widgets.shell.shell import page_state

SOURCE_NAMES: dict[MetricsSource, str] = {
    "behavior": "Behavior Metrics",
    "test_set": "Test Set Metrics",
    "custom": "Custom Metrics",
}
_ABOUT: dict[MetricsSource, str] = {
    "behavior": "Each test is scored by the default metrics of its behavior.",
    "test_set": "The test set's metrics replace those of the behaviors.",
    "custom": "These replace all others, for this run only. Nothing is saved to the test set.",
}
GOAL = "goal_achievement"
_UNSTORED = ("answered", "trajectory", "repeated_calls", "tool_errors")  # these need no stored definition either
SEARCH_FROM = 10  # metrics

Given = str | MetricDef


def metric_fields(
    form: Form, test_type: TestType, tests: TestSetInfo | None, past: Collection[MetricDef] = ()
) -> Fields:
    """`tests` is None where the set has been deleted. `past` are the parent's metrics, stored or not."""
    section("Test Run Metrics")
    base = form.base
    stored = list_metrics(form.actor, test_type)
    by_id = {row.id: row.name for row in stored}
    of_set = [by_id[id] for id in tests.test_set.metric_ids if id in by_id] if tests else []
    same_set = tests is None or tests.test_set.name == base.tests
    inherited = base.metrics_source if same_set or base.metrics_source == "custom" else None
    source = _source(form, tests.test_set.id if tests else "", inherited or ("test_set" if of_set else "behavior"))

    offered = _offered(stored, test_type)
    definitions = {metric.name: metric for metric in past} | offered
    fields: Fields = {"metrics_source": source, "metrics": [], "behavior_metrics": {}}
    used: list[Given]
    if source == "custom":
        used = fields["metrics"] = _custom_metrics(form, test_type, list(offered), definitions)
    elif source == "test_set":
        used = list(of_set)
    elif base.behavior_metrics and same_set:
        fields["behavior_metrics"] = base.behavior_metrics
        used = list(chain(*base.behavior_metrics.values()))
    else:
        behaviors = [row for row in list_behaviors(form.actor) if not tests or row.name in tests.version.behaviors]
        used = [by_id[id] for row in behaviors for id in row.metric_ids if id in by_id]
    known = list(filter(None, (definitions.get(one) if isinstance(one, str) else one for one in used)))
    scorings = {metric.name: f"The mean of {metric.name}" for metric in known if is_graded(metric)}
    if len({metric.name for metric in known if metric.kind == LABEL}) == 1:
        scorings = {name: f"The {name} of the labels" for name in STATISTICS} | scorings
    if page_state().get(form.key("repeats"), base.repeats) > 1 or (tests and "repeat" in tests.version.variables):
        scorings |= {"pass^k": "pass^k: every repeat passes", "pass@k": "pass@k: at least one repeat passes"}
    if base.score_by and source == base.metrics_source and used == base.metrics:
        scorings.setdefault(base.score_by, base.score_by)  # it may be in shorthand, which only the launch reads
    return fields | {"score_by": _score_by(form, scorings)}


def _source(form: Form, test_set_id: str, start: MetricsSource) -> MetricsSource:
    """Another test set brings its own `start`, unless the user has left the last one's."""
    state, key, started = page_state(), form.key("source"), form.key("source_start")
    last_set, last_start = state.get(started, (None, None))
    if test_set_id != last_set:
        state[started] = (test_set_id, start)
        if state.get(key) == last_start:
            state[key] = start
    return select("Metrics Source", SOURCE_NAMES, start, key=key, hints=_ABOUT) or "behavior"


def quick_choice(form: Form, test_type: TestType) -> None:
    """For tests that have no metric at all: one choice switches the form to Custom Metrics, with that metric."""
    key = form.key("quick")
    known = _offered(list_metrics(form.actor, test_type), test_type)
    offered = {name: f"{name}: {describe(definition)}" for name, definition in known.items()}
    if test_type == "multi_turn" and GOAL not in offered:  # a test with a goal seldom has an expected answer
        judges = (endpoint.name for endpoint in list_endpoints(form.actor))
        offered = {f"{GOAL}:{name}": f"{GOAL}: {name} judges if the goal was reached." for name in judges} | offered

    def choose(metric: str) -> None:
        page_state().update({form.key("source"): "custom", form.key("custom"): [metric]})

    controlled_select("Score this run with", offered, None, choose, key=key, placeholder="Choose a metric")


def _offered(stored: Sequence[StoredMetric], test_type: TestType) -> dict[str, MetricDef]:
    """`label` takes its classes from the tests, so it needs no stored definition."""
    offered = {row.name: row.definition for row in stored}
    if test_type == "single_turn":
        offered.setdefault(LABEL, MetricDef(name=LABEL, kind=LABEL))
    return offered | {kind: MetricDef(name=kind, kind=kind) for kind in _UNSTORED if kind not in offered}


def _custom_metrics(
    form: Form, test_type: TestType, offered: list[str], definitions: dict[str, MetricDef]
) -> list[Given]:
    chosen: list[Given] = page_state().setdefault(form.key("custom"), list(form.base.metrics))
    for index, metric in enumerate(chosen):
        name, definition = (metric, definitions.get(metric)) if isinstance(metric, str) else (metric.name, metric)
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(
                f"**{md(name)}** &nbsp; :gray[{md(describe(definition)) if definition else ''}]", width="stretch"
            )
            st.button(
                "Remove",
                key=form.key(f"remove.{index}.{name}"),
                type="tertiary",
                on_click=_remove,
                args=(chosen, metric),
            )
    opened = form.key("adding")
    dialog = st.popover("Add Metric", icon=":material/add:", key=opened, on_change="rerun")
    if dialog.open:
        with dialog, st.container(width=520):
            _metric_dialog(form, test_type, {name: definitions[name] for name in offered}, chosen)
            with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
                link("metrics", "Define a new metric")
                st.button("Done", key=form.key("added"), on_click=st.session_state.update, args=({opened: False},))
    return list(chosen)


def _metric_dialog(form: Form, test_type: TestType, offered: dict[str, MetricDef], chosen: list[Given]) -> None:
    st.markdown(f"**Metrics for {TYPE_NAMES[test_type]} tests**")
    search = ""
    if len(offered) > SEARCH_FROM:
        search = st.text_input(
            "Search metrics", type="search", live=True, label_visibility="collapsed", key=form.key("metric_search")
        )
    with st.container(height=300, border=False):
        for name, definition in offered.items():
            about, key = describe(definition), form.key(f"pick.{name}")
            if search.casefold() in f"{name} {about}".casefold():
                st.session_state[key] = name in chosen
                st.checkbox(
                    f"**{md(name)}** &nbsp; :gray[{md(about)}]", key=key, on_change=_pick, args=(chosen, name, key)
                )


def _pick(chosen: list[Given], name: str, key: str) -> None:
    _remove(chosen, name)
    if st.session_state[key]:
        chosen.append(name)


def _remove(chosen: list[Given], metric: Given) -> None:
    chosen[:] = [other for other in chosen if other != metric]


def _score_by(form: Form, scorings: dict[str, str]) -> str | None:
    if not scorings:
        return None
    options = ["", *scorings]
    chosen = st.selectbox(
        "Score by",
        options,
        index=options.index(form.base.score_by) if form.base.score_by in scorings else 0,
        format_func=lambda name: scorings.get(name, "The pass rate"),
        help="A run can be scored by the mean of a graded metric, or by a statistic of the classes that label reads.",
        **form.kept("score_by"),
    )
    return chosen or None
