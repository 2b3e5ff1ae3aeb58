"""Uploading one of Inspect's logs, which becomes a run."""

from io import BytesIO

import streamlit as st

from branchmark.access.actor import Actor
from branchmark.actions.inspect_logs import import_log
from branchmark.execution.inspect.run import read_run
from branchmark.formats import count, percent
from branchmark.testsets.table import Upload
from pages.widgets.elements.text import md, message
from pages.widgets.shell.links import go
from pages.widgets.shell.shell import explained, notify


def log_form(actor: Actor, file: Upload, key: str, test_set: str | None) -> None:
    """`key` is the upload's id."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        scorer = st.text_input("Scorer", placeholder="The one that Inspect shows first", key=f"scorer {key}").strip()
        low = st.number_input("Lowest score", value=0.0, key=f"low {key}", width=170)
        high = st.number_input("Highest score", value=1.0, key=f"high {key}", width=170)
    scale = None if (low, high) == (0, 1) else (low, high)
    with explained():
        summary, notes = _preview(key, scorer or None, scale, file)
        for note in notes:
            st.info(message(note), icon=":material/info:")
        st.markdown(summary)
        if st.button("Import as a run", type="primary"):
            with st.spinner("Storing the log"):
                made = import_log(
                    actor, BytesIO(file.data), file.name, test_set=test_set, scorer=scorer or None, scale=scale
                )
            for note in made.notes[len(notes) :]:
                notify(note)
            notify(f"Imported {made.run.name}." if made.is_new else "This log was imported before.")
            go("run", run=made.run.id)


@st.cache_data(max_entries=8, show_spinner="Reading the log")
def _preview(
    upload: str, scorer: str | None, scale: tuple[float, float] | None, _file: Upload
) -> tuple[str, list[str]]:
    log = read_run(_file, scorer, scale)
    task, scoring = log.header.eval, log.scoring
    parts = [count(len(log.attempts), "sample"), count(log.epochs, "epoch"), md(task.model)]
    parts.append(f"{md(scoring.score_by)} {percent(scoring.expected)}")
    parts += [f"Inspect's {scoring.reported}"] if scoring.reported else []
    others = [md(metric.name) for metric in scoring.metrics if metric.name != scoring.score_by]
    also = f"\n\nIts other scores: {', '.join(others)}." if others else ""
    return f"**{md(task.task)}** &nbsp;:blue-badge[Inspect log]&nbsp; {' · '.join(parts)}{also}", log.notes
