"""Detecting a mistyped response path. It may find nothing in one reply, but must match in some reply of the run."""

from collections.abc import Callable, Iterator

from branchmark.endpoints.failures import CallError
from branchmark.metrics.scoring import Scorer
from branchmark.model.chat import Reply
from branchmark.model.endpoint import EndpointRef
from branchmark.model.result import Result

# A model may well read no cache in a whole run.
EXPECTED = ("output", "context", "steps", "tool_calls", "input_tokens", "output_tokens")
# A run may well call no tool, or only call tools, so these count only where a metric reads them.
_IF_READ = ("output", "tool_calls")
MAX_HELD = 1000
_IF_NO_CALLS = " If the path is right, add a test that calls a tool, or have the endpoint send an empty list."


def expected_paths(endpoint: EndpointRef | None) -> dict[str, str]:
    paths = endpoint and endpoint.config.response
    expected = {name: path for name, path in paths or () if path and name in EXPECTED}
    if "steps" in expected:  # those hold the calls too
        expected.pop("tool_calls", None)
    return expected


def _has(reply: Reply, name: str) -> bool:
    return name not in reply.unmatched if name == "steps" else bool(getattr(reply, name))  # any reply has a step


class Unmatched:
    """Holds a result back while a path that found nothing in its reply has not matched in any other."""

    def __init__(self, endpoint: EndpointRef | None, stored_has: Callable[[str], bool], scorer: Scorer) -> None:
        self._stored_has, self._unconfirmed, self._scorer = stored_has, expected_paths(endpoint), scorer
        self._held: list[Result] = []
        self._releasing = False
        self._confirm_from_stored()

    def holds(self, result: Result) -> bool:
        """Raises `CallError` for a result that can wait no longer."""
        if not self._unconfirmed or (reply := result.reply) is None:
            return False
        self._unconfirmed = {name: path for name, path in self._unconfirmed.items() if not _has(reply, name)}
        missed = [name for name in reply.unmatched if name in self._unconfirmed]
        missed = [name for name in missed if name not in _IF_READ or self._is_read(name, result)]
        if missed and (self._releasing or len(self._held) >= MAX_HELD):
            raise CallError(
                " ".join(f"The {name} path {self._unconfirmed[name]} has matched in no reply." for name in missed)
                + " Test connection shows what the endpoint sends: mend the path or remove it, then use Re-run."
                + _IF_NO_CALLS * ("tool_calls" in missed)
            )
        if missed:
            self._held.append(result)
        return bool(missed)

    def release(self) -> Iterator[Result]:
        """The results that were held back. Call it when no calls are left."""
        if self._held:
            self._confirm_from_stored()
        self._releasing = True
        while self._held:
            yield self._held.pop(0)
        self._releasing = False

    def _is_read(self, name: str, result: Result) -> bool:
        return any(need.name == name for _, metric in self._scorer.metrics_for(result.test) for need in metric.needs)

    def _confirm_from_stored(self) -> None:
        """A path also counts as matched if it did in an earlier start, or in another shard."""
        self._unconfirmed = {name: path for name, path in self._unconfirmed.items() if not self._stored_has(name)}
