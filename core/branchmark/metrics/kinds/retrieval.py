"""Metrics of what the application retrieved, against a test's expected sources."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal

import orjson
from pydantic import Field

from branchmark.formats import shorten
from branchmark.metrics.base import (
    CONTEXT,
    OUTPUT,
    SOURCES,
    Case,
    Metric,
    Need,
    Score,
    Share,
    fold,
    quoted,
)
from branchmark.metrics.kinds.text import holds

_LABEL = re.compile(r"\[([^\]\n]+)\]|([^\n]+?)(?::\s|\n|\t| [-–—|] )")
_NAMING_KEY = re.compile(r"(?:^|_)(?:id|source|url|uri|title|name|path|file|filename|text|content)$|[a-z]Id$")


class Retrieval(Metric):
    reads_json: ClassVar = True
    graded: ClassVar = True
    argument: ClassVar = "k"
    k: int = Field(10, ge=1, title="k")
    """How many of the retrieved items count, best first."""
    match: Literal["name", "passage"] = "name"
    """`name`: an item is the source, opens with it as a label (`faq-7: …`, `[faq-7] …`), or is a JSON object with it
    as its id, source, URL or title. `passage`: the item's text holds the source anywhere, as whole words."""

    @property
    def needs(self) -> Sequence[Need]:
        return OUTPUT if self.field else CONTEXT, SOURCES

    def retrieved(self, case: Case) -> list[str]:
        """The first k items: of the reply's context, or of the list in the metric's field."""
        if not self.field:
            return case.reply.context[: self.k]
        from branchmark.metrics.field import as_text
        from branchmark.metrics.json_answers import whole_json

        value = whole_json(case.reply.output)
        return list(map(as_text, value[: self.k] if isinstance(value, list) else [] if value is None else [value]))

    def ranks(self, case: Case) -> dict[str, list[int]]:
        """Where each expected source comes, from 1."""
        readings = [_names(item) if self.match == "name" else {_normalized(item)} for item in self.retrieved(case)]
        ranks: dict[str, list[int]] = {}
        for source in filter(None, map(_normalized, case.test.sources)):
            found = (
                rank
                for rank, texts in enumerate(readings, 1)
                if source in texts or (self.match == "passage" and any(holds(text, source, "word") for text in texts))
            )
            ranks[source] = list(found)
        return ranks

    def missed(self, case: Case, missing: list[str]) -> str:
        """Shows what was retrieved too, because a wrong context path would otherwise look like bad retrieval."""
        if not (items := self.retrieved(case)):
            return f"Missing {quoted(*missing)}."
        return (
            f"Missing {quoted(*missing)}. Retrieved {quoted(*map(_short_name, items))}.{self._advice(items, missing)}"
        )

    def none_found(self, case: Case, sources: Iterable[str], threshold: float) -> Score:
        reason = f"No expected source is in the first {self.k}." if self.retrieved(case) else "Nothing was retrieved."
        return Score(threshold == 0, 0.0, f"{reason} {self.missed(case, list(sources))}")

    def _advice(self, items: list[str], missing: list[str]) -> str:
        if self.match != "name":
            return ""
        if any(" " in source and holds(_normalized(item), source, "word") for source in missing for item in items):
            return " An item's text holds the source. To count that, set `match` to `passage`."
        if all(len(_names(item)) == 1 and len(item.split()) > 2 for item in items):
            return " These have no id or title. If the sources are ids, the context must hold them: $.sources[*]."
        return ""


class RecallAtK(Retrieval):
    """The expected sources are among the first k retrieved.

    Its value is the share of them that are.
    """

    kind: ClassVar = "recall_at_k"
    title: ClassVar = "Retrieval recall@k"
    k: int = Field(5, ge=1, title="k")
    threshold: Share = 1.0
    """The lowest share that passes."""

    async def score(self, case: Case) -> Score:
        ranks = self.ranks(case)
        missing = [source for source, own in ranks.items() if not own]
        found = len(ranks) - len(missing)
        is_empty = not (found or self.retrieved(case))
        reason = "Nothing was retrieved." if is_empty else f"{found} of {len(ranks)} in the first {self.k}."
        value = found / len(ranks)
        return Score(value >= self.threshold, value, f"{reason} {self.missed(case, missing)}" if missing else reason)

    def summary(self) -> str:
        return f"{self.threshold:.0%} of the expected sources are among the first {self.k} retrieved."


class ReciprocalRank(Retrieval):
    """An expected source comes early among those retrieved.

    Its value is 1 over the rank of the first one, or 0 past k. The mean over a run is the MRR.
    """

    kind: ClassVar = "mrr"
    title: ClassVar = "Retrieval MRR"
    threshold: Share = 0.5
    """The lowest value that passes: 0.5 is second place."""

    async def score(self, case: Case) -> Score:
        ranks = self.ranks(case)
        rank = min((own[0] for own in ranks.values() if own), default=None)
        if rank is None:
            return self.none_found(case, ranks, self.threshold)
        return Score(1 / rank >= self.threshold, 1 / rank, f"The first expected source has rank {rank}.")

    def summary(self) -> str:
        return f"The reciprocal rank of the first expected source is at least {self.threshold:g}."


class Ndcg(Retrieval):
    """The expected sources come first among those retrieved.

    Its value is the normalized discounted cumulative gain. Each source gains 1 where it first comes, discounted by
    log2(rank + 1), and the sum is divided by that of the best order. A missing source lowers it.
    """

    kind: ClassVar = "ndcg"
    title: ClassVar = "Retrieval nDCG@k"
    threshold: Share = 0.8
    """The lowest value that passes. One source in second place gives 0.63."""

    async def score(self, case: Case) -> Score:
        ranks = self.ranks(case)
        firsts = sorted({own[0] for own in ranks.values() if own})  # an item that holds two sources gains once
        if not firsts:
            return self.none_found(case, ranks, self.threshold)
        missing = [source for source, own in ranks.items() if not own]
        value = _gain(firsts) / _gain(range(1, min(self.k, len(firsts) + len(missing)) + 1))
        reason = f"nDCG is {value:.2f}, and {self.threshold:g} passes. {_placed(firsts)}"
        return Score(value >= self.threshold, value, f"{reason} {self.missed(case, missing)}" if missing else reason)

    def summary(self) -> str:
        return f"The nDCG of the first {self.k} retrieved is at least {self.threshold:g}."


class ContextPrecision(Retrieval):
    """The retrieved items that are expected sources come before those that are not.

    Its value is the mean of the precision at the rank of each such item, as in Ragas. Every chunk of a source counts.
    A missing source does not lower it, so use it beside `recall_at_k`.
    """

    kind: ClassVar = "context_precision"
    title: ClassVar = "Context precision"
    threshold: Share = 0.8
    """The lowest value that passes. One source in second place gives 0.5."""

    async def score(self, case: Case) -> Score:
        ranks = self.ranks(case)
        hits = sorted({rank for own in ranks.values() for rank in own})
        if not hits:
            return self.none_found(case, ranks, self.threshold)
        value = math.fsum(found / rank for found, rank in enumerate(hits, 1)) / len(hits)
        reason = f"Context precision is {value:.2f}, and {self.threshold:g} passes. {_placed(hits)}"
        return Score(value >= self.threshold, value, reason)

    def summary(self) -> str:
        return f"The context precision of the first {self.k} retrieved is at least {self.threshold:g}."


def _gain(ranks: Iterable[int]) -> float:
    return math.fsum(1 / math.log2(rank + 1) for rank in ranks)


def _placed(ranks: list[int]) -> str:
    return f"Expected sources are at rank {shorten(', '.join(map(str, ranks)), 80)}."


def _normalized(text: str) -> str:
    return " ".join(fold(text, ignore_case=True).split())


def _short_name(item: str) -> str:
    """An object's shortest name is its id, as a rule."""
    return min(filter(None, _names(item)), key=lambda name: (len(name), name)) if item.startswith("{") else item


def _names(item: str) -> set[str]:
    """The names of a retrieved item. Looking anywhere in its text would find the source "7" in "step 7"."""
    names = [item]
    if item.startswith("{"):
        try:
            record = orjson.loads(item)
        except orjson.JSONDecodeError:
            record = {}
        for part in (record, *(inner for inner in record.values() if isinstance(inner, dict))):
            names += [str(value) for key, value in part.items() if _NAMING_KEY.search(key)]
    elif label := _LABEL.match(item[:1000].lstrip()):
        names.append(label[1] or label[2])
    return set(map(_normalized, names))
