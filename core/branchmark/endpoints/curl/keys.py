"""Taking the secrets out of a pasted request, and choosing how its key is sent."""

import re
from dataclasses import dataclass, field
from typing import Any

from branchmark.endpoints.oauth import basic
from branchmark.endpoints.secret import HIDDEN, Secret
from branchmark.model.address import SECRET_NAME, SECRET_WORDS, is_secret_name, looks_like_key

# What documentation and scripts have in place of a value.
PLACEHOLDER = re.compile(
    r"\$(?:env:)?[A-Za-z_]\w*(?![\w=])|\$\{[^{}]+\}|\$\([^()]*\)|%[A-Za-z_]\w{2,}%|<[\w -]+>|\{\{? ?[\w.-]+ ?\}\}?"
    r"|(?i:\[?your[-_ ][a-z_ -]+\]?)|(?:[A-Z]+_)*(?:API_?KEY|TOKEN|KEY)(?:_HERE)?\b|\w{0,4}-?(?:\.{3}|…|[xX*•]{4,})"
)
# More than an endpoint's configuration refuses, as nobody has chosen what a pasted command holds.
_SUSPECT_NAME = re.compile(
    r"(?i)(key|token|secret|passw(or)?d|pass(code|phrase)|\bpass|pwd|access[-_]?code|credentials?|jwt|auth(entication)?"
    r"|[cx]srf|signature|session(-id)?)([-_](value|v?\d+))?$"
)
_PLAINLY_SECRET = re.compile("(?i)token|pass(wd|code|phrase)?|pwd?|jwt")
_HOLDS_SECRETS = re.compile(r"(?i)(credentials?|secrets|(api|access)[-_]?(keys?|tokens?))$")
# A secret inside a longer value: a URL's password, a field of a query or of JSON in text, or a token after its scheme.
# A port is no password, and a `token` of a few characters is a word or a page.
_INNER_SECRET = re.compile(
    rf"""(?i)(?P<label>://[^\s/:@]{{,200}}:(?!\d+[?#])(?=[^\s/@]{{1,200}}@)|"""
    rf"""(?:{SECRET_WORDS}|(?<![a-z])token(?!(?:=|": ?")[^\s"&;@]{{,5}}(?![^\s"&;@]))|jsessionid)(?:=|": ?")"""
    r"""|^(?:Bearer|Basic) (?=\S*[\d=])(?=\S{8,}$))(?![$<{])[^\s"&;@]+"""
)
_KEY_LIKE = re.compile(r"(?=.*\d)\S{12,}|\S{24,}")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{20})\S+")
_AUTH_NAME = re.compile(r"[A-Za-z0-9_.@+-]{1,200}")
_SHORTEST_COPY = 8


@dataclass(repr=False)
class Keys:
    """An endpoint has one key, which can go anywhere, and any number of secret headers."""

    notes: list[str]
    auth: dict[str, str] = field(default_factory=dict)  # the configuration's `auth` and `auth_name`
    key: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    taken: list[str] = field(default_factory=list)  # the names of the fields that held a secret
    _seen: list[str] = field(default_factory=list)

    def take_headers(self, headers: dict[str, str]) -> dict[str, str]:
        """Returns the others."""
        self.headers = {
            name: value
            for name, value in headers.items()
            if is_secret_name(name)
            or _SUSPECT_NAME.search(name)
            or holds_secret(value)
            or (_RANDOM.fullmatch(value) and not name.lower().startswith("openai-"))
        }
        self._seen += Secret(headers=self.headers).parts
        return {name: value for name, value in headers.items() if name not in self.headers}

    def take_field(self, place: str, name: str, value: Any, *, within: str | None = None) -> bool:
        """Whether this field of the query or the body is a secret. `within` names the field that it is nested in."""
        nested = within is not None
        if not isinstance(value, str) or not value:
            return False
        # In a body, `key` and `code` are often just that, and a sentence is no key.
        is_named = (SECRET_NAME.search if place == "body" else is_secret_name)(name) or _PLAINLY_SECRET.fullmatch(name)
        is_likely = (_SUSPECT_NAME.search(name) or _HOLDS_SECRETS.search(within or "")) and (
            _KEY_LIKE.fullmatch(value) or (PLACEHOLDER.fullmatch(value) and not nested)
        )
        if not (is_named or is_likely or (" " not in re.sub("^(Bearer|Basic) ", "", value) and self.is_key(value))):
            return False
        self._seen.append(value)
        self.taken.append(name)
        if self.auth or nested or not _AUTH_NAME.fullmatch(name):
            self.notes.append(
                f"{shown(name)} in the {place} looks like a secret, and is left out. "
                "One key can be sent, in the query or at the top of the body."
            )
        else:
            self._set_key({"auth": place, "auth_name": name}, value)
        return True

    def take_user(self, credentials: str) -> None:
        user, colon, password = credentials.partition(":")
        self._seen.append(password or user)
        if (password or not colon) and not self.auth and _AUTH_NAME.fullmatch(user) and not _may_be_key(user):
            self._set_key({"auth": "basic", "auth_name": user}, password)
        elif PLACEHOLDER.fullmatch(user) or PLACEHOLDER.fullmatch(password):
            self.notes.append("--user holds a placeholder, and is left out. Enter the user's name and password.")
        else:  # some APIs take the key as the user's name
            self.headers["Authorization"] = basic(f"{user}:{password}")

    def settle(self, key_header: str | None) -> None:
        """Where nothing else is the key, a header's value is. `key_header` is the preset's own."""
        for name in sorted(self.headers, key=lambda name: (name.lower() != "authorization", not is_secret_name(name))):
            scheme, _, token = self.headers[name].partition(" ")
            is_bearer = name.lower() == "authorization" and scheme.lower() == "bearer"
            if not self.auth and is_bearer:
                self._set_key({"auth": "bearer"}, token.strip())
            elif not self.auth and re.search("key|token", name, re.I) and not re.search("[cx]srf", name, re.I):
                self._set_key({"auth": "header", "auth_name": name}, self.headers[name])
            elif any(map(PLACEHOLDER.fullmatch, (self.headers[name], token))):
                self.notes.append(f"The header {name} holds a placeholder. Give it under the secret headers.")
            else:
                continue
            del self.headers[name]
        usual = ("header", key_header) if key_header else ("bearer", "")
        if (self.auth.get("auth"), self.auth.get("auth_name", "").lower()) == usual:
            self.auth = {}

    def is_key(self, text: str) -> bool:
        """Whether it seems to hold a secret, or repeats one that was found elsewhere."""
        return holds_secret(text) or any(len(secret) >= _SHORTEST_COPY and secret in text for secret in self._seen)

    def hidden(self, text: str) -> str:
        text = re.sub(r"(Bearer )?\S+", lambda word: HIDDEN if self.is_key(word[0]) else word[0], text)
        return _INNER_SECRET.sub(rf"\g<label>{HIDDEN}", text)

    def _set_key(self, auth: dict[str, str], value: str) -> None:
        self.auth, self.key = auth, "" if PLACEHOLDER.fullmatch(value) else value
        if not self.key:
            self.notes.append(
                "The command has only a placeholder for the key. Enter the key itself (--api-key-env VAR)."
            )


def holds_secret(text: str) -> bool:
    return looks_like_key(text) or bool(_INNER_SECRET.search(text))


def _may_be_key(text: str) -> bool:
    return bool(looks_like_key(text) or _RANDOM.fullmatch(text.replace("-", "")) or PLACEHOLDER.fullmatch(text))


def shown(name: str) -> str:
    """A field's name, for a note."""
    return repr(name) if len(name) <= 40 and not (looks_like_key(name) or _RANDOM.fullmatch(name)) else "A field"
