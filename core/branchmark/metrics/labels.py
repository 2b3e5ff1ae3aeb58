"""Which class an answer names."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex

from branchmark.metrics.base import fold

Words = tuple[str, ...]

# Signs that tell classes apart are kept: -1 and 1, C# and C, A- and A, <=50K and >50K.
_WORD = regex.compile(
    r"(?<![\p{L}\p{N}])-\d+(?:\.\d+)?|\d+\.\d+|[\p{L}\p{M}\p{N}]+(?:#|'t\b|(?<=\b\p{L})-(?![\p{L}\p{N}]))?|[^\P{S}`|]"
)
_TAG = regex.compile(r"</?[a-z_]+>")
_CLAUSE = regex.compile(r"[.,;:!?\n()\[\]{}|—–。\uff0c\uff1a\uff01\uff1f]| - ")
_SENTENCE = regex.compile(r"[.!?\n。\uff01\uff1f]")
_CUES = frozenset(
    ["label", "class", "category", "classification", "answer", "sentiment", "intent", "verdict", "prediction"]
)
_STATEMENT = regex.compile(
    rf"""\b(?:{"|".join(sorted(_CUES))})["*]*:[ "*]*(?!(?:yes|no|not)\b)(\w+(?:[ /-]\w+){{0,2}})[ *]*(?:["(.\n]|$)"""
)
_GLOSS = regex.compile(r"[ *.]*[^.?\n]*\??")
_JOINTS = ("_", "-", "/")
_DOUBTS = frozenset(
    ["not", "no", "non", "never", "neither", "nor", "cannot", "unable", "whether", "if", "unsure", "than", "without"]
) | {"unlikely", "nothing", "hardly", "barely", "lacks", "lacking", "absence", "opposite"}
_DOUBTING_PAIRS = frozenset(
    [("free", "of"), ("free", "from"), ("far", "from"), ("anything", "but"), ("i", "doubt"), ("mistaken", "for")]
) | {("rule", "out"), ("rules", "out"), ("ruled", "out"), ("instead", "of")}
_AFFIRMING_PAIRS = (("no", "doubt"), ("nothing", "but"))
_UNDOING = frozenset(["false", "zero", "anti"])  # only the word that follows
_REJECTED = regex.compile(
    r" (?:free|filters?|folder|detector)\b|,? but (?:it )?is (?:actually |really )?(?:not|legitimate|genuine)\b"
    r"| (?:=|-) (?:no|false)\b(?! \w)"
    r"| (?:is|seems|was|can be) (?:\w+ly )?(?:unlikely|improbable|absent|ruled out|wrong|incorrect"
    r"|not (?:the|right|correct|likely|present|detected))\b| (?:not|un) ?(?:detected|found|likely)\b"
)
# A class that is given a measure, as in "Spam probability: 0.02", is named only where that is high.
_MEASURE = r"(?:probability|likelihood|chances?|risk|score|confidence|odds)"
_DEGREES = ("high", "medium", "low")  # as classes, these are the measure
_AMOUNT = (
    r"(?:(?<![\d./])(?P<figure>\d*\.?\d+)(?: ?(?P<percent>%)|/(?P<of>[1-9]\d*))?"
    r"|\b(?:(?P<high>high|strong|good)|low|slim|small|little|negligible|none)\b)"
)
_IS = r"""["*)]*(?: ?[:=]| is| of)[ "*]*(?:very |about |only )?"""
_LEADS = rf"{_MEASURE} (?:of (?:(?:it |this )?being )?|(?:that )?(?:it|this)(?: \w+)?(?: is|'s) )"
_AMOUNT_BEFORE = regex.compile(rf"{_AMOUNT} (?:{_LEADS}|(?<=% )(?:likely (?:to be )?)?)\Z")
_MEASURE_BEFORE = regex.compile(rf"(?:\b{_LEADS}|\bp\()\Z")
_AMOUNT_AFTER = regex.compile(rf"(?P<measure> {_MEASURE})?{_IS}{_AMOUNT}(?P<closes>[ \"*]*(?:[,;.}}\n]|$))?")
_DENIALS = frozenset(["no", "not", "false", "unlikely"])
# As a class, one of these counts only where it stands alone: "I have no idea" does not answer no.
_EVERYDAY = frozenset(["no", "none", "other", "others", "true", "unknown", "general", "right", "correct", "good"])


class _Mention(NamedTuple):
    name: str
    sentence: int
    alone: bool  # it is a whole clause
    stated: bool  # as in "Label: spam"
    joined: bool  # it is a piece of another name, as in refund_status


def words_of(name: str) -> Words:
    """Equal for two spellings of one class."""
    folded = fold(name, ignore_case=True).strip()
    return tuple(_WORD.findall(folded)) or (folded,)


def _is_dismissed(text: str, start: int, end: int) -> bool:
    """Whether what stands around a mention rejects the class, or gives it a measure that is not high."""
    if _REJECTED.match(text, end):
        return True
    if text[start:end] in _DEGREES:
        return False
    lead = text[max(start - 60, 0) : start]
    amount = _AMOUNT_AFTER.match(text, end)
    if not (amount and (amount["measure"] or amount["closes"] is not None or _MEASURE_BEFORE.search(lead))):
        amount = _AMOUNT_BEFORE.search(lead)
    if amount is None or amount["high"]:
        return False
    return float(amount["figure"] or 0) / float(amount["of"] or (100 if amount["percent"] else 1)) <= 0.5


class Classes:
    def __init__(self, names: Iterable[str]) -> None:
        self.names: dict[Words, str] = {}
        for name in names:
            self.names.setdefault(words_of(name), name)
        self._lengths = sorted({len(words) for words in self.names}, reverse=True)

    def named_in(self, answer: str) -> str | None:
        """The class that it states last, else the only one that stands alone, else the only one that it mentions."""
        if whole := self.names.get(words_of(answer)):
            return None if answer.rstrip().endswith("?") and not whole.endswith("?") else whole
        text = _TAG.sub("\n", fold(answer, ignore_case=True))
        mentions = list(self._mentions(text))
        stated = [one for one in mentions if one.stated]
        others = (found for found in _STATEMENT.finditer(text) if not any(self._mentions(found[1])))
        if not stated and (other := next(others, None)):  # the reasons for "Sentiment: mixed" name no class
            is_code = len(other[1]) == 1 or other[1].isdecimal()  # as in "Answer: B (negative)"
            glossed = _GLOSS.match(text, other.end(1)) if is_code else None
            mentions = [one for one in self._mentions(text[: glossed.end() if glossed else other.start()]) if one.alone]
        chosen = stated[-1:] or [one for one in mentions if one.alone] or [one for one in mentions if not one.joined]
        sentences = {one.sentence for one in chosen}
        names = {one.name for one in mentions if one.sentence in sentences}  # "spam, or maybe ham" names neither
        return names.pop() if len(names) == 1 else None

    def _mentions(self, text: str) -> Iterator[_Mention]:
        """Without those that are denied, doubted or asked about."""
        found = list(_WORD.finditer(text))
        words = tuple(word[0] for word in found)
        starts, ends = [*(word.start() for word in found), len(text)], [0, *(word.end() for word in found)]
        gaps = [text[end:start] for end, start in zip(ends, starts, strict=True)]  # before each word, and at the end
        at = sentence = 0
        doubted = False
        while at < len(words):
            opens = at == 0 or bool(_CLAUSE.search(gaps[at]))
            sentence += bool(_SENTENCE.search(gaps[at]))
            doubted &= not opens
            own = next((words[at : at + n] for n in self._lengths if words[at : at + n] in self.names), None)
            if own is None:
                doubted &= words[max(at - 1, 0) : at + 1] not in _AFFIRMING_PAIRS
                doubted |= words[at] in _DOUBTS or words[at].endswith("'t") or words[at : at + 2] in _DOUBTING_PAIRS
                at += 1
                continue
            end = at + len(own)
            closes = end == len(words) or bool(_CLAUSE.search(gaps[end]))
            cue = at - 1 if opens else at - 2 if words[at - 1] == "is" else -1
            stated = closes and cue >= 0 and words[cue] in _CUES and not (opens and "." in gaps[at])
            denied = "?" in gaps[end] or (":" in gaps[end] and end < len(words) and words[end] in _DENIALS)
            if not stated:
                denied |= (not opens and words[at - 1] in _UNDOING) or _is_dismissed(text, starts[at], ends[end])
            everyday = len(own) == 1 and (own[0] in _EVERYDAY or (len(own[0]) == 1 and own[0].isascii()))
            if not (doubted or denied) and (stated or (opens and closes) or not everyday):
                goes_on = end < len(words) and gaps[end] in _JOINTS and (gaps[end], words[end]) != ("-", "related")
                joined = goes_on or (at > 0 and gaps[at] in _JOINTS)
                yield _Mention(self.names[own], sentence, opens and closes, stated, joined)
            doubted |= own == ("no",)
            at = end
