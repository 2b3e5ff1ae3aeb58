"""Splitting a pasted command into words, as bash or cmd would. `shlex` knows neither `$'…'` nor carets."""

import re
from dataclasses import dataclass

from branchmark.errors import BadInput

_CURL = re.compile(
    r"(?im)(?:^[ \t\ufeff`$>!%]{0,80}(?:\w+=\S+ +){0,9}|[|;&] {0,9}|PS [^>\n]{1,200}> )curl(?:\.exe)?(?=\s)"
)
_BROWSERS_CARETS = re.compile(r'\s\^"|"\^[{\[]')  # before every sign, also inside quotes
_CARET_CONTINUATION = re.compile(r"\s\^(?:[ \t]*\n|[ \t]+(?=-))")
_HEREDOC = re.compile(r"""<<-? ?['"]?(\w{1,40})\b['"]?+(.*+)\n((?s:.*?))\n[ \t]*\1\b""")
# Also a continuation with spaces after it, one that a one-line field has flattened, and one that was forgotten.
_GAP = re.compile(r"(?:[^\S\n]|[\\`][^\S\n]*\n|[\\`](?=\s)|\n\s*(?=-))*")
_BASH_PIECE = re.compile(
    r"""'(?P<single>[^']*)'|\$'(?P<ansi>(?:[^'\\]|\\.)*)'|"(?P<double>(?:[^"\\]|\\.)*)"|\\(?P<escaped>\S)"""
    # An ampersand or an angle bracket inside a word belongs to a URL that nobody quoted.
    r"""|(?P<plain>\$\([^)]{0,200}\)|<[\w-]+>|(?<=\S)[&;](?=\w)|(?<=\S)\#|[^\s'"\\`|;&<>\#])""",
    re.DOTALL,
)
_CMD_PIECE = re.compile(
    r""""(?P<cmd>(?:[^"\\]|\\.|"")*)"|'(?P<single>[^']*)'|(?P<plain>(?<=\S)&(?=\w)|[^\s"|&>])""", re.DOTALL
)
_ANSI_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U000[0-9a-fA-F]{5}|[0-7]{1,3}|.)", re.DOTALL)
_ANSI_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'", '"': '"'}


@dataclass(frozen=True)
class Words:
    arguments: list[str]
    stdin: str | None  # a here-document
    has_more: bool  # another curl command follows


def curl_words(text: str) -> Words:
    """Of the first curl command in the text."""
    text = text.replace("\r\n", "\n")
    if "'" not in text and '"' not in text:  # a word processor has curled them
        text = text.translate(str.maketrans("‘’“”", "''\"\""))
    if not (start := _CURL.search(text)):
        raise BadInput("That is not a curl command. In a browser's Network tab, choose Copy as cURL.")
    text, stdin, piece = text[start.end() :], None, _BASH_PIECE
    if _BROWSERS_CARETS.search(text.partition("'")[0]):
        text, piece = re.sub(r"(?s)\^(?:[ \t]*\n(\n?)|(.))", r"\1\2", text), _CMD_PIECE
    elif _CARET_CONTINUATION.search(text.partition("'")[0]):
        text, piece = _CARET_CONTINUATION.sub(" ", text), _CMD_PIECE
    elif heredoc := _HEREDOC.match(text, max(text.find("<<"), 0)):
        text, stdin = text[: heredoc.start()] + heredoc[2] + text[heredoc.end() :], heredoc[3]
    words: list[str] = []
    at = 0
    while gap := _GAP.match(text, at):
        at, pieces = gap.end(), list[str]()
        while found := piece.match(text, at):
            is_doubled_quote = found.lastgroup == "double" and bool(pieces) and text[at - 1] == '"'  # Firefox, for cmd
            pieces.append('"' * is_doubled_quote + _unquoted(found))
            at = found.end()
        if text[at : at + 1] in ("'", '"'):
            raise BadInput("A quote in the command is never closed. Copy it again, to its end.")
        if not pieces:
            break
        words.append("".join(pieces))
    return Words(words, stdin, _CURL.search(text, at) is not None)


def _unquoted(found: re.Match[str]) -> str:
    text = found[found.lastgroup or 0]
    match found.lastgroup:
        case "double":
            return re.sub(r'\\(?:\n|([$`"\\]))', r"\1", text)
        case "cmd":
            return re.sub(r'\\(["\\])|"(")', r"\1\2", text)
        case "ansi":
            return _ANSI_ESCAPE.sub(_ansi_character, text)
    return text


def _ansi_character(found: re.Match[str]) -> str:
    """Browsers write a character's own number after `\\x`, not its bytes."""
    code = found[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _ANSI_LETTERS.get(code, found[0])
