"""What a launch would do: the preflight, what scores each test, and what differs from the parent."""

from collections.abc import Iterator

import htpy as h
import streamlit as st

from branchmark.actions.launch import Preview
from branchmark.formats import count, shorten
from pages.widgets.elements.markup import badge, icon, joined, note, row
from pages.widgets.elements.table import table
from pages.widgets.execute.execute_fields import Form
from pages.widgets.execute.execute_metrics import quick_choice
from pages.widgets.runs.lineage import changes_table

SHOWN_GROUPS, SHOWN_BEHAVIORS = 6, 3


def size_line(preview: Preview) -> str:
    held_out = f" ({preview.held_out:,} held out)" if preview.held_out else ""
    run = preview.snapshot
    at_most = "up to " if run.simulated_user or (run.tools and preview.calls > preview.tests * run.repeats) else ""
    calls = f"{at_most}{count(preview.calls, 'call')}" if preview.calls else "no call"
    return f"**{count(preview.tests, 'test')}**{held_out} · {calls} to the endpoint"


def unscorable(preview: Preview) -> Iterator[h.Node]:
    if not preview.unscorable:
        return
    which = count(preview.unscorable, "test")
    yield h.h4(".orange")[icon("rule"), f"No metric applies to {which}."]
    examples = preview.unscorable_examples
    reasons = list(dict.fromkeys(test.why for test in examples))
    rows = [{"Test": shorten(test.text, 80), "Why": test.why, "Id": test.test_id} for test in examples]
    title = "Which tests" if len(examples) == preview.unscorable else f"The first {len(examples)} of them"
    listed = table(rows, "Tests that no metric applies to", wide=("Test", "Why"), scrolls=True)
    yield ([note(f"Why: {reason}") for reason in reasons[:SHOWN_BEHAVIORS]], h.details[h.summary[title], listed])


def way_out(form: Form, preview: Preview) -> bool:
    """Whether the user leaves out the tests that no metric applies to."""
    if not preview.unscorable:
        return form.base.skip_unscorable
    if not preview.tests:
        quick_choice(form, preview.snapshot.test_set.type)
        return False
    return st.checkbox(f"Leave out {count(preview.unscorable, 'test')}", form.base.skip_unscorable, **form.kept("skip"))


def scoring(preview: Preview) -> Iterator[h.Node]:
    if not preview.scored_by:
        return
    report_only = {metric.name for metric in preview.snapshot.metrics.definitions if metric.report_only}
    yield h.h4["Scored by"]
    for group in preview.scored_by[:SHOWN_GROUPS]:
        behaviors = ", ".join(group.behaviors[:SHOWN_BEHAVIORS]) + ", …" * (len(group.behaviors) > SHOWN_BEHAVIORS)
        yield note(joined([count(group.tests, "test"), behaviors]))
        yield row(
            badge(f"{name} · report only") if name in report_only else badge(name, "primary") for name in group.metrics
        )
    if rest := preview.scored_by[SHOWN_GROUPS:]:
        yield note(f"and {count(sum(group.tests for group in rest), 'test')} scored in other ways")


def differences(preview: Preview) -> Iterator[h.Node]:
    if preview.parent is None:
        return
    yield h.h4[f"What differs from {preview.parent.name}"]
    if preview.changes:
        yield changes_table(preview.changes)
    elif preview.snapshot.rescored:
        yield note("Nothing: these are the metrics that scored it.")
    else:
        yield note("No settings changed. If your application did, say so in a recorded setting.")
