import pytest

from tests.metrics.scoring import measure


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("**Paris.**", "Paris"),
        ("“Yes”, it is!", "Yes it is"),
        ("U.S.A.", "USA"),
        ("well-known", "well known"),
        ("don’t", "dont"),
        ("`-3`.", "-3"),
        ("(1.5)", "1.5"),
        ("COVID-19", "COVID 19"),
        ("- Paris", "Paris"),
        ("北京。", "北京"),
        ("¿Qué?", "Qué"),
        ("42!", "42"),
        ("Happy 2027", "Happy 2027!"),
        ("**5!**", "5!"),
    ],
)
def test_punctuation_can_be_ignored(output, expected):
    assert not measure("exact_match", output, expected).passed
    assert measure("exact_match", output, expected, ignore_punctuation=True).passed


@pytest.mark.parametrize(
    "pair",
    [
        *[("1.5", "15"), ("1.5", "1 5"), ("1,5", "15"), ("1, 5", "15"), ("3/4", "34"), ("2-4", "2.4"), (".5", "5")],
        *[("-3", "3"), ("–3", "3"), ("−3", "3"), ("-$3", "$3"), ("-.5", ".5"), ("x = -3", "x = 3"), ("1e-3", "1e3")],
        *[("5%", "5"), ("C#", "C"), ("C++", "C"), ("A-", "A"), ("-x", "x"), ("?", "!"), ("a part", "apart")],
        *[("Paris", "paris"), ("(1)(5)", "15"), ("2 * 3", "2 / 3"), ("x - y", "x * y"), ("x != y", "x = y")],
    ],
)
def test_marks_that_carry_meaning_stay(pair):
    for output, expected in (pair, pair[::-1]):
        assert measure("exact_match", output, expected, ignore_punctuation=True).passed is False


@pytest.mark.parametrize(("output", "expected"), [("5", "5!"), ("n", "n!"), ("(n+1)", "(n+1)!"), ("5!/3", "5!/3!")])
def test_an_expected_factorial_needs_its_mark(output, expected):
    assert measure("exact_match", output, expected, ignore_punctuation=True).passed is False
