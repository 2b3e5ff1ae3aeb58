"""Pairing the classes that evaluations answered, with each other's or with a tracked run's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from branchmark.errors import BadInput
from branchmark.evidence import pairing
from branchmark.evidence.kinds import find_statistic
from branchmark.evidence.statistic import Statistic, predicted
from branchmark.evidence.storing import from_bytes
from branchmark.evidence.table import ERROR, NO_CLASS, Array, Predictions, in_order
from branchmark.lineage.evidence import EdgeFields, row_evidence
from branchmark.lineage.paired import Pairs, picked
from branchmark.metrics.labels import Words, words_of
from branchmark.model.scores import Vector

_AS_NUMBERS: dict[Words, Words] = {("true",): ("1",), ("false",): ("0",)}  # as a table of predictions spells them


def statistic_named(name: str) -> Statistic:
    if statistic := find_statistic(name):
        return statistic
    raise BadInput(f"This release of Branchmark has no statistic {name!r}.")


def answers_in(vector: Vector | None) -> Predictions | None:
    return from_bytes(vector.answers.tobytes()) if vector and vector.answers else None


def shared_answers(parent: Vector, child: Vector, pairs: Pairs) -> pairing.Paired:
    """Of the shared tests, whose ids are then their positions in the child."""
    before, after = _both(parent, child)
    olds, news = list(picked(parent.positions, pairs.old)), list(picked(child.positions, pairs.new))
    return pairing.pair(spelled_like(with_ids(before, olds, np.array(news, int)), after), after)


def with_unshared(parent: Vector, child: Vector, pairs: Pairs, kept_right: Mapping[int, bool | None]) -> pairing.Paired:
    """For a gate: the shared tests, and those at these positions of the parent, which were edited or dropped since.

    Such a test keeps the parent's answer, unless it broke: a right answer then names no class. None is an error.
    """
    before, after = _both(parent, child)
    classes = in_order({*(before := spelled_like(before, after)).classes, *after.classes})
    olds, news = list(picked(parent.positions, pairs.old)), list(picked(child.positions, pairs.new))
    before, after = before.reclassed(classes), with_ids(after.reclassed(classes), news, np.array(olds, int))
    unshared = before.take(np.isin(before.ids, list(kept_right)))
    if unshared.rows < len(kept_right):
        raise BadInput("The baseline has edited or dropped tests whose answers this run's label metric cannot read.")
    outcomes = np.array([kept_right[position] for position in unshared.ids.tolist()], object)
    was = predicted(unshared)
    broke = np.equal(outcomes, False) & ((was == unshared.truth) | unshared.errors)
    answers = np.where(np.equal(outcomes, np.array(None)), ERROR, np.where(broke, NO_CLASS, was))
    columns = zip((after.ids, after.truth, predicted(after)), (unshared.ids, unshared.truth, answers), strict=True)
    ids, truth, answered = map(np.concatenate, columns)
    return pairing.pair(before, Predictions(ids, truth, answered, classes).take(np.argsort(ids, kind="stable")))


def without_gains_from_abstaining(paired: pairing.Paired) -> pairing.Paired:
    """Naming no class, or one that no test expects, spares the precision of the class that a wrong answer would name.

    So on the tests where the child abstains more than the parent, both runs' wrong answers count as naming no class.
    """
    tables = paired.parent, paired.child
    wrong = [(predicted(table) != table.truth) & ~table.errors for table in tables]
    old, new = (
        table.by_row((own & ~np.isin(predicted(table), table.truth)).astype(int)) / table.repeats
        for table, own in zip(tables, wrong, strict=True)
    )
    parent, child = (
        replace(table, predicted=np.where(own & np.repeat(new > old, table.repeats), NO_CLASS, predicted(table)))
        for table, own in zip(tables, wrong, strict=True)
    )
    return replace(paired, parent=parent, child=child)


def _both(parent: Vector, child: Vector) -> tuple[Predictions, Predictions]:
    before, after = answers_in(parent), answers_in(child)
    if before is None or after is None:
        raise BadInput("One of the runs has no answers that a label metric read.")
    return before, after


def statistic_edge(name: str, paired: Callable[[], pairing.Paired]) -> EdgeFields:
    errors = 0
    try:
        both = paired()
        errors = int(both.parent.errors.sum() + both.child.errors.sum())
        return row_evidence(statistic_named(name), both)
    except BadInput as error:
        return {"reason": str(error), "incomplete": errors}


def with_ids(table: Predictions, positions: Sequence[int], ids: Array) -> Predictions:
    """The rows at these positions, under other ids."""
    place = np.full(max(max(positions, default=0), int(table.ids.max())) + 1, -1)
    place[list(positions)] = np.arange(len(positions))
    kept = table.take(place[table.ids] >= 0)
    named = ids[place[kept.ids]]
    return replace(kept, ids=named).take(np.argsort(named, kind="stable"))


def spelled_like(table: Predictions, other: Predictions) -> Predictions:
    """With the other's spelling of each class that both have."""

    def key(name: str) -> Words:
        return _AS_NUMBERS.get(words := words_of(name), words)

    spellings = {key(name): name for name in other.classes}
    classes = tuple(name if name in other.classes else spellings.get(key(name), name) for name in table.classes)
    return replace(table, classes=classes) if len(set(classes)) == len(classes) else table
