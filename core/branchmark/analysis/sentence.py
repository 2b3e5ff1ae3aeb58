"""Deltas in plain words, the same in pages, the terminal and reports."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from branchmark import formats
from branchmark.model.edge import Edge

if TYPE_CHECKING:
    from branchmark.analysis.breakdown import Measure, Shift
    from branchmark.analysis.helped import Gain

_MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "latency": ("Median latency", formats.duration),
    "latency_p90": ("90th percentile latency", formats.duration),
    "cost": ("Cost per 1,000 results", lambda cost: formats.money(cost * 1000)),
    "output_tokens": ("Output tokens per result", lambda tokens: f"{tokens:,.1f}"),
}
_SEED = "Only the seed changed, so it is noise."


def sentence(edge: Edge, kind: str) -> str:
    """Of comparable runs. It holds no text of the users'."""
    if edge.delta is None:
        return "There is no delta."
    change = formats.delta(edge.delta, kind)
    if edge.interval is None:
        if edge.seed_only and edge.delta:
            return f"{change}, with no interval. {_SEED}"
        direction = "better" if edge.delta > 0 else "worse"
        return f"{change}: {direction}, but with no interval it may be noise." if edge.delta else "The same score."
    interval = f"{'anytime-valid ' * edge.stopped}95% interval {formats.delta_interval(edge.interval, kind)}"
    text = f"{change} points, {interval}" if kind == "evaluation" else f"{change}, {interval} {basis(edge)}"
    if edge.evidence != "folds":
        text += f": {edge.fixed:,} fixed, {edge.broken:,} broken"
    if edge.stopped:
        text += f", on the {formats.count(edge.shared or 0, 'test')} before it stopped"
    elif edge.new or edge.dropped:
        unshared = ", ".join(f"{n:,} {what}" for n, what in ((edge.new, "new"), (edge.dropped, "dropped")) if n)
        text += f", on {edge.shared or 0:,} shared tests ({unshared})" if kind == "evaluation" else f" ({unshared})"
    if edge.incomplete:
        return f"{text}. Incomplete: {formats.count(edge.incomplete, 'error')} could turn the sign."
    if edge.within_noise and edge.delta:
        return f"{text}. {_SEED if edge.seed_only else 'Within noise.'}"
    return f"{text}."


def basis(edge: Edge) -> str:
    """What a tracked edge's interval rests on."""
    if edge.evidence is None:
        return "no interval"
    shared = "shared " if edge.new or edge.dropped else ""
    return f"from {edge.shared or 0:,} {shared}{edge.evidence}"


def reading(delta: "Edge | Shift | Gain") -> str:
    if delta.incomplete:
        return f"incomplete: {formats.count(delta.incomplete, 'error')}"
    if delta.tone == "neutral":
        return "no change"
    if delta.within_noise:
        return "within noise"
    return delta.tone if delta.interval else f"{delta.tone}, no interval"


def largest(shifts: Sequence["Shift"], most: int) -> list["Shift"]:
    """At most so many, in their order: first those that are clear of noise, then those that moved most tests."""
    ranked = sorted(shifts, key=lambda shift: (shift.within_noise, -abs(shift.delta) * shift.shared))
    kept = {shift.name for shift in ranked[:most]}
    return [shift for shift in shifts if shift.name in kept]


def measure_lines(measures: Mapping[str, "Measure"]) -> Iterator[tuple[str, str, str, str]]:
    """The label, the two values and the relative change of each measure that either run has."""
    for name, measure in measures.items():
        (label, written), old, new = _MEASURES[name], measure.before, measure.after
        if old is not None or new is not None:
            known = not any(measure.at_most)
            change = f"{formats.points(round(new / old - 1, 6))}%" if known and old and new is not None else ""
            before, after = (
                formats.NOTHING if value is None else f"at most {written(value)}" if bound else written(value)
                for value, bound in zip((old, new), measure.at_most, strict=True)
            )
            yield label, before, after, "" if before == after and old != new else change  # too small to show
