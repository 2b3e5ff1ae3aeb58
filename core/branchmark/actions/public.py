"""The actions that a connection may call, and how their arguments and results travel."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, BinaryIO, TypeVar, Unpack, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, create_model

from branchmark.errors import validating

F = TypeVar("F", bound=Callable[..., Any])

OUTPUT = "out"  # the parameter for the file that an action writes
PROGRESS = "on_progress"  # a callback, which only a local connection calls

# No action takes a negative number, and a larger one would overflow a column.
_COUNT = Annotated[int, Field(ge=0, lt=2**31)]
_BOUNDED: dict[Any, Any] = {int: _COUNT, int | None: _COUNT | None}


@dataclass
class PublicAction:
    function: Callable[..., Any]
    slow: bool

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @cached_property
    def input_file(self) -> str | None:
        """The parameter for the file that the action reads."""
        parameters = self.signature.parameters.values()
        return next((each.name for each in parameters if each.annotation is BinaryIO and each.name != OUTPUT), None)

    @cached_property
    def arguments(self) -> type[BaseModel]:
        """All that a request may give. `**options` counts only where a TypedDict names its keys."""
        fields: dict[str, Any] = {}
        for each in list(self.signature.parameters.values())[1:]:
            if get_origin(each.annotation) is Unpack:
                fields |= {name: (hint, None) for name, hint in get_type_hints(get_args(each.annotation)[0]).items()}
            elif each.kind is not each.VAR_KEYWORD:
                fields[each.name] = (each.annotation, ... if each.default is each.empty else None)
        unsent = (self.input_file, OUTPUT, PROGRESS)
        fields = {name: (_BOUNDED.get(hint, hint), rest) for name, (hint, rest) in fields.items() if name not in unsent}
        return create_model(self.function.__name__, __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def result(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.signature.return_annotation)

    def read_arguments(self, text: bytes) -> dict[str, Any]:
        with validating("The request"):
            given = self.arguments.model_validate_json(text)
        return {name: getattr(given, name) for name in given.model_fields_set}


PUBLIC: dict[str, PublicAction] = {}  # filled as the actions' modules are imported


def public(*, slow: bool = False) -> Callable[[F], F]:
    """Lets every link call the action on a server, so the action must check the role.

    A request can set any parameter, so none may be a path or a name of code to run.
    A client waits without a time limit for an action that is `slow`.
    """

    def register(function: F) -> F:
        PUBLIC[action_name(function)] = PublicAction(function, slow)
        return function

    return register


def action_name(function: Callable[..., Any]) -> str:
    """Such as `runs.get_run`."""
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
