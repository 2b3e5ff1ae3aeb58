"""Writing to the terminal. Names, prompts and outputs are users' text, so control characters are made visible."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import click
from pydantic_core import to_json

from branchmark.formats import count, printable, shorten
from branchmark.sdk.streams import unless_closed

SHOWN_TOOLS = 20


def say(text: str) -> None:
    with unless_closed(sys.stdout):
        click.echo(printable(text))


def say_lines(lines: Iterable[str]) -> None:
    """Each stays one line: a CI runner obeys some lines of a log, so users' text must start none."""
    for line in lines:
        say(" ".join(line.split()))


def complain(text: str) -> None:
    """Errors and progress go to standard error."""
    with unless_closed(sys.stderr):
        click.echo(printable(text), err=True)


def print_json(value: object) -> None:
    """Takes dataclasses and pydantic models too."""
    with unless_closed(sys.stdout):
        sys.stdout.buffer.write(printable(to_json(value, inf_nan_mode="null").decode()).encode() + b"\n")


def report(as_json: bool, value: object, *texts: str) -> None:
    """A command's result: the value as JSON, or else the texts that are not empty."""
    if as_json:
        print_json(value)
    elif any(texts):
        say("\n".join(filter(None, texts)))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], *, apart: bool = False) -> None:
    """Nothing without rows. `apart` leaves an empty line above it."""
    if rows:
        say("\n" * apart + table(header, rows))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[printable(" ".join(str(cell).split())) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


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
