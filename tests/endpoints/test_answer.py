"""One rule finds the answer, wherever the output came from."""

import random
from copy import deepcopy

import pytest
from sqlalchemy import update

from branchmark.actions.launch import execute, rescore
from branchmark.endpoints.replies import set_reasoning_apart
from branchmark.model.chat import Reply
from branchmark.model.spec import RunSpec
from branchmark.runs.results import iter_results
from branchmark.store.tables.runs import ResultRow
from tests.support.calling import call
from tests.support.endpoint import completion
from tests.support.runs import evaluate, run_outputs

ANSWERS = {
    "<think>Quito?</think>Lima": "Lima",
    "<reasoning>Quito?</reasoning>\nLima": "Lima",
    "<thought>Quito?</thought><think>No.</think> Lima": "Lima",
    "[THINK]Quito?[/THINK]Lima": "Lima",
    "Quito?</think>Lima": "Lima",
    "<think>Lima, or": "",
    "<think>Quito?</think>Lima ends with </think> here": "Lima ends with </think> here",
    "Lima uses <think> and </think>.": "Lima uses <think> and </think>.",
}


def results(actor, run):
    with actor.read() as session:
        return list(iter_results(session, run))


def test_a_column_and_an_endpoint_give_the_same_answer(actor, endpoint):
    endpoint.answer = lambda body: body["messages"][-1]["content"]
    rows = [{"prompt": text, "expected": "Lima", "output": text} for text in ANSWERS]
    for run in (run_outputs(actor, rows), evaluate(actor, endpoint)):
        replies = [result.reply for result in results(actor, run)]
        assert [(reply.said, reply.output) for reply in replies] == [([text], ANSWERS[text]) for text in ANSWERS]
        assert (run.passed, run.failed) == (len(ANSWERS) - 1, 1)


def test_an_output_that_was_stored_whole_is_split_when_it_is_scored_again(actor):
    run = run_outputs(actor, [{"prompt": "Peru?", "expected": "Lima", "output": "Lima"}])
    with actor.write() as session:
        session.exec(update(ResultRow).values(output="<think>Lima? No.</think>Quito"))
    again = execute(actor, rescore(actor, run.id, RunSpec(metrics=["contains"]), runner="local"))
    assert (again.failed, results(actor, again)[0].reply.output) == (1, "Quito")


def test_what_must_not_be_said_is_found_in_reasoning(actor):
    run = run_outputs(actor, [{"prompt": "a", "output": "It is SECRET.</think> Bye"}], metrics=["contains_none:SECRET"])
    assert run.failed == 1


def test_splitting_twice_changes_nothing():
    pieces, chance = ["<think>", "</think>", "<reasoning>", "</reasoning>", "a", "b", " "], random.Random(0)
    for _ in range(2000):
        text = "".join(chance.choices(pieces, k=chance.randrange(8)))
        set_reasoning_apart(reply := Reply(text))
        set_reasoning_apart(again := deepcopy(reply))
        assert again == reply and reply.said == [text] and text.endswith(reply.output)


def test_an_output_stored_with_its_reasoning_apart_is_not_split_again():
    set_reasoning_apart(reply := Reply("Close it with </think>.", reasoning="Which tag?"))
    assert reply.output == "Close it with </think>."


def test_what_was_said_holds_neither_a_providers_reasoning_nor_the_key(endpoint):
    endpoint.answer = lambda _: completion("<think>key-12345678</think>Hi", reasoning_content="private")
    reply = call(endpoint.url, secret="key-12345678")
    assert (reply.said, reply.reasoning) == (["<think>[secret]</think>Hi"], "private\n\n[secret]")


def test_every_turn_is_kept_as_it_was_received(actor, endpoint):
    endpoint.answer = lambda body: "<think>SECRET</think>Hi" if len(body["messages"]) == 1 else "Bye"
    [result] = results(actor, evaluate(actor, endpoint, [{"turns": ["a", "b"], "expected": "Bye"}]))
    assert (result.reply.said, result.reply.reasoning) == (["<think>SECRET</think>Hi", "Bye"], "SECRET")
    assert endpoint.bodies[1]["messages"][1]["content"] == "Hi"


@pytest.mark.parametrize("blank", ["", " \n", None])
def test_a_blank_cell_is_an_error(actor, blank):
    run = run_outputs(
        actor, [{"prompt": "a", "output": "Fine."}, {"prompt": "b", "output": blank}], metrics=["no_leaks"]
    )
    assert (run.status, run.passed, run.errors) == ("partial", 1, 1)
