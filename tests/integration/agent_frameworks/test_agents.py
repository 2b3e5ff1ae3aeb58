"""Real agents of Pydantic AI and OpenAI Agents, on a mock model, as the manual tells users to run them."""

import json

import agents
import openai
import pydantic
import pydantic_ai
import pytest
from openinference.instrumentation.openai import OpenAIInstrumentor
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

import branchmark
from tests.support.runs import all_results

ORDERS = range(1, 7)
MISSING = 6


class Status(pydantic.BaseModel):
    status: str


@pytest.fixture(autouse=True)
def no_telemetry():
    """OpenAI Agents would otherwise send its traces to OpenAI."""
    agents.set_trace_processors([])


def next_move(body):
    """The text, or else the call, of a model that looks up the order which the prompt names and then answers."""
    turns = body.get("messages") or body["input"]
    order = int(next(turn["content"] for turn in turns if turn.get("role") == "user").split()[-1])
    offered = [tool.get("function", tool)["name"] for tool in body["tools"]]
    looked_up, status = "get_order" in json.dumps(turns), f"Order {order} is done."
    if "transfer_to_orders" in offered:
        return None, {"name": "transfer_to_orders", "arguments": "{}"}
    if not looked_up:
        return None, {"name": "get_order", "arguments": json.dumps({"order": order})}
    if "final_result" in offered:
        return None, {"name": "final_result", "arguments": json.dumps({"status": status})}
    return status, None


def completion(text, call):
    calls = {"tool_calls": [{"id": call["name"], "type": "function", "function": call}]} if call else {}
    message = {"role": "assistant", "content": text, **calls}
    choice = {"index": 0, "finish_reason": "tool_calls" if call else "stop", "message": message}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    return {"id": "r", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}


def response(text, call):
    said = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    }
    item = {"type": "function_call", "call_id": call["name"], **call} if call else said
    name = call["name"] if call else "answer"
    output = [{"type": "reasoning", "id": f"before {name}", "summary": []}, {"id": name, "status": "completed", **item}]
    usage = {
        "input_tokens": 10,
        "output_tokens": 5,
        "total_tokens": 15,
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    rest = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True, "status": "completed", "usage": usage}
    return {"id": "r", "object": "response", "created_at": 1, "model": "m", "output": output, **rest}


@pytest.fixture
def client(endpoint):
    endpoint.answer = lambda body: (completion if "messages" in body else response)(*next_move(body))
    endpoint.latency = 0.02
    return lambda: openai.AsyncOpenAI(base_url=endpoint.url, api_key="none", max_retries=0)


@pytest.fixture
def instrument():
    instrumentors = []

    def turn_on(instrumentor):
        instrumentors.append(instrumentor)
        instrumentor.instrument()

    yield turn_on
    pydantic_ai.Agent.instrument_all(False)
    for instrumentor in instrumentors:
        instrumentor.uninstrument()


def order_tool(failure):
    def get_order(order: int) -> str:
        """Looks up an order."""
        if order == MISSING:
            raise failure("No such order")
        return f"lamp {order}"

    return get_order


def check(actor, agent, *, tokens, first=()):
    """Tests run at once, so each must have the steps of its own order. Only the broken tool fails its test."""
    calls = {n: [*({"name": name} for name in first), {"name": "get_order", "arguments": {"order": n}}] for n in ORDERS}
    tests = [{"prompt": f"Find order {n}", "expected": f"Order {n}", "expected_calls": calls[n]} for n in ORDERS]
    run = branchmark.evaluate(agent, tests, metrics=["contains", "trajectory:exact", "tool_errors"])
    for order, result in zip(ORDERS, all_results(actor, run.id), strict=True):
        assert [score.passed for score in result.metrics] == [True, True, order != MISSING], result
        *_, tool, last = steps = [step for step in result.reply.steps if step.kind != "other"]
        assert [step.kind for step in steps] == ["model", "tool"] * len(calls[order]) + ["model"]
        assert f"Order {order} is done." in last.output
        assert order == MISSING or tool.output == f"lamp {order}"
        asked = len(calls[order]) + 1
        counted = (10 * asked, 5 * asked) if tokens else (None, None)
        assert (result.reply.input_tokens, result.reply.output_tokens) == counted


@pytest.mark.parametrize("model", [OpenAIChatModel, OpenAIResponsesModel])
@pytest.mark.parametrize(("output_type", "failure"), [(str, pydantic_ai.ModelRetry), (Status, pydantic_ai.ToolFailed)])
@pytest.mark.parametrize("by", ["messages", "spans"])
def test_pydantic_ai(actor, client, instrument, model, output_type, failure, by):
    pydantic_ai.Agent.instrument_all(by == "spans")

    async def answer(prompt):
        async with client() as own:
            served = model("m", provider=OpenAIProvider(openai_client=own))
            agent = pydantic_ai.Agent(
                served, system_prompt="Help.", tools=[order_tool(failure)], output_type=output_type
            )
            result = await agent.run(prompt)
        return result.output if by == "spans" else result.all_messages()

    check(actor, answer, tokens=True)


@pytest.mark.parametrize("model", [agents.OpenAIChatCompletionsModel, agents.OpenAIResponsesModel])
@pytest.mark.parametrize("hands_off", [False, True])
@pytest.mark.parametrize("by", ["messages", "spans", "the client's spans too"])
def test_openai_agents(actor, client, instrument, model, hands_off, by):
    if by != "messages":
        instrument(OpenAIAgentsInstrumentor())
    if by == "the client's spans too":
        instrument(OpenAIInstrumentor())

    async def answer(prompt):
        async with client() as own:
            tool = agents.function_tool(order_tool(LookupError))
            orders = agents.Agent(name="orders", instructions="Help.", model=model("m", own), tools=[tool])
            triage = agents.Agent(name="triage", model=model("m", own), handoffs=[orders])
            result = await agents.Runner.run(triage if hands_off else orders, prompt)
        return result.to_input_list() if by == "messages" else result.final_output

    check(actor, answer, tokens=by != "messages", first=["transfer_to_orders"] * hands_off)
