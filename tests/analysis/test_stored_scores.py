"""Breakdowns and flips come from stored arrays, and agree with the results themselves."""

import random
from collections import Counter, defaultdict
from statistics import fmean, median_low

import pytest

import branchmark
from branchmark.actions.follow import troubled_tests
from branchmark.actions.launch import execute, launch
from branchmark.actions.testsets import import_tests
from branchmark.execution.functions import Code
from branchmark.model.spec import RunSpec
from tests.support.runs import all_results

METRICS = ["contains", {"name": "close", "kind": "similarity", "report_only": True}]


def random_run(actor, dice, numbers, **spec):
    """Its results by test id, without held-out ones."""

    async def answer(prompt):
        if dice.random() < 0.1:
            raise ValueError("no answer")
        output = dice.choice(["red green", "red green blue", "red", "blue"])
        return {"output": output, "latency": dice.random(), "cost": dice.choice([None, dice.random()])}

    rows = [
        {"id": f"t{n}", "prompt": f"q{n}", "expected": "red green", "behavior": "abc"[n % 3], "holdout": n % 7 == 0}
        for n in numbers
    ]
    import_tests(actor, rows, name="set")
    code, spec = Code(endpoint=answer), RunSpec(tests="set", metrics=METRICS, repeats=dice.randint(1, 4), **spec)
    queued = launch(actor, spec, runner="local", functions=code.describe())
    run, results = execute(actor, queued, code=code), defaultdict(list)
    for result in all_results(actor, run.id):
        results[result.test.id].append(result)
    return run, results


def some_tests(dice):
    return range(30) if dice.random() < 0.6 else dice.sample(range(36), 28)


@pytest.mark.parametrize("seed", range(6))
def test_a_breakdown_is_what_the_results_come_to(actor, seed):
    dice = random.Random(seed)
    (parent, before), (child, after) = (random_run(actor, dice, some_tests(dice)) for _ in range(2))
    shared, found = before.keys() & after.keys(), branchmark.compare(parent, child)

    def check(shift, value, ids=shared):
        sides = [[[value(result) for result in side[test] if result.reply] for side in (before, after)] for test in ids]
        means = [(fmean(old), fmean(new)) for old, new in sides if old and new]
        assert (shift.before, shift.after) == pytest.approx([fmean(side) for side in zip(*means, strict=True)])
        assert (shift.shared, shift.fixed) == (len(means), sum(new > old + 1e-9 for old, new in means))

    rates = {shift.name: shift for shift in found.metrics}
    check(found.total, lambda result: result.score)
    check(rates["close"], lambda result: result.metrics[1].passed)
    check(*found.means, lambda result: result.metrics[1].value)
    assert len(found.behaviors) == 3
    for shift in found.behaviors:
        ids = [test for test in shared if after[test][0].test.behavior == shift.name]
        check(shift, lambda result: result.score, ids)
    for side, results in (("before", before), ("after", after)):
        replies = [result.reply for test in shared for result in results[test] if result.reply]
        assert getattr(found.measures["latency"], side) == median_low(reply.latency for reply in replies)
        costs = [reply.cost for reply in replies if reply.cost is not None]
        assert getattr(found.measures["cost"], side) == pytest.approx(fmean(costs))


@pytest.mark.parametrize("seed", range(3))
def test_flips_are_what_the_results_come_to(actor, seed):
    dice, leads, flips, chances = random.Random(seed), {}, Counter(), Counter()
    for _ in range(8):
        parent = dice.choice([None, *leads])
        before = leads[parent or list(leads)[-1]] if leads else {}
        run, results = random_run(actor, dice, some_tests(dice), parent=parent)
        verdicts = {test: Counter(result.verdict for result in own if result.reply) for test, own in results.items()}
        after = leads[run.id] = {test: seen["pass"] - seen["fail"] for test, seen in verdicts.items() if seen}
        chances.update(before.keys() & after.keys())
        flips.update(test for test in before.keys() & after.keys() if before[test] * after[test] < 0)
    found = {test.test_id: (test.flips, test.chances) for test in troubled_tests(actor, "set", "flipping").tests}
    assert found == {test: (flips[test], chances[test]) for test in flips if test in results} != {}
