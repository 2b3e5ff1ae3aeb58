"""The Execute form's target: what gives the outputs, and what is sent to it."""

from itertools import cycle

import streamlit as st

from branchmark.actions.endpoints import list_endpoints
from branchmark.actions.testsets import TestSetInfo
from branchmark.demo.identity import HOW_TO_STEER, STAND_IN, sample_port
from branchmark.execution.logs import USUAL_COLUMNS, usual_columns
from branchmark.model.endpoint import EndpointConfig
from pages.widgets.elements.select import as_options, select
from pages.widgets.elements.text import md
from pages.widgets.execute.execute_fields import Fields, Form, pairs_field, section
from pages.widgets.shell.links import link

_ENDPOINT, _COLUMN = "An endpoint", "A column of the tests"
_USUAL_COLUMNS = ("output", "actual_output", "response", "completion", "prediction")
_USUAL_TRANSCRIPTS = ("transcript", "trajectory", "conversation", "log", "traj")
_OUTPUTS, _TRANSCRIPTS = "Outputs", "Transcripts"
_HOLDS = {
    _OUTPUTS: "Each cell is an answer, which is scored as it is.",
    _TRANSCRIPTS: "Each cell is a list of chat messages in OpenAI's or Anthropic's form, with tool calls and results.",
}
_NO_COLUMN = "(none)"
_INLINE = "From the parent's config"


def target_fields(form: Form, tests: TestSetInfo) -> Fields:
    section("Execution Target")
    base, columns = form.base, tests.version.variables
    usual = [name for name in columns if name == base.column]
    usual += [name for name in columns if name.casefold() in (*_USUAL_COLUMNS, *_USUAL_TRANSCRIPTS)]
    origin = _COLUMN if base.column or (usual and not list_endpoints(form.actor)) else _ENDPOINT
    if columns:
        origins = as_options([_ENDPOINT, _COLUMN])
        origin = select("Outputs come from", origins, origin, key=form.key("origin"), spread=True) or origin
    if columns and origin == _COLUMN:
        column = select(
            "Output column",
            as_options(columns),
            usual[0] if usual else None,
            help="It is scored, and no endpoint is called.",
            key=form.key(f"{tests.test_set.id}.column"),
        )
        if column is None:
            form.problems.append("Choose the column that holds the outputs.")
        fields = _log_fields(form, tests, column)
        model = st.text_input("Model", base.model or "", help="What wrote the outputs.", **form.kept("model"))
        return fields | {"model": model.strip() or None, "settings": recorded_settings(form)}
    return _request_fields(form) | (_simulated_user(form) if tests.test_set.type == "multi_turn" else {})


def _log_fields(form: Form, tests: TestSetInfo, column: str | None) -> Fields:
    base, columns, scope = form.base, tests.version.variables, f"{tests.test_set.id}.{column}"
    is_chat = base.transcript_column if column == base.column else (column or "").casefold() in _USUAL_TRANSCRIPTS
    start = _TRANSCRIPTS if is_chat else _OUTPUTS
    holds = select("It holds", as_options(_HOLDS), start, key=form.key(f"{scope}.holds"), spread=True, hints=_HOLDS)
    target = {"transcript_column" if holds == _TRANSCRIPTS else "output_column": column}
    if not (others := [name for name in columns if name != column]):
        return target
    usual, logged = usual_columns(others, transcript=holds == _TRANSCRIPTS), {}
    with st.expander("Other logged columns"):
        for field, place in zip(USUAL_COLUMNS, cycle(st.columns(2)), strict=False):
            options, now = ["", *others], base.logged.get(field, usual.get(field, ""))
            chosen = place.selectbox(
                "Retrieved context" if field == "context" else field.replace("_", " ").capitalize(),
                options,
                index=options.index(now) if now in options else 0,
                format_func=lambda name: name or _NO_COLUMN,
                **form.kept(f"{scope}.{holds}.{field}"),
            )
            if chosen != usual.get(field, ""):
                logged[field] = chosen
    return target | {"logged": logged}


def _request_fields(form: Form) -> Fields:
    base = form.base
    endpoint, config = _endpoint(form)
    if config and sample_port(config.url):
        st.caption(md(f"{STAND_IN} {HOW_TO_STEER}"))
    usual = config.model if config else None
    model = st.text_input(
        "Model", base.model or "", placeholder=usual and f"{usual} (the endpoint's own)", **form.kept("model")
    )
    prompt = st.text_area("System prompt", base.system_prompt or "", **form.kept("system_prompt"))
    with st.container(horizontal=True):
        params = pairs_field(
            form, "params", "Parameters", "e.g. temperature = 0.2\nOne a line. Sent with each request."
        )
        settings = recorded_settings(form)
    return {
        "endpoint": endpoint,
        "model": model.strip() or None,
        "system_prompt": prompt if prompt.strip() else None,
        "params": params,
        "settings": settings,
    }


def recorded_settings(form: Form) -> Fields:
    hint = "e.g. chunk_size = 500\nWhat changed inside your own application. It labels the edge, and is never sent."
    return pairs_field(form, "settings", "Recorded settings", hint)


def _endpoint(form: Form) -> tuple[str | EndpointConfig | None, EndpointConfig | None]:
    """What the run spec says, and the configuration behind that."""
    given = form.base.endpoint
    projects: dict[str, dict[str, EndpointConfig]] = {}
    if isinstance(given, EndpointConfig):
        projects[_INLINE] = {given.url: given}
    for info in list_endpoints(form.actor):
        projects.setdefault(info.project, {})[info.name] = info.config
    if not projects:
        form.problems.append("There is no endpoint to test yet.")
        link("endpoints", "Add a project and an endpoint", symbol="add", new=1)
        return None, None
    home = next((project for project, names in projects.items() if isinstance(given, str) and given in names), None)
    gone = isinstance(given, str) and home is None
    with st.container(horizontal=True):
        project = select("Project", as_options(projects), home or next(iter(projects)), key=form.key("project"))
        names = projects.get(project or "", {})
        start = None if gone else str(given) if project == home else next(iter(names), None)
        name = select("Endpoint", as_options(names), start, key=form.key(f"{project}.endpoint"))
    if name is None:
        if gone:
            st.caption(f"The parent's endpoint, {md(str(given))}, has been deleted.")
        form.problems.append("Choose an endpoint.")
        return None, None
    config = names[name]
    return config if config is given else name, config


def _simulated_user(form: Form) -> Fields:
    given = form.base.simulated_user
    names = list(dict.fromkeys([*(info.name for info in list_endpoints(form.actor)), *form.base.helpers]))
    left, right = st.columns(2)
    with left:
        endpoint = select(
            "Simulated user",
            as_options(names),
            given.endpoint if given else None,
            key=form.key("user"),
            clearable=True,
            placeholder="None: scripted turns only",
            help="The endpoint whose model plays the user in tests that have a goal.",
        )
    model = right.text_input(
        "Simulated user's model",
        (given and given.model) or "",
        placeholder="The endpoint's own",
        **form.kept("user_model"),
    )
    return {"simulated_user": {"endpoint": endpoint, "model": model.strip() or None} if endpoint else None}
