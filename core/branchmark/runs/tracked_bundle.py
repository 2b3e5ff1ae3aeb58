"""A tracked run as one file, to go between machines: a ZIP of a header and all that each revision keeps."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, BinaryIO, Literal
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import Field, StringConstraints
from sqlmodel import Session, col, select

from branchmark.errors import BadInput, validating
from branchmark.model.artifacts import MAX_CURVES, MAX_FILE_BYTES, MAX_FILES, FileName, Points
from branchmark.model.base import Name, Value
from branchmark.model.experiment import Experiment
from branchmark.model.logged import MAX_PACKED, Time, WebLink
from branchmark.model.run import Source
from branchmark.model.spec import Hypothesis
from branchmark.runs.attachments import attached, load_file
from branchmark.runs.bundle import ID_PATTERN, MAX_LINE, MAX_UNPACKED
from branchmark.runs.curves import extents, load_curve
from branchmark.store.tables.runs import PredictionTable, Revision, Run

_HEADER = "run.json"
_MAX_CURVE = 256 * 2**20  # bytes of JSON


class SentRevision(Value):
    experiment: Experiment
    curves: list[Name] = Field(max_length=MAX_CURVES)
    files: list[FileName] = Field(max_length=MAX_FILES)


class SentParent(Value):
    id: Name
    key: Name
    experiment: Experiment | None
    """Of the revision that the run came from. None for an evaluation."""


class TrackedHeader(Value):
    format: Literal[2]
    id: Annotated[str, StringConstraints(pattern=ID_PATTERN)]
    key: Name
    name: Name
    tags: list[Name]
    status: Literal["succeeded", "failed", "cancelled", "interrupted"]
    reason: str | None
    archived: bool
    gate_failed: bool
    source: Source | None
    hypothesis: Hypothesis | None
    sweep_id: Name | None
    external_url: WebLink | None
    started_at: Time | None
    finished_at: Time | None
    parent: SentParent | None
    revisions: list[SentRevision] = Field(min_length=1, max_length=1000)


def is_tracked_bundle(file: BinaryIO) -> bool:
    start = file.read(2)
    file.seek(0)
    return start == b"PK"


def write_tracked_bundle(session: Session, run: Run, out: BinaryIO) -> None:
    revisions = []
    with ZipFile(out, "w", ZIP_DEFLATED, compresslevel=1) as packed:
        stored = session.exec(select(Revision).where(Revision.run_id == run.id).order_by(col(Revision.number))).all()
        for index, revision in enumerate(stored):
            where = (run.id, revision.number)
            curves, files = list(extents(session, *where)), [file.name for file in attached(session, *where)]
            revisions.append(SentRevision(experiment=revision.experiment, curves=curves, files=files))
            if revision.experiment.predicted:
                packed.writestr(f"{index}/predictions", session.get_one(PredictionTable, where).packed)
            for place, name in enumerate(curves):
                steps, values = load_curve(session, *where, name)
                points = Points.model_construct(steps=steps.tolist(), values=list(values))
                packed.writestr(f"{index}/curves/{place}", points.model_dump_json())
            for place, name in enumerate(files):
                packed.writestr(f"{index}/files/{place}", load_file(session, *where, name))
        about = {name: getattr(run, name) for name in TrackedHeader.model_fields.keys() & Run.model_fields.keys()}
        own = {"format": 2, "key": run.key or run.id, "parent": _parent(session, run), "revisions": revisions}
        with validating(run.name):
            packed.writestr(_HEADER, TrackedHeader.model_validate(about | own).model_dump_json())


def _parent(session: Session, run: Run) -> SentParent | None:
    if run.parent_id is None:
        return None
    parent, origin = session.get_one(Run, run.parent_id), session.get(Revision, (run.parent_id, run.parent_revision))
    return SentParent(id=parent.id, key=parent.key or parent.id, experiment=origin.experiment if origin else None)


class TrackedBundle:
    """Reads and checks a bundle. A revision is named by its index in the header."""

    def __init__(self, file: BinaryIO) -> None:
        with _reading():
            self._packed = ZipFile(file)
            if sum(member.file_size for member in self._packed.infolist()) > MAX_UNPACKED:
                raise BadInput(f"The uploaded run is over the limit of {MAX_UNPACKED // 2**30} GB.")
            self.header = TrackedHeader.model_validate_json(self._read(_HEADER, MAX_LINE))

    def predictions(self, revision: int) -> bytes:
        return self._read(f"{revision}/predictions", MAX_PACKED * 3 // 4)

    def curves(self, revision: int) -> Iterator[tuple[str, Points]]:
        for place, name in enumerate(self.header.revisions[revision].curves):
            with _reading():
                points = Points.model_validate_json(self._read(f"{revision}/curves/{place}", _MAX_CURVE))
            yield name, points

    def files(self, revision: int) -> Iterator[tuple[str, bytes]]:
        for place, name in enumerate(self.header.revisions[revision].files):
            yield name, self._read(f"{revision}/files/{place}", MAX_FILE_BYTES)

    def _read(self, name: str, most: int) -> bytes:
        with _reading(), self._packed.open(name) as member:
            if len(content := member.read(most + 1)) > most:
                raise BadInput(f"The uploaded run's {name} is over the limit of {most // 2**20} MB.")
            return content


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with validating("The uploaded run"):
            yield
    except (BadZipFile, zlib.error, KeyError, EOFError, OSError, RuntimeError, ValueError):
        raise BadInput("The upload is damaged, or is not a run that Branchmark packed.") from None
