"""The metric for classifiers."""

from functools import lru_cache
from typing import ClassVar

from pydantic import Field

from branchmark.metrics.base import EXPECTED, OUTPUT, Case, Metric, Score, Text, answers, quoted
from branchmark.metrics.labels import Classes, words_of


class Label(Metric):
    """The output names the expected class.

    The classes are the test set's expected answers, whatever their case and punctuation. A stated class, as in
    "Label: spam", counts first, then one that stands alone, then the only one that is mentioned. "Not spam" and "spam
    or ham" name none, which is wrong. With it, a run can be scored by a statistic such as `macro_f1`.
    """

    kind: ClassVar = "label"
    title: ClassVar = "Label"
    picks_one: ClassVar = True
    needs: ClassVar = (OUTPUT, EXPECTED)

    classes: list[Text] = Field([], max_length=1000)
    """Further classes that an answer may name, though no test expects them."""

    async def score(self, case: Case) -> Score:
        expected = answers(case.test)
        right, classes = set(map(words_of, expected)), _classes(case.context.classes, *self.classes)
        if not right <= classes.names.keys():  # a held-out test's own
            classes = _classes(case.context.classes, *self.classes, *expected)
        named = classes.named_in(case.reply.output)
        if named is not None and words_of(named) in right:
            return Score(True, 1.0, f"It names {quoted(named)}.", named)
        names = "no one class" if named is None else quoted(named)
        return Score(False, 0.0, f"It names {names}, and {quoted(*expected)} is expected.", named)


@lru_cache(maxsize=32)
def _classes(known: tuple[str, ...], *further: str) -> Classes:
    return Classes([*known, *further])
