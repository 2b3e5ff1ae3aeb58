"""Real DeepEval metrics, with a mock model."""

import asyncio
import json
from pathlib import Path

import pytest
from aiohttp import web
from deepeval import metrics
from deepeval.metrics.dag import BinaryJudgementNode, DeepAcyclicGraph, VerdictNode
from deepeval.models import OpenAIModel
from deepeval.test_case import LLMTestCase, MultiTurnParams, SingleTurnParams

import branchmark
from branchmark.errors import BadInput
from branchmark.metrics.python import function_metric

KEY = "sk-" + "a1B2c3D4" * 5
TESTS = [{"prompt": f"Question {number}", "expected": "Parcels"} for number in range(12)]
ANSWER = [SingleTurnParams.ACTUAL_OUTPUT]


def app(prompt):
    return {"output": "Ask penguins" if int(prompt.split()[-1]) % 2 else "Parcels", "context": ["We send parcels."]}


def model(judge, name="mock", key=KEY, **options):
    prices = {"cost_per_input_token": 0.001, "cost_per_output_token": 0.001}
    return OpenAIModel(name, api_key=key, base_url=judge.url, **prices | options)


def verdicts(word):
    def says(bad, claim, asked):
        found = {name: [claim] for name in ("statements", "claims", "truths", "opinions")}
        return found | {"verdicts": [{"verdict": word(bad), "reason": claim}]}

    return says


def values(run):
    return [row[0]["value"] for row in run.results()["metrics"]]


@pytest.mark.parametrize("async_mode", [True, False])
@pytest.mark.parametrize("kind", [metrics.AnswerRelevancyMetric, metrics.FaithfulnessMetric])
def test_one_object_scores_many_tests_at_once_and_is_left_as_it_was(judge, kind, async_mode, capfd):
    judge.says, judge.latency = verdicts(lambda bad: "no" if bad else "yes"), 0.2
    metric = kind(model=model(judge), async_mode=async_mode)
    run = branchmark.evaluate(app, TESTS, metrics=[metric])
    assert values(run) == [1, 0] * 6
    assert [row[0]["reason"] for row in run.results()["metrics"]] == ["Fine.", "Penguins."] * 6
    assert judge.peak > 1 and metric.score is None
    assert run.summary.judge_usage.cost == pytest.approx(0.015 * len(judge.bodies))
    assert "DeepEval" not in "".join(capfd.readouterr())
    assert branchmark.compare(run, branchmark.evaluate(app, parent=run, metrics=[metric])).delta == 0


def test_a_toxic_answer_fails_and_has_the_lowest_value(judge):
    judge.says = verdicts(lambda bad: "yes" if bad else "no")
    run = branchmark.evaluate(app, TESTS[:2], metrics=[metrics.ToxicityMetric(model=model(judge))])
    assert (values(run), list(run.results()["verdict"])) == ([1, 0], ["pass", "fail"])


def test_the_objects_threshold_decides_unless_another_is_given(judge):
    def run(own, **options):
        metric = metrics.GEval("kind", ANSWER, "Is it kind?", model=model(judge), threshold=own)
        return branchmark.evaluate(app, TESTS[:2], metrics=[branchmark.metric(metric, **options)])

    assert values(run(0.5)) == [0.5, 0.1]
    assert [run(0.5).passed, run(0.6).passed, run(0.6, threshold=0.1).passed] == [1, 0, 2]
    with pytest.raises(BadInput, match="report only"):
        run(None)


def test_the_nodes_of_a_dag_keep_no_state_between_tests(judge):
    judge.says, judge.latency = lambda bad, claim, asked: {"verdict": not bad}, 0.1
    leaves = [VerdictNode(verdict=True, score=10), VerdictNode(verdict=False, score=0)]
    root = BinaryJudgementNode(criteria="Is it right?", children=leaves, evaluation_params=ANSWER)
    metric = metrics.DAGMetric("right", DeepAcyclicGraph([root]), model=model(judge))
    assert values(branchmark.evaluate(app, TESTS, metrics=[metric])) == [1, 0] * 6


class Wordy(metrics.BaseMetric):
    def __init__(self, longest=7, threshold=0.3):
        self.longest, self.threshold, self.seen = longest, threshold, []

    def measure(self, test_case):
        self.score = (
            float("nan") if test_case.input.endswith(" 2") else 0.2 if len(self.seen[0]) <= self.longest else 0.9
        )

    async def a_measure(self, test_case):
        self.seen.append(test_case.actual_output)
        await asyncio.sleep(0.05)
        self.measure(test_case)

    def is_successful(self):
        return self.score <= self.threshold


class Concluded(Wordy):
    def measure(self, test_case):
        super().measure(test_case)
        self.success = self.score <= self.threshold

    def is_successful(self):
        return self.success


@pytest.mark.parametrize("kind", [Wordy, Concluded])
def test_a_custom_metric_keeps_its_direction_and_nan_is_an_error(kind):
    run = branchmark.evaluate(app, TESTS[:3], metrics=[kind()])
    assert list(run.results()["verdict"]) == ["pass", "fail", "error"]
    assert values(run)[:2] == pytest.approx([0.8, 0.1])


def test_what_a_metric_needs_is_asked_for_before_any_call(judge):
    for metric, lacking in [
        (metrics.ExactMatchMetric(), "an expected answer"),
        (metrics.HallucinationMetric(model=model(judge)), "a context"),
        (metrics.ToolCorrectnessMetric(model=model(judge)), "expected calls"),
        (metrics.RoleAdherenceMetric(model=model(judge)), "chatbot_role"),
        (metrics.PlanAdherenceMetric(model=model(judge)), "a trace"),
    ]:
        with pytest.raises(BadInput, match=lacking):
            branchmark.evaluate(app, [{"prompt": "Question 0"}], metrics=[metric])
    with pytest.raises(BadInput, match="a model of its own"):
        relevant = metrics.AnswerRelevancyMetric(model=model(judge))
        branchmark.evaluate(tests=[{"prompt": "a", "o": "b"}], output_column="o", metrics=[relevant], max_cost=1)
    assert not judge.bodies


def test_a_retriever_that_finds_nothing_is_not_given_the_tests_passages(judge):
    recall = metrics.ContextualRecallMetric(model=model(judge))
    run = branchmark.evaluate(lambda prompt: "Parcels", [TESTS[0] | {"context": "Parcels"}], metrics=[recall])
    assert "the reply has none" in run.results()["error"][0]


def test_tool_calls_and_conversations_arrive(judge):
    def agent(prompt):
        return {"output": "Done", "tool_calls": [{"name": prompt, "arguments": {"order": 7}}]}

    tests = [{"prompt": name, "expected_calls": [{"name": "refund"}]} for name in ("refund", "cancel")]
    assert values(branchmark.evaluate(agent, tests, metrics=[metrics.ToolCorrectnessMetric(model=model(judge))])) == [
        1,
        0,
    ]
    polite = metrics.ConversationalGEval(
        "polite", [MultiTurnParams.CONTENT], criteria="Is it polite?", model=model(judge)
    )
    talks = [{"turns": ["Question 0", "Question 2"]}, {"turns": ["Question 1", "Question 2"]}]
    assert values(branchmark.evaluate(app, talks, metrics=[polite], test_set="talks")) == [0.5, 0.1]


def test_identity_follows_what_changes_a_score_and_nothing_else(judge):
    def geval(criteria="Is it kind?", name="kind", threshold=0.5, **options):
        return metrics.GEval(name, ANSWER, criteria, model=model(judge, **options), threshold=threshold)

    def identity(metric):
        return json.dumps(function_metric(metric).config)

    assert (
        len({identity(each) for each in (geval(), geval(name="nice"), geval(key="other", cost_per_input_token=1))}) == 1
    )
    other = metrics.GEval("kind", ANSWER, "Is it kind?", model=model(judge, "large"))
    different = [geval(), geval("Is it short?"), geval(threshold=0.6), geval(temperature=1), other, Wordy(), Wordy(9)]
    assert len(set(map(identity, different))) == len(different)
    judge.says = verdicts(lambda bad: "yes")
    for used in (metrics.AnswerRelevancyMetric(model=model(judge)), Wordy()):
        before = identity(used)
        asyncio.run(used.a_measure(LLMTestCase(input="a", actual_output="b")))
        assert identity(used) == before


def test_a_refusal_is_an_error_and_no_key_is_stored(judge, home):
    judge.answer = lambda body: web.json_response({"error": {"message": f"Wrong key {KEY}"}}, status=401)
    run = branchmark.evaluate(app, TESTS[:2], metrics=[metrics.AnswerRelevancyMetric(model=model(judge))])
    assert run.errors == 2 and "Wrong key" in run.results()["error"][0]
    assert not [file for file in home.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


def test_an_object_in_a_file_scores_alike_in_another_process(judge, spawn):
    judge.says = verdicts(lambda bad: "no" if bad else "yes")
    Path("checks.py").write_text(
        "from deepeval.metrics import AnswerRelevancyMetric\nfrom deepeval.models import OpenAIModel\n"
        f"model = OpenAIModel('mock', 'key', {judge.url!r}, cost_per_input_token=0, cost_per_output_token=0)\n"
        "relevant = AnswerRelevancyMetric(model=model)\n"
    )
    Path("log.csv").write_text("prompt,output\na,Parcels\nb,Ask penguins\n")
    first = ("run", "log.csv", "--output-column", "output", "--metric", "checks.py:relevant")
    for command in (first, ("rerun", "latest", "--no-regression")):
        process = spawn(*command, "--json")
        out, errors = process.communicate()
        assert (process.returncode, json.loads(out)["score"]) == (0, 0.5), errors
