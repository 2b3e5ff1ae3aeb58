"""Estimating a run's calls, time and cost from its parent's times and token counts, at today's prices."""

import math
from typing import NamedTuple

from sqlalchemy import func, or_, select
from sqlmodel import Session, col

from branchmark.endpoints.prices import prices_for, tier_for
from branchmark.execution.access import endpoints_called
from branchmark.execution.budget import models_called
from branchmark.execution.preflight import Prepared
from branchmark.execution.reuse import count_reusable, why_not
from branchmark.formats import count, duration, money
from branchmark.model.base import fingerprint
from branchmark.model.endpoint import EndpointRef
from branchmark.model.estimate import Bill, Estimate
from branchmark.model.spec import Snapshot
from branchmark.runs.agent_view import AgentView
from branchmark.store.tables.runs import Evaluation, ResultRow, Run

MAX_ANCESTORS = 20
CACHED_COUNTS = 16

# A form asks again at each click, and the count reads both runs' tests.
_counts: dict[int, int] = {}


class _Means(NamedTuple):
    """For one result of an earlier run."""

    run: Run
    input_tokens: float | None
    output_tokens: float | None
    latency: float | None


def estimate(session: Session, prepared: Prepared, parent: Run | None, *, agent: bool) -> Estimate:
    """For an `agent`, no result of a test that is hidden from it plays a part."""
    snapshot, calls, tests = prepared.snapshot, prepared.calls, len(prepared.selected.positions)
    results = tests * snapshot.repeats
    no_reuse = why_not(session, prepared, parent) if parent and calls else None
    reusable = _reusable(session, prepared, parent) if parent and calls and not no_reuse else 0
    answer, judging = (_means(session, parent, judges=judges, agent=agent) for judges in (False, True))
    called = endpoints_called(snapshot)
    endpoint = called.pop(None, None)
    answer_cost = _cost(answer, [(endpoint, snapshot.model)] if endpoint else [], snapshot)
    judge_cost = _cost(judging, models_called(snapshot, called), None)
    past = session.get_one(Evaluation, parent.id).snapshot if parent else None
    keeps_verdicts = bool(past and prepared.spec.reuse is not False and _judged_alike(past, snapshot))

    def bill(reused: int) -> Bill:
        asked = results - reused if calls else 0
        judged = (asked if keeps_verdicts and (calls or snapshot.rescored) else results) if called else 0
        own_calls = math.ceil(calls * asked / results) if results else 0
        parts = [(asked, answer_cost), (judged, judge_cost)]
        known = all(each is not None for number, each in parts if number)
        cost = math.fsum(number * (each or 0) for number, each in parts) if known else None
        seconds = _seconds(snapshot, asked, own_calls, judged, answer)
        return Bill(calls=own_calls, reused=reused, seconds=seconds, cost=cost)

    takes, basis = bool(snapshot.reuse and snapshot.reuse.outputs), answer or judging
    return Estimate(
        **dict(bill(reusable if takes else 0)),
        tests=tests,
        based_on=basis.run.name if basis else None,
        max_cost=snapshot.max_cost,
        with_reuse=bill(reusable) if reusable and not takes else None,
        no_reuse=no_reuse,
    )


def amounts(bill: Bill) -> list[str]:
    """Its time and cost in words, where they are known."""
    time = [f"about {duration(bill.seconds)}"] if bill.seconds else []
    return time + ([f"about {money(bill.cost)}"] if bill.cost else [])


def saving(whole: Bill, reusing: Bill) -> str:
    seconds = whole.seconds and reusing.seconds is not None and whole.seconds - reusing.seconds
    cost = whole.cost and reusing.cost is not None and whole.cost - reusing.cost
    saved = Bill(calls=whole.calls - reusing.calls, seconds=seconds or None, cost=cost or None)
    return ", ".join([f"up to {count(saved.calls, 'call')}", *amounts(saved)])


def describe(found: Estimate) -> list[str]:
    """Lines for a terminal."""
    reused = [f"{count(found.reused, 'output')} reused"] if found.reused else []
    size = [count(found.tests, "test"), f"up to {count(found.calls, 'call')} to the endpoint", *reused]
    lines = [" · ".join([*size, *amounts(found)]), *caveats(found)]
    if found.with_reuse:
        lines.append(f"--reuse would save {saving(found, found.with_reuse)}.")
    return lines + ([f"No output can be reused: {found.no_reuse}"] if found.no_reuse else [])


def caveats(found: Estimate) -> list[str]:
    if found.based_on is None:
        return ["Time and cost are estimated from a parent's calls, and there are none."] if found.calls else []
    lines = [f"Estimated from {found.based_on}."]
    if found.cost is None:
        lines.append("The cost is unknown: a model has no price, or no token counts to go by.")
    elif found.max_cost and found.cost > found.max_cost:
        lines.append(f"The budget of {money(found.max_cost)} is likely to stop it early.")
    return lines


def _reusable(session: Session, prepared: Prepared, parent: Run) -> int:
    snapshot, positions = prepared.snapshot, prepared.selected.positions
    choice = (snapshot.test_set.version_id, snapshot.repeats, snapshot.sends_vars, hash(positions.tobytes()))
    if (found := _counts.get(key := fingerprint(parent.id, parent.finished_at, choice))) is None:
        if len(_counts) >= CACHED_COUNTS:
            _counts.clear()
        found = _counts[key] = count_reusable(session, parent, snapshot, positions)
    return found


def _means(session: Session, run: Run | None, *, judges: bool, agent: bool) -> _Means | None:
    """Of the nearest ancestor that made such calls itself."""
    row = ResultRow
    taken, given = (
        (row.judge_input_tokens, row.judge_output_tokens) if judges else (row.input_tokens, row.output_tokens)
    )
    measured = col(taken) > 0 if judges else or_(col(row.latency).is_not(None), col(taken).is_not(None))
    query = select(func.count(), func.avg(taken), func.avg(given), func.avg(row.latency))
    for _ in range(MAX_ANCESTORS):
        if run is None or run.kind != "evaluation":
            break
        if not judges or session.get_one(Evaluation, run.id).snapshot.helpers:
            own = query.where(col(row.run_id) == run.id, col(row.output).is_not(None), measured)
            own = own.where(AgentView(session, run.workspace_id).visible(run)) if agent else own
            rows, *means = session.connection().execute(own).one()
            if rows:
                return _Means(run, *(None if mean is None else float(mean) for mean in means))
        run = session.get(Run, run.parent_id) if run.parent_id else None
    return None


def _cost(means: _Means | None, models: list[tuple[EndpointRef, str | None]], run: Snapshot | None) -> float | None:
    """Of one result. Judges' tokens are stored as one sum, so they are priced as the dearest judge's."""
    if means is None or means.input_tokens is None or means.output_tokens is None:
        return None
    costs = []
    for ref, model in models:
        if not (prices := prices_for(ref.config, model, run.params if run else {})):
            return None
        price = tier_for(prices, means.input_tokens)
        costs.append(means.input_tokens * (price.input_price or 0) + means.output_tokens * (price.output_price or 0))
    return max(costs) / 1e6 if costs else None


def _judged_alike(past: Snapshot, now: Snapshot) -> bool:
    """Whether the parent's verdicts would serve for the same outputs. Only judges have a rubric."""
    judges = [[each.config for each in run.metrics.definitions if "rubric" in each.config] for run in (past, now)]
    same_endpoints = now.reuse is not None and set(now.reuse.judges) == set(now.helpers)
    return same_endpoints and all(config in judges[0] for config in judges[1])


def _seconds(snapshot: Snapshot, asked: int, calls: int, judged: int, answer: _Means | None) -> float | None:
    """A judge's time is not recorded, so each of its verdicts is taken to last as long as an answer."""
    if not (asked or judged):
        return 0
    if answer is None or answer.latency is None:
        return None
    config = snapshot.endpoint.config if snapshot.endpoint and asked else None
    at_once = min(snapshot.concurrency, (config and config.max_concurrency) or snapshot.concurrency)
    bounds = [(math.ceil(asked / at_once) + math.ceil(judged / snapshot.concurrency)) * answer.latency]
    if config and config.requests_per_minute:
        bounds.append(60 * calls / config.requests_per_minute)
    if config and config.tokens_per_minute:
        bounds.append(
            60 * asked * ((answer.input_tokens or 0) + (answer.output_tokens or 0)) / config.tokens_per_minute
        )
    return max(bounds)
