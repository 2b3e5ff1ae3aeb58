"""Refusing an option that is given twice. Click would take the last value, and ignore the others."""

import click

from branchmark.errors import BadInput


def refuse_repeats(group: click.Group, context: click.Context, words: list[str]) -> None:
    """`words` begin with the name of one of the group's commands."""
    command = group.get_command(context, words[0]) if words else None
    if isinstance(command, click.Group):
        refuse_repeats(command, context, words[1:])
    elif command:
        options = [option for option in command.params if isinstance(option, click.Option) and not option.is_flag]
        every = [click.Option([f"n{at}", *option.opts], multiple=True) for at, option in enumerate(options)]
        lenient = {"ignore_unknown_options": True, "allow_extra_args": True, "resilient_parsing": True}
        parsed = click.Command(None, lenient, params=list(every), add_help_option=False).make_context(None, words[1:])
        for option, values in zip(options, (parsed.params[each.name or ""] for each in every), strict=True):
            if not option.multiple and len(set(values or ())) > 1:
                raise BadInput(f"{option.opts[-1]} is given more than once, but takes one value.")
