"""What a child takes from its parent: outputs on request, and judges' verdicts on the very same input by default."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from hashlib import blake2b
from itertools import islice
from operator import attrgetter

from sqlalchemy import select
from sqlmodel import Session, col

from branchmark.errors import BadInput
from branchmark.execution.preflight import Prepared
from branchmark.formats import shorten
from branchmark.model.base import fingerprint
from branchmark.model.chat import UNKNOWNS, Reply
from branchmark.model.endpoint import EndpointRef
from branchmark.model.result import Result
from branchmark.model.run import ACTIVE
from branchmark.model.spec import GIT_COMMIT, Reuse, Snapshot
from branchmark.model.test import Test
from branchmark.runs.results import load_positions, results_of
from branchmark.store.database import Database
from branchmark.store.tables.runs import Evaluation, ResultRow, Run
from branchmark.store.tables.testsets import TestRow
from branchmark.testsets.versions import tests_at

PAGE = 250  # results

# These name what cannot change an answer, so that a field which is added later rules reuse out until it is listed.
_NO_PART = frozenset(
    {
        *("test_set", "metrics", "filter", "sample", "narrowed_by_parent", "repeats", "concurrency", "rescored"),
        *("reuse", "max_cost", "stop_early"),
        *("endpoint", "helpers", "settings"),  # compared in their own ways
    }
)
_NEVER_SENT = frozenset(
    {"expected", "expected_calls", "context", "sources", "checks", "behavior", "category", "holdout", "metadata"}
)
_sent_of = attrgetter(*(field.name for field in fields(Test) if field.name not in {*_NEVER_SENT, "vars"}))
# The needs of metrics that read what only a new call can measure.
_MEASURED = ("latency", "first_token", "cost", "tokens", "reply")


def reuse_of(session: Session, prepared: Prepared, parent: Run | None) -> Reuse | None:
    """What the run takes. It refuses outputs that were asked for and cannot be given."""
    asked, snapshot = prepared.spec.reuse, prepared.snapshot
    outputs = bool(asked) and not snapshot.rescored
    if outputs and (why := why_not(session, prepared, parent)):
        raise BadInput(f"No output can be reused: {why}")
    if parent is None or asked is False:
        return None
    past = session.get_one(Evaluation, parent.id).snapshot
    same = [name for name, ref in snapshot.helpers.items() if _answers_alike(past.helpers.get(name), ref)]
    return Reuse(run_id=parent.id, outputs=outputs, judges=sorted(same)) if outputs or same else None


def why_not(session: Session, prepared: Prepared, parent: Run | None) -> str | None:
    """Why none of the parent's outputs may stand for this run's. None where they may."""
    if parent is None:
        return "the run has no parent. Name one with --parent."
    if prepared.snapshot.output_column is not None:
        return "this run reads its outputs from a column, and calls nothing."
    if parent.status in ACTIVE:
        return f"{parent.name!r} is {parent.status}. Wait until it has ended."
    if difference := _difference(session.get_one(Evaluation, parent.id).snapshot, prepared.snapshot):
        return difference
    measuring = next(filter(None, map(prepared.selected.needed_by.get, _MEASURED)), None)
    return measuring and f"the metric {measuring!r} may read a call's time, tokens or cost, which takes a new call."


def _difference(past: Snapshot, now: Snapshot) -> str | None:
    if not _answers_alike(past.endpoint, now.endpoint, with_model=False):
        return "the endpoint differs from the parent's."
    if past.endpoint and now.endpoint and now.endpoint.config.timeout < past.endpoint.config.timeout:
        return "the endpoint's timeout is shorter than the parent's."
    for name in Snapshot.model_fields:
        if name not in _NO_PART and fingerprint(getattr(past, name)) != fingerprint(getattr(now, name)):
            return f"the run differs from its parent in its {name.replace('_', ' ')}."
    if (user := now.simulated_user) and not _answers_alike(*(each.helpers.get(user.endpoint) for each in (past, now))):
        return "the simulated user's endpoint differs from the parent's."
    for name in sorted(past.settings.keys() | now.settings.keys(), key=lambda name: (name == GIT_COMMIT, name)):
        before, after = past.settings.get(name), now.settings.get(name)
        if fingerprint(before) == fingerprint(after):
            continue
        if name != GIT_COMMIT:
            return f"the recorded setting {shorten(name, 60)!r} differs from the parent's."
        then, today = (shorten(str(commit or "unknown"), 60) for commit in (before, after))
        return (
            f"the parent's commit is {then}, and this run's is {today}. If your application is the same, "
            f"say so with the recorded setting {GIT_COMMIT}={then if before else 'null'}."
        )
    return None


def _answers_alike(past: EndpointRef | None, now: EndpointRef | None, *, with_model: bool = True) -> bool:
    """Another key or account may stand for another application behind the same address."""

    def identity(ref: EndpointRef) -> int:
        config = ref.config
        account = (ref.id, config.api_key_env, config.auth_name, config.oauth)
        return fingerprint(account, config.settings, with_model and config.model)

    return past is now if past is None or now is None else identity(past) == identity(now)


def _request_key(test: Test, snapshot: Snapshot) -> bytes:
    """Not a `fingerprint`, which ignores the order of keys that a template would show."""
    sent = ascii((_sent_of(test), snapshot.sends_vars and test.vars))
    return blake2b(sent.encode(), digest_size=16).digest()


def count_reusable(session: Session, parent: Run, snapshot: Snapshot, positions: Sequence[int]) -> int:
    """How many results of a run of these tests have an output waiting in the parent."""
    answered = select(col(ResultRow.position)).where(
        col(ResultRow.run_id) == parent.id, col(ResultRow.output).is_not(None), col(ResultRow.repeat) < snapshot.repeats
    )
    wanted: Sequence[int] = positions
    if parent.version_id != snapshot.test_set.version_id:
        keys = {_request_key(test, snapshot) for _, test in tests_at(session, snapshot.test_set.version_id, positions)}
        earlier = tests_at(session, parent.version_id or "", load_positions(session, parent.id))
        wanted = [at for at, test in earlier if _request_key(test, snapshot) in keys]
    return sum(map(set(wanted).__contains__, session.connection().scalars(answered)))


def with_parents_work(
    db: Database, run: Run, snapshot: Snapshot, stages: list[Iterator[Result]]
) -> list[Iterator[Result]]:
    """Gives each pending result the output and the verdicts that it may take. Without its parent, a run calls."""
    if not (reuse := snapshot.reuse):
        return stages
    with db.read() as session:
        parent = session.get(Run, reuse.run_id)
        if not (parent and parent.workspace_id == run.workspace_id and parent.kind == "evaluation"):
            return stages
        # Either run may have been resumed at another commit since the launch.
        outputs = reuse.outputs and not _difference(session.get_one(Evaluation, parent.id).snapshot, snapshot)
        if not (outputs or reuse.judges):
            return stages
        ids = select(col(TestRow.test_id), col(TestRow.position)).where(col(TestRow.version_id) == parent.version_id)
        position_of: dict[str, int] = dict(session.connection().execute(ids).all())

    def supplied(stage: Iterator[Result]) -> Iterator[Result]:
        while page := list(islice(stage, PAGE)):
            positions = {position_of[result.test.id] for result in page if result.test.id in position_of}
            with db.read() as session:
                found = results_of(session, parent, positions).values()
                earlier = {(result.test.id, result.repeat): result for result in found}
            for result in page:
                if past := earlier.pop((result.test.id, result.repeat), None):
                    if outputs and result.reply is None and result.fragment is None:
                        _take_output(result, past, parent, snapshot)
                    if past.verdict and all(metric.error is None for metric in past.metrics):
                        result.offered = [each for each in past.judgements if each.endpoint in reuse.judges]
                yield result

    return list(map(supplied, stages))


def _take_output(result: Result, past: Result, parent: Run, snapshot: Snapshot) -> None:
    reply = past.reply
    if reply is None or (reply.unmatched and past.score is None):  # a mistyped response path may be the cause
        return
    if _request_key(past.test, snapshot) == _request_key(result.test, snapshot):
        result.reply, result.error = _unmeasured(reply, reply.reused_from or parent.id), None
        result.trace_id, result.trace_url = past.trace_id, past.trace_url


def _unmeasured(reply: Reply, origin: str) -> Reply:
    """The answer without what its call took, which then counts in none of this run's figures."""
    reply.latency = reply.input_tokens = reply.output_tokens = reply.cost = None
    for step in reply.recorded_steps:
        step.started = step.latency = step.input_tokens = step.output_tokens = step.cost = None
    reply.first_token, reply.cached_tokens, reply.cache_surcharge, reply.cost_at_most = None, 0, 0, False
    # What is unknown must not become none.
    reply.unmatched = [name for name in reply.unmatched if name in (*UNKNOWNS, "output", "tool_calls")]
    reply.reused_from = origin
    return reply
