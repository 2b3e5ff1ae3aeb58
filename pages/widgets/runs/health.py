"""The endpoint's health during a run: latency, throughput, throttling and errors over time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import htpy as h

from branchmark.access.actor import Actor
from branchmark.actions.runs import RunDetail, health_samples
from branchmark.formats import NOTHING, duration
from branchmark.model.run import ACTIVE
from branchmark.store.tables.runs import HealthSample
from pages.widgets.elements.charts import Chart, charts, key_sign
from pages.widgets.elements.figures import Figure, figure_cards
from pages.widgets.elements.markup import note, show
from pages.widgets.shell.shell import empty
from pages.widgets.shell.theme import palette

POINTS, FEW_POINTS = 120, 20
_RANKS = ("p50", "p90", "p99")


@dataclass(frozen=True)
class Moment:
    at: float  # seconds of work since the start
    results: float  # these three are rates, a second
    errors: float
    throttled: float
    latency: dict[str, float | None]  # the slowest shard's


def timeline(samples: Sequence[HealthSample]) -> list[Moment]:
    """Shards that work at once are added up, and the pause before a resume is left out."""
    spans, paused, latest = [], 0.0, None
    for sample in sorted(samples, key=lambda sample: sample.at.timestamp() - sample.seconds):
        end = sample.at.timestamp()
        paused += end - sample.seconds if latest is None else max(0.0, end - sample.seconds - latest)
        latest = max(latest or end, end)
        spans.append((end - sample.seconds - paused, end - paused, sample))
    total = max((end for _, end, _ in spans), default=0.0)
    if total <= 0:
        return []
    steps = max(1, min(POINTS, round(total)))
    step = total / steps
    shares: dict[int, list[tuple[HealthSample, float]]] = defaultdict(list)
    for start, end, sample in spans:
        for index in range(max(0, int(start / step)), min(steps, int(end / step) + 1)):
            if (overlap := min(end, (index + 1) * step) - max(start, index * step)) > 0:
                shares[index].append((sample, overlap / sample.seconds / step))
    return [_moment((index + 1) * step, shares[index]) for index in range(steps)]


def health(actor: Actor, detail: RunDetail) -> None:
    samples, active = health_samples(actor, detail.run.id), detail.run.status in ACTIVE
    calls = detail.snapshot and not (detail.snapshot.output_column or detail.snapshot.rescored)
    if not (samples and calls):
        title = "No calls yet" if active and calls else "This run made no calls of its own"
        empty(title, "Latency, throughput and errors show here when a run calls its endpoint.")
        return
    moments, colours = timeline(samples), palette()
    latency = detail.summary.latency if detail.summary and not active else _latest_latency(samples)
    figures = {
        "Median latency" if rank == "p50" else f"{rank[1:]}th percentile latency": duration(latency.get(rank))
        for rank in _RANKS
    }
    if detail.summary and detail.summary.first_token is not None:
        figures["First token"] = duration(detail.summary.first_token)
    seconds = moments[-1].at if moments else 0
    figures["Results a second"] = f"{sum(sample.results for sample in samples) / seconds:,.1f}" if seconds else NOTHING
    figures["Throttled calls"] = f"{sum(sample.throttled for sample in samples):,}"
    cards = figure_cards(Figure(label, value) for label, value in figures.items())
    if len(moments) < 2:
        why = "The charts begin after two seconds of calls." if active else "The run was too short for charts."
        show(cards, note(why))
        return

    times = [moment.at for moment in moments]
    in_ms = {rank: [None if (s := m.latency[rank]) is None else s * 1000 for m in moments] for rank in _RANKS}
    ranks = {rank: (in_ms[rank], colours.series[place]) for place, rank in enumerate(_RANKS)}
    tones = {"results": colours.accent, "throttled": colours.warning, "errors": colours.worse}
    rates = {name.capitalize(): ([getattr(m, name) for m in moments], tone) for name, tone in tones.items()}
    show(cards)
    charts(_lines("Latency", times, ranks, " ms"), _lines("Each second", times, rates, ""))


def _lines(title: str, times: list[float], series: dict[str, tuple[list[float | None], str]], unit: str) -> Chart:
    look = {"x": times, "mode": "lines+markers" if len(times) < FEW_POINTS else "lines", "connectgaps": True}
    traces = [look | {"y": values, "name": name, "line": {"color": ink}} for name, (values, ink) in series.items()]
    layout = {
        "xaxis": {"range": [0, times[-1] * 1.02], "ticksuffix": " s", "hoverformat": ".0f"},
        "yaxis": {"rangemode": "tozero", "ticksuffix": unit, "hoverformat": ",.1f"},
        "hovermode": "x unified",
    }
    key = [h.span[key_sign("●", ink), name] for name, (_, ink) in series.items()]
    return Chart(title, traces, layout, 220, beside=h.div(".row.legend")[key])


def _latest_latency(samples: Sequence[HealthSample]) -> dict[str, float]:
    timed = next((sample for sample in reversed(samples) if sample.p50 is not None), None)
    return {rank: getattr(timed, rank) for rank in _RANKS} if timed else {}


def _moment(at: float, parts: list[tuple[HealthSample, float]]) -> Moment:
    def rate(name: str) -> float:
        return float(sum(getattr(sample, name) * share for sample, share in parts))

    def slowest(rank: str) -> float | None:
        return max((seconds for sample, _ in parts if (seconds := getattr(sample, rank)) is not None), default=None)

    return Moment(at, rate("results"), rate("errors"), rate("throttled"), {rank: slowest(rank) for rank in _RANKS})
