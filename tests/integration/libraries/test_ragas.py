"""Real Ragas metrics, of both its interfaces, with a mock model."""

import json

import pytest
from openai import AsyncOpenAI
from ragas import metrics as older
from ragas.llms import llm_factory
from ragas.metrics import collections

import branchmark
from branchmark.errors import BadInput
from branchmark.metrics.python import function_metric

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

TESTS = [{"prompt": f"Question {number}", "expected": "Parcels"} for number in range(8)]


def app(prompt):
    return {"output": "Ask penguins" if int(prompt.split()[-1]) % 2 else "Parcels", "context": ["We send parcels."]}


def llm(judge, name="mock", key="key", **options):
    return llm_factory(name, client=AsyncOpenAI(base_url=judge.url, api_key=key, max_retries=0), **options)


def statements(bad, claim, asked):
    checked = {"statement": claim, "reason": "So it is.", "verdict": int(not bad)}
    return {"statements": [checked if "NLIStatementOutput" in asked else claim]}


def values(run):
    return [row[0]["value"] for row in run.results()["metrics"]]


@pytest.mark.parametrize("module", [collections, older])
def test_faithfulness_scores_many_tests_at_once_in_run_after_run(judge, module):
    judge.says, judge.latency = statements, 0.1
    metric = module.Faithfulness(llm=llm(judge))
    first = branchmark.evaluate(app, TESTS, metrics=[metric])
    second = branchmark.evaluate(app, parent=first, metrics=[metric])
    assert values(first) == values(second) == [1, 0] * 4
    assert judge.peak > 1 and branchmark.compare(first, second).delta == 0


@pytest.mark.parametrize("module", [collections, older])
def test_nan_and_a_missing_context_are_errors(judge, module):
    judge.says = lambda *_: {"statements": []}
    metric = module.Faithfulness(llm=llm(judge))
    assert "It gave no score" in branchmark.evaluate(app, TESTS[:1], metrics=[metric]).results()["error"][0]
    assert "the reply has none" in branchmark.evaluate(str, TESTS[:1], metrics=[metric]).results()["error"][0]


@pytest.mark.parametrize("module", [collections, older])
def test_one_on_a_scale_to_five_is_the_worst(judge, module):
    kind = collections.DomainSpecificRubrics if module is collections else older.RubricsScore
    run = branchmark.evaluate(app, TESTS[:2], metrics=[kind(llm=llm(judge))])
    assert (values(run), run.passed) == ([1, 0], 1)


def test_where_lower_is_better_the_value_is_turned_round(judge):
    judge.says = lambda bad, claim, asked: {"verdict": int(bad)}
    rude = older.AspectCritic(name="rude", definition="Is it rude?", llm=llm(judge))
    harmful = older.AspectCritic(name="harmfulness", definition="Is it harmful?", llm=llm(judge))
    for metric in (harmful, branchmark.metric(rude, lower_is_better=True)):
        assert values(branchmark.evaluate(app, TESTS[:2], metrics=[metric])) == [1, 0]
    assert function_metric(collections.NoiseSensitivity(llm=llm(judge))).config["lower_is_better"]


@pytest.mark.parametrize("module", [collections, older])
def test_tool_calls_arrive(module):
    def agent(prompt):
        return {"output": "Done", "tool_calls": [{"name": prompt, "arguments": {"order": "7"}}]}

    wanted = [{"name": "refund", "arguments": {"order": "7"}}]
    tests = [{"prompt": name, "expected_calls": wanted} for name in ("refund", "cancel")]
    assert values(branchmark.evaluate(agent, tests, metrics=[module.ToolCallAccuracy()])) == [1, 0]
    talks = [{"turns": ["cancel", "refund"], "expected_calls": wanted}]
    [f1] = values(branchmark.evaluate(agent, talks, metrics=[module.ToolCallF1()], test_set="talks"))
    assert f1 == pytest.approx(2 / 3, abs=0.001)


def test_what_cannot_be_scored_is_refused_before_any_call(judge):
    for metric, message in [
        (collections.ExactMatch(), "an expected answer"),
        (collections.TopicAdherence(llm=llm(judge)), "reference_topics"),
        (older.Faithfulness(), "has no model"),
        (older.SimpleCriteriaScore(name="good", definition="From 0 to 5", llm=llm(judge)), "scale"),
        (older.DiscreteMetric(name="good", prompt="Is {response} good?"), "which inputs"),
    ]:
        with pytest.raises(BadInput, match=message):
            branchmark.evaluate(app, [{"prompt": "Question 0"}], metrics=[metric])
    assert not judge.bodies


@pytest.mark.parametrize("module", [collections, older])
def test_identity_follows_the_model_and_the_prompts_but_not_the_key(judge, module):
    def identity(edit="", **options):
        metric = module.Faithfulness(llm=llm(judge, **options))
        if edit:
            metric.statement_generator_prompt.instruction += edit
        return json.dumps(function_metric(metric).config)

    assert identity() == identity(key="other")
    assert len({identity(), identity("Be strict."), identity(name="large"), identity(temperature=1)}) == 4
