"""Finding a text in another as whole words and whole numbers."""

import re
import unicodedata
from collections.abc import Iterator

from branchmark.metrics.base import fold

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no space between words. Korean joins its particles on.
_UNSPACED = (
    (0x0E00, 0x109F),
    (0x1780, 0x17FF),
    (0x3000, 0xD7AF),
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),
    (0x20000, 0x3FFFF),
)
_NUMERALS = frozenset("零一二三四五六七八九十百千万萬亿億")

_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_SCALES = "hundred|thousand|million|billion|trillion"
_LIST_ITEM = re.compile(r"^[ \t#*]*(?:step )?(\d{1,3})[.):]\** +\S", re.MULTILINE | re.IGNORECASE)

# What makes the text beside it part of a longer word: non-toxic, not_spam, twenty-one, can't, C++
_WORD_BEFORE = re.compile(rf"(?:[^\W_]_|\b(?:non|not|un|anti|{_TENS})-)\Z", re.IGNORECASE)
_WORD_AFTER = re.compile(
    rf"_[^\W_]|'t\b|\+\+|(?<=\b\w)#|-(?:one|two|three|four|five|six|seven|eight|nine)\b| (?:{_SCALES})\b", re.IGNORECASE
)
# What makes it part of another number: -4, .4, 1.4, 3/4, 2-4, 1 400, 4.5, 4:30, 4^2, 4 1/2, 4 million
_NUMBER_BEFORE = re.compile(r"(?:\d[.,:/^–-]|(?<![\w.)])\.|(?<![\w)%-])[–-][$€£¥₹]?)\Z")
_NUMBER_AFTER = re.compile(rf"[.,:/^–-]\d| \d/\d| (?:{_SCALES})\b|[十百千万萬亿億]", re.IGNORECASE)
_PLAIN_END = re.compile(rf"\Z|[.,!?](?: |\Z)| (?!{_SCALES})[a-z]", re.IGNORECASE)  # the usual case, which is quick
_SPACED_GROUP = re.compile(r"(?<![\d.,])\d{1,3} \d{3}(?!\d)")
_SAME_NUMBER = re.compile(
    r"(?:\.0+(?!\d))?(?:(?:[kmc]m|[km]?g|ml|lbs?|oz|ft|mph|[kmgt]b|[kmg]?hz|kwh?|m?s|min|h|usd|eur)\b)?", re.IGNORECASE
)
# After "A", "I" or "no", a word that shows it to be an answer, and no article, pronoun or "no problem"
_RUNS_ON = re.compile(
    r" (?!(?:is|was|and|or|but|because|since|as|if|for|with|to|in|on|at|from|the|this|that|it|we|you|they|there|i)\b)"
    r"[^\W_]",
    re.IGNORECASE,
)
_LETTER_BEFORE = re.compile(r"[^\W\d_]['./&-]\Z")
_LETTER_AFTER = re.compile(r"['./&-][^\W\d_]|\+")
_MID_SENTENCE = re.compile(r"[a-z] \Z")


def has_word(text: str, part: str) -> bool:
    """Whether `part` occurs with no letter or digit next to it. Forbidden words are found by this looser rule."""
    return any(not (_joined(text, at) or _joined(text, at + len(part))) for at in _occurrences(text, part))


def has_whole(text: str, part: str, ignore_case: bool) -> bool:
    """Whether `part` occurs on its own, and not as a piece of another word or number."""
    if len(part) == 1 and part.isascii() and part.isalpha():
        return _has_letter(fold(text, ignore_case=False), part, ignore_case)
    text, part = fold(text, ignore_case), fold(part, ignore_case)
    if any(map(str.isdecimal, part)):
        text, part = _ungrouped(text), _ungrouped(part)
    numbering = _numbering(text) if len(part) <= 3 and part.isdecimal() and "\n" in text else ()
    is_no = part in ("no", "No", "NO")
    for at in _occurrences(text, part):
        is_other = at in numbering or (is_no and _RUNS_ON.match(text, at + 2))
        if not is_other and _is_start_boundary(text, at) and _is_end_boundary(text, at + len(part)):
            return True
    return False


def _occurrences(text: str, part: str) -> Iterator[int]:
    at = text.find(part) if part else -1
    while at >= 0:
        yield at
        at = text.find(part, at + 1)


def _joined(text: str, at: int) -> bool:
    """Whether the characters on both sides of a position belong to one word."""
    if not 0 < at < len(text):
        return False
    left, right = text[at - 1], text[at]
    return (_is_word_character(left) and _is_word_character(right)) or (left in _NUMERALS and right in _NUMERALS)


def _is_word_character(sign: str) -> bool:
    if sign.isascii():
        return sign.isalnum()
    point = ord(sign)
    selects_emoji = 0xFE00 <= point <= 0xFE0F
    if selects_emoji or any(low <= point <= high for low, high in _UNSPACED):
        return False
    return sign.isalnum() or unicodedata.category(sign)[0] == "M"  # Indic vowel signs are marks


def _preceded_by(pattern: re.Pattern[str], text: str, at: int) -> bool:
    return pattern.search(text, max(at - 9, 0), at) is not None


def _is_start_boundary(text: str, at: int) -> bool:
    if at == 0 or (text[at - 1] == " " and text[at - 2 : at - 1].isalpha()):
        return True
    if _joined(text, at):
        return False
    first, left = text[at], text[at - 1]
    if first in "-." and text[at + 1 : at + 2].isdecimal():
        return not _is_word_character(left)
    if first.isdecimal() and left == " ":
        return not any(_SPACED_GROUP.match(text, start) for start in range(max(at - 4, 0), at - 1))
    if first.isdecimal() or first in "$€£¥₹":
        return not _preceded_by(_NUMBER_BEFORE, text, at)
    return left not in "_-" or not _preceded_by(_WORD_BEFORE, text, at)


def _is_end_boundary(text: str, end: int) -> bool:
    if _PLAIN_END.match(text, end):
        return True
    if not text[end - 1].isdecimal():
        return not (_joined(text, end) or (text[end - 1].isalpha() and _WORD_AFTER.match(text, end)))
    if any(_SPACED_GROUP.match(text, start) for start in range(max(end - 3, 0), end)) and text[end] == " ":
        return not text[end + 1 : end + 2].isdecimal()
    same = _SAME_NUMBER.match(text, end)  # $20.00 and 20kg hold 20
    end = same.end() if same else end
    return not (_joined(text, end) or (text[end - 1].isdecimal() and _NUMBER_AFTER.match(text, end)))


def _ungrouped(text: str) -> str:
    text = text.replace("\N{MINUS SIGN}", "-")
    return _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text) if "," in text else text


def _numbering(text: str) -> set[int]:
    """The positions of the numbers that mark a list's items."""
    items = list(_LIST_ITEM.finditer(text))
    return {item.start(1) for item in items} if len(items) > 1 else set()


def _has_letter(text: str, letter: str, ignore_case: bool) -> bool:
    for written in {letter, letter.swapcase()} if ignore_case else {letter}:
        for at in _occurrences(text, written):
            if not (_is_start_boundary(text, at) and _is_end_boundary(text, at + 1)):
                continue
            abbreviates = _preceded_by(_LETTER_BEFORE, text, at) or _LETTER_AFTER.match(text, at + 1)
            is_name = written == "A" and _preceded_by(_MID_SENTENCE, text, at)  # "vitamin A helps"
            is_word = written in "AaIi" and not is_name and _RUNS_ON.match(text, at + 1)
            if not (abbreviates or is_word):
                return True
    return False
