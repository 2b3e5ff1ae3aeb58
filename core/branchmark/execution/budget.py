"""Keeping a run within `max_cost`. No call that was paid for is dropped: tests that may not fit are not begun."""

import asyncio
import math
from collections.abc import Mapping, Sequence

from sqlalchemy import func, select
from sqlmodel import Session, col

from branchmark.endpoints.lookup import with_current_access
from branchmark.endpoints.prices import Price, may_have_list_prices, price_key, prices_for
from branchmark.errors import BadInput, BranchmarkError, validating
from branchmark.execution.access import endpoints_called
from branchmark.formats import money
from branchmark.model.chat import Reply
from branchmark.model.endpoint import EndpointRef
from branchmark.model.result import Result
from branchmark.model.spec import RunSpec, Snapshot
from branchmark.store.tables.runs import Evaluation, ResultRow, Run


def models_called(
    snapshot: Snapshot, endpoints: Mapping[str | None, EndpointRef]
) -> list[tuple[EndpointRef, str | None]]:
    """Each endpoint with a model that the run asks it for. A test's own check may ask for another."""
    asked = [(each.config.get("endpoint", "judge"), each.config.get("model")) for each in snapshot.metrics.definitions]
    asked += [(user.endpoint, user.model)] if (user := snapshot.simulated_user) else []
    called: list[tuple[EndpointRef, str | None]] = []
    for name, ref in endpoints.items():
        models: list[str | None] = [str(model) for endpoint, model in asked if endpoint == name and model]
        called += [(ref, snapshot.model)] if name is None else [(ref, model) for model in models or [None]]
    return called


def price_list(snapshot: Snapshot, endpoints: Mapping[str | None, EndpointRef]) -> dict[str, list[Price]]:
    """For a machine that may lack the library of prices."""
    called = [(ref, model) for ref, model in models_called(snapshot, endpoints) if may_have_list_prices(ref.config)]
    return {price_key(ref.config, model): found for ref, model in called if (found := prices_for(ref.config, model))}


def require_prices(snapshot: Snapshot, endpoints: Mapping[str | None, EndpointRef]) -> None:
    if snapshot.function and not snapshot.rescored:
        raise BadInput(f"A budget cannot be kept, as the cost of {snapshot.answered_by} is not known.")
    if own := [metric.name for metric in snapshot.metrics.definitions if metric.config.get("calls_model")]:
        raise BadInput(f"A budget cannot be kept, as the metric {own[0]!r} calls a model of its own.")
    for ref, model in models_called(snapshot, endpoints):
        if not prices_for(ref.config, model, snapshot.params if ref is endpoints.get(None) else {}):
            which = f"{name!r} on " if (name := model or ref.config.model) else ""
            raise BadInput(
                f"A budget cannot be kept, as no price is known for {which}{ref.name!r}. "
                "Give the endpoint its input_price and output_price, which are 0 if it is free."
            )


def renew_budget(session: Session, run: Run, more: float | None) -> None:
    """A resume may spend `more` or, by default, the budget that the run was given."""
    stored = session.get_one(Evaluation, run.id)
    if more is not None:
        with validating("The budget"):
            RunSpec(max_cost=more)
    if more := more or stored.spec.max_cost:
        called = endpoints_called(stored.snapshot).items()
        require_prices(
            stored.snapshot, {name: with_current_access(session, ref, run.workspace_id) for name, ref in called}
        )
        stored.spec = stored.spec.model_copy(update={"max_cost": more})
        ceiling = _spent(session, run, stored.snapshot) + more
        stored.snapshot = stored.snapshot.model_copy(update={"max_cost": ceiling})


def allowance(session: Session, run: Run, snapshot: Snapshot, shard: Sequence[int] | None = None) -> float | None:
    """What is left to spend. A `shard` of the positions gets its share, by the results that it still lacks."""
    if snapshot.max_cost is None:
        return None
    left = snapshot.max_cost - _spent(session, run, snapshot)
    if shard is None:
        return left
    ended = select(col(ResultRow.position)).where(col(ResultRow.run_id) == run.id, col(ResultRow.verdict).is_not(None))
    done = session.connection().scalars(ended).all()
    lacking = len(shard) * snapshot.repeats - sum(map(set(shard).__contains__, done))
    return left * lacking / max(1, run.planned - len(done))


def _spent(session: Session, run: Run, snapshot: Snapshot) -> float:
    logged = snapshot.rescored or snapshot.output_column is not None  # the outputs' costs were paid before
    columns = [func.sum(ResultRow.judge_cost), *([] if logged else [func.sum(ResultRow.cost)])]
    sums = session.connection().execute(select(*columns).where(col(ResultRow.run_id) == run.id)).one()
    return math.fsum(filter(None, sums))


class Budget:
    """Lets a test begin if it and those in progress would fit, were each as dear as the dearest so far."""

    def __init__(self, allowed: float, snapshot: Snapshot) -> None:
        self._allowed, self._spent = allowed, 0.0
        self._calls_endpoint = snapshot.endpoint is not None and not snapshot.rescored
        self._dearest: dict[bool, float] = {}  # by whether the test needed a new answer
        self._in_progress: dict[int, tuple[bool, float]] = {}  # that, and what its judges had cost before
        self._unpriced: str | None = None
        self._changed = asyncio.Event()

    def add(self, reply: Reply, name: str) -> None:
        self._spent += reply.cost or 0
        if reply.cost is None and not reply.refused:
            self._unpriced = name

    async def begin(self, result: Result) -> None:
        """Waits until the test fits. Raises if it does not when nothing is in progress."""
        is_new = self._calls_endpoint and result.reply is None
        while not self._fits(is_new):
            if not self._in_progress:
                raise BranchmarkError(self._why_stopped())
            self._changed.clear()
            await self._changed.wait()
        self._in_progress[id(result)] = is_new, result.judge_cost or 0

    def end(self, result: Result) -> None:
        is_new, before = self._in_progress.pop(id(result))
        answer = (result.reply or result.fragment) if is_new else None
        cost = (result.judge_cost or 0) - before + ((answer and answer.cost) or 0)
        # A failed call or a reused verdict says nothing about what the next one costs.
        if cost or (result.verdict != "error" and not result.has_reused_verdict):
            self._dearest[is_new] = max(cost, self._dearest.get(is_new, 0))
        self._changed.set()

    def _fits(self, is_new: bool) -> bool:
        """Until the cost of a test is known, one runs at a time."""
        if self._unpriced:
            return False
        if not self._in_progress and is_new not in self._dearest:
            return self._spent < self._allowed
        kinds = [is_new, *(kind for kind, _ in self._in_progress.values())]
        reserved = sum(self._dearest.get(kind, math.inf) for kind in kinds)
        return round(self._spent + reserved - self._allowed, 12) <= 0

    def _why_stopped(self) -> str:
        if self._unpriced:
            return f"The budget cannot be kept, as a reply of {self._unpriced!r} has no token counts or no price."
        return f"It reached its budget, after spending {money(self._spent)}. Resume may spend the budget again."
