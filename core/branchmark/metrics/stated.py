"""Finding what an output states as its answer: in a box, in a tag, or after words such as "the answer is"."""

import re
from collections import deque
from typing import NamedTuple

from branchmark.metrics.numbers import Number, is_excluded, last_number, numbers_in
from branchmark.metrics.records import answer_field

MAX_STATEMENT = 300  # characters of a statement
MAX_TRIED = 20  # statements, from the last backwards

# Each branch opens with a plain character, which lets the search skip all others.
_CUE = re.compile(
    r"\\boxed|\\fbox|<answer>|####|Answer|answer|ANSWER"
    r"|Respuesta|respuesta|Réponse|réponse|Antwort|Resposta|resposta|答案"
)
_LINK = re.compile(
    r"""(?:\ (?:to\ (?:the|this|your)\ (?:question|problem)|here|finale?))?
        (?: [*_"]*\ ?(?P<label>[:=\uff1a]|(?=\n))
          | \ (?:is|es|est|ist|é|(?:would|must|should|will)\ be)\b:? | [是为]:? )
        [\s*_]*""",
    re.VERBOSE | re.IGNORECASE,
)
_HEADING = re.compile(r"(?:^|\n)[#* ]*(?:final )?\Z", re.IGNORECASE)
_SUPPOSED = re.compile(r"\b(?:if|whether|suppose|assume|wrong|incorrect|previous|initial)(?: that)?(?: \w+)? \Z", re.I)
_SENTENCE = re.compile(r"(?:\\\[|\$\$)?\s*(.*?)(?:[.!?][*_\"]*(?:\s|$)|[\n。]|$)")
_ASIDE = re.compile(r"[,;]\s(?![-\d]|or\b)|(?<=[\w%$])\s\(|\s(?:because|since|as|which|where|when)\s")
_OPENS_WITH_NUMBER = re.compile(
    r"""(?:(?:therefore|thus|then|indeed|actually|still|about|approximately|roughly|exactly|just|minus|negative),?\ )*
        (?: [-−–+~≈$€£¥₹"*(\[.\\\ ]* (?:[\d¼-¾⅐-⅞]|(?<=\\)[a-z]|[π√]|sqrt)
          | [$\\(\ ]*[a-z](?:\ ?[-+]\ ?[a-z])?\ ?= )""",
    re.VERBOSE,
)
_LIST_ITEM = re.compile(r"(?<=\n)1[.)] ")
_ONLY_NUMBER = re.compile(r"[ *]*(?!1\.\s)([-−$€£]*\d[\d,./]{0,40}%?)[ *]*(?:\n|$)")
_BOLD = re.compile(r"\*\*([^*\n]{1,80})\*\*(:?)")
_LABEL = re.compile(r":\s*$|^(?:step|day|week|month|year|part|case|option)\b", re.IGNORECASE)
_RETRACTED = re.compile(
    r"\b(?:no,? wait|wait,? no|actually,? (?:it|no|that)|correction:|oops|i meant?\b|my mistake"
    r"|i made an? (?:mistake|error)|(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not right))",
    re.IGNORECASE,
)
_OTHER_BOX = re.compile(r"\\boxed\{([^{}]*)\}[$\\() ]*(?:,|,? or|,? and)[$\\() ]*\Z")
_ALTERNATIVE = re.compile(
    r"(?:\bor,?(?: (?:maybe|possibly|perhaps|else))?(?: the)? |\}[$ ]*/ ?)[$\\(* ]*\Z", re.IGNORECASE
)
_LIST = re.compile(r"\d(?:[,;] |(?: [a-z]+)? and | to )[-$]*\d|\d,\d\d?,\d\d?\b(?!,\d{3})|\d!")
_BRACE = re.compile(r"[{}]")
_DIGIT = re.compile(r"\d")


class _Statement(NamedTuple):
    number: Number | None  # None where the answer is something else, such as an expression
    end: int


def boxed(text: str, at: int) -> str | None:
    """What stands in the braces that open at a position."""
    if text[at : at + 1] != "{":
        return None
    depth = 0
    for brace in _BRACE.finditer(text, at, at + MAX_STATEMENT):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return text[at + 1 : brace.start()]
    return text[at + 1 : at + MAX_STATEMENT]


def follows_or(text: str, at: int) -> bool:
    """Whether the statement at a position is offered as an alternative, and so takes no earlier one back."""
    return _ALTERNATIVE.search(text, max(at - 40, 0), at) is not None


def answer_number(text: str, decimal_comma: bool = False) -> Number | None:
    """The number that a text last states as its answer, else its last. None where that is no single number."""
    if (field := answer_field(text)) is not None:
        text = field
    cues = reversed(deque(_CUE.finditer(text), MAX_TRIED))
    statements = ((cue.start(), found) for cue in cues if (found := _statement(text, cue, decimal_comma)))
    for start, statement in statements:
        if retracted := _RETRACTED.search(text, statement.end, statement.end + MAX_STATEMENT):
            return last_number(text[retracted.end() :], decimal_comma)
        other = next(statements, None) if follows_or(text, start) else None
        return None if other and other[1].number != statement.number else statement.number
    first_line = _ONLY_NUMBER.match(text) if "\n" in text else None  # an answer, and then the reasons for it
    if first_line and text[first_line.end() :].lstrip()[:1].isalpha() and not _RETRACTED.search(text, 0, MAX_STATEMENT):
        return last_number(first_line[1], decimal_comma)
    return _conclusion(text, decimal_comma)


def _statement(text: str, cue: re.Match[str], decimal_comma: bool) -> _Statement | None:
    start, end = cue.span()
    if cue[0] == "####":  # GSM8K's mark, unless it opens a Markdown heading
        line = _ONLY_NUMBER.match(text, end)
        return line and _Statement(last_number(line[1], decimal_comma), line.end())
    if cue[0] == "<answer>":
        content = text[end : end + MAX_STATEMENT].partition("</answer>")[0].strip()
        return _Statement(_sole_number(content, decimal_comma), end + len(content)) if content else None
    if cue[0][0] != "\\":
        return _in_words(text, start, end, decimal_comma)
    box = boxed(text, end + text.startswith(" ", end))
    if box is None or box.strip(" .") in ("", "answer"):  # it repeats the instruction
        return None
    other = _OTHER_BOX.search(text, max(start - 60, 0), start)
    return _Statement(None if other and other[1] != box else _sole_number(box, decimal_comma), end + len(box))


def _in_words(text: str, start: int, end: int, decimal_comma: bool) -> _Statement | None:
    link, before = _LINK.match(text, end, end + MAX_STATEMENT), text[max(start - 30, 0) : start]
    if link is None or _SUPPOSED.search(before) or _LIST_ITEM.match(text, link.end()):
        return None
    sentence = _SENTENCE.match(text, link.end(), link.end() + MAX_STATEMENT)
    if sentence is None or (link["label"] == "" and not _HEADING.search(before)):
        return None
    words, is_label = sentence[1], link["label"] is not None
    direct = _OPENS_WITH_NUMBER.match(words)
    # "Answer:" before any working may head the working, and not its result.
    if is_label and "final" not in before.lower() and not _DIGIT.search(text, 0, start):
        is_short = direct and "=" not in words and len(_ASIDE.split(words)[0].split()) <= 4
        if not is_short and _DIGIT.search(text, sentence.end()):
            return None
    if direct:
        return _Statement(_sole_number(_ASIDE.split(words)[0], decimal_comma), sentence.end())
    if is_label and _DIGIT.search(words) and not _RETRACTED.search(words):
        return _Statement(_conclusion(words, decimal_comma), sentence.end())
    return None


def _sole_number(phrase: str, decimal_comma: bool) -> Number | None:
    """The number that a phrase is, or that its equation comes to."""
    *equated, result = phrase.split("=")
    if _LIST.search(result) or any(re.search(r"[,;] | (?:or|and) |\d,[a-z]", side) for side in equated[1:]):
        return None
    for side in re.split(r"≈|\\approx", result):
        numbers = numbers_in(side, decimal_comma)
        if numbers and None not in numbers:
            return numbers[0]
    return None


def _conclusion(text: str, decimal_comma: bool) -> Number | None:
    """The last number, unless its line sets just one in bold."""
    if "**" in text and (digit := _DIGIT.search(text[::-1])):
        end = len(text) - digit.start()
        line = text[max(text.rfind("\n", 0, end), end - MAX_STATEMENT, 0) : end + 80]
        bold = [span for span in _BOLD.finditer(line) if not (span[2] or _LABEL.search(span[1]))]
        numbers = [(number, span) for span in bold for number in numbers_in(span[1], decimal_comma)]
        if len(numbers) == 1:
            number, span = numbers[0]
            rest = line[span.end() :]
            if _DIGIT.search(span[1]) and not ("=" in rest or re.match(r",? or ", rest) or _RETRACTED.search(rest)):
                return None if is_excluded(line, *span.span()) else number
    return last_number(text, decimal_comma)
