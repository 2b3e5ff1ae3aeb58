"""What a CI gate asks of a run, and what it found."""

from typing import Self

from pydantic import Field, model_validator

from branchmark.errors import BadInput
from branchmark.model.base import Value
from branchmark.model.edge import Edge
from branchmark.model.experiment import Experiment
from branchmark.model.spec import Snapshot


class GateRules(Value):
    """Whatever else it asks, a gate needs a finished run with no more errors than `max_errors`."""

    min_score: float | None = None
    """The worst score that passes."""
    must_pass: list[str] = []
    """Behaviors whose every result must pass."""
    no_regression: bool = False
    against: str | None = None
    """The baseline of `no_regression`, in place of the run's parent."""
    tolerance: float = Field(0, ge=0)
    """How far the score may fall."""
    allow_noise: bool = False
    """A fall fails only if its whole interval is below zero."""
    allow_dropped: bool = False
    """Tests that the baseline passed may be missing. Otherwise each counts as broken. Likewise its predicted rows."""
    rescore: bool = False
    """Where the metrics differ, the baseline's stored outputs are scored with the run's."""
    max_errors: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _nothing_ignored(self) -> Self:
        if not self.no_regression and (
            option := self._given("against", "tolerance", "allow_noise", "allow_dropped", "rescore")
        ):
            raise ValueError(f"{option} has no effect without no-regression")
        return self

    def _given(self, *names: str) -> str | None:
        given = (name for name in names if getattr(self, name) != GateRules.model_fields[name].default)
        return next((name.replace("_", "-") for name in given), None)

    def without_baseline(self) -> "GateRules":
        return GateRules(min_score=self.min_score, must_pass=self.must_pass, max_errors=self.max_errors)

    @property
    def checks_score(self) -> bool:
        return self._given("min_score", "must_pass", "no_regression") is not None

    @property
    def asks_only_for_no_regression(self) -> bool:
        return self.no_regression and not self._given("min_score", "must_pass")

    def require_tracked(self, experiment: Experiment) -> None:
        if option := self._given("rescore", "max_errors"):
            raise BadInput(f"{option} has no effect on a tracked run, which has no tests.")
        if self.allow_dropped and not experiment.predicted:
            raise BadInput("allow-dropped has no effect on a tracked run that has no predictions.")
        if self.allow_noise and not (experiment.predicted or experiment.folds):
            raise BadInput("allow-noise has no effect on a tracked run without an interval. Log folds or predictions.")

    def require_chosen_tests(self, snapshot: Snapshot) -> None:
        if snapshot.narrowed_by_parent and self.checks_score:
            raise BadInput(
                "The gate would hold for only a part of the tests, as the run takes a filter or sample from its "
                "parent. Run it with --all-tests, or give that filter or sample again."
            )

    def require_fractions(self) -> None:
        """For an evaluation. A tolerance of 2, meant as points, would let every regression through."""
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise BadInput(f"The minimum score {self.min_score:g} is no fraction. For 80%, write 0.8.")
        if self.tolerance >= 1:
            raise BadInput(f"The tolerance {self.tolerance:g} is no fraction below 1. For 2 points, write 0.02.")


class Check(Value):
    """Users' text is only in `subject` and `cause`, so that a report can set it apart."""

    rule: str
    subject: str = ""
    passed: bool
    detail: str
    cause: str = ""

    @property
    def title(self) -> str:
        return f"{self.rule} {self.subject}".rstrip()

    @property
    def finding(self) -> str:
        return f"{self.detail} {self.cause}".rstrip()


class GateReport(Value):
    run_id: str
    run: str
    passed: bool
    checks: list[Check]
    baseline_id: str | None = None
    rescore_id: str | None = None
    """The run that scored the baseline's outputs again, where that was needed."""
    edge: Edge | None = None
    """The change from the baseline, where the gate asked for it."""
    notes: list[str] = []
    """What people's audits say. They decide nothing."""

    def __bool__(self) -> bool:
        """So that `assert branchmark.gate(...)` cannot pass by accident."""
        return self.passed

    def __repr__(self) -> str:
        return self.in_full()

    def in_full(self) -> str:
        """For a terminal or a notebook. Each check has one line: a CI runner obeys one that starts with "::"."""
        lines = [
            f"{'ok  ' if check.passed else 'FAIL'}  " + " ".join(f"{check.title}: {check.finding}".split())
            for check in self.checks
        ]
        lines += [f"note  {note}" for note in self.notes]
        return "\n".join([*lines, "Gate passed." if self.passed else "Gate failed."])


class BriefReport(GateReport):
    """For pytest, which shows an asserted value on one short line."""

    def __repr__(self) -> str:
        failed = (f"{check.rule.removesuffix(' against')}: {check.detail}" for check in self.checks if not check.passed)
        return "<Gate passed>" if self.passed else f"<Gate failed. {next(failed)}>"
