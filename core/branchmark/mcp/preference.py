"""An agent's question: which of two runs' outputs are better?"""

import time
from threading import Event, Thread

from branchmark.actions import preferences
from branchmark.connection import Connection, LocalConnection
from branchmark.errors import BranchmarkError
from branchmark.formats import shorten
from branchmark.mcp.views import MAX_TEXT, View
from branchmark.model.preference import JudgeSpec, Listing
from branchmark.model.run import ACTIVE

POLL_SECONDS = 0.2
SHOWN_PAIRS = 10


def judge(
    agent: Connection, parent: str | None, child: str, spec: JudgeSpec, show: Listing, wait_seconds: float
) -> View:
    deadline = time.monotonic() + wait_seconds
    found = agent.call(preferences.preview_judging, parent, child, spec)
    runs = (found.parent_id, found.child_id)
    if isinstance(agent, LocalConnection):
        _start_here(agent, *runs, spec)
    else:
        agent.call(preferences.start_judging, *runs, spec)
    while (found := agent.call(preferences.get_preference, *runs, found.id)).status in ACTIVE:
        if time.monotonic() > deadline:
            return found.model_dump(mode="json", include={"status", "calls", "calls_left", "sentence"})
        time.sleep(POLL_SECONDS)
    pairs, _ = agent.call(preferences.judged_pairs, *runs, found.id, show, limit=SHOWN_PAIRS)
    listed = [
        pair.model_dump(mode="json", include={"test_id", "opinions", "error"}, exclude_none=True)
        | {side: _text(getattr(pair, side)) for side in ("input", "parent", "child")}
        for pair in pairs
    ]
    unsaid = {"id", "held_out", "pairs", "worst_delta", "worst_interval"}
    return found.model_dump(mode="json", exclude=unsaid, exclude_none=True) | {f"some_{show}": listed}


def _start_here(agent: LocalConnection, parent: str, child: str, spec: JudgeSpec) -> None:
    """This machine may have no worker. It returns once the calls have begun, and raises what refused them."""
    begun, refusals = Event(), list[BranchmarkError]()

    def execute() -> None:
        try:
            preferences.judge_here(agent.actor, parent, child, spec, lambda _: begun.set())
        except BranchmarkError as error:
            refusals.append(error)
        finally:
            begun.set()

    Thread(target=execute, daemon=True).start()
    begun.wait()
    if refusals:
        raise refusals[0]


def _text(blocks: list[tuple[str, str]]) -> str:
    return shorten("\n".join(f"{role}: {text}" for role, text in blocks), MAX_TEXT)
