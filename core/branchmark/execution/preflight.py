"""From a run spec to a snapshot, refusing what could not run before anything is paid for or stored."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from sqlmodel import Session

from branchmark.endpoints.lookup import body_variables, check_request, endpoint_ref, judge_ref, refuse_secrets
from branchmark.endpoints.templates import compile_prompt
from branchmark.errors import BadInput
from branchmark.execution.functions import Functions
from branchmark.execution.selection import Placed, Selected, narrow, select_tests
from branchmark.formats import count, shorten
from branchmark.metrics.call_matching import needs_for_steps
from branchmark.metrics.classes import with_classes
from branchmark.metrics.resolve import helper_names, resolve_metrics
from branchmark.metrics.scoring import Scorer
from branchmark.metrics.versions import current_versions
from branchmark.model.base import fingerprint
from branchmark.model.endpoint import EndpointRef
from branchmark.model.metric import ResolvedMetrics
from branchmark.model.reliability import checked_name
from branchmark.model.spec import RunSpec, Snapshot, TestSetRef
from branchmark.model.test import Test
from branchmark.model.tools import DEFAULT_MAX_STEPS, tool_name
from branchmark.runs.hidden import visible_positions
from branchmark.store.named import find
from branchmark.store.tables.testsets import TestSet, Version
from branchmark.testsets.versions import tests_at

SHOWN_TESTS = 3
CACHED_SELECTIONS = 16
_COPIED = (
    *("system_prompt", "prompt_template", "params", "settings", "max_steps"),
    *("stream", "filter", "sample", "repeats"),
)

# Reading 100,000 tests takes most of a second, and a form or a sweep asks for the same selection many times.
_selections: dict[int, Selected] = {}


@dataclass(frozen=True)
class Prepared:
    spec: RunSpec  # whole
    snapshot: Snapshot
    selected: Selected

    @property
    def calls(self) -> int:
        """To the endpoint, at most, with nothing reused."""
        snapshot, selected = self.snapshot, self.selected
        if snapshot.rescored or snapshot.output_column:
            return 0
        looping = selected.calls if snapshot.tool_results or snapshot.max_steps else selected.calls_with_results
        further = looping * ((snapshot.max_steps or DEFAULT_MAX_STEPS) - 1) if snapshot.tools else 0
        return (selected.calls + further) * snapshot.repeats


def prepare(
    session: Session,
    workspace: str,
    spec: RunSpec,
    functions: Functions,
    version_id: str | None = None,
    *,
    agent: bool = False,
) -> Prepared:
    """For an `agent`, it takes only the tests that are not hidden from it."""
    if not spec.tests:
        raise BadInput("Say which tests to run: a test set's name, or a file.")
    refuse_secrets(spec.params, spec.settings)
    test_set = find(session, TestSet, workspace, spec.tests)
    version = session.get(Version, version_id or test_set.version_id)
    if version is None or version.test_set_id != test_set.id:
        raise BadInput(f"The test set {test_set.name!r} has just been deleted.")
    tests = TestSetRef(
        id=test_set.id, name=test_set.name, type=test_set.type, version_id=version.id, version=version.number
    )
    metrics = _metrics(session, workspace, spec, tests, functions)
    functions = functions.calling(spec.endpoint)
    in_file = bool(functions.endpoint and functions.endpoint.file)
    endpoint = _endpoint(session, workspace, spec, functions)
    snapshot = Snapshot(
        test_set=tests,
        endpoint=endpoint,
        function=functions.endpoint,
        **_log_fields(spec, version, functions),
        model=spec.model or (endpoint.config.model if endpoint else None),
        metrics=metrics,
        simulated_user=spec.simulated_user if tests.type == "multi_turn" else None,
        concurrency=spec.concurrency,
        **{name: getattr(spec, name) for name in _COPIED},
        **functions.files.as_tools(spec),
    )
    if endpoint:
        check_request(endpoint.config, snapshot.request(), multi_turn=tests.type == "multi_turn")
    _check_tools(snapshot, functions)
    names: dict[str, Any] = {
        "tests": test_set.name,
        "endpoint": endpoint.name if endpoint and endpoint.id else spec.endpoint if endpoint or in_file else None,
        **({"output_column": None, "transcript_column": None, "logged": {}} if functions.endpoint else {}),
    }
    among = visible_positions(session, version) if agent else range(version.tests)
    hidden = set(range(version.tests)).difference(among) if agent else ()
    return _select(session, workspace, spec.model_copy(update=names), snapshot, among, functions, hidden)


def prepare_rescore(
    session: Session, workspace: str, spec: RunSpec, original: Snapshot, positions: Sequence[int], functions: Functions
) -> Prepared:
    """The original's tests and outputs, under the metrics that `spec` comes to today."""
    changes = {
        "rescored": True,
        "metrics": _metrics(session, workspace, spec, original.test_set, functions),
        "concurrency": spec.concurrency,
    }
    return _select(session, workspace, spec, original.model_copy(update=changes), positions, functions)


def require_runnable(prepared: Prepared) -> None:
    selected = prepared.selected
    if selected.unscorable and not (prepared.spec.skip_unscorable and selected.positions):
        shown = selected.unscorable_examples[:SHOWN_TESTS]
        examples = "".join(f"\n  {test.test_id} ({shorten(test.text, 50)}): {test.why}" for test in shown)
        more = f"\n  and {selected.unscorable - len(shown):,} more" if selected.unscorable > len(shown) else ""
        way_out = ", or leave these tests out (--skip-unscorable)" if selected.positions else ""
        open_ended = (
            " For tests with no right answer, choose `answered` (--metric answered), and compare runs by a judge."
        )
        raise BadInput(
            f"No metric applies to {count(selected.unscorable, 'test')}:{examples}{more}\n"
            f"Choose metrics that apply{way_out}.{'' if selected.positions else open_ended}"
        )


def _metrics(
    session: Session, workspace: str, spec: RunSpec, tests: TestSetRef, functions: Functions
) -> ResolvedMetrics:
    test_set = session.get(TestSet, tests.id)
    resolve = partial(
        resolve_metrics,
        session,
        workspace,
        set_metric_ids=test_set.metric_ids if test_set else [],
        behaviors=session.get_one(Version, tests.version_id).behaviors,
        test_type=tests.type,
    )
    source = spec.metrics_source or ("behavior" if spec.behavior_metrics and not spec.metrics else None)
    given = {
        behavior: functions.files.as_metrics(metrics) for behavior, metrics in spec.behavior_metrics.items() if metrics
    }
    if source != "behavior" or not given:
        return resolve(custom=functions.files.as_metrics(spec.metrics), source=source, score_by=spec.score_by)
    every = resolve(custom=list(chain(*given.values())), source="custom", score_by=spec.score_by)
    by_behavior = {}
    for behavior, metrics in given.items():
        own = resolve(custom=metrics, source="custom", score_by=None).definitions
        if clash := [definition.name for definition in own if definition not in every.definitions]:
            raise BadInput(f"Two different metrics are called {clash[0]!r}. Give each a name of its own.")
        by_behavior[behavior] = [definition.name for definition in own]
    return every.model_copy(update={"source": "behavior", "by_behavior": by_behavior})


def _endpoint(session: Session, workspace: str, spec: RunSpec, functions: Functions) -> EndpointRef | None:
    if functions.endpoint and not functions.endpoint.file:
        return None
    if spec.endpoint and spec.column:
        raise BadInput("Give an endpoint or an output column, not both.")
    if spec.endpoint and spec.logged:
        raise BadInput("`logged` names columns of a scored file, and this run calls an endpoint.")
    if functions.endpoint:
        return None
    if spec.endpoint:
        return endpoint_ref(session, workspace, spec.endpoint)
    if not spec.column:
        raise BadInput("Say what gives the outputs: an endpoint, a URL, or a column of the tests.")
    return None


def _log_fields(spec: RunSpec, version: Version, functions: Functions) -> dict[str, Any]:
    if functions.endpoint or not spec.column:
        return {}
    from branchmark.execution.logs import logged_columns

    logged = logged_columns(spec, version.variables)
    return {"output_column": spec.column, "transcript": bool(spec.transcript_column), "logged": logged}


def _log_check(session: Session, snapshot: Snapshot, scorer: Scorer, named: Collection[str]) -> Callable[[Test], None]:
    from branchmark.execution.logs import log_check

    return log_check(snapshot, scorer, session.get_one(Version, snapshot.test_set.version_id).variables, named)


def _logged_repeats(spec: RunSpec, in_file: int) -> int:
    if spec.repeats not in (1, in_file):
        raise BadInput(
            f"A column holds {'one output' if in_file == 1 else f'{in_file} outputs'} for each test, so it cannot be "
            f"repeated {spec.repeats} times. A file's repeats are rows that share an `id` and differ in `repeat`."
        )
    return in_file


def _select(
    session: Session,
    workspace: str,
    spec: RunSpec,
    snapshot: Snapshot,
    among: Sequence[int],
    functions: Functions,
    hidden: Collection[int] = (),
) -> Prepared:
    helpers: dict[str, EndpointRef] = {}

    def helper(name: str) -> EndpointRef:
        return endpoint_ref(session, workspace, spec.helpers.get(name, name), name=name)

    def add_judges(names: Iterable[str]) -> None:
        for name in set(names) - set(helpers):
            helpers[name] = helper(name) if name in spec.helpers else judge_ref(session, workspace, name)

    add_judges(helper_names(snapshot.metrics.definitions))
    if snapshot.simulated_user and not snapshot.rescored:
        helpers[snapshot.simulated_user.endpoint] = helper(snapshot.simulated_user.endpoint)
    elif snapshot.simulated_user:  # never called again, but a part of how the run is scored
        helpers[snapshot.simulated_user.endpoint] = snapshot.helpers[snapshot.simulated_user.endpoint]
    scorer = Scorer(snapshot.metrics, helpers, simulated_user=snapshot.simulated_user)
    functions.require(snapshot.metrics.definitions)
    selected = _selection(session, snapshot, among, scorer, spec.logged.keys())
    if snapshot.output_column and not snapshot.rescored:
        snapshot = snapshot.model_copy(update={"repeats": _logged_repeats(spec, selected.logged_repeats)})
    add_judges(selected.check_judges)
    _require_reported(session, snapshot, selected)
    if not selected.unscorable and len(selected.positions) == selected.held_out:
        narrowed = " after the filter and sample" if spec.sample or spec.filter.model_fields_set else ""
        held = ", other than held-out ones" if selected.held_out else ""
        raise BadInput(f"{snapshot.test_set.name!r} has no tests to run{narrowed}{held}.")
    # A re-score that leaves tests out takes another run's metrics, and that run may have the tests that they are for.
    borrowed = snapshot.rescored and spec.skip_unscorable
    if selected.positions and snapshot.metrics.source != "behavior" and not borrowed:
        version = session.get_one(Version, snapshot.test_set.version_id)
        every = range(version.tests) if snapshot.rescored else among
        _refuse_idle_metrics(snapshot, selected, scorer, partial(tests_at, session, version.id, every))
    kinds = {definition.kind for definition in snapshot.metrics.definitions} | selected.check_kinds
    metrics = snapshot.metrics.model_copy(update={"versions": current_versions(kinds)})
    metrics = with_classes(session, metrics, snapshot.test_set.version_id, hidden)
    if metrics.over_repeats:
        metrics = metrics.model_copy(update={"score_by": checked_name(metrics.score_by or "", snapshot.repeats)})
    changes = {
        "metrics_source": snapshot.metrics.source,
        "helpers": {k: v for k, v in spec.helpers.items() if k in helpers},
    }
    snapshot = snapshot.model_copy(update={"helpers": helpers, "metrics": metrics})
    return Prepared(spec.model_copy(update=changes), snapshot, selected)


def _refuse_idle_metrics(snapshot: Snapshot, selected: Selected, scorer: Scorer, tests: Callable[[], Placed]) -> None:
    """A metric that applies to no test would be ignored. It may apply to tests that a filter or sample leaves out."""
    used = {name for group in selected.scored_by for name in group.metrics}
    for name in (definition.name for definition in snapshot.metrics.definitions if definition.name not in used):
        if all(scorer.why_not(name, test) for _, test in tests()):
            why = next(scorer.why_not(name, test) for _, test in tests())
            raise BadInput(f"A metric applies to no test: {why}. Remove it, or check the tests' columns.")


def _selection(
    session: Session, snapshot: Snapshot, among: Sequence[int], scorer: Scorer, named: Collection[str]
) -> Selected:
    """Cached by all that decides it, as versions never change. Callers share the result, and must not change it."""
    choice = snapshot.model_dump_json(include={"test_set", "filter", "sample", "metrics", "simulated_user", "rescored"})
    inputs = (snapshot.output_column, snapshot.sends_vars, sorted(_needed_variables(snapshot)))
    log = (snapshot.transcript, snapshot.logged, sorted(named))
    key = fingerprint(choice, inputs, log, str(among) if isinstance(among, range) else list(among))
    if (selected := _selections.get(key)) is None:
        read = partial(tests_at, session, snapshot.test_set.version_id, among)
        tests = read() if snapshot.rescored else narrow(read, snapshot.filter, snapshot.sample)
        if len(_selections) >= CACHED_SELECTIONS:
            _selections.clear()
        check = _log_check(session, snapshot, scorer, named) if snapshot.output_column else _input_check(snapshot)
        selected = _selections[key] = select_tests(tests, scorer, check)
    return selected


def _needed_variables(snapshot: Snapshot) -> dict[str, str]:
    """The variables that each test must have, with the template that uses each."""
    template = None if snapshot.output_column else snapshot.prompt_template
    in_prompt = compile_prompt(template).variables - {"prompt"} if template else ()
    in_body = body_variables(snapshot.endpoint.config) if snapshot.endpoint else ()
    return dict.fromkeys(in_body, "The endpoint's body template") | dict.fromkeys(in_prompt, "The prompt template")


def _input_check(snapshot: Snapshot) -> Callable[[Test], None]:
    """Refuses a test from which no request could be made."""
    if snapshot.rescored:
        return lambda test: None
    needed, sends_vars = _needed_variables(snapshot), snapshot.sends_vars

    def check(test: Test) -> None:
        if test.simulation and not snapshot.simulated_user:
            raise BadInput(f"Test {test.id} needs a model to play the user. Choose a simulated user.")
        if needed and (missing := min(needed.keys() - test.vars.keys(), default=None)):
            has = ", ".join(["prompt", *test.vars])
            raise BadInput(f"{needed[missing]} uses {missing!r}, which test {test.id} lacks. It has: {has}.")
        if not (sends_vars or test.prompt or test.turns or test.simulation or test.starts_midway):
            example = "{{ " + next(iter(test.vars), "question") + " }}"
            raise BadInput(f"Test {test.id} has variables but no prompt. Give a prompt template, such as {example}.")

    return check


def _require_reported(session: Session, snapshot: Snapshot, selected: Selected) -> None:
    """A scored file has checks of its own, in `logs`."""
    if snapshot.output_column:
        return
    if name := selected.needed_by.get("recorded"):
        raise BadInput(
            f"Metric {name!r} takes the score of a logged output, and this run's outputs are new ones. "
            "Score a column of the tests (--output-column), or remove the metric."
        )
    config = snapshot.endpoint and snapshot.endpoint.config
    if not config or config.preset != "http" or (config.response and config.response.steps):
        return
    variables = session.get_one(Version, snapshot.test_set.version_id).variables
    if name := next(filter(None, map(selected.needed_by.get, needs_for_steps(variables))), None):
        raise BadInput(f"Metric {name!r} needs steps, and the endpoint has no response path for them.")
    if (name := selected.needed_by.get("tool_calls")) and not (config.response and config.response.tool_calls):
        raise BadInput(
            f"Metric {name!r} needs tool calls, and the endpoint has no response path for them or its steps."
        )


def _check_tools(snapshot: Snapshot, functions: Functions) -> None:
    if not (snapshot.endpoint or snapshot.function) or not (snapshot.tool_results or snapshot.max_steps):
        return
    offered = sorted(map(tool_name, snapshot.tools))
    if not offered:
        raise BadInput("`tool_results` and `max_steps` are for a model with tools, and this run offers no `tools`.")
    if unknown := sorted(snapshot.tool_results.keys() - offered):
        raise BadInput(f"`tool_results` names {unknown[0]!r}, which is not among the tools: {', '.join(offered)}.")
    config = snapshot.endpoint and snapshot.endpoint.config
    if config and config.body is not None:
        if "messages" not in config.names:
            raise BadInput("This endpoint's body template has no {{ messages }}, so tool results would not be sent.")
        if not (config.response and (config.response.tool_calls or config.response.steps)):
            raise BadInput("This endpoint has no path for its tool calls, so `tool_results` would answer none.")
    functions.require_tools(snapshot)
