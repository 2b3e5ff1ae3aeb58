"""The samples here are model-written and model-labelled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from branchmark.metrics.choices import chosen
from branchmark.model.test import Test
from tests.metrics.scoring import measure

QUESTION = "Which city is the capital of France?\nA. Lyon\nB. Paris\nC. Nice\nD. Paris, Texas"
PICKS = {
    "B": [
        "B", "b", "B.", "(B)", "**B**", "B) Paris", "b) Paris", "Answer: B", "ANSWER: $B$", "The answer is (b).",
        "The correct answer is **B. Paris**.", "A quick check shows that the answer is B", "\\boxed{\\text{B}}",
        "I think B is correct.", "I'd go with option B because A is in the south.", '{"answer": "B"}', "Paris",
        "The capital of France is Paris.", "The answer is A. Wait, no. The answer is B.", "<answer>B</answer>",
        "A. Lyon: no.\nB. Paris: yes.\nC. Nice: no.\n\nAnswer:\nB", "Option A is wrong, which leaves option B.",
        "B\n\nLyon (A) is only the third city.", "The answer is not A. It's B.", "答案是B",
        "The answer is a city: Paris.", "The answer is B, and I am sure.", "Final answer: [B]", "Answer - B",
        "I would pick B, as Lyon comes second.", '{"choice": "B", "confidence": 0.9}', "La respuesta correcta es B.",
        "Looking at the options, (B) fits best.", "At first I thought C, but the answer is actually B.",
        "Option B: Paris", "The answer is B, although A is close.", "Nice is tempting, but I'll go with Paris.",
        "(A) Lyon is large.\n(B) Paris is larger.\n\nThe most fitting choice for a capital would be (B) Paris.",
        "(A) is small. (C) is too.\nSo it is \\boxed{\\text{Paris}}.", "The answer is (A). No: \\boxed{Paris}",
        "The answer choices are: (A) Lyon, (B) Paris, (C) Nice.\nTherefore (B) Paris fits the question.",
        "The answer is B, and A is wrong.", "The best answer is B. The second best answer is A.",
        "Answer: B\n\nA) Lyon is in the south.", "B. Paris\n\nIt is Lyon that is best known for food.",
        "Answer:\nA. Lyon: no.\nB. Paris: yes.\n\nSo B is correct.", "## Answer\nB",
        "\\boxed{Paris} or \\boxed{B}", "\\boxed{A} or \\boxed{B}",
        "The answer is A. Wait, no, it's B.", "The answer is A. Actually, B is correct.", "Answer: A\nCorrection: B",
        "Many think the answer is A, but it is B.", "The answer is A? No. B.", "No doubt it is B.",
        "The answer is B. Actually, it is also bigger than Lyon.", "Answer: B. Wait, (A) lies south, so yes.",
        "Answer: B. Actually, A and C are both in the south.", "The answer is B. Wait, (A) Lyon: no, too small.",
        "The answer is B. The second city is actually (A) Lyon.", "The answer is A. Hmm, it is actually B.",
    ],
    "A": [
        "A", "The answer is A because it is central.", "Answer: A. Lyon",
    ],
    "D": [
        "Paris, Texas", "It has to be Paris, Texas.",
    ],
    "AC": [
        "A, C", "ANSWER: A,C", "Answer: C and A", "The correct answers are (A) Lyon and (C) Nice.",
        "A and C are correct.", "Answer: AC", "\\boxed{A, C}", "The correct options are:\n- A) Lyon\n- C) Nice",
        "Lyon and Nice", "answer: a, c", "\\boxed{A} and \\boxed{C}", '{"answer": ["A", "C"]}', "A. Lyon\nC. Nice",
    ],
    "ABCD": [
        "Answer: A, B, C, D",
    ],
    None: [
        "Paris is the capital. It is Lyon that lies south.",
        "The answer is (A) Lyon or (B) Paris.", "Answer: A/B", "Either B or D.",
        "(B) Paris is large.\nThe answer is \\boxed{\\text{None of the above}}.", "D or B, I can't tell.",
        "I don't pick B.", "(B) Paris is not the capital.",
        "If the answer is B, I am surprised. Or is it Nice or Lyon?", "", "I don't know.", "A or B",
        "The answer is A or B.", "A good question!", "Lyon or Paris", "It is not Paris.", "The answer is Bordeaux.",
        "(B) is wrong.", "I doubt it is B.", "It is unlikely to be Paris.", "A city other than Paris.",
        "Option B can be ruled out.", "Neither Paris nor Rome.",
        "<answer>A</answer> or <answer>B</answer>", "The answer is A, or the answer is B.", "Answer: A or Answer: B",
    ],
}  # fmt: skip


@pytest.mark.parametrize(("output", "letter"), [(text, letter) for letter, texts in PICKS.items() for text in texts])
def test_the_option_that_an_output_picks(output, letter):
    assert chosen(output, QUESTION) == set(letter or "")


@pytest.mark.parametrize("expected", ["B", "b", "(B)", "B. Paris", "Paris"])
def test_the_expected_option_is_a_letter_or_its_text(expected):
    test = Test(prompt=QUESTION, expected=(expected,))
    assert [measure("multiple_choice", output, test=test).passed for output in "BC"] == [True, False]


@pytest.mark.parametrize("expected", ["A, C", "C,A", "a and c", "(A), (C)"])
def test_several_expected_letters_mean_all_of_them_and_no_others(expected):
    test = Test(prompt=QUESTION, expected=(expected,))
    outputs = ["ANSWER: A,C", "A", "A, B, C", "A or C"]
    assert [measure("multiple_choice", output, test=test).passed for output in outputs] == [True, False, False, False]


@pytest.mark.parametrize(
    ("output", "letter"),
    [("The answer is 4.", "A"), ("It is -4", "B"), ("Answer: 4.5", "C"), ("It is 44", ""), ("4.2", "")],
)
def test_an_option_that_is_a_number_is_read_whole(output, letter):
    assert chosen(output, "x?\nA) 4\nB) -4\nC) 4.5") == set(letter)


PIECES = [*"ABCIaİ(){},.\n ", " and ", " or ", "Answer: ", "\\boxed{", "Paris", " is correct", "so ", "not "]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_text_breaks_it(text):
    assert len(text) == 1 or chosen(text, QUESTION) <= set("ABCD")
