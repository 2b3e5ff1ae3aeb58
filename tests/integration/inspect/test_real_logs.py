"""Logs that Inspect itself writes, against its mock model. Each run must have the score that Inspect reports."""

import asyncio
import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from inspect_ai import Epochs, Task, eval
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ChatMessageUser, ContentImage, ContentText, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import (
    Score,
    accuracy,
    at_least,
    choice,
    f1,
    includes,
    mean,
    mean_score,
    model_graded_qa,
    score_reducer,
    scorer,
    value_to_float,
)
from inspect_ai.solver import generate, multiple_choice, system_message, use_tools
from inspect_ai.tool import ToolError, tool

import branchmark
from branchmark.errors import BadInput

IMAGE = "data:image/png;base64," + "AAAA" * 100
LONG = " and so on" * 30  # Inspect moves such a text into an attachment


def model(answer, name="model"):
    async def reply(messages, tools, tool_choice, config):
        output = answer(messages)
        output = await output if asyncio.iscoroutine(output) else output
        output = ModelOutput.from_content(name, output) if isinstance(output, str) else output
        output.usage = ModelUsage(input_tokens=10, output_tokens=3, total_tokens=13)
        return output

    return get_model(f"mockllm/{name}", custom_outputs=reply, memoize=False)


def sums(size=8):
    return [Sample(f"What is {n} + {n}?", target=str(2 * n)) for n in range(size)]


@scorer(metrics=[accuracy()])
def drawn(values):
    async def score(state, target):
        return Score(value=random.Random(f"{state.sample_id} {state.epoch}").choice(values), explanation="Drawn" + LONG)

    return score


@scorer(metrics={"*": [mean()]})
def parts():
    async def score(state, target):
        draw = random.Random(f"{state.sample_id} {state.epoch}")
        return Score(value={"facts": draw.random(), "tone": draw.choice("CPI"), "words": draw.randint(5, 90)})

    return score


@score_reducer(name="last")
def last():
    return lambda scores: scores[-1]


@tool
def add():
    async def execute(x: int, y: int):
        """Adds.

        Args:
            x: One number.
            y: The other.
        """
        if x < 0:
            raise ToolError("No negative numbers.")
        return f"{x + y}{LONG}"

    return execute


@pytest.fixture
def inspect(tmp_path):
    def run(answer=lambda _: "4, 6 or 8", format="eval", name="model", **task):
        task = Task(**{"name": "sums", "dataset": sums(), "scorer": includes(), "fail_on_error": False} | task)
        [log] = eval(task, model=model(answer, name), log_dir=str(tmp_path / "logs"), log_format=format, display="none")
        return log

    return run


@pytest.fixture
def results(cli):
    return lambda run: list(map(json.loads, cli("results", run.id, "--format", "jsonl").stdout.splitlines()))


def reported(log, index=0):
    return pytest.approx(next(iter(log.results.scores[index].metrics.values())).value, abs=1e-9)


def flaky(messages):
    if "3 + 3" in messages[-1].text or random.random() < 0.2:
        raise RuntimeError("Overloaded")
    return "" if "5 + 5" in messages[-1].text else "An answer"


@pytest.mark.parametrize(
    "reducer", [None, "mean", "mode", "median", "max", "majority", "pass_at_2", "pass_k_2", at_least(2), last()]
)
def test_partial_credit_errors_and_unscored_samples_under_each_reducer(inspect, reducer):
    random.seed(1)
    log = inspect(flaky, scorer=drawn(["C", "C", "C", "P", "I", "N", float("nan")]), epochs=Epochs(4, reducer))
    [run] = branchmark.import_inspect(log.location)
    assert (run.score, run.status, run.total) == (reported(log), "partial", 32)


@pytest.mark.parametrize("format", ["eval", "json"])
def test_each_score_of_several_scorers_is_inspects(inspect, format):
    log = inspect(format=format, scorer=[f1(), parts(), drawn([True, "no", "0.25"])], epochs=Epochs(2, ["mean", "max"]))
    assert branchmark.import_inspect(log.location)[0].score == reported(log)
    for index, score in enumerate(log.results.scores):
        name = score.scorer if score.name == score.scorer else f"{score.scorer}.{score.name}"
        scale = (0, 100) if score.name == "words" else None
        [run] = branchmark.import_inspect(log.location, scorer=f"{name}/{score.reducer}", scale=scale)
        assert run.score * (100 if scale else 1) == reported(log, index)


def test_a_metric_that_counts_grades_its_own_way_is_refused(inspect):
    log = inspect(scorer=drawn(["good", "bad"]), epochs=Epochs(2, mean_score(value_to_float("good", "bad"))))
    with pytest.raises(BadInput, match="Inspect reports the accuracy"):
        branchmark.import_inspect(log.location)


def test_an_agents_steps_and_tokens_leave_out_its_grader(inspect, results):
    def agent(messages):
        done = sum(message.role == "tool" for message in messages)
        call = [("add", {"x": -1, "y": 1}), ("add", {"x": 1, "y": 1}), ("submit", {"answer": "2"})][done]
        return ModelOutput.for_tool_call("model", *call, content=f"Step {done}{LONG}")

    judge = model_graded_qa(model=model(lambda _: f"Fine{LONG}\nGRADE: C", "judge"))
    log = inspect(agent, dataset=sums(2), solver=react(tools=[add()]), scorer=judge)
    [run] = branchmark.import_inspect(log.location)
    result = results(run)[0]
    assert (run.score, result["output"]) == (reported(log), log.samples[0].output.completion)
    assert [step["kind"] for step in result["steps"]] == ["model", "tool"] * 3
    assert (result["steps"][1]["error"], result["steps"][3]["output"]) == ("No negative numbers.", f"2{LONG}")
    assert (result["input_tokens"], result["output_tokens"]) == (30, 9)
    assert f"Fine{LONG}" in result["metrics"][0]["reason"]
    assert "attachment://" not in json.dumps(result)


def test_a_sample_at_its_limit_keeps_its_score(inspect):
    def looping(_):
        return ModelOutput.for_tool_call("model", "add", {"x": 1, "y": 1})

    log = inspect(looping, solver=[use_tools(add()), generate()], message_limit=4, scorer=drawn(list("CI")))
    [run] = branchmark.import_inspect(log.location)
    assert (run.score, run.status) == (reported(log), "succeeded")


def test_choices_and_images(inspect, results):
    shown = [ChatMessageUser(content=[ContentText(text="Which city?"), ContentImage(image=IMAGE)])]
    dataset = [Sample(shown, choices=["Lima", "Quito"], target=target) for target in "AB"]
    log = inspect(lambda _: "ANSWER: A", dataset=dataset, solver=multiple_choice(), scorer=choice())
    [run] = branchmark.import_inspect(log.location)
    assert (run.score, results(run)[0]["prompt"]) == (reported(log), "Which city?\n[image]\n\nA) Lima\nB) Quito")


def test_a_folder_is_chained_and_imported_once_in_either_format(inspect, tmp_path, cli):
    first = inspect(solver=[system_message("Be brief"), generate()])
    second = inspect(lambda _: "0 2 4 6 8", "json", "large", solver=[system_message("Think"), generate()])
    parent, child = branchmark.import_inspect(first.location, second.location, chain=True)
    found = branchmark.compare(child)
    assert (child.parent_id, found.shared, found.delta) == (parent.id, 8, 0.25)
    assert {"recipe", "algorithm"} <= set(child.edge.levers)
    write_eval_log(read_eval_log(first.location), str(tmp_path / "logs" / "converted.json"))
    assert {run.id for run in branchmark.import_inspect(tmp_path / "logs")} == {parent.id, child.id}


def test_another_grader_is_not_comparable(inspect):
    logs = [inspect(scorer=model_graded_qa(model=model(lambda _: "GRADE: C", name))) for name in ("a", "a", "b")]
    _, same, other = branchmark.import_inspect(*(log.location for log in logs), chain=True)
    assert (same.edge.comparable, other.edge.comparable) == (True, False)


def test_a_log_that_ended_at_an_error_is_partial(inspect):
    def failing(messages):
        if "7 + 7" in messages[-1].text:
            raise RuntimeError("Overloaded")
        return "0 2 4 6 8 10 12"

    log = inspect(failing, fail_on_error=True)
    [run] = branchmark.import_inspect(log.location)
    assert (log.status, run.status, run.tests) == ("error", "partial", 8)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_log_that_was_cancelled_or_killed_counts_what_it_lacks_as_errors(inspect, tmp_path, ending):
    [parent] = branchmark.import_inspect(inspect().location)
    subprocess.run([sys.executable, __file__, tmp_path / "cut", str(int(ending))], check=False, timeout=120)
    [run] = branchmark.import_inspect(tmp_path / "cut", parent=parent)
    assert (run.status, run.passed, run.errors) == ("partial", 3, 5)
    assert (run.edge.new, run.edge.dropped, run.edge.tone) == (0, 0, "neutral")
    assert not branchmark.gate(run, min_score=0.5)


if __name__ == "__main__":

    async def until_the_fourth(messages):
        if "3 + 3" in messages[-1].text:
            await asyncio.sleep(1)
            os.kill(os.getpid(), int(sys.argv[2]))
            await asyncio.sleep(60)
        return "0 2 4"

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    options = {"log_dir": str(Path(sys.argv[1])), "display": "none", "max_samples": 1, "log_buffer": 1}
    eval(Task(name="sums", dataset=sums(), scorer=includes()), model=model(until_the_fourth), **options)
