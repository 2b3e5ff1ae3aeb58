"""Drawing a run's audit, and keeping its corrected pass rate in step with the reviews.

The reviews count in whole batches from the start of the drawn order. Any other part of the sample would be the
reviewer's choice, such as the easy results or the failures, and no longer a random one.
"""

import heapq
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from sqlalchemy import select
from sqlmodel import Session, col

from branchmark.lineage.corrected import Audited, Checked, corrected_rate
from branchmark.model.arrays import pack, unpack
from branchmark.model.base import fingerprint
from branchmark.model.run import SAME_OUTPUTS, SCORED, Source
from branchmark.store.tables.reviews import Audit, Correction, Review
from branchmark.store.tables.runs import ResultRow, Run

BATCH = 50  # a size that was asked for ends a batch too
VERSION = 1  # of the stored arrays

Place = tuple[int, int]  # a result's position and repeat


class Drawn(NamedTuple):
    place: Place
    test: int  # its index among the run's selection tests
    passed: bool  # by the machine


@dataclass(frozen=True)
class Sample:
    """An audit with its reviews."""

    audit: Audit
    drawn: list[Drawn]
    reviews: dict[Place, list[Review]]  # of the drawn results since their draw, oldest first
    passed: "array[int]"  # for each selection test, as in its `Vector`
    judged: "array[int]"

    @property
    def batch_ends(self) -> list[int]:
        size = len(self.drawn)
        return sorted({*range(BATCH, size, BATCH), *(min(asked, size) for asked in self.audit.sizes)})

    @property
    def counted(self) -> list[Drawn]:
        unbroken = next((at for at, one in enumerate(self.drawn) if one.place not in self.reviews), len(self.drawn))
        return self.drawn[: max((end for end in self.batch_ends if end <= unbroken), default=0)]

    def audited(self) -> Audited:
        checked = []
        for one in self.counted:
            reviews = self.reviews[one.place]
            verdicts = {review.created_by: review.verdict for review in reviews}.values()  # each person's latest
            checked.append(Checked(one.test, one.passed, reviews[-1].verdict == "pass", len(set(verdicts)) > 1))
        return Audited(self.passed, self.judged, checked, self.audit.reviews_alone)


def load_sample(session: Session, run: Run) -> Sample | None:
    """It reads no result."""
    if (audit := session.get(Audit, run.id)) is None:
        return None
    arrays = unpack(audit.arrays, version=VERSION)
    columns = zip(*(arrays[name] for name in ("positions", "repeats", "tests", "verdicts")), strict=True)
    drawn = [Drawn((position, repeat), test, bool(passed)) for position, repeat, test, passed in columns]
    given = _sampled_reviews(session, run.id)
    reviews = {one.place: given[one.place] for one in drawn if one.place in given}
    return Sample(audit, drawn, reviews, arrays["passed"], arrays["judged"])


def is_drawn(session: Session, run: Run, place: Place) -> bool:
    audit = session.get(Audit, run.id)
    return audit is not None and place in _places(audit)


def draw(session: Session, run: Run, size: int | None = None) -> None:
    """Of a run that has a score. Without a size, it only brings an audit up to date, or takes over the original's."""
    originals = list(originals_of(session, run))
    inherited = [audit for original in originals if (audit := session.get(Audit, original.id))]
    own = session.get(Audit, run.id)
    sizes = {asked for audit in [own, *inherited] if audit for asked in audit.sizes} | ({size} if size else set())
    if not sizes:
        return
    # A copy or a re-score gets the original's order, or making one would be a way to draw again.
    own = own or Audit(run_id=run.id, seed=inherited[0].seed if inherited else [run, *originals][-1].id, sizes=[])
    own.sizes = sorted(sizes)
    own.arrays = _packed_sample(session, run, own.seed, max(sizes))
    line, places = [run, *originals], set(_places(own))
    for audit in inherited:
        since = line[: [each.id for each in line].index(audit.run_id)]
        taken = _take_reviews(session, run, audit.run_id, places)
        scored_at = [each.created_at for each in since if each.source == "rescore"]
        own.reviews_alone |= audit.reviews_alone or any(one.created_at < at for one in taken for at in scored_at)
    session.add(own)
    correct(session, run)


def correct(session: Session, run: Run) -> None:
    """Call after any change of a sampled review. The run's copies and re-scores follow it."""
    session.flush()
    before = run.correction
    sample = load_sample(session, run) if run.status in SCORED else None
    if sample and (audited := sample.audited()).checked:
        rate, interval = corrected_rate(audited)
        disputed = sum(one.disputed for one in audited.checked)
        run.correction = Correction(rate=rate, interval=interval, reviews=len(audited.checked), disputed=disputed)
    else:
        run.correction = None
    for copy in _copies(session, run) if run.correction != before else ():
        if copy.status in SCORED:
            draw(session, copy)


def withdraw(session: Session, run: Run, review: Review) -> None:
    """Deletes a sampled review, also where a copy or a re-score has taken it over."""
    same = ("position", "repeat", "created_by", "created_at")
    where = (getattr(Review, name) == getattr(review, name) for name in same)
    for stored in session.scalars(select(Review).where(col(Review.run_id) == run.id, *where)).all():
        session.delete(stored)
    for copy in _copies(session, run):
        withdraw(session, copy, review)
    correct(session, run)


def _places(audit: Audit) -> Iterator[Place]:
    arrays = unpack(audit.arrays, version=VERSION)
    return zip(arrays["positions"], arrays["repeats"], strict=True)


def _copies(session: Session, run: Run) -> Sequence[Run]:
    return session.scalars(select(Run).where(col(Run.parent_id) == run.id, col(Run.source).in_(SAME_OUTPUTS))).all()


def originals_of(session: Session, run: Run, sources: Sequence[Source] = SAME_OUTPUTS) -> Iterator[Run]:
    """The runs whose outputs these are, nearest first."""
    while run.source in sources and run.parent_id:
        run = session.get_one(Run, run.parent_id)
        yield run


def _packed_sample(session: Session, run: Run, seed: str, size: int) -> bytes:
    """Tests come in a random order, each with one of its repeats. A test's second comes after every test's first."""
    rows = select(col(ResultRow.position), col(ResultRow.repeat), col(ResultRow.verdict))
    rows = rows.where(col(ResultRow.run_id) == run.id, ~col(ResultRow.holdout)).order_by(col(ResultRow.position))
    tests: dict[int, dict[int, bool]] = defaultdict(dict)
    for position, repeat, verdict in session.connection().execute(rows):
        verdicts = tests[position]  # a test with only errors keeps its index
        if verdict in ("pass", "fail"):
            verdicts[repeat] = verdict == "pass"
    indices = {position: index for index, position in enumerate(tests)}
    chosen = heapq.nsmallest(size, filter(tests.get, tests), key=lambda position: fingerprint(seed, position))
    repeats = {at: sorted(tests[at], key=lambda repeat: fingerprint(seed, at, repeat)) for at in chosen}
    rounds = range(max(map(len, repeats.values()), default=0))
    places = list(islice(((at, repeats[at][n]) for n in rounds for at in chosen if n < len(repeats[at])), size))
    arrays = {
        "positions": array("I", (position for position, _ in places)),
        "repeats": array("I", (repeat for _, repeat in places)),
        "tests": array("I", (indices[position] for position, _ in places)),
        "verdicts": array("B", (tests[position][repeat] for position, repeat in places)),
        "passed": array("I", (sum(verdicts.values()) for verdicts in tests.values())),
        "judged": array("I", map(len, tests.values())),
    }
    return pack(arrays, version=VERSION)


def _sampled_reviews(session: Session, run_id: str) -> dict[Place, list[Review]]:
    found = defaultdict(list)
    query = select(Review).where(col(Review.run_id) == run_id, col(Review.sampled)).order_by(col(Review.number))
    for review in session.scalars(query):
        found[review.position, review.repeat].append(review)
    return dict(found)


def _take_reviews(session: Session, run: Run, original_id: str, places: set[Place]) -> list[Review]:
    """Copies those that the run's sample lacks, so that they outlive the original."""
    own = session.scalars(select(Review).where(col(Review.run_id) == run.id).order_by(col(Review.number))).all()
    numbers = {(one.position, one.repeat): one.number for one in own}
    held = {(one.position, one.repeat, one.created_at) for one in own}
    taken = []
    for place, reviews in _sampled_reviews(session, original_id).items():
        lacking = [review for review in reviews if place in places and (*place, review.created_at) not in held]
        for number, review in enumerate(lacking, numbers.get(place, 0) + 1):
            taken.append(Review(**review.model_dump(exclude={"run_id", "number"}), run_id=run.id, number=number))
    session.add_all(taken)
    session.flush()
    return taken
