"""The metric for multiple-choice questions."""

from typing import ClassVar

from branchmark.metrics.base import OUTPUT, PROMPT, Case, Metric, Need, Score
from branchmark.metrics.choices import Letters, chosen, key_of
from branchmark.model.test import Test


class MultipleChoice(Metric):
    """The output picks the expected option.

    The expected answer is a letter, the text of an option in the prompt, or letters such as `A, B`, which means all of
    them and no others. The last answer that the output states counts, as letters or as the options' text. "A or B"
    fails; of two `\\boxed{}` answers with "or" between them, the last counts.
    """

    kind: ClassVar = "multiple_choice"
    title: ClassVar = "Multiple choice"
    needs: ClassVar = (
        OUTPUT,
        PROMPT,
        Need("expected", lambda test: None if _keys(test) else "an option's letter as the expected answer"),
    )

    async def score(self, case: Case) -> Score:
        keys, letters = _keys(case.test), chosen(case.reply.output, case.test.text)
        if letters in keys:
            return Score(True, 1.0, f"It picks {_listed(letters)}.")
        picks = f"picks {_listed(letters)}" if letters else "settles on no option"
        return Score(False, 0.0, f"It {picks}, and {' or '.join(map(_listed, keys))} is expected.")


def _keys(test: Test) -> list[Letters]:
    return [key for expected in test.expected if (key := key_of(expected, test.text))]


def _listed(letters: Letters) -> str:
    return " + ".join(sorted(letters))
