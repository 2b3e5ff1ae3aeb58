"""Three ways to find passages in the sample's FAQ, which is model-written and describes no real shop."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

Retriever = Literal["keyword", "bm25", "hybrid"]

_STOP_WORD = re.compile(
    r"a|an|and|are|at|be|by|can|do|does|for|from|get|how|i|if|in|is|it|m|me|my|of|on|or|our|s|should|t|the|there|to|we"
    r"|what|when|where|which|who|will|with|you|your"
)
_SUFFIX = re.compile(r"(?<=\w{3})(ation|ing|ed|es|s|e|y)$")
_K1, _B = 1.2, 0.75


@dataclass(frozen=True)
class Passage:
    id: str
    title: str
    text: str

    @property
    def whole(self) -> str:
        return f"{self.title} {self.text}"


@cache
def faq() -> list[Passage]:
    with Path(__file__).with_name("faq.csv").open(encoding="utf-8", newline="") as file:
        return [Passage(**row) for row in csv.DictReader(file)]


def retrieve(question: str, retriever: Retriever, top_k: int) -> list[Passage]:
    """Best first. A passage that has nothing in common with the question is left out."""
    scores = _SCORERS[retriever](question)
    ranked = sorted(zip(scores, faq(), strict=True), key=lambda pair: -pair[0])
    return [passage for score, passage in ranked[:top_k] if score > 0]


def coverage(question: str, text: str) -> float:
    """The share of the question that the text holds, in trigrams weighted by inverse document frequency."""
    asked = _trigrams(question)
    total = sum(_idf(_trigrams, gram) for gram in asked)
    held = _trigrams(text)
    return sum(_idf(_trigrams, gram) for gram in asked if gram in held) / total if total else 0.0


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _stems(text: str) -> Counter[str]:
    return Counter(_SUFFIX.sub("", word) for word in _words(text) if not _STOP_WORD.fullmatch(word))


def _trigrams(text: str) -> Counter[str]:
    return Counter(f" {stem} "[start : start + 3] for stem in _stems(text) for start in range(len(stem)))


Terms = Callable[[str], Counter[str]]


@cache
def _index(terms: Terms) -> tuple[list[Counter[str]], Counter[str]]:
    """Each passage's terms, and the number of passages that hold each term."""
    passages = [terms(passage.whole) for passage in faq()]
    return passages, Counter(term for passage in passages for term in passage)


def _idf(terms: Terms, term: str) -> float:
    frequency = _index(terms)[1][term]
    return math.log(1 + (len(faq()) - frequency + 0.5) / (frequency + 0.5))


def _keyword(question: str) -> list[float]:
    """Counts the words in common, exactly as they are spelt."""
    asked = set(_words(question))
    return [len(asked.intersection(_words(passage.whole))) for passage in faq()]


def _bm25(question: str, terms: Terms = _stems) -> list[float]:
    passages, _ = _index(terms)
    mean_length = sum(passage.total() for passage in passages) / len(passages)
    asked = {term: _idf(terms, term) for term in terms(question)}

    def score(passage: Counter[str]) -> float:
        damping = _K1 * (1 - _B + _B * passage.total() / mean_length)
        return sum(idf * passage[term] / (passage[term] + damping) for term, idf in asked.items() if term in passage)

    return [score(passage) for passage in passages]


def _hybrid(question: str) -> list[float]:
    """BM25 on words plus BM25 on character trigrams, which tolerate typos."""
    return [words + letters / 4 for words, letters in zip(_bm25(question), _bm25(question, _trigrams), strict=True)]


_SCORERS: dict[Retriever, Callable[[str], list[float]]] = {"keyword": _keyword, "bm25": _bm25, "hybrid": _hybrid}
