"""The outputs that two runs gave for the tests that they share, paired repeat by repeat."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from sqlmodel import Session

from branchmark.errors import BadInput
from branchmark.lineage.paired import pair
from branchmark.model.base import fingerprint
from branchmark.model.run import ACTIVE, SCORED
from branchmark.runs.hidden import hidden_positions
from branchmark.runs.results import PAGE, load_vector, results_of
from branchmark.store.database import Database
from branchmark.store.tables.runs import Evaluation, Run

if TYPE_CHECKING:
    from branchmark.metrics.pairwise import Sides


class Place(NamedTuple):
    """Where a pair's results are. A run with fewer repeats than the other uses its own again."""

    a: int  # the test's position in each run
    b: int
    repeat: int


class Pair(NamedTuple):
    place: Place
    keys: tuple[int, int] | None  # hashes of what is shown, with `a` first and with `b` first; None for an error

    @property
    def differs(self) -> bool:
        return self.keys is not None and self.keys[0] != self.keys[1]


class Opened(NamedTuple):
    test_id: str
    sides: "Sides"
    error: str | None


class Unshared(NamedTuple):
    """The tests of one run that the other lacks."""

    visible: int
    held_out: int


@dataclass(frozen=True)
class Listed:
    pairs: list[Pair]
    only_a: Unshared
    only_b: Unshared

    @cached_property
    def differing(self) -> dict[int, Pair]:
        """By the first key. Repeats and duplicates that gave the same two outputs are one of these."""
        return {each.keys[0]: each for each in reversed(self.pairs) if each.keys and each.differs}

    @cached_property
    def shown(self) -> set[int]:
        """One key for each call that a judge needs."""
        return {key for each in self.differing.values() for key in each.keys or ()}


@dataclass(frozen=True)
class TwoRuns:
    """In the order of their ids. `state` changes whenever their pairs may have."""

    db: Database
    a: str
    b: str
    state: int

    def listed(self) -> Listed:
        return _listed(self)

    def opened(self, places: Sequence[Place]) -> Iterator[Opened]:
        """It holds no session between two pages, as a judge may take minutes for one."""
        from branchmark.metrics.pairwise import Sides, sides_of  # a stored summary needs no templates

        for start in range(0, len(places), PAGE):
            page = places[start : start + PAGE]
            with self.db.read() as session:
                first, second = (session.get_one(Evaluation, run).snapshot for run in (self.a, self.b))
                of_a = results_of(session, session.get_one(Run, self.a), {place.a for place in page})
                of_b = results_of(session, session.get_one(Run, self.b), {place.b for place in page})
            for place in page:
                a, b = of_a[place.a, place.repeat % first.repeats], of_b[place.b, place.repeat % second.repeats]
                if a.reply and b.reply and "error" not in (a.verdict, b.verdict):
                    yield Opened(b.test.id, sides_of(b.test, (first, a.reply), (second, b.reply)), None)
                else:
                    said = ([("assistant", one.reply.output)] if one.reply else [] for one in (a, b))
                    error = next((one.error for one in (a, b) if one.verdict == "error"), None)
                    yield Opened(b.test.id, Sides([("user", b.test.text)], *said), error or "There is no output.")


def two_runs(session: Session, db: Database, parent: Run, child: Run) -> TwoRuns:
    if problem := why_not_paired(parent, child):
        raise BadInput(problem)
    a, b = sorted((parent, child), key=lambda run: run.id)
    state = fingerprint([(run.finished_at, run.done, sorted(hidden_positions(session, run))) for run in (a, b)])
    return TwoRuns(db, a.id, b.id, state)


def why_not_paired(parent: Run, child: Run) -> str | None:
    if parent.id == child.id:
        return f"Both are {child.name!r}. Choose two different runs."
    for run in (parent, child):
        if run.kind != "evaluation":
            return f"{run.name!r} is a tracked experiment, which has no outputs to choose between."
        if run.status not in SCORED:
            return f"{run.name!r} is {run.status}. " + ("Wait for it." if run.status in ACTIVE else "Resume it first.")
    return None


@lru_cache(maxsize=4)
def _listed(runs: TwoRuns) -> Listed:
    with runs.db.read() as session:
        a, b = (session.get_one(Run, run) for run in (runs.a, runs.b))
        first, second = load_vector(session, a.id), load_vector(session, b.id)
        if first is None or second is None:
            raise BadInput("One of the runs has just been resumed. Wait for it.")
        # Those that are held out today too, so that people and agents can share one result.
        held_a, held_b = hidden_positions(session, a), hidden_positions(session, b)
        repeats = max(session.get_one(Evaluation, run.id).snapshot.repeats for run in (a, b))
    shared = list(pair(first, second).both(first.positions, second.positions))
    places = [Place(x, y, n) for x, y in shared if x not in held_a and y not in held_b for n in range(repeats)]
    if not places:
        raise BadInput(f"{a.name!r} and {b.name!r} share no test, so there are no outputs to choose between.")
    opened = zip(places, runs.opened(places), strict=True)
    only_a, only_b = set(first.positions) - {x for x, _ in shared}, set(second.positions) - {y for _, y in shared}
    return Listed(
        [Pair(place, None if error else (sides.key, sides.swapped.key)) for place, (_, sides, error) in opened],
        Unshared(len(only_a - held_a), len(only_a & held_a)),
        Unshared(len(only_b - held_b), len(only_b & held_b)),
    )
