"""The pytest plugin: it tells the Python API which test is calling, reports failed gates, and moves the baselines.

Every pytest beside Branchmark loads it, so the rest of the package is imported only once a test has used it.
Its wrappers have the older form, which every pytest knows.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from branchmark.errors import BranchmarkError
from branchmark.sdk.suite import SESSIONS, Caller, Suite

SHOWN_RESULTS, TEXT_WIDTH = 5, 300  # each -v shows ten times as much


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("branchmark")
    group.addoption(
        "--branchmark-baseline", metavar="TAG", help="Make each run a child of its test's latest run with this tag."
    )
    group.addoption(
        "--branchmark-update", action="store_true", help="If the whole session passes, its runs become the baselines."
    )
    group.addoption(
        "--branchmark-accept",
        action="store_true",
        help="As --branchmark-update, but without no_regression: for a new test, or a fall that you accept.",
    )


def pytest_configure(config: pytest.Config) -> None:
    tag, accepting = config.getoption("branchmark_baseline"), config.getoption("branchmark_accept")
    updating = accepting or config.getoption("branchmark_update")
    if updating and not tag:
        raise pytest.UsageError("Name the baselines' tag too, as in --branchmark-baseline main.")
    SESSIONS.append(suite := Suite(tag, accepting))
    config.add_cleanup(SESSIONS.pop)  # type: ignore[arg-type]
    config.pluginmanager.register(Plugin(suite, updating))


class Plugin:
    def __init__(self, suite: Suite, updating: bool) -> None:
        self._suite, self._updating = suite, updating
        self._fixtures: dict[str, Caller] = {}  # those that outlive a test, as they were last set up
        self._params: dict[str, list[str]] = {}  # of each such fixture, and of the fixtures that it uses
        self._outcome = ""

    @contextmanager
    def _calling(self, caller: Caller) -> Iterator[None]:
        self._suite.callers.append(caller)
        try:
            yield
        finally:
            self._suite.callers.pop()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        with self._calling(Caller(item.nodeid)):
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        """A test that is tried again starts afresh, or its runs would be numbered on and miss their baselines."""
        if callers := self._suite.callers:
            callers[-1] = Caller(callers[-1].name)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: "pytest.FixtureDef[Any]", request: pytest.FixtureRequest
    ) -> Iterator[None]:
        """A shared fixture's runs are its own, as the test that asks first changes with the selection."""
        name = fixturedef.argname
        if request.scope == "function":
            self._fixtures.pop(name, None)
            yield
            return
        params = [each for used in fixturedef.argnames for each in self._params.get(used, ())]
        if hasattr(request, "param"):
            plain = isinstance(request.param, str | int | float | None)
            params.append(str(request.param) if plain else f"{name}{request.param_index}")  # type: ignore[attr-defined]
        self._params[name] = params = list(dict.fromkeys(params))
        path = "::".join(filter(None, (request.node.nodeid, name)))
        self._fixtures[name] = Caller(f"{path}[{'-'.join(params)}]" if params else path)
        with self._calling(self._fixtures[name]):
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report: pytest.TestReport = (yield).get_result()
        if report.failed and report.when != "teardown" and self._suite.callers:
            used = (self._fixtures[name] for name in getattr(item, "fixturenames", ()) if name in self._fixtures)
            scale = 10 ** min(max(item.config.getoption("verbose"), 0), 3)
            for title, text in self._sections([self._suite.caller, *used], scale):
                if hasattr(report.longrepr, "addsection"):  # which JUnit's failure holds too
                    report.longrepr.addsection(title, text)  # type: ignore[union-attr]
                else:
                    report.sections.append((title, text))

    def _sections(self, callers: list[Caller], scale: int) -> Iterator[tuple[str, str]]:
        """The gates that failed. Without one, the runs, for a test such as `assert run.score > 0.9`."""
        gates = [gate for caller in callers for gate in caller.failed_gates]
        for connection, run_id, heading, report in gates or [run for caller in callers for run in caller.runs]:
            from branchmark.actions.suites import describe_failures

            try:
                lines = connection.call(
                    describe_failures, run_id, report, limit=SHOWN_RESULTS * scale, width=TEXT_WIDTH * scale
                )
            except BranchmarkError as error:
                lines = [f"Its results could not be read. {error}"]
            yield f"Branchmark run {run_id}", "\n".join([heading, *lines])

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Under xdist, only the controller knows whether the whole session passed."""
        self._suite.scored += getattr(node, "workeroutput", {}).get("branchmark", [])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._updating:
            return
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["branchmark"] = self._suite.scored
        elif session.exitstatus != pytest.ExitCode.OK:
            self._outcome = "No baseline was moved, as the session did not pass."
        else:
            try:
                self._outcome = self._tag_runs()
            except BranchmarkError as error:
                self._outcome, session.exitstatus = f"The baselines could not be moved. {error}", 1

    def _tag_runs(self) -> str:
        from branchmark.actions.suites import tag_runs
        from branchmark.connection import connect
        from branchmark.formats import count

        tag, places = str(self._suite.baseline), defaultdict(list)
        for run_id, place in self._suite.scored:
            places[place].append(run_id)
        for place, run_ids in places.items():
            connect(*place).call(tag_runs, run_ids, tag)
        unchecked = ", with no check for regressions" if self._suite.accepting else ""
        return f"Tagged {count(len(self._suite.scored), 'run')} as {tag!r}{unchecked}."

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._outcome:
            terminalreporter.write_line(f"Branchmark: {self._outcome}")
