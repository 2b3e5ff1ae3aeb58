"""The Execute form's bill: the estimate, reuse, the budget, and a try on a few tests."""

from collections.abc import Iterator

import htpy as h
import streamlit as st

from branchmark.actions.costs import TRIED_TESTS, estimate, try_tests
from branchmark.actions.launch import Origin
from branchmark.execution.estimate import amounts, caveats, saving
from branchmark.execution.trying import Tried
from branchmark.formats import count, duration, money, shorten
from branchmark.model.base import new_id
from branchmark.model.estimate import Bill
from branchmark.model.result import Result
from branchmark.model.spec import RunSpec
from pages.widgets.elements.badges import verdict_badge
from pages.widgets.elements.markup import joined, note, row, show, tinted
from pages.widgets.execute.execute_fields import Fields, Form
from pages.widgets.shell.assets import component
from pages.widgets.shell.shell import explained, page_state

SHOWN_TEXT, TRIED_HEIGHT = 400, 280
_BUDGET = "The run stops before it would spend more, judges included, and can be resumed."


def budget_field(form: Form, about: str = _BUDGET) -> Fields:
    label, look = "Budget, in dollars", {"placeholder": "None", "help": about, "width": 200}
    budget = st.number_input(label, value=None, step=1.0, format="%g", **look, **form.kept("max_cost"))  # type: ignore[call-overload]
    if budget is not None and budget <= 0:
        form.problems.append("The budget must be above 0, or empty for none.")
    return {"max_cost": budget}


def bill(form: Form, spec: RunSpec, source: Origin) -> tuple[RunSpec, Bill]:
    """Draws the estimate, and offers reuse. Returns the spec with that choice, and what it comes to."""
    found = estimate(form.actor, spec, source=source, runnable=False)
    chosen: Bill = found
    if found.with_reuse or found.based_on:
        show(h.h4["Time and cost"])
    if offer := found.with_reuse:
        label = f"Reuse {count(offer.reused, 'output')} of the parent"
        about = "Only where your application has not changed since: those tests are scored again, but not sent again."
        if st.toggle(label, help=about, **form.kept("reuse")):
            spec, chosen = spec.model_copy(update={"reuse": True}), offer
        show(note(f"Saves {saving(found, offer)}."))
    if found.based_on:
        show(note(" ".join(caveats(found.model_copy(update={"cost": chosen.cost})))))
    if found.no_reuse:
        show(note(f"No output can be reused: {found.no_reuse}"))
    return spec, chosen


def bill_line(chosen: Bill) -> str:
    """Markdown, to follow the number of calls."""
    reused = [f"{chosen.reused:,} reused"] if chosen.reused else []
    unbroken = [part.replace(" ", "\N{NO-BREAK SPACE}") for part in amounts(chosen)]
    return "".join(f" · {part}" for part in [*reused, *unbroken]).replace("$", r"\$")


def try_button(form: Form, spec: RunSpec, source: Origin) -> None:
    """What was tried stays on show until a field changes that could change it."""
    if source == "rescore":
        return
    key, asked = form.key("tried"), spec.model_dump(exclude={"name", "tags", "hypothesis", "reuse", "max_cost"})
    about = "Makes real calls, and stores no run. Held-out tests are never among them."
    if pressed := st.button(f"Try on {TRIED_TESTS} tests", icon=":material/science:", help=about, key=form.key("try")):
        with explained(), st.spinner("Calling"):
            page_state()[key] = asked, try_tests(form.actor, spec, source=source)
    then, tried = page_state().get(key) or (None, None)
    if tried and then == asked:
        with st.container(height=TRIED_HEIGHT, border=False):  # the button below stays in view
            show(_tried(tried))
    if pressed:
        component("reveal")(data={"occasion": new_id()})


def _tried(tried: Tried) -> Iterator[h.Node]:
    passed = sum(result.verdict == "pass" for result in tried.results)
    costs = [cost for each in tried.results for cost in (each.reply and each.reply.cost, each.judge_cost) if cost]
    cut_off = sum(bool(each.reply and each.reply.cut_off) for each in tried.results)
    warning = cut_off > 0 and tinted("orange", f"{cut_off} cut off")
    yield h.h4[joined([f"{passed} of {len(tried.results)} passed", warning, money(sum(costs)) if costs else ""])]
    if tried.reason:
        yield h.p(".orange")[tried.reason]
    yield from map(_result, tried.results)


def _result(result: Result) -> h.Node:
    reply, wrong = result.reply, [metric for metric in result.metrics if metric.fell_short]
    timed = f" · {duration(reply.latency)}" if reply and reply.latency is not None else ""
    reasons = [f"{metric.name}: {metric.error or metric.reason}" for metric in wrong or result.metrics]
    calls = ", ".join(f"{call.name}()" for call in reply.tool_calls) if reply else ""
    return h.div[
        row(verdict_badge(result.verdict), note(shorten(result.test.text, 70) + timed)),
        h.p[shorten(reply.output or calls, SHOWN_TEXT)] if reply else None,
        [note(shorten(reason, SHOWN_TEXT)) for reason in reasons or [result.error or ""]],
    ]
