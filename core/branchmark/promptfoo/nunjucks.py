"""Rendering a template as promptfoo's Nunjucks does, in our own sandbox.

The syntax is nearly Jinja's, but the values are JavaScript's. What is not known to give the same text is refused.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

from jinja2 import ChainableUndefined, StrictUndefined, Template, TemplateError, Undefined, nodes
from jinja2.runtime import LoopContext

from branchmark.endpoints.sandbox import Budget, Sandbox, budget
from branchmark.errors import BadInput
from branchmark.formats import shorten
from branchmark.metrics.promptfoo import as_text
from branchmark.promptfoo.environment import Environment
from branchmark.promptfoo.losses import Lost

_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_OPENS_TAG = re.compile(r"\{[{%#]")
_UNCLOSED = re.compile(r"\{%[^%\n]*$|\{\{[^}\n]*$|\{#[^#\n]*$", re.MULTILINE)
_AS_JINJA = {
    r"\belseif\b": "elif",
    r"\s*\|\s*safe\b": "",
    r"(\|\s*)dump\b": r"\1tojson",
    r"(?<!loop)\.length\b": "|length",
}
_SAME_FILTERS = ("capitalize", "d", "default", "first", "last", "length", "lower", "replace", "trim", "upper")
_SAME_SYNTAX = (
    *(nodes.Output, nodes.TemplateData, nodes.Name, nodes.Const, nodes.List, nodes.Tuple, nodes.Getattr, nodes.Getitem),
    *(nodes.If, nodes.For, nodes.Assign, nodes.CondExpr, nodes.And, nodes.Or, nodes.Not, nodes.Compare, nodes.Operand),
    *(nodes.Add, nodes.Sub),
)


class _Array(list[Any]):
    def __bool__(self) -> bool:
        return True


class _Object(dict[str, Any]):
    def __bool__(self) -> bool:
        return True


def _as_javascript(value: Any) -> Any:
    if isinstance(value, dict):
        return _Object({key: _as_javascript(each) for key, each in value.items()})
    if isinstance(value, list):
        return _Array(map(_as_javascript, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e21 else value


def stringify(value: Any, indent: int | None = None) -> str:
    """As `JSON.stringify`."""
    if isinstance(value, Undefined):
        return str(value)
    separators = (",", ": " if indent else ":")
    return json.dumps(
        _as_javascript(value), ensure_ascii=False, indent=indent and min(indent, 10), separators=separators
    )


def _printed(value: Any) -> str:
    return str(value) if isinstance(value, Undefined) else as_text(value)


def _compared(left: Any, right: Any) -> Any:
    """JavaScript converts values of different types first."""
    kinds = {float if type(each) is int else type(each) for each in (left, right)}
    if len(kinds) > 1 and not kinds - {type(None), ChainableUndefined}:
        raise ValueError("it compares a missing value with null")
    if len(kinds - {type(None), ChainableUndefined}) > 1:
        raise ValueError("it compares values of different types")
    return left


def _looped(value: Any, pairs: bool) -> Any:
    return (list(value.items()) if pairs else []) if isinstance(value, dict) else value or []


class _Engine(Sandbox):
    def __init__(self) -> None:
        super().__init__()
        self.undefined, self.finalize = ChainableUndefined, _printed
        ours = {name: each for name, each in self.filters.items() if name in _SAME_FILTERS or name.startswith("_")}
        join = partial(self.filters["join"], nodes.EvalContext(self))
        self.filters = ours | {
            "join": lambda items, between="": join(list(map(_printed, items)), between),
            "dump": stringify,
            "load": lambda text: _as_javascript(json.loads(text)),
            "safe": lambda value: value,
            "_compared": _compared,
            "_looped": _looped,
        }

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, Environment):
            return obj.get(argument) or StrictUndefined(f"the environment variable {argument} is not set")
        if isinstance(obj, LoopContext):
            return super().getitem(obj, argument)
        if isinstance(obj, dict):
            return obj.get(str(argument), self.undefined())
        if isinstance(obj, list | str) and argument == "length":
            return len(obj)
        is_item = isinstance(obj, list | str) and type(argument) is int and 0 <= argument < len(obj)
        return obj[argument] if is_item else self.undefined()


class Nunjucks:
    def __init__(self, environment: Environment) -> None:
        self._engine, self._environment = _Engine(), environment
        self._compiled: dict[str, Template] = {}
        self.earlier_outputs = {"_conversation"}  # the variables that promptfoo fills from the tests before

    def render(self, text: str, variables: Mapping[str, Any]) -> str:
        if not _OPENS_TAG.search(text):
            return text
        template = self.compile(text)
        budget.set(spent := Budget())
        try:
            pieces = []
            for piece in template.generate({"env": self._environment, **_as_javascript(dict(variables))}):
                spent.spend(len(piece))
                pieces.append(piece)
        except (TemplateError, BadInput, ValueError, TypeError, ArithmeticError, RecursionError) as error:
            raise Lost(f"A template cannot be filled in: {shorten(str(error), 200)}") from None
        return "".join(pieces)

    def render_prompt(self, text: str, variables: Mapping[str, Any]) -> str:
        """A prompt or a variable with a tag that is left open is no template."""
        return text if _UNCLOSED.search(text) and "endraw" not in text else self.render(text, variables)

    def names(self, text: str) -> set[str] | None:
        """The variables that it reads, or None if it is no valid template."""
        if not _OPENS_TAG.search(text):
            return set()
        try:
            found = list(self._parsed(text).find_all(nodes.Name))
        except Lost:
            return None
        return {name.name for name in found} - {name.name for name in found if name.ctx != "load"} - {"env", "loop"}

    def compile(self, text: str) -> Template:
        if text not in self._compiled:
            tree = self._parsed(text)
            self._require_same_meaning(tree)
            for node in list(tree.find_all((nodes.Compare, nodes.For))):
                if isinstance(node, nodes.For):
                    node.iter = _filtered(node.iter, "_looped", nodes.Const(isinstance(node.target, nodes.Tuple)))
                elif isinstance(node, nodes.Compare) and node.ops[0].op not in ("in", "notin"):
                    node.expr = _filtered(node.expr, "_compared", node.ops[0].expr)
            budget.set(Budget())
            try:
                self._compiled[text] = self._engine.from_string(self._engine.metered(tree))
            except (TemplateError, RecursionError, SyntaxError, MemoryError, ValueError):
                raise Lost("A template is nested too deeply, or has no counterpart") from None
        return self._compiled[text]

    def _parsed(self, text: str) -> nodes.Template:
        try:
            return self._engine.parse(re.sub(r"(\{%-?\s*)elseif\b", r"\1elif", text))
        except (TemplateError, RecursionError, ValueError) as error:
            raise Lost(f"A template cannot be read: {shorten(str(error), 200)}") from None

    def _require_same_meaning(self, tree: nodes.Template) -> None:
        assigned = Counter(name.name for name in tree.find_all(nodes.Name) if name.ctx == "store")
        for node in tree.find_all(nodes.Node):
            match node:
                case nodes.Name(name=name) if name in self.earlier_outputs:
                    raise Lost(f"`{name}` holds the outputs of earlier tests. Write those as one Multi-Turn test")
                case nodes.Filter(name=name):
                    if name not in self._engine.filters or name.startswith("_"):
                        raise Lost(f"The template filter `{name}` has no counterpart")
                case nodes.For() if any(assigned[name] > 1 for name in _set_in(node)):
                    raise Lost("A template changes a variable in a loop, which has no counterpart")
                case nodes.Test(name="defined" | "undefined") | nodes.Call(node=nodes.Name(name="range")):
                    pass
                case _ if not isinstance(node, _SAME_SYNTAX):
                    raise Lost(f"A template's expression ({type(node).__name__}) has no counterpart")


def _set_in(loop: nodes.For) -> list[str]:
    return [each.target.name for each in loop.find_all(nodes.Assign) if isinstance(each.target, nodes.Name)]


def _filtered(value: nodes.Node, name: str, argument: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, name, [argument], [], None, None)


def as_jinja(text: str) -> str:
    """The likely translation. Only rendering both tells whether it is right."""

    def translated(tag: re.Match[str]) -> str:
        words = tag[0]
        for old, new in _AS_JINJA.items():
            words = re.sub(old, new, words)
        return words

    return _TAG.sub(translated, text)
