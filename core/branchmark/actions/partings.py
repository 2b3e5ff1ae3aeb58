"""Where a run's failed results part from its parent's passing ones."""

from sqlalchemy import func, tuple_
from sqlmodel import col

from branchmark.access.actor import Actor
from branchmark.actions.public import public
from branchmark.actions.results import ResultFilter, page_results, visible
from branchmark.actions.runs import read_run
from branchmark.analysis.parting import compare_steps
from branchmark.model.base import Value
from branchmark.model.result import Result
from branchmark.runs.results import iter_results, with_tests
from branchmark.store.tables.runs import Evaluation, ResultRow, Run
from branchmark.store.tables.testsets import TestRow


class Parted(Value):
    sentence: str
    diff: list[str]


@public()
def page_with_partings(
    actor: Actor, ref: str, filter: ResultFilter, offset: int, limit: int
) -> tuple[list[tuple[Result, Parted | None]], int]:
    """As `page_results`. A result has a parting if the parent passed its test, and either of the two took steps."""
    run = read_run(actor, ref)
    results, total = page_results(actor, run.id, filter, offset, limit)
    passed = _passed_in_parent(actor, run, results)
    return [(result, _parted(passed.get(result.position), result)) for result in results], total


def _passed_in_parent(actor: Actor, run: Run, results: list[Result]) -> dict[int, Result]:
    """The first passing repeat of each shared test, by its position in the child."""
    with actor.read() as session:
        parent = session.get(Run, run.parent_id) if run.parent_id else None
        if not (results and parent and parent.kind == "evaluation"):
            return {}
        position, repeat = col(ResultRow.position), col(ResultRow.repeat)
        same_test = col(TestRow.key).in_({result.test.key for result in results})
        firsts = with_tests(parent, position, func.min(repeat)).group_by(position)
        firsts = firsts.where(same_test, col(ResultRow.verdict) == "pass", visible(session, actor, parent))
        keys = [tuple(row) for row in session.connection().execute(firsts)]
        wanted = position.in_([key[0] for key in keys]) & tuple_(position, repeat).in_(keys)
        olds = {old.test.key: old for old in iter_results(session, parent, where=wanted)}
        send_vars = all(session.get_one(Evaluation, each.id).snapshot.sends_vars for each in (parent, run))
    pairs = ((olds[new.test.key], new) for new in results if new.test.key in olds)
    return {new.position: old for old, new in pairs if not send_vars or old.test.vars_key == new.test.vars_key}


def _parted(old: Result | None, new: Result) -> Parted | None:
    compared = compare_steps(old, new) if old else None
    return Parted(sentence=compared.sentence, diff=compared.diff(width=200)) if compared else None
