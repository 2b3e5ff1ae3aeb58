"""Ctrl-Z waits for the writes in progress: a suspended process would keep every other from writing."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _OpenWrites:
    """Counts this process's open write transactions, in all threads."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.RLock()  # a signal's handler may interrupt the thread that holds it
        self._count = 0
        self._suspend_after = False

    def __enter__(self) -> None:
        with self._lock:
            self._count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._count -= 1
            if self._suspend_after and not self._count:
                self._suspend_after = False
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTSTP)

    def on_suspend(self, *_: object) -> None:
        with self._lock:
            self._suspend_after = self._count > 0
            if not self._suspend_after:
                handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
                signal.raise_signal(signal.SIGTSTP)  # returns when the process is continued
                signal.signal(signal.SIGTSTP, handler)

    def on_continue(self, *_: object) -> None:
        """Cancels a pending suspension. Under `make` the shell prompts at once, so `fg` can precede the write's end."""
        self._suspend_after = False


_writes = _OpenWrites()
_HANDLERS = {}
if sys.platform != "win32":
    _HANDLERS = {signal.SIGTSTP: _writes.on_suspend, signal.SIGCONT: _writes.on_continue}
    os.register_at_fork(after_in_child=_writes.reset)


@contextmanager
def catching_ctrl_z() -> Iterator[None]:
    """Installs the signal handlers. Only the main thread can, so it wraps any work in which other threads write.

    They are removed afterwards, or Ctrl-Z would have to wait for each of a script's long calls into native code.
    """
    in_main = threading.current_thread() is threading.main_thread()
    unhandled = [number for number in _HANDLERS if in_main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in unhandled:
            signal.signal(number, _HANDLERS[number])
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def not_suspended() -> Iterator[None]:
    with catching_ctrl_z(), _writes:
        yield
