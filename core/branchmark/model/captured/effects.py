"""What a function's code reads, changes and calls, told without running it."""

import ast
import dis
import linecache
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType

ANY = ...  # in a route, a key that only running the code would tell
Route = tuple[object, ...]  # a name, and the attributes and keys that follow it: `state["calls"].last`

MUTATORS = {
    *("append", "appendleft", "extend", "extendleft", "insert", "add", "update", "setdefault", "subtract"),
    *("pop", "popleft", "popitem", "remove", "discard", "clear", "sort", "reverse", "rotate", "move_to_end"),
    *("difference_update", "intersection_update", "symmetric_difference_update", "__setitem__"),
}
_CHANGE_FIRST_ARGUMENT = {"heappush", "heappop", "heappushpop", "heapreplace", "insort", "shuffle", "setitem"}

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass
class Effects:
    source: str = ""  # without comments and layout
    shares_line: bool = False  # with another lambda
    globals: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)  # every name that could be one
    texts: set[str] = field(default_factory=set)  # its string constants
    environment: set[str] = field(default_factory=set)
    guards: set[str] = field(default_factory=set)  # names that only decide whether it raises
    writes: list[Route] = field(default_factory=list)
    calls: list[tuple[Route, list[Route], dict[str, Route]]] = field(default_factory=list)


@lru_cache(maxsize=4096)
def effects_of(code: CodeType) -> Effects:
    effects = Effects()
    for part in _nested(code):
        effects.texts.update(_texts(part.co_consts))
        effects.attributes.update(part.co_names)
        for step in dis.get_instructions(part):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                effects.globals.add(step.argval)
            elif step.opname == "STORE_GLOBAL" or (step.opname == "STORE_DEREF" and step.argval in code.co_freevars):
                effects.writes.append((step.argval,))
    lines = "".join(linecache.getlines(code.co_filename))
    if found := _definitions(lines).get((code.co_name, code.co_firstlineno)):
        own = max(found, key=lambda definition: _overlap(definition, code))
        effects.source, effects.shares_line = ast.unparse(own), len(found) > 1
        _read_definition(own, effects)
    else:  # typed at a prompt
        constants = [[each for each in part.co_consts if isinstance(each, int | float)] for part in _nested(code)]
        effects.source = repr(([(part.co_code, part.co_names) for part in _nested(code)], constants))
        effects.source += repr(sorted(effects.texts))
        effects.writes += _possible_writes(code)
    return effects


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _texts(constant: object) -> set[str]:
    if isinstance(constant, tuple | frozenset):
        return set().union(*map(_texts, constant))
    return {constant} if isinstance(constant, str) else set()


@lru_cache(maxsize=32)
def _definitions(source: str) -> dict[tuple[str, int], list[Definition]]:
    """By the name and first line that their code has."""
    found: dict[tuple[str, int], list[Definition]] = defaultdict(list)
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # the file has been edited since
        return {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda):
            found["<lambda>", node.lineno].append(node)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            found[node.name, (node.decorator_list[0] if node.decorator_list else node).lineno].append(node)
    return found


def _overlap(definition: Definition, code: CodeType) -> tuple[int, int]:
    """Greatest for the innermost lambda whose body the code's instructions come from."""
    body = definition.body if isinstance(definition, ast.Lambda) else definition
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    return sum(start <= (line or 0, column or 0) < end for line, _, column, _ in code.co_positions()), start[1]


def _read_definition(definition: Definition, effects: Effects) -> None:
    nodes = list(ast.walk(definition))
    route = _Routes(definition, nodes).of
    guarding = {id(node) for guard in _guards(definition) for node in ast.walk(guard)}
    names = [(name, id(node) in guarding) for node in nodes if (name := _name(node))]
    effects.guards = {name for name, guards in names if guards} - {name for name, guards in names if not guards}
    for node in nodes:
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                effects.writes.append(route(node))
            case ast.Attribute(value=holder, attr=name) if name in MUTATORS and route(holder):
                effects.writes.append((*route(holder), ANY))
            case ast.Call(func=ast.Name(id="setattr"), args=[holder, key, _]) if route(holder):
                effects.writes.append((*route(holder), _key(key)))
            case ast.Call(func=called, args=[first, *_]) if _name(called) in _CHANGE_FIRST_ARGUMENT and route(first):
                effects.writes.append((*route(first), ANY))
            case ast.Call(func=called, args=[ast.Constant(value=str(name)), *_]) if _name(called) == "getenv":
                effects.environment.add(name)
            case ast.Call() | ast.Subscript() if route(node)[-2:-1] == ("environ",) and route(node)[-1] is not ANY:
                effects.environment.add(str(route(node)[-1]))
            case ast.Call(func=called, args=given, keywords=named):
                by_name = {each.arg: route(each.value) for each in named if each.arg}
                effects.calls.append((route(called), [route(each) for each in given], by_name))


def _guards(block: ast.AST) -> Iterator[ast.If]:
    """Each `if …: raise` that nothing around it could catch."""
    for node in ast.iter_child_nodes(block):
        match node:
            case ast.If(body=[ast.Raise()], orelse=[]):
                yield node
            case ast.If() | ast.For() | ast.While():
                yield from _guards(node)


class _Routes:
    """Where an expression leads. A local name that is assigned once stands for what it was given."""

    def __init__(self, definition: Definition, nodes: list[ast.AST]) -> None:
        own = {id(each) for each in ast.walk(definition.args)}
        stored = Counter(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
        stored.update(node.arg for node in nodes if isinstance(node, ast.arg) and id(node) not in own)
        self._local: dict[str, Route] = dict.fromkeys(stored, ())
        for node in nodes:
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=value) if stored[name] == 1:
                    self._local[name] = self.of(value)
                case ast.For(target=ast.Name(id=name), iter=value) if stored[name] == 1 and self.of(value):
                    self._local[name] = (*self.of(value), ANY)

    def of(self, node: ast.AST) -> Route:
        """Empty where it leads to nothing that outlives the call."""
        step: object
        match node:
            case ast.Name(id=name):
                return self._local.get(name, (name,))
            case ast.Attribute(value=holder, attr=step):
                pass
            case ast.Subscript(slice=ast.Slice(), ctx=ast.Load()):  # a copy
                return ()
            case (
                ast.Subscript(value=holder, slice=key)
                | ast.Call(func=ast.Attribute(value=holder, attr="get"), args=[key, *_])
            ):
                step = _key(key)
            case ast.Call(func=ast.Name(id="type"), args=[holder]):
                step = "__class__"
            case _:
                return ()
        return (*start, step) if (start := self.of(holder)) else ()


def _key(node: ast.expr) -> object:
    return node.value if isinstance(node, ast.Constant) else ANY


def _name(node: ast.AST) -> str | None:
    return getattr(node, "attr", None) or getattr(node, "id", None)


def _possible_writes(code: CodeType) -> Iterator[Route]:
    """Without the source, a line that changes something may change anything that it names."""
    lines: dict[int | None, list[dis.Instruction]] = defaultdict(list)
    for part in _nested(code):
        for step in dis.get_instructions(part):
            lines[step.positions and step.positions.lineno].append(step)
    for steps in lines.values():
        named = [step.argval if isinstance(step.argval, tuple) else (step.argval,) for step in steps]
        names = {name for each in named for name in each if isinstance(name, str)}
        yield from ((name, step.argval) for step in steps if step.opname == "STORE_ATTR" for name in names)
        if names & MUTATORS or any(step.opname in ("STORE_SUBSCR", "DELETE_SUBSCR") for step in steps):
            yield from ((name, *inner, ANY) for name in names for inner in ((), *zip(names)))
