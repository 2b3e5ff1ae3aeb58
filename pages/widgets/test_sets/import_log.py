"""Uploading one of Inspect's logs, which becomes a run."""

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.inspect_logs import store_log
from branchmark.errors import BranchmarkError
from branchmark.execution.inspect.run import InspectRun, read_run
from branchmark.execution.inspect.scores import Scale
from branchmark.formats import count, percent
from branchmark.testsets.table import Upload
from pages.widgets.elements.text import md, message
from pages.widgets.shell.links import go
from pages.widgets.shell.shell import explained, notify, page_state, remembered, show_error

_STATE = "inspect log"


def log_form(actor: Actor, file: Upload, key: str, test_set: str | None) -> None:
    """`key` is the upload's id."""
    scorer, low, high = (
        st.session_state.get(f"{name} {key}", start) for name, start in (("scorer", None), ("low", 0), ("high", 1))
    )
    scale = None if (low, high) == (0, 1) else (low, high)
    with st.container():
        log = remembered(_STATE, (key, scorer, scale), "Reading the log", lambda: _read(file, scorer, scale))
    if isinstance(log, InspectRun):
        page_state()[f"scorers {key}"] = log.scoring.choices
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Scorer",
            page_state().get(f"scorers {key}", []),
            None,
            key=f"scorer {key}",
            placeholder="The one that Inspect shows first",
            help="It decides each verdict. The others are reported beside it.",
            accept_new_options=True,  # where the first one cannot be read, only the message lists the others
        )
        st.number_input("Lowest score", value=0.0, step=1.0, format="%g", key=f"low {key}", width=170)
        st.number_input("Highest score", value=1.0, step=1.0, format="%g", key=f"high {key}", width=170)
    if isinstance(log, BranchmarkError):
        show_error(log)
        return
    for note in log.notes:
        st.info(message(note), icon=":material/info:")
    st.markdown(_summary(log))
    if st.button("Import as a run", type="primary"):
        with explained():
            with st.spinner("Storing the log"):
                made = store_log(actor, log, file.name, test_set=test_set)
            forget_log()
            for note in made.notes[len(log.notes) :]:
                notify(note)
            notify(f"Imported {made.run.name}." if made.is_new else "This log was imported before.")
            go("run", run=made.run.id)


def forget_log() -> None:
    page_state().pop(_STATE, None)


def _read(file: Upload, scorer: str | None, scale: Scale | None) -> InspectRun | BranchmarkError:
    try:
        return read_run(file, scorer, scale)
    except BranchmarkError as error:
        return error


def _summary(log: InspectRun) -> str:
    task, scoring = log.header.eval, log.scoring
    parts = [count(len(log.attempts), "sample"), count(log.epochs, "epoch"), md(task.model)]
    reported = f", which is Inspect's {scoring.reported}" if scoring.reported else ""
    return (
        f"**{md(task.task)}** &nbsp;:blue-badge[Inspect log]&nbsp; {' · '.join(parts)}\n\n"
        f"It scores **{percent(scoring.expected)}** by {md(scoring.score_by)}{reported}."
    )
