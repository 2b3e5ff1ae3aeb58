"""Reading a number, however it is written, and telling it from a piece of an expression."""

import re
import unicodedata
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

WINDOW = 200  # characters before its last digit in which a number must start, unless they are all digits
MAX_DIGITS = 4000

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(f"{_ONES} seventeen eighteen nineteen".split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6, "crore": 10**7}
_SCALES |= {"billion": 10**9, "trillion": 10**12}
_SUFFIXES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}
_PARTS = {"half": 2, "halves": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "eighth": 8, "tenth": 10}

_VULGAR = "¼-¾⅐-⅞"
_SUPERSCRIPT = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_CURRENCY = "$€£¥₹"
_SPACES = " \u00a0\u202f\u2009"
_UNSPACED = "\u3040-\u9fff"  # Chinese and Japanese put no space before a minus sign
_SCALE = "|".join(_SCALES)

# What may stand before a whole number and a space without changing its value
_NEUTRAL = re.compile(r"^$|(?:[:#]|(?<![!<>])=)$|\b(?:is|are|was|of|(?:will|must|would) be)$")
_DIGIT = re.compile(rf"[\d{_VULGAR}]")
_MARKUP = re.compile(
    r"\{,\}|\\[,;!: ]|\\(?=[$%])|\\(?:text|textbf|mathrm|mathbf|mbox)\{([^{}]*)\}|\\(?:left|right)\b"
    r"|\*\*(?!\d)|(?<!\d)\*\*|</?[bipu]>|[\uff05-\uff19]"
)
# What is ignored is part of a unit or a name, as in m^2 and CO2, or a citation, as in [1].
_NUMBER = re.compile(
    rf"""
    (?= [^\sa-z] | \ \[ | minus | negative )  # passes over prose quickly
    (?: (?P<ignored> (?<=[^\W\d])\^\{{?-?\d+ | (?:(?<=[A-Z])(?<![A-Z]{{3}})\d|(?<=m)[23])(?![.,]?\d)
               | (?<=[^\s=:])(?<!\bis)\ ?\[\^?\d{{1,2}}\] | 【[^】]*】 )
    | (?P<sign> (?:(?<![\w)\]%-])(?<![\d)]\ )|(?<=[{_UNSPACED}]))[-−–] | \b(?i:negative|minus)\ (?<![\d)]\ minus\ ) )?
      (?P<currency> [{_CURRENCY}]\ ? )? (?P<late_sign> (?<=[{_CURRENCY}])[-−] )?
      (?: (?:(?P<whole>\d+)\ ?)? (?:
              \\[dt]?frac\{{(?P<latex_top>-?[\d.]+)\}}\{{(?P<latex_bottom>[\d.]+)\}} | (?P<vulgar>[{_VULGAR}])
            | (?<![\d.,/]) (?P<top>\d+) (?:[/\u2044]|\ /\ ) (?P<bottom>\d+) (?![\d/]|[.,]\d) )
        | (?P<digits> \d{{1,3}} (?:[{_SPACES}'’_]\d{{3}})+ (?!\d) (?:[.,]\d+)? | \d+ (?:[.,]\d+)* | (?<![\w.])\.\d+ )
          (?: [eE](?P<exponent>[-+−]?\d{{1,3}})(?!\d)
            | \ ?(?:[x×*·]|\\times|\\cdot)\ ?10
              (?P<ten>(?:\^|\*\*)[{{(]?[-+−]?\d{{1,3}}(?!\d)|⁻?[{_SUPERSCRIPT}]{{1,3}})
            | (?P<power> \^[{{(]?[-−]?\d{{1,2}}(?!\d) | ⁻?[{_SUPERSCRIPT}]{{1,2}} ) )? )
      (?P<scale> (?:\ +(?i:{_SCALE})s?\b)+ | (?i:k|mn|bn)\b | (?(currency)(?i:m|b)\b|(?!)) )?
      (?P<percent> \ ?(?:%|(?i:per\ ?cent)\b) )? )
    """,
    re.VERBOSE,
)
_OPERATOR = r"(?:[-+−–*×·÷/^±]|\\(?:times|cdot|div|pm)|\b(?:x|plus|minus|times|divided\ by)\b)"
_SYMBOL = r"(?:[π√∞]|\\(?:pi|sqrt|infty|sin|cos|tan|log|ln)(?![a-z])|\b(?:pi|sqrt)\b)"
# What makes a number a piece of an expression, a range, a time or a tuple. A slash before a word is a unit: $18/day.
_PIECE_BEFORE = re.compile(
    rf"""(?: (?:[\d)}}%²³]|(?<![\w'’])[a-z]|{_SYMBOL})\ ?{_OPERATOR}\ ?[({{]?
           | (?:{_SYMBOL}|\b(?:sin|cos|tan|log|ln|exp)(?=\()|\\[dt]?frac|\\binom|\\pm|±)\ ?[({{]?
           | \}}\{{ | matrix\}}\ ? | \d: | [a-z]_\{{? | [(\[{{]\ ?(?:-?(?:[\d.]+|[a-z]),\ ?){{1,4}}
           | \\sqrt\[\w\]\{{ | \b[Bb]etween\ \S+\ and\ | \b[a-z]\ ?(?:[<>≤≥≠]|\\[lgn]eq?)\ ? )$""",
    re.VERBOSE,
)
_PIECE_AFTER = re.compile(
    rf"""\ ?{_OPERATOR}\ ?(?:[({{{_CURRENCY}]*\d|{_SYMBOL}|[xyzn]\b) | \ ?{_SYMBOL}
       | [abinxyz]\b | pi\b | :\d | \((?:\d|[a-z]\b)
       | \^(?!\{{?\\circ) | ,\ ?-?[\d.]+(?:,\ ?-?[\d.]+)*\\?[)\]}}] | \ ?(?:[<>≤≥]|\\[lg]eq?)\ ?[a-z]\b""",
    re.VERBOSE,
)
# What says that the answer is not this number. "At least 18" and "no more than 18" do not.
_EXCLUDED_BEFORE = re.compile(
    rf"""(?: (?<!\bno\ )(?<!\bnot\ )\b(?:less|fewer|more|greater|higher|lower|larger|smaller|bigger|other)\ than
           | (?:^|\b(?:is|are|be|was|just|well|slightly)\ |'s\ |:\ )(?:under|over|below|above|<|(?<=\ )>)
           | \b(?:anything\ but|not\ equal\ to) | (?:\bcannot|\bnot|n't)\ (?:be|equal) | ≠ | [!<>]= )
        [ *{_CURRENCY}]*\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_EXCLUDED_AFTER = re.compile(r"\** is(?: (?:wrong|incorrect)\b|(?: not|n't) (?:right|correct|the (?:\w+ )?answer)\b)")
_PAIR = re.compile(r"[(\[]-?\d+,\d\d?[)\]]")
_OR = re.compile(r"[\s$\\()]*,? or [\s$\\(]*(?:maybe |perhaps |possibly )?")
_WORD = "|".join([*sorted(_WORDS, key=len, reverse=True), _SCALE])
_SPELLED = rf"""
    \b(?P<sign>(?:negative|minus)\ )?
    (?P<words> (?:{_WORD})\b (?:(?:[ -]|(?<=hundred)\ and\ |(?<=thousand)(?:\ and|,)\ )(?:{_WORD})\b){{0,30}} )
    (?: \ point(?P<decimals>(?:\ (?:{"|".join(_ONES.split()[:10])})\b){{1,30}})
      | (?P<and_a_half>\ and\ a\ half\b) | [ -](?P<part>{"|".join(_PARTS)})s?\b )?
    (?P<scale>\ (?:{_SCALE})\b)? (?P<percent>\ per\ ?cent\b)?
"""
_CONCLUDES = re.compile(r"(?:\b(?:answer|total|result)(?: is|:)|\bequals|=)[\s*]*$")


class Number(NamedTuple):
    value: Decimal
    percent: bool = False

    def __str__(self) -> str:
        plain = abs(self.value.adjusted()) < 30
        return format(self.value, ",f" if plain else ".6g") + "%" * self.percent


def last_number(text: str, decimal_comma: bool = False) -> Number | None:
    """The last number in the text, or None where it is part of an expression.

    Digits come first. Words count where there are no digits, or where they state the answer after them.
    """
    before, _, last = text.rstrip(".\n ").rpartition(" ")
    if last.removeprefix("$").isdecimal() and _NEUTRAL.search(before[-10:]) and len(last) < WINDOW:  # most answers
        return Number(Decimal(last.removeprefix("$")))
    end = len(text)
    for _ in range(20):  # past as many exponents and citations
        digit = _DIGIT.search(text[max(end - WINDOW, 0) : end][::-1]) or _DIGIT.search(text[:end][::-1])
        if digit is None:
            break
        end -= digit.start()
        start = max(end - WINDOW, text.rfind("\n", 0, end), text.rfind("=", 0, end) - 1, 0)
        if start == end - WINDOW and text[start:end].isdecimal():
            start = max(len(text[:end].rstrip("0123456789.,")) - 2, end - MAX_DIGITS, 0)
        window = _MARKUP.sub(_without_markup, text[start : end + 40])
        written = _digit_numbers(window)
        if written:
            stated = _last_spelled(text[end:], only_stated=True) if len(text) - end > 5 else None
            return stated or _standalone_value(written[-1], written[-2:], decimal_comma)
        end = start
    return _last_spelled(text, only_stated=False)


def numbers_in(phrase: str, decimal_comma: bool) -> list[Number | None]:
    """The numbers of a short text, in order, with None for each piece of an expression."""
    written = _digit_numbers(_MARKUP.sub(_without_markup, phrase))
    if not written:
        spelled = None if _DIGIT.search(phrase) else _last_spelled(phrase, only_stated=False)
        return [spelled] if spelled else []
    return [
        _standalone_value(found, written[max(at - 1, 0) : at + 2], decimal_comma) for at, found in enumerate(written)
    ]


def is_excluded(text: str, start: int, end: int) -> bool:
    """Whether the words around a number say that the answer is another, as in "less than 18"."""
    return bool(_EXCLUDED_BEFORE.search(text, max(start - 24, 0), start) or _EXCLUDED_AFTER.match(text, end))


def _digit_numbers(window: str) -> list[re.Match[str]]:
    """The numbers in digits, except a negated one, as in "9, not 8"."""
    return [
        found
        for found in _NUMBER.finditer(window)
        if not found["ignored"] and not window.endswith((" not ", "(not ", "n't "), 0, found.start())
    ]


def _standalone_value(found: re.Match[str], neighbours: list[re.Match[str]], decimal_comma: bool) -> Number | None:
    """Its value, unless it is a piece of an expression or one of two guesses."""
    text, (start, end) = found.string, found.span()
    if _PIECE_BEFORE.search(text, max(start - 30, 0), start) or _PIECE_AFTER.match(text, end):
        return None
    if _PAIR.match(text, max(start - 1, 0)) or is_excluded(text, start, end):
        return None
    number = _read(found, decimal_comma)
    for left, right in pairwise(neighbours):
        if _OR.fullmatch(text, left.end(), right.start()):
            guesses = [_read(guess, decimal_comma) for guess in (left, right)]
            if len({guess and guess.value.scaleb(-2 * guess.percent) for guess in guesses}) > 1:
                return None
    return number


def _without_markup(markup: re.Match[str]) -> str:
    if markup[0] == "{,}":
        return ","
    if markup[0][0] == "\\":
        return markup[1] or ("" if markup[0] in ("\\", "\\!") else " ")
    return "" if markup[0][0] in "*<" else unicodedata.normalize("NFKC", markup[0])


def _read(found: re.Match[str], decimal_comma: bool) -> Number | None:
    try:
        value = _decimal(found["digits"], decimal_comma) if found["digits"] else _fraction(found)
        if exponent := found["exponent"] or found["ten"]:
            value = value.scaleb(_exponent(exponent))
        elif found["power"]:
            value **= _exponent(found["power"])
    except ArithmeticError:  # 1/0
        return None
    for word in (found["scale"] or "").lower().split():
        value *= _SUFFIXES.get(word) or _SCALES[word.removesuffix("s")]
    return Number(value.copy_negate() if found["sign"] or found["late_sign"] else value, bool(found["percent"]))


def _exponent(written: str) -> int:
    return int(unicodedata.normalize("NFKC", written).replace("−", "-").lstrip("^*{("))


def _fraction(found: re.Match[str]) -> Decimal:
    if found["vulgar"]:
        top, bottom = unicodedata.normalize("NFKC", found["vulgar"]).split("\N{FRACTION SLASH}")
    else:
        top, bottom = found["top"] or found["latex_top"], found["bottom"] or found["latex_bottom"]
    part = Decimal(top) / Decimal(bottom)
    return (
        (Decimal(top) + Decimal(found["whole"]) * Decimal(bottom)) / Decimal(bottom)
        if found["whole"] and part < 1
        else part
    )


def _decimal(digits: str, decimal_comma: bool) -> Decimal:
    """Only one mark before exactly three digits is ambiguous, as in 1,234. The rest say which mark is which."""
    if digits.isdecimal():
        return Decimal(digits)
    ungrouped = re.sub(rf"[{_SPACES}'’_]", "", digits)
    *heads, tail = re.split("[.,]", ungrouped)
    marks = re.findall("[.,]", ungrouped)
    if not marks:
        return Decimal(tail)
    grouped = 0 < len(heads[0]) <= 3 and int(heads[0]) > 0 and all(len(head) in (2, 3) for head in heads[1:])
    if len(marks) == 1:
        thousands = grouped and len(tail) == 3 and ungrouped == digits and (marks[0] == ".") == decimal_comma
        return Decimal(heads[0] + ("" if thousands else ".") + tail)
    if grouped and len(set(marks)) == 1 and len(tail) == 3:
        return Decimal("".join(heads) + tail)
    if grouped and marks.count(marks[-1]) == 1 and len(heads[-1]) == 3:
        return Decimal("".join(heads) + "." + tail)
    # A list without spaces, such as 1.5,2.5, or a date
    return Decimal(f"{heads[-1]}.{tail}" if marks[-2:] == [",", "."] else tail)


def _last_spelled(text: str, *, only_stated: bool) -> Number | None:
    text = text[-20_000:].lower()
    if only_stated and not any(cue in text for cue in ("answer", "total", "result", "equals", "=")):
        return None
    for found in reversed(list(re.finditer(_SPELLED, text, re.VERBOSE))):
        before, after = text[max(found.start() - 20, 0) : found.start()], text[found.end() : found.end() + 9]
        pronoun = found[0] == "one" and (
            re.search(r"\b(?:no|this|that|the|which|each|any|every|last|first|right) $", before)
            or after.startswith((" of ", " another"))
        )
        if not pronoun and (not only_stated or _CONCLUDES.search(before)):
            return None if is_excluded(text, *found.span()) else Number(_spelled(found), bool(found["percent"]))
    return None


def _spelled(found: re.Match[str]) -> Decimal:
    total = group = 0
    for word in re.findall(r"\b(?!and\b)\w+", found["words"]):
        if word in _WORDS:
            if group % 10 or group % 100 == 10 or (group % 100 and _WORDS[word] >= 10):
                total = group = 0  # "two three" is two numbers
            group += _WORDS[word]
        elif _SCALES[word] < 1000:
            group = (group or 1) * _SCALES[word]
        else:
            total, group = total + (group or 1) * _SCALES[word], 0
    value = Decimal(total + group)
    if found["decimals"]:
        value += Decimal("." + "".join(str(_WORDS[word]) for word in found["decimals"].split()))
    elif found["and_a_half"]:
        value += Decimal("0.5")
    elif found["part"]:
        value /= _PARTS[found["part"]]
    if found["scale"]:
        value *= _SCALES[found["scale"].strip()]
    return -value if found["sign"] else value
