"""Having a judge choose between two runs: in this process, or by a team server's worker, which has the judge's key."""

import time
from collections.abc import Callable
from typing import Any, get_args

from branchmark.actions import preferences
from branchmark.actions.compare import FullComparison
from branchmark.actions.rescoring import POLL_SECONDS, QUEUE_SECONDS
from branchmark.connection import Connection, LocalConnection
from branchmark.errors import BadInput, validating
from branchmark.lineage.preference import gate_failure
from branchmark.model.preference import JudgeSpec, Listing, Preference, PreferenceGate
from branchmark.model.run import ACTIVE
from branchmark.sdk.busy import busy
from branchmark.sdk.comparing import compare_runs


def compare_judged(
    connection: Connection, parent: str | None, child: str, judging: dict[str, Any], options: dict[str, Any]
) -> FullComparison:
    """`judging` holds `gate`, `dry_run` and the fields of `JudgeSpec`.

    The comparison comes first, so that a bad option is refused before any call is paid for.
    """
    gate, dry_run = judging.pop("gate", None), judging.pop("dry_run", False)
    show = options.pop("show") if options.get("show") in get_args(Listing) else None
    if dry_run and options.get("rescore"):
        raise BadInput("A dry run calls nothing, so it cannot re-score.")
    runs = connection.call(preferences.run_ids, parent, child)  # a re-score would become `latest`
    compared = compare_runs(connection, *runs, **options)
    if gate not in (None, *get_args(PreferenceGate)):
        raise BadInput(f"gate={gate!r}: choose one of {', '.join(get_args(PreferenceGate))}.")
    if gate and dry_run:
        raise BadInput("A dry run asks no judge, so it cannot be gated.")
    with validating("The judging"):
        spec = JudgeSpec(**judging)
    with busy("Judging") as note:
        if dry_run:
            found = connection.call(preferences.preview_judging, *runs, spec)
        else:
            found = _to_its_end(connection, *runs, spec, lambda done, calls: note(f"{done:,} of {calls:,} calls"))
    if show and not dry_run:
        pairs, _ = connection.call(preferences.judged_pairs, *runs, found.id, show, limit=options.get("limit", 100))
        found = found.model_copy(update={"pairs": pairs})
    if gate:
        failure = gate_failure(found, gate, allow_dropped=bool(options.get("shared_only")))
        found = found.model_copy(update={"passed": failure is None, "gate_reason": failure})
    return compared.model_copy(update={"preference": found})


def _to_its_end(
    connection: Connection, parent: str | None, child: str, spec: JudgeSpec, report: Callable[[int, int], None]
) -> Preference:
    if isinstance(connection, LocalConnection):
        found = preferences.judge_here(connection.actor, parent, child, spec, lambda run: report(run.done, run.planned))
    else:
        found = connection.call(preferences.start_judging, parent, child, spec)
    which, deadline = (found.parent_id, found.child_id, found.id), time.monotonic() + QUEUE_SECONDS
    try:
        while found.status in ACTIVE:
            if found.status == "running":
                deadline = time.monotonic() + QUEUE_SECONDS
            elif time.monotonic() > deadline:
                raise BadInput("No worker has begun the judging. It stays queued: ask again later.")
            report(found.calls - found.calls_left, found.calls)
            time.sleep(POLL_SECONDS)
            found = connection.call(preferences.get_preference, *which)
    except KeyboardInterrupt:
        connection.call(preferences.cancel_judging, *which)
        raise
    return found
