"""Python functions among a run's `tools` and `tool_results`."""

from collections.abc import Callable, Mapping
from typing import Any

from branchmark.errors import BadInput
from branchmark.model.tools import FUNCTION, tool_name


def with_tools(spec: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Callable[..., Any]]]:
    """The spec with a description in place of each function, and the functions by their tool's name."""
    tools, results = spec.get("tools") or [], spec.get("tool_results") or {}
    tools = [tools] if callable(tools) else tools
    if not isinstance(tools, list | tuple) or not isinstance(results, Mapping):
        return spec, {}  # the run spec says what is wrong
    if not any(map(callable, (*tools, *results.values()))):
        return spec, {}
    from branchmark.endpoints.function import describe_function
    from branchmark.endpoints.tool_functions import tool_definition

    defined = [tool_definition(tool) if callable(tool) else tool for tool in tools]
    named = [(tool_name(definition), tool) for definition, tool in zip(defined, tools, strict=True) if callable(tool)]
    if clash := [name for name, tool in named if dict(named)[name] != tool]:
        raise BadInput(f"Two tools are called {clash[0]!r}.")
    results = dict(named) | dict(results)  # a result that is given stands in for the function
    functions = {name: given for name, given in results.items() if callable(given)}
    results |= {name: {FUNCTION: describe_function(fn).model_dump(exclude_none=True)} for name, fn in functions.items()}
    return spec | {"tool_results": results} | ({"tools": defined} if defined else {}), functions
