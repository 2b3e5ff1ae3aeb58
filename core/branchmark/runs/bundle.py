"""An evaluation as one file, to go between machines: gzipped JSON Lines of a header, its tests and its results."""

import gzip
import zlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any, BinaryIO, Literal

from pydantic import AwareDatetime, Field, StringConstraints, model_validator
from sqlmodel import Session

from branchmark.errors import BadInput, validating
from branchmark.model.base import Name, Value, is_storable
from branchmark.model.chat import MAX_AMOUNT
from branchmark.model.metric import MAX_NUMBER, MetricResult
from branchmark.model.result import Result
from branchmark.model.run import StopCause
from branchmark.model.spec import MAX_CONCURRENCY, MAX_REPEATS, RunSpec, Snapshot
from branchmark.model.test import Test
from branchmark.runs.results import iter_results, load_positions
from branchmark.store.columns import adapter
from branchmark.store.released import STOP_CAUSES, snapshot_of_schema_0001
from branchmark.store.tables.runs import Evaluation, Run
from branchmark.store.tables.testsets import Version
from branchmark.testsets.versions import iter_tests

ID_PATTERN = "^[0-9a-f]{12}$"
MAX_LINE = 64 * 2**20
MAX_UNPACKED = 4 * 2**30
_NO_TEST = Test()
_INT64 = range(2**63)


class Header(Value):
    format: Literal[2]
    id: Annotated[str, StringConstraints(pattern=ID_PATTERN)]
    name: Name
    status: Literal["succeeded", "partial", "failed", "cancelled", "interrupted", "stopped"]
    reason: str | None
    stop_cause: StopCause | None = None
    archived: bool = False
    gate_failed: bool = False
    parent_id: Name | None
    source: Literal["plan", "clone", "replicate", "rerun", "rescore", "manual"] | None
    started_at: AwareDatetime | None
    finished_at: AwareDatetime
    spec: RunSpec
    snapshot: Snapshot
    tests: int = Field(ge=1, le=2**31)
    """In the test set's version. The run executed those at `positions`."""
    positions: list[int] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, given: Any) -> Any:
        with suppress(KeyError, TypeError):  # the fields' own checks then say what is wrong
            if given["format"] == 1:
                snapshot, cause = snapshot_of_schema_0001(given["snapshot"]), STOP_CAUSES.get(given["reason"])
                return given | {"format": 2, "snapshot": snapshot, "stop_cause": cause}
        return given


def write_bundle(session: Session, run: Run, out: BinaryIO) -> None:
    stored = session.get_one(Evaluation, run.id)
    version = session.get_one(Version, run.version_id)
    about = (Header.model_fields.keys() & Run.model_fields.keys()) - {"tests"}
    header = Header(
        format=2,
        spec=stored.spec.model_copy(update={"tags": run.tags}),
        snapshot=stored.snapshot,
        tests=version.tests,
        positions=list(load_positions(session, run.id)),
        **{name: getattr(run, name) for name in about},
    )
    with gzip.GzipFile(fileobj=out, mode="wb", compresslevel=1) as packed:
        packed.write(_line(Header, header))
        packed.writelines(_line(Test, test) for _, test in iter_tests(session, version.id))
        packed.writelines(encode_result(result, with_test=False) for result in iter_results(session, run, holdout=True))


def encode_result(result: Result, *, with_test: bool = True) -> bytes:
    return _line(Result, result if with_test else replace(result, test=_NO_TEST))


def read_result(line: bytes, is_executed: Callable[[int], bool], repeats: int) -> Result:
    """Checks a result that came from another machine."""
    with validating("A result of the uploaded run"):
        result: Result = adapter(Result).validate_json(line)
    if not (is_executed(result.position) and 0 <= result.repeat < repeats and _is_sound(result)):
        raise BadInput(f"The uploaded run has an impossible result for test {result.position + 1}.")
    return result


class Bundle:
    """Reads and checks a bundle: first the header, then `tests`, then `results`."""

    def __init__(self, file: BinaryIO) -> None:
        self._lines = _lines(file)
        self._held_out: list[bool] = []
        with validating("The uploaded run"):
            header = Header.model_validate_json(next(self._lines, b""))
        if (
            header.positions != sorted(set(header.positions))
            or not 0 <= header.positions[0] <= header.positions[-1] < header.tests
        ):
            raise BadInput("The uploaded run names tests that it does not hold.")
        run = header.snapshot
        names = (run.test_set.id, run.test_set.name, run.answered_by)
        if not (
            1 <= run.repeats <= MAX_REPEATS
            and 1 <= run.concurrency <= MAX_CONCURRENCY
            and 0 <= run.test_set.version < 2**31
            and all(map(is_storable, names))
        ):
            raise BadInput("The uploaded run has impossible settings.")
        self.header = header

    def tests(self) -> Iterator[Test]:
        with validating("A test of the uploaded run"):
            for line in islice(self._lines, self.header.tests):
                test: Test = adapter(Test).validate_json(line)
                self._held_out.append(test.holdout)
                yield test
        if len(self._held_out) < self.header.tests:
            raise BadInput("The uploaded run is cut short.")

    @property
    def selection_tests(self) -> int:
        return sum(not self._held_out[position] for position in self.header.positions)

    def results(self) -> Iterator[Result]:
        executed, previous = set(self.header.positions), (-1, -1)
        for line in self._lines:
            result = read_result(line, executed.__contains__, self.header.snapshot.repeats)
            if (place := (result.position, result.repeat)) <= previous:
                raise BadInput(f"The uploaded run has its results out of order at test {result.position + 1}.")
            result.test.holdout, previous = self._held_out[result.position], place
            yield result


def _line(shape: Hashable, value: Any) -> bytes:
    return adapter(shape).dump_json(value, exclude_defaults=True) + b"\n"


def _is_plain_number(metric: MetricResult) -> bool:
    return metric.report_only and metric.passed is None and abs(metric.value or 0) < MAX_NUMBER


def _is_sound(result: Result) -> bool:
    reply = result.reply or result.fragment
    shares = [result.score, *(metric.value for metric in result.metrics if not _is_plain_number(metric))]
    amounts = [result.judge_cost, *((reply.latency, reply.first_token, reply.cost) if reply else ())]
    counts = [result.judge_input_tokens, result.judge_output_tokens]
    counts += (reply.input_tokens or 0, reply.output_tokens or 0) if reply else ()
    return (
        all(share is None or 0 <= share <= 1 for share in shares)
        and all(amount is None or 0 <= amount < MAX_AMOUNT for amount in amounts)
        and all(0 <= count < 2**32 for count in counts)
        and result.scoring in _INT64
        and (result.reply is not None or result.verdict in ("error", None))
    )


def _lines(file: BinaryIO) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as packed:
            while line := packed.readline(MAX_LINE):
                if len(line) == MAX_LINE or packed.tell() > MAX_UNPACKED:
                    raise BadInput(
                        f"The uploaded run is over the limit of {MAX_UNPACKED // 2**30} GB, or 64 MB a result."
                    )
                yield line
    except (OSError, EOFError, zlib.error):
        raise BadInput("The upload is damaged, or is not a run that Branchmark packed.") from None
