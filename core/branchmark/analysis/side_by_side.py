"""Several runs against one baseline: their scores, deltas and settings."""

from collections.abc import Sequence
from typing import Any

from sqlmodel import Session

from branchmark import formats
from branchmark.analysis.compare import Compared, Comparison
from branchmark.analysis.sentence import reading
from branchmark.lineage import wording
from branchmark.lineage.levers import LEVERS, flat_settings
from branchmark.lineage.settings import canonical
from branchmark.model.base import Value
from branchmark.model.experiment import Direction
from branchmark.model.run import ACTIVE, SCORED, Kind
from branchmark.model.spec import Lever
from branchmark.runs.edges import settings_of
from branchmark.store.tables.runs import Evaluation, Revision, Run

MAX_RUNS = 8


class ComparedRun(Compared):
    """Its `metrics` are an evaluation's pass rate for each metric, or a tracked run's secondary metrics."""

    kind: Kind
    direction: Direction | None
    errors: int
    done: int
    planned: int
    latency: float | None
    cost: float | None
    cost_at_most: bool
    comparison: Comparison | None
    """Against the baseline, which itself has none."""

    @property
    def verdict(self) -> str:
        """How the run stands to the baseline, in a word or two."""
        if self.score is None and not (self.comparison and self.comparison.stopped):
            return "no score yet" if self.status in ACTIVE else "no score"
        if (against := self.comparison) is None:
            return "baseline"
        if against.comparable or against.incomplete:
            return reading(against)
        return "the baseline has no score" if against.unscored else "not comparable"

    @property
    def caveats(self) -> list[str]:
        """What must stand beside its delta."""
        if not (against := self.comparison) or not against.comparable:
            return []
        notes = [
            "no interval" if against.interval is None else "",
            "shared tests only" if against.shared_only else "",
            wording.coverage(against),
            "against an earlier revision" if against.parent_changed else "",
        ]
        return list(filter(None, notes))


class SettingRow(Value):
    name: str
    lever: Lever
    values: list[Any]
    """One for each run. None where a run does not have the setting."""
    differs: bool


class SideBySide(Value):
    baseline: str
    runs: list[ComparedRun]
    settings: list[SettingRow]
    tests: int
    """The selection tests that any of the evaluations holds."""
    disagreements: int
    """Tests to which two of the runs gave different scores."""
    with_errors: int
    listed: list[dict[str, Any]] = []
    """The tests that were asked for, each with its results by run id."""

    def __repr__(self) -> str:
        """As a notebook shows it."""
        lines = (
            f"{run.name} ({formats.score(run.score, run.kind)}): "
            f"{run.comparison.sentence if run.comparison else 'The baseline.'}"
            for run in self.runs
        )
        return "\n".join(lines)


def compared_run(session: Session, run: Run, comparison: Comparison | None) -> ComparedRun:
    metrics: dict[str, float] = {}
    if run.kind == "tracked":
        metrics = session.get_one(Revision, (run.id, run.revision)).experiment.metrics
    elif run.status in SCORED and (summary := session.get_one(Evaluation, run.id).summary):
        metrics = {name: tally.rate for name, tally in summary.metrics.items() if tally.rate is not None}
    own = {name: getattr(run, name) for name in ComparedRun.model_fields.keys() & Run.model_fields}
    return ComparedRun(**own, metrics=metrics, comparison=comparison)


def setting_rows(session: Session, runs: Sequence[Run]) -> list[SettingRow]:
    """The biggest lever first."""
    each = [flat_settings(settings_of(session, run)) for run in runs]
    rows = []
    for name, lever in {name: setting.lever for own in each for name, setting in own.items()}.items():
        values = [own[name].value if name in own else None for own in each]
        rows.append(SettingRow(name=name, lever=lever, values=values, differs=len(set(map(canonical, values))) > 1))
    return sorted(rows, key=lambda row: list(LEVERS).index(row.lever))
