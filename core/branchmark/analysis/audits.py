"""What audits say of a delta and of a gate, in words that hold no text of the users'."""

from sqlmodel import Session

from branchmark import formats
from branchmark.lineage.corrected import corrected_delta
from branchmark.lineage.paired import pair
from branchmark.model.base import Value
from branchmark.model.edge import Edge
from branchmark.model.gate import GateRules
from branchmark.runs.audits import load_sample
from branchmark.runs.edges import edge_between
from branchmark.runs.results import load_vector
from branchmark.stats import Interval
from branchmark.store.tables.runs import Run

_CONTRADICTS = "That contradicts the gate, which keeps the machine's verdicts"


class CorrectedDelta(Value):
    """The change in the pass rate that people would give, on the shared tests."""

    delta: float
    interval: Interval
    contradicts: bool
    """The interval holds neither the machine's delta nor only its sign."""
    sentence: str


def corrected_change(session: Session, parent: Run, child: Run, edge: Edge) -> CorrectedDelta | None:
    """None unless both runs have a corrected rate, and outputs of their own."""
    if not (parent.correction and child.correction and edge.delta is not None):
        return None
    before, after = load_sample(session, parent), load_sample(session, child)
    old, new = load_vector(session, parent.id), load_vector(session, child.id)
    if not (before and after and old and new) or before.audit.seed == after.audit.seed:
        return None
    if (found := corrected_delta(before.audited(), after.audited(), pair(old, new))) is None:
        return None
    low, high = found.interval
    confirmed = (edge.delta > 0 and low > 0) or (edge.delta < 0 and high < 0)
    if child.metric is None:
        contradicts = not (confirmed or low <= edge.delta <= high)
    else:  # the machine's delta is on another scale, so only the signs can be compared
        contradicts = not (confirmed or low <= 0 <= high)
    what = "delta" if child.metric is None else "change in the pass rate"
    words = f"The corrected {what} is {formats.points(found.value)} points"
    words += f", 95% interval {formats.delta_interval(found.interval)}."
    if contradicts:
        words += f" That contradicts the machine's {formats.points(edge.delta)}, which edges and gates keep."
    return CorrectedDelta(delta=found.value, interval=found.interval, contradicts=contradicts, sentence=words)


def score_note(run: Run, rules: GateRules) -> str:
    """For a gate's report. Empty without a corrected rate."""
    words = run.correction.sentence(run.metric) if run.correction else ""
    if run.corrected_score is None or run.corrected_interval is None or run.score is None or rules.min_score is None:
        return words
    return words + _against_minimum(run.score, run.corrected_score, run.corrected_interval, rules.min_score)


def regression_note(session: Session, baseline: Run, run: Run, rules: GateRules, *, held: bool | None) -> str:
    """`held` is whether the delta passed the gate, where it alone decided. Empty without a corrected delta."""
    if not (baseline.correction and run.correction):
        return ""
    if not (change := corrected_change(session, baseline, run, edge_between(session, baseline, run))):
        return ""
    low, high = change.interval
    if change.contradicts or held is None or not (high < -rules.tolerance if held else low > -rules.tolerance):
        return change.sentence
    return f"{change.sentence} {_CONTRADICTS}: people found {'a' if held else 'no'} fall beyond its tolerance."


def _against_minimum(score: float, rate: float, interval: Interval, minimum: float) -> str:
    if (round(score, 9) >= minimum) == (meets := round(rate, 9) >= minimum):
        return ""
    relation = f"{'meets' if meets else 'is below'} the minimum of {formats.percent(minimum)}"
    if interval[0] <= minimum <= interval[1]:
        return f" Unlike the machine's score it {relation}, but within noise."
    return f" {_CONTRADICTS}: it {relation}."
