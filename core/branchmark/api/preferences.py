"""A judge's choices between two runs' outputs, and people's votes."""

from fastapi import APIRouter

from branchmark.actions import preferences, votes
from branchmark.api.analysis import Baseline
from branchmark.api.common import Caller, Limit, Offset, Page
from branchmark.model.base import Value
from branchmark.model.preference import Ballot, JudgedPair, JudgeSpec, Listing, Pick, Preference, Votes

router = APIRouter(prefix="/workspaces/{workspace_id}/compare", tags=["analysis"])


class GivenVote(Value):
    pair: str
    pick: Pick


@router.get("/judgings")
def list_judgings(actor: Caller, child: str, parent: Baseline = None) -> list[Preference]:
    """The latest first."""
    return preferences.list_preferences(actor, parent, child)


@router.post("/judgings", status_code=202)
def start_judging(
    actor: Caller, child: str, spec: JudgeSpec, parent: Baseline = None, dry_run: bool = False
) -> Preference:
    """Queues the calls that have no stored choice. With `dry_run` it only counts them, in `calls_left`."""
    return (preferences.preview_judging if dry_run else preferences.start_judging)(actor, parent, child, spec)


@router.get("/judgings/{judging}")
def get_judging(actor: Caller, judging: str, child: str, parent: Baseline = None) -> Preference:
    return preferences.get_preference(actor, parent, child, judging)


@router.post("/judgings/{judging}/cancel", status_code=204)
def cancel_judging(actor: Caller, judging: str, child: str, parent: Baseline = None) -> None:
    preferences.cancel_judging(actor, parent, child, judging)


@router.get("/judgings/{judging}/pairs")
def judged_pairs(
    actor: Caller,
    judging: str,
    child: str,
    parent: Baseline = None,
    show: Listing = "losses",
    offset: Offset = 0,
    limit: Limit = 20,
) -> Page[JudgedPair]:
    """Each with both outputs, and the judge's reason in both orders."""
    pairs, total = preferences.judged_pairs(actor, parent, child, judging, show, offset=offset, limit=limit)
    return Page(pairs, total, offset, limit)


@router.get("/ballot")
def next_ballot(actor: Caller, child: str, parent: Baseline = None) -> Ballot | None:
    """The next pair for this link to vote on, or null."""
    return votes.next_ballot(actor, parent, child)


@router.get("/votes")
def get_votes(actor: Caller, child: str, parent: Baseline = None, judging: str | None = None) -> Votes | None:
    """With their agreement with that judging."""
    return votes.get_votes(actor, parent, child, judging)


@router.post("/votes", status_code=204)
def vote(actor: Caller, child: str, given: GivenVote, parent: Baseline = None) -> None:
    votes.vote(actor, parent, child, given.pair, given.pick)


@router.delete("/votes/{pair}", status_code=204)
def take_back_vote(actor: Caller, pair: str, child: str, parent: Baseline = None) -> None:
    votes.take_back_vote(actor, parent, child, pair)
