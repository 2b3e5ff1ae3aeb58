"""Preflight reads one test of each shape, and comes to what reading them all would."""

import random

import pytest

from branchmark.actions.testsets import delete_tests, import_tests, save_test
from branchmark.errors import BadInput
from branchmark.execution import preflight
from branchmark.metrics.base import Metric
from branchmark.metrics.promptfoo import check_from_assertion
from branchmark.model.spec import RunSpec
from branchmark.model.test import Simulation, Test
from branchmark.testsets.versions import tests_at as read_tests
from tests.support.runs import echo_tests

ENDPOINT = {"endpoint": {"url": "http://127.0.0.1:1/v1"}, "model": "m"}


def any_test(dice, number, multi_turn):
    def rarely(value, usual=()):
        return value if dice.random() < 0.15 else usual

    said = {"prompt": rarely("", f"q{number}")}
    if multi_turn:
        brief = Simulation(goal=f"g{number}", max_turns=dice.randint(1, 2))
        said = rarely({"simulation": brief}, {"turns": (f"q{number}",) * dice.randint(1, 2)})
    return Test(
        id=f"t{number}",
        expected=dice.choice([(), (" ",), ("7",), ("seven",), ("8",)]),
        sources=rarely(("page",)),
        checks=rarely((check_from_assertion(f"contains:{number}"),)),
        behavior=dice.choice([None, "a", "b"]),
        category=rarely("c", None),
        holdout=rarely(True, False),
        vars={"n": number} | rarely({}, {"tone": "dry"}),
        **said,
    )


def selection(actor, spec):
    preflight._kept_selection.cache_clear()
    with actor.read() as session:
        try:
            return preflight.prepare(session, actor.workspace, spec, preflight.NO_CODE).selected
        except BadInput as error:
            return str(error)


@pytest.mark.parametrize("seed", range(4))
def test_shapes_select_what_reading_every_test_does(actor, monkeypatch, seed):
    dice, multi_turn = random.Random(seed), seed == 3
    tests = [any_test(dice, number, multi_turn) for number in range(150)]
    import_tests(actor, tests, name="set")
    delete_tests(actor, "set", [test.id for test in dice.sample(tests, 5)])
    added = save_test(actor, "set", Test(**{"turns": ("new",)} if multi_turn else {"prompt": "new"}, expected=("9",)))
    save_test(actor, "set", Test(turns=added.turns, prompt=added.prompt, behavior="b"), replaces=added)
    user = {"simulated_user": {"endpoint": "user"}, "helpers": {"user": {"url": "http://127.0.0.1:1/v1", "model": "u"}}}
    specs = [
        RunSpec(tests="set", metrics=metrics, filter=only, **ENDPOINT, **more)
        for metrics in (["contains"], ["numeric_match"], ["regex:x", {"kind": "retrieval"}])
        for only in ({}, {"behaviors": ["a"]}, {"categories": ["c"]})
        for more in ({}, user, *({"prompt_template": f"{{{{ {name} }}}}"} for name in ("prompt", "tone")))
    ]
    by_shape = [selection(actor, spec) for spec in specs]
    monkeypatch.setattr(Metric, "goes_by_shape", False)
    assert by_shape == [selection(actor, spec) for spec in specs]
    assert {type(found) for found in by_shape} == {str, preflight.Selected}


def test_a_preview_of_many_tests_reads_one_of_each_shape(actor, monkeypatch):
    import_tests(actor, [row | {"behavior": "ab"[n % 2]} for n, row in enumerate(echo_tests(500))], name="set")
    read = []
    monkeypatch.setattr(preflight, "tests_at", lambda *where: read.extend(where[-1]) or read_tests(*where))
    selected = selection(actor, RunSpec(tests="set", metrics=["contains"], **ENDPOINT))
    assert (read, list(selected.positions), selected.calls) == ([0, 1], list(range(500)), 500)
