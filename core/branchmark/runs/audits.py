"""Drawing a run's audit, and keeping its corrected pass rate in step with the reviews.

The reviews count in whole batches from the start of the drawn order. Any other part of the sample would be the
reviewer's choice, such as the easy results or the failures, and no longer a random one.
"""

import heapq
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from sqlalchemy import func, select
from sqlmodel import Session, col

from branchmark.lineage.corrected import Audited, Checked, corrected_rate
from branchmark.model.arrays import pack, unpack
from branchmark.model.base import fingerprint
from branchmark.model.run import SCORED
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
    if (audit := session.get(Audit, run.id)) is None:
        return False
    arrays = unpack(audit.arrays, version=VERSION)
    return place in zip(arrays["positions"], arrays["repeats"], strict=True)


def draw(session: Session, run: Run, size: int | None = None) -> None:
    """Of a run that has a score. Without a size, it only brings an audit up to date, or takes over the original's."""
    originals = list(_originals(session, run))
    inherited = [audit for original in originals if (audit := session.get(Audit, original.id))]
    own = session.get(Audit, run.id)
    sizes = {asked for audit in [own, *inherited] if audit for asked in audit.sizes} | ({size} if size else set())
    if not sizes:
        return
    # A copy or a re-score gets the original's order, or making one would be a way to draw again.
    own = own or Audit(run_id=run.id, seed=inherited[0].seed if inherited else [run, *originals][-1].id, sizes=[])
    own.sizes = sorted(sizes)
    own.arrays = _packed_sample(session, run, own.seed, max(sizes))
    line = [run, *originals]
    for audit in inherited:
        since = line[: [each.id for each in line].index(audit.run_id)]
        if _take_reviews(session, run, audit.run_id):
            own.reviews_alone |= audit.reviews_alone or any(each.source == "rescore" for each in since)
    session.add(own)
    correct(session, run)


def correct(session: Session, run: Run) -> None:
    """Call after any change of a sampled review."""
    session.flush()
    sample = load_sample(session, run) if run.status in SCORED else None
    if sample and (audited := sample.audited()).checked:
        rate, interval = corrected_rate(audited)
        disputed = sum(one.disputed for one in audited.checked)
        run.correction = Correction(rate=rate, interval=interval, reviews=len(audited.checked), disputed=disputed)
    else:
        run.correction = None


def _originals(session: Session, run: Run) -> Iterator[Run]:
    """The runs whose outputs these are, nearest first."""
    while run.source in ("replicate", "rescore") and run.parent_id:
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


def _take_reviews(session: Session, run: Run, original_id: str) -> bool:
    """Copies those that the run lacks, so that they outlive the original. Returns whether there were any."""
    own = _sampled_reviews(session, run.id)
    place = (col(Review.position), col(Review.repeat))
    latest = select(*place, func.max(Review.number)).where(col(Review.run_id) == run.id).group_by(*place)
    numbers = {(position, repeat): number for position, repeat, number in session.connection().execute(latest)}
    lacking = {at: reviews for at, reviews in _sampled_reviews(session, original_id).items() if at not in own}
    for at, reviews in lacking.items():
        for number, review in enumerate(reviews, numbers.get(at, 0) + 1):
            session.add(Review(**review.model_dump(exclude={"run_id", "number"}), run_id=run.id, number=number))
    session.flush()
    return bool(lacking)
