"""An evaluation's headline figures: its progress while it runs, and its score afterwards."""

from datetime import timedelta

import htpy as h
import streamlit as st

from branchmark import formats
from branchmark.access.actor import Actor
from branchmark.actions.runs import RunDetail, get_run, health_samples
from branchmark.formats import NOTHING, count, duration, money, percent, rate_interval
from branchmark.model.base import now
from branchmark.model.reliability import score_name
from branchmark.model.run import ACTIVE, Summary, Usage
from branchmark.runs.record import progress
from branchmark.store.tables.runs import Run
from pages.widgets.elements.figures import Figure, delta_figure, figure_cards
from pages.widgets.elements.markup import icon, joined, meter, note, show, tinted
from pages.widgets.elements.text import md
from pages.widgets.runs.health import health
from pages.widgets.runs.reliability import reliability_figures
from pages.widgets.runs.review import reviewed_score
from pages.widgets.shell.dialogs import refresh_page

BEAT_SECONDS, QUICK_BEAT_SECONDS = 1, 0.25
YOUNG = timedelta(seconds=3)


def live_progress(actor: Actor, drawn: Run) -> None:
    """`drawn` is the run as the rest of the page shows it."""
    beat = _beat(drawn)
    st.fragment(_progress, run_every=beat)(actor, drawn, beat)


def _beat(run: Run) -> float:
    """A small run ends within a moment, and its score should not wait for a whole beat."""
    return QUICK_BEAT_SECONDS if now() - run.created_at < YOUNG else BEAT_SECONDS


def _progress(actor: Actor, drawn: Run, beat: float) -> None:
    run = get_run(actor, drawn.id).run
    # The results below catch up whenever they have doubled, which stays cheap however long the run is.
    if run.status != drawn.status or run.done > 2 * drawn.done or _beat(run) != beat:
        refresh_page()
    pace = progress(run)
    figures = {
        "Passed": f"{run.passed:,}",
        "Failed": f"{run.failed:,}",
        "Errors": f"{run.errors:,}",
        "Rate": NOTHING if pace.rate is None else formats.pace(pace.rate),
        "Time left": duration(pace.seconds_left),
    }
    cards = figure_cards(Figure(label, value) for label, value in figures.items())
    show(meter(pace.done, pace.planned, _doing(run, pace.done, pace.planned)), _throttling(actor, run), cards)


def _throttling(actor: Actor, run: Run) -> h.Node:
    samples = health_samples(actor, run.id)
    if not (throttled := sum(sample.throttled for sample in samples)):
        return None
    refused = f"The endpoint has refused {count(throttled, 'call')} for its rate limit."
    hint = "" if run.done else " None has gone through yet: check the key's quota."
    return note(tinted("orange", icon("hourglass_top")), refused, " They are tried again after a pause.", hint)


@st.fragment(run_every=2 * BEAT_SECONDS)
def live_health(actor: Actor, run_id: str) -> None:
    health(actor, get_run(actor, run_id))


@st.fragment(run_every=3 * BEAT_SECONDS)
def watch_status(actor: Actor, drawn: Run) -> None:
    """For a run with no progress on show: a script may finish it, or the server or a colleague resume it."""
    if get_run(actor, drawn.id).run.status != drawn.status:
        refresh_page()


def outcome(actor: Actor, detail: RunDetail) -> h.Node:
    run, summary = detail.run, detail.summary or Summary()
    if not run.done:
        return None
    statistic = detail.snapshot.metrics.statistic if detail.snapshot else None
    figures = [_score(run, summary, statistic), _against_parent(run), _held_out(run, summary), _latency(summary)]
    figures += reliability_figures(run)
    if run.source != "replicate":  # a copy paid for nothing, and a re-score only for its judges
        figures += [] if detail.snapshot and detail.snapshot.rescored else [_usage("Endpoint", summary.usage)]
        figures += [_usage("Judge", summary.judge_usage)]
    return figure_cards(figures), run.score is not None and reviewed_score(actor, run)


def _score(run: Run, summary: Summary, statistic: str | None) -> Figure | None:
    if run.status == "failed":
        return None
    errors = tinted("orange", count(run.errors, "error")) if run.errors else "0 errors"
    marks = {"flaky": summary.flaky, "cut off": summary.cut_off, "reused": summary.reused}
    notes: list[h.Node] = [
        f"95% interval {rate_interval(summary.interval)}" if summary.interval and run.score is not None else "No score",
        (f"{run.passed:,} of {run.passed + run.failed:,} passed · ", errors),
        joined(tinted("orange", f"{number:,} {mark}") for mark, number in marks.items() if number),
    ]
    return Figure(statistic or score_name(run.metric), percent(run.score), notes)


def _against_parent(run: Run) -> Figure | None:
    if run.edge is None or (run.score is None and not run.edge.stopped) or run.source == "replicate":
        return None
    return delta_figure("Against its parent", run.edge, run.kind)


def _held_out(run: Run, summary: Summary) -> Figure | None:
    if run.score is None or not summary.holdout_tests:
        return None
    errors = f" · {count(summary.holdout_errors, 'error')}" if summary.holdout_errors else ""
    notes = [count(summary.holdout_tests, "test") + errors, "Never ranked"]
    return Figure("Held out", tinted("gray", percent(run.holdout_score)), notes)


def _latency(summary: Summary) -> Figure | None:
    if not summary.latency:
        return None
    first_token = "" if summary.first_token is None else f"First token: {duration(summary.first_token)}"
    notes = [*(f"{rank}: {duration(summary.latency[rank])}" for rank in ("p90", "p99")), first_token]
    return Figure("Median latency", duration(summary.latency["p50"]), notes)


def _usage(who: str, usage: Usage) -> Figure | None:
    tokens = usage.input_tokens + usage.output_tokens
    sides = {"in": usage.input_tokens, "out": usage.output_tokens}  # 0 where no reply gave a count
    notes = [f"{count(own, 'token') if own else f'{NOTHING} tokens'} {side}" for side, own in sides.items()]
    if usage.cost is not None:
        return Figure(f"{who} cost", money(usage.cost, at_most=usage.at_most), notes)
    return Figure(f"{who} tokens", f"{tokens:,}", notes) if tokens else None


def trouble(run: Run) -> None:
    reason = f"  \n{md(run.reason)}" if run.reason else ""
    if run.status == "partial":
        st.warning(
            f"Some results are errors, which count as neither a pass nor a fail.{reason}", icon=":material/warning:"
        )
    elif run.status == "failed":
        st.error(md(run.reason or "No test could be scored."), icon=":material/error:")
    else:
        kept = f"after {run.done:,} of {count(run.planned, 'result')}, which are kept"
        stopped = f"{run.status.capitalize()} {kept if run.done else 'before its first result'}."
        (st.info if run.status == "cancelled" else st.warning)(stopped + reason, icon=":material/pause_circle:")


def _doing(run: Run, done: int, planned: int) -> str:
    if run.status == "queued":
        return "Queued: waiting for the worker"
    state = "Ended" if run.status not in ACTIVE else "Stopping" if run.stop_requested else "Running"
    held_out = f" ({run.planned - run.total:,} held out)" if run.planned > run.total else ""
    return f"{state}: {done:,} of {count(planned, 'result')}{held_out} · It goes on if you close this tab."
