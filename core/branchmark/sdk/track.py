"""`branchmark.track`: the lines around a training script that put it on the tree."""

import os
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from typing import Any

from branchmark.actions import tracking
from branchmark.actions.plans import get_plan
from branchmark.connection import Connection, LocalConnection, connection_of
from branchmark.errors import BadInput, BranchmarkError, validating
from branchmark.formats import shorten
from branchmark.model.base import MAX_NAME, new_id, now
from branchmark.model.experiment import Direction, ExperimentType
from branchmark.model.logged import Logged
from branchmark.model.plain import plain
from branchmark.model.plan import TrackedChanges
from branchmark.model.spec import Hypothesis
from branchmark.sdk.git import git_commit
from branchmark.sdk.rescue import rescue, rescue_files
from branchmark.sdk.tracker import Tracker
from branchmark.tracking.writer import Receipt

BEAT_SECONDS = 30
SILENCE = timedelta(seconds=6 * BEAT_SECONDS)  # after which a server takes the run for interrupted
PAUSES = (1, 4)  # seconds before each further try to store the result
_CALLER = 4  # frames from a warning up to the script's `with`


@contextmanager
def track(
    name: str,
    *,
    metric: str | None = None,
    direction: Direction | None = None,
    type: ExperimentType = "supervised",
    parent: str | Tracker | None = None,
    hypothesis: str | Mapping[str, str] | Hypothesis | None = None,
    data: str | os.PathLike[str] | None = None,
    target: str | None = None,
    recipe: str | Mapping[str, Any] | None = None,
    algorithm: str | Iterable[str] | None = None,
    features: Iterable[Any] | None = None,
    feature_settings: Mapping[str, Any] | None = None,
    split: Any = None,
    params: Mapping[str, Any] | None = None,
    tags: str | Iterable[str] = (),
    key: str | None = None,
    plan: str | None = None,
    git: bool = True,
    workspace: str | None = None,
    server: str | None = None,
    server_key: str | None = None,
) -> Iterator[Tracker]:
    """The run is `running` inside the block, and then `succeeded`, or `failed` if the block raises.

    Each call makes a new run, unless `key` names one that exists: that one is then revised if anything differs.
    `plan`, `workspace` and `server` default to BRANCHMARK_PLAN, BRANCHMARK_WORKSPACE and BRANCHMARK_SERVER.
    """
    # A plan is for one run, so only a script's first block takes it from the environment.
    plan = plan or os.environ.pop("BRANCHMARK_PLAN", None) or None
    connection = connection_of(parent, workspace, server, server_key, create=True)
    if token := os.environ.get("BRANCHMARK_STEP_TOKEN"):
        connection = connection.in_step(token)
    stored = connection.call(get_plan, plan) if plan else None
    if stored and stored.kind != "tracked":
        raise BadInput(f"The plan {plan!r} is for an evaluation. Launch it with: branchmark plan launch {plan}")
    if stored:  # the script's own name and key are those of the run that it makes without a plan
        name = stored.name or f"{name[: MAX_NAME - 80]} (plan {plan})"
        key, parent, hypothesis = key and f"plan {plan}", None, None
    commit = git_commit() if git else None
    with validating("track()"):
        entry = Logged.model_validate(
            {
                "key": new_id() if key is None else key,
                "name": name,
                "status": "running",
                "type": type,
                "metric": metric,
                "direction": direction,
                "parent": parent.id if isinstance(parent, Tracker) else parent,
                "hypothesis": hypothesis,
                "plan": plan,
                "tags": [tags] if isinstance(tags, str) else list(tags),
                "settings": {"parameters": {"git_commit": commit} if commit else {}},
            }
        )
    planned = (stored.planned, TrackedChanges.model_validate(stored.changes)) if stored else ()
    run = Tracker(connection, entry, *planned)
    run.log(data=data, target=target, recipe=recipe, algorithm=algorithm, features=features, split=split)
    run.log(feature_settings=feature_settings, params=params)
    started = now()
    run.id = _send(connection, run.entry).id
    run.on_settings = lambda: _report(connection, run.entry)
    ending: dict[str, Any] = {"status": "succeeded"}
    with tracking.holding(connection.actor, run.id) if isinstance(connection, LocalConnection) else nullcontext():
        try:
            with _heartbeat(connection, run), run.recorder.storing(connection, run.id):
                yield run
        except BaseException as error:
            ending = _ending(error)
            raise
        finally:
            run.end(**ending, started_at=started)
            _finish(connection, run)


@contextmanager
def _heartbeat(connection: Connection, run: Tracker) -> Iterator[None]:
    """A server cannot see this process, so it is told at intervals that the run goes on."""
    stop = threading.Event()

    def beat() -> None:
        while not isinstance(connection, LocalConnection) and not stop.wait(BEAT_SECONDS):
            _report(connection, run.entry)

    thread = threading.Thread(target=beat, name="branchmark heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()  # a beat that arrived after the result would make the run a running one again


def _send(connection: Connection, entry: Logged) -> Receipt:
    return connection.call(tracking.log_experiments, {entry.name or entry.key: entry}, silence=SILENCE)[0]


def _report(connection: Connection, entry: Logged) -> None:
    with suppress(BranchmarkError):  # a restarting server must not end the training, and the result repeats all of it
        _send(connection, entry)


def _ending(error: BaseException) -> dict[str, Any]:
    if isinstance(error, SystemExit) and not error.code:
        return {"status": "succeeded"}
    if isinstance(error, KeyboardInterrupt):
        return {"status": "cancelled", "reason": "Stopped with Ctrl-C."}
    return {"status": "failed", "reason": shorten(str(plain(f"{error.__class__.__name__}: {error}")), 1000)}


def _finish(connection: Connection, run: Tracker) -> None:
    """Never raises: the script may still have a trained model to save, or an error of its own to show."""
    entry, recorder = run.entry, run.recorder
    for pause in (*PAUSES, None):
        try:
            try:
                recorder.flush()  # first, so that a run which has ended is whole
            except Exception:
                with suppress(BranchmarkError):  # a proxy that refuses a large file still takes the result
                    _send(connection, entry)
                raise
            notes = _send(connection, entry).notes
            recorder.settle()
            break
        except BranchmarkError as error:
            if pause is None or isinstance(error, BadInput):
                curves, files = recorder.unsent_curves(), recorder.unsent_files()
                advice = rescue([entry.model_copy(update={"curves": curves}) if curves else entry])
                advice += f"\n{rescue_files(entry.key, files)}" if files else ""
                what = "was not logged whole" if curves or files else "was not logged"
                warnings.warn(f"{entry.name!r} {what}: {error} {advice}", stacklevel=_CALLER)
                return
            time.sleep(pause)
    for note in notes:
        warnings.warn(f"{entry.name!r} was logged. {note}", stacklevel=_CALLER)
    if entry.status == "succeeded" and (unmet := run.unmet()):
        warnings.warn(
            f"The script did not make these changes of its plan, so they are not recorded: {unmet}. "
            "Take them with run.params, run.setting() or run.configure().",
            stacklevel=_CALLER,
        )
