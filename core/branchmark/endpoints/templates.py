"""Prompt and body templates. Values are inserted as data, and never rendered as templates themselves."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from branchmark.endpoints.failures import BadRequest
from branchmark.errors import BadInput
from branchmark.model.base import nested
from branchmark.model.chat import Message
from branchmark.model.chat_template import chat_items, plain_messages

MAX_TEMPLATE = 200_000
MAX_TAGS = 2000

Values = Mapping[str, Any]


class PromptTemplate:
    """`variables` are the names that the template requires. It can read a name with spaces as `vars["a name"]`."""

    def __init__(self, text: str, what: str, *, typed: bool = False) -> None:
        from jinja2 import TemplateError, nodes

        from branchmark.endpoints.sandbox import SANDBOX, Budget, budget

        self._what, self._budget, self._new_budget = what, budget, Budget
        if len(text) > MAX_TEMPLATE or text.count("{{") + text.count("{%") > MAX_TAGS:
            raise BadInput(f"{what} is too long: the limits are {MAX_TEMPLATE:,} characters and {MAX_TAGS:,} tags.")
        budget.set(Budget())  # Jinja computes constant parts while it compiles
        try:
            tree = SANDBOX.parse(text)
            names = list(tree.find_all(nodes.Name))
            guarded = [
                use.node
                for use in tree.find_all((nodes.Filter, nodes.Test))
                if isinstance(use, nodes.Filter | nodes.Test) and use.name in ("default", "d", "defined", "undefined")
            ]
            optional = {node.name for node in guarded if isinstance(node, nodes.Name)}
            self._uses = Counter(name.name for name in names)
            self._fields = list(_fields(tree.find_all((nodes.Getattr, nodes.Getitem))))
            own = {name.name for name in names if name.ctx != "load"} | {"loop", "range", "vars"}
            self.variables: set[str] = {name.name for name in names} - own - optional
            of_vars = [field for name, field in self._fields if name == "vars"]
            if len(of_vars) == self._uses["vars"]:  # or else it may ask `"a name" in vars` first
                self.variables |= set(of_vars) - {field for name, field in _fields(guarded) if name == "vars"}
            match tree.body:
                case [nodes.Output(nodes=[only])] if typed and not isinstance(only, nodes.TemplateData):
                    tree.body = [nodes.Assign(nodes.Name("value_", "store"), only)]
                case _:
                    typed = False
            self._typed = typed
            self._template = SANDBOX.from_string(SANDBOX.metered(tree))
        except TemplateError as error:
            line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
            raise BadInput(f"{what}{line}: {error.message}") from None
        except (RecursionError, SyntaxError, MemoryError, ValueError):  # the limits of Python's own compiler
            raise BadInput(f"{what} is nested too deeply, or holds too large a number.") from None

    def reads(self, name: str, field: str) -> bool:
        """Whether the template reads this field of the mapping `name`, or uses the whole mapping."""
        taken = [each for owner, each in self._fields if owner == name]
        return field in taken or len(taken) < self._uses[name]

    def render(self, values: Values) -> str:
        return str(self.value(values))

    def value(self, values: Values) -> Any:
        budget = self._new_budget()
        self._budget.set(budget)
        values = {"vars": values, **values}
        try:
            if self._typed:
                value = vars(self._template.make_module(values))["value_"]
                return str(value) if isinstance(value, self._template.environment.undefined) else value  # str() raises
            pieces = []
            for piece in self._template.generate(values):
                budget.spend(len(piece))
                pieces.append(piece)
            return "".join(pieces)
        except Exception as error:  # a template can provoke any of Python's own errors
            raise BadRequest(f"{self._what} failed: {str(error)[:300]}") from None


def _fields(expressions: Iterable[Any]) -> Iterator[tuple[str, str]]:
    """The name and the field of each expression of the form `name.field` or `name["field"]`."""
    from jinja2.nodes import Const, Getattr, Getitem, Name

    for expression in expressions:
        match expression:
            case Getattr(node=Name(name=name), attr=field) if not hasattr(dict, field):
                yield name, field
            case Getitem(node=Name(name=name), arg=Const(value=str(field))):
                yield name, field


class ChatTemplate:
    """A prompt template of several messages. The last is the user's turn, and the others open the conversation."""

    def __init__(self, items: list[Any]) -> None:
        self._parts: list[tuple[str | None, PromptTemplate]] = []
        for number, item in enumerate(items, 1):
            what = f"Message {number} of the prompt template"
            match item:
                case {"messages": str(text), **rest} if not rest:
                    self._parts.append((None, PromptTemplate(text, what, typed=True)))
                case {"role": role, "content": str(text)} if plain_messages([item]):
                    self._parts.append((role, PromptTemplate(text, what)))
                case _:
                    raise BadInput(f"{what} needs a `role` (system, user or assistant) and a text as its `content`.")
        if self._parts[-1][0] not in (None, "user"):
            raise BadInput("The prompt template must end with a message from the user.")
        self.variables: set[str] = set().union(*(template.variables for _, template in self._parts))

    def messages(self, values: Values) -> list[Message]:
        given: list[Any] = []
        for role, template in self._parts:
            value = [{"role": role, "content": template.render(values)}] if role else template.value(values)
            given += value if isinstance(value, list) else [value]
        if not (messages := plain_messages(given)) or messages[-1].role != "user":
            raise BadRequest("The prompt template's `messages` must be a list of {role, content}, the user's last.")
        return messages

    def render(self, values: Values) -> str:
        return self.messages(values)[-1].content


@lru_cache(maxsize=32)
def compile_prompt(text: str) -> PromptTemplate | ChatTemplate:
    if len(text) <= MAX_TEMPLATE and (items := chat_items(text)):
        return ChatTemplate(items)
    return PromptTemplate(text, "The prompt template")


def compile_body(body: Any) -> Callable[[Values], Any]:
    """Fills in parsed JSON. A string that is one placeholder takes the value's own type, and None drops its field."""
    if isinstance(body, dict):
        fields = [(key, compile_body(value), value is None) for key, value in body.items()]
        return lambda values: {key: got for key, fill, null in fields if (got := fill(values)) is not None or null}
    if isinstance(body, list):
        items = [compile_body(item) for item in body]
        return lambda values: [fill(values) for fill in items]
    template = next(body_templates(body), None)
    return template.value if template else lambda _: body


def body_templates(body: Any) -> Iterator[PromptTemplate]:
    for part in nested(body):
        if isinstance(part, str) and ("{{" in part or "{%" in part):
            yield PromptTemplate(part, "The body template", typed=True)
