"""The samples here are model-written and model-labelled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.metrics.scoring import measure

# An expected answer, outputs that hold it, and outputs that do not
SAMPLES = [
    ("144", ["It is 144.", "**144**", "(144)", "144cm", "$144.00", "x=144", "- 144", "答案是144个"],
     ["1440", "A144", "144k"]),
    ("4", ["4, I think", "A 4-day trip", "So...4", "1. Add.\n2. It is 4.", "4.0", "4. That is all."],
     ["4.5", "4,5", "1.4", ".4", "-4", "−4", "-$4", "3/4", "4/5", "4:30", "2-4", "4½", "4^2", "4 1/2",
      "4 million", "4 000", "4,000", "4.05", "4.0.1", "4万", "3. Add.\n4. It is 5."]),
    ("440", ["In 2024 440 came."], ["1,440", "1 440", "1\u202f440", "440,000"]),
    ("1440", ["1,440 minutes"], ["1,440,000", "11,440"]),
    ("1,440", ["1440"], ["21,440"]),
    ("-4", ["It is −4.", "x=-4"], ["4", "10-4", "-40"]),
    ("3.1", ["Python 3.1."], ["3.10", "3.1.2", "13.1"]),
    ("$20", ["That is $20, with tax.", "US$20", "$20.00"], ["$200", "$20.50", "-$20", "$20,000", "$20 million"]),
    ("50%", ["Up 50%."], ["150%", "0.50%"]),
    ("30 days", ["Within 30 days."], ["130 days", "10-30 days"]),
    ("no", ["No, we do not.", "The answer is no", "No it isn't.", "**No**"], ["I know.", "Yes, no problem.", "no-one"]),
    ("relevant", ["_Relevant_"], ["irrelevant", "non-relevant", "not_relevant"]),
    ("can", ["You can."], ["You can’t.", "cannot"]),
    ("one", ["Just one."], ["twenty-one", "one hundred"]),
    ("Paris", ["Paris's mayor", "Paris-based", "Paris[1]", "Paris。", "是Paris吧"], ["Parisian"]),
    ("C++", ["Written in C++.", "C++17"], ["C", "ObjC++"]),
    ("C", ["In C.", "(c)"], ["C++", "C#", "B.C.", "C-suite"]),
    ("A", ["A", "a", "Answer: A", "(a) Lyon", "A is right.", "Vitamin A helps.", "A. Lyon", "Option A seems best"],
     ["It is a close call, but B.", "A close call: B.", "U.S.A.", "N/A", "Q&A", "A+", "B is a 10"]),
    ("I", ["World War I."], ["I think B.", "I'm for B."]),
    ("D", ["D"], ["I'd say B."]),
    ("北京", ["首都是北京市。"], ["南京"]),
    ("三", ["是三个"], ["是十三个"]),
    ("서울", ["수도는 서울입니다."], ["부산"]),
    ("กรุงเทพ", ["คือกรุงเทพมหานคร"], ["เชียงใหม่"]),
    ("राम", ["वह राम है"], ["रामायण"]),
    ("cafe", ["A cafe."], ["cafe\u0301"]),
]  # fmt: skip


@pytest.mark.parametrize(("expected", "holding", "lacking"), SAMPLES, ids=[sample[0] for sample in SAMPLES])
def test_contains_finds_whole_words_and_whole_numbers(expected, holding, lacking):
    assert [output for output in holding + lacking if measure("contains", output, expected).passed] == holding


@given(st.decimals(-9999, 9999, places=1), st.integers(-9999, 9999), st.sampled_from(["{:,}", "{}"]))
def test_a_number_is_found_only_in_an_equal_one(given, expected, form):
    for number in (given, int(given), expected, expected * 10):
        assert measure("contains", f"It is {form.format(number)}.", str(expected)).passed is (number == expected)


@given(st.text(min_size=1).filter(str.strip))
def test_every_answer_holds_itself(text):
    assert measure("contains", text, text).passed


def test_in_doubt_a_wanted_word_is_missing_and_a_forbidden_one_is_there():
    for kind, fields in [
        ("contains_any", {}),
        ("contains_all", {}),
        ("contains_all", {"negate": True}),
        ("contains_none", {}),
    ]:
        assert measure(kind, "It is 4.5", strings="4", where="word", **fields).passed is False
    assert measure("contains_none", "首都是北京市", strings="北京", where="word").passed is False


def test_the_other_kinds_find_substrings_by_default():
    assert measure("contains_any", "1440", strings="144").passed is True
