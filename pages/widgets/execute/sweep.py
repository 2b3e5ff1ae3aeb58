"""The Sweep drawer: every combination of the values of some settings, launched as children of a run."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.endpoints import list_endpoints
from branchmark.actions.launch import preview
from branchmark.actions.runs import get_run
from branchmark.actions.sweep import MAX_VALUES, grid_specs, launch_sweep
from branchmark.analysis.side_by_side import MAX_RUNS
from branchmark.cli.spec_options import typed_value
from branchmark.errors import BadInput
from branchmark.formats import count, money, shorten
from branchmark.model.spec import RunSpec
from branchmark.store.tables.runs import Run
from pages.widgets.elements.markup import show
from pages.widgets.elements.table import facts_list
from pages.widgets.elements.text import md
from pages.widgets.execute.execute_cost import budget_field
from pages.widgets.execute.execute_fields import Form, value_text
from pages.widgets.execute.shown import forget_shown, require_seen, shown_preview
from pages.widgets.shell.dialogs import show_dialog
from pages.widgets.shell.links import go
from pages.widgets.shell.shell import notify

_FIELDS = {
    "model": "Model",
    "system_prompt": "System prompt",
    "prompt_template": "Prompt template",
    "endpoint": "Endpoint",
}
_OTHER = "params."
MAX_SETTINGS = 4


def sweep_drawer(actor: Actor, run: Run) -> None:
    forget_shown()
    show_dialog("Sweep", _sweep_form, actor, run, drawer=True)


def _sweep_form(actor: Actor, run: Run) -> None:
    spec = get_run(actor, run.id).spec
    if spec is None or spec.endpoint is None:
        raise BadInput("Only a run that calls an endpoint can be swept here.")
    form = Form(actor, f"sweep.{run.id}", spec, [])
    st.caption(f"Each combination of values becomes a child of {md(run.name)}, with all its other settings.")
    grid = _grid(form)
    about = "The runs take the same tests in step. One that is clearly behind another is stopped, and the rest go on."
    race = st.toggle("Stop early", help=about, **form.kept("stop_early"))
    budget = budget_field(form, "The runs share it evenly. Each stops before it would spend more, and can be resumed.")
    if form.problems:
        raise BadInput(form.problems[0])
    if not grid:
        if st.button("Count the calls", width="stretch"):  # the click hands over what has been typed
            st.caption("Give the values to try first. A prompt counts once it differs from the parent's.")
        return
    specs = grid_specs(actor, RunSpec(parent=run.id, stop_early=race, **budget), grid)
    whole = [each.model_copy(update={"stop_early": False}) for each in specs]
    with st.spinner("Counting the calls"):
        previews = [shown_preview(form, whole[0]), *(preview(actor, each) for each in whole[1:])]
    with st.container(border=True):
        calls = sum(each.calls for each in previews)
        at_most = "up to " if spec.simulated_user or spec.tools or race else ""
        st.markdown(f"**{count(len(specs), 'run')} · {at_most}{count(calls, 'call')}** to the endpoint")
        if run.cost and run.status == "succeeded":
            one = money(run.cost, at_most=run.cost_at_most)
            st.caption(md(f"The parent cost {one}. At that price: about {money(run.cost * len(specs))}."))
        if (tests := previews[0].snapshot.test_set).version_id != run.version_id:
            st.caption(f"They take version {tests.version} of {md(tests.name)}, which has changed since the parent.")
        rows = {
            each.spec.name or "": count(each.calls, "call") + ("" if each.changes else " · the same as the parent")
            for each in previews
        }
        show(facts_list(rows))
        st.caption("The best of many runs is an optimistic estimate. Check it against its held-out score.")
    if st.button(f"Launch {count(len(specs), 'run')}", type="primary", icon=":material/play_arrow:", width="stretch"):
        require_seen()
        with st.spinner("Starting"):
            ids = [child.id for child in launch_sweep(actor, specs)]
        form.forget()
        notify(f"Launched {count(len(specs), 'run')}.")
        if len(ids) > MAX_RUNS:
            go("runs", view="tree", node=run.id)
        go("side_by_side", run=[run.id, *ids][-MAX_RUNS:])


def _grid(form: Form) -> dict[str, list[Any]]:
    """Empty until each setting has values."""
    grid: dict[str, list[Any]] = {}
    for number in range(1, MAX_SETTINGS + 1):
        own = form if number == 1 else replace(form, name=form.key(str(number)))
        if number > 1 and not st.checkbox("Vary another setting", **own.kept("more")):
            break
        setting = _setting(own, taken=grid)
        if setting in grid and setting != _OTHER:
            raise BadInput(f"{setting} is chosen twice.")
        grid[setting] = _values(own, setting) if setting != _OTHER else []
    return grid if all(grid.values()) else {}


def _setting(form: Form, taken: Collection[str]) -> str:
    params = {f"params.{name}": f"Parameter: {name}" for name in [*form.base.params, "temperature"]}
    labels = _FIELDS | params | {_OTHER: "Another parameter"}
    free = [setting for setting in labels if setting not in taken or setting == _OTHER]
    setting = st.selectbox("Setting", free, format_func=labels.__getitem__, **form.kept("setting"))
    if setting == _OTHER:
        return _OTHER + st.text_input("Parameter", placeholder="top_p", **form.kept("parameter")).strip()
    return setting


def _values(form: Form, setting: str) -> list[Any]:
    if setting == "endpoint":
        names = [info.name for info in list_endpoints(form.actor)]
        return st.multiselect("Endpoints", names, **form.kept("endpoints"))
    if setting in ("system_prompt", "prompt_template"):
        return _prompts(form, setting)
    parameter = setting.partition(".")[2]
    now = form.base.params.get(parameter) if parameter else form.base.model
    text = st.text_area("Values, one a line", height=130, **form.kept(f"{setting}.values"))
    if now is not None:
        st.caption(f"The parent has {md(shorten(value_text(now, exact=False), 80))}.")
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if not parameter:
        return lines
    values = [typed_value(line, exact=False) for line in lines]
    for value in values:
        if isinstance(value, str) and "," in value and value in lines:
            raise BadInput(f"Put each of {shorten(value, 40)!r} on a line of its own, or the whole in double quotes.")
    return values


def _prompts(form: Form, setting: str) -> list[str]:
    """Each starts as the parent's, and counts once it has been edited."""
    start: str = getattr(form.base, setting) or ""
    number = st.number_input("Variants", 1, MAX_VALUES, 2, width=150, **form.kept("variants"))
    texts = [
        st.text_area(f"{_FIELDS[setting]} {index}", start, height="content", **form.kept(f"{setting}.{index}"))
        for index in range(1, number + 1)
    ]
    return [text for text in texts if text != start]
