import asyncio
import functools
import subprocess
import sys
import threading

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from branchmark.errors import BadInput
from branchmark.execution.functions import NO_FUNCTIONS
from branchmark.metrics.definitions import check_definition, define, from_shorthand
from branchmark.metrics.installed import installed_metrics
from branchmark.metrics.kinds import code
from branchmark.metrics.python import function_metric, metric
from branchmark.model.endpoint import EndpointConfig, EndpointRef, ModelRef
from branchmark.model.test import Simulation, Test
from tests.metrics.scoring import scored, scorer_of

# What each does with the output "a", which was never timed
OUTCOMES = {
    "pass": ("regex", {"pattern": "a"}),
    "fail": ("regex", {"pattern": "b"}),
    "error": ("latency", {"max_seconds": 1}),
}


def outcome(name, which, **options):
    kind, fields = OUTCOMES[which]
    return define(name, kind, **fields, **options)


@given(
    st.lists(st.sampled_from(list(OUTCOMES)), min_size=1, max_size=4),
    st.lists(st.sampled_from(list(OUTCOMES)), max_size=2),
)
def test_a_result_fails_if_any_metric_fails_else_errs_if_any_errs_else_passes(counted, reported):
    definitions = [outcome(f"c{n}", which) for n, which in enumerate(counted)]
    definitions += [outcome(f"r{n}", which, report_only=True) for n, which in enumerate(reported)]
    result = scored(scorer_of(*definitions), "a")
    verdict = "fail" if "fail" in counted else "error" if "error" in counted else "pass"
    assert (result.verdict, result.score) == (verdict, {"pass": 1, "fail": 0, "error": None}[verdict])
    assert bool(result.error) == (verdict == "error")
    # One metric's failure leaves the others' own outcomes untouched.
    assert [{True: "pass", False: "fail", None: "error"}[one.passed] for one in result.metrics] == counted + reported


@pytest.mark.parametrize("expected", [(), ("",), (" \n",)])
def test_an_empty_expected_answer_is_never_a_pass(expected):
    scorer, test = scorer_of(define("contains", "contains")), Test(prompt="q", expected=expected)
    assert scorer.unscorable(test) == "contains needs an expected answer"
    assert scored(scorer, "anything", test).verdict == "error"


def test_why_no_metric_applies():
    scorer = scorer_of(outcome("chat", "pass", scope="multi_turn"), outcome("note", "pass", report_only=True))
    assert scorer.unscorable(Test(prompt="q")) == "chat is for Multi-Turn tests; note is report only"
    assert scorer.unscorable(Test(turns=("q",))) is None


def test_a_tests_own_checks_are_scored_besides_under_names_of_their_own():
    test = Test(checks=(outcome("m", "fail"), outcome("m", "pass")))
    result = scored(scorer_of(outcome("m", "pass")), "a", test)
    assert [(one.name, one.passed) for one in result.metrics] == [("m", True), ("m (2)", False), ("m (3)", True)]
    assert scorer_of().unscorable(test) is None


def test_a_run_scored_by_a_graded_metric():
    scorer = scorer_of(define("near", "similarity"), outcome("m", "pass"), score_by="near")
    result = scored(scorer, "abxx", Test(expected=("abcd",)))
    assert (result.verdict, result.score) == ("fail", 0.5)
    assert scorer.unscorable(Test()) == "the run is scored by near, but near needs an expected answer"
    broken = scorer_of(define("judge", "relevance", report_only=True), outcome("m", "pass"), score_by="judge")
    result = scored(broken, "a")
    assert (result.verdict, result.score) == ("error", None)
    assert result.error.startswith("judge: ")


def test_tests_are_scored_alike_whatever_the_names_order_and_report_only_metrics():
    def key(*definitions, **options):
        return scorer_of(*definitions, **options).scoring_key(Test(expected=("a",)))

    near, holds = define("a", "similarity"), define("b", "contains")
    base = key(near, holds)
    assert key(define("x", "contains", ignore_case=True), define("y", "similarity")) == base
    assert key(near, holds, outcome("r", "fail", report_only=True), define("unfit", "mrr")) == base
    others = [key(near), key(near, define("b", "contains", ignore_case=False)), key(near, holds, score_by="a")]
    assert len({base, *others}) == 4


def test_judges_and_simulated_users_are_alike_by_model_and_prompt_not_by_address():
    def key(name="j", url="http://127.0.0.1:1/v1", model="m", user="u", simulated=True, **fields):
        helpers = {name: EndpointRef(name=name, config=EndpointConfig(url=url, model=model))}
        judge = define("judge", "relevance", endpoint=name, **fields)
        scorer = scorer_of(judge, helpers=helpers, simulated_user=ModelRef(endpoint=name, model=user))
        return scorer.scoring_key(Test(simulation=Simulation(goal="g")) if simulated else Test(turns=("a",)))

    assert key() == key(name="renamed", url="http://127.0.0.1:2/v1")
    assert len({key(), key(model="other"), key(rubric="other"), key(threshold=5), key(user="other")}) == 5
    assert key(simulated=False) == key(simulated=False, user="other")


def by_function(fn, output="a", test=None):
    definition = function_metric(fn)
    return scored(scorer_of(definition, functions={definition.name: fn}), output, test).metrics[0]


@pytest.mark.parametrize(
    ("returned", "passed", "value"),
    [
        (True, True, 1),
        (numpy.False_, False, 0),
        (numpy.float32(0.25), False, 0.25),
        ((0.5, "why"), True, 0.5),
        *((wrong, None, None) for wrong in (None, "False", 7, -0.1, float("nan"), [True])),
    ],
)
def test_what_a_function_may_return(returned, passed, value):
    said = by_function(lambda output: returned)
    assert (said.passed, said.value, said.error is None) == (passed, value, passed is not None)


def test_a_function_gets_what_its_parameters_name():
    @metric(name="tone", threshold=0.9, report_only=True)
    async def check(text, expected, language, other=1):
        await asyncio.sleep(0)
        return 0.8, f"{text} {expected} {language} {other}"

    said = by_function(check, "a", Test(expected=("b",), vars={"language": "fr"}))
    assert (said.name, said.passed, said.reason, said.report_only) == ("tone", False, "a b fr 1", True)
    assert "'language' is no variable" in by_function(check, "a", Test(expected=("b",))).error
    assert scorer_of(function_metric(check)).names(Test()) == ()
    assert by_function(functools.partial(lambda output, least: len(output) >= least, least=2)).passed is False
    assert by_function(lambda output: threading.current_thread() is not threading.main_thread()).passed


def test_a_function_that_raises_or_is_absent_is_an_error():
    assert by_function(lambda output: 1 / 0).error == "ZeroDivisionError: division by zero"
    assert "StopIteration" in by_function(lambda output: next(iter(()))).error
    with pytest.raises(BadInput, match="Run this from that program"):
        NO_FUNCTIONS.require([function_metric(lambda output: True)])


def test_an_installed_function_is_a_metric_by_name_and_is_pinned_by_its_source(tmp_path, monkeypatch):
    def forget():
        sys.modules.pop("team_metrics", None)
        installed_metrics.cache_clear()
        code._installed.cache_clear()

    def install(body):
        (tmp_path / "team_metrics.py").write_text(f"def polite(output):\n    return {body}\n")
        forget()

    (info := tmp_path / "team-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: team\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[branchmark.metrics]\npolite = team_metrics:polite\n")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        install("'please' in output")
        before = from_shorthand("polite")
        assert scored(scorer_of(before), "yes please").verdict == "pass"
        install("True")
        with pytest.raises(BadInput, match="has changed since"):
            NO_FUNCTIONS.require([before])
        assert scorer_of(check_definition(before)).scoring_key(Test()) != scorer_of(before).scoring_key(Test())
    finally:
        forget()


def test_a_plain_run_loads_no_library_that_only_other_kinds_need():
    program = (
        "import sys, branchmark.metrics.resolve, branchmark.metrics.definitions as d; d.define('c', 'contains');"
        "print([*{'regex', 'jsonschema', 'rapidfuzz', 'branchmark.metrics.kinds.judges'} & set(sys.modules)])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
