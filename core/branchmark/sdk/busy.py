"""Telling whoever waits that a step is still at work."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from branchmark.sdk.streams import unless_closed


class _Display(NamedTuple):
    first: float
    every: float
    line: str
    ending: str


_TERMINAL = _Display(0.3, 0.2, "\r{}\x1b[K", "\r\x1b[K")
_LOG = _Display(1, 10, "{}\n", "")


@contextmanager
def busy(doing: str) -> Iterator[Callable[[str], None]]:
    """On standard error, and only if the block takes a while. It yields a function that takes how far the block is.

    A terminal gets one line that is redrawn and then erased, so the block must print nothing itself.
    """
    stream, started, ended, notes = sys.stderr, time.monotonic(), threading.Event(), [""]
    display = _TERMINAL if stream.isatty() else _LOG

    def show() -> None:
        if ended.wait(display.first):
            return
        while not ended.is_set():
            parts = (f"{doing}…", notes[0], f"({time.monotonic() - started:.0f} s)")
            with unless_closed(stream):
                print(display.line.format(" ".join(filter(None, parts))), end="", file=stream)
            ended.wait(display.every)
        print(display.ending, end="", file=stream, flush=True)

    def note(text: str) -> None:
        notes[0] = text

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield note
    finally:
        ended.set()
        thread.join()
