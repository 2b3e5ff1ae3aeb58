"""Uploading a file of tests: a preview with its mapping and bad rows, before anything is stored."""

from pathlib import PurePath
from typing import Any

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.imports import ImportPreview, confirm_import, list_sheets, preview_import
from branchmark.errors import BranchmarkError
from branchmark.execution.inspect.log import is_log
from branchmark.formats import count, shorten
from branchmark.model.test import TYPE_NAMES
from branchmark.store.tables.testsets import TestSet
from branchmark.testsets.columns import SIMULATION, is_inside
from branchmark.testsets.decoding import CODE_PAGES
from branchmark.testsets.drafts import Draft, Reading
from branchmark.testsets.header import UnclearHeader
from branchmark.testsets.limits import MAX_PROBLEMS
from branchmark.testsets.sources import extension
from branchmark.testsets.table import EXTENSIONS, TEXT_EXTENSIONS, WITH_HEADER, Upload
from pages.widgets.elements.markup import show
from pages.widgets.elements.text import md, message
from pages.widgets.shell.links import go
from pages.widgets.shell.shell import explained, notify, show_error
from pages.widgets.test_sets.import_log import forget_log, log_form
from pages.widgets.test_sets.test_table import test_table

MAIN_FIELDS = {"prompt": "Prompt", "expected": "Expected answer", "behavior": "Behavior", "id": "Id"}
MORE_FIELDS = {
    "category": "Category",
    "holdout": "Held out",
    "choices": "Options to choose from",
    "context": "Context",
    "sources": "Expected sources",
    "expected_calls": "Expected tool calls",
    "repeat": "Repeat",
    "turns": "Scripted turns",
    **{field: f"Simulated user: {field.replace('_', ' ')}" for field in SIMULATION},
}
NO_COLUMN = ""
JUST_IMPORTED = "just imported"
_STATE, _ROUND = "import", "import round"


def import_form(actor: Actor, into: TestSet | None = None) -> bool:
    """Whether a file is being previewed."""
    kinds = [*EXTENSIONS, "eval"]
    uploaded = st.file_uploader("Upload tests", kinds, key=f"upload {st.session_state.get(_ROUND, 0)}")
    if uploaded is None:
        st.session_state.pop(_STATE, None)
        forget_log()
        return False
    file = Upload(uploaded.name, uploaded.getvalue())
    if is_log(file.name, file.data):
        log_form(actor, file, uploaded.file_id, into.name if into else None)
        return True
    if st.session_state.get(_STATE, {}).get("file") != uploaded.file_id:
        st.session_state[_STATE] = {"file": uploaded.file_id, "mappings": {}}
    state: dict[str, Any] = st.session_state[_STATE]
    with explained():
        if "sheets" not in state:
            with st.spinner("Reading the file"):
                state["sheets"] = list_sheets(file)
        options = _options(file, state, into)
        table = f"{options['sheet']} {options.get('header_row')}"
        mapping = state["mappings"].setdefault(table, {})
        key = f"{uploaded.file_id} {table}"
        kept = st.session_state.get(f"keep {key}", [])
        preview = _preview(actor, file, state, options | {"mapping": dict(mapping), "keep": kept})
        if isinstance(preview, UnclearHeader):
            _ask_for_header(preview, f"header {uploaded.file_id}")
            return True
        if isinstance(preview, BranchmarkError):
            show_error(preview)
            if mapping:
                st.button("Reset the columns", on_click=mapping.clear)
            return True
        if preview.is_report and not state.get("report"):
            state["report"] = True  # the name box was drawn before this was known
            st.rerun()
        if not preview.is_report:
            _mapping(preview.reading, mapping, key)
        _outcome(actor, preview)
    return True


def _options(file: Upload, state: dict[str, Any], into: TestSet | None) -> dict[str, Any]:
    key, stem = state["file"], PurePath(file.name).stem
    options: dict[str, Any] = {"sheet": None, "keep_held_out": True}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if into:
            modes = ["Add and update tests", "Replace the tests"]
            options["name"] = into.name
            options["append"] = st.selectbox("What to do", modes, key=f"mode {key}") == modes[0]
        elif state.get("report"):
            options["name"] = st.text_input("Names start with", placeholder="garak", key=f"prefix {key}") or None
        else:
            name = st.text_input("Test set name", stem, key=f"name {key}")
            options["name"] = None if name == stem else name
        if len(state["sheets"]) > 1:
            options["sheet"] = st.selectbox("Sheet", state["sheets"], None, key=f"sheet {key}", placeholder="Choose")
        if extension(file) in WITH_HEADER:
            options["header_row"] = st.number_input(
                "Header row",
                min_value=1,
                value=None,
                key=f"header {key}",
                placeholder="Automatic",
                help="The number of the row that names the columns. The rows above it are left out.",
                width=170,
            )
        options["holdout"] = st.number_input(
            "Hold out (%)",
            value=None,
            step=5,
            key=f"holdout {key}",
            placeholder=f"{into.holdout_percent:g}" if into else "0",
            help="These tests are scored apart and shown only on request. Each keeps its side in later versions.",
            width=170,
        )
        if extension(file) in TEXT_EXTENSIONS:
            options["encoding"] = st.selectbox(
                "Encoding",
                CODE_PAGES,
                None,
                format_func=lambda name: f"{name} ({CODE_PAGES[name]})",
                key=f"encoding {key}",
                placeholder="Unicode",
                width=220,
            )
    return options


def _ask_for_header(question: UnclearHeader, widget: str) -> None:
    st.warning("Which row names the columns? The rows above it are left out.", icon=":material/help:")
    for number, cells in question.rows.items():
        label = f"**{question.unit.capitalize()} {number}:** {md(cells)}"
        st.button(label, on_click=st.session_state.update, args=({widget: number},))


def _preview(
    actor: Actor, file: Upload, state: dict[str, Any], options: dict[str, Any]
) -> ImportPreview | BranchmarkError:
    """The file is read again only when an option changes, and the import stores exactly what was previewed."""
    status = st.empty()  # always, or what follows would move up a place and leave stale twins while the import runs
    if state.get("options") != options:

        def progress(rows: int) -> None:
            status.caption(f"{rows:,} rows so far")

        try:
            with st.spinner("Reading the file"):
                state["preview"] = preview_import(actor, file, on_progress=progress, **options)
        except BranchmarkError as error:
            state["preview"] = error
        state["options"] = options
        status.empty()
    preview: ImportPreview | BranchmarkError = state["preview"]
    return preview


def _mapping(reading: Reading, mapping: dict[str, str], key: str) -> None:
    mapped = reading.mapped
    columns = [column for column in reading.columns if not any(is_inside(column, root) for root in reading.columns)]
    paths = sorted({*reading.paths(), *reading.columns} - set(columns))

    def choose(field: str, widget: str) -> None:
        mapping[field] = st.session_state[widget]

    def selector(field: str, label: str) -> None:
        is_open = field in mapped.choices or (field == "prompt" and not (mapped.has_input or mapped.templated))
        current, choices = mapped.fields.get(field, NO_COLUMN), [NO_COLUMN, *columns, *paths]
        widget = f"map {key} {field} {is_open} {current}"
        st.selectbox(
            label,
            choices,
            None if is_open else choices.index(current),
            format_func=lambda column: shorten(column, 60) or "(none)",
            key=widget,
            on_change=choose,
            args=(field, widget),
            placeholder="Choose a column",
        )

    def grid(fields: dict[str, str]) -> None:
        for index, (field, label) in enumerate(fields.items()):
            if index % 4 == 0:
                row = st.columns(4)
            with row[index % 4]:
                selector(field, label)

    labels = (
        MAIN_FIELDS | MORE_FIELDS | {field: field.capitalize() for field in mapped.choices if field not in MAIN_FIELDS}
    )
    with st.container(border=True):
        st.markdown("**Columns**")
        shown = {f: labels[f] for f in labels if f in MAIN_FIELDS or f in mapped.choices or f in mapped.fields}
        grid(shown)
        with st.expander("More fields", type="compact"):
            grid({field: label for field, label in labels.items() if field not in shown})
            if paths:
                st.multiselect(
                    "Nested fields to keep as variables",
                    paths,
                    key=f"keep {key}",
                    placeholder="None",
                    help="Each becomes a column of its own, such as one of outputs to score.",
                )
        if mapped.variables and not reading.questions:
            st.caption(f"Kept as variables: {md(shorten(', '.join(mapped.variables), 300))}")
    for field, columns in mapped.choices.items():
        names = " and ".join(f"**{md(column)}**" for column in columns)
        st.warning(f"{names} could each be the {labels[field].lower()}. Choose one above.", icon=":material/help:")
    if not (mapped.has_input or mapped.templated) and reading.columns:
        st.warning(
            "Choose the column that holds the prompt, or **(none)** if a prompt template will use the columns. "
            "If these are not the names of your columns, give the **Header row** above.",
            icon=":material/help:",
        )


def _outcome(actor: Actor, preview: ImportPreview) -> None:
    reading = preview.reading
    if reading.questions:
        return
    for note in [*reading.notes, *(note for draft in reading.drafts for note in draft.notes)]:
        st.info(message(note), icon=":material/info:")
    if inside := _fields_of_prompt(reading):
        st.warning(
            f"**{md(reading.mapped.fields['prompt'])}** holds objects. Under **Prompt**, choose the field that "
            f"holds the text, such as **{md(inside[0])}**.",
            icon=":material/help:",
        )
        return
    if problems := reading.problems:
        number = ("At least " if len(problems) >= MAX_PROBLEMS else "") + count(len(problems), "row")
        st.error(
            f"{number} cannot be read. Mend the file or the columns, and upload it again.", icon=":material/error:"
        )
        rows = [{"Where": problem.where.capitalize(), "Problem": message(problem.what)} for problem in problems]
        st.container(height=420 if len(rows) > 10 else "content", border=False).table(rows, border="horizontal")
        return
    if not reading.drafts:
        reading.require_clean()
    top = st.container(horizontal=True, vertical_alignment="center")
    total = sum(len(draft.staged) for draft in reading.drafts)
    with top:
        st.subheader("Preview", anchor=False)
        confirmed = st.button("Import" if preview.append else f"Import {count(total, 'test')}", type="primary")
    if confirmed:
        _confirm(actor, preview)
    for draft in reading.drafts:
        st.markdown(_summary(preview, draft))
        if draft.sample and len(reading.drafts) <= 2:
            show(test_table(draft.sample))


def _fields_of_prompt(reading: Reading) -> list[str]:
    """Where nothing is wrong but that the prompts are objects."""
    if not reading.problems or not all("(--map prompt=" in problem.what for problem in reading.problems):
        return []
    return [path for path in reading.paths() if is_inside(path, reading.mapped.fields["prompt"])]


def _summary(preview: ImportPreview, draft: Draft) -> str:
    parts = [count(len(draft.staged), f"{TYPE_NAMES[draft.type]} test")]
    if draft.staged.held_out:
        parts.append(f"{draft.staged.held_out:,} held out")
    if draft.metric:
        parts.append(f"scored by {md(draft.metric.name)}")
    current, number = preview.current.get(draft.name), preview.numbers.get(draft.name)
    if current is None:
        fate = ":green-badge[New]"
    elif not preview.changes(draft):
        fate = f":gray-badge[No change: the same as version {current.number}]"
    elif preview.append:
        changes = (("adds", len(draft.staged) - current.tests), ("updates", draft.updated))
        what = " and ".join(f"{verb} {count(tests, 'test')}" for verb, tests in changes if tests)
        fate = f":blue-badge[Version {number} {what}]"
    elif draft.kept:
        fate = f":orange-badge[Version {number} replaces the {count(current.tests - draft.kept, 'test')} not held out]"
    else:
        held = f", {current.held_out:,} of them held out" if current.held_out else ""
        fate = f":orange-badge[Version {number} replaces its {count(current.tests, 'test')}{held}]"
    return f"**{md(draft.name)}** &nbsp;{fate}&nbsp; {' · '.join(parts)}"


def _confirm(actor: Actor, preview: ImportPreview) -> None:
    del st.session_state[_STATE]  # after a conflict, the next preview is of what is there now
    with st.spinner("Storing the tests"):
        imported = confirm_import(actor, preview)
    st.session_state[_ROUND] = st.session_state.get(_ROUND, 0) + 1
    if len(imported) > 1:
        notify(f"Imported {count(len(imported), 'test set')}.")
        go("test_sets")
    [one] = imported
    size = count(one.version.tests, "test")
    notify(f"{one.test_set.name} has {size}." if one.changed else f"{one.test_set.name} has these tests already.")
    st.session_state[JUST_IMPORTED] = True
    go("test_set", set=one.test_set.id)
