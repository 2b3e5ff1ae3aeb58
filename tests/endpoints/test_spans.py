"""A Python agent's OpenTelemetry spans become its steps."""

import asyncio
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import context
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio

import branchmark
from tests.support.runs import all_results

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 10}


@pytest.fixture
def provider():
    return TracerProvider(ParentBasedTraceIdRatio(0.5), shutdown_on_exit=False)


@pytest.fixture
def span(provider):
    return lambda attributes, **more: provider.get_tracer("app").start_as_current_span(
        "span", attributes=attributes, **more
    )


def tool(name, **arguments):
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": json.dumps(arguments),
    }


def results(actor, agent, count=1):
    tests = [{"prompt": str(n), "expected": str(n)} for n in range(count)]
    return list(all_results(actor, branchmark.evaluate(agent, tests, metrics=["contains"]).id))


@pytest.mark.parametrize("is_async", [True, False])
def test_concurrent_tests_get_only_their_own_spans_and_the_exporter_keeps_its(actor, provider, span, is_async):
    exported, dice = InMemorySpanExporter(), random.Random(0)
    provider.add_span_processor(SimpleSpanProcessor(exported))

    def in_shared_thread(prompt, parent):
        with span(tool("second", test=prompt), context=parent):
            time.sleep(dice.random() / 500)

    def plain(prompt):
        with span(tool("first", test=prompt)):
            time.sleep(dice.random() / 100)
        shared.submit(in_shared_thread, prompt, context.get_current()).result()
        return prompt

    async def awaited(prompt):
        with span(tool("first", test=prompt)):
            await asyncio.sleep(dice.random() / 100)
        await asyncio.wrap_future(shared.submit(in_shared_thread, prompt, context.get_current()))
        return prompt

    with ThreadPoolExecutor(2) as shared, span({}):
        found = results(actor, awaited if is_async else plain, 50)
    for result in found:
        own = {"test": result.test.prompt}
        assert [(step.name, step.input) for step in result.reply.steps] == [("first", own), ("second", own)]
    assert sum(bool(each.attributes) for each in exported.get_finished_spans()) == 100


def test_a_call_is_a_step_even_if_only_the_model_is_traced_and_is_counted_once(actor, span):
    asked = [
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "a", "name": "refund", "arguments": {"n": 7}}]}
    ]
    answered = [{"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "response": "done"}]}]

    def agent(prompt):
        with span({"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 20}):
            with (
                span(CHAT | {"gen_ai.output.messages": json.dumps(asked)}),
                span({}),
                span({"openinference.span.kind": "LLM"}),
            ):
                pass
            with span(CHAT | {"gen_ai.input.messages": json.dumps(asked + answered)}):
                return prompt

    reply = results(actor, agent)[0].reply
    assert [(step.name, step.input, step.output) for step in reply.steps] == [
        ("m", None, ""),
        ("refund", {"n": 7}, "done"),
        ("m", None, None),
    ]
    assert (reply.input_tokens, reply.unmatched) == (20, [])


def test_openinference(actor, span):
    call = "llm.output_messages.0.message.tool_calls.0.tool_call."
    spans = [
        {
            "openinference.span.kind": "RETRIEVER",
            "input.value": "q",
            "retrieval.documents.0.document.content": "Policy",
        },
        {
            "openinference.span.kind": "LLM",
            "llm.model_name": "m",
            call + "id": "a",
            call + "function.name": "get",
            call + "function.arguments": '{"n": 7}',
        },
        {"openinference.span.kind": "TOOL", "tool.name": "get", "output.value": "lamp"},
        {"openinference.span.kind": "CHAIN"},
    ]

    def agent(prompt):
        for attributes in spans:
            with span(attributes):
                pass
        return prompt

    reply = results(actor, agent)[0].reply
    assert [(step.kind, step.input, step.output) for step in reply.steps] == [
        ("retrieval", "q", ["Policy"]),
        ("model", None, ""),
        ("tool", {"n": 7}, "lamp"),
    ]
    assert reply.context == ["Policy"]


def test_an_agent_that_raises_keeps_its_steps_without_the_key_in_its_error(actor, span):
    def agent(prompt):
        with span(CHAT):
            pass
        with span(tool("refund")):
            raise PermissionError("bad key sk-" + "aB3" * 12)

    [result] = results(actor, agent)
    assert (result.verdict, result.fragment.input_tokens) == ("error", 10) and "aB3" not in repr(result)
    assert [step.error for step in result.fragment.steps] == [None, "PermissionError: bad key [secret]"]


def test_a_typed_answer_of_pydantic_ai_is_no_tool_call(actor, span):
    part = {"type": "tool_call", "id": "c", "name": "final_result", "arguments": {"order": 0}}

    def agent(prompt):
        with span(CHAT | {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [part]}])}):
            return {"order": 0}

    assert [(step.kind, step.output) for step in results(actor, agent)[0].reply.steps] == [("model", '{"order": 0}')]


def test_a_handoff_is_no_second_tool_call(actor, provider):
    def agent(prompt):
        provider.get_tracer("app").start_span("handoff to orders", attributes={"openinference.span.kind": "TOOL"}).end()
        return prompt

    (step,) = results(actor, agent)[0].reply.steps
    assert (step.kind, step.name) == ("other", "handoff to orders")
