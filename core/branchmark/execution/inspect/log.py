"""Reading the parts of an Inspect log that a run needs, from its JSON or from the zip file that `.eval` is."""

import json
import re
import sys
import zlib
from collections.abc import Iterator
from datetime import datetime
from io import BytesIO
from typing import Annotated, Any, TypeVar

from pydantic import AliasPath, BaseModel, ConfigDict, Field

from branchmark.errors import BadInput, validating
from branchmark.installs import require
from branchmark.testsets.limits import MEGABYTE, megabytes
from branchmark.testsets.sources import check_size, extension
from branchmark.testsets.table import Upload, check_rows, check_unpacked

NEWEST_FORMAT = 2
MAX_SAMPLE_BYTES = 200 * MEGABYTE
_METHODS = (0, 8, 93)  # stored, deflate and Zstandard
_CHUNK = 4096  # Zstandard unpacks a whole chunk at once, to as much as 32,768 times its size
_START = re.compile(r'\A\W*\{\s*"version"\s*:\s*\d+\s*,\s*"status"\s*:\s*"\w+"\s*,\s*"eval"\s*:')


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True, protected_namespaces=())


P = TypeVar("P", bound=_Part)
Content = str | list[dict[str, Any]]
SampleId = int | str


class Failure(_Part):
    message: str = ""


class Call(_Part):
    id: str
    function: str
    arguments: Any = None


class ChatMessage(_Part):
    role: str
    content: Content = ""
    tool_calls: list[Call] | None = None
    tool_call_id: str | list[str] | None = None
    error: Failure | None = None


class Usage(_Part):
    input_tokens: int = 0  # without those of the cache
    output_tokens: int = 0
    input_tokens_cache_read: int | None = None
    input_tokens_cache_write: int | None = None
    total_cost: float | None = None

    @property
    def whole_input(self) -> int:
        return self.input_tokens + (self.input_tokens_cache_read or 0) + (self.input_tokens_cache_write or 0)


class Choice(_Part):
    message: ChatMessage
    stop_reason: str | None = None


class Output(_Part):
    model: str = ""
    choices: list[Choice] = []
    completion: str = ""
    usage: Usage | None = None


class ModelEvent(_Part):
    timestamp: datetime
    model: str
    output: Output | None = None
    error: str | None = None
    working_time: float | None = None


class ToolEvent(Call):
    timestamp: datetime
    result: Any = ""
    error: Failure | None = None
    working_time: float | None = None


class Score(_Part):
    value: Any = None
    explanation: str | None = None


class Sample(_Part):
    id: SampleId
    epoch: int = Field(1, ge=1)
    input: str | list[ChatMessage]
    choices: list[str] | None = None
    target: str | list[str] = ""
    messages: list[ChatMessage] = []
    output: Output = Field(default_factory=Output)
    scores: dict[str, Score] | None = None
    metadata: dict[str, Any] | None = None
    events: list[dict[str, Any]] = []
    model_usage: dict[str, Usage] = {}
    working_time: float | None = None
    error: Failure | None = None
    limit: str | None = Field(None, validation_alias=AliasPath("limit", "type"))
    attachments: dict[str, str] = {}


class Scorer(_Part):
    name: str
    options: dict[str, Any] | None = None


class Task(_Part):
    task: str
    eval_id: str = ""
    task_id: str = ""
    created: str = ""
    task_version: int | str = 0
    task_args: dict[str, Any] = {}
    sample_ids: list[SampleId] | None = Field(None, validation_alias=AliasPath("dataset", "sample_ids"))
    model: str
    model_generate_config: dict[str, Any] = {}
    config: dict[str, Any] = {}
    scorers: list[Scorer] | None = None
    commit: str | None = Field(None, validation_alias=AliasPath("revision", "commit"))
    tags: list[str] | None = None


class Solver(_Part):
    solver: str
    params: dict[str, Any] = {}


class Figure(_Part):
    value: Any = None


class Reported(_Part):
    """What Inspect made of one scorer's values, or of one key of them, under one reducer of the epochs."""

    name: str
    scorer: str
    reducer: str | None = None
    metrics: dict[str, Figure] = {}


class Headline(_Part):
    scorer: str | None = None
    score: str | None = None
    metric: str | None = None
    reducer: str | None = None


class Reduced(Score):
    sample_id: SampleId | None = None


class Reduction(_Part):
    scorer: str
    reducer: str | None = None
    samples: list[Reduced]


class Results(_Part):
    scores: list[Reported] = []
    headline: Headline | None = None
    sample_reductions: list[Reduction] | None = None  # where older logs have them


class Header(_Part):
    version: Annotated[int, Field(le=NEWEST_FORMAT)] = NEWEST_FORMAT
    status: str = "started"
    eval: Task
    solvers: list[Solver] = Field([], validation_alias=AliasPath("plan", "steps"))
    plan_config: dict[str, Any] = Field({}, validation_alias=AliasPath("plan", "config"))
    results: Results | None = None
    error: Failure | None = None
    invalidated: bool = False
    tags: list[str] | None = None
    reductions: list[Reduction] | None = None


def is_log(name: str, start: bytes) -> bool:
    """By its ending or its first bytes. A folder of logs also holds JSON files that list them."""
    kind = extension(Upload(name, start))
    return kind == "eval" or (kind == "json" and bool(_START.match(start[:1000].decode(errors="replace"))))


def read_log(file: Upload) -> tuple[Header, Iterator[Sample]]:
    check_size(file.name, len(file.data))
    if extension(file) == "eval":
        return _from_zip(file)
    whole = _parsed(file.name, file.data)
    if not isinstance(whole, dict) or not isinstance(whole.get("eval"), dict):
        raise BadInput(f"{file.name} is not a log of Inspect's, which is an .eval file or JSON with the key `eval`.")
    samples = whole.pop("samples", None)
    samples = samples if isinstance(samples, list) else []
    check_rows(file.name, len(samples))
    read = (_read(Sample, sample, f"{file.name}, sample {number}") for number, sample in enumerate(samples, 1))
    return _read(Header, whole, file.name), read


def _from_zip(file: Upload) -> tuple[Header, Iterator[Sample]]:
    require("inspect logs")
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    damage = (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError, ValueError, OSError, OverflowError)
    damaged = BadInput(f"{file.name} is damaged, or is not an .eval file. If Inspect is writing it, wait for that.")

    def member(name: str) -> Any:
        try:
            with archive.open(members[name]) as packed:  # it gives no more than the size that the archive states
                return _parsed(f"{file.name}, {name}", b"".join(iter(lambda: packed.read1(_CHUNK), b"")))  # type: ignore[attr-defined]
        except damage:
            raise damaged from None

    try:
        archive = zipfile.ZipFile(BytesIO(file.data))
    except damage:
        raise damaged from None
    members = {each.filename: each for each in archive.infolist()}  # a sample that was run again is there twice
    names = [name for name in members if name.startswith("samples/") and name.endswith(".json")]
    check_rows(file.name, len(names))
    check_unpacked(file.name, sum(each.file_size for each in members.values()))
    for name, each in members.items():
        if each.file_size > MAX_SAMPLE_BYTES:
            raise BadInput(
                f"{file.name}: {name} unpacks to more than {megabytes(MAX_SAMPLE_BYTES)}, which is the limit."
            )
        if each.compress_type not in _METHODS:
            raise BadInput(f"{file.name} is compressed in a way that Inspect does not use. Import the original.")
    if any(name.endswith("/skeleton.json") for name in names):
        raise BadInput(
            f"{file.name} has its samples in chunks, which are not read. Import the log that it was made from."
        )
    # The header is written last, so a log whose process died has only its start.
    if (first := next((name for name in ("header.json", "_journal/start.json") if name in members), None)) is None:
        raise BadInput(f"{file.name} is a zip file, but not a log of Inspect's: it has no header.json.")
    header = member(first)
    if isinstance(header, dict) and "reductions.json" in members:
        header["reductions"] = member("reductions.json")
    return _read(Header, header, file.name), (_read(Sample, member(name), f"{file.name}, {name}") for name in names)


def _parsed(where: str, data: bytes) -> Any:
    try:
        return json.loads(data)  # Inspect writes NaN for a sample without a score
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{where} is not valid JSON: {error}.") from None


def _read(part: type[P], given: Any, where: str) -> P:
    with validating(f"{where} is not as Inspect writes it"):
        return part.model_validate(given)
