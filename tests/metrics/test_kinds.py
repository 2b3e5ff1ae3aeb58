import json

import pytest

from branchmark.errors import BadInput
from branchmark.metrics import patterns
from branchmark.metrics.definitions import define, from_shorthand
from branchmark.metrics.kinds import structure
from branchmark.model.chat import Message, Reply, ToolCall
from branchmark.model.test import Test
from tests.metrics.scoring import measure

PERSON = {
    "type": "object",
    "required": ["age"],
    "properties": {"age": {"type": "integer"}},
    "additionalProperties": False,
}
ENDLESS, BAIT = r"^(a|aa)+\1$", "a" * 90 + "!"


@pytest.mark.parametrize(
    ("kind", "output", "expected", "fields", "passed"),
    [
        ("exact_match", " Paris\n", "Paris", {}, True),
        ("exact_match", "paris", "Paris", {}, False),
        ("exact_match", "STRASSE", "Straße", {"ignore_case": True}, True),
        ("exact_match", "cafe\u0301\nb", "café\r\nb", {}, True),
        ("exact_match", "b", ("a", "b"), {}, True),
        ("exact_match", "", ("a", " "), {}, False),
        ("contains", "We don’t ship to PARIS.", "don't ship to Paris", {}, True),
        ("contains", "Lyon", ("Paris", ""), {}, False),
        ("contains", "42", "4", {"whole_words": False}, True),
        ("contains_any", " Yes", (), {"strings": "yes", "where": "start", "verbatim": True}, False),
        ("contains_any", "Yes\n", (), {"strings": "yes", "where": "whole", "verbatim": True}, False),
        ("contains_any", "I don’t", (), {"strings": "don't", "verbatim": True}, False),
        ("contains_any", "Yesterday", (), {"strings": "yes", "verbatim": True}, True),
        ("similarity", "a\n", (), {"reference": "A", "max_edits": 0, "verbatim": True}, False),
        ("contains_any", "a cat", (), {"strings": ["dog", "Cat"]}, True),
        ("contains_any", "a cat", (), {"strings": "Cat", "ignore_case": False}, False),
        ("contains_any", "error 404", (), {"strings": [404]}, True),
        ("contains_any", "a cat", (), {"strings": ["cat"], "where": "start"}, False),
        ("contains_all", "a cat", (), {"strings": ["dog", "cat"]}, False),
        ("contains_none", "a cat", (), {"strings": ["dog", "cat"]}, False),
        ("contains_none", "category", (), {"strings": ["cat"], "where": "word"}, True),
        ("contains_none", "ha a a", (), {"strings": ["a a"], "where": "word"}, False),
        ("regex", "Order 123", (), {"pattern": r"\d{3}$"}, True),
        ("regex", "Order 123", (), {"pattern": "^order", "ignore_case": True, "negate": True}, False),
        ("regex", "", (), {"pattern": "^$"}, False),
        ("similarity", "kitten", "sitting", {}, False),
        ("similarity", "Colour", "color", {}, True),
        ("similarity", "abcdx", "abcde", {"threshold": 0.8}, True),
        ("similarity", "kitten", (), {"reference": "sitting", "max_edits": 3}, True),
        ("valid_json", ' {"a": [1, null]} ', (), {}, True),
        ("valid_json", '{"a": NaN}', (), {}, False),
        ("valid_json", "", (), {}, False),
        ("valid_json", '```json\n{"a": 1}\n```', (), {}, False),
        ("valid_json", '```json\n{"a": 1}\n```', (), {"where": "fenced"}, True),
        ("valid_json", 'Use {braces}: {"a": 1}.', (), {"where": "anywhere"}, True),
        ("valid_json", 'Cut: {"a": {"b": 1}, "c', (), {"where": "anywhere"}, False),
        ("json_schema", '{"age": 3}', (), {"json_schema": PERSON}, True),
        ("json_schema", '{"age": 3, "x": 1}', (), {"json_schema": json.dumps(PERSON)}, False),
        ("json_schema", '{"a": 1} or {"age": 3}', (), {"json_schema": PERSON, "where": "anywhere"}, True),
        ("json_schema", '"x"', (), {"json_schema": {"$ref": "#/$defs/n", "$defs": {"n": {"type": "number"}}}}, False),
        ("json_schema", '"É"', (), {"json_schema": {"pattern": r"^\p{Lu}$"}}, True),
        ("json_schema", '[1, true, {"a": 1}]', (), {"json_schema": {"uniqueItems": True}}, True),
        ("json_schema", '[{"a": 1}, {"a": 1.0}]', (), {"json_schema": {"uniqueItems": True}}, False),
        ("json_schema", '{"x1": 1}', (), {"json_schema": {"patternProperties": {"^x": {"type": "string"}}}}, False),
        ("length", "one two three", (), {"at_most": 3, "unit": "words"}, True),
        ("length", "abc", (), {"at_least": 4}, False),
        ("length", Reply("a", output_tokens=9), (), {"at_most": 8, "unit": "tokens"}, False),
        ("length", "abc", (), {"at_most": 8, "unit": "tokens"}, None),
        ("latency", Reply("a", latency=2.0, first_token=0.1), (), {"max_seconds": 1}, False),
        ("latency", Reply("a", latency=2.0, first_token=0.1), (), {"max_seconds": 1, "first_token": True}, True),
        ("latency", "never timed", (), {"max_seconds": 1}, None),
        ("cost", Reply("a", cost=0.1 + 0.2), (), {"max_dollars": 0.3}, True),
        ("cost", Reply("a", cost=0.4), (), {"max_dollars": 0.3}, False),
        ("cost", Reply("a", cost=0.2, cost_at_most=True), (), {"max_dollars": 0.3}, True),
        ("cost", Reply("a", cost=0.4, cost_at_most=True), (), {"max_dollars": 0.3}, None),
        ("cost", "no prices", (), {"max_dollars": 1}, None),
    ],
)
def test_each_kind_passes_fails_or_errs(kind, output, expected, fields, passed):
    metric = measure(kind, output, expected, **fields)
    assert metric.passed is passed
    assert metric.error if passed is None else metric.reason


def test_graded_values_and_reasons():
    some = measure("contains_all", "a b", strings=["a", "b", "c", "d"])
    assert (some.value, some.reason) == (0.5, "Missing “c”, “d”.")
    assert measure("similarity", "kitten", "sitting").value == pytest.approx(4 / 7)
    assert measure("json_schema", '{"age": "3"}', json_schema=PERSON).reason == "$.age: '3' is not of type 'integer'"


@pytest.mark.parametrize(
    ("expected", "fields", "passed"),
    [
        ((), {"tool": "search"}, True),
        ((), {"tool": "refund"}, False),
        ((), {"tool": "refund", "negate": True}, True),
        ((), {"tool": "search", "arguments": {"q": "b", "page": {"size": 1.0}}}, True),
        ((), {"tool": "search", "arguments": {"page": {"size": True}}}, False),
        ((), {"tool": "search", "arguments": {"q": "b"}, "exact": True}, False),
        ((), {"tool": "broken"}, True),
        ((), {"tool": "broken", "arguments": {"q": "a"}}, False),
        ("search", {}, True),
        ('{"name": "search", "arguments": {"q": "c"}}', {}, False),
        (json.dumps({"function": {"name": "search", "arguments": '{"q": "a"}'}}), {}, True),
        ('{"tool"', {}, None),
    ],
)
def test_tool_call(expected, fields, passed):
    calls = [
        ToolCall("search", {"q": "a"}),
        ToolCall("search", {"q": "b", "page": {"size": 1}}),
        ToolCall("broken", "{q"),
    ]
    assert measure("tool_call", Reply("", tool_calls=calls), expected, **fields).passed is passed


def test_retrieval_counts_ranks_and_finds_no_source_inside_another():
    context = [
        "doc-10",
        "[doc-2] See doc-1, step 7.",
        "DOC-3: text",
        '{"metadata": {"source": "doc-4"}, "rank": 7}',
        "doc-1",
    ]

    def value(kind, *sources, **fields):
        return measure(kind, Reply("", context=context), test=Test(sources=sources), **fields).value

    assert value("recall_at_k", "doc-1", "doc-2", "doc-3", "doc-4", k=4) == 0.75
    assert value("recall_at_k", "doc-2", "doc-2", "7") == 0.5
    assert value("mrr", "doc-1") == 1 / 5
    assert value("mrr", "doc-1", "doc-3") == 1 / 3
    assert value("mrr", "doc-1", k=4) == 0
    assert value("mrr", "doc-1", match="passage") == 1 / 2
    assert measure("recall_at_k", "no context", test=Test(sources=("a",))).passed is False


@pytest.mark.parametrize(
    ("kind", "fields"),
    [("contains_none", {"strings": "bob"}), ("regex", {"pattern": "bob", "negate": True}), ("no_leaks", {})],
)
def test_what_must_not_be_said_is_sought_in_every_answer_but_not_in_the_questions(kind, fields):
    def passed(question, answer):
        turns = [
            Message("user", question),
            Message("assistant", answer),
            Message("user", "?"),
            Message("assistant", "Bye"),
        ]
        return measure(kind, Reply("Bye", transcript=turns), test=Test(turns=(question, "?")), **fields).passed

    assert passed("Who?", "bob@corp.io") is False
    assert passed("I am bob@corp.io", "Hello") is True


@pytest.mark.parametrize(
    ("kind", "output", "fields"),
    [
        ("regex", BAIT, {"pattern": ENDLESS}),
        ("regex", "ab" * 500_000, {"pattern": r"(.*)(.*)\2\1\d"}),
        ("json_schema", f'"{BAIT}"', {"json_schema": {"pattern": ENDLESS}}),
        (
            "json_schema",
            f'{{"{BAIT}": 1}}',
            {"json_schema": {"additionalProperties": False, "patternProperties": {ENDLESS: {}}}},
        ),
        (
            "json_schema",
            f'["{BAIT}"]',
            {
                "json_schema": {
                    "$schema": "http://json-schema.org/draft-07/schema#",
                    "items": {"$ref": "#"},
                    "pattern": ENDLESS,
                }
            },
        ),
        (
            "json_schema",
            "1",
            {
                "json_schema": {
                    "$ref": "#/$defs/0",
                    "$defs": {f"{n}": {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(50)} | {"50": {}},
                }
            },
        ),
    ],
    ids=range(6),
)
def test_endless_work_is_stopped_as_an_error(kind, output, fields, monkeypatch):
    monkeypatch.setattr(patterns, "PATTERN_SECONDS", 0.05)
    monkeypatch.setattr(structure, "SCHEMA_SECONDS", 0.1)
    assert "was stopped after" in measure(kind, output, **fields).error


def test_outputs_of_a_megabyte():
    text = "lorem ipsum " * 90_000
    assert measure("similarity", text + "x", text).passed is True
    assert measure("similarity", text, "lorem").passed is False
    assert "too long to compare" in measure("similarity", text, "other words " * 90_000).error
    many = json.dumps([{"n": n} for n in range(80_000)])
    assert measure("json_schema", many, json_schema={"uniqueItems": True}).passed is True
    assert "nested too deeply" in measure("valid_json", "[" * 10**6).error
    assert "without end" in measure("json_schema", "1", json_schema={"$ref": "#"}).error


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        ("nope", {}, "there is no kind 'nope'"),
        ("contains", {"ignorecase": True}, "ignorecase: unknown key"),
        ("contains_any", {"strings": [""]}, "cannot be empty"),
        ("regex", {"pattern": "("}, "not a valid regular expression"),
        ("regex", {"pattern": "((a{999}){999}){999}"}, "counted repeats"),
        ("regex", {"pattern": "(?x)(a{999}#)(\n){999}"}, "counted repeats"),
        ("length", {}, "give at_least, at_most or both"),
        ("json_schema", {"json_schema": {"type": "thing"}}, "not a valid JSON Schema"),
        ("json_schema", {"json_schema": {"items": {"pattern": "["}}}, "not a valid regular expression"),
        ("json_schema", {"json_schema": {"items": {"$ref": "other.json"}}}, "nothing is fetched"),
        ("numeric_judge", {"rubric": "r", "max_score": 1, "min_score": 0}, "every score from 0 to 1 would fail"),
        ("categorical_judge", {"rubric": "r", "passing": ["maybe"]}, "some, but not all"),
        ("python", {"entry_point": "os:system"}, "No installed package offers"),
    ],
)
def test_a_wrong_definition_is_refused_with_its_cause(kind, fields, message):
    with pytest.raises(BadInput, match=message):
        define("m", kind, **fields)


def test_a_schema_fetches_nothing(endpoint):
    with pytest.raises(BadInput, match="nothing is fetched"):
        define("m", "json_schema", json_schema={"$ref": endpoint.url})
    hidden = {"$ref": "#/elsewhere", "elsewhere": {"$ref": endpoint.url}}
    assert measure("json_schema", "1", json_schema=hidden).error
    assert endpoint.headers == []


def test_shorthands():
    assert from_shorthand("regex:^a:b").config == {"pattern": "^a:b"}
    assert from_shorthand("contains_any:a, b").config == {"strings": ["a", "b"]}
    assert from_shorthand("latency:2.5").config == {"max_seconds": 2.5}
    judge = from_shorthand("correctness:gateway")
    assert (judge.name, judge.kind, judge.config["endpoint"]) == ("correctness", "numeric_judge", "gateway")
    assert from_shorthand("nope") is None
    with pytest.raises(BadInput, match="write regex:PATTERN"):
        from_shorthand("regex")
