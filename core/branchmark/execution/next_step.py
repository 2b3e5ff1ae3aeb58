"""What to advise for a run with errors or missing results. Resume uses the snapshot, so it misses later fixes."""

from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import func, select
from sqlmodel import Session, col

from branchmark.endpoints.lookup import stored_endpoint
from branchmark.errors import BadInput
from branchmark.execution.access import endpoints_called
from branchmark.formats import count
from branchmark.model.address import origin
from branchmark.model.endpoint import EndpointRef
from branchmark.model.run import RESUMABLE
from branchmark.runs.ending import down_cause
from branchmark.store.tables.metrics import StoredMetric
from branchmark.store.tables.runs import Evaluation, ResultRow, Run

Action = Literal["resume", "rerun", "rescore", "edit", "python"]
_WAYS: dict[Action, tuple[str, str]] = {  # what each does, and its command
    "resume": ("finish it and retry its errors", "branchmark resume {}"),
    "rerun": ("run it again as things are today", "branchmark rerun {}"),
    "rescore": ("score its outputs as things are today", "branchmark rescore {}"),
    "edit": ("run its tests on another", "branchmark run --parent {} --endpoint NAME"),
    "python": ("run it again from Python, with its function", ""),
}


@dataclass(frozen=True)
class NextStep:
    action: Action
    why: str = ""  # the action is not to resume
    can_resume: bool = True  # False where it would be refused, or would only give the same errors again
    harmless: bool = False  # such a resume calls nothing, so a script may go ahead with it
    unanswered: EndpointRef | None = None  # an endpoint that failed every call, and has not been edited since

    def advice(self, run_id: str, options: str = "") -> list[str]:
        """Lines for a terminal. `options` go at the end of each command."""
        aim, command = _WAYS[self.action]
        line = f"To {aim}: {command.format(run_id)}{options}" if command else f"{aim[0].upper()}{aim[1:]}."
        if self.unanswered:
            mended = f"branchmark rerun {run_id}{options}"
            if not self.unanswered.id:
                mended = f"branchmark run --parent {run_id} --url URL{options} (or your first command, mended)"
            return [f"If you mend the endpoint's URL, model, body or paths: {mended}", f"Otherwise t{line[1:]}"]
        return [self.why, line] if self.why else [line]

    def refusal(self, run_id: str) -> str:
        """For every interface, so the command stands in brackets, which pages leave out."""
        aim, command = _WAYS[self.action]
        return f"{self.why} You can {aim}" + (f" (`{command.format(run_id)}`)." if command else ".")


def next_step(session: Session, run: Run) -> NextStep | None:
    """None for a run that lacks nothing, or has not ended."""
    if run.kind != "evaluation" or run.status not in RESUMABLE:
        return None
    past = session.get_one(Evaluation, run.id)
    step = _choose_step(session, run, past)
    in_a_program = past.snapshot.function and not past.snapshot.function.file
    return replace(step, action="python") if in_a_program and step.action in ("rerun", "edit") else step


def require_worth_resuming(session: Session, run: Run) -> None:
    if (step := next_step(session, run)) and not (step.can_resume or step.harmless):
        raise BadInput(step.refusal(run.id))


def _choose_step(session: Session, run: Run, past: Evaluation) -> NextStep:
    if run.source == "replicate":
        return NextStep("rerun", "This is a copy, which calls nothing.", can_resume=False)
    snapshot, called = past.snapshot, endpoints_called(past.snapshot)
    outputs, unanswered, unscored = _counts(session, run)
    for ref in called.values():
        if step := _step_for_lost_access(session, run, ref):
            return step
    endpoint = called.pop(None, None)
    failing = endpoint is not None and (unanswered > 0 or run.stop_cause == "endpoint_down")
    if endpoint and failing and _was_edited(session, run, endpoint, model_too=not past.spec.model):
        return NextStep("rerun", _changed(f"The endpoint {endpoint.name!r}"), can_resume=outputs > 0)
    if mended := _edited_scoring(session, run, past, list(called.values())):
        action: Action = "rescore" if outputs == run.planned or snapshot.rescored else "rerun"
        return NextStep(action, _changed(mended), can_resume=run.passed + run.failed > 0)
    if unanswered and (snapshot.rescored or snapshot.output_column):
        lacking = f"no output for {count(unanswered, 'result')}, which a retry cannot change."
        why = f"Its column has {lacking} Upload the tests with those cells filled in."
        if snapshot.endpoint or snapshot.function:
            why = f"The run that it re-scores had {lacking} Retrying that run and re-scoring it takes the fewest calls."
        return NextStep("rerun", why, can_resume=unscored > 0 or run.done < run.planned, harmless=True)
    return NextStep("resume", unanswered=endpoint if failing and not outputs else None)


def _counts(session: Session, run: Run) -> list[int]:
    """Results with an output, those without, and outputs without a score."""
    answered = col(ResultRow.output).is_not(None)
    kinds = (answered, ~answered, answered & col(ResultRow.score).is_(None))
    query = select(*(func.count().filter(kind) for kind in kinds)).where(col(ResultRow.run_id) == run.id)
    return list(session.connection().execute(query).one())


def _step_for_lost_access(session: Session, run: Run, ref: EndpointRef) -> NextStep | None:
    """Its key was deleted with it, or is now for another address."""
    if ref.id is None or ref.config.api_key_env:
        return None
    today = stored_endpoint(session, run.workspace_id, ref)
    if today is None:
        why = f"The endpoint {ref.name!r} was deleted. Add it again under that name to resume."
        return NextStep("edit", why, can_resume=False)
    if origin(today.config.url) != origin(ref.config.url) and (today.secret or today.id != ref.id):
        return NextStep("rerun", f"The endpoint {ref.name!r} is at another address now.", can_resume=False)
    return None


def _was_edited(session: Session, run: Run, ref: EndpointRef, *, model_too: bool) -> bool:
    """Keys, limits and timeouts do not count, as a resume takes today's."""
    today = stored_endpoint(session, run.workspace_id, ref)
    return today is not None and (
        today.config.settings != ref.config.settings or (model_too and today.config.model != ref.config.model)
    )


def _edited_scoring(session: Session, run: Run, past: Evaluation, helpers: list[EndpointRef]) -> str | None:
    """Names a metric that had errors, or a judge's endpoint that failed, if it has been edited since."""
    metrics, tallies = past.snapshot.metrics, past.summary.metrics if past.summary else {}
    down = [ref for ref in helpers if run.stop_cause == down_cause(past.snapshot, ref.name)]
    broken = {name for name, tally in tallies.items() if tally.errors}
    for ref in helpers if broken else down:
        if _was_edited(session, run, ref, model_too=True):
            return f"The endpoint {ref.name!r}"
    for then in metrics.definitions:
        suspect = then.name in broken or any(then.config.get("endpoint") == ref.name for ref in down)
        today = session.get(StoredMetric, metrics.ids[then.name]) if suspect and then.name in metrics.ids else None
        if today and today.definition.config != then.config:
            return f"The metric {today.name!r}"
    return None


def _changed(what: str) -> str:
    return f"{what} has changed since this run, and a retry would use it as it was."
