"""Inspect's scores as recorded metrics, chosen so that the run's score is the one that Inspect reports."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from branchmark.errors import BadInput
from branchmark.execution.inspect.log import Header, Reported
from branchmark.execution.inspect.samples import Attempt, flattened
from branchmark.formats import shorten
from branchmark.model.base import fingerprint
from branchmark.model.metric import MetricDef
from branchmark.stats import average
from branchmark.testsets.columns import listed

Scale = tuple[float, float]
Attempts = dict[str, dict[int, Attempt]]  # by sample and epoch

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_MEANS = ("accuracy", "mean")


@dataclass
class Scoring:
    deciding: str  # the score that gives each epoch its verdict
    score_by: str
    choices: list[str]  # the scores that could decide
    metrics: list[MetricDef] = field(default_factory=list)
    reduced: dict[str, float | None] | None = None  # each sample's score, where that is not the mean of its epochs
    expected: float = 0  # the run's score
    reported: str | None = None  # Inspect's own figure, for people
    notes: list[str] = field(default_factory=list)

    def cells(self, attempt: Attempt) -> dict[str, Any]:
        cells = {score_column(name): value for name, value in attempt.values.items()}
        for metric in self.metrics:
            cells[score_column(metric.name)] = number(attempt.values.get(metric.name))
            if column := metric.config.get("reason_column"):
                cells[str(column)] = attempt.explanations.get(str(column).removeprefix("explanation "))
        if self.reduced is not None:
            cells[score_column(self.score_by)] = self.reduced.get(attempt.test.id)
        return cells


def score_column(name: str) -> str:
    return f"score {name}"


def number(value: Any) -> float | None:
    """As Inspect counts it. None where the sample is unscored, and 0 for what is no number."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    return _as_number(value) or 0.0


def _as_number(value: Any) -> float | None:
    if isinstance(value, str) and (known := _GRADES.get(value, _WORDS.get(value.lower()))) is not None:
        return known
    with suppress(TypeError, ValueError, OverflowError):
        return float(value)
    return None


def scoring_of(header: Header, attempts: Attempts, wanted: str | None, scale: Scale | None, file: str) -> Scoring:
    every = [attempt for epochs in attempts.values() for attempt in epochs.values()]
    values: dict[str, list[Any]] = {}
    for attempt in every:
        for name, value in attempt.values.items():
            if number(value) is not None:
                values.setdefault(name, []).append(value)
    if not values:
        cause = next((f" The first error: {shorten(a.reply['error'], 200)}" for a in every if a.reply.get("error")), "")
        raise BadInput(f"{file} has no scores.{cause or ' Add them with `inspect score`, and import it again.'}")
    choices = _choices(header, list(values))
    if wanted is not None and wanted not in choices:
        raise BadInput(f"{file} has no score {wanted!r}. It has {listed(list(choices))}.")
    name, reported = choices[wanted or next(iter(choices))]
    others = f" Or choose another of {listed(list(values))} (--scorer NAME)." if len(values) > 1 else ""
    figure = next((key for key in _MEANS if reported and key in reported.metrics), None)
    odd = [value for value in values[name] if _as_number(value) is None]
    if odd and figure is None:
        raise BadInput(
            f"{file}: the score {name!r} holds {shorten(str(odd[0]), 40)!r}, which is no grade or number.{others}"
        )
    low, high = scale or (0, 1)
    if outside := _outside(values[name], (low, high)):
        raise BadInput(
            f"{file}: the score {name!r} holds {outside[0]:g}, which is not from {low:g} to {high:g}. "
            f"Give its lowest and highest score (--scale LOW HIGH).{others}"
        )

    scoring = Scoring(name, name, list(choices))
    if odd:
        scoring.notes.append(
            f"A score such as {shorten(str(odd[0]), 40)!r} is no number, and counts as 0, as in Inspect."
        )
    for each, own in values.items():
        if each == name or not (_outside(own, (0, 1)) or any(_as_number(value) is None for value in own)):
            scoring.metrics.append(_metric(header, every, each, scale if each == name else None, decides=each == name))
        else:
            scoring.notes.append(f"The score {each!r} is no number from 0 to 1, so it is a variable, and no metric.")
    by_sample = {key: average(number(a.values.get(name)) for a in epochs.values()) for key, epochs in attempts.items()}
    reducer = reported.reducer if reported else None
    if reported and reducer not in (None, "mean"):
        by_sample = _reduce(scoring, header, reported, by_sample, file)
    mean = average(by_sample.values())
    if mean is None or (scoring.reduced and _outside(scoring.reduced.values(), (low, high))):
        raise BadInput(f"{file}: the reducer {reducer!r} gives {name!r} no scores from {low:g} to {high:g}.{others}")
    scoring.expected = (mean - low) / (high - low)
    if reported and figure:
        theirs = number(reported.metrics[figure].value)
        if theirs is None or not math.isclose(theirs, mean, rel_tol=1e-6, abs_tol=1e-9):
            raise BadInput(
                f"{file}: Inspect reports the {figure} {reported.metrics[figure].value} for {name!r}, but its samples' "
                f"scores come to {mean:g}, so a run would have another score. Its metric may count grades in a way "
                f"of its own, or the log was edited.{others}"
            )
        scoring.reported = f"{figure} {theirs:.6g}"
    scoring.notes += _caveats(header, reported, figure, name, scale)
    return scoring


def _choices(header: Header, names: list[str]) -> dict[str, tuple[str, Reported | None]]:
    """By `SCORER` or `SCORER.KEY`, and with `/REDUCER` after it. The score that Inspect shows first comes first."""
    scores, headline = (header.results.scores, header.results.headline) if header.results else ([], None)
    if headline:
        first = (headline.scorer, headline.score, headline.reducer)
        scores = sorted(scores, key=lambda score: (score.scorer, score.name, score.reducer) != first)
    choices: dict[str, tuple[str, Reported | None]] = {}
    for score in scores:
        for name in (f"{score.scorer}.{score.name}", score.scorer):
            if name in names:
                choices.setdefault(name, (name, score))
                choices |= {f"{name}/{score.reducer}": (name, score)} if score.reducer else {}
                break
    return choices | {name: (name, None) for name in names if name not in choices}


def _reduce(
    scoring: Scoring, header: Header, reported: Reported, means: dict[str, float | None], file: str
) -> dict[str, float | None]:
    """Takes each sample's score from the log, so that any reducer will do, even one of the user's own."""
    reductions = header.reductions or (header.results and header.results.sample_reductions) or []
    own = next(
        (each for each in reductions if (each.scorer, each.reducer) == (reported.scorer, reported.reducer)), None
    )
    if own is None:
        raise BadInput(f"{file} lacks the scores that its reducer {reported.reducer!r} gave each sample.")
    found = {str(each.sample_id): flattened(own.scorer, each.value).get(scoring.deciding) for each in own.samples}
    scoring.reduced = {key: number(found.get(key)) for key in means}
    scoring.score_by = f"{scoring.deciding}/{reported.reducer}"
    deciding = next(metric for metric in scoring.metrics if metric.name == scoring.deciding)
    config = {key: value for key, value in deciding.config.items() if key != "reason_column"}
    config["column"] = score_column(scoring.score_by)
    scoring.metrics.append(MetricDef(name=scoring.score_by, kind="recorded", config=config, report_only=True))
    return scoring.reduced


def _metric(header: Header, attempts: list[Attempt], name: str, scale: Scale | None, *, decides: bool) -> MetricDef:
    """Two logs are scored alike only where the scorer had the same options and asked the same models."""
    listed_scorers = {each.name.rpartition("/")[2]: each.options for each in header.eval.scorers or ()}
    scorer = name if name in listed_scorers else name.partition(".")[0]
    # A scorer that is used twice is listed twice under one name, and its second score is numbered.
    alike = [each.options for each in header.eval.scorers or () if scorer.startswith(each.name.rpartition("/")[2])]
    graders = sorted({model for attempt in attempts for model in attempt.graders.get(scorer, ())})
    scored_with = [*graders, *([f"options {fingerprint(repr(alike)) & 0xFFFFFFFF:08x}"] if any(alike) else [])]
    config: dict[str, Any] = {"column": score_column(name), "reason_column": f"explanation {scorer}"}
    config |= {"scored_with": ", ".join(scored_with)} if scored_with else {}
    config |= {"min_score": scale[0], "max_score": scale[1]} if scale else {}
    return MetricDef(name=name, kind="recorded", config=config, report_only=not decides)


def _caveats(
    header: Header, reported: Reported | None, figure: str | None, name: str, scale: Scale | None
) -> list[str]:
    notes = []
    shown = header.results.headline.metric if header.results and header.results.headline else None
    if reported and reported.metrics:
        first = shown if shown in reported.metrics else next(iter(reported.metrics))
        if first not in _MEANS:
            notes.append(f"Inspect shows {first} {reported.metrics[first].value}, which is not carried over.")
    if figure is None:
        notes.append(f"Inspect reports no accuracy or mean of {name!r}. The run's score is the mean of its samples.")
    if scale:
        notes.append(f"The run's score is the mean on a scale where {scale[0]:g} is 0% and {scale[1]:g} is 100%.")
    return notes


def _outside(values: Iterable[Any], scale: Scale) -> list[float]:
    return [found for found in map(number, values) if found is not None and not scale[0] <= found <= scale[1]]
