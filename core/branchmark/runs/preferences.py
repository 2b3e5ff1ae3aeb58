"""What a judging's stored choices, and people's votes, come to."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select

from branchmark.lineage.preference import both_orders, is_flip, margin, sentence
from branchmark.model.preference import JudgedPair, Margin, Opinion, Outcome, Pick, Preference, Votes
from branchmark.model.run import ACTIVE, Usage
from branchmark.runs.output_pairs import Pair, TwoRuns
from branchmark.store.tables.preferences import JudgeChoice, Judging, Vote

Picks = Mapping[int, Pick | None]  # by what was shown; None where the call failed


class Matchup(NamedTuple):
    """Two runs, seen from the side of one."""

    runs: TwoRuns
    child: str

    @property
    def child_is_a(self) -> bool:
        return self.child == self.runs.a

    def outcome(self, pick: Pick) -> Outcome:
        return "tie" if pick == "tie" else "win" if (pick == "A") == self.child_is_a else "loss"

    def judged(self, pair: Pair, picks: Picks) -> Outcome | None:
        """None where the judge has yet to be asked."""
        if pair.keys is None:
            return "error"
        if not pair.differs:
            return "tie"
        if not all(key in picks for key in pair.keys):
            return None
        forward, backward = (picks[key] for key in pair.keys)
        return self.outcome(both_orders(forward, backward)) if forward and backward else "error"


def picks_of(session: Session, judging_id: str | None) -> dict[int, Pick | None]:
    query = select_columns(col(JudgeChoice.shown), col(JudgeChoice.pick))
    rows = session.connection().execute(query.where(col(JudgeChoice.judging_id) == judging_id))
    return {row.shown: row.pick for row in rows}


def preference(session: Session, matchup: Matchup, judging: Judging) -> Preference:
    """It reads the outputs only if they, or the choices, have changed since the judging ended."""
    if judging.status in ACTIVE:
        progress = {"calls": judging.planned, "calls_left": judging.planned - judging.done}
        return _worded(matchup, judging, status=judging.status, **progress)
    if judging.summarized == matchup.runs.state:
        return judging.summaries[matchup.child_is_a]
    return _counted(session, matchup, judging)


def summaries(session: Session, runs: TwoRuns, judging: Judging) -> list[Preference]:
    return [_counted(session, Matchup(runs, child), judging) for child in (runs.b, runs.a)]


def votes_on(session: Session, runs: TwoRuns) -> Sequence[Vote]:
    return session.exec(select(Vote).where(Vote.run_a == runs.a, Vote.run_b == runs.b)).all()


def tally_votes(session: Session, matchup: Matchup, judging_id: str | None) -> Votes | None:
    if not (votes := votes_on(session, matchup.runs)):
        return None
    pairs, picks = matchup.runs.listed().differing, picks_of(session, judging_id)
    votes = [vote for vote in votes if vote.pair in pairs]
    cast = [(pairs[vote.pair], matchup.outcome(vote.pick)) for vote in votes]
    both = [{own, judged} for pair, own in cast if (judged := matchup.judged(pair, picks)) not in (None, "error")]
    if not cast:
        return None
    return Votes(
        **dict(margin((pair.place.b, outcome) for pair, outcome in cast)),
        voters=sorted({vote.voter for vote in votes}),
        compared=len(both),
        agreed=sum(len(outcomes) == 1 for outcomes in both),
        opposed=both.count({"win", "loss"}),
    )


def described(session: Session, matchup: Matchup, judging_id: str | None, pairs: Sequence[Pair]) -> list[JudgedPair]:
    """With their texts, the judge's reasons and people's votes."""
    keys = [key for pair in pairs for key in pair.keys or ()]
    own = select(JudgeChoice).where(JudgeChoice.judging_id == judging_id, col(JudgeChoice.shown).in_(keys))
    choices = {choice.shown: choice for choice in session.exec(own)}
    picks, votes = {key: choice.pick for key, choice in choices.items()}, votes_on(session, matchup.runs)
    found = []
    for pair, (test_id, sides, error) in zip(pairs, matchup.runs.opened([one.place for one in pairs]), strict=True):
        shown = pair.keys if pair.keys and pair.differs else ()
        if matchup.child_is_a:
            sides, shown = sides.swapped, shown[::-1]
        opinions = [_opinion(choices.get(key), child_first=bool(at)) for at, key in enumerate(shown)]
        cast = (vote for vote in votes if pair.keys and vote.pair == pair.keys[0])
        found.append(
            JudgedPair(
                test_id=test_id,
                repeat=pair.place.repeat,
                input=sides.shared,
                parent=sides.a,
                child=sides.b,
                outcome=matchup.judged(pair, picks),
                flipped=_flipped(pair, picks),
                opinions=opinions if picks.keys() & set(shown) else [],
                error=error,
                votes={vote.voter: matchup.outcome(vote.pick) for vote in cast},
            )
        )
    return found


def _opinion(choice: JudgeChoice | None, *, child_first: bool) -> Opinion:
    if choice is None or choice.pick is None:
        return Opinion(prefers=None, reason=choice.reason if choice else "The judge has not been asked.")
    if choice.pick == "tie":
        return Opinion(prefers="neither", reason=choice.reason)
    return Opinion(prefers="child" if (choice.pick == "A") == child_first else "parent", reason=choice.reason)


def _flipped(pair: Pair, picks: Picks) -> bool:
    return pair.keys is not None and is_flip(*map(picks.get, pair.keys))


def _counted(session: Session, matchup: Matchup, judging: Judging) -> Preference:
    listed = matchup.runs.listed()
    columns = select_columns(col(JudgeChoice.shown), col(JudgeChoice.pick), col(JudgeChoice.usage))
    stored = session.connection().execute(columns.where(col(JudgeChoice.judging_id) == judging.id))
    rows = [row for row in stored if row.shown in listed.shown]
    picks: Picks = {row.shown: row.pick for row in rows}
    failed = [key for key, pick in picks.items() if pick is None]
    new, dropped = (listed.only_a, listed.only_b) if matchup.child_is_a else (listed.only_b, listed.only_a)
    fields: dict[str, Any] = {
        "calls": len(listed.shown),
        "calls_left": len(listed.shown) - len(picks) + len(failed),
        "usage": _total([row.usage for row in rows]),
        "new": new.visible,
        "dropped": dropped.visible,
        "held_out": dropped.held_out,
    }
    if len(picks) < len(listed.shown):  # the pairs that happen to be done are no sample of them all
        stopped = judging.status in ("cancelled", "interrupted")
        fields |= {"status": judging.status, "reason": judging.reason} if stopped else {"status": "unjudged"}
        return _worded(matchup, judging, **fields)
    outcomes = [(pair.place.b, matchup.judged(pair, picks) or "error") for pair in listed.pairs]
    found, identical = margin(outcomes), sum(pair.keys is not None and not pair.differs for pair in listed.pairs)
    if failed and found.wins + found.losses + found.ties == identical:  # those say nothing of the outputs that differ
        found = Margin(ties=identical, errors=found.errors)
    worst = margin((test, "loss" if outcome == "error" else outcome) for test, outcome in outcomes)
    if found.delta is not None:
        fields |= {"worst_delta": worst.delta, "worst_interval": worst.interval}
    if failed:
        first = session.get_one(JudgeChoice, (judging.id, failed[0])).reason
        fields["reason"] = judging.reason or f"{len(failed):,} of the judge's calls failed. One of them: {first}"
    elif found.errors:
        fields["reason"] = "Some results of the runs are errors. Resume the runs, then judge again."
    return _worded(
        matchup,
        judging,
        **dict(found),
        **fields,
        status="failed" if found.delta is None else "partial" if found.errors else "succeeded",
        identical=identical,
        flipped=sum(_flipped(pair, picks) for pair in listed.pairs),
    )


def _worded(matchup: Matchup, judging: Judging, **fields: Any) -> Preference:
    found = Preference(
        id=judging.id,
        parent_id=matchup.runs.b if matchup.child_is_a else matchup.runs.a,
        child_id=matchup.child,
        judge=judging.endpoint.name,
        judge_model=judging.spec.judge_model or judging.endpoint.config.model,
        criteria=judging.spec.criteria,
        **fields,
    )
    return found.model_copy(update={"sentence": sentence(found)})


def _total(calls: list[Usage]) -> Usage:
    costs = [call.cost for call in calls if call.cost is not None]
    return Usage(
        input_tokens=sum(call.input_tokens for call in calls),
        output_tokens=sum(call.output_tokens for call in calls),
        cost=math.fsum(costs) if costs else None,
        at_most=any(call.at_most for call in calls),
    )
