import json

import pytest

import branchmark
from branchmark.actions.metrics import list_metrics, try_metric
from branchmark.actions.runs import get_run
from branchmark.errors import BadInput
from branchmark.metrics.definitions import define
from branchmark.metrics.python import function_metric
from branchmark.model.chat import Message, Reply
from branchmark.model.test import Test
from tests.metrics.scoring import measure, scored, scorer_of
from tests.metrics.test_in_runs import add_judge
from tests.support.runs import run_outputs

ANSWER = (
    '{"intent": "refund", "amount": 20.0, "price": 19.90, "urgent": true, "note": null, "blank": "", '
    '"to": {"city": "Lima", "zip": 1}, "items": [{"id": "a"}, {"id": "b"}], "lines": ["say \\"hi\\""]}'
)
PASS_ON_NOTHING = [
    ("contains_none", {"strings": ["secret"]}),
    ("contains_all", {"strings": ["secret"], "negate": True}),
    ("regex", {"pattern": "secret", "negate": True}),
    ("valid_json", {"negate": True}),
    ("no_leaks", {}),
    ("refusal", {"negate": True}),
    ("length", {"at_most": 100}),
]


@pytest.mark.parametrize(
    ("kind", "field", "expected", "options", "passes"),
    [
        ("exact_match", "intent", "refund", {}, True),
        ("exact_match", "$.intent", '{"intent": "refund", "amount": 1}', {}, True),
        ("exact_match", "$.intent", '{"intent": "other"}', {}, False),
        ("exact_match", "$.amount", "20", {}, True),
        ("exact_match", "$.urgent", "true", {}, True),
        ("exact_match", "$.urgent", "1", {}, False),
        ("exact_match", "$.note", '{"note": null}', {}, True),
        ("exact_match", "$.blank", '{"blank": ""}', {}, True),
        ("exact_match", "$.intent", '{"intent": ""}', {}, False),
        ("exact_match", "$.to", '{"zip": 1, "city": "Lima"}', {}, True),
        ("exact_match", "$.items[*].id", '["a", "b"]', {}, True),
        ("exact_match", "$.items[*].id", "a", {}, False),
        ("contains", "$.intent", "Lima", {}, False),
        ("numeric_match", "$.price", '{"price": 19.9, "amount": 3}', {}, True),
        ("numeric_match", "$.to", "1", {}, False),
        ("label", "$.to", "Lima", {}, False),
        ("label", "$.items[*].id", '["a", "b"]', {}, True),
        ("regex", "$.price", (), {"pattern": r"^\d+\.\d\d$"}, True),
        ("json_fields", "$.to", '{"to": {"city": "Lima"}, "intent": "other"}', {}, True),
        ("json_schema", "$.intent", (), {"json_schema": {"enum": ["refund"]}}, True),
        ("json_schema", "$.intent", (), {"json_schema": {"type": "string"}, "negate": True}, False),
        ("json_schema", "$.note", (), {"json_schema": {"type": "null"}}, True),
        ("contains_none", "$.intent", (), {"strings": ["Lima"]}, True),
        ("contains_none", "$.lines", (), {"strings": ['say "hi"']}, False),
    ],
)
def test_a_metric_reads_the_field_of_the_answer_and_of_an_expected_object(kind, field, expected, options, passes):
    assert measure(kind, f"Sure:\n```json\n{ANSWER}\n```", expected, field=field, **options).passed is passes


@pytest.mark.parametrize(("kind", "options"), PASS_ON_NOTHING)
def test_no_answer_passes_for_want_of_the_field(kind, options):
    assert measure(kind, '{"reply": "Hello"}', field="$.reply", **options).passed
    lacking = ["Hello", '"Hello"', "{}", '{"reply": null}', '{"reply": " "}', '{"reply": "Hel', '[{"reply": "Hello"}]']
    two = ['{"reply": "secret", "reply": "Hello"}', '{"reply": "Hello"} {"reply": "secret"}']
    for output in [*lacking, *two, Reply("", refused=True)]:
        metric = measure(kind, output, "null", field="$.reply", **options)
        assert metric.passed is False and metric.reason.startswith("$.reply: "), output


@pytest.mark.parametrize(
    ("earlier", "passes"),
    [('{"reply": "secret"}', False), ("A secret", False), ('{"reply": "a", "b": "secret"}', True)],
)
def test_what_must_not_be_said_is_looked_for_in_every_turn(earlier, passes):
    last = '{"reply": "Bye"}'
    reply = Reply(last, transcript=[Message("assistant", earlier), Message("user", "?"), Message("assistant", last)])
    assert measure("contains_none", reply, field="$.reply", strings=["secret"]).passed is passes


def test_each_of_several_weighted_checks_reads_its_own_field():
    checks = {name: {"kind": "contains_any", "strings": ["refund"], "field": name} for name in ("intent", "to", "gone")}
    assert measure("weighted", ANSWER, checks=checks).value == pytest.approx(1 / 3)


def test_a_retrieval_metric_reads_the_list_in_the_field():
    test = Test(prompt="q", sources=("b",))
    assert measure("mrr", ANSWER, test=test, field="$.items").value == 0.5
    assert measure("recall_at_k", Reply(ANSWER, context=["b"]), test=test, field="$.note").value == 0


def test_a_judge_sees_only_the_field_and_is_not_asked_without_it(actor, endpoint):
    add_judge(actor, endpoint)
    endpoint.answer = lambda body: '{"reason": "Fine.", "score": 5}'
    judge = define("judge", "relevance", field="$.intent")
    assert [try_metric(actor, judge, output, Test(prompt="q")).passed for output in (ANSWER, "{}")] == [True, False]
    [body] = endpoint.bodies
    assert "\nrefund\n" in body["messages"][0]["content"] and "Lima" not in body["messages"][0]["content"]


def test_a_function_gets_the_field_which_is_part_of_being_scored_alike():
    def same(output, expected):
        return output == expected == "refund"

    plain = function_metric(same)
    with_fields = [
        plain.model_copy(update={"config": plain.config | {"field": field}}) for field in ("intent", "$.intent", "$.to")
    ]
    test = Test(prompt="q", expected=(ANSWER,))
    results = [scored(scorer_of(one, functions={"same": same}), ANSWER, test) for one in [*with_fields, plain]]
    assert [result.verdict for result in results] == ["pass", "pass", "fail", "fail"]
    assert results[0].scoring == results[1].scoring and len({result.scoring for result in results}) == 3


def test_labels_take_their_classes_from_their_own_fields(actor):
    tickets = [
        ("refund", "high", "refund", "high"),
        ("refund", "low", "cancel", "low or high"),
        ("cancel", "low", "cancel", "low"),
    ]
    rows = [
        {
            "prompt": f"q{n}",
            "expected": {"intent": a, "priority": b, "n": n},
            "output": json.dumps({"intent": c, "priority": d}),
        }
        for n, (a, b, c, d) in enumerate(tickets)
    ]
    intent, priority = (define(name, "label", field=name) for name in ("intent", "priority"))
    tallies = get_run(actor, run_outputs(actor, rows, metrics=[intent, priority]).id).summary.metrics
    assert (tallies["intent"].passed, tallies["priority"].passed) == (2, 2)
    first = run_outputs(actor, rows, metrics=[intent], score_by="macro_f1")
    assert first.score == pytest.approx(2 / 3)
    assert get_run(actor, first.id).snapshot.metrics.classes == ["cancel", "refund"]
    other = run_outputs(
        actor, rows, parent=first.id, metrics=[define("intent", "label", field="priority")], score_by="macro_f1"
    )
    assert not branchmark.compare(first.id, other.id).comparable


@pytest.mark.parametrize(
    ("kind", "options", "problem"),
    [
        ("exact_match", {"field": "$.a["}, "not JSONPath"),
        ("exact_match", {"field": ""}, "not JSONPath"),
        ("latency", {"field": "$.a", "max_seconds": 1}, "does not read the answer"),
        ("length", {"field": "$.a", "at_most": 1, "unit": "tokens"}, "does not read the answer"),
    ],
)
def test_a_field_that_cannot_be_read_is_refused(kind, options, problem):
    with pytest.raises(BadInput, match=problem):
        define("m", kind, **options)


def test_the_form_offers_a_field_where_the_kind_reads_the_answer(actor, app):
    [stored] = [row for row in list_metrics(actor) if row.name == "exact_match"]
    page = app("metrics", metric=stored.id)
    page.text_input(key=f"metric.{stored.id}.exact_match.field").set_value("intent")
    next(button for button in page.button if button.label == "Save").click().run()
    assert [row.definition.config for row in list_metrics(actor) if row.id == stored.id] == [{"field": "$.intent"}]


@pytest.mark.parametrize("pair", [(None, "null"), (20, "20"), (True, "true"), ([1], "[1]"), (1.1, "1.10")])
def test_an_exact_match_with_an_expected_objects_field_has_its_type_too(pair):
    one, other = (json.dumps({"a": value}) for value in pair)
    for output, expected in ((one, other), (other, one)):
        assert measure("exact_match", output, expected, field="$.a").passed is False
        assert measure("exact_match", output, [expected, output], field="$.a").passed


@pytest.mark.parametrize(
    ("kind", "expected", "given"),
    [
        ("numeric_match", [1.5, 2.5], [9.5, 2.5]),
        ("numeric_match", 3, [1, 2, 3]),
        ("label", "cancel", ["cancel", "hold"]),
    ],
)
def test_one_right_value_among_several_does_not_pass(kind, expected, given):
    assert measure(kind, json.dumps({"n": given}), json.dumps({"n": expected}), field="$.n").passed is False
