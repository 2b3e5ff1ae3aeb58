"""Reading the parts of a reply that an endpoint's JSONPaths name."""

import re
from collections.abc import Iterable
from itertools import islice, pairwise
from typing import Any

import jsonpath

from branchmark.endpoints.failures import Unreadable
from branchmark.endpoints.replies import as_count, as_text, as_tool_call, without_repeats
from branchmark.endpoints.steps import with_reported
from branchmark.errors import BadInput
from branchmark.model.chat import Reply
from branchmark.model.endpoint import ResponsePaths

MAX_MATCHES = 10_000
_LIST = re.compile(r"""(?:[^\[*]|\[(?:\d+|'[^']*'|"[^"]*")\])+?(?<!\.)(?=\[(?:[*?]|\d*:)|\.\*)""")
# The model APIs' own places for calls, where an answer that makes none has nothing. The group finds that answer.
_CALLS_OF_ANSWER = re.compile(
    r"(\$\.choices\[[0*]\]\.(?:message|delta))\.tool_calls(?:\[\*\](?:\.function(?:\.name)?)?)?"
    r"""|(\$\.content)\[\?\(?@\.type *== *['"]tool_use['"]\)?\](?:\.name)?"""
    r"""|(\$\.output)\[\?\(?@\.type *== *['"]function_call['"]\)?\](?:\.name)?"""
)

_environment = jsonpath.JSONPathEnvironment(strict=True)
# These two functions run regular expressions with no time limit.
del _environment.function_extensions["match"], _environment.function_extensions["search"]


class Paths:
    def __init__(self, paths: ResponsePaths) -> None:
        self._compiled = {name: compile_path(name, path) for name, path in paths if path}
        # Of a path such as `$.sources[*].text`, the list that it takes its items from.
        heads = {name: _LIST.match(path.strip()) for name, path in paths if path}
        self._lists = {name: compile_path(name, head[0]) for name, head in heads.items() if head}
        usual = _CALLS_OF_ANSWER.fullmatch(with_root(paths.tool_calls or ""))
        self._answer = compile_path("tool_calls", "".join(usual.groups(""))) if usual else None

    def find(self, name: str, document: Any) -> list[Any]:
        if name not in self._compiled:
            return []
        if isinstance(document, str):  # the library would parse it as JSON
            return [document] if str(self._compiled[name]) == "$" else []
        try:
            return [match.obj for match in islice(self._compiled[name].finditer(document), MAX_MATCHES)]
        except (jsonpath.JSONPathError, RecursionError) as error:
            raise Unreadable(f"The {name} path failed: {error}") from None

    def fill(self, reply: Reply, documents: Iterable[Any]) -> None:
        """Sets every field but the output, from a whole reply or from a stream's events, which may repeat items."""
        found: dict[str, list[list[Any]]] = {name: [] for name in self._compiled if name != "output"}
        for document in documents:
            for name, each in found.items():
                if (items := self._items(name, document)) is not None:
                    each.append(items)
        for name, each in found.items():
            if name == "context":
                reply.context = without_repeats([list(map(as_text, items)) for items in each])
            elif name == "tool_calls":
                reply.tool_calls = list(map(as_tool_call, without_repeats(each, _call_identity))) or reply.tool_calls
            elif name.endswith("_tokens"):
                each[:] = filter(None, ([n for n in map(as_count, items) if n is not None] for items in each))
                setattr(reply, name, sum(each[-1]) if each else 0 if name == "cached_tokens" else None)
            elif name == "steps":
                continue
            elif texts := [as_text(item) for items in each for item in items if item != ""]:
                setattr(reply, name, texts[-1])
        if steps := found.get("steps"):
            # An event may repeat all the steps so far.
            events = [now for now, then in pairwise([*steps, []]) if len(then) <= len(now) or then[: len(now)] != now]
            with_reported(reply, without_repeats(events, _call_identity))
        unknown = [name for name in reply.unmatched if name not in found]
        reply.unmatched = [*unknown, *(name for name, each in found.items() if not each)]

    def _items(self, name: str, document: Any) -> list[Any] | None:
        """None where the path leads nowhere. `$.sources` and `$.sources[*]` mean the same, also for an empty list."""
        if found := self.find(name, document):
            return [item for each in found for item in (each if isinstance(each, list) else [each]) if item is not None]
        if not isinstance(document, dict | list):
            return None
        if name == "tool_calls" and self._answer and self._answer.findall(document):
            return []
        if name in self._lists:
            return [] if any(not each for each in self._lists[name].findall(document)) else None
        return None


def _call_identity(call: Any) -> str | None:
    """A tool call without an id has no identity: an equal one may really be a second call."""
    return as_text(call) if isinstance(call, dict) and call.get("id") else None


def with_root(path: str) -> str:
    """People leave out the `$`."""
    path = path.strip()
    return path if path.startswith("$") else ("$" if path[:1] == "[" else "$.") + path


def compile_path(name: str, path: str) -> jsonpath.JSONPath | jsonpath.CompoundJSONPath:
    if path.count("..") > 1 or path.count("?") > 2:
        raise BadInput(f"The {name} path {path} may hold one '..' and two filters at most.")
    path = path.strip()
    try:
        return _environment.compile(with_root(path))
    except (jsonpath.JSONPathError, ValueError) as error:
        problem = getattr(error, "message", error)
        raise BadInput(f"The {name} path {path} is not JSONPath, such as $.choices[0].text: {problem}") from None
