"""A Jinja environment that bounds time and memory, which Jinja's own sandbox does not.

Every operation that can enlarge a value is charged to a budget. One that can multiply a size is charged before it runs.

"""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import wraps
from typing import Any

from jinja2 import StrictUndefined, Undefined, nodes, pass_context
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range
from jinja2.visitor import NodeTransformer

from branchmark.endpoints.replies import as_text

MAX_CHARACTERS = 20_000_000
MAX_SECONDS = 0.5
MAX_BITS = 256
MAX_ARGUMENT = 1000
ITEM_SIZE = 16
_FILTERS = {
    *("abs", "capitalize", "count", "d", "default", "dictsort", "first", "float", "indent", "int", "items", "join"),
    *("last", "length", "list", "lower", "map", "max", "min", "reject", "rejectattr", "replace", "reverse", "round"),
    *("select", "selectattr", "sort", "string", "title", "trim", "truncate", "unique", "upper", "urlencode"),
}
_ITEMWISE = {"join", "list", "map", "max", "min", "reject", "rejectattr", "select", "selectattr", "sort", "unique"}
_METHODS = {"endswith", "get", "items", "keys", "lower", "split", "startswith", "strip", "upper", "values"}
_STATEMENTS = (nodes.Output, nodes.If, nodes.For, nodes.Assign)


class Budget:
    def __init__(self) -> None:
        self._left = MAX_CHARACTERS
        self._deadline = 0.0

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise SecurityError(f"it builds more than {MAX_CHARACTERS:,} characters")

    def check_time(self) -> None:
        now = time.thread_time()  # CPU time, so that a busy machine does not fail a template
        self._deadline = self._deadline or now + MAX_SECONDS
        if now > self._deadline:
            raise SecurityError(f"it runs for more than {MAX_SECONDS} seconds")


budget: ContextVar[Budget] = ContextVar("budget")


def charged(value: Any) -> Any:
    """Charges the value's size to the budget. A part that occurs twice counts twice, as it would when printed."""
    if isinstance(value, Iterator):
        return [charged(item) for item in value]
    budget.get().check_time()
    budget.get().spend(len(value) if isinstance(value, str) else ITEM_SIZE)
    if isinstance(value, dict | list | tuple | range | type({}.items()) | type({}.values())):
        for item in value.items() if isinstance(value, dict) else value:
            charged(item)
    return value


def _metered(name: str, function: Any) -> Callable[..., Any]:
    skipped = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def metered(*given: Any, **options: Any) -> Any:
        value, arguments = given[skipped], [*given[skipped + 1 :], *options.values()]
        budget.get().spend(_growth(name, value, arguments))
        return charged(function(*given, **options))

    return metered


def _growth(name: str, value: Any, arguments: list[Any]) -> int:
    """An upper bound on what a filter or test can add to the size of its input."""
    widest = max((abs(each) if isinstance(each, int) else len(str(each)) for each in arguments), default=0)
    if name == "replace":
        return max(str(value).count(str(each)) for each in arguments or [""]) * widest
    if name == "indent":
        return (len(str(value).splitlines()) + 1) * widest
    if name in ("divisibleby", "odd", "even") and isinstance(value, str):  # `text % value` can ask for any width
        raise SecurityError(f"{name} needs a number")
    if name in ("round", "trim") and widest > MAX_ARGUMENT:
        raise SecurityError(f"the argument of {name} is too large")
    if name in _ITEMWISE and hasattr(value, "__len__"):
        return len(value) * (8 * ITEM_SIZE + (widest if name == "join" else 0))
    return 4 * ITEM_SIZE * len(value) if name in ("title", "urlencode") and isinstance(value, str) else 0


def _to_json(value: Any, indent: int | None = None) -> str:
    if indent is not None and indent not in range(9):
        raise SecurityError("tojson indents by at most 8")
    encoder = json.JSONEncoder(ensure_ascii=False, indent=indent, default=str)
    return "".join(map(charged, encoder.iterencode(_defined(value))))


def _defined(value: Any) -> Any:
    return str(value) if isinstance(value, Undefined) else value  # str() raises for an undefined value


@pass_context  # keeps Jinja from computing it while compiling
def _steps(_: Context, items: Iterable[Any]) -> Iterator[Any]:
    budget.get().spend(8 * len(items) if isinstance(items, str) else 0)
    for item in items:
        budget.get().check_time()
        yield item


class _Metering(NodeTransformer):
    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if (isinstance(node, nodes.Stmt) and not isinstance(node, _STATEMENTS)) or getattr(node, "recursive", False):
            raise SecurityError("the only tags are if, for and set")
        super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = nodes.Filter(node.iter, "_steps", [], [], None, None)
        grows = isinstance(node, nodes.Concat | nodes.List | nodes.Dict | nodes.Tuple | nodes.Compare)
        slices = isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)
        if isinstance(node, nodes.Concat):  # each part before they are joined
            node.nodes = [nodes.Filter(part, "_charged", [], [], None, None) for part in node.nodes]
        if (grows or slices) and getattr(node, "ctx", "load") == "load":
            return nodes.Filter(node, "_charged", [], [], None, None)
        return node


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(
            undefined=StrictUndefined,
            keep_trailing_newline=True,
            optimized=False,
            finalize=pass_context(lambda _, value: as_text(_defined(value))),
        )
        self.globals = {"range": safe_range}
        self.filters = {name: _metered(name, self.filters[name]) for name in _FILTERS}
        self.filters |= {"tojson": _to_json, "_steps": _steps, "_charged": pass_context(lambda _, each: charged(each))}
        self.tests = {name: _metered(name, test) for name, test in self.tests.items()}

    def metered(self, tree: nodes.Template) -> nodes.Template:
        _Metering().visit(tree)
        tree.set_lineno(1).set_environment(self)
        return tree

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        name, owner = getattr(_defined(function), "__name__", ""), getattr(function, "__self__", None)
        if function is not safe_range and not (name in _METHODS and isinstance(owner, str | dict)):
            raise SecurityError(f"it cannot call {name or 'that'}")
        if len(str((args, kwargs))) > MAX_ARGUMENT:
            raise SecurityError(f"the argument of {name} is too large")
        budget.get().spend(ITEM_SIZE * len(owner or "") if name == "split" else 0)
        return charged(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        left, right = _defined(left), _defined(right)
        if operator != "+":
            if not (isinstance(left, int | float) and isinstance(right, int | float)):
                text, times = (left, right) if isinstance(left, str) else (right, left)
                if operator != "*" or not isinstance(text, str) or not isinstance(times, int):
                    raise SecurityError(f"{operator} needs numbers")
                budget.get().spend(len(text) * max(times, 0))
            elif max(abs(left), abs(right)) > 2**MAX_BITS or (operator == "**" and abs(right) > MAX_BITS):
                raise SecurityError("a number is too large")
        return charged(super().call_binop(context, operator, left, right))


SANDBOX = Sandbox()
