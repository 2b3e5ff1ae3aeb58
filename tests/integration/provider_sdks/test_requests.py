"""Every request of a real run is checked against the provider's own request type."""

import json

import anthropic.types as claude
import openai.types.responses as responses
import pytest
from openai.types.chat import CompletionCreateParams

from branchmark.actions.testsets import import_tests
from tests.integration.provider_sdks.sdk_types import as_stream, fits, least
from tests.integration.provider_sdks.test_replies import ARGUMENTS, chat, message, response, said
from tests.support.runs import run_spec

TYPES = {
    "openai": CompletionCreateParams,
    "responses": responses.ResponseCreateParams,
    "anthropic": claude.MessageCreateParams,
}
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
TOOLS = [
    {"type": "function", "function": {"name": "get_order", "description": "Finds it.", "parameters": SCHEMA}},
    {"name": "refund", "input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}},
    {"name": "hang_up"},
]
VERDICT = '{"reason": "Fine.", "category": "yes"}'


def answering(preset):
    """A model that thinks, calls a tool if it has any, and then gives an answer or a verdict."""

    def answer(body):
        calls = "tools" in body and "lamp" not in json.dumps(body)
        text = VERDICT if "Is it polite?" in json.dumps(body) else "On its way."
        if preset == "openai":
            function = {"name": "get_order", "arguments": ARGUMENTS}
            reply = (
                chat("tool_calls", tool_calls=[{"id": "c", "type": "function", "function": function}])
                if calls
                else chat(content=text)
            )
        elif preset == "responses":
            use = least(responses.ResponseFunctionToolCall, name="get_order", arguments=ARGUMENTS)
            reply = response(least(responses.ResponseReasoningItem), use if calls else said(text=text))
        else:
            use = least(claude.ToolUseBlock, name="get_order", input={"order": 7})
            reply = message(
                least(claude.ThinkingBlock),
                least(claude.RedactedThinkingBlock),
                use if calls else least(claude.TextBlock, text=text),
            )
        if body.get("stream"):
            return as_stream(reply[2], named=preset != "openai")
        return reply[1].model_dump(mode="json", exclude_none=True)

    return answer


@pytest.mark.parametrize("preset", TYPES)
@pytest.mark.parametrize(
    "spec",
    [{"tools": TOOLS, "tool_results": {"get_order": "lamp"}}, {"stream": True, "system_prompt": "Be brief."}],
    ids=["tools", "stream"],
)
def test_the_requests_of_the_model_the_judge_and_the_simulated_user_fit(actor, endpoint, preset, spec):
    endpoint.answer, config = answering(preset), {"url": endpoint.url, "preset": preset, "model": "m"}
    helpers = {"helpers": {"judge": config}, "simulated_user": {"endpoint": "judge"}}
    metrics = [{"kind": "categorical_judge", "rubric": "Is it polite?"}]
    tests = [{"turns": ["Where is order 7?", "Thanks."]}, {"goal": "Find order 7", "max_turns": 2}]
    import_tests(actor, tests, name="t")
    run = run_spec(actor, tests="t", endpoint=config, metrics=metrics, **helpers, **spec)
    assert (run.passed, len(endpoint.bodies)) == (2, 10 if "tools" in spec else 8)
    for body in endpoint.bodies:
        if preset == "anthropic":  # only its older models take a temperature, and a judge drops one that is refused
            body.pop("temperature", None)
        assert fits(body, TYPES[preset]), body


def test_the_check_refuses_what_a_provider_would():
    good = {"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": "Hi"}]}
    bad = [
        {"seed": 1},
        {"max_tokens": "1"},
        {"messages": [{"role": "tool", "content": "Hi"}]},
        {"messages": [{"role": "user"}]},
    ]
    assert [fits(good | change, TYPES["anthropic"]) for change in [{}, *bad]] == [True] + [False] * 4
