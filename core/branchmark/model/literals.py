"""Lists and dictionaries as Python prints them, which is how pandas saves a cell that holds one."""

import ast
import re
import warnings
from typing import Any

_LONGEST = 200_000  # Python's parser takes far more memory than the text that it reads


def python_literal(text: str) -> list[Any] | dict[Any, Any] | None:
    # NumPy writes ['a' 'b'], which Python would read as the one text 'ab'.
    if len(text) > _LONGEST or re.search(r"""['"]\s+['"]""", text):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            literal = ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return literal if isinstance(literal, list | dict) else None
