"""Reading finished runs from Python.

A run is the object that `evaluate` returns, an id, a name, `latest` or `production`. Every function also takes
`workspace`, and `server` with `key` to ask the team's server; the environment gives their defaults.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, Unpack, get_args

from branchmark.actions.compare import FullComparison, Movement
from branchmark.actions.exports import ExportFormat, format_of
from branchmark.actions.follow import Followed, Trouble, Troubled
from branchmark.actions.reviews import ReviewChange, Reviews
from branchmark.analysis.helped import Helped
from branchmark.errors import BadInput, validating
from branchmark.model.gate import GateReport, GateRules
from branchmark.sdk.reader import LocalReader, open_reader, whole_file, write_reports
from branchmark.store.database import open_database
from branchmark.store.tables.reviews import ReviewVerdict

if TYPE_CHECKING:
    from branchmark.sdk.server_reader import ServerReader
    from branchmark.sdk.workplace import Workplace


class HasId(Protocol):
    @property
    def id(self) -> str: ...


class Where(TypedDict, total=False):
    workspace: str | None
    server: str | None
    key: str | None


RunRef = str | HasId
File = str | os.PathLike[str]


def compare(
    first: RunRef,
    second: RunRef | None = None,
    /,
    *,
    shared_only: bool = False,
    rescore: bool = False,
    show: Movement | None = None,
    limit: int = 100,
    **where: Unpack[Where],
) -> FullComparison:
    """`compare(parent, child)`, or `compare(run)` against its parent or else the run in production.

    `shared_only` compares the shared tests of different sets, filters or samples. `rescore` first scores the
    parent's stored outputs with the child's metrics, where those differ. `show` fills `tests` with up to `limit`
    of the "broken" or the "fixed" ones.
    """
    if show not in (None, *get_args(Movement)):
        raise BadInput(f"show={show!r}: choose 'broken' or 'fixed'.")
    parent, child = (None, first) if second is None else (_ref(first), second)
    reader = _reader(child, **where)
    if place := _with_functions(child):
        place.rescore_baseline(parent, _ref(child), rescore=rescore)
    found = reader.compare(parent, _ref(child), shared_only=shared_only, rescore=rescore)
    return found.model_copy(update={"tests": reader.changed_tests(found, show, limit)}) if show else found


def gate(
    run: RunRef,
    *,
    min_score: float | None = None,
    must_pass: str | Sequence[str] = (),
    no_regression: bool = False,
    against: RunRef | None = None,
    tolerance: float = 0,
    allow_noise: bool = False,
    allow_dropped: bool = False,
    rescore: bool = False,
    max_errors: int = 0,
    junit: File | None = None,
    markdown: File | None = None,
    **where: Unpack[Where],
) -> GateReport:
    """The report is true if the gate passed, so `assert branchmark.gate(run, min_score=0.9)` is a test."""
    with validating("The gate"):
        rules = GateRules(
            min_score=min_score,
            must_pass=[must_pass] if isinstance(must_pass, str) else list(must_pass),
            no_regression=no_regression,
            against=None if against is None else _ref(against),
            tolerance=tolerance,
            allow_noise=allow_noise,
            allow_dropped=allow_dropped,
            rescore=rescore,
            max_errors=max_errors,
        )
    if no_regression and (place := _with_functions(run)):
        place.rescore_baseline(rules.against, _ref(run), rescore=rescore)
    reader = _reader(run, **where)
    report = reader.gate(_ref(run), rules)
    write_reports(reader, report, rules, *(Path(file) if file else None for file in (junit, markdown)))
    return report


def export(
    run: RunRef, file: File, *, format: ExportFormat | None = None, holdout: bool = False, **where: Unpack[Where]
) -> None:
    """Writes the results as CSV, XLSX, JSON Lines or JUnit XML. By default the file's ending says which."""
    with whole_file(Path(file)) as out:
        _reader(run, **where).export(_ref(run), format or format_of(Path(file)), out, holdout=holdout)


def follow(
    tests: str, *, test: str | None = None, behavior: str | None = None, **where: Unpack[Where]
) -> dict[str, Followed]:
    """How the test with this id, or the behavior, did in each run of the set: by run id, oldest first."""
    return _reader(None, **where).follow(tests, None if test is None else str(test), behavior)


def troubled(tests: str, *, limit: int = 100, **where: Unpack[Where]) -> dict[str, Troubled]:
    """The tests of a set that no run passes (`never_passed`), and those that flip most (`flipping`)."""
    reader = _reader(None, **where)
    return {trouble: reader.troubled(tests, trouble, limit) for trouble in get_args(Trouble)}


def helped(task: str | None = None, **where: Unpack[Where]) -> Helped:
    """The deltas of a test set's or a tracked metric's comparable edges, the best first, and the Pareto fronts."""
    return _reader(None, **where).helped(task)


def review(
    run: RunRef,
    test: str | None = None,
    verdict: ReviewVerdict | None = None,
    *,
    comment: str = "",
    repeat: int = 0,
    undo: bool = False,
    **where: Unpack[Where],
) -> Reviews:
    """Marks a test's result "pass" or "fail", or takes that back. Returns the reviews and what they come to."""
    given: dict[str, Any] = {"test_id": test, "verdict": verdict, "comment": comment, "repeat": repeat, "undo": undo}
    with validating("The review"):
        change = ReviewChange(**given) if any(given.values()) else None
    reader = _reader(run, **where)
    if isinstance(reader, LocalReader) and reader.actor.db is not open_database():
        raise BadInput("This run and its reviews are kept on the team's server. Give `server` here too.")
    return reader.review(_ref(run), change)


def _ref(run: RunRef) -> str:
    ref = getattr(run, "id", run)
    if not isinstance(ref, str):
        raise BadInput("Give a run, or its id or name.")
    return ref


def _with_functions(run: RunRef) -> "Workplace | None":
    """Where an evaluated run was executed, if Python metrics scored it. Only there can they score another run."""
    place: Workplace | None = getattr(run, "_place", None)
    return place if place and place.functions else None


def _reader(
    run: RunRef | None, workspace: str | None = None, server: str | None = None, key: str | None = None
) -> "LocalReader | ServerReader":
    place: Workplace | None = getattr(run, "_place", None)  # an evaluated run knows where its data is
    own = place and place.actor
    if own and not (workspace or server or os.environ.get("BRANCHMARK_SERVER")):
        return LocalReader(own)
    return open_reader(workspace or (own.workspace if own else None), server, key)
