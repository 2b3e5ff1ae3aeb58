"""Metrics of what the application retrieved, against a test's expected sources."""

import re
from typing import ClassVar, Literal

import orjson
from pydantic import Field

from branchmark.metrics.base import (
    CONTEXT,
    SOURCES,
    Case,
    Metric,
    Score,
    Share,
    fold,
    quoted,
)
from branchmark.metrics.kinds.text import holds

_LABEL = re.compile(r"\[([^\]\n]+)\]|([^\n]+?)(?::\s|\n|\t| [-–—|] )")
_NAMING_KEY = re.compile(r"(?:^|_)(?:id|source|url|uri|title|name|path|file|filename|text|content)$|[a-z]Id$")


class Retrieval(Metric):
    needs: ClassVar = (CONTEXT, SOURCES)
    graded: ClassVar = True
    argument: ClassVar = "k"
    k: int = Field(5, ge=1, title="k")
    """How many of the retrieved items count, best first."""
    match: Literal["name", "passage"] = "name"
    """`name`: an item is the source, opens with it as a label (`faq-7: …`, `[faq-7] …`), or is a JSON object with it
    as its id, source, URL or title. `passage`: the item's text holds the source anywhere, as whole words."""

    def ranks(self, case: Case) -> dict[str, int | None]:
        """Where each expected source first comes, from 1."""
        items = case.reply.context[: self.k]
        readings = [_names(item) if self.match == "name" else {_normalized(item)} for item in items]
        ranks: dict[str, int | None] = {}
        for source in filter(None, map(_normalized, case.test.sources)):
            found = (
                rank
                for rank, texts in enumerate(readings, 1)
                if source in texts or (self.match == "passage" and any(holds(text, source, "word") for text in texts))
            )
            ranks[source] = next(found, None)
        return ranks

    def missed(self, case: Case, missing: list[str]) -> str:
        """Shows what was retrieved too, because a wrong context path would otherwise look like bad retrieval."""
        if not case.reply.context:
            return f"Missing {quoted(*missing)}."
        items = case.reply.context[: self.k]
        return (
            f"Missing {quoted(*missing)}. Retrieved {quoted(*map(_short_name, items))}.{self._advice(items, missing)}"
        )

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
    threshold: Share = 1.0
    """The lowest share that passes."""

    async def score(self, case: Case) -> Score:
        ranks = self.ranks(case)
        missing = [source for source, rank in ranks.items() if rank is None]
        found = len(ranks) - len(missing)
        reason = f"{found} of {len(ranks)} in the first {self.k}." if case.reply.context else "Nothing was retrieved."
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
    k: int = Field(10, ge=1, title="k")
    """How many of the retrieved items count, best first."""
    threshold: Share = 0.5
    """The lowest value that passes: 0.5 is second place."""

    async def score(self, case: Case) -> Score:
        ranks = self.ranks(case)
        rank = min(filter(None, ranks.values()), default=None)
        if rank is None:
            reason = f"No expected source is in the first {self.k}." if case.reply.context else "Nothing was retrieved."
            return Score(self.threshold == 0, 0.0, f"{reason} {self.missed(case, list(ranks))}")
        return Score(1 / rank >= self.threshold, 1 / rank, f"The first expected source has rank {rank}.")

    def summary(self) -> str:
        return f"The reciprocal rank of the first expected source is at least {self.threshold:g}."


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
