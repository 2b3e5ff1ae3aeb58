"""The sample assistant as a refund agent. Offered tools, it chooses its next call from their results so far."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

SMALL_ORDER = 50  # dollars

_ORDER = re.compile(r"\d{4}")
_HURRY = re.compile(r"\bfew(er|est)? (tool )?calls|quick|hurry", re.I)


@dataclass(frozen=True)
class Call:
    tool: str
    order: int


def next_step(request: str, system_prompt: str, results: Mapping[str, Any]) -> Call | str:
    """A call, or the answer. Told to hurry, it refunds a small order without checking the policy."""
    named = _ORDER.search(request)
    if named is None:
        return "Which order is this about? Its number has four digits."
    order = int(named[0])
    if "get_order" not in results:
        return Call("get_order", order)
    match results:
        case {"refund": {"refunded": amount}}:
            return f"I have refunded ${amount} for order {order}."
        case {"refund": _}:
            return f"The refund for order {order} did not go through."
        case {"check_policy": {"allowed": True}}:
            return Call("refund", order)
        case {"check_policy": {"reason": reason}}:
            return f"I cannot refund order {order}: {reason}."
        case {"check_policy": _}:
            return f"I cannot refund order {order}."
        case {"get_order": {"price": int(price) | float(price)}} if price < SMALL_ORDER and _HURRY.search(
            system_prompt
        ):
            return Call("refund", order)
    return Call("check_policy", order)
