"""Scoring what was logged elsewhere, and tests that hold tool calls."""

import json
from pathlib import Path

import pandas as pd
import pytest

import branchmark
from tests.support.endpoint import completion

ASK = {"role": "user", "content": "Refund order 7"}


def call(name, id="c1", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": id, "type": "function", "function": function}]}


def openai_log(*tools):
    exchanges = [(call(tool, tool, order=7), {"role": "tool", "tool_call_id": tool, "content": "ok"}) for tool in tools]
    return [ASK, *(one for pair in exchanges for one in pair), {"role": "assistant", "content": "Refunded."}]


def anthropic_log(*tools):
    messages = [ASK]
    for tool in tools:
        use = {"type": "tool_use", "id": tool, "name": tool, "input": {"order": 7}}
        result = {"type": "tool_result", "tool_use_id": tool, "content": [{"type": "text", "text": "ok"}]}
        messages += {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}
    answer = {"role": "assistant", "content": [{"type": "text", "text": "Refunded."}]}
    return {"system": "Be brief.", "messages": [*messages, answer]}


def write(rows, name="logs.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def trials(log=openai_log):
    """Test a is careful twice, and test b once. The rows come trial by trial, the second first."""
    ways = {("a", 2): "check refund", ("b", 2): "refund check", ("a", 1): "check refund", ("b", 1): "check refund"}
    common = {"expected_calls": ["check", "refund"]}
    return [
        {"id": id, "repeat": repeat, **common, "reward": int(way[0] == "c"), "log": log(*way.split())}
        for (id, repeat), way in ways.items()
    ]


def run(cli, *args, status=0):
    return json.loads(cli("run", *args, "--json", status=status).stdout)


def results(cli):
    return [json.loads(line) for line in cli("results", "latest", "--format", "jsonl").stdout.splitlines()]


def refusal(cli, *args):
    message = cli("run", *args, status=2).stderr
    assert json.loads(cli("runs", "--json").stdout) == []
    return message


@pytest.mark.parametrize("metric", ["trajectory", "recorded:reward"])
@pytest.mark.parametrize("form", ["openai", "anthropic", "csv"])
def test_transcripts_with_repeats(cli, form, metric):
    file = write(trials(anthropic_log if form == "anthropic" else openai_log))
    if form == "csv":
        pd.DataFrame(trials()).to_csv(file := "logs.csv", index=False)
    done = run(cli, file, "--transcript-column", "log", "--metric", metric)
    assert (done["tests"], done["total"], done["score"]) == (2, 4, 0.75)
    found = results(cli)
    assert [(row["test_id"], row["repeat"]) for row in found if row["verdict"] == "fail"] == [("b", 1)]
    assert {(row["prompt"], row["output"]) for row in found} == {("Refund order 7", "Refunded.")}
    tools = [(step["name"], step["input"], step["output"]) for step in found[0]["steps"] if step["kind"] == "tool"]
    assert tools == [("check", {"order": 7}, "ok"), ("refund", {"order": 7}, "ok")]


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_repeats_calls_and_histories_survive_an_export(cli, format):
    midway = {"id": "m", "messages": [*openai_log("check")[:-1], call("refund", order=7)]}
    rows = [row | {"messages": [ASK]} for row in trials()] + [
        midway,
        {"id": "n", "messages": [ASK], "expected_calls": []},
    ]
    cli("tests", "import", write(rows))
    exported = cli("tests", "export", "logs", "--format", "jsonl").stdout
    cli("tests", "export", "logs", "--format", format, "--output", f"again.{format}")
    cli("tests", "import", f"again.{format}")
    assert cli("tests", "export", "again", "--format", "jsonl").stdout == exported
    a, _, m, n = map(json.loads, exported.splitlines())
    assert [values["repeat"] for values in a["per_repeat"]] == [1, 2]
    assert (m["expected_calls"], n["expected_calls"]) == ([{"name": "refund", "arguments": {"order": 7}}], [])


def test_a_new_log_of_the_same_tests_is_compared_with_the_last(cli):
    run(cli, write(trials()), "--transcript-column", "log", "--metric", "trajectory")
    child = run(cli, write([row | {"log": openai_log("refund")} for row in trials()]), "--parent", "latest")
    assert (child["version"], child["edge"]["delta"], child["edge"]["shared"]) == (2, -0.75, 2)
    cli("rescore", "latest", "--metric", "forbidden_tools:check")
    assert {row["verdict"] for row in results(cli)} == {"pass"}


def test_the_tools_totals_and_the_metric_agree_on_what_is_an_error(actor):
    log = openai_log("check", "refund")
    log[2]["content"] = "Error: no such order"
    done = branchmark.evaluate(tests=[{"log": log}], transcript_column="log", metrics=["tool_errors"])
    assert (done.failed, {name: use.errors for name, use in done.summary.tools.items()}) == (
        1,
        {"check": 1, "refund": 0},
    )


def test_a_missing_repeat_and_a_blank_log_are_errors(cli):
    rows = trials()[1:]
    rows[0]["log"] = ""
    done = run(
        cli,
        write([row | {"prompt": "q"} for row in rows]),
        "--transcript-column",
        "log",
        "--metric",
        "trajectory",
        status=1,
    )
    assert (done["status"], done["passed"], done["errors"]) == ("partial", 2, 2)
    assert "only 1 of this test's 2 repeats" in results(cli)[3]["error"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"repeat": 2}, "line 4: its id 'b' and its 'repeat' are those of line 2 too"),
        ({"repeat": None}, "needs a value in 'repeat'"),
        ({"expected_calls": ["refund"]}, "differs in `expected_calls`"),
        ({"expected_calls": [{"name": "refund", "params": {"order": 7}}]}, "'params', which would not be checked"),
        ({"expected_calls": '[{"name": "refund"'}, "must be a list of calls"),
        ({"log": "Refunded."}, "Test b, repeat 1: 'log' must be a list of messages"),
        ({"log": [ASK, {"role": "tool", "tool_call_id": "x"}]}, "Message 2 is the result of a tool call 'x'"),
        ({"reward": 7}, "Test b, repeat 1: 'reward': '7' is neither a verdict"),
    ],
)
def test_a_bad_row_is_named(cli, change, message):
    rows = [row | {"prompt": "q"} for row in trials()]
    rows[-1] |= change
    assert message in refusal(cli, write(rows), "--transcript-column", "log", "--metric", "recorded:reward")


@pytest.mark.parametrize(
    "metric",
    [
        *("tool_call:a", "trajectory", "forbidden_tools:a", "repeated_calls", "tool_errors", "step_limit:9"),
        *("latency:9", "cost:9", "recall_at_k", "recorded:reward"),
    ],
)
def test_a_metric_whose_input_the_file_lacks_is_refused(cli, metric):
    file = write([{"prompt": "q", "output": "a", "sources": ["s"], "expected_calls": []}])
    message = refusal(cli, file, "--output-column", "output", "--metric", metric)
    assert any(words in message for words in ("which the file lacks", "needs steps", "no spare column 'reward'"))


def test_a_scored_file_brings_calls_context_and_latency(cli, actor):
    Path("logs.csv").write_text(
        "prompt,output,sources,expected_calls,tool_calls,Retrieved Contexts,took (ms),cost\n"
        'q,a,faq-7,check > refund,"check, refund","[""faq-7: text""]",1500,unknown\n'
        "r,a,faq-7,check,,faq-1,2500,0.5\n"
    )
    flags = ["--metric", "trajectory", "--metric", "recall_at_k", "--metric", "latency:2"]
    done = run(cli, "logs.csv", "--output-column", "output", "--logged", "latency=took (ms)", *flags)
    assert [[metric["passed"] for metric in row["metrics"]] for row in results(cli)] == [[True] * 3, [False] * 3]
    assert (done["latency"], done["cost"]) == (1.5, 0.5)
    assert "'cost' must be a number" in cli("run", "--parent", "latest", "--metric", "cost:1", status=2).stderr


@pytest.mark.parametrize(("cell", "seconds"), [("1,5", 1.5), ("1,001.5", 1001.5), ("1,500", None), ("2 ms", None)])
def test_a_logged_number_is_not_guessed(cli, cell, seconds):
    args = (
        write([{"prompt": "q", "output": "a", "latency": cell, "output_tokens": "1,000"}]),
        "--output-column",
        "output",
    )
    if seconds is None:
        assert cell in refusal(cli, *args, "--metric", "latency:2")
    else:
        assert run(cli, *args, "--metric", "latency:2")["latency"] == seconds
        assert results(cli)[0]["output_tokens"] == 1000


def test_an_endpoint_is_not_scored_by_what_it_cannot_give(cli, endpoint):
    file = write([{"prompt": "q", "reward": 1}])
    assert "outputs are new ones" in refusal(
        cli, file, "--url", endpoint.url, "--model", "m", "--metric", "recorded:reward"
    )
    app = {"url": endpoint.url, "preset": "http", "body": {"q": "{{ input }}"}}
    Path("eval.yaml").write_text(json.dumps({"endpoint": app}))
    assert "no response path" in refusal(cli, file, "-c", "eval.yaml", "--metric", "forbidden_tools:drop")


@pytest.mark.parametrize("loop", [False, True])
def test_one_step_is_tested_alone(endpoint, loop):
    def agent(body):
        message = call("refund", "c2", order=7) if len(body["messages"]) == 3 else {"content": "Refunded."}
        return completion(message.pop("content"), **{key: message[key] for key in message.keys() - {"role"}})

    endpoint.answer = agent
    tools = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]
    tests = [{"messages": anthropic_log("check")["messages"][:-1], "expected_calls": "refund"}]
    options = {"tool_results": {"refund": "done"}} if loop else {}
    done = branchmark.evaluate(endpoint.url, tests, model="m", tools=tools, metrics=["trajectory:exact"], **options)
    assert (done.passed, len(endpoint.bodies)) == (1, 1 + loop)
    sent = endpoint.bodies[0]["messages"]
    assert [message["role"] for message in sent] == ["user", "assistant", "tool"]
    assert sent[1]["tool_calls"][0]["id"] == sent[2]["tool_call_id"] == "check"


def test_a_history_with_an_unanswered_call_is_refused(cli):
    file = write([{"prompt": "And?", "history": [ASK, call("check")]}])
    assert "calls 'check', and no result of that follows" in cli("tests", "import", file, status=2).stderr


def test_a_python_metric_sees_the_steps_unless_a_variable_has_that_name(actor):
    def followed(steps, expected_calls):
        return [step.name for step in steps if step.kind == "tool"] == [call["name"] for call in expected_calls]

    done = branchmark.evaluate(tests=pd.DataFrame(trials()), transcript_column="log", metrics=[followed])
    assert (done.passed, done.failed) == (3, 1)

    def own(output, steps, expected_calls):
        return (steps, expected_calls) == ("three", 2)

    rows = [{"prompt": "q", "output": "a", "steps": "three", "expected_calls": 2}]
    assert branchmark.evaluate(tests=rows, test_set="own", output_column="output", metrics=[own]).passed == 1
