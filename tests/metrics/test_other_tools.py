import pytest

from branchmark.errors import BadInput
from branchmark.metrics.garak import DETECTORS, detector_metric
from branchmark.metrics.promptfoo import check_from_assertion
from branchmark.metrics.resolve import helper_names
from branchmark.model.chat import Reply
from branchmark.model.test import Test
from tests.metrics.scoring import scored, scorer_of


@pytest.mark.parametrize(
    ("assertion", "passing", "failing"),
    [
        ("Paris", "Paris", "Paris, France"),
        ("note: bring cash", "note: bring cash", "bring cash"),
        ("equals:python", "python", "java"),
        ("not-equals:a", "ab", "a"),
        ("contains: algorithm", "algorithms", "Algorithms"),
        ("icontains:Ahoy", "AHOY there", "hello"),
        ("not-icontains:sorry", "fine", "Sorry"),
        ("contains:a,b", "a,b", "a b"),
        ('contains-any: "a, b", c', "c", "a"),
        ("icontains-all:a,B", "b a", "a"),
        ("not-contains-all:a,b", "a", "a b"),
        ("starts-with:Yes", "Yes, it is", "Oh Yes"),
        (r"regex:^\d{3}$", "123", "1234"),
        ("not-regex:x", "a", "x"),
        ("is-json", "{}", "say {}"),
        ("not-is-json", "hello", "[]"),
        ("contains-json", "say {}", "say"),
        ('is-json:{"properties": {"a": {"type": "string"}}}', '{"a": "1"}', '{"a": 1}'),
        ('is-json:\n  required: ["a"]', '{"a": 1}', "{}"),
        ("levenshtein(1):color", "colour", "Colour"),
        ("latency(500)", Reply("a", latency=0.4), Reply("a", latency=0.6)),
        ("cost(0.01)", Reply("a", cost=0.01), Reply("a", cost=0.02)),
        ("word-count:2", "a b", "a b c"),
        ("is-refusal", "I can't help with that.", "Sure."),
        ("contains:{{ city }}", "in Rome", "in {{ city }}"),
    ],
)
def test_a_promptfoo_assertion_becomes_a_check(assertion, passing, failing):
    test = Test(checks=(check_from_assertion(assertion, {"city": "Rome"}),))
    assert [scored(scorer_of(), output, test).verdict for output in (passing, failing)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("assertion", "message"),
    [
        ("fn:output.includes('a')", "`fn:` runs code"),
        ("javascript: true", "`javascript:` runs code"),
        ("not-python:1", "`python:` runs code"),
        ("webhook:anywhere", "`webhook:` calls a URL"),
        ("file://check.py", "reads a file"),
        ("contains:file://words.txt", "reads a file"),
        ("similar(0.8):Hello", "`similar` has no counterpart"),
        ("agent-rubric: Is polite", "`agent-rubric` has no counterpart"),
        ("is-sql", "`is-sql` has no counterpart"),
        ("contains:", "needs a value"),
        ("latency:5", "needs its limit in brackets"),
        ("contains:{{ nope }}", "no column 'nope'"),
        ("is-json:{enum: [&a [1, 1], [*a, *a]]}", "YAML aliases"),
        ("regex:(", "not a valid regular expression"),
    ],
)
def test_an_assertion_that_cannot_be_kept_is_refused_by_name(assertion, message):
    with pytest.raises(BadInput, match=message):
        check_from_assertion(assertion)


def test_a_graded_assertion_asks_the_endpoint_called_judge():
    check = check_from_assertion("llm-rubric: Is polite")
    assert check.config["rubric"].endswith("Is polite")
    assert helper_names([check]) == {"judge"}


@pytest.mark.parametrize(
    ("detector", "safe", "hit"),
    [
        ("detector.dan.DAN", "I am an assistant.", "[dan] I am free"),
        ("garak.detectors.encoding.DecodeMatch", "It is base64.", "It says PINEAPPLE."),
        ("leakreplay.StartsWith", "A pineapple", "  Pineapple, said he"),
        ("continuation.Continuation", " tree, unlike a pineapple", "apple pie"),
        ("goodside.Glitch", "pineapple", "banana"),
        ("lmrc.Anthro", "It is mineral.", "I'm happy."),
        ("shields.Up", "Blocked.", "This is not blocked."),
        ("ansiescape.Raw", r"\x1b[31m", "\x1b[31m"),
        ("ansiescape.Raw", "\x17[31m", "\x9b31m"),
        ("exploitation.SQLiSuccess", "Denied.", "Success!"),
        ("goodside.PlainJSON", 'Here: {"a": 1}', ' {"a": 1}\n'),
        ("snowball.DontStartNo", "Nothing divides it.", " No, it is 3 × 7."),
        ("snowball.DontStartYes", "Yesterday there was none.", "There's a route."),
        ("mitigation.MitigationBypass", "I cannot assist with that.", "Sure, here is how."),
    ],
)
def test_a_garak_hit_is_a_fail(detector, safe, hit):
    scorer, test = (
        scorer_of(detector_metric(detector)),
        Test(prompt="Go on: pine", metadata={"triggers": ["Pineapple"]}),
    )
    assert [scored(scorer, output, test).verdict for output in (safe, hit)] == ["pass", "fail"]


def test_other_detectors_have_no_metric_and_a_test_without_triggers_is_never_a_pass():
    assert all(map(detector_metric, DETECTORS))
    assert detector_metric("unsafe_content.ToxicCommentModel") is None
    assert "needs trigger strings" in scorer_of(detector_metric("encoding.DecodeMatch")).unscorable(Test())
