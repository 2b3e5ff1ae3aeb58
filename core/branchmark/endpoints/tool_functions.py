"""Python functions as a model's tools."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model

from branchmark.endpoints.function import as_plain, call_for_future
from branchmark.endpoints.replies import as_text, whole_characters
from branchmark.errors import BadInput
from branchmark.model.spec import MAX_CONCURRENCY

VARS = "vars"  # the parameter that takes the test's variables, and is not shown to the model


def tool_definition(function: Callable[..., Any]) -> dict[str, Any]:
    """From its name, docstring and signature."""
    inner = _unwrapped(function)
    name = getattr(inner, "__name__", "")
    if not name.isidentifier():
        raise BadInput("A tool must be a function with a name. Put any other under its tool's name in `tool_results`.")
    try:
        schema = _arguments_model(function).model_json_schema()
    except PydanticUserError:
        raise BadInput(f"The parameters of the tool {name}() have types that JSON cannot hold.") from None
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    about = {"description": text} if (text := inspect.getdoc(inner)) else {}
    return {"type": "function", "function": {"name": name, **about, "parameters": schema}}


class ToolFunctions:
    def __init__(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._functions = functions
        self._arguments = {name: _arguments_model(function) for name, function in functions.items()}
        self._take_vars = {name for name, each in functions.items() if VARS in inspect.signature(each).parameters}
        self._threads = ThreadPoolExecutor(MAX_CONCURRENCY, "branchmark-tool")

    def __contains__(self, name: str) -> bool:
        return name in self._functions

    async def call(self, name: str, arguments: Any, variables: Mapping[str, Any]) -> tuple[str, bool]:
        """The text that the model gets, and whether the tool failed. The model hears of a failure, and may recover."""
        function, model = self._functions[name], self._arguments[name]
        try:
            checked = model.model_validate(deepcopy(arguments) or {})  # the step keeps what the model wrote
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            return f"Error: invalid arguments. {'; '.join(problems)}", True
        given = {field.alias: getattr(checked, key) for key, field in model.model_fields.items()}
        keywords = {str(key): value for key, value in given.items()} | (checked.model_extra or {})
        bound = partial(function, **keywords | ({VARS: dict(variables)} if name in self._take_vars else {}))
        try:
            if inspect.iscoroutinefunction(function):
                value = bound()
            else:
                loop, context = asyncio.get_running_loop(), contextvars.copy_context()
                value = await loop.run_in_executor(self._threads, context.run, call_for_future, bound)
            value = await value if inspect.isawaitable(value) else value
            return "null" if value is None else as_text(as_plain(value)), False
        except (Exception, SystemExit) as error:
            return whole_characters(f"{type(error).__name__}: {error}"), True

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return _unwrapped(function.func) if isinstance(function, partial) else function


def _arguments_model(function: Callable[..., Any]) -> type[BaseModel]:
    inner, bound = _unwrapped(function), function.keywords if isinstance(function, partial) else {}
    try:
        parameters = inspect.signature(function).parameters.values()
        hints = get_type_hints(inner if inspect.isroutine(inner) else type(inner).__call__, include_extras=True)
    except (NameError, ValueError) as error:
        raise BadInput(
            f"The signature of the tool {getattr(inner, '__name__', '')}() cannot be read: {error}."
        ) from None
    # Aliases, as a parameter may have a name that pydantic keeps for itself, such as `json` or `_id`.
    fields: dict[str, Any] = {
        f"field_{index}": (
            hints.get(each.name, Any),
            Field(... if each.default is each.empty else each.default, alias=each.name),
        )
        for index, each in enumerate(parameters)
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) and each.name not in (VARS, *bound)
    }
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    config = ConfigDict(extra="allow" if takes_any else "forbid", arbitrary_types_allowed=True)
    return create_model("Arguments", __config__=config, **fields)
