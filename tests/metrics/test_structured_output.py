import asyncio

import pytest

from branchmark.endpoints import judge_model
from branchmark.endpoints.client import connect
from branchmark.metrics import judging, pairwise
from branchmark.metrics.definitions import define
from branchmark.model.chat import Reply
from branchmark.model.endpoint import EndpointConfig, EndpointRef
from branchmark.model.result import Result
from branchmark.model.test import Test
from tests.metrics.scoring import scorer_of
from tests.support.calling import finished, status

VERDICT = '{"reason": "Fine.", "score": 5, "category": "yes"}'
REPLIES = {
    "openai": VERDICT,
    "azure": VERDICT,
    "responses": {"output": [{"type": "message", "content": [{"type": "output_text", "text": VERDICT}]}]},
    "anthropic": {"content": [{"type": "text", "text": VERDICT}]},
}


def schema(**verdict):
    fields = {"reason": {"type": "string"}, **verdict}
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


SCORE = schema(score={"type": "number"})
STRICT = {"name": "answer", "strict": True, "schema": SCORE}


def verdicts(endpoint, outputs=("an answer",), preset="openai", kind="numeric_judge", **fields):
    """Of outputs that are all judged at once."""
    ref = EndpointRef(name="judge", config=EndpointConfig(url=endpoint.url, model="m", preset=preset, retries=0))
    results = [Result(0, 0, Test(prompt="a question"), Reply(output)) for output in outputs]

    async def score():
        client = connect(ref, None, None)
        definition = define("j", kind, rubric="Is it good?", **fields)
        scorer = scorer_of(definition, helpers={"judge": ref}, clients={"judge": client})
        await asyncio.gather(*map(scorer.score, results))
        await client.aclose()

    finished(score())
    return [result.verdict for result in results]


@pytest.mark.parametrize(
    ("preset", "field", "sent"),
    [
        ("openai", "response_format", {"type": "json_schema", "json_schema": STRICT}),
        ("azure", "response_format", {"type": "json_schema", "json_schema": STRICT}),
        ("responses", "text", {"format": {"type": "json_schema", **STRICT}}),
        ("anthropic", "output_config", {"format": {"type": "json_schema", "schema": SCORE}}),
    ],
)
def test_each_api_is_asked_for_the_verdicts_schema_in_its_own_way(endpoint, preset, field, sent):
    endpoint.answer = lambda _: REPLIES[preset]
    assert verdicts(endpoint, preset=preset) == ["pass"]
    assert [body[field] for body in endpoint.bodies] == [sent]


def test_a_categorical_judge_is_held_to_its_categories_after_its_reason(endpoint):
    endpoint.answer = lambda _: VERDICT
    verdicts(endpoint, kind="categorical_judge")
    sent = endpoint.bodies[0]["response_format"]["json_schema"]["schema"]
    assert sent == schema(category={"type": "string", "enum": ["yes", "no"]})
    assert list(sent["properties"]) == ["reason", "category"]


@pytest.mark.parametrize(
    ("preset", "field", "given", "added"),
    [
        ("openai", "response_format", {"type": "json_object"}, {}),
        ("responses", "text", {"format": {"type": "text"}}, {}),
        ("responses", "text", {"verbosity": "low"}, {"format": {"type": "json_schema", **STRICT}}),
        ("anthropic", "output_config", {"format": None}, {}),
        ("anthropic", "output_config", {"effort": "low"}, {"format": {"type": "json_schema", "schema": SCORE}}),
    ],
)
def test_a_users_own_format_wins_and_other_parameters_stay(endpoint, preset, field, given, added):
    endpoint.answer = lambda _: REPLIES[preset]
    assert verdicts(endpoint, preset=preset, params={field: given}) == ["pass"]
    assert endpoint.bodies[0][field] == given | added


@pytest.mark.parametrize(
    "refusal",
    [
        (400, "This response_format type is unavailable now"),
        (422, "invalid input"),
        (405, "json_schema is not supported for this model"),
        (500, "1 validation error: body.response_format.type"),
        (500, "Internal error"),
        None,  # an empty answer
    ],
)
def test_an_endpoint_that_refuses_the_schema_costs_one_call_a_run(endpoint, refusal):
    def answer(body):
        if "response_format" not in body:
            return VERDICT
        return status(refusal[0], {"error": {"message": refusal[1]}}) if refusal else ""

    endpoint.answer = answer
    assert verdicts(endpoint, ["an answer"] * 30) == ["pass"] * 30
    assert len(endpoint.bodies) == 31 and endpoint.bodies[-1]["temperature"] == 0


@pytest.mark.parametrize("order", [("temperature", "response_format"), ("response_format", "temperature")])
def test_a_model_that_refuses_the_temperature_too_costs_two(endpoint, order):
    def answer(body):
        refused = [name for name in order if name in body]
        return status(400, {"error": {"message": f"{refused[0]} is not supported"}}) if refused else VERDICT

    endpoint.answer = answer
    assert verdicts(endpoint, ["an answer"] * 10) == ["pass"] * 10
    assert len(endpoint.bodies) == 12


def test_a_test_that_is_too_long_does_not_end_structured_output(endpoint):
    endpoint.answer = lambda body: status(400) if "too long" in body["messages"][0]["content"] else VERDICT
    assert verdicts(endpoint, ["too long", "short", "short"]) == ["error", "pass", "pass"]
    assert ["response_format" in body for body in endpoint.bodies] == [True, False, True, True]


def test_a_slow_first_verdict_does_not_hold_up_the_others(endpoint, monkeypatch):
    monkeypatch.setattr(judge_model, "HEAD_START", 0.01)

    async def answer(_):
        while len(endpoint.bodies) < 3:
            await asyncio.sleep(0.01)
        return VERDICT

    endpoint.answer = answer
    assert verdicts(endpoint, ["an answer"] * 3) == ["pass"] * 3


@pytest.mark.parametrize("frame", [judging.FRAME, pairwise.FRAME])
def test_a_verdict_whose_reason_copies_the_instructions_is_an_error(endpoint, frame):
    form = frame.splitlines()[-1].format(wanted='"score": 5')
    sentence = next(line for line in frame.splitlines() if "{mark}" in line)
    for reply in (form, VERDICT.replace("Fine.", sentence)):
        endpoint.answer = lambda _, reply=reply: reply
        assert verdicts(endpoint) == ["error"]
