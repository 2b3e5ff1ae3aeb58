from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from branchmark.metrics.definitions import define
from branchmark.metrics.numbers import last_number
from branchmark.metrics.stated import answer_number
from branchmark.model.test import Test
from tests.metrics.scoring import measure, scorer_of

WRITTEN = {
    "18": [
        "18", "18.", "$18.00", "**18**", "\\boxed{18}", "16 - 3 = <<16-3=13>>13\n#### 18", "It is 18!", "18kg",
        "(18)", "The area is 18 m^2.", "18 cm²", "18 \\text{ m}^2", "It was 18 [1].", "18 [2][3]",
        "eighteen", "Eighteen eggs.", "\uff11\uff18", "\u0661\u0668", "the 18th",
        "18, which is one of the largest", "6 times 3, so the answer is eighteen", "1,2,18", "- 18",
        "[18]", "x = [18]", "$\\$18$", "018", "--18", "18 m", '{"answer": 18}', "18 t of CO2", "The answer is [18]",
    ],
    "-5": [
        "-5", "−5", "It is –5 °C", "-$5", "$-5", "negative 5", "minus five", "x=-5", "3 - 8 = -5", "(-5)", "**-5**",
        "\\boxed{-5}", "3, -5",
    ],
    "1234567": [
        "1,234,567", "1.234.567", "1 234 567", "1\u202f234\u202f567", "1'234'567", "12,34,567", "1{,}234{,}567",
        "1\\,234\\,567", "1,\\!234,\\!567", "1_234_567", "1.234567e6", "$1,234,567.00",
    ],
    "1234.5": [
        "1,234.50", "1.234,5", "1 234,50 €", "1234,5", "1234.5",
    ],
    "1500000": [
        "1.5 million", "$1.5M", "1,5 Million", "1.5 × 10^6", "1.5 \\times 10^{6}", "1.5×10⁶", "1.5E+06", "1500k",
        "one and a half million", "one million five hundred thousand", "15 lakh", "1.5\\text{ million}",
    ],
    "0.75": [
        ".75", "0,75", "0,750", "3/4", "3 / 4", "¾", "\\frac{3}{4}", "\\dfrac{6}{8}", "three quarters", "7.5e-1",
        "zero point seven five",
    ],
    "2.5": [
        "2 1/2", "2½", "2\\frac{1}{2}", "5/2", "two and a half", "1.5,2.5",
    ],
    "121": [
        "one hundred and twenty-one", "a hundred twenty one", "11^2", "11²",
    ],
    "24": [
        "two dozen", "2 dozen", "twenty-four",
    ],
}  # fmt: skip


@pytest.mark.parametrize(("text", "value"), [(text, value) for value, texts in WRITTEN.items() for text in texts])
def test_a_number_is_read_however_it_is_written(text, value):
    assert last_number(text).value == answer_number(text).value == Decimal(value)


@pytest.mark.parametrize("text", ["", "No one knows.", "That one is hard.", "none of them", "1/0"])
def test_these_hold_no_number(text):
    assert last_number(text) is None


@pytest.mark.parametrize(
    ("output", "expected", "fields", "passed"),
    [
        ("It is 50%.", "50", {}, True),
        ("0.5", "50 percent", {}, True),
        ("0.5%", "50%", {}, False),
        ("118", "18", {}, False),
        ("-18", "18", {}, False),
        ("18 at first, then 19", "18", {}, False),
        ("I do not know", "18", {}, False),
        ("5", "5 million", {}, False),
        ("9007199254740993", "9007199254740992", {}, False),
        ("1" + "0" * 300, "2" + "0" * 300, {}, False),
        ("2/6", "1/3", {}, True),
        ("0.33", "1/3", {}, False),
        ("0.33", "1/3", {"tolerance": 0.01}, True),
        ("1.1", "1", {"tolerance": 0.1}, True),
        ("102", "100", {"relative_tolerance": 0.01}, False),
        ("1.234", "1234", {}, False),
        ("1.234", "1234", {"decimal_comma": True}, True),
        ("7", ("6", "7"), {}, True),
    ],
)
def test_numeric_match(output, expected, fields, passed):
    assert measure("numeric_match", output, expected, **fields).passed is passed


def test_it_does_not_apply_without_a_number_to_expect():
    why = scorer_of(define("n", "numeric_match")).unscorable(Test(expected=("Paris",)))
    assert why == "n needs a number in the expected answer"


@given(
    st.decimals(-(10**12), 10**12, places=2),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["", " €", "."]),
)
def test_any_amount_is_read_in_any_locale(amount, marks, ending):
    written = f"{amount:,}".translate(str.maketrans(",.", marks))
    assert last_number(f"Of 3 items the total comes to {written}{ending}").value == amount


PIECES = [*"0123456789.,-/^e %$½²\n={}[]", "\\frac{", "one", " million", "×10^", "\\boxed{", "Answer: ", "**", " or "]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_text_breaks_it(text):
    assert measure("numeric_match", text, "7", tolerance=0.5).error is None


def test_a_minus_sign_needs_no_space_in_chinese():
    assert measure("numeric_match", "答案是-5", "-5").passed


@pytest.mark.parametrize(
    "expected", ["12:30", "9:30 PM", "2024-03-01", "01/03/2024", "01.03.2024", "3:4", "2\\sqrt{5}", "(3, 4)"]
)
def test_a_time_or_date_is_not_compared_by_its_last_number(expected):
    scorer = scorer_of(define("n", "numeric_match"))
    assert "needs a number" in scorer.unscorable(Test(prompt="q", expected=(expected,)))


STATES_18 = [
    r"She makes $\boxed{18}$ dollars in 4 weeks.", r"\boxed{\$18.00} for 9 eggs", r"\boxed{x = 18} after 2 steps",
    r"\boxed{18 \text{ eggs in 4 weeks}}", r"\boxed{\frac{36}{2}} of 40", r"\boxed{18^\circ} at 5",
    r"\boxed{18\,\text{cm}^2}", r"First \boxed{9}, and then \boxed{18} for 2.", "It is 18.\nPut it in \\boxed{}.",
    "<answer>18</answer> 3 checks", "The answer is 18.\n\nCheck: 18 - 9 = 9.",
    "The answer is 18, since 9 eggs sell at $2.", "The answer is 18 (9 x 2).",
    "The answer is 9 * 2 = 18 dollars for 3 days.", "Answer: m+n = 11+7 = 18", "**Answer:** $18 per day for 9 eggs",
    "The answer is 8. No, wait: the answer is 18.", "The answer is 8. Wait, no, it is 18.",
    "#### 18\nI used 3 steps.", "#### 1. Eggs\nShe has 9.\n#### 2. Money\nShe makes 18.",
    '{"answer": 18, "confidence": 0.9}', "9 are left.\n### Final Answer\nShe makes $18.\n\nCheck: 18 / 2 = 9",
    "Answer: She has 16 eggs. She sells 9 for 18.", "Answer: 16 - 7 = 9 eggs are left.\nThey sell for 18.",
    "Answer:\n1. She has 9.\n2. She makes 18.", "She makes **$18** in 1 day.", "**Step 3:** she makes 18",
    "**9** eggs at 2 each = 18", "18\n\nShe sells 9 at $2.", "If the answer is 9, she loses. She makes 18.",
    "It is 18, not 9.", "The answer is not 9 but 18.", "$18/day", "The answer is 36/2 or 18.",
    "La respuesta es 18, en 4 semanas.", "答案是18。共3步", r"\boxed{18} This answer is for 4 weeks.",
    "The answer is eighteen.", r"The final answer is $\boxed{18}$. I hope it is correct.", "Total - 18",
    "In all, 18", "Answer: 18\nConfidence: 90%", r"\boxed{4\sqrt{20} \approx 18}",
    "She sells eggs (9 of them, at $2) for 18.",
    '{"result": 18, "steps": 3}', '```json\n{"Result": "$18", "steps": 3}\n```', "{'result': 18, 'steps': 3}",
    'Here: {"eggs": 18, "note": "in 3 steps"} Done.', '{"result": {"value": 18, "error": 2}, "steps": 3}',
    '{"reply": "She makes 18."}', '{"answer": "9 * 2 = 18", "steps": 3}', "Result: 18\nSteps: 3",
    'Given {"a": 9, "b": 2}, it is 18.', "He needs at least 18.", "No more than 18.", "It is spread over 18 days.",
    "9 is less than 20, so she makes 18.", "It will be 18", "<b>18</b>", "9 * 2 -> 18", "> 18",
    '{"result": "success", "count": 18}', '{"answer": "Step 1: 9 eggs.\\nStep 2: she makes 18."}',
    '{"result": "9 eggs at 2 each make 18"}', 'The answer is 18.\n{"confidence": 0.9}', "Total: 18\nResult: pass",
    '{"result": "18 eggs", "steps": 3}', "Result: 9\nAnswer: 18", "Result: 9\nFinal: 18",
    'The answer is 18. I used {"value": 9}', r'\boxed{18} from {"result": 9}', 'Answer: {"result": 18, "steps": 3}',
]  # fmt: skip
NO_NUMBER = [
    "It is less than 18", "More than $18.", "It is under **18**.", "It's over 18", "fewer than eighteen", "It is < 18",
    "Answer: greater than 18", "It cannot be 18", "18 is wrong.", "It is not equal to 18", "x != 18",
    '{"apples": 7, "steps": 3}', '{"result": null, "steps": 3}', '{"result": [7, 3]}',
    "The answer is 2 hours and 30 minutes.",
    r"\boxed{3\pi}", r"\boxed{2\sqrt{5}}", r"\boxed{\sqrt{5}}", r"\boxed{\frac{\pi}{2}}", r"\boxed{\frac{3}{x}}",
    "3π", "√5", r"\boxed{\frac{\sqrt{3}}{2}}", r"\boxed{\frac{1+x}{3}}", r"\boxed{(7, 4)}", "(7,4)", "[0, 1)",
    r"\boxed{1, 2}", r"\boxed{1,2,18}", r"\boxed{x+1}", r"\boxed{2x}", r"\boxed{2^n}", r"\boxed{e^2}", r"\boxed{5!}",
    r"\boxed{3+4i}", r"\boxed{x < 3}", r"\boxed{\log_2 3}", r"\boxed{x=3, y=4}",
    r"\boxed{\left( 3, \frac{\pi}{2} \right)}", r"It is 5, so \boxed{\text{none}}", r"\boxed{\pm 2}",
    r"\boxed{\begin{pmatrix} 1 \\ 2 \end{pmatrix}}", r"\boxed{\sin 30}", r"\boxed{8} or \boxed{9}",
    "The answer is 8 or 9.", "It is 8 or 9", "20 - 18", "10-18", "10–18", "20 minus 18", "So 9 * 2",
    "The answer is 9 + 9.", "It is sqrt(2)", "It is pi/2", "At 12:30", "The answer is not 18.", "Between 10 and 18",
    "The answer is 10 to 18.", r"\boxed{2(x+1)}", r"\boxed{\sqrt[3]{2}}", "<answer>8</answer> or <answer>9</answer>",
    "The answer is 8. Or the answer is 9.", r"$\boxed{8}$, or maybe $\boxed{9}$",
]  # fmt: skip


@pytest.mark.parametrize("text", STATES_18)
def test_the_stated_answer_counts_and_else_the_last_number(text):
    assert answer_number(text).value == 18


@pytest.mark.parametrize("text", NO_NUMBER)
def test_an_expression_or_a_choice_of_guesses_is_no_number(text):
    assert answer_number(text) is None
