import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import branchmark
from branchmark.actions.compare import changed_tests
from branchmark.actions.results import ResultFilter, list_results
from branchmark.actions.runs import get_run
from branchmark.analysis.breakdown import MetricRow
from branchmark.errors import BadInput
from branchmark.model.scores import part_key
from branchmark.stats import bonett_price, wilson
from tests.metrics.scoring import measure
from tests.support.reading import words
from tests.support.runs import evaluate, run_outputs

RIGHT = '{"intent": "refund", "amount": 20, "address": {"city": "Lima"}}'
TEXTS = st.text('ab.["{}\\` é\0', max_size=4)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=4)


@pytest.mark.parametrize(
    "output",
    [
        '{"address":{"city":"Lima"},"amount":2e1,"intent":"refund"}',
        f"```json\n{RIGHT}\n```",
        f"```JSON {RIGHT}```",
        f"\ufeff{RIGHT}",
        f"By the policy [1], and with {{name}} filled in:\n~~~\n{RIGHT}\n~~~\nAnything else?",
        f"{RIGHT} Once more: {RIGHT.replace('20', '20.0')}",
        RIGHT.replace("20,", '20, "amount": 20.0, "note": "more",'),
    ],
)
def test_order_spacing_fences_prose_and_further_fields_play_no_part(output):
    metric = measure("json_fields", output, RIGHT)
    assert (metric.passed, metric.value, metric.reason) == (True, 1, "3 of 3 fields right.")


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("", "empty"),
        ("A refund of 20 to Lima.", "not JSON"),
        (RIGHT.replace('"', "'"), "not JSON"),
        (RIGHT.replace("20", "NaN"), "broken JSON"),
        (RIGHT[:-1], "not JSON"),
        (f"[{RIGHT}]", "not an object"),
        (json.dumps(RIGHT), "not an object"),
        (RIGHT.replace("20,", '25, "amount": 20,'), "“amount” twice"),
        (f"{RIGHT} or {RIGHT.replace('20', '25')}", "2 JSON values that differ"),
        (f'{RIGHT} No, I mean {{"intent": "can', "broken JSON"),
        (f'{{"a": oops, "example": {RIGHT}}}', "broken JSON"),
        (f"{RIGHT} No, I mean {{'intent': 'cancel'}}", "broken JSON"),
        (f'{RIGHT} No, I mean {{intent: "cancel"}}', "broken JSON"),
        (f'{RIGHT}, "intent": "cancel"}}', "broken JSON"),
        (f"{{example: {RIGHT}}}", "broken JSON"),
        ('{"a":' * 5000, "JSON"),
    ],
    ids=range(16),
)
def test_an_answer_that_is_not_one_object_has_every_field_wrong(output, reason):
    metric = measure("json_fields", output, RIGHT)
    assert (metric.passed, metric.value) == (False, 0) and reason in metric.reason
    assert metric.parts == {"intent": False, "amount": False, "address.city": False}


@pytest.mark.parametrize(
    ("wanted", "found", "options", "problem"),
    [
        ("1", "true", {}, "a is true, not 1"),
        ("[false]", "[0]", {}, "a[0] is 0, not false"),
        ("20", '"20"', {}, 'a is "20", not 20'),
        ("20", "25.50", {}, "a is 25.50, not 20"),
        (str(10**25), str(10**25 + 1), {}, f"a is {10**25 + 1}, not {10**25}"),
        ("null", '""', {}, 'a is "", not null'),
        ('{"b": null}', "{}", {}, "a.b is missing"),
        ('{"b": 1}', "[1]", {}, "a.b is missing"),
        ('{"b.c": 1}', '{"b": {"c": 1}}', {}, 'a["b.c"] is missing'),
        ("{}", '{"b": 1}', {}, "a.b is not expected"),
        ("[1, 2]", "[2, 1]", {}, "a[0] is 2, not 1"),
        ("[1, 2]", "[2, 1]", {"any_order": True}, None),
        ("[1, 1, 2]", "[1, 2, 2]", {"any_order": True}, "a[1] is 2, not 1"),
        ('[{"b": 1}, {"b": 1, "c": 2}]', '[{"b": 1, "c": 2}, {"b": 1}]', {"any_order": True}, None),
        ("[1]", "[1, 2]", {}, "a is [1,2], not [1]"),
        ('[{"b": 1}]', '[{"b": 1, "c": 2}]', {}, None),
        ('[{"b": 1}]', '[{"b": 1, "c": 2}]', {"exact": True}, "a[0].c is not expected"),
        ('"Lima"', '"LIMA"', {}, 'a is "LIMA", not "Lima"'),
        ('["Lima"]', '["LIMA"]', {"ignore_case": True}, None),
        ('"it\'s"', '"it’s "', {}, None),
        ('"x"', '"\\ud800"', {}, 'a is "?", not "x"'),
    ],
)
def test_when_a_field_matches(wanted, found, options, problem):
    metric = measure("json_fields", f'{{"a": {found}}}', f'{{"a": {wanted}}}', **options)
    assert metric.passed is (problem is None)
    assert metric.reason == (f"0 of 1 field right: {problem}." if problem else "1 of 1 field right.")


def test_a_field_that_is_not_allowed_lowers_the_value():
    metric = measure("json_fields", RIGHT.replace('"Lima"', '"Lima", "zip": 1'), RIGHT, exact=True)
    assert (metric.value, metric.reason) == (0.75, "3 of 4 fields right: address.zip is not expected.")


def test_of_several_expected_objects_the_closest_counts_and_they_never_mix():
    metric = measure("json_fields", '{"a": 1, "b": 2}', ['{"a": 3, "b": 3}', '{"a": 1, "b": 1}', "{'a': 2, 'b': 2}"])
    assert (metric.passed, metric.value, metric.parts) == (False, 0.5, {"a": True, "b": False})


@given(st.dictionaries(TEXTS, VALUES, min_size=1, max_size=3), st.data())
def test_any_object_matches_itself_and_not_once_a_field_differs(wanted, data):
    rewritten = json.dumps(wanted, indent=2, sort_keys=True, ensure_ascii=False)
    assert measure("json_fields", f"Here:\n```json\n{rewritten}\n```", json.dumps(wanted), exact=True).value == 1
    key = data.draw(st.sampled_from(sorted(wanted)))
    changed = measure("json_fields", json.dumps(wanted | {key: [wanted[key]]}), json.dumps(wanted))
    assert changed.passed is False and changed.value == sum(changed.parts.values()) / len(changed.parts)


@pytest.mark.parametrize("expected", ["refund", "[1]", "{}", '{"a": 1', '{"a": 1, "a": 2}', f"It is {RIGHT}"])
def test_an_expected_answer_that_is_no_object_is_refused_before_any_call(actor, endpoint, expected):
    rows = [{"id": "good", "prompt": "a", "expected": RIGHT}, {"id": "bad", "prompt": "b", "expected": expected}]
    with pytest.raises(BadInput, match="test bad is not a JSON object"):
        evaluate(actor, endpoint, rows, metrics=["json_fields"])
    assert not endpoint.bodies


def orders(actor, *outputs, **spec):
    """The last test is held out, and has a field of its own."""
    rows = [
        {
            "prompt": f"Order {n}",
            "expected": {"intent": "refund", "amount": 20},
            "output": output and json.dumps(output),
        }
        for n, output in enumerate(outputs)
    ]
    rows.append({"prompt": "Held out", "expected": {"intent": "x", "secret": 1}, "output": "{}", "holdout": True})
    return run_outputs(actor, rows, **{"metrics": ["json_fields"], **spec})


def test_each_fields_accuracy_in_a_run_and_between_two(actor, cli, app):
    both, no_amount, no_intent = {"intent": "refund", "amount": 20}, {"intent": "refund"}, {"amount": 20}
    orders(actor, no_intent, no_intent, both, "prose", name="first")
    renamed = [{"kind": "json_fields", "name": "order"}]
    child = orders(actor, both, both, no_amount, "prose", name="second", parent="first", metrics=renamed)
    parts = get_run(actor, "second").summary.parts["order"]
    assert {name: (part.tests, part.mean) for name, part in parts.items()} == {"intent": (4, 0.75), "amount": (4, 0.5)}
    assert parts["intent"].interval == wilson(0.75, 4)

    found = branchmark.compare("first", "second")
    shifts = [(one.name, one.before, one.after, one.interval) for one in found.parts["order"]]
    assert shifts == [
        ("amount", 0.75, 0.5, bonett_price({-1: 1, 0: 3})),
        ("intent", 0.25, 0.75, bonett_price({1: 2, 0: 2})),
    ]
    [broken], _ = changed_tests(actor, found, "broken", metric=MetricRow("parts", "order", "amount"))
    assert broken.child.test.prompt == "Order 2"
    assert json.loads(cli("compare", "first", "second", "--json").stdout)["parts"]["order"][0]["delta"] == -0.25
    assert "part of order: amount" in cli("compare", "first", "second").stdout
    assert "Parts of order" in words(app("compare", child=child.id))
    assert "amount is missing" in words(app("compare", child=child.id, tab="Broken tests", metric="parts:order:amount"))
    assert "order: accuracy by field" in words(app("run", run=child.id, tab="Breakdown"))


def test_results_are_filtered_sorted_and_exported_by_a_field(actor, cli, app):
    wanted, odd = {"intent": "refund", 'a."b"': 1}, '["a.\\"b\\""]'
    outputs = [wanted, {"intent": "refund"}, wanted | {"intent": "x\0"}, {}]
    rows = [{"prompt": f"Order {n}", "expected": wanted, "output": json.dumps(one)} for n, one in enumerate(outputs)]
    run = run_outputs(actor, rows, metrics=["json_fields", "answered"])

    def listed(**only):
        return [line.position for line in list_results(actor, run.id, ResultFilter(**only))[0]]

    assert listed(metric=part_key("json_fields", "intent")) == [2, 3]
    assert listed(metric=part_key("json_fields", odd)) == [1, 3]
    assert listed(sort=f"-metric:json_fields:{odd}") == [0, 2, 1, 3]
    assert "2 results" in words(app("run", run=run.id, failing=part_key("json_fields", "intent")))
    exported = csv.DictReader(cli("results", run.id, "--format", "csv").stdout.splitlines())
    assert [row["metric:json_fields:intent"] for row in exported] == ["true", "true", "false", "false"]


def test_errors_on_the_hard_tests_are_no_gain_for_a_field(actor):
    both, wrong = {"intent": "refund", "amount": 20}, {"intent": "other", "amount": 20}
    orders(actor, wrong, both, both, both, name="first")
    orders(actor, both, None, None, both, name="second", parent="first")
    intent = branchmark.compare("first", "second").parts["json_fields"][-1]
    assert (intent.name, intent.delta, intent.tone, intent.incomplete) == ("intent", 0.5, "neutral", 2)


def test_keys_that_are_data_leave_the_commonest_fields_in_the_summary(actor):
    rows = [{"prompt": f"q{n}", "expected": {f"item{n}": 1, "total": 1}, "output": '{"total": 1}'} for n in range(120)]
    parts = get_run(actor, run_outputs(actor, rows, metrics=["json_fields"]).id).summary.parts["json_fields"]
    assert (len(parts), parts["total"].tests, parts["item0"].tests) == (100, 120, 1)
