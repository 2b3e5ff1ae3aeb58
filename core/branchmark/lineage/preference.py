"""The rules of a preference: what two choices come to, the delta over tests, its gate, and how it reads."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from branchmark import formats
from branchmark.lineage.paired import paired_delta
from branchmark.model.preference import Margin, Outcome, Pick, Preference, PreferenceGate

SWAPPED: dict[Pick, Pick] = {"A": "B", "B": "A", "tie": "tie"}


def both_orders(forward: Pick, backward: Pick) -> Pick:
    """An output is preferred only if it is chosen in both places. A is the one that came first in `forward`."""
    return forward if forward == SWAPPED[backward] else "tie"


def is_flip(forward: Pick | None, backward: Pick | None) -> bool:
    """The judge chose the same place twice, and so each output once."""
    return forward == backward and forward in ("A", "B")


def margin(outcomes: Iterable[tuple[int, Outcome]]) -> Margin:
    """Each outcome comes with its test. A test counts once in the delta, however many repeats or votes it has."""
    by_test: dict[int, list[Outcome]] = defaultdict(list)
    for test, outcome in outcomes:
        by_test[test].append(outcome)
    alike, total = Counter(map(tuple, by_test.values())), Counter[Outcome]()
    scores = Counter[tuple[int, int, float, int, int, float]]()
    for own, tests in alike.items():
        total.update({outcome: times * tests for outcome, times in Counter(own).items()})
        errors = own.count("error")
        decided = len(own) - errors
        scores[decided, errors, own.count("loss"), decided, errors, own.count("win")] += tests
    edge = paired_delta(scores)
    return Margin(
        wins=total["win"],
        losses=total["loss"],
        ties=total["tie"],
        errors=total["error"],
        tests=edge.shared or 0,
        delta=edge.delta,
        interval=edge.interval,
        tone=edge.tone,
        within_noise=edge.within_noise,
        incomplete=total["error"] if edge.incomplete else 0,
    )


def gate_failure(found: Preference, gate: PreferenceGate, *, allow_dropped: bool) -> str | None:
    """Why the child does not meet the gate. Errors count as losses."""
    if found.worst_delta is None or found.worst_interval is None:
        return "The judge has not decided the pairs."
    if found.incomplete:
        return f"{formats.count(found.errors, 'error')} could turn the sign."
    if (lacking := found.dropped + found.held_out) and not allow_dropped:
        verb = "lacks or holds out" if found.held_out else "lacks"
        return f"The run {verb} {formats.count(lacking, 'test')} of the baseline (--shared leaves them out)."
    if _by_place(found):
        return "Most of the judge's choices flipped with the order, so its ties are no evidence."
    (low, high), with_errors = found.worst_interval, " with errors counted as losses" * bool(found.errors)
    if gate == "better" and low <= 0:
        return f"The interval is not wholly above zero{with_errors}."
    if gate == "no-worse" and found.worst_delta < 0:
        return f"The delta is below zero{with_errors}."
    if high < 0:
        return f"The interval is wholly below zero{with_errors}."
    return None


def counts(found: Margin) -> str:
    parts = [(found.wins, "win", ""), (found.losses, "loss", "losses"), (found.ties, "tie", "")]
    return ", ".join(formats.count(*part) for part in [*parts, *[(found.errors, "error", "")] * bool(found.errors)])


def kinds_of_ties(found: Preference) -> list[str]:
    equal = found.ties - found.identical - found.flipped
    return [f"{found.identical:,} identical", f"{equal:,} judged equal", f"{found.flipped:,} flipped with the order"]


def margin_sentence(found: Margin) -> str:
    if found.delta is None or found.interval is None:
        return f"{counts(found)}: no pair could be decided."
    text = f"{counts(found)}: {formats.points(found.delta)} points, 95% interval "
    text += f"{formats.delta_interval(found.interval)}."
    if found.incomplete:
        return f"{text} Incomplete: the errors could turn the sign."
    return f"{text} Within noise." if found.within_noise and found.delta else text


def sentence(found: Preference) -> str:
    """It holds no text of the users'."""
    if found.status == "unjudged":
        return f"Not judged: it takes {formats.count(found.calls_left, 'call')}."
    if found.status not in ("succeeded", "partial", "failed"):
        return f"{found.status.capitalize()}: {found.calls_left:,} of {formats.count(found.calls, 'call')} left."
    text = margin_sentence(found)
    if found.new or found.dropped:
        text += f" On the shared tests ({found.new:,} new, {found.dropped:,} dropped)."
    return text + " The judge mostly went by the order, not by the outputs." * _by_place(found)


def _by_place(found: Preference) -> bool:
    """Whether most judged pairs flipped, and the others settle nothing."""
    judged = found.wins + found.losses + found.ties - found.identical
    return found.flipped > judged / 2 and found.within_noise
