"""`branchmark endpoints`, `metrics` and `behaviors`: listing, storing and deleting what a run can name."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import click

from branchmark.access.actor import Actor
from branchmark.actions.behaviors import delete_behavior, list_behaviors
from branchmark.actions.endpoints import delete_endpoint, list_endpoints
from branchmark.actions.metrics import delete_metric, list_metrics
from branchmark.cli.options import json_option, pairs, where_options
from branchmark.cli.output import print_json, print_table, report, say, table
from branchmark.cli.spec_options import text_or_file, typed_value
from branchmark.connection import connect
from branchmark.errors import BadInput
from branchmark.metrics.describe import describe
from branchmark.metrics.installed import installed_metrics
from branchmark.metrics.kinds import all_kinds
from branchmark.metrics.rubrics import RUBRICS
from branchmark.sdk import definitions
from branchmark.yaml_text import read_yaml

_description = click.option("--description", metavar="TEXT")
_set = click.option("--set", "fields", multiple=True, metavar="FIELD=VALUE", help="A value is JSON, text or @FILE.")
_file = click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Its fields in YAML, under the flags.",
)


def _listing(show: Callable[..., None]) -> click.Group:
    """A command that lists, unless a subcommand follows it."""

    @click.group(show.__name__, help=show.__doc__, invoke_without_command=True)
    @where_options
    @json_option
    @click.pass_context
    def group(context: click.Context, /, **options: Any) -> None:
        if not context.invoked_subcommand:
            show(**options)
        elif any(options.values()):
            raise BadInput(f"Write the options after `{context.invoked_subcommand}`.")

    return group


def _add_delete(group: click.Group, action: Callable[[Actor, str], None], about: str) -> None:
    @group.command("delete", help=about)
    @click.argument("name")
    @where_options
    def delete(name: str, **where: Any) -> None:
        connect(**where).call(action, name)
        say(f"Deleted {name}.")


@_listing
def endpoints(as_json: bool, **where: Any) -> None:
    """List the stored endpoints."""
    found = connect(**where).call(list_endpoints)
    rows = ((e.name, e.project, e.config.url, e.config.model or "", "stored" if e.has_secret else "") for e in found)
    report(as_json, found, table(["ENDPOINT", "PROJECT", "URL", "MODEL", "SECRET"], rows))


@_listing
def metrics(as_json: bool, **where: Any) -> None:
    """List the workspace's metrics, and all else that --metric takes."""
    rows = connect(**where, create=True).call(list_metrics)
    if as_json:
        print_json([{"id": row.id, "description": row.description, **dict(row.definition)} for row in rows])
        return
    say(table(["METRIC", "PASSES WHEN"], [(row.name, describe(row.definition)) for row in rows]))
    shorthands = [
        (f"{kind.kind}:{kind.argument.upper()}" if kind.argument else kind.kind, kind.title) for kind in all_kinds()
    ]
    shorthands += [(f"{name}:ENDPOINT", f"LLM judge: {rubric.about}") for name, rubric in RUBRICS.items()]
    shorthands += [(name, "Installed function") for name in installed_metrics()]
    print_table(["WITHOUT STORING ONE", "KIND"], shorthands, apart=True)


@_listing
def behaviors(as_json: bool, **where: Any) -> None:
    """List the behaviors, with their default metrics."""
    connection = connect(**where)
    found, names = connection.call(list_behaviors), {row.id: row.name for row in connection.call(list_metrics)}
    own = {row.name: [names[id] for id in row.metric_ids] for row in found}
    records = [row.model_dump(include={"id", "name", "description"}) | {"metrics": own[row.name]} for row in found]
    report(as_json, records, table(["BEHAVIOR", "METRICS"], ((name, ", ".join(own[name])) for name in own)))


@endpoints.command("save")
@click.argument("name")
@click.option("--url", metavar="BASE_URL", help="By default, of an OpenAI-compatible API.")
@click.option("--model", metavar="M", help="Used where a run names none.")
@click.option("--api-key-env", metavar="VAR", help="The variable that holds the key, which is stored encrypted.")
@click.option(
    "--curl",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    metavar="FILE",
    help="A curl command that calls it, under all else. - is standard input.",
)
@click.option("--project", metavar="NAME")
@_set
@_file
@where_options
def save_endpoint(name: str, fields: tuple[str, ...], file: Path | None, curl: TextIO | None, **options: Any) -> None:
    """Store an endpoint, in place of any of that name. Without a new key, the stored one stays."""
    flags = {flag: options.pop(flag) for flag in ("url", "model", "api_key_env")}
    config = _fields(file, fields, flags)
    if curl:
        from branchmark.endpoints.curl.endpoint import from_curl

        pasted = from_curl(curl.read())
        for note in pasted.notes:
            say(note)
        key = None if config.get("api_key_env") else pasted.secret.key or None
        config, options = (
            pasted.config | config,
            options | {"secret": key, "secret_headers": pasted.secret_headers or None},
        )
    say(f"Saved {definitions.save_endpoint(name, config, **options).name}.")


@metrics.command("save")
@click.argument("name")
@click.argument("kind", required=False)
@_set
@_file
@_description
@where_options
def save_metric(name: str, kind: str | None, fields: tuple[str, ...], file: Path | None, **options: Any) -> None:
    """Store a metric of a KIND or a ready rubric, in place of any of that name."""
    say(f"Saved {definitions.save_metric(name, _fields(file, fields, {'kind': kind}), **options).name}.")


@behaviors.command("save")
@click.argument("name")
@click.option("--metric", "metrics", multiple=True, metavar="NAME", help="A stored metric that scores its tests.")
@_description
@where_options
def save_behavior(name: str, **options: Any) -> None:
    """Store a behavior, in place of any of that name."""
    say(f"Saved {definitions.save_behavior(name, **options).name}.")


_add_delete(endpoints, delete_endpoint, "Delete an endpoint and its secret. Past runs keep their snapshots of it.")
_add_delete(metrics, delete_metric, "Delete a metric, and take it off the behaviors and test sets that have it.")
_add_delete(behaviors, delete_behavior, "Delete a behavior. Tests keep it as their label.")


def _fields(file: Path | None, given: tuple[str, ...], flags: dict[str, Any]) -> dict[str, Any]:
    fields = read_yaml(file.read_bytes(), str(file)) if file else {}
    if not isinstance(fields, dict):
        raise BadInput(f"{file} must hold keys and values.")
    for name, text in pairs(given, "--set").items():
        fields[name] = text_or_file(text) if text.startswith("@") else typed_value(text, exact=False)
    return fields | {name: value for name, value in flags.items() if value is not None}
