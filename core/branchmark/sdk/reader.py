"""Where the CLI and the Python API read finished runs: in this machine's data, or on the team's server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

from branchmark.access.actor import Actor
from branchmark.actions import compare, exports, follow, gate, helped, reviews
from branchmark.actions.compare import FullComparison, Movement
from branchmark.actions.follow import Followed, Trouble, Troubled
from branchmark.actions.workspaces import DEFAULT_WORKSPACE, local_actor
from branchmark.analysis.helped import Helped
from branchmark.errors import BadInput
from branchmark.model.gate import GateReport, GateRules

if TYPE_CHECKING:
    from branchmark.sdk.server_reader import ServerReader


@dataclass(frozen=True)
class LocalReader:
    actor: Actor

    def compare(self, parent: str | None, child: str, *, shared_only: bool, rescore: bool) -> FullComparison:
        return compare.compare_fully(self.actor, parent, child, shared_only=shared_only, rescore=rescore)

    def changed_tests(self, found: FullComparison, show: Movement, limit: int) -> list[dict[str, Any]]:
        return [test.record() for test in compare.changed_tests(self.actor, found, show, limit=limit)[0]]

    def gate(self, ref: str, rules: GateRules) -> GateReport:
        return gate.check_gate(self.actor, ref, rules)

    def report(self, found: GateReport, rules: GateRules, format: Literal["junit", "markdown"], out: BinaryIO) -> None:
        gate.write_report(self.actor, found, format, out)

    def export(self, ref: str, format: exports.ExportFormat, out: BinaryIO, *, holdout: bool) -> None:
        exports.export_results(self.actor, ref, format, out, holdout=holdout)

    def follow(self, tests: str, test: str | None, behavior: str | None) -> dict[str, Followed]:
        return follow.follow(self.actor, test_set=tests, test_id=test, behavior=behavior)

    def troubled(self, tests: str, trouble: Trouble, limit: int) -> Troubled:
        return follow.troubled_tests(self.actor, tests, trouble, limit=limit)

    def helped(self, task: str | None) -> Helped:
        return helped.what_helped(self.actor, task)

    def review(self, ref: str, change: reviews.ReviewChange | None) -> reviews.Reviews:
        if change:
            reviews.change_review(self.actor, ref, change)
        return reviews.all_reviews(self.actor, ref)


def open_reader(workspace: str | None, server: str | None, key: str | None = None) -> "LocalReader | ServerReader":
    workspace = workspace or os.environ.get("BRANCHMARK_WORKSPACE") or DEFAULT_WORKSPACE
    if server := server or os.environ.get("BRANCHMARK_SERVER"):
        from branchmark.client import Server
        from branchmark.sdk.server_reader import ServerReader

        return ServerReader(Server(server, key, workspace))
    return LocalReader(local_actor(workspace, create=False))


def write_reports(
    reader: "LocalReader | ServerReader", found: GateReport, rules: GateRules, junit: Path | None, markdown: Path | None
) -> None:
    if junit:
        with whole_file(junit) as out:
            reader.report(found, rules, "junit", out)
    if markdown:
        with whole_file(markdown) as out:
            reader.report(found, rules, "markdown", out)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """The file is touched only once the block has written all of it, so a failure leaves an older one as it was."""
    try:
        with TemporaryFile() as whole:
            yield whole
            whole.seek(0)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as out:
                copyfileobj(whole, out)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None
