"""The Execute form's mode, its advanced settings, and what describes the run."""

import json
from typing import Any

import streamlit as st

from branchmark.actions.runs import run_tags
from branchmark.actions.testsets import TestSetInfo
from branchmark.model.base import MAX_NAME
from branchmark.model.spec import DEFAULT_CONCURRENCY, MAX_CONCURRENCY, MAX_REPEATS, RunSpec
from branchmark.model.tools import DEFAULT_MAX_STEPS, MAX_STEPS
from pages.widgets.elements.select import as_options, select
from pages.widgets.execute.execute_fields import Fields, Form, count_field, section
from pages.widgets.execute.hypothesis import hypothesis_fields
from pages.widgets.runs.run_tags import tags_field
from pages.widgets.shell.shell import page_state

_MODES = {
    "Parallel": "The fastest. Advanced settings say how many tests run at once.",
    "Sequential": "One test after another, in file order. Use it for debugging.",
}
_DEFAULTS = RunSpec()
_REQUEST = ("prompt_template", "tools", "tool_results", "max_steps", "repeats", "stream")
_TOOLS_EXAMPLE = 'e.g. [{"type": "function", "function": {"name": "find_order", "parameters": {"type": "object"}}}]'
_RESULTS_EXAMPLE = 'e.g. {"refund": "done", "find_order": [{"when": {"order": 7}, "result": {"item": "lamp"}}]}'


def option_fields(form: Form, tests: TestSetInfo, *, calls_endpoint: bool) -> Fields:
    section("Configuration Options")
    start = "Sequential" if form.base.concurrency == 1 else "Parallel"
    mode = select("Execution Mode", as_options(_MODES), start, key=form.key("mode"), spread=True, hints=_MODES)
    fields = _advanced(form, tests, calls_endpoint=calls_endpoint, parallel=mode == "Parallel")
    return fields if mode == "Parallel" else fields | {"concurrency": 1}


def _advanced(form: Form, tests: TestSetInfo, *, calls_endpoint: bool, parallel: bool) -> Fields:
    """Its fields are drawn from when it is first opened. Until then, its label names those that the parent set."""
    base = form.base if form.base.concurrency > 1 else form.base.model_copy(update={"concurrency": DEFAULT_CONCURRENCY})
    names = ["concurrency", *(_REQUEST if calls_endpoint else ()), "filter", "sample"]
    given = {name: value for name in names if (value := getattr(base, name)) != getattr(_DEFAULTS, name)}
    of_parent = f" :gray[· the parent's {', '.join(given).replace('_', ' ')}]" if given else ""
    folded = st.expander(f"Advanced settings{of_parent}", key=form.key("advanced"), on_change="rerun")
    seen = form.key("advanced_seen")
    page_state()[seen] = page_state().get(seen) or folded.open
    if not page_state()[seen]:
        return given
    with folded:
        at_once = count_field(
            form, "at_once", "Tests at once", base.concurrency, MAX_CONCURRENCY, disabled=not parallel
        )
        request = _request_fields(form, tests) if calls_endpoint else {}
        return {"concurrency": at_once} | request | _filter(form, tests) | _sample(form)


def about_fields(form: Form, *, tags: list[str], hypothesis: bool) -> Fields:
    section("About this run")
    known, key = run_tags(form.actor), form.key("tags")
    fields: Fields = {"tags": tags_field("Test Run Tags", tags, known=known, key=key, kept=True)}
    name = st.text_input("Name", max_chars=MAX_NAME, placeholder="Optional", **form.kept("name"))
    return fields | {"name": name.strip() or None, "hypothesis": hypothesis_fields(form.name) if hypothesis else None}


def _request_fields(form: Form, tests: TestSetInfo) -> Fields:
    base = form.base
    variables = ", ".join(["prompt", *tests.version.variables[:8]])
    template = st.text_area(
        "Prompt template",
        base.prompt_template or "",
        placeholder=f"e.g. Answer briefly: {{{{ prompt }}}}\nVariables: {variables}",
        help="Jinja text that makes the message from a test's prompt and variables.",
        **form.kept("template"),
    )
    tools = st.text_area(
        "Tools",
        json.dumps(base.tools, indent=2, ensure_ascii=False) if base.tools else "",
        placeholder=_TOOLS_EXAMPLE,
        help="A JSON list of the tools that the model is offered.",
        **form.kept("tools"),
    )
    offered = _read_json(form, "Tools", tools) or []
    loop = _loop_fields(form) if tools.strip() else {"tool_results": {}, "max_steps": None}
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        about = "How many times each test runs. Tests that both pass and fail are flagged as flaky."
        repeats = count_field(form, "repeats", "Repeats", base.repeats, MAX_REPEATS, help=about)
        stream = st.toggle("Stream", base.stream, help="Measures the time to the first token.", **form.kept("stream"))
    return {
        "prompt_template": template if template.strip() else None,
        "tools": [offered] if isinstance(offered, dict) else offered,
        **loop,
        "repeats": repeats,
        "stream": stream,
    }


def _loop_fields(form: Form) -> Fields:
    base = form.base
    results = st.text_area(
        "Tool results",
        json.dumps(base.tool_results, indent=2, ensure_ascii=False) if base.tool_results else "",
        placeholder=_RESULTS_EXAMPLE,
        help="What each tool returns, as a JSON object. The model is then called until it answers. With no results, "
        "here or in the tests, its first tool calls are the answer.",
        **form.kept("tool_results"),
    )
    # It starts from the session's state, as a field that has a value of its own cannot be cleared.
    st.session_state.setdefault(form.key("max_steps"), base.max_steps)
    most = st.number_input(
        "Most model calls",
        1,
        MAX_STEPS,
        value=None,
        placeholder=str(DEFAULT_MAX_STEPS),
        width=150,
        help="For one answer (`max_steps`). A model that still calls tools then fails its test.",
        **form.kept("max_steps"),
    )
    return {"tool_results": _read_json(form, "Tool results", results) or {}, "max_steps": most}


def _read_json(form: Form, label: str, text: str) -> Any:
    try:
        return json.loads(text) if text.strip() else None
    except json.JSONDecodeError as error:
        form.problems.append(f"{label}, line {error.lineno}: this is not JSON. {error.msg}.")
    except (RecursionError, ValueError):
        form.problems.append(f"{label}: the JSON is nested too deeply, or holds too long a number.")
    return None


def _filter(form: Form, tests: TestSetInfo) -> Fields:
    start, version = form.base.filter, tests.version
    chosen: Fields = {}
    for column, field, label, counts in zip(
        st.columns(2),
        ("behaviors", "categories"),
        ("Only these behaviors", "Only these categories"),
        (version.behaviors, version.categories),
        strict=True,
    ):
        given = getattr(start, field)
        kept = form.kept(field)
        # A choice that the tests no longer have stays, as without it the filter would let every test through.
        options = sorted({*counts, *given, *st.session_state.get(kept["key"], ())}, key=str.casefold)
        chosen[field] = column.multiselect(label, options, given, placeholder="All", disabled=not options, **kept)
    left, right = st.columns(2)
    chosen["contains"] = left.text_input("Only inputs that contain", start.contains, **form.kept("contains"))
    before = "\n".join(start.ids)
    ids = right.text_area("Only these test ids", before, height=68, placeholder="One a line", **form.kept("ids"))
    chosen["ids"] = start.ids if ids == before else [line.strip() for line in ids.split("\n") if line.strip()]
    return {"filter": {field: value for field, value in chosen.items() if value}}


def _sample(form: Form) -> Fields:
    start = form.base.sample
    left, right = st.columns(2)
    # It starts from the session's state, as a field that has a value of its own cannot be cleared.
    st.session_state.setdefault(form.key("size"), start.size if start else None)
    size = left.number_input("Sample size", value=None, step=1, placeholder="All tests", **form.kept("size"))
    if size is not None and size < 1:
        form.problems.append("Sample size must be at least 1, or empty for all tests.")
    about = "The same seed picks the same tests, so that runs stay comparable."
    seed = right.text_input("Sample seed", str(start.seed if start else 0), help=about, **form.kept("seed"))
    return {"sample": {"size": size, "seed": seed.strip() or 0} if size else None}
