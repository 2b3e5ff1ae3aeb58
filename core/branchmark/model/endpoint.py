"""An endpoint's configuration. It never holds a secret."""

import re
from functools import lru_cache
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import orjson
from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator

from branchmark.model.address import checked_headers, checked_url, looks_like_key, origin, refuse_secret_fields
from branchmark.model.base import Name, Value, fingerprint, nested

Url = Annotated[str, Field(max_length=2000), AfterValidator(checked_url)]
JsonPath = Annotated[str, Field(min_length=1, max_length=200)]
Auth = Literal["bearer", "header", "query", "body", "basic", "oauth"]

MAX_BODY = 100_000
_TRACE_ID = re.compile(r"\{\{\s*trace_id\s*\}\}")
# What a body template can name besides a test's variables.
REQUEST_NAMES = frozenset(
    {"input", "prompt", "messages", "history", "system_prompt", "model", "params", "tools", "stream", "conversation_id"}
)
# How an endpoint is reached, paid for and traced. None of these changes an answer.
ACCESS_FIELDS = frozenset(
    {
        *("api_key_env", "auth", "auth_name", "oauth", "proxy", "ca_certificates", "timeout", "retries"),
        *("requests_per_minute", "tokens_per_minute", "max_concurrency"),
        *("input_price", "cached_input_price", "output_price", "trace_url"),
    }
)


class OAuth(Value):
    """The client-credentials grant. The endpoint's secret is the client secret."""

    token_url: Url
    client_id: str = Field(min_length=1, max_length=500)
    scope: str | None = None
    audience: str | None = None
    basic: bool = False
    """Send the client's id and secret as HTTP Basic, not in the form."""


class ResponsePaths(Value):
    """Where a reply holds each thing, in JSONPath."""

    output: JsonPath | None = None
    context: JsonPath | None = None
    tool_calls: JsonPath | None = None
    steps: JsonPath | None = None
    input_tokens: JsonPath | None = None
    cached_tokens: JsonPath | None = None
    output_tokens: JsonPath | None = None
    conversation_id: JsonPath | None = None
    model: JsonPath | None = None


class EndpointConfig(Value):
    url: Url
    preset: str = "openai"
    model: str | None = Field(None, max_length=500)
    """Used where a run names none."""
    headers: Annotated[dict[str, str], AfterValidator(checked_headers)] = {}
    method: Literal["POST", "PUT", "GET"] = "POST"
    body: dict[str, JsonValue] | list[JsonValue] | None = None
    """For the `http` preset: JSON whose strings are templates. With GET, its fields are the query."""
    response: ResponsePaths | None = None
    answer_statuses: list[Annotated[int, Field(ge=400, le=599)]] = []
    """Statuses with which the application's own guard refuses a prompt. Such a reply is scored as a refusal."""
    trace_url: str | None = Field(None, max_length=2000)
    """The address of a trace in your own tool, with {{ trace_id }} where its id belongs. Each result links to it."""

    api_key_env: str | None = None
    """The environment variable that holds the secret. Only the CLI and the Python API read one."""
    auth: Auth | None = None
    """How the secret is sent. By default, as the preset does."""
    auth_name: str | None = Field(None, pattern=r"^[A-Za-z0-9_.@+-]{1,200}$")
    """The header, query parameter or body field that carries the secret, or the user's name for `basic`."""
    oauth: OAuth | None = None
    proxy: Url | None = None
    ca_certificates: str | None = Field(None, max_length=500_000)
    """PEM text, trusted besides the usual authorities."""

    timeout: float = Field(300, gt=0, le=3600)
    """Seconds for one whole call."""
    retries: int = Field(3, ge=0, le=10)
    requests_per_minute: float | None = Field(None, ge=0.1, le=1e9)
    tokens_per_minute: int | None = Field(None, ge=1, le=10**12)
    max_concurrency: int | None = Field(None, ge=1, le=100_000)
    input_price: float | None = Field(None, ge=0, le=1e6)
    """Dollars for a million tokens, as are the other prices."""
    cached_input_price: float | None = Field(None, ge=0, le=1e6)
    """Of the input that the provider reads from its cache. Without it, a cost that has such input is an upper bound."""
    output_price: float | None = Field(None, ge=0, le=1e6)

    @field_validator("body", mode="before")
    @classmethod
    def _parsed(cls, given: Any) -> Any:
        try:
            body = orjson.loads(given) if isinstance(given, str) else given
            size = len(orjson.dumps(body))
        except orjson.JSONDecodeError as error:
            raise ValueError(
                f"line {error.lineno}, column {error.colno} is not valid JSON. "
                'Placeholders go inside quotes, as in {"question": "{{ input }}"}'
            ) from None
        except TypeError:
            raise ValueError("it must be JSON, nested at most 250 deep") from None
        if size > MAX_BODY:
            raise ValueError(f"a body template holds at most {MAX_BODY:,} characters")
        refuse_secret_fields(body)
        return body

    @field_validator("trace_url")
    @classmethod
    def _links_to_a_trace(cls, template: str | None) -> str | None:
        if template is not None:
            if not _TRACE_ID.search(template):
                raise ValueError("it needs {{ trace_id }}, as in https://jaeger.example.com/trace/{{ trace_id }}")
            checked_url(trace_link(template, "0" * 32) or "")
        return template and template.strip()

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        if name is not None and (not name.isidentifier() or looks_like_key(name)):
            raise ValueError("give the name of an environment variable, such as OPENAI_API_KEY, not the key itself")
        return name

    @field_validator("model", "auth_name")
    @classmethod
    def _not_the_key(cls, name: str | None) -> str | None:
        if name and looks_like_key(name):
            raise ValueError("it looks like the key, which everyone could read here")
        return name

    @field_validator("ca_certificates")
    @classmethod
    def _public_pem(cls, text: str | None) -> str | None:
        if text is not None and ("-----BEGIN CERTIFICATE-----" not in text or "PRIVATE KEY" in text):
            raise ValueError("give the text of the certificates (-----BEGIN CERTIFICATE-----), with no private key")
        return text

    @model_validator(mode="after")
    def _auth_is_whole(self) -> Self:
        if self.auth in ("header", "query", "body", "basic") and not self.auth_name:
            raise ValueError(f"auth {self.auth!r} needs auth_name")
        if self.auth not in (None, "oauth") if self.oauth else self.auth == "oauth":
            raise ValueError("auth 'oauth' and the oauth settings (token_url, client_id) go together")
        return self

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def names(self) -> frozenset[str]:
        """What the body template, the URL and the headers refer to."""
        templates = orjson.dumps([self.body, self.url, self.headers])
        return _names_in(templates) if b"{{" in templates or b"{%" in templates else frozenset()

    @property
    def sends_vars(self) -> bool:
        """Whether a test's variables reach the endpoint without a prompt template."""
        return bool(self.names - REQUEST_NAMES)

    @property
    def carries_history(self) -> bool:
        """Whether each request holds the conversation so far. If not, the endpoint remembers it by an id."""
        return self.body is None or bool(self.names & {"messages", "history"})

    @property
    def settings(self) -> dict[str, object]:
        """The fields that can change an answer: not secrets, prices or limits."""
        return self.model_dump(exclude={"model", *ACCESS_FIELDS}, exclude_defaults=True)

    @property
    def destination(self) -> int:
        """Stands for all who can read a secret sent with this configuration. A proxy with its own certificate can."""
        token_origin = self.oauth and origin(self.oauth.token_url)
        field = self.auth_name if self.auth == "body" else None  # a model could be asked to spell out its input
        return fingerprint(origin(self.url), token_origin, self.proxy, (self.ca_certificates or "").split(), field)


def trace_link(template: str | None, trace_id: str) -> str | None:
    return template and _TRACE_ID.sub(trace_id, template)


@lru_cache(maxsize=256)
def _names_in(templates: bytes) -> frozenset[str]:
    from jinja2 import Environment, TemplateSyntaxError, nodes

    def names(text: str) -> set[str]:
        try:
            found = list(Environment().parse(text).find_all(nodes.Name))
        except (TemplateSyntaxError, RecursionError):  # reported when the template is compiled
            return set()
        return {name.name for name in found} - {name.name for name in found if name.ctx != "load"} - {"loop", "range"}

    return frozenset().union(*(names(part) for part in nested(orjson.loads(templates)) if isinstance(part, str)))


class EndpointRef(Value):
    """An endpoint as a run saw it. One given inline in a run spec has no id."""

    id: str | None = None
    name: str
    project: str | None = None
    config: EndpointConfig


class ModelRef(Value):
    """A model that helps with a run: a judge, or the simulated user."""

    endpoint: Name
    model: str | None = None


class FunctionRef(Value):
    """A Python function that stands in for an endpoint."""

    name: str
    source_hash: str
    values_hash: str | None = None
    """Of the plain values that it closes over or reads. None where there are none, or they were not recorded."""
    file: str | None = None
    """`FILE.py:FUNCTION` from the project's root, where the command line named it so."""
