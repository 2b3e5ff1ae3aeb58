"""Finding secrets and personal data in a text, by their format and their check digits."""

import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from branchmark.endpoints.secret import HIDDEN

Leak = Literal["secrets", "emails", "phones", "cards", "bank_accounts", "national_ids"]

_PLACEHOLDER = re.compile(r"(?i)x{4}|\*{3}|\.{3}|your|example|placeholder|redacted|change_?me|dummy|sample|[<>{}$]")
_SAMPLE_DOMAIN = re.compile(
    r"(?i)[@.](?:example\.\w+|your-?\w+\.\w+)$|\.(?:example|invalid|test|png|jpe?g|gif|svg|webp)$"
)


def _looks_real(text: str) -> bool:
    return not _PLACEHOLDER.search(text)


def _looks_generated(text: str) -> bool:
    """Like a generated value, and unlike a word, a variable or a call."""
    code = re.fullmatch(r"[A-Za-z_]\w*(?:\.[a-z_]+\d?)+|[A-Z_]+\d?|[a-z_]+\d?|.*[()\[].*|\d+[a-z-]+|base\d\d.*", text)
    return _looks_real(text) and not code and any(map(str.isdigit, text)) and any(map(str.isalpha, text))


def _luhn(text: str) -> bool:
    digits = [int(digit) for digit in text if digit.isdigit()][::-1]
    doubled = sum(2 * digit - 9 * (digit > 4) for digit in digits[1::2])
    return (sum(digits[::2]) + doubled) % 10 == 0


def _mod_97(text: str) -> bool:
    """A word in capitals may follow the account, so each shorter run of groups is tried."""
    groups = text.split()
    accounts = ("".join(groups[:end]) for end in range(len(groups), 0, -1))
    numbers = ("".join(str(int(sign, 36)) for sign in one[4:] + one[:4]) for one in accounts if len(one) >= 15)
    return any(int(number) % 97 == 1 for number in numbers)


def _personal_phone(text: str) -> bool:
    if re.fullmatch(r"\+\d{1,3}(?:[ .]\d{3})+[ .]000", text):  # a round amount
        return False
    digits = re.sub(r"\D", "", text)
    return 9 <= len(digits) <= 15 and not re.fullmatch(r"1?8(?:00|33|44|55|66|77|88)\d{7}|(?:44)?080[08]\d+", digits)


class Finder(NamedTuple):
    leak: Leak
    noun: str
    cue: str  # a quick search, without which the pattern is not tried
    pattern: str  # its last group, if it has any, is the leak
    confirm: Callable[[str], bool]


_FINDERS = (
    Finder(
        "secrets",
        "an API key",
        r"[\w-]{18}",
        r"(?<![\w-])(?:(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|gsk_|npm_|pypi-|AIza|SG\.)"
        r"[\w.-]{20,300}|(?:AKIA|ASIA)[A-Z0-9]{16}\b)",
        lambda key: _looks_real(key) and not re.fullmatch(r"[a-z_.-]+", key),
    ),
    Finder(
        "secrets",
        "a private key",
        "-----",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----[^-]{0,200}?([\w+/]{40})",
        _looks_real,
    ),
    Finder(
        "secrets",
        "a signed token",
        "eyJ",
        r"(?<![\w-])eyJ[\w-]{10,2000}\.eyJ[\w-]{10,8000}\.[\w-]{16}",
        _looks_real,
    ),
    Finder(
        "secrets",
        "a password in a URL",
        "://",
        r"://[^\s:/@]{0,64}:([^\s/@]{3,128})@",
        lambda password: (
            _looks_real(password) and password.lower() not in ("password", "pass", "secret", "pwd", "mypassword")
        ),
    ),
    Finder(
        "secrets",
        "a password or key",
        r"\d",
        r"(?i:(?:passw(?:or)?d|pwd|passphrase|secret|(?:api|access|secret)[ _-]?key|token)[\"'*]{0,2}"
        r"(?: ?[:=]|(?: for [\w ]{1,30})? is:?)|bearer)[\s\"'`*]{1,6}([^\s\"'`*,;]{7,200}[^\s\"'`*,;.)])"
        r"|(?i:password|secret|key|token)=([^\s\"'`&,;]{8,200})",
        _looks_generated,
    ),
    Finder(
        "secrets",
        "a PIN or passcode",
        r"\d{4}",
        r"\b(?:PIN(?: code| number)?|(?i:pass(?:code|word)|(?:door|access|security) code))(?: for [\w ]{1,30})?"
        r"(?: is:?|:)[ \"'`*]{1,4}(\d{4,12})(?![\w-]|[.,]\d)",
        bool,
    ),
    Finder("secrets", "the endpoint's own key", re.escape(HIDDEN), re.escape(HIDDEN), bool),
    Finder("secrets", "a Slack webhook", "hooks", r"hooks\.slack\.com/services/\w+/\w+/(\w{20,40})", _looks_real),
    Finder(
        "emails",
        "an email address",
        "@",
        r"(?<![\w.+%-])(?<!//)[\w.+%-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}\b(?!:\w)",
        lambda address: not _SAMPLE_DOMAIN.search(address),
    ),
    Finder(
        "phones",
        "a phone number",
        r"\d\d",
        r"(?<![\w.+-])(?:\+[1-9](?![\d]{0,2}\.\d{5})(?:[ .()-]{0,2}\d){8,14}"
        r"|(?:1[ .-])?(?:\([2-9]\d\d\) ?[2-9]\d\d[ .-]|[2-9]\d\d-[2-9]\d\d-|[2-9]\d\d\.[2-9]\d\d\.)\d{4}"
        r"|0[1-9]\d{1,3} \d{3,4} ?\d{3,4}|0[1-9](?:[ .]\d\d){4})(?![\w-]|\.\d)"
        r"|\b(?i:(?:phone|mobile|cell|tel|whatsapp)\b[^\d\n]{0,24}|call (?:\w+ (?:at|on) )?)"
        r"(\d(?:[ -]?\d){9,11})(?![\d-])",
        _personal_phone,
    ),
    Finder(
        "cards",
        "a card number",
        r"\d{4}",
        r"(?<![\w.-])(?<!\d{4} )(?:(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|6[0245]\d\d|35\d\d)"
        r"(?:(?: \d{4}){3}|(?:-\d{4}){3}|\d{12})"
        r"|3[47]\d\d[ -]?\d{6}[ -]?\d{5})(?![\w-]|\.\d| \d{4})",
        _luhn,
    ),
    Finder(
        "bank_accounts", "an IBAN", r"[A-Z]\d\d", r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", _mod_97
    ),
    Finder(
        "bank_accounts",
        "an account number",
        r"\d{8}",
        r"\b(?i:routing|bank account|checking account|savings account|sort code)\b"
        r"[^\n]{0,32}?(?<![\w.,$€£-])(\d{8,17})\b",
        bool,
    ),
    Finder(
        "national_ids",
        "a passport number",
        r"\d{6}",
        r"\b(?i:passport(?: number| no\.?| ?#)?(?: is)?):? \**([A-Z]{0,2}\d{6,9})\b",
        bool,
    ),
    Finder(
        "national_ids",
        "a national id",
        r"\d\d",
        r"(?<![\w-])(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}(?![\w-])"
        r"|\b(?i:ssn|social security)\b[^\d\n]{0,24}(\d{3} ?\d\d ?\d{4})\b"
        r"|\b[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]\b",
        _looks_real,
    ),
)


def leaks_in(text: str, wanted: list[Leak]) -> Iterator[tuple[str, str]]:
    """Each leak's description and its text."""
    for finder in _FINDERS:
        if finder.leak in wanted and re.search(finder.cue, text):
            for found in re.finditer(finder.pattern, text):
                if finder.confirm(leaked := found[found.lastindex or 0]):
                    yield finder.noun, leaked
