"""A multiple-choice test's options, as Inspect and Hugging Face give them: beside the question, not in it."""

from string import ascii_uppercase
from typing import Any

from branchmark.model.test import Test
from branchmark.testsets import cells
from branchmark.testsets.table import BadRow


def add_options(test: Test, given: Any) -> None:
    """Puts them in the prompt, lettered. Several right letters become the one answer `A, B`."""
    labels = None
    if isinstance(given, dict) and isinstance(given.get("text"), list):
        labels, given = given.get("label"), given["text"]
    elif isinstance(given, dict):
        labels, given = list(given), list(given.values())
    if not isinstance(given, list) or not 2 <= len(given) <= len(ascii_uppercase):
        raise BadRow(f'must be a list of 2 to 26 options such as ["Lima", "Quito"], but is {cells.shown(given)}')
    options, letters = [cells.scalar(option) for option in given], list(ascii_uppercase[: len(given)])
    letter_of = {letter: letter for letter in letters}
    if isinstance(labels, list):
        letter_of |= dict(zip(map(cells.text, labels), letters, strict=False))
    answers = [answer.strip() for answer in test.expected]
    if answers and all(answer in letter_of for answer in answers):
        test.expected = (", ".join(letter_of[answer] for answer in answers),)
    elif numbers := [answer for answer in answers if answer.isdecimal() and answer not in options]:
        raise BadRow(
            f"has no option {cells.shown(numbers[0])}, and options may be counted from 0 or from 1. "
            "Give the expected answer as a letter, or keep the column as a variable (--map choices=)"
        )
    lettered = list(zip(letters, options, strict=True))
    if not any(all(f"{letter}{mark} {text}" in test.prompt for letter, text in lettered) for mark in ").:"):
        test.prompt = "\n".join([test.prompt.rstrip(), "", *(f"{letter}) {text}" for letter, text in lettered)])
