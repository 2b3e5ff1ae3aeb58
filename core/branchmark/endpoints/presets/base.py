"""What a preset has to say about its API."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import urlsplit

from branchmark.errors import BadInput
from branchmark.model.chat import Reply, Request
from branchmark.model.endpoint import EndpointConfig

if TYPE_CHECKING:
    from branchmark.endpoints.paths import Paths

PLACEHOLDER = re.compile(r"\{\{\s*(conversation_id|model)\s*\}\}")  # in a URL or a header


class Stream(ABC):
    """Gathers the events of one streamed reply."""

    finished = False  # whether the API has said that the reply is whole

    @abstractmethod
    def add(self, event: Any) -> bool:
        """Whether the event held something that the model wrote."""

    @abstractmethod
    def reply(self) -> Reply: ...


class Preset(ABC):
    """`read` and a `Stream` may assume the documented shape: a lookup or type error there counts as unreadable."""

    label: ClassVar[str]
    example_url: ClassVar[str]
    model_hint: ClassVar[str] = ""
    key_header: ClassVar[str | None] = None  # None sends the key as a bearer token
    headers: ClassVar[Mapping[str, str]] = {}
    templated: ClassVar[bool] = False  # the user writes the body
    needs_model: ClassVar[bool] = False
    spent: ClassVar[tuple[str, ...]] = ("insufficient_quota",)  # in an error's body, where waiting will not help

    def __init__(self, config: EndpointConfig) -> None:
        if not self.templated and (config.body is not None or config.method != "POST"):
            raise BadInput(f"The {config.preset} preset writes its own requests. Use preset 'http' for your own body.")
        if not self.templated and config.response and config.response.output:
            raise BadInput(f"The {config.preset} preset knows where the output is. Use preset 'http' to give a path.")
        if any("{{" in PLACEHOLDER.sub("", text) for text in (config.url, *config.headers.values())):
            raise BadInput("Only {{ model }} and {{ conversation_id }} can stand in the URL or in a header.")
        self.config = config
        self.paths: Paths | None = None
        if config.response:
            from branchmark.endpoints import paths

            self.paths = paths.Paths(config.response)

    @property
    def url(self) -> str:
        parts = urlsplit(self.config.url)
        return parts._replace(path=self.path(parts.path), fragment="").geturl()

    @abstractmethod
    def path(self, given: str) -> str:
        """The path to call, from the one in the user's URL."""

    @abstractmethod
    def body(self, request: Request) -> Any: ...

    @abstractmethod
    def read(self, document: Any) -> Reply: ...

    @abstractmethod
    def stream(self) -> Stream: ...

    def can_send(self, name: str) -> bool:
        """Whether requests have a place for `model`, `system_prompt`, `tools` or `stream`."""
        return True

    def check_params(self, names: Collection[str]) -> None:
        """Raises `BadInput` for a parameter that would be dropped, or would replace a part of the request."""
        if own := sorted({"model", "messages", "stream"}.intersection(names)):
            raise BadInput(f"{own[0]!r} cannot be a parameter: the run has a setting of its own for it.")


def tool_parts(tool: Mapping[str, Any]) -> dict[str, Any] | None:
    """A function's name, description and parameters, however it was written. None for a provider's built-in tool."""
    # OpenAI has a type "custom" too, which takes free text and so has no schema.
    if tool.get("type") not in (None, "function") and not (tool["type"] == "custom" and "input_schema" in tool):
        return None
    parts = dict(tool.get("function") or tool)
    parts.pop("type", None)
    if "input_schema" in parts:
        parts["parameters"] = parts.pop("input_schema")
    return parts
