"""The `branchmark` command. Each subcommand's module is imported only when it is called."""

import importlib
from typing import Any

import click

from branchmark.cli.output import complain
from branchmark.errors import BadInput, BranchmarkError
from branchmark.model.base import is_unicode

COMMANDS = {
    "adopt": "tracking:adopt",
    "archive": "runs:archive",
    "audit": "audits:audit",
    "backup": "storage:backup",
    "behaviors": "definitions:behaviors",
    "cancel": "runs:cancel",
    "compare": "analysis:compare",
    "config": "runs:config",
    "convert": "convert:convert",
    "curves": "artifacts:curves",
    "db": "storage:db",
    "delete": "runs:delete",
    "demo": "serve:demo",
    "diagnose": "diagnostics:diagnose",
    "duplicate": "runs:duplicate",
    "endpoints": "definitions:endpoints",
    "files": "artifacts:files",
    "follow": "analysis:follow",
    "gate": "analysis:gate",
    "helped": "analysis:helped",
    "import-inspect": "inspect_logs:import_inspect",
    "link": "serve:link",
    "log": "tracking:log",
    "mcp": "agents:mcp",
    "metrics": "definitions:metrics",
    "plan": "plans:plan",
    "rebuild": "plans:rebuild",
    "registry": "registry:registry",
    "rerun": "execute:rerun",
    "rescore": "execute:rescore",
    "restore": "storage:restore",
    "results": "analysis:results",
    "resume": "execute:resume",
    "review": "analysis:review",
    "run": "execute:run",
    "runs": "runs:runs",
    "serve": "serve:serve",
    "set-parent": "runs:set_parent",
    "slices": "analysis:slices",
    "sweep": "sweep:sweep",
    "tests": "testsets:tests",
    "tree": "tree:tree",
    "upload": "runs:upload",
    "troubled": "analysis:troubled",
    "trust": "trust:trust",
    "worker": "worker:worker",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(importlib.import_module(f"branchmark.cli.{module}"), name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        refuse_repeats(self, ctx, args)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            if unreadable := [word for word in ctx.args if not is_unicode(word)]:
                raise BadInput(f"The argument {unreadable[0]!a} is not text in UTF-8.")
            return super().invoke(ctx)
        except BranchmarkError as error:
            complain(f"Error: {error}")
            ctx.exit(2 if isinstance(error, BadInput) else 1)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="branchmark")
def main() -> None:
    """Run test sets against AI endpoints, track experiments, and see what helped.

    Exit status: 0 done; 1 the run did not succeed, or a gate failed; 2 bad input.
    """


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
