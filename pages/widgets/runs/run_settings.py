"""What an evaluation's snapshot holds, for people."""

import json

import htpy as h
import streamlit as st

from branchmark.formats import count
from branchmark.metrics.describe import describe
from branchmark.model.spec import Snapshot
from branchmark.model.test import TYPE_NAMES
from pages.widgets.elements.markup import show
from pages.widgets.elements.table import facts_list
from pages.widgets.elements.text import titled
from pages.widgets.execute.execute_fields import pairs_text
from pages.widgets.execute.execute_metrics import SOURCE_NAMES


def run_settings(snapshot: Snapshot) -> None:
    left, right = st.columns(2, gap="large")
    metrics = {one.name: describe(one) for one in snapshot.metrics.definitions}
    with left:
        show(
            facts_list(_facts(snapshot)),
            bool(metrics) and (h.h4[SOURCE_NAMES[snapshot.metrics.source]], facts_list(metrics)),
        )
    texts = {
        "System prompt": snapshot.system_prompt,
        "Prompt template": snapshot.prompt_template,
        "Parameters": pairs_text(snapshot.params, exact=False),
        "Recorded settings": pairs_text(snapshot.settings, exact=True),
        "Tools": json.dumps(snapshot.tools, indent=2, ensure_ascii=False) if snapshot.tools else None,
        "Tool results": json.dumps(results, indent=2, ensure_ascii=False)
        if (results := snapshot.tool_results)
        else None,
    }
    with right:
        show(titled(label, text) for label, text in texts.items() if text)


def _facts(snapshot: Snapshot) -> dict[str, str | None]:
    tests, endpoint, user, only = snapshot.test_set, snapshot.endpoint, snapshot.simulated_user, snapshot.filter
    narrowed = [
        *only.behaviors,
        *only.categories,
        *([count(len(only.ids), "test id")] if only.ids else []),
        *([f"inputs that contain “{only.contains}”"] if only.contains else []),
    ]
    sample = snapshot.sample
    return {
        "Test set": f"{tests.name}, version {tests.version} ({TYPE_NAMES[tests.type]})",
        "Filter": ", ".join(narrowed),
        "Sample": f"{count(sample.size, 'test')}, seed {sample.seed}" if sample else None,
        "Project": endpoint.project if endpoint else None,
        "Endpoint" if endpoint else "Outputs": snapshot.answered_by,
        "URL": endpoint.config.url if endpoint else None,
        "Model": snapshot.model,
        "Re-scored": "The outputs are its parent's." if snapshot.rescored else None,
        "Simulated user": " · ".join(filter(None, (user.endpoint, user.model))) if user else None,
        "Execution Mode": "Sequential" if snapshot.concurrency == 1 else f"Parallel, {snapshot.concurrency} at once",
        "Repeats": str(snapshot.repeats) if snapshot.repeats > 1 else None,
        "Most model calls": str(snapshot.max_steps) if snapshot.max_steps else None,
        "Stream": "On" if snapshot.stream else None,
        "Scored by": snapshot.metrics.aggregate
        or (
            snapshot.metrics.aggregate
            or (f"The mean of {snapshot.metrics.score_by}" if snapshot.metrics.score_by else "The pass rate")
        ),
    }
