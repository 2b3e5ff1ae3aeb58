"""Runs and their results."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field, JsonValue

from branchmark.actions import inspect_logs, launch, results, runs, sweep, transfer
from branchmark.analysis.exports import result_record
from branchmark.api.common import FILE_BODY, MAX_PAGE, Caller, FileBody, Limit, Offset, Page, Ref, file_response
from branchmark.model.base import Name, Value
from branchmark.model.experiment import Experiment
from branchmark.model.metric import Verdict
from branchmark.model.run import Kind, Status, Summary
from branchmark.model.spec import RunSpec, Snapshot
from branchmark.runs.record import RunRecord, run_record

router = APIRouter(prefix="/workspaces/{workspace_id}", tags=["runs"])


@dataclass(frozen=True)
class WholeRun(RunRecord):
    spec: RunSpec | None
    snapshot: Snapshot | None
    summary: Summary | None
    experiment: Experiment | None


class RunEdit(Value):
    name: Name | None = None
    tags: list[Name] | None = None
    archived: bool | None = None
    parent: str | None = None
    """Only a root can be given one."""


class Sweep(Value):
    setting: str
    values: list[JsonValue] = Field(max_length=sweep.MAX_VALUES)
    stop_early: bool = False
    """The runs race, and those that are clearly behind are stopped."""


class GridSpec(RunSpec):
    grid: dict[str, Annotated[list[JsonValue], Field(max_length=sweep.MAX_VALUES)]]
    """The values of each setting, such as `model` or `params.temperature`."""


@router.get("/runs")
def list_runs(
    actor: Caller,
    tag: Annotated[list[Name] | None, Query(max_length=MAX_PAGE)] = None,
    status: Annotated[list[Status] | None, Query(max_length=MAX_PAGE)] = None,
    test_set: Annotated[list[Name] | None, Query(max_length=MAX_PAGE)] = None,
    endpoint: Annotated[list[Name] | None, Query(max_length=MAX_PAGE)] = None,
    kind: Kind | None = None,
    archived: bool = False,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Page[RunRecord]:
    """The newest first."""
    only = runs.RunFilter(tag or (), status or (), test_set or (), endpoint or (), kind, archived=archived)
    found, total = runs.list_runs(actor, only, offset, limit)
    return Page([run_record(run) for run in found], total, offset, limit)


@router.post("/runs", status_code=201)
def launch_run(actor: Caller, spec: RunSpec) -> RunRecord:
    """Queues a run on the server."""
    return run_record(launch.launch(actor, spec))


@router.post("/grids", status_code=201)
def launch_grid(actor: Caller, body: GridSpec) -> list[RunRecord]:
    """Queues a run for each combination of the values in `grid`. With `stop_early` they race."""
    base = RunSpec.model_construct(**{name: getattr(body, name) for name in body.model_fields_set - {"grid"}})
    return [run_record(run) for run in sweep.launch_sweep(actor, sweep.grid_specs(actor, base, body.grid))]


@router.get("/runs/{run}")
def get_run(actor: Caller, run: Ref) -> WholeRun:
    """`run` may also be `latest`, `latest:TAG` or `production`."""
    found = runs.get_run(actor, run)
    parts = {name: getattr(found, name) for name in ("spec", "snapshot", "summary", "experiment")}
    return WholeRun(**vars(run_record(found.run)), **parts)


@router.patch("/runs/{run}")
def edit_run(actor: Caller, run: Ref, edit: RunEdit) -> RunRecord:
    return run_record(runs.edit_run(actor, run, **dict(edit)))


@router.delete("/runs/{run}", status_code=204)
def delete_run(actor: Caller, run: Ref) -> None:
    runs.delete_runs(actor, [run])


@router.get("/runs/{run}/results")
def list_results(
    actor: Caller,
    run: Ref,
    verdict: Annotated[list[Verdict] | None, Query(max_length=MAX_PAGE)] = None,
    search: str = "",
    behavior: Name | None = None,
    holdout: bool = False,
    by: Annotated[str | None, Query(description="The column of the tests that `slice` is a slice of.")] = None,
    slice: str | None = None,
    sort: Annotated[str | None, Query(description="Such as `-latency`, `cost`, `length` or `metric:NAME`.")] = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Page[dict[str, Any]]:
    """Failures first, unless sorted. `holdout` gives the held-out results in place of the others."""
    only = results.ResultFilter(verdict or (), search, behavior, holdout=holdout, by=by, slice=slice, sort=sort)
    found, total = results.page_results(actor, run, only, offset, limit)
    return Page([result_record(result) for result in found], total, offset, limit)


@router.post("/runs/{run}/cancel")
def cancel_run(actor: Caller, run: Ref) -> RunRecord:
    return run_record(launch.cancel(actor, run))


@router.post("/runs/{run}/resume")
def resume_run(actor: Caller, run: Ref) -> RunRecord:
    return run_record(launch.resume(actor, run))


@router.post("/runs/{run}/rerun", status_code=201)
def rerun(actor: Caller, run: Ref, changes: RunSpec | None = None) -> RunRecord:
    return run_record(launch.rerun(actor, run, changes or launch.NO_CHANGES))


@router.post("/runs/{run}/rescore", status_code=201)
def rescore(actor: Caller, run: Ref, changes: RunSpec | None = None) -> RunRecord:
    return run_record(launch.rescore(actor, run, changes or launch.NO_CHANGES))


@router.post("/runs/{run}/duplicate", status_code=201)
def duplicate(actor: Caller, run: Ref) -> RunRecord:
    return run_record(runs.duplicate(actor, run))


@router.post("/runs/{run}/sweep", status_code=201)
def launch_sweep(actor: Caller, run: Ref, body: Sweep) -> list[RunRecord]:
    specs = sweep.grid_specs(actor, RunSpec(parent=run, stop_early=body.stop_early), {body.setting: body.values})
    return [run_record(child) for child in sweep.launch_sweep(actor, specs)]


@router.get("/runs/{run}/config", response_class=Response)
def download_config(actor: Caller, run: Ref) -> Response:
    """An eval.yaml that repeats the run."""
    return Response(runs.config_yaml(actor, run), media_type="application/yaml")


@router.get("/runs/{run}/bundle", response_class=Response)
def download_run(actor: Caller, run: Ref) -> Response:
    """The run with its tests and all its results, as `uploads` takes it."""
    return file_response(partial(transfer.pack_run, actor, run))


class LogQuery(BaseModel):
    filename: Annotated[Name, Field(description="It ends in .eval or .json.")]
    name: Name | None = None
    test_set: Name | None = None
    scorer: Annotated[str | None, Field(description="SCORER, SCORER.KEY or SCORER/REDUCER")] = None
    low: Annotated[float, Field(description="The lowest score of its scale.")] = 0
    high: Annotated[float, Field(description="The highest.")] = 1
    parent: Name | None = None
    tags: list[Name] = []


@dataclass(frozen=True)
class LogRecord(RunRecord):
    is_new: bool
    notes: list[str]


@router.post("/inspect-logs", openapi_extra=FILE_BODY)
def import_inspect_log(actor: Caller, file: FileBody, asked: Annotated[LogQuery, Query()]) -> LogRecord:
    """The body is one of Inspect's logs. Its run is queued, unless it has one already."""
    options = asked.model_dump(exclude={"filename", "low", "high"})
    scale = None if (asked.low, asked.high) == (0, 1) else (asked.low, asked.high)
    made = inspect_logs.import_log(actor, file, asked.filename, scale=scale, **options)
    return LogRecord(**vars(run_record(made.run)), is_new=made.is_new, notes=made.notes)


@router.get("/uploads", status_code=204)
def check_upload(actor: Caller) -> None:
    """Whether this key may upload, to ask before a run is paid for."""
    actor.require_editor()


@router.post("/uploads", openapi_extra=FILE_BODY)
def upload_run(actor: Caller, file: FileBody) -> RunRecord:
    """A run that was executed elsewhere. Sending it twice stores it once."""
    return run_record(transfer.receive_run(actor, file))
