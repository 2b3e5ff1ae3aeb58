"""People's blind votes on the pairs that a judge sees. They need no judge, and move no gate."""

from contextlib import suppress

from branchmark.access.actor import Actor
from branchmark.actions.preferences import find_judging, matchup_of
from branchmark.errors import Conflict, NotFound
from branchmark.lineage.preference import SWAPPED
from branchmark.model.base import fingerprint
from branchmark.model.preference import Ballot, Pick, Votes
from branchmark.runs.output_pairs import TwoRuns
from branchmark.runs.preferences import tally_votes, votes_on
from branchmark.store.tables.preferences import Vote


def next_ballot(actor: Actor, parent: str | None, child: str) -> Ballot | None:
    """Each voter gets the pairs in a random order of their own, so any number of votes is a fair sample."""
    with actor.read() as session:
        runs = matchup_of(session, actor, parent, child).runs
        voted = {vote.pair for vote in votes_on(session, runs) if vote.voter == actor.name}
    pairs = runs.listed().differing
    if not (left := pairs.keys() - voted):
        return None
    key = min(left, key=lambda key: fingerprint("order", actor.name, key))
    [opened] = runs.opened([pairs[key].place])
    shared, a, b = opened.sides.swapped if _is_swapped(actor, key) else opened.sides
    return Ballot(pair=f"{key:x}", input=shared, a=a, b=b, voted=len(pairs) - len(left), total=len(pairs))


def vote(actor: Actor, parent: str | None, child: str, pair: str, pick: Pick) -> None:
    """`pick` is of the ballot's sides. Whose they were stays untold, or a voter would soon know each run's style."""
    runs, key = _pair_to_vote_on(actor, parent, child, pair)
    pick = SWAPPED[pick] if _is_swapped(actor, key) else pick
    with actor.write() as session:
        if (earlier := session.get(Vote, (runs.a, runs.b, key, actor.name))) is None:
            session.add(Vote(run_a=runs.a, run_b=runs.b, pair=key, voter=actor.name, pick=pick))
        elif earlier.pick != pick:
            raise Conflict("This link has voted on that pair already.")


def take_back_vote(actor: Actor, parent: str | None, child: str, pair: str) -> None:
    runs, key = _pair_to_vote_on(actor, parent, child, pair)
    with actor.write() as session:
        if own := session.get(Vote, (runs.a, runs.b, key, actor.name)):
            session.delete(own)


def get_votes(actor: Actor, parent: str | None, child: str, judging: str | None = None) -> Votes | None:
    """With their agreement with that `judging`."""
    with actor.read() as session:
        matchup = matchup_of(session, actor, parent, child)
        return tally_votes(session, matchup, judging and find_judging(session, matchup, judging).id)


def _is_swapped(actor: Actor, key: int) -> bool:
    return bool(fingerprint("side", actor.name, key) % 2)


def _pair_to_vote_on(actor: Actor, parent: str | None, child: str, pair: str) -> tuple[TwoRuns, int]:
    actor.require_editor()
    actor.refuse_agent("Only people vote.")
    with actor.read() as session:
        runs = matchup_of(session, actor, parent, child).runs
    with suppress(ValueError):
        if (key := int(pair, 16)) in runs.listed().differing:
            return runs, key
    raise NotFound("These two runs have no such pair. One of them may have been resumed, or its test held out.")
