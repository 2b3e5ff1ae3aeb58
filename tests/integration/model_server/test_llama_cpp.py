"""A real model on llama.cpp's server. It is too small to be right, so these tests check the form of what comes back."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from branchmark.actions.testsets import import_tests
from branchmark.cli import main
from branchmark.endpoints.failures import BadRequest
from tests.integration.model_server.small_model import write_gguf
from tests.support.calling import ask, call
from tests.support.dashboard import missing, wait_for
from tests.support.postgres import free_port
from tests.support.runs import all_results, run_outputs, run_spec

pytestmark = pytest.mark.timeout(900)

CAPITALS = {"France": "Paris", "Peru": "Lima", "Japan": "Tokyo"}
CONTEXT = 1024
COPIED = "copies its instructions"


@pytest.fixture(scope="session")
def url():
    """GGUF names a model's file. Without it, the small model is downloaded once."""
    program = shutil.which("llama-server") or missing("llama.cpp")
    model = Path(os.environ.get("GGUF") or Path(sys.prefix) / "small_model.gguf")
    if not model.exists():
        write_gguf(model.with_suffix(".part"))
        model.with_suffix(".part").rename(model)
    port, template = free_port(), Path(__file__).with_name("with_tools.jinja")
    options = f"--host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size {CONTEXT} --predict 80 --temp 0"

    def is_ready():
        assert server.poll() is None, "llama-server has ended."
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

    with subprocess.Popen([program, "--model", model, "--chat-template-file", template, *options.split()]) as server:
        try:
            wait_for(is_ready, "llama-server", 120)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("preset", "limit"), [("openai", "max_tokens"), ("responses", "max_output_tokens"), ("anthropic", "max_tokens")]
)
def test_an_answer_in_each_api(url, preset, limit, stream):
    request = ask("What is the capital of France?", params={limit: 8}, stream=stream)
    first, again = (call(url, request, preset=preset, model="m") for _ in range(2))
    assert "Paris" in first.output
    assert (first.output_tokens, first.first_token is not None) == (8, stream)
    assert first.cut_off or preset == "responses"  # there llama.cpp calls every answer completed
    assert first.input_tokens == again.input_tokens > again.cached_tokens > 0


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_that_is_too_long_is_a_bad_request(url, stream):
    with pytest.raises(BadRequest, match="context"):
        call(url, ask("word " * CONTEXT, stream=stream))


def test_structured_output_gives_verdicts_where_the_model_alone_gives_none(actor, url):
    rows = [
        {"prompt": f"What is the capital of {country}?", "expected": city, "output": f"It is {said}."}
        for country, city in CAPITALS.items()
        for said in (city, "Oslo")
    ]

    def well_formed(**params):
        """A verdict whose reason copies the instructions is refused, but the schema has done its part."""
        judge = {"kind": "categorical_judge", "rubric": "Is the answer correct?", "use_expected": True}
        metrics = [judge | {"params": {"temperature": 0, **params}}]
        run = run_outputs(actor, rows, helpers={"judge": {"url": url}}, metrics=metrics, concurrency=1)
        print(f"{params or 'With a schema'}: {run.passed} passed, {run.failed} failed, {run.errors} errors")
        return sum(not result.error or COPIED in result.error for result in all_results(actor, run.id))

    assert well_formed() > len(rows) / 2 > well_formed(response_format={"type": "text"})


def test_a_simulated_user_talks_to_a_streaming_model(actor, url):
    import_tests(actor, [{"goal": "Learn the capital of France", "min_turns": 2, "max_turns": 2}], name="t")
    user = {"helpers": {"user": {"url": url}}, "simulated_user": {"endpoint": "user"}}
    run = run_spec(
        actor, tests="t", endpoint={"url": url}, stream=True, params={"max_tokens": 12}, metrics=["no_leaks"], **user
    )
    (result,) = all_results(actor, run.id)
    assert (run.status, [message.role for message in result.reply.transcript]) == (
        "succeeded",
        ["user", "assistant"] * 2,
    )
    assert all(message.content for message in result.reply.transcript)
    assert result.judge_output_tokens > 0 and 0 < result.reply.output_tokens <= 2 * 12


def test_compare_asks_the_judge_in_both_orders(cli, url):
    rows = [f"What is the capital of {country}?,It is Oslo.,It is {city}." for country, city in CAPITALS.items()]
    Path("pairs.csv").write_text("\n".join(["prompt,old,new", *rows, "Say hi.,Hi,Hi"]))
    cli("run", "pairs.csv", "--output-column", "old", "--metric", "answered", "--name", "old")
    cli("run", "--parent", "old", "--output-column", "new", "--name", "new")
    cli("endpoints", "save", "critic", "--url", url)
    done = CliRunner().invoke(main, ["compare", "old", "new", "--judge", "critic", "--concurrency", "1", "--json"])
    found = json.loads(done.stdout)["preference"]
    assert (found["calls"], found["identical"]) == (6, 1)
    assert sum(found[name] for name in ("wins", "losses", "ties", "errors")) == 4
    assert done.exit_code == bool(found["errors"])
    assert not found["errors"] or COPIED in found["reason"] or "cut off" in found["reason"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_is_called_and_its_result_reaches_the_model(actor, url, stream):
    order = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
    calls = [{"name": "get_order", "arguments": {"order": 7}}]
    import_tests(actor, [{"prompt": "Where is order 7?", "expected": "shipped", "expected_calls": calls}], name="t")
    tools = {"tools": [{"name": "get_order", "parameters": order}], "tool_results": {"get_order": "shipped"}}
    run = run_spec(
        actor, tests="t", endpoint={"url": url}, stream=stream, metrics=["contains", "trajectory:exact"], **tools
    )
    (result,) = all_results(actor, run.id)
    assert (result.verdict, [step.kind for step in result.reply.steps]) == ("pass", ["model", "tool", "model"]), (
        result.reply.steps
    )
