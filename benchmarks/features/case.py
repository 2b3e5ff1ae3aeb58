"""One workspace of one size, and the four interfaces to it."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import orjson
from playwright.sync_api import Page

import branchmark
from benchmarks.features.user import User
from benchmarks.harness import BRANCHMARK, timed
from branchmark.access.actor import Actor

INTERFACES = ("CLI", "REST", "Python", "browser")
Call = Callable[[], object]
Calls = Iterator[dict[str, Call]]


def run_calls(execute: Call, browser: Call) -> dict[str, Call]:
    """`Case.execute` serves every interface but the browser."""
    return dict.fromkeys(INTERFACES, execute) | {"browser": browser}


@dataclass(frozen=True)
class Case:
    interface: str
    actor: Actor
    folder: Path
    endpoint: str
    api: httpx.Client
    link: str
    page: Page | None

    @property
    def user(self) -> User:
        return User(self.page, self.link, self.actor.workspace)

    @property
    def where(self) -> dict[str, str]:
        return {"workspace": self.actor.workspace}

    def cli(self, *arguments: object) -> str:
        own = {name: value for name, value in os.environ.items() if name.startswith("BRANCHMARK_")}
        return timed([BRANCHMARK, *arguments, "--workspace", self.actor.workspace], self.folder, own).output

    def rest(self, method: str, path: str, **request: Any) -> httpx.Response:
        reply = self.api.request(method, f"{self.actor.workspace}/{path}", **request)
        if not reply.is_success:
            raise SystemExit(f"{method} {path} failed: {reply.text}")
        return reply

    def execute(self, spec: dict[str, Any], *, rescore: str | None = None) -> None:
        """Launches a run, or a re-score of one, and waits until it has succeeded."""
        if self.interface == "CLI":
            (self.folder / "eval.yaml").write_bytes(orjson.dumps(spec))
            self.cli(*(("rescore", rescore) if rescore else ("run",)), "-c", "eval.yaml")
            return
        if self.interface == "Python":
            run = (
                branchmark.rescore(rescore, **spec, **self.where)
                if rescore
                else branchmark.evaluate(**spec, **self.where)
            )
            status = run.status
        else:
            queued = self.rest("POST", f"runs/{rescore}/rescore" if rescore else "runs", json=spec).json()
            status = self.ended(f"runs/{queued['id']}")
        check(f"The run {spec}", status, "succeeded")

    def ended(self, path: str, **query: str) -> str:
        """Waits for the work at that REST path, and gives its status."""
        while (status := self.rest("GET", path, params=query).json()["status"]) in ("queued", "running"):
            time.sleep(0.05)
        return status


def check(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise SystemExit(f"{what}: {found}, and not {wanted}.")
