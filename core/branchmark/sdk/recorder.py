"""A training script's curves and files. The script only buffers them, and a thread stores them."""

import math
import os
import threading
import warnings
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

from branchmark.actions.attachments import attach_file
from branchmark.actions.curves import begin_draft, keep_draft, log_curves
from branchmark.connection import Connection
from branchmark.errors import BadInput, BranchmarkError, validating
from branchmark.model.artifacts import MAX_CURVES, MAX_STEP, Points
from branchmark.model.base import Name
from branchmark.sdk.attachable import as_file
from branchmark.store.columns import adapter

FLUSH_SECONDS = 1.0
BATCH = 200_000  # points in one transaction

_FORKED = "Points and files of a forked process are left out. Log them from the process that called track()."
_Buffer = tuple["array[int]", "array[float]"]


class Recorder:
    """Nothing here raises, as no curve or file is worth a training. What cannot be kept gets a warning."""

    _connection: Connection
    _run_id: str

    def __init__(self) -> None:
        self._lock, self._wake, self._stopping = threading.Lock(), threading.Event(), False
        self._thread = threading.Thread(target=self._keep_flushing, name="branchmark curves", daemon=True)
        self._buffers: dict[str, _Buffer] = {}  # points stay until they are stored
        self._names: dict[Any, str] = {}  # as the script gives them, and as they are stored
        self._latest: dict[str, tuple[int, float]] = {}
        self._begun: set[str] = set()
        self._files: dict[str, bytes] = {}
        self._sources: dict[str, str | None] = {}  # each attached name's path
        self._draft: bool | None = None
        self._warned: set[str] = set()
        self._process = os.getpid()

    @contextmanager
    def storing(self, connection: Connection, run_id: str) -> Iterator[None]:
        """What is left at the end of the block waits for a last `flush`."""
        self._connection, self._run_id = connection, run_id
        self._thread.start()
        try:
            yield
        finally:
            self._stopping = True
            self._wake.set()
            self._thread.join()

    def add(self, step: Any, metrics: Any) -> None:
        if os.getpid() != self._process:
            self._warn(_FORKED)
            return
        if not hasattr(metrics, "items"):
            self._warn('Points were left out: `step` goes with metrics={"loss": 0.4, ...}.')
            return
        try:
            whole = int(step)
            if whole != step or not 0 <= whole <= MAX_STEP:
                raise ValueError
        except Exception:  # each library's tensors raise their own
            self._warn("Points were left out: `step` must be a whole number, from 0.")
            return
        for given, value in metrics.items():
            try:
                name, number = self._names.get(given) or self._new_curve(given), _number(value)
            except Exception as error:
                why = error if isinstance(error, BadInput) else "its value must be one number."
                self._warn(f"Points of {given!r} were left out: {why}", once_for=str(error if error is why else given))
                continue
            with self._lock:
                steps, values = self._buffers[name]
                steps.append(whole)
                values.append(number)
                if name not in self._latest or whole >= self._latest[name][0]:
                    self._latest[name] = whole, number

    def attach(self, thing: Any, name: str | None) -> None:
        if os.getpid() != self._process:
            self._warn(_FORKED)
            return
        try:
            path = os.path.realpath(thing) if isinstance(thing, str | os.PathLike) else None
            chosen, content = as_file(thing, name or (path and self._free_name(Path(thing).name, path)), self._sources)
        except Exception as error:  # drawing a figure runs another library's code
            self._warn(f"Nothing was attached. {error}")
            return
        with self._lock:
            self._files[chosen], self._sources[chosen] = content, path
        self._wake.set()

    def last_values(self) -> dict[str, float]:
        with self._lock:
            return {name: value for name, (_, value) in self._latest.items()}

    def flush(self) -> None:
        """Raises where the workspace cannot be reached, and keeps what is unsent. One thread calls it at a time."""
        while curves := self.unsent_curves(BATCH):
            restarted = [name for name in curves if name not in self._begun]
            self._send("Points were left out.", log_curves, curves, restarted=restarted)
            self._begun.update(restarted)
            with self._lock:
                for name, sent in curves.items():
                    for column in self._buffers[name]:
                        del column[: len(sent.steps)]
            if sum(len(sent.steps) for sent in curves.values()) < BATCH and not self._stopping:
                break
        for name, content in self.unsent_files().items():
            self._send("Nothing was attached.", attach_file, name, BytesIO(content))
            with self._lock:
                if self._files[name] is content:
                    del self._files[name]

    def settle(self) -> None:
        """Call it once the run's result is stored."""
        if self._draft:
            self._connection.call(keep_draft, self._run_id)

    def unsent_curves(self, most: int | None = None) -> dict[str, Points]:
        curves = {}
        with self._lock:
            for name, (steps, values) in self._buffers.items():
                if taken := steps[:most].tolist():
                    curves[name] = Points.model_construct(steps=taken, values=list(values[:most]))
                    most = most and most - len(taken)
        return curves

    def unsent_files(self) -> dict[str, bytes]:
        with self._lock:
            return dict(self._files)

    def _keep_flushing(self) -> None:
        while True:
            self._wake.wait(FLUSH_SECONDS)
            self._wake.clear()
            if self._stopping:
                return
            with suppress(BranchmarkError):  # a restarting server gets it all with the next flush
                self.flush()

    def _send(self, refused: str, action: Callable[..., object], *args: Any, **options: Any) -> None:
        try:
            if self._draft is None:
                self._draft = self._connection.call(begin_draft, self._run_id)
            self._connection.call(action, self._run_id, *args, **options, draft=self._draft)
        except BadInput as error:
            self._warn(f"{refused} {error}")

    def _new_curve(self, given: Any) -> str:
        with validating("its name"):
            name: str = adapter(Name).validate_python(str(given))
        with self._lock:
            if len(self._buffers) >= MAX_CURVES:
                raise BadInput(f"a run keeps {MAX_CURVES:,} curves at most.")
            self._buffers.setdefault(name, (array("q"), array("d")))
        self._names[given] = name
        return name

    def _free_name(self, name: str, path: str) -> str:
        """Files of one name in several folders, such as each fold's, must not replace each other."""
        for folder in Path(path).parents:
            if self._sources.get(name, path) == path:
                break
            name = f"{folder.name}-{name}"
        return name

    def _warn(self, text: str, once_for: str = "") -> None:
        if (once_for or text) not in self._warned:
            self._warned.add(once_for or text)
            warnings.warn(text, stacklevel=4 if threading.current_thread() is not self._thread else 1)


def _number(value: Any) -> float:
    """A tensor's `item` does not warn that it has a gradient, as `float` would."""
    return math.nan if value is None else float(value.item() if hasattr(value, "item") else value)
