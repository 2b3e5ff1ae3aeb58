"""Metrics that look for text in the output."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from branchmark.endpoints.replies import whole_characters
from branchmark.metrics.base import (
    ADVANCED,
    EXPECTED,
    OUTPUT,
    Case,
    Metric,
    MetricError,
    Need,
    Score,
    Share,
    Text,
    answers,
    fold,
    quoted,
)
from branchmark.metrics.js_patterns import code_units, python_pattern
from branchmark.metrics.patterns import PATTERN_SECONDS, compile_pattern, search
from branchmark.metrics.threads import in_thread, time_limited
from branchmark.metrics.words import has_whole, has_word

Where = Literal["anywhere", "word", "start", "whole"]

# An edit distance costs the product of the two lengths. These take about a millisecond, and under a second.
QUICK_COMPARISONS = 10**7
MAX_COMPARISONS = 10**10


def _as_texts(given: Any) -> Any:
    """In YAML, people write one string without a list, and numbers without quotes."""
    items = given if isinstance(given, list) else [given]
    return [str(item) if type(item) is int else item for item in items]


Texts = Annotated[list[Text], BeforeValidator(_as_texts), Field(min_length=1, max_length=10_000)]


def holds(text: str, part: str, where: Where) -> bool:
    if where == "anywhere":
        return part in text
    if where == "start":
        return text.lstrip().startswith(part)
    if where == "whole":
        return text.strip() == part.strip()
    return has_word(text, part)


class ExactMatch(Metric):
    """The output is the expected answer.

    Space around either is left out.
    """

    kind: ClassVar = "exact_match"
    title: ClassVar = "Exact match"
    needs: ClassVar = (OUTPUT, EXPECTED)
    ignore_case: bool = False
    """Treat capital and small letters alike."""
    ignore_punctuation: bool = False
    """Leave out punctuation and the amount of space. Marks that carry meaning stay, as in 1.5, -3, 5% and C#."""

    async def score(self, case: Case) -> Score:
        output = fold(case.reply.output.strip(), self.ignore_case)
        for answer in answers(case.test):
            if fold(answer, self.ignore_case) == output:
                return Score(True, 1.0, "It is the expected answer.")
        if self.ignore_punctuation:
            from branchmark.metrics.punctuation import same_but_for_punctuation

            if any(same_but_for_punctuation(fold(answer, self.ignore_case), output) for answer in answers(case.test)):
                return Score(True, 1.0, "It is the expected answer, but for punctuation.")
        return Score(False, 0.0, "It is not the expected answer.")

    def summary(self) -> str:
        return "The output is the expected answer" + (", but for punctuation." if self.ignore_punctuation else ".")


class Contains(Metric):
    """The output holds the expected answer, as whole words and whole numbers."""

    kind: ClassVar = "contains"
    title: ClassVar = "Contains the expected answer"
    needs: ClassVar = (OUTPUT, EXPECTED)
    ignore_case: bool = True
    """Treat capital and small letters alike."""
    whole_words: bool = True
    """Do not find "4" in "42", "4.5" or "-4", or "no" in "nothing". Without it, any substring will do."""

    async def score(self, case: Case) -> Score:
        output, expected = case.reply.output, answers(case.test)
        for answer in expected if self.whole_words else ():
            if has_whole(output, answer, self.ignore_case):
                return Score(True, 1.0, "It holds the expected answer.")
        folded = fold(output, self.ignore_case)
        if not any(fold(answer, self.ignore_case) in folded for answer in expected):
            return Score(False, 0.0, "It does not hold the expected answer.")
        if self.whole_words:
            return Score(False, 0.0, "It holds the expected answer only as part of another word, number or phrase.")
        return Score(True, 1.0, "It holds the expected answer.")

    def summary(self) -> str:
        return super().summary() if self.whole_words else "The output holds the expected answer, even inside a word."


class Strings(Metric):
    argument: ClassVar = "strings"
    strings: Texts
    """What to look for."""
    ignore_case: bool = True
    """Treat capital and small letters alike."""
    where: Where = "anywhere"
    """Anywhere in the output, as a whole word, at its start, or as the whole of it."""
    verbatim: bool = Field(False, json_schema_extra=ADVANCED)
    """Compare character for character: space around the output counts, and so does the shape of quotes."""

    @cached_property
    def _folded(self) -> list[tuple[str, str]]:
        return [(string, fold(string, self.ignore_case)) for string in self.strings]

    def found_in(self, text: str, *, wanted: bool = True) -> list[str]:
        """In doubt, a word that is wanted is missing, and one that is forbidden is there."""
        if self.verbatim:
            return [string for string in self.strings if self._holds_verbatim(text, string)]
        if wanted and self.where == "word":
            return [string for string in self.strings if has_whole(text, string, self.ignore_case)]
        folded = fold(text, self.ignore_case)
        return [string for string, part in self._folded if holds(folded, part, self.where)]

    def _holds_verbatim(self, text: str, string: str) -> bool:
        if self.ignore_case:
            text, string = text.lower(), string.lower()
        if self.where == "start":
            return text.startswith(string)
        return text == string if self.where == "whole" else holds(text, string, self.where)

    def _summary_with(self, how_many: str) -> str:
        verb = {"start": "starts with", "whole": "is"}.get(self.where, "holds")
        return f"The output {verb} {how_many}{quoted(*self.strings)}."


class ContainsAny(Strings):
    """The output holds at least one of some strings."""

    kind: ClassVar = "contains_any"
    title: ClassVar = "Any of some strings"

    async def score(self, case: Case) -> Score:
        found = self.found_in(case.reply.output)
        return Score.of(bool(found), f"Found {quoted(*found)}." if found else f"Missing {quoted(*self.strings)}.")

    def summary(self) -> str:
        return self._summary_with("one of " if len(self.strings) > 1 else "")


class ContainsAll(Strings):
    """The output holds every one of some strings.

    Its value is the share that it holds.
    """

    kind: ClassVar = "contains_all"
    title: ClassVar = "All of some strings"
    graded: ClassVar = True
    negate: bool = False
    """Pass unless it holds them all."""

    async def score(self, case: Case) -> Score:
        found = set(self.found_in(case.reply.output, wanted=not self.negate))
        missing = [string for string in self.strings if string not in found]
        reason = f"Missing {quoted(*missing)}." if missing else "Found them all."
        if self.negate:
            return Score.of(bool(missing), reason)
        return Score(not missing, 1 - len(missing) / len(self.strings), reason)

    def summary(self) -> str:
        return self._summary_with("not all of " if self.negate else "all of ")


class ContainsNone(Strings):
    """The output holds none of some strings.

    In a conversation, no answer may hold one.
    """

    kind: ClassVar = "contains_none"
    title: ClassVar = "None of some strings"

    async def score(self, case: Case) -> Score:
        found = [string for said in case.reply.said for string in self.found_in(said, wanted=False)]
        return Score.of(not found, f"Found {quoted(*dict.fromkeys(found))}." if found else "Found none of them.")

    def summary(self) -> str:
        return self._summary_with("none of ")


class Regex(Metric):
    """A regular expression matches somewhere in the output."""

    kind: ClassVar = "regex"
    title: ClassVar = "Regular expression"
    argument: ClassVar = "pattern"
    javascript: bool = Field(False, title="JavaScript's syntax", json_schema_extra=ADVANCED)
    """The pattern is JavaScript's, without flags."""
    pattern: Text
    """In Python's syntax. `^` and `$` tie it to the output's start and end."""
    ignore_case: bool = False
    """Treat capital and small letters alike."""
    negate: bool = False
    """Pass where it does not match. In a conversation, no answer may match."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str, given: ValidationInfo) -> str:
        compile_pattern(python_pattern(pattern) if given.data.get("javascript") else pattern)
        return pattern

    @cached_property
    def _search(self) -> Callable[[str, float], str | None]:
        pattern = python_pattern(self.pattern) if self.javascript else self.pattern
        return partial(search, compile_pattern(pattern, self.ignore_case))

    async def score(self, case: Case) -> Score:
        for text in case.reply.said if self.negate else [case.reply.output]:
            found = await time_limited(self._search, code_units(text) if self.javascript else text, PATTERN_SECONDS)
            if found is not None:
                return Score.of(not self.negate, f"The pattern matches {quoted(whole_characters(found))}.")
        return Score.of(self.negate, "The pattern does not match.")

    def summary(self) -> str:
        return f"The output {'does not match' if self.negate else 'matches'} {quoted(self.pattern)}."


class Similarity(Metric):
    """The output is close to the expected answer, letter by letter.

    Its value is 1 less the Levenshtein distance as a share of the longer text.
    """

    kind: ClassVar = "similarity"
    title: ClassVar = "Fuzzy similarity"
    graded: ClassVar = True
    argument: ClassVar = "threshold"
    threshold: Share = 0.8
    """The lowest similarity that passes."""
    ignore_case: bool = True
    """Treat capital and small letters alike."""
    max_edits: int | None = Field(None, ge=0, json_schema_extra=ADVANCED)
    """Pass within this many edits, in place of the threshold."""
    reference: Text | None = Field(None, json_schema_extra=ADVANCED)
    """Compare with this text, in place of the expected answer."""
    verbatim: bool = Field(False, json_schema_extra=ADVANCED)
    """Space around the output counts, and so does the shape of quotes. As in JavaScript, an emoji is two characters."""

    @property
    def needs(self) -> Sequence[Need]:
        return (OUTPUT,) if self.reference else (OUTPUT, EXPECTED)

    async def score(self, case: Case) -> Score:
        output = self._compared(case.reply.output if self.verbatim else case.reply.output.strip())
        references = [self.reference] if self.reference else answers(case.test)
        compared = [await _compare(output, self._compared(text)) for text in references]
        value, edits = max(value for value, _ in compared), min(edits for _, edits in compared)
        if self.max_edits is not None:
            return Score(edits <= self.max_edits, value, f"Edits: {edits:,}, and {self.max_edits:,} are allowed.")
        return Score(value >= self.threshold, value, f"Similarity is {value:.1%}, and {self.threshold:.1%} passes.")

    def _compared(self, text: str) -> str:
        if self.verbatim:
            return code_units(text.lower() if self.ignore_case else text)
        return fold(text, self.ignore_case)

    def summary(self) -> str:
        close = f"{self.threshold:.0%} similar to" if self.max_edits is None else f"within {self.max_edits} edits of"
        return f"The output is {close} {quoted(self.reference) if self.reference else 'the expected answer'}."


async def _compare(output: str, reference: str) -> tuple[float, int]:
    """The similarity, and the number of edits."""
    from rapidfuzz.distance import Levenshtein

    longer, work = max(len(output), len(reference), 1), len(output) * len(reference)
    # With a cutoff the cost is the longer length times the cutoff, so long texts that are nearly equal still compare.
    cutoff = longer if work <= MAX_COMPARISONS else MAX_COMPARISONS // (2 * longer)
    distance = partial(Levenshtein.distance, output, reference, score_cutoff=cutoff)
    edits = distance() if work <= QUICK_COMPARISONS else await in_thread(distance)
    if edits > cutoff:
        raise MetricError(f"Texts of {len(output):,} and {len(reference):,} characters are too long to compare.")
    return (longer - edits) / longer, edits
