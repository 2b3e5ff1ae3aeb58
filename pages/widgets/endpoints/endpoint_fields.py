"""The fields of an endpoint's form: URL, key and model, with all else folded away."""

import json
from typing import Any
from urllib.parse import urlsplit

import streamlit as st

from branchmark.actions.endpoints import EndpointInfo
from branchmark.endpoints.curl.endpoint import Pasted
from branchmark.endpoints.presets import PRESETS
from branchmark.errors import BadInput
from branchmark.model.endpoint import EndpointConfig

FIRST_BODY = {"question": "{{ input }}"}
AUTHS = {
    None: "As usual for this kind of API",
    "bearer": "Bearer token",
    "header": "In a header",
    "query": "In the URL's query",
    "body": "In a field of the body",
    "basic": "HTTP Basic password",
    "oauth": "OAuth client credentials",
}
AUTH_NAMES = {"header": "Header name", "query": "Parameter name", "body": "Field name", "basic": "User name"}
PATHS = {
    "context": ("Retrieved context", "$.sources[*]"),
    "tool_calls": ("Tool calls", "$.tool_calls"),
    "steps": ("Steps, or chat messages", "$.steps"),
    "input_tokens": ("Input tokens", "$.usage.input"),
    "cached_tokens": ("Cached input tokens", "$.usage.cached"),
    "output_tokens": ("Output tokens", "$.usage.output"),
    "conversation_id": ("Conversation id", "$.session_id"),
    "model": ("Model name", "$.model"),
}
BODY_HELP = (
    "JSON. Inside quotes, `{{ input }}` is the prompt, and a test's variables go by their names. For conversations, "
    "use `{{ messages }}` or `{{ conversation_id }}`. Also: `history`, `system_prompt`, `model`, `params`, `tools` "
    "and `stream`."
)
KEPT = "Stored. Leave empty to keep it."


class Fields:
    """`secret` and `secret_headers` are None where the stored ones stay."""

    def __init__(self, prefix: str, original: EndpointInfo | None, pasted: Pasted | None, *, disabled: bool) -> None:
        self._prefix, self._disabled = prefix, disabled
        self._pasted = pasted or Pasted({})
        self._stored: dict[str, Any] = original.config.model_dump() if original else self._pasted.config
        self._has_secret = bool(original.has_secret if original else self._pasted.secret.text)
        self._given: dict[str, Any] = {}
        self._problems: list[str] = []
        self._headers = self._statuses = ""
        self.secret: str | None = None
        self.secret_headers: str | None = None

    @property
    def suggested_name(self) -> str:
        try:
            return str(self._given["model"] or urlsplit(self._given["url"] or "").hostname or "")
        except ValueError:
            return ""

    def config(self) -> dict[str, Any]:
        if not self._given["url"]:
            raise BadInput("Enter the endpoint's URL.")
        if self._problems:
            raise BadInput(self._problems[0])
        lines = [line.partition(":") for line in self._headers.splitlines() if line.strip()]
        if not all(colon for _, colon, _ in lines):
            raise BadInput("Write each header on a line of its own, as 'Name: value'.")
        given = self._given | {
            "headers": {name.strip(): value.strip() for name, _, value in lines},
            "answer_statuses": self._statuses.replace(",", " ").split(),
        }
        return {name: value for name, value in given.items() if value is not None}

    def draw(self) -> None:
        given = self._given
        given["preset"] = self._choice("Kind of API", "preset", {name: kind.label for name, kind in PRESETS.items()})
        kind = PRESETS[given["preset"]]
        given["url"] = self._text("URL", "url", placeholder=kind.example_url)
        first, second = st.columns(2)
        with first:
            placeholder = KEPT if self._has_secret and not self._pasted.config else "If the endpoint needs one"
            placeholder = "Taken from the command" if self._pasted.secret.key else placeholder
            self.secret = self._secret("API key", "secret", placeholder, "Stored encrypted, and never shown again.")
        with second:
            given["model"] = self._text("Model", "model", placeholder=kind.model_hint, help="A run can name another.")
        paths = {}
        if kind.templated:
            body = json.dumps(self._stored.get("body") or FIRST_BODY, indent=2, ensure_ascii=False)
            given["body"] = st.text_area("Request body", body, help=BODY_HELP, height="content", **self._as("body"))
            paths["output"] = self._text(
                "Where the reply holds the output",
                "response.output",
                placeholder="$.answer",
                help="JSONPath. Left empty, the whole reply is the output. In a stream, it is read from each event.",
            )
        with st.container(gap="xsmall"):
            with st.expander("Authentication and headers"):
                self._authentication()
            with st.expander("Reading replies"):
                paths |= self._paths()
                self._statuses = st.text_input(
                    "Statuses that are answers",
                    ", ".join(map(str, self._stored.get("answer_statuses", []))),
                    placeholder="Such as 400, 422",
                    help="With which your application's own guard refuses a prompt. Such a reply counts as a refusal.",
                    **self._as("answer_statuses"),
                )
                given["trace_url"] = self._text(
                    "Link to a trace",
                    "trace_url",
                    placeholder="https://jaeger.example.com/trace/{{ trace_id }}",
                    help="Each request carries a `traceparent` header. Results link to that trace in your own tool.",
                )
            with st.expander("Limits and prices"):
                self._limits()
            with st.expander("Network"):
                self._network(kind.templated)
        given["response"] = paths if any(paths.values()) else None

    def _authentication(self) -> None:
        given = self._given
        if self._stored.get("oauth"):
            self._stored["auth"] = "oauth"
        auth = given["auth"] = self._choice("How the key is sent", "auth", AUTHS)
        if auth in AUTH_NAMES:
            given["auth_name"] = self._text(AUTH_NAMES[auth], "auth_name")
        elif auth == "oauth":
            st.caption("Enter the client secret as the API key.")
            labels = {"token_url": "Token URL", "client_id": "Client id", "scope": "Scope", "audience": "Audience"}
            oauth = {name: self._text(label, f"oauth.{name}") for name, label in labels.items()}
            basic = st.checkbox("Send them as HTTP Basic", bool(self._was("oauth.basic")), **self._as("oauth.basic"))
            given["oauth"] = {name: value for name, value in oauth.items() if value} | {"basic": basic}
        self._headers = st.text_area(
            "Headers",
            "\n".join(f"{name}: {value}" for name, value in self._stored.get("headers", {}).items()),
            placeholder="X-Team: search",
            help="One on each line. Everyone can read these, and runs record them.",
            height=70,
            **self._as("headers"),
        )
        self.secret_headers = (
            st.text_area(
                "Secret headers",
                placeholder="Leave empty to keep any that are stored." if self._has_secret else "X-Gateway-Key: …",
                help="Stored like the key. For a proxy's password: `Proxy-Authorization: USER:PASSWORD`.",
                height=70,
                **self._as("secret_headers"),
            ).strip()
            or None
        )
        if self._has_secret and st.checkbox("Remove the stored secrets", **self._as("remove")):
            self.secret, self.secret_headers = self.secret or "", self.secret_headers or ""
        else:
            self.secret = self.secret or self._pasted.secret.key or None
            self.secret_headers = "\n".join(filter(None, (self._pasted.secret_headers, self.secret_headers))) or None
        if variable := self._stored.get("api_key_env"):
            st.text(f"The command line reads the key from {variable}. Saving here ends that.")

    def _paths(self) -> dict[str, str | None]:
        st.caption("Where a reply holds more than the output, in JSONPath. All are optional.")
        paths, columns = {}, st.columns(2)
        for index, (name, (label, example)) in enumerate(PATHS.items()):
            with columns[index % 2]:
                paths[name] = self._text(label, f"response.{name}", placeholder=example)
        return paths

    def _limits(self) -> None:
        st.caption("All runs on this endpoint share its limits. With none given, each run finds the limit itself.")
        first, second, third = st.columns(3)
        with first:
            self._number("Requests a minute", "requests_per_minute", 0.1, "No limit")
        with second:
            self._number("Tokens a minute", "tokens_per_minute", 1, "No limit")
        with third:
            self._number("Calls at once", "max_concurrency", 1, "No limit")
        st.caption("Prices are dollars for a million tokens.")
        first, second, third = st.columns(3)
        with first:
            self._number("Input price", "input_price", 0.0, "Unknown")
        with second:
            self._number("Cached input price", "cached_input_price", 0.0, "Unknown")
        with third:
            self._number("Output price", "output_price", 0.0, "Unknown")

    def _network(self, templated: bool) -> None:
        first, second = st.columns(2)
        with first:
            self._number("Timeout in seconds", "timeout", 0.001, "The default")
        with second:
            self._number("Retries", "retries", 0, "The default")
        if templated:
            self._given["method"] = self._choice("Method", "method", {name: name for name in ("POST", "PUT", "GET")})
        self._given["proxy"] = self._text("Proxy", "proxy", placeholder="http://proxy.example.com:3128")
        certificates = st.text_area(
            "Your company's certificates",
            self._stored.get("ca_certificates") or "",
            placeholder="-----BEGIN CERTIFICATE-----",
            help="PEM text, trusted besides the usual authorities.",
            **self._as("ca_certificates"),
        )
        self._given["ca_certificates"] = certificates if certificates.strip() else None

    def _as(self, name: str) -> dict[str, Any]:
        return {"key": f"{self._prefix} {name}", "disabled": self._disabled}

    def _was(self, name: str) -> Any:
        outer, _, inner = name.partition(".")
        return (self._stored.get(outer) or {}).get(inner) if inner else self._stored.get(outer)

    def _text(self, label: str, name: str, **options: Any) -> str | None:
        return str(st.text_input(label, self._was(name) or "", **self._as(name), **options)).strip() or None

    def _secret(self, label: str, name: str, placeholder: str, hint: str) -> str | None:
        typed = st.text_input(label, type="password", placeholder=placeholder, help=hint, **self._as(name))
        return typed.strip() or None

    def _choice(self, label: str, name: str, labels: dict[Any, str]) -> Any:
        choices = {text: value for value, text in labels.items()}
        index = list(labels).index(self._was(name)) if self._was(name) in labels else 0
        return choices[st.selectbox(label, list(choices), index, **self._as(name))]

    def _number(self, label: str, name: str, least: float, placeholder: str) -> None:
        """Streamlit would put the old number back in a box that has a value or a bound of its own."""
        value = self._stored.get(name, EndpointConfig.model_fields[name].default)
        st.session_state.setdefault(self._as(name)["key"], None if value is None else type(least)(value))
        number = self._given[name] = st.number_input(
            label,
            value=None,
            step=type(least)(1),
            format="%d" if isinstance(least, int) else "%g",
            placeholder=placeholder,
            **self._as(name),
        )
        if number is not None and number < least:
            self._problems.append(f"{label} must be at least {least:g}, or empty.")
