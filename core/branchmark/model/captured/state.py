"""Which of the values that a function reaches it changes itself."""

import inspect
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from types import (
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

from branchmark.model.captured.effects import ANY, Route, effects_of
from branchmark.model.captured.members import (
    MAPPINGS,
    attributes_of,
    cells_of,
    closed_over,
    defaults_of,
    is_own,
    unproxied,
    wrapped_by,
)

_Slot = tuple[int, object]  # the id of what holds a value, and its key there; with ANY, all that it holds


class State:
    """The places that the user's code writes to, found by following its calls with the objects that it would get."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._slots: set[_Slot] = set()
        self._followed: set[tuple[int, ...]] = set()

    def __len__(self) -> int:
        return len(self._slots)

    def holds(self, holder: object, key: object = ANY) -> bool:
        return (id(holder), key) in self._slots

    def is_inside(self, holder: object) -> bool:
        return any(known == id(holder) for known, _ in self._slots)

    def follow(self, called: Any, given: Iterable[Any] = (), named: Mapping[str, Any] = {}) -> None:
        """Notes the state that a call with these arguments changes."""
        if isinstance(called, MethodType):
            called, given = called.__func__, [called.__self__, *given]
        function = called.__func__ if isinstance(called, classmethod) else called
        if not isinstance(called, staticmethod) and (wrapped := wrapped_by(function)):
            self.follow(wrapped, given, named)
        if not isinstance(function, FunctionType) or not is_own(function, self._home):
            return
        code = function.__code__
        passed = {**dict(zip(code.co_varnames[: code.co_argcount], given, strict=False)), **named}
        call = (id(function), *(hash((name, id(value))) for name, value in passed.items()))
        if call in self._followed:
            return
        self._followed.add(call)
        effects, closed = effects_of(code), closed_over(function)
        scope = dict.fromkeys(code.co_varnames) | closed | defaults_of(function) | passed

        def reached(route: Route) -> list[Any]:
            name = str(route[0]) if route else ""
            found = [scope[name] if name in scope else unproxied(function.__globals__.get(name))]
            for step in route[1:]:
                found = [unproxied(part) for holder in found for part in self._step(holder, step)]
            return found

        for route in filter(None, effects.writes):
            if len(route) > 1:
                self.write(reached(route[:1])[0], route[1:])
            elif route[0] in code.co_freevars:
                self._slots.add((id(cells_of(function)[str(route[0])]), route[0]))
            else:
                self._slots.add((id(function.__globals__), route[0]))
        for route, routes, by_name in effects.calls:
            values = [next(iter(reached(each)), None) for each in routes]
            keywords = {name: next(iter(reached(each)), None) for name, each in by_name.items()}
            if any(value is not None for value in (*values, *keywords.values())):
                for callee in reached(route):
                    self.follow(callee, values, keywords)
                if values:  # as in pool.submit(record, calls)
                    self.follow(values[0], values[1:], keywords)

    def _step(self, holder: Any, step: object) -> list[Any]:
        if step == "__class__":
            return [type(holder)]
        if isinstance(holder, (*MAPPINGS, list, tuple, deque)):
            items = holder if isinstance(holder, MAPPINGS) else dict(enumerate(holder))
            return list(items.values()) if step is ANY else [items[step]] if step in items else []
        found = unproxied(inspect.getattr_static(holder, step, None)) if isinstance(step, str) else None
        if isinstance(found, MemberDescriptorType):
            found = attributes_of(holder).get(found.__name__)
        elif isinstance(found, FunctionType) and not isinstance(holder, type | ModuleType) and holder is not None:
            found = MethodType(found, holder)
        return [] if found is None else [found]

    def write(self, holder: Any, route: Route) -> None:
        step, rest = route[0], route[1:]
        is_table = hasattr(type(holder), "shape")  # NumPy's and pandas' are written to through views
        if is_table or (isinstance(holder, defaultdict) and step is ANY):
            self._slots.add((id(holder), ANY))
        elif rest and not (isinstance(holder, defaultdict) and step not in holder):
            for part in self._step(holder, step):
                self.write(unproxied(part), rest)
        elif step is not ANY or isinstance(holder, dict | list | set | deque):
            self._slots.add((id(vars(holder) if isinstance(holder, ModuleType) else holder), step))
