"""`tool_results`: what each tool returns. It is a value, a list of cases by argument, or a Python function."""

from collections.abc import Mapping
from typing import Any

DEFAULT_MAX_STEPS = 20
MAX_STEPS = 200
FUNCTION = "python_function"  # the only key of a result that a function gives; its value describes that function


def cases_of(given: Any) -> list[dict[str, Any]]:
    """A list is cases only if one of its items has an object under `when`. Any other value answers every call."""
    items = given if isinstance(given, list) else ()
    has_cases = any(isinstance(item, dict) and isinstance(item.get("when"), dict) for item in items)
    return given if has_cases else [{"result": given}]


def checked_results(results: dict[str, Any]) -> dict[str, Any]:
    for tool, given in results.items():
        cases = cases_of(given)
        for number, case in enumerate(cases, 1):
            keys = case.keys() - {"when"} if isinstance(case, dict) else None
            if keys not in ({"result"}, {"error"}) or not isinstance(case.get("when", {}), dict):
                raise ValueError(
                    f"case {number} of {tool!r} must have either `result` or `error`, and may have arguments under "
                    '`when`, as in {"when": {"order": 7}, "result": "lamp"}'
                )
            if not case.get("when") and number < len(cases):
                raise ValueError(f"case {number} of {tool!r} answers every call, so it must be the last")
    return results


def case_for(cases: list[dict[str, Any]], arguments: Any) -> dict[str, Any] | None:
    """The first whose `when` the arguments hold."""
    return next((case for case in cases if not case.get("when") or _holds(arguments, case["when"])), None)


def functions_in(results: Mapping[str, Any]) -> dict[str, Any]:
    """The description of each tool that a Python function runs."""
    return {tool: given[FUNCTION] for tool, given in results.items() if isinstance(given, dict) and FUNCTION in given}


def tool_name(tool: Mapping[str, Any]) -> str:
    """A provider's built-in tool may have only a type."""
    inner = next((tool[key] for key in ("function", "custom") if isinstance(tool.get(key), dict)), tool)
    return str(inner.get("name") or tool.get("type") or "")


def _holds(given: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(key in given and _holds(given[key], wanted[key]) for key in wanted)
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)
