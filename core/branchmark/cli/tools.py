"""Each tool's calls, errors and time, in the terminal."""

from collections.abc import Mapping
from itertools import islice

from branchmark.cli.output import say, table
from branchmark.formats import count, shorten

SHOWN_TOOLS = 20


def print_tools(tools: Mapping[str, Mapping[str, str]]) -> None:
    """Takes each tool's figures by their titles."""
    if not tools:
        return
    titles = map(str.lower, next(iter(tools.values())))
    # A CI runner obeys some lines of a log, so a name starts none.
    rows = [(f"tool {shorten(name, 40)}", *texts.values()) for name, texts in islice(tools.items(), SHOWN_TOOLS)]
    say("\n" + table(("", *titles), rows))
    if len(tools) > SHOWN_TOOLS:
        say(f"And {count(len(tools) - SHOWN_TOOLS, 'more tool')}.")
