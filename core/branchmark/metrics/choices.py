"""Reading which options of a multiple-choice question an answer picks."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from branchmark.metrics.base import fold
from branchmark.metrics.stated import follows_or
from branchmark.metrics.words import has_whole

EDGE = 5000  # characters at each end of a long output, where its answer is

Letters = frozenset[str]
NONE: Letters = frozenset()

_DECORATION = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\b|\\[()\[\]]|\\(?= )|[*`$]|(?<!\w)_+|_+(?!\w)")
# A capital letter, but not the article or the pronoun. A small one only where it cannot be a word.
_LETTER = re.compile(
    r"""[(\[{"' ]{0,6} (?i:(?:answer\ )?(?:option|choice|letter)s?:?\ )? (?:
        [(\[{"']*(?<=[(\[{"'])(?P<bracketed>[A-Za-z])[)\]}"']
      | (?!(?:A|I)\ (?!(?:is|because|as|since|and|or|but|which|given|with|for)\b)[a-z\d])
        (?P<bare>[A-Z])(?![\w'+\#]|[-.]\w|/\w\w)
      | (?P<small>[a-z])(?=\)|\.?[ \t]*(?:\n|$|</)|(?:,\ ?|\ and\ |\ or\ )[a-z]\b) )""",
    re.VERBOSE,
)
_RUN_OF_LETTERS = re.compile(r"[{\"' ]{0,3}([A-Z]{2,8})(?=[.}\"]*[ \t]*(?:\n|$|</))")
_BEFORE_TEXT = re.compile(r"""[-–—)\]}"'.:,({\[ ]{0,8}""")
_ARTICLE = re.compile(r"(?:(?:in|at|on|to) )?(?:(?:the|an?) )?")
_SIGNED = re.compile(r"[-.]\d")
_CONTINUES = re.compile(r"[a-z\d]|(?<=\d)[.,/]\d")
_JOINS = re.compile(
    r"""[)\]}"'. ]{0,4} (?: (?P<either>,?\ ?\b(?:and/)?or(?:\ (?:maybe|possibly|perhaps))?\b|/) | ,?\ ?\band\b | [,;&]
                          | (?P<line>\n[-• ]{0,4}) ) \ ? (?:\\boxed)?""",
    re.VERBOSE,
)
_SENTENCE_CONTINUES = re.compile(r"""[)\]}"']* (?!(?:and|or|are|because|since|as)\b)[a-z]""")
_ENDS_LINE = re.compile(r"[).\] ]*(?:\n|$)")
_NO_OPTION = re.compile(r"""[({"' ]*(?:none|neither|not (?:listed|given|among|provided)|unknown|unclear|either)\b""")

_BEST = r"(?:correct|right|best|final|closest|my|most\ \w+)"
_STATES = re.compile(
    rf"""(?: \b(?:(?<!possible\ )answers?(?:\ choice)?
                | {_BEST}\ (?:answer\ )?(?:choice|option|one|response|guess|statement)s?
                | respuesta|réponse|antwort|(?:choice|option|letter)s?(?=":))
             (?:\ to\ (?:this|the|your)\ question|\ here|\ correcta)?
             (?:"?\s{{0,3}}[:=–—-]|\ (?:is|are|es|est|ist)\b|\ (?:would|must|should|will)\ be|(?<=answer)(?=\n)):?
             (?:,?\ (?:therefore|clearly|probably|actually|likely|most\ likely|both),?)?
           | 答案[是为:\uff1a]+ | <answer>
           | (?<!\}},\ )(?<!\}}\ and\ )\\boxed ) \s* (?:[-•]\ )?""",
    re.VERBOSE,
)
# Weaker than a stated answer, as the reasoning that leads to one has these words too
_PREFERS = re.compile(
    r"""\b(?: (?:best|closest|correct|most\ \w+)\b[^.\n]{0,150}?\ (?:is|are|would\ be|(?:seems|appears)\ to\ be)\b:?
            | choose|pick|select|go\ with|going\ with|i'd\ say|i\ would\ say|(?P<it>it's|it\ is|it\ must\ be) ) \s+""",
    re.VERBOSE,
)
_CONCLUDES = re.compile(r"\b(?:so|thus|hence|therefore|leaves|leaving)[,:]? ")
_PRAISE = re.compile(
    r"""[)\]"',]*\ (?:is|are|would\ be|seems(?:\ to\ be)?)\ (?:both\ |all\ )?(?:the\ )?
        (?:correct|right|best|answer|most\ (?:likely|\w+\ (?:answer|choice|option)))\b(?!\ (?:only|if|when))""",
    re.VERBOSE,
)
_A_LETTER = re.compile(r"\(?\b[A-Z]\b")
_OPENING = re.compile(
    r"\s*(?=(?i:option |choice )?(?:[(\[]*[A-Za-z](?:[)\]]|[.:](?!\w)|\s*$)|[A-Z](?:,| [-–—(]| and | or |[ \t]*\n)))"
)
_MENTIONED = re.compile(
    r"\(([A-Z])\)|\b(?i:option|choice) ([A-Z])\b|(?:^|(?<=\s))([A-Z])\)|^([A-Z])(?:[.:] |\.?$)", re.MULTILINE
)
_SECOND_ITEM = re.compile(r"(?:^|\s)(?:\(?B[).:]|(?i:option|choice) \(?B\b)")
_SUMS_UP = re.compile(r"(?:therefore|thus|so|hence|based on|given|considering|overall|in conclusion|out of|among)\b")
_SUPPOSED = re.compile(
    r"\bif\b[^.\n]*\b(?:were|had)\b[^.\n]*$|\b(?:if|whether) (?:the )?$"
    r"|\b(?:many|some|people|you might|one might) (?:think|say|believe|assume) (?:that )?(?:the )?$"
)
_DENIED = re.compile(
    r"(?:\bnot|n't|\bnever|\bcannot|\brule out|\beliminate|\bwrong|\bincorrect|\bsecond|\bnext)(?: \w+)?[ -]$"
    r"|\b(?:(?:other|rather) than|instead of|neither|nor|unlikely to be|i doubt(?: that)?(?: it is| it's| the)?) $"
)
_WRONG = re.compile(
    r"""[)"']* (?:(?:is|are|would be) (?:not|wrong|incorrect|false|unlikely)|isn't|cannot|can't|does not|doesn't"""
    r"|(?:is|are|can be) (?:ruled out|eliminated))"
)
_TURNS = re.compile(
    r"(?:\b(?:wait|actually|correction|oops|on second thought|i meant?|my mistake)\b|\?(?= no[.,!]))"
    r"(?<!(?<!\bit) is actually)[-\s,.:!—]+(?:no[\s,.!]+)?"  # "the port is actually Nice" takes nothing back
)
_DISCUSSED = re.compile(rf"{_SENTENCE_CONTINUES.pattern}|\)?(?: are|: no)\b")
_OPTION = re.compile(r"(?:^|(?<=\s))\(?([A-Za-z])[).:][ \t]+")
_KEY = re.compile(r"(?i:(?:option|answer):? )?[(\[]?([A-Za-z])(?:[)\].:]?|[)\].:] .*)", re.DOTALL)
_KEYS = re.compile(r"\(?[A-Za-z]\)?(?:(?: ?[,;&] ?|,? and )\(?[A-Za-z]\)?)+")


@lru_cache(maxsize=256)  # a prompt is read to see if the metric applies, and again to score
def options_in(prompt: str) -> dict[str, str]:
    """The prompt's last list of options, by letter."""
    listed: list[re.Match[str]] = []
    run: list[re.Match[str]] = []
    for label in _OPTION.finditer(prompt, max(len(prompt) - 2 * EDGE, 0)):
        if label[1] in "Aa":
            run = [label]
        elif run and ord(label[1]) == ord(run[-1][1]) + 1:
            listed = run = [*run, label]
    ends = [label.start() for label in listed[1:]] + [len(prompt)] * bool(listed)
    texts = (prompt[label.end() : end].partition("\n")[0] for label, end in zip(listed, ends, strict=True))
    return {label[1].upper(): _normalized(text) for label, text in zip(listed, texts, strict=True)}


def key_of(expected: str, prompt: str) -> Letters:
    """The letters that an expected answer gives, or that of the option which it spells out."""
    expected = expected.strip()
    if len(expected) > 1:  # "E. coli" may be option B
        for letter, text in options_in(prompt).items():
            if text == _normalized(expected):
                return frozenset(letter)
    if _KEYS.fullmatch(expected):
        return frozenset(re.findall(r"\b[A-Z]\b", expected.upper()))
    key = _KEY.fullmatch(expected)
    return frozenset(key[1].upper()) if key else NONE


def chosen(output: str, prompt: str) -> Letters:
    """The letters that the output picks. Empty where it picks none, or offers several as alternatives."""
    if len(output) == 1:
        return frozenset(output.upper()) if output.isalpha() else NONE
    text = _DECORATION.sub("", output if len(output) <= 2 * EDGE else f"{output[:EDGE]}\n{output[-EDGE:]}")
    return _ChoiceParser(fold(text, ignore_case=False).strip(), options_in(prompt)).chosen()


class _Pick(NamedTuple):
    letters: Letters
    end: int


class _ChoiceParser:
    """Reads one output against the prompt's options."""

    def __init__(self, text: str, options: dict[str, str]) -> None:
        self.text, self.options = text, options
        self.lower = text.replace("İ", "I").lower()  # no other letter changes its length

    def chosen(self) -> Letters:
        whole = _normalized(self.text)
        for letter, option in self.options.items():
            if option == whole:
                return frozenset(letter)
        pick = next(self._picks(), None)
        return self._mentioned() if pick is None else (self._correction(pick.end) or pick).letters

    def _correction(self, start: int) -> _Pick | None:
        """What takes a pick back, as in "Wait, no, it's C", though it is worded less firmly."""
        for turn in list(_TURNS.finditer(self.lower, start))[:-4:-1]:
            rest = _ChoiceParser(self.text[turn.end() :], self.options)
            pick = next(rest._picks(), None)
            if pick and (_PRAISE.match(rest.lower, pick.end) or not _DISCUSSED.match(rest.text, pick.end)):
                return pick
        return None

    def _picks(self) -> Iterator[_Pick]:
        """Candidates, from the most explicit kind of statement to the least. Within a kind, the last comes first."""
        cues = self._cues(_STATES)
        for cue in cues:
            if pick := self._list(cue.end()):
                # Published scores take the last of two boxes, and ours are held to agree with them.
                earlier = cues if follows_or(self.lower, cue.start()) and "boxed" not in cue[0] else ()
                other = next(filter(None, (self._list(each.end()) for each in earlier)), pick)
                yield pick if other.letters == pick.letters else _Pick(NONE, pick.end)
            elif _NO_OPTION.match(self.lower, cue.end()):
                yield _Pick(NONE, cue.end())
        opening = _OPENING.match(self.text)
        first = self._list(opening.end() if opening else 0)
        preferred = [
            pick
            for cue in self._cues(_PREFERS)
            if (pick := self._list(cue.end(), lettered=bool(opening)))
            and not (cue["it"] and _SENTENCE_CONTINUES.match(self.text, pick.end))  # "it is Lyon that lies south"
        ]
        yield from sorted([*preferred, *self._called_correct()], key=lambda pick: -pick.end)
        for cue in self._cues(_CONCLUDES):
            if (pick := self._list(cue.end())) and not any(map(str.isalnum, self.text[pick.end :])):
                yield pick
        if first and (opening or first.end == len(self.text)):
            yield first

    def _cues(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        return (cue for cue in reversed(list(pattern.finditer(self.lower))) if not self._is_negated(cue.start()))

    def _called_correct(self) -> Iterator[_Pick]:
        """As in "B is correct"."""
        end = 0
        for letter in _A_LETTER.finditer(self.text) if _PRAISE.search(self.lower) else ():
            if letter.start() >= end and (pick := self._list(letter.start())):
                end = pick.end
                if _PRAISE.match(self.lower, end) and not self._is_negated(letter.start()):
                    yield pick

    def _list(self, start: int, *, lettered: bool = False) -> _Pick | None:
        """The options that are named one after another from here. None of them where "or" joins two."""
        pick = self._item(start, lettered=lettered)
        if pick is None or _WRONG.match(self.lower, pick.end):
            return None
        letters, end = pick
        for _ in range(26):
            joint = _JOINS.match(self.lower, end)
            if joint is None or (more := self._item(joint.end())) is None:
                break
            if joint["either"] and more.letters != letters:
                return _Pick(NONE, more.end)
            if _SENTENCE_CONTINUES.match(self.text, more.end) or (
                joint["line"] and not _ENDS_LINE.match(self.text, more.end)
            ):
                break
            letters, end = letters | more.letters, more.end
        opens_line = start == 0 or self.text[start - 1] == "\n"
        is_first = opens_line and letters == {"A"} and self.text[end : end + 1] != "\n"
        if is_first and _SECOND_ITEM.search(self.text, end) and not self.text.startswith(".\n", end):
            return None  # the output only lists every option
        return _Pick(letters, end)

    def _item(self, start: int, *, lettered: bool = False) -> _Pick | None:
        """One option, by its letter, its text or both."""
        spelled = None if lettered else self._by_option_text(start, self.options)
        found = _LETTER.match(self.text, start)
        letter = found[found.lastgroup or 0].upper() if found else ""
        if found and self._is_option(letter):
            own = self._by_option_text(found.end(), {letter: self.options.get(letter, "")})
            end = own.end if own else found.end()
            if spelled is None or spelled.end <= end or spelled.end - start < 4:  # "E. coli" may be option B
                return _Pick(frozenset(letter), end)
        run = None if spelled else _RUN_OF_LETTERS.match(self.text, start)
        if run and all(letter in self.options for letter in run[1]) and list(run[1]) == sorted(set(run[1])):
            return _Pick(frozenset(run[1]), run.end())
        return spelled

    def _by_option_text(self, start: int, options: dict[str, str]) -> _Pick | None:
        """The longest of the options whose text starts at this position."""
        marks = _BEFORE_TEXT.match(self.lower, start)
        plain = marks.end() if marks else start
        article = _ARTICLE.match(self.lower, plain)
        picks = [
            _Pick(frozenset(letter), at + len(option))
            for at in {*range(start, plain + 1), article.end() if article else plain}
            for letter, option in options.items()
            if option and self.lower.startswith(option, at) and self._is_whole(at, at + len(option))
        ]
        return max(picks, key=lambda pick: pick.end, default=None)

    def _is_whole(self, start: int, end: int) -> bool:
        return not (_SIGNED.match(self.lower, max(start - 1, 0), start + 1) or _CONTINUES.match(self.lower, end))

    def _is_option(self, letter: str) -> bool:
        return letter in self.options if self.options else letter <= "J"

    def _is_negated(self, at: int) -> bool:
        before = self.lower[max(at - 120, 0) : at]
        return bool(_DENIED.search(before[-30:]) or _SUPPOSED.search(before))

    def _mentioned(self) -> Letters:
        """The one option that the output names, or else that its closing sentence does."""
        closing = self.text.rfind("\n") + 1
        for start in (0, closing) if closing and _SUMS_UP.match(self.lower, closing) else (0,):
            if len(letters := self._named(start)) == 1:
                return letters
        return NONE

    def _named(self, start: int) -> Letters:
        labels = [(found[found.lastindex or 0], found) for found in _MENTIONED.finditer(self.text, start)]
        places = [
            (letter, found.start(), own.end if (own := self._item(found.start())) else found.end())
            for letter, found in labels
            if self._is_option(letter)
        ]
        if not places:
            named = {
                letter: text for letter, text in self.options.items() if has_whole(self.lower[start:], text, False)
            }
            # "New York" is named where "New York City" is
            longest = {letter: text for letter, text in named.items() if sum(text in it for it in named.values()) == 1}
            starts = {letter: self.lower.rfind(text) for letter, text in longest.items()}
            places = [(letter, at, at + len(named[letter])) for letter, at in starts.items()]
        return frozenset(
            letter for letter, at, end in places if not (self._is_negated(at) or _WRONG.match(self.lower, end))
        )


def _normalized(text: str) -> str:
    return fold(text, ignore_case=False).lower().strip().rstrip(".,;?").removesuffix(" or").rstrip(",")
