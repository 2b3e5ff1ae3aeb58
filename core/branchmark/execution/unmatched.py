"""Telling a mistyped response path from a reply that has nothing there: the first matches in no reply of the run."""

from collections.abc import Callable, Iterator

from branchmark.endpoints.failures import CallError
from branchmark.model.endpoint import EndpointRef
from branchmark.model.result import Result

# A model may well call no tool and read no cache in a whole run.
EXPECTED = ("context", "input_tokens", "output_tokens")
MAX_HELD = 1000


def expected_paths(endpoint: EndpointRef | None) -> dict[str, str]:
    paths = endpoint and endpoint.config.response
    return {name: path for name, path in paths or () if path and name in EXPECTED}


class Unmatched:
    """Holds a result back while a path that found nothing in its reply has not matched in any other."""

    def __init__(self, endpoint: EndpointRef | None, stored_has: Callable[[str], bool]) -> None:
        self._stored_has, self._doubted = stored_has, expected_paths(endpoint)
        self._held: list[Result] = []
        self._releasing = False
        self._consult_stored()

    def holds(self, result: Result) -> bool:
        """Raises `CallError` for a result that can wait no longer."""
        if not self._doubted or (reply := result.reply) is None:
            return False
        self._doubted = {name: path for name, path in self._doubted.items() if not getattr(reply, name)}
        missed = [name for name in reply.unmatched if name in self._doubted]
        if missed and (self._releasing or len(self._held) >= MAX_HELD):
            raise CallError(
                " ".join(f"The {name} path {self._doubted[name]} has matched in no reply." for name in missed)
                + " Test connection shows what the endpoint sends: mend the path or remove it, then use Re-run."
            )
        if missed:
            self._held.append(result)
        return bool(missed)

    def release(self) -> Iterator[Result]:
        """Once there is nothing more to call."""
        if self._held:
            self._consult_stored()
        self._releasing = True
        while self._held:
            yield self._held.pop(0)
        self._releasing = False

    def _consult_stored(self) -> None:
        """For what an earlier start, or another shard, has seen."""
        self._doubted = {name: path for name, path in self._doubted.items() if not self._stored_has(name)}
