"""Which is better? Having a judge choose between two runs' outputs, and reading what it chose.

`parent` may be any run; without one it is the child's own, or else the production baseline.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import get_args

from sqlmodel import Session

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.analysis.compare import find_compared
from branchmark.errors import BadInput, NotFound
from branchmark.model.base import fingerprint, is_storable, now
from branchmark.model.endpoint import ACCESS_FIELDS, EndpointRef
from branchmark.model.preference import JudgedPair, JudgeSpec, Listing, Outcome, Preference
from branchmark.model.run import ACTIVE
from branchmark.runs.agent_view import WITHHELD
from branchmark.runs.ending import Stop
from branchmark.runs.hidden import hidden_positions
from branchmark.runs.judgings import judgings_of, lock_of, reap_judgings
from branchmark.runs.liveness import PROBE_SECONDS
from branchmark.runs.output_pairs import two_runs, why_not_paired
from branchmark.runs.preferences import Matchup, described, picks_of, preference, tally_votes
from branchmark.store.tables.preferences import Judging
from branchmark.store.tables.runs import Evaluation, Run

MAX_LISTED = 1000
LISTED: dict[Listing, Outcome] = dict(zip(get_args(Listing), get_args(Outcome), strict=True))


def list_preferences(actor: Actor, parent: str | None, child: str, *, votes: bool = True) -> list[Preference]:
    """One for each judge and criteria that the two runs were judged by, the latest first."""
    with actor.read() as session:
        before, after = find_compared(session, actor.workspace, parent, child)
        if why_not_paired(before, after) or not judgings_of(session, before.id, after.id):
            return []
    reap_judgings(actor.db)
    with actor.read() as session, suppress(BadInput):  # all the tests that they shared may be held out by now
        matchup = matchup_of(session, actor, before.id, after.id)
        return [_seen(session, actor, matchup, one, votes=votes) for one in judgings_of(session, before.id, after.id)]
    return []


@public()
def run_ids(actor: Actor, parent: str | None, child: str) -> tuple[str, str]:
    with actor.read() as session:
        before, after = find_compared(session, actor.workspace, parent, child)
    return before.id, after.id


@public(slow=True)
def preview_judging(actor: Actor, parent: str | None, child: str, spec: JudgeSpec) -> Preference:
    """What is stored of this judge's choices, and in `calls_left` what asking it would take. It calls nothing."""
    reap_judgings(actor.db)
    with actor.read() as session:
        matchup = matchup_of(session, actor, parent, child)
        wanted = _wanted(session, actor, matchup, spec)
        return _seen(session, actor, matchup, session.get(Judging, wanted.id) or wanted)


@public(slow=True)
def start_judging(actor: Actor, parent: str | None, child: str, spec: JudgeSpec) -> Preference:
    """Queues the calls that have no stored choice for the server's worker. Failed calls are made again."""
    actor.require_editor()
    found = preview_judging(actor, parent, child, spec)
    if found.status not in ACTIVE:
        _queue(actor, found, spec, here=False)
    return get_preference(actor, found.parent_id, found.child_id, found.id)


def judge_here(
    actor: Actor, parent: str | None, child: str, spec: JudgeSpec, watch: Callable[[Run], Stop | None] | None = None
) -> Preference:
    """As `start_judging`, but this process makes the calls, unless another is making them."""
    from branchmark.execution.judging import execute_judging

    actor.require_editor()
    found = preview_judging(actor, parent, child, spec)
    with (lock := lock_of(actor.db, found.id)).held(0 if found.status == "running" else PROBE_SECONDS) as is_mine:
        if is_mine:
            _queue(actor, found, spec, here=True)
            execute_judging(actor.db, found.id, lock, local=actor.local, watch=watch)
    return get_preference(actor, found.parent_id, found.child_id, found.id)


@public(slow=True)
def get_preference(actor: Actor, parent: str | None, child: str, judging: str) -> Preference:
    reap_judgings(actor.db)
    with actor.read() as session:
        matchup = matchup_of(session, actor, parent, child)
        return _seen(session, actor, matchup, find_judging(session, matchup, judging))


@public()
def cancel_judging(actor: Actor, parent: str | None, child: str, judging: str) -> None:
    """It keeps the choices that it has."""
    with actor.write() as session:
        row = find_judging(session, matchup_of(session, actor, parent, child), judging)
        if row.status == "queued":
            row.status = "cancelled"
        row.stop_requested = True


@public(slow=True)
def judged_pairs(
    actor: Actor, parent: str | None, child: str, judging: str, show: Listing, *, offset: int = 0, limit: int = 20
) -> tuple[list[JudgedPair], int]:
    """A page of them, and how many there are. Identical outputs come last among the ties."""
    with actor.read() as session:
        matchup = matchup_of(session, actor, parent, child)
        picks = picks_of(session, find_judging(session, matchup, judging).id)
        pairs = [pair for pair in matchup.runs.listed().pairs if matchup.judged(pair, picks) == LISTED[show]]
        pairs.sort(key=lambda pair: not pair.differs)
        return described(session, matchup, judging, pairs[offset : offset + min(limit, MAX_LISTED)]), len(pairs)


def matchup_of(session: Session, actor: Actor, parent: str | None, child: str) -> Matchup:
    before, after = find_compared(session, actor.workspace, parent, child)
    if actor.agent and why_not_paired(before, after) and before.id != after.id:  # a status may tell of held-out tests
        raise BadInput("Only two evaluations that have ended with a score can be judged.")
    return Matchup(two_runs(session, actor.db, before, after), after.id)


def find_judging(session: Session, matchup: Matchup, judging_id: str) -> Judging:
    row = session.get(Judging, judging_id) if is_storable(judging_id) else None
    if row is None or (row.run_a, row.run_b) != (matchup.runs.a, matchup.runs.b):
        raise NotFound(f"These two runs have no judging {judging_id!r}.")
    return row


def _seen(session: Session, actor: Actor, matchup: Matchup, judging: Judging, *, votes: bool = True) -> Preference:
    found = preference(session, matchup, judging)
    if actor.agent:
        found = found.model_copy(update={"held_out": 0})
        quotes_endpoint = found.reason and found.reason == judging.reason
        if quotes_endpoint and hidden_positions(session, session.get_one(Run, matchup.child)):
            found = found.model_copy(update={"reason": WITHHELD})
    if votes and found.status not in ACTIVE:
        found = found.model_copy(update={"votes": tally_votes(session, matchup, judging.id)})
    return found


def _wanted(session: Session, actor: Actor, matchup: Matchup, spec: JudgeSpec) -> Judging:
    """A row that is not stored. Keys, limits and prices are no part of its id, so mending them loses no choice."""
    from branchmark.metrics.pairwise import DEFAULT_CRITERIA, FRAME

    if not is_storable(spec.criteria):
        raise BadInput("The criteria are not valid text.")
    runs, endpoint = matchup.runs, _endpoint(session, actor, matchup, spec)
    asked = endpoint.config.model_dump(mode="json", exclude_defaults=True, exclude={"model", *ACCESS_FIELDS})
    model = spec.judge_model or endpoint.config.model
    key = fingerprint(runs.a, runs.b, asked, model, spec.criteria or DEFAULT_CRITERIA, FRAME)
    return Judging(
        id=f"{key:016x}", run_a=runs.a, run_b=runs.b, spec=spec, endpoint=endpoint, status="failed", runner="server"
    )


def _endpoint(session: Session, actor: Actor, matchup: Matchup, spec: JudgeSpec) -> EndpointRef:
    """A name that no stored endpoint has may be one of the `helpers` in the child's eval.yaml."""
    from branchmark.endpoints.lookup import endpoint_ref

    if actor.agent and not isinstance(spec.judge, str):
        raise BadInput("Name a stored endpoint as the judge.")
    try:
        return endpoint_ref(session, actor.workspace, spec.judge)
    except NotFound as error:
        if helper := session.get_one(Evaluation, matchup.child).snapshot.helpers.get(str(spec.judge)):
            return helper
        raise NotFound(f"{error} Add the judge's endpoint first (`branchmark endpoints save`).") from None


def _queue(actor: Actor, found: Preference, spec: JudgeSpec, *, here: bool) -> None:
    """One that needs no call ends at once."""
    from branchmark.execution.judging import checked_access, conclude_judging

    with actor.write() as session:
        matchup = matchup_of(session, actor, found.parent_id, found.child_id)
        wanted = _wanted(session, actor, matchup, spec)
        if wanted.id != found.id:
            raise BadInput("The judge's endpoint has just been changed. Ask again.")
        row = session.get(Judging, wanted.id) or wanted
        if row.status in ACTIVE and not here:
            return
        row.spec, row.endpoint, row.started_by, row.started_at = spec, wanted.endpoint, actor.name, now()
        session.add(row)
        if found.calls_left or row.status in ACTIVE:
            checked_access(session, actor.db, wanted, local=here and actor.local)
            row.status, row.runner, row.reason = "queued", "local" if here else "server", None
            row.restarts, row.stop_requested, row.summarized = 0, False, None
            row.done, row.planned = found.calls - found.calls_left, found.calls
    if row.status not in ACTIVE and row.summarized != matchup.runs.state:
        conclude_judging(matchup.runs, row.id, None)
