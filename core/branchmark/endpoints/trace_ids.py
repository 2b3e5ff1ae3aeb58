"""Ids for W3C trace context."""

import random

_random = random.Random()  # a user's code may seed the shared one, and `os.urandom` would give up the GIL each time


def new_trace_id() -> str:
    return _random.getrandbits(128).to_bytes(16).hex()


def new_span_id() -> str:
    return _random.getrandbits(64).to_bytes(8).hex()
