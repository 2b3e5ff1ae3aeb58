"""Telling a mistyped response path from a reply that has nothing there: the first matches in no reply of the run."""

from collections.abc import Iterator

from branchmark.endpoints.failures import CallError
from branchmark.model.endpoint import EndpointRef
from branchmark.model.result import Result
from branchmark.runs.results import any_has
from branchmark.store.database import Database

# A model may well call no tool and read no cache in a whole run.
EXPECTED = ("context", "input_tokens", "output_tokens")
MAX_HELD = 1000


class Unmatched:
    """Holds a result back while a path that found nothing in its reply has not matched in any other."""

    def __init__(self, db: Database, run_id: str, endpoint: EndpointRef | None) -> None:
        self._db, self._run_id = db, run_id
        paths = endpoint and endpoint.config.response
        self._doubted: dict[str, str] = {name: path for name, path in paths or () if path and name in EXPECTED}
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
        if self._doubted:
            with self._db.read() as session:
                self._doubted = {k: v for k, v in self._doubted.items() if not any_has(session, self._run_id, k)}
