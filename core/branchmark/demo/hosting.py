"""Keeping the sample assistant at the address that the demo's runs know, however many demos are started."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlmodel import select

from branchmark.access.actor import Actor
from branchmark.actions.endpoints import list_endpoints
from branchmark.demo.identity import sample_port
from branchmark.demo.sample import SampleServer
from branchmark.demo.seed import seed
from branchmark.errors import Conflict
from branchmark.model.endpoint import EndpointRef
from branchmark.runs.edges import refresh_edges
from branchmark.store.locks import Lock
from branchmark.store.tables.endpoints import Endpoint
from branchmark.store.tables.runs import Evaluation, Run

SETUP_SECONDS = 300
STANDBY_SECONDS = 0.25


@contextmanager
def running_demo(actor: Actor, report: Callable[[Run], None] = lambda run: None) -> Iterator[None]:
    """Fills the demo's workspace, and serves the sample assistant for the length of the block.

    If several demos share a database, one of them serves the assistant, and another takes over when it ends.
    """
    host = _Host(actor)
    standby = threading.Thread(target=host.stand_by, name="sample standby", daemon=True)
    try:
        with host.setting_up():
            host.try_to_serve()
            seed(actor, host.url, report)
        standby.start()
        yield
    finally:
        host.ended.set()
        if standby.is_alive():
            standby.join()
        host.close()


class _Host:
    def __init__(self, actor: Actor) -> None:
        self._actor = actor
        self._serving = Lock(actor.db, f"demo {actor.workspace} serving")
        self._server: SampleServer | None = None
        self.ended = threading.Event()

    @property
    def url(self) -> str:
        if self._server is None and not self._stored_urls():
            # The endpoint was deleted while another demo serves the assistant, at an address that only it knows.
            self._server = SampleServer()
        return self._server.url if self._server else self._stored_urls()[0]

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        with Lock(self._actor.db, f"demo {self._actor.workspace} setup").held(SETUP_SECONDS) as is_mine:
            if not is_mine:
                raise Conflict("Another `branchmark demo` is still setting the workspace up. Stop it, and try again.")
            yield

    def try_to_serve(self) -> None:
        if not self._serving.acquire():
            return
        stored = self._stored_urls()
        with suppress(OSError):  # another program has taken the port since
            self._server = SampleServer(sample_port(stored[0]) or 0) if stored else None
        self._server = self._server or SampleServer()
        if set(stored) != {self._server.url}:
            _move_sample(self._actor, self._server.url)

    def stand_by(self) -> None:
        while self._server is None and not self.ended.wait(STANDBY_SECONDS):
            with self.setting_up():
                self.try_to_serve()

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._serving.release()

    def _stored_urls(self) -> list[str]:
        return [info.config.url for info in list_endpoints(self._actor) if sample_port(info.config.url)]


def _move_sample(actor: Actor, url: str) -> None:
    """Updates the URL in endpoints and snapshots, so that no lever shows a change and a resume calls the sample."""

    def moved(ref: EndpointRef) -> EndpointRef:
        config = ref.config.model_copy(update={"url": url})
        return ref.model_copy(update={"config": config}) if sample_port(ref.config.url) else ref

    with actor.write() as session:
        for endpoint in session.exec(select(Endpoint).where(Endpoint.workspace_id == actor.workspace)):
            if sample_port(endpoint.config.url):
                endpoint.config = endpoint.config.model_copy(update={"url": url})
        past = session.exec(select(Run, Evaluation).join(Evaluation).where(Run.workspace_id == actor.workspace)).all()
        for _, evaluation in past:
            snapshot = evaluation.snapshot
            helpers = {name: moved(ref) for name, ref in snapshot.helpers.items()}
            changes = {"endpoint": snapshot.endpoint and moved(snapshot.endpoint), "helpers": helpers}
            evaluation.snapshot = snapshot.model_copy(update=changes)
        session.flush()
        for run, _ in past:
            refresh_edges(session, run)
