"""Where the CLI and the Python API execute a run: on this machine's data, or beside a team server."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from branchmark.access.actor import Actor
from branchmark.actions import launch
from branchmark.actions.compare import compare_fully
from branchmark.actions.gate import check_gate
from branchmark.actions.launch import Preview
from branchmark.actions.rescoring import Caller
from branchmark.actions.runs import get_run
from branchmark.actions.testsets import Imported, import_tests
from branchmark.actions.workspaces import DEFAULT_WORKSPACE, local_actor
from branchmark.endpoints.templates import compile_prompt
from branchmark.errors import BadInput, validating
from branchmark.execution.config import TestsFile
from branchmark.execution.preflight import NO_CODE, Code
from branchmark.formats import printable
from branchmark.model.endpoint import REQUEST_NAMES, EndpointConfig
from branchmark.model.gate import GateReport, GateRules
from branchmark.model.run import Source
from branchmark.model.spec import GIT_COMMIT, RunSpec
from branchmark.runs.ending import Stop
from branchmark.sdk.busy import busy
from branchmark.sdk.git import git_commit
from branchmark.sdk.progress import showing_progress
from branchmark.store.tables.runs import Run, Runner

if TYPE_CHECKING:
    from branchmark.sdk.mirror import Mirror

FETCHING = "Fetching from the server"

log = logging.getLogger(__name__)


def set_name(fields: dict[str, Any], tests: Any) -> str | None:
    """Of the tests that a command names."""
    return tests.name or tests.file.stem if isinstance(tests, TestsFile) else fields.get("tests")


class Workplace:
    def __init__(
        self, workspace: str | None = None, server: str | None = None, key: str | None = None, *, create: bool = False
    ) -> None:
        """`create` makes the workspace if it is new, which is of use only to a run without a parent."""
        self.functions: dict[str, Callable[..., Any]] = {}  # the Python metrics of the run that it executed
        workspace = workspace or os.environ.get("BRANCHMARK_WORKSPACE") or DEFAULT_WORKSPACE
        self.mirror: Mirror | None = None
        if server := server or os.environ.get("BRANCHMARK_SERVER"):
            from branchmark.client import Server
            from branchmark.sdk import mirror

            self.mirror = mirror.Mirror(Server(server, key, workspace))
        self.actor: Actor = self.mirror.actor if self.mirror else local_actor(workspace, create=create)

    def find(self, ref: str) -> str:
        """What names the run in `actor`'s data."""
        if not self.mirror:
            return ref
        with busy(FETCHING):
            return self.mirror.fetch_run(ref, with_parent=True)

    def baseline(self, ref: str, tests: str | None, *, gated: bool) -> str:
        """What names the parent or baseline of a run of these tests."""
        if not ref.startswith("latest"):
            return ref
        if self.mirror:
            return self.mirror.find_baseline(ref, tests, gated)
        return launch.baseline_id(self.actor, ref, tests, gated=gated)

    def spec(self, fields: dict[str, Any], tests: Any = None, source: Source = "clone") -> tuple[RunSpec, str | None]:
        """With the git commit. `tests`, a `TestsFile`, DataFrame or rows, are imported as the returned version."""
        with validating("The run"):
            spec = RunSpec.model_validate(fields)
        if self.mirror:
            self.mirror.require_editor()
            with busy(FETCHING):
                parent = spec.parent and self.mirror.fetch_run(spec.parent, with_parent=source != "clone")
            spec = spec.model_copy(update={"parent": parent})
        if source == "rescore" and tests is None:
            return spec, None
        changes: dict[str, Any] = {}
        if imported := self._import(tests, spec):
            changes["tests"] = imported.test_set.name
            if self.mirror:
                self.mirror.renumber(imported.version.id)
        if GIT_COMMIT not in spec.settings and (commit := git_commit()):
            changes["settings"] = {**spec.settings, GIT_COMMIT: commit}
        return spec.model_copy(update=changes), imported.version.id if imported else None

    def preview(self, spec: RunSpec, source: Source = "clone", code: Code = NO_CODE) -> Preview:
        with busy("Preparing"):
            found = launch.preview(self.actor, spec, source=source, code=code)
        if self.mirror:
            self.mirror.require_keys(found.snapshot)
        return found

    def launch(
        self,
        fields: dict[str, Any],
        tests: Any = None,
        *,
        source: Source = "clone",
        code: Code = NO_CODE,
        runner: Runner = "local",
        gate: GateRules | None = None,
    ) -> Run:
        if isinstance(parent := fields.get("parent"), str):
            gated = gate is not None and source == "clone"
            fields = fields | {"parent": self.baseline(parent, set_name(fields, tests), gated=gated)}
        spec, version_id = self.spec(fields, tests, source)
        if self.mirror:
            self.preview(spec, source, code)
        with busy("Preparing"):
            return launch.launch(
                self.actor, spec, runner=runner, source=source, code=code, version_id=version_id, gate=gate
            )

    def resume(self, ref: str, *, code: Code = NO_CODE, runner: Runner = "local", gate: GateRules | None = None) -> Run:
        stored = get_run(self.actor, self.find(ref))
        if self.mirror and stored.snapshot:
            self.mirror.require_editor()
            self.mirror.require_keys(stored.snapshot)
        then = stored.snapshot.settings.get(GIT_COMMIT) if stored.snapshot and not stored.snapshot.rescored else None
        today = git_commit() if then else None
        with busy("Preparing"):
            run = launch.resume(self.actor, stored.run.id, runner=runner, code=code, gate=gate, commit=today)
        if today and today != then:
            log.warning(
                "The run began at the commit %s, and this is %s. If your application changed, re-run it.",
                printable(str(then)),
                today,
            )
        return run

    def execute(
        self,
        run: Run,
        code: Code = NO_CODE,
        stop: Callable[[], Stop | None] = lambda: None,
        gate: GateRules | None = None,
    ) -> tuple[Run, GateReport | None]:
        """Executes a queued run, holds it to its gate, and gives the server its results however it ended."""
        self.functions = code.metrics
        try:
            with showing_progress() as report:

                def watch(now: Run) -> Stop | None:
                    report(now)
                    return stop()

                run = launch.execute(self.actor, run, watch, code=code)
        finally:
            launch.abandon(self.actor, run)  # or it would stay queued for as long as a notebook lives
        if gate is None:
            self._publish(run)
            return run, None
        try:
            with busy("Checking"):
                found = check_gate(self.actor, run.id, gate, own=True, caller=Caller(code.metrics, lambda _: stop()))
            run.gate_failed = not found.passed
            return run, found
        finally:
            self._publish(run)

    def rescore_baseline(self, ref: str | None, run_id: str, *, rescore: bool) -> None:
        """Scores the baseline's outputs with this process's Python metrics, where comparing the two will need that."""
        with suppress(BadInput):  # the comparison itself says what is wrong
            baseline = ref and self.find(ref)
            found = compare_fully(self.actor, baseline, run_id, rescore=rescore, caller=Caller(self.functions))
            if (compared := get_run(self.actor, found.parent.id).run).source == "rescore":
                self._publish(compared)

    def _publish(self, run: Run) -> None:
        if self.mirror:
            with busy("Uploading"):
                self.mirror.publish(run)

    def _import(self, tests: Any, spec: RunSpec) -> Imported | None:
        if tests is None and not self.mirror:
            return None
        whole = launch.whole_spec(self.actor, spec)
        if tests is None:
            if not (self.mirror and whole.tests):
                return None
            with busy(FETCHING):
                return import_tests(self.actor, self.mirror.fetch_tests(whole.tests), name=whole.tests)[0]
        keep: set[str] = set()
        if whole.prompt_template:
            keep |= compile_prompt(whole.prompt_template).variables - {"prompt"}
        if isinstance(whole.endpoint, EndpointConfig):
            keep |= whole.endpoint.names - REQUEST_NAMES
        options: dict[str, Any] = {"name": whole.tests or "tests"}
        if isinstance(tests, TestsFile):
            options = {"mapping": tests.map, **tests.model_dump(exclude={"file", "map"})}
            tests = tests.file
        if self.mirror:
            with busy(FETCHING):
                self.mirror.fetch_sides(options["name"] or tests.stem)
        with busy("Importing the tests"):
            imported = import_tests(self.actor, tests, keep=keep, output_column=whole.output_column, **options)
        for note in (note for each in imported for note in each.notes):
            log.warning("%s", printable(note))
        if len(imported) > 1:
            names = ", ".join(repr(each.test_set.name) for each in imported)
            raise BadInput(f"The tests were imported as {len(imported)} sets. Run one by name: {names}.")
        return imported[0]
