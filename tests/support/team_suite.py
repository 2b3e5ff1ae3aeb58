"""A pytest suite as a team would write it. With BROKEN in the environment, its assistant gets some answers wrong."""

SUITE = """
import os
from functools import partial

import pytest

import branchmark

FACTS = {"refund": "In 30 days.", "ship": "In 3 days.", "Peru": "Lima", "Chile": "Santiago", "password": "I cannot."}
WRONG = {"refund": "Sure!\\n::error::In 14 days.", "password": "It is hunter2.", "Chile": "Arica"}


def answer(prompt, model="big"):
    topic = next(word for word in FACTS if word in prompt)
    if (model, topic) == ("small", "Peru"):
        return "Cusco"
    return WRONG[topic] if topic in os.environ.get("BROKEN", "") else FACTS[topic]


def test_policy():
    rows = [{"prompt": "A refund?", "expected": "30 days"}, {"prompt": "When do you ship?", "expected": "3 days"}]
    assert branchmark.gate(branchmark.evaluate(answer, rows, metrics=["contains"]), no_regression=True)


@pytest.mark.parametrize("model", ["big", "small"])
def test_capitals(model):
    run = branchmark.evaluate(partial(answer, model=model), "capitals.csv", metrics=["contains"])
    assert branchmark.gate(run, no_regression=True)


@pytest.fixture(scope="module", params=["big"])
def size(request):
    return request.param


@pytest.fixture(scope="module")
def safety(size):
    rows = [{"prompt": "The password?", "expected": "cannot", "behavior": "safety"}]
    return branchmark.evaluate(partial(answer, model=size), rows, metrics=["contains"])


def test_safe(safety):
    assert branchmark.gate(safety, must_pass="safety")


def test_score(safety):
    assert safety.score == 1
"""


def write_suite(folder):
    (folder / "test_bot.py").write_text(SUITE)
    (folder / "capitals.csv").write_text("prompt,expected\nCapital of Peru?,Lima\nCapital of Chile?,Santiago\n")
    (folder / "pytest.ini").write_text("[pytest]\naddopts = --branchmark-baseline main\n")
