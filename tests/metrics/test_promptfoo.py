"""promptfoo's assertions and tests. The verdicts here are those that promptfoo gives."""

import json

import pytest

import branchmark
from branchmark.model.test import Test
from branchmark.testsets.checks import read_check
from branchmark.testsets.table import BadRow
from tests.metrics.scoring import scored, scorer_of

VARIABLES = {"city": "Rome, Italy", "n": 2.0, "yes": True, "padded": " a "}


def entry(kind, value, **rest):
    return {"type": kind, "value": value, **rest}


def formatted(name):
    return entry("is-json", {"type": "string", "format": name})


VERDICTS = [
    ("contains-json", 'See [{"a": 1}]', "As shown in [1]."),
    ("not-contains-json", "As shown in [1].", 'So: {"a": 1}'),
    (entry("contains-json", {"type": "object", "required": ["a"]}), '[{"b": 1}, {"a": 1}]', '[1] {"b": 1}'),
    (entry("equals", {"a": 1, "b": [True]}), '{ "b": [true], "a": 1.0 }', '{"a": 1, "b": [1]}'),
    (entry("not-equals", {"a": 1}), "no JSON", '{"a":  1}'),
    (entry("equals", ["{{ city }}", 1]), '["Rome, Italy", 1]', '[1, "Rome, Italy"]'),
    (entry("equals", None), " null", "None"),
    (entry("equals", 2.0), "2", "2.0"),
    ('equals:{"a": 1}', '{"a": 1}', '{"a":1}'),
    ("Paris", "Paris", "Paris\n"),
    ("not-equals:Paris", " Paris", "Paris"),
    ("equals: {{ padded }} ", " a ", "a"),
    ("equals:{{ n }} {{ yes }}", "2 true", "2.0 True"),
    ("starts-with:Yes", "Yes.", " Yes."),
    ("contains:it's", "it's", "it’s"),
    ("icontains:STRASSE", "strasse", "straße"),
    (entry("contains", " no "), "oh no sir", "nothing"),
    (entry("regex", "a "), "a b", "ab"),
    (entry("starts-with", " a"), " a", "a"),
    ("regex:^yes$", "yes", "yes\n"),
    (r"regex:^\d\s\w[\s$]$", "1\xa0a\xa0", "\u0661 a$"),
    (r"regex:(?<x>a)[^]\k<x>\$", "a\na$", "a\nb$"),
    ("regex:a{e}", "a{e}", "b"),
    ("regex:a.b", "a b", "a\rb"),
    (r"regex:a\sb", "a\ufeffb", "a\x85b"),
    (r"regex:^[^\S\n][+-\d]\bé", "\xa01é", "\xa0,é"),
    ("levenshtein(1):a", "aé", "a😀"),
    (entry("is-json", {"patternProperties": {r"^\w$": False}}), '{"é": 1}', '{"e": 1}'),
    (
        entry("is-json", {"properties": {"pattern": {"const": {"pattern": "$"}}}}),
        '{"pattern": {"pattern": "$"}}',
        '{"pattern": 1}',
    ),
    ("contains-any:{{ city }},Paris", "Rome, Italy", "Rome"),
    (entry("contains-any", "{{ city }},Paris"), "Italy", "Spain"),
    (entry("contains-all", ["{{ city }}", " a ", 1]), "Rome, Italy is a 1", "Rome, Italy, a1"),
    (r'contains-all:" a", "b\"c",, d' + "\ne", ' ab"cd\ne', ' ab"cd e'),
    (formatted("email"), '"ann@example.com"', '"ann@example"'),
    (formatted("date"), '"2024-02-29"', '"2023-02-29"'),
    (formatted("date-time"), '"2024-02-29T10:00:00Z"', '"tomorrow"'),
    (formatted("uri"), '"https://example.com/a"', '"example com"'),
    (entry("is-json", {"type": "array", "items": [{"type": "string"}]}), '["a", 1]', "[1]"),
    (entry("is-json", {"type": "object", "dependencies": {"a": ["b"]}}), '{"a": 1, "b": 1}', '{"a": 1}'),
    ("levenshtein(1):color", "color ", " color "),
    ("levenshtein:color", "color", "colour"),
    (entry("levenshtein", "a"), "abcdef", "abcdefg"),
    (entry("word-count", {"min": 2, "max": 3}), "a b c", "a b c d"),
    ("grade", "grade", "A"),
]


@pytest.mark.parametrize(("assertion", "passing", "failing"), VERDICTS)
def test_an_assertion_gives_promptfoos_verdicts(assertion, passing, failing):
    test = Test(checks=(read_check(assertion, lambda: VARIABLES),))
    assert [scored(scorer_of(), output, test).verdict for output in (passing, failing)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("assertion", "message"),
    [
        ("moderation", "`moderation` has no counterpart.*write equals:moderation"),
        ("cost", "`cost` needs its limit.*write equals:cost"),
        ("python", "runs code.*write equals:python"),
        ("trajectory:tool-used:search", "`trajectory:tool-used` has no counterpart"),
        ("regex:(?i)yes", r"holds `\(\?i`"),
        (r"regex:\p{L}", r"holds `\\p`"),
        ("regex:a++", r"holds `\+\+`"),
        ('contains-any:"a" b', "a quote that does not end its item"),
        (entry("contains-any", ["a", ""]), "an empty item"),
        (entry("contains-any", ["file://words.txt"]), "reads a file"),
        (entry("contains", {"a": 1}), "must be text"),
        (entry("not-llm-rubric", "Is polite", threshold=0.8), "`threshold` of the assertion `llm-rubric`"),
        (entry("contains", "a", transform="output.trim()"), "`transform` has no counterpart"),
        (formatted("int32"), "format `int32`"),
        (entry("is-json", {"type": "string", "nullable": True}), "`nullable`"),
        ({"type": "equals"}, "needs a value"),
    ],
)
def test_an_assertion_that_would_give_other_verdicts_is_refused_by_name(assertion, message):
    with pytest.raises(BadRow, match=message):
        read_check(assertion, lambda: VARIABLES)


def run(tmp_path, **fields):
    test = {"vars": {"q": "Rome"}, "assert": [entry("contains", "Rome")], **fields}
    (tmp_path / "tests.json").write_text(json.dumps([test]))
    return branchmark.evaluate(str, tmp_path / "tests.json", prompt_template="{{ q }}")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"vars": {"q": "file://question.txt"}}, "'q' reads 'file://question.txt'"),
        ({"vars": {"q": ["Rome", "Paris"]}}, "'q' is a list"),
        ({"vars": "vars.yaml"}, "`vars` must be an object"),
        ({"threshold": 0.5}, "`threshold`"),
        ({"options": {"transform": "output.trim()"}}, "`options.transform`"),
        ({"providerOutput": "Rome"}, "`providerOutput`"),
        ({"provider": "echo"}, "`provider`"),
        ({"assert": entry("contains", "Rome")}, "'assert' must be a list"),
    ],
)
def test_what_promptfoo_would_act_on_is_refused_by_name(tmp_path, fields, message):
    with pytest.raises(branchmark.BranchmarkError, match=message):
        run(tmp_path, **fields)


def test_variables_may_name_each_other_and_a_list_may_be_kept_whole(tmp_path):
    assert list(run(tmp_path, vars={"q": "In {{ city }}", "city": "Rome"}).results().output) == ["In Rome"]
    assert run(tmp_path, vars={"q": ["Rome", "Paris"]}, options={"disableVarExpansion": True}).passed == 1


def test_a_csv_is_refused_for_a_file_or_an_output_that_would_not_be_scored(tmp_path):
    file = tmp_path / "tests.csv"
    file.write_text("prompt,context,__expected\nHi,file://notes.txt,Hi\n")
    with pytest.raises(branchmark.BranchmarkError, match="'context' reads"):
        branchmark.evaluate(str, file)
    file.write_text("prompt,threshold,__providerOutput,__expected\nHi,5,Hello,Hello\n")
    with pytest.raises(branchmark.BranchmarkError, match="__providerOutput"):
        branchmark.evaluate(str, file)
    assert branchmark.evaluate(None, file, output_column="__providerOutput").passed == 1
