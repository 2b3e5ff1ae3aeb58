"""The request that a curl command would send."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from branchmark.endpoints.curl.shell import curl_words
from branchmark.endpoints.replies import whole_characters
from branchmark.errors import BadInput
from branchmark.model.address import HEADER_NAME, looks_like_key

MAX_COMMAND, MAX_WORDS = 300_000, 1000
_SHORT = {
    "A": "user-agent",
    "b": "cookie",
    "d": "data",
    "e": "referer",
    "E": "cert",
    "F": "form",
    "G": "get",
    "H": "header",
    "k": "insecure",
    "K": "config",
    "m": "max-time",
    "T": "upload-file",
    "u": "user",
    "U": "proxy-user",
    "x": "proxy",
    "X": "request",
    **dict.fromkeys("cDow", "output"),
    **dict.fromkeys("fgiLNOsSv46#", "silent"),
}
# These change only what curl prints, or how it connects.
_IGNORED_FLAGS = re.compile(
    r"silent|show-.*|verbose|include|compressed|location.*|globoff|fail.*|no-.*|http[\d.]+|progress-bar|basic|ipv[46]"
    r"|tlsv.*|ssl-no-revoke|path-as-is"
)
_IGNORED_WITH_VALUE = re.compile(
    r"output|write-out|dump-header|cookie-jar|referer|connect-timeout|retry(-delay)?|max-redirs"
)
_TAKES_VALUE = re.compile(
    rf"{_IGNORED_WITH_VALUE.pattern}|url(-query)?|request|header|data(-.*)?|json|form(-string)?|user(-agent)?|cookie"
    r"|oauth2-bearer|proxy(-user|-header)?|max-time|(ca)?cert|capath|key|pass|config|upload-file|resolve|connect-to"
    r"|unix-socket|aws-sigv4|variable|expand-.*|noproxy|netrc-file"
)
_CERTIFICATES = "Your company's certificates go under Network (--set ca_certificates=@FILE)."
_ADVICE = {"insecure": f"Certificates are always checked. {_CERTIFICATES}", "cacert": _CERTIFICATES}


@dataclass(repr=False)
class Command:
    url: str = ""
    method: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    query: list[str] = field(default_factory=list)  # besides the URL's own
    data: list[str] = field(default_factory=list)
    user: str | None = None  # USER:PASSWORD
    proxy: str | None = None
    timeout: float | None = None
    notes: list[str] = field(default_factory=list)  # what is left out. They name options and fields, never values.

    def add_header(self, name: str, value: str) -> None:
        name = next((known for known in self.headers if known.lower() == name.lower()), name)
        earlier = self.headers.get(name) if name.lower() == "cookie" else None
        self.headers[name] = f"{earlier}; {value}" if earlier else value


def read_command(text: str) -> Command:
    if len(text) > MAX_COMMAND:
        raise BadInput(f"A curl command may be {MAX_COMMAND:,} characters long. Shorten the prompt in it.")
    words, command, urls = curl_words(text), Command(), []
    if len(words.arguments) > MAX_WORDS:
        raise BadInput(f"A curl command may have {MAX_WORDS:,} arguments. Is the body's opening quote missing?")
    options = list(_options(map(whole_characters, words.arguments)))
    is_get = ("get", "") in options
    for name, value in options:
        if name == "url":
            urls.append(value)
        elif name.startswith("data") or name in ("json", "form", "form-string", "upload-file"):
            command.method = command.method or ("GET" if is_get else "PUT" if name == "upload-file" else "POST")
            if (data := _data(name, value, words.stdin)) is None:
                command.notes.append(f"The file after --{name} is not read. Paste its text into the command.")
            else:
                (command.query if is_get else command.data).append(data)
        else:
            _apply(command, name, value)
    # A word that belongs to an option which we do not know may stand before the URL.
    command.url = next((url for url in urls if "://" in url), None) or next(iter(urls), "").strip()
    if not command.url:
        raise BadInput("The command has no URL.")
    if words.has_more or sum("://" in url for url in urls) > 1:
        command.notes.append("Only the first request was read.")
    command.method = command.method or "GET"
    return command


def _options(words: Iterator[str]) -> Iterator[tuple[str, str]]:
    """Each by its long name, with its value."""
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            yield name, value if equals or not _TAKES_VALUE.fullmatch(name) else next(words, "")
        elif word.startswith("-"):
            for at, letter in enumerate(word[1:], 2):
                if _TAKES_VALUE.fullmatch(name := _SHORT.get(letter, letter)):
                    yield name, word[at:] or next(words, "")
                    break
                yield name, ""
                if letter not in _SHORT:  # the rest may be its value
                    break
        else:
            yield "url", word


def _data(option: str, value: str, stdin: str | None) -> str | None:
    """None for a file."""
    if option in ("data-urlencode", "url-query", "form", "form-string"):
        name, equals, text = value.partition("=")
        is_file = "@" in name or (option == "form" and text.startswith(("@", "<")))
        return None if is_file else name + equals + quote(text.strip('"') if option == "form" else text)
    if value == "@-" or re.fullmatch(r"\$\(cat\s*\)", value):
        return stdin
    return None if option == "upload-file" or (value.startswith("@") and option != "data-raw") else value


def _apply(command: Command, option: str, value: str) -> None:
    match option:
        case "request":
            command.method = value.upper()
        case "header":
            name, colon, text = (part.strip() for part in value.partition(":"))
            if not (HEADER_NAME.fullmatch(name.removesuffix(";")) and text.isascii() and text.isprintable()):
                command.notes.append("A header is left out: it is in a file, or is not one line of ASCII text.")
            elif colon and text and not looks_like_key(name):
                command.add_header(name, text)
        case "cookie" if "=" in value and value.isascii() and value.isprintable():
            command.add_header("Cookie", value)
        case "user-agent" if value.isascii() and value.isprintable():
            command.add_header("User-Agent", value)
        case "oauth2-bearer":
            command.add_header("Authorization", f"Bearer {value}")
        case "proxy-user":
            command.add_header("Proxy-Authorization", value)
        case "user":
            command.user = value
        case "proxy":
            command.proxy = value
        case "url-query" if query := _data(option, value, None):
            command.query.append(query)
        case "max-time" if re.fullmatch(r"\d{1,4}(\.\d+)?", value) and 0 < float(value) <= 3600:
            command.timeout = float(value)
        case _ if option not in ("", "get") and not (
            _IGNORED_FLAGS.fullmatch(option) or _IGNORED_WITH_VALUE.fullmatch(option)
        ):
            shown = (
                "-" * min(len(option), 2) + option if re.fullmatch(r"[a-z0-9.-]{1,24}|[A-Z]", option) else "An option"
            )
            command.notes.append(f"{shown} is left out. {_ADVICE.get(option, '')}".strip())
