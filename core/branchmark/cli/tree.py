"""`branchmark tree`."""

from collections.abc import Iterator
from typing import Any

import click

from branchmark import formats
from branchmark.actions.tree import experiment_tree
from branchmark.cli.options import json_option, where_options
from branchmark.cli.output import print_json, say
from branchmark.connection import connect
from branchmark.lineage import wording
from branchmark.lineage.forest import Forest, without_archived
from branchmark.sdk.busy import busy

MAX_INDENT = 48  # characters; a long chain would otherwise leave the screen, and take quadratic space


@click.command()
@click.option("--archived", is_flag=True, help="Include archived runs.")
@json_option
@where_options
def tree(archived: bool, as_json: bool, **where: Any) -> None:
    """Show every run under its parent, with what changed and whether it helped."""
    with busy("Reading the runs"):
        whole = connect(**where).call(experiment_tree, archived=archived or not as_json)
    if as_json:
        print_json(whole)
        return
    shown = whole if archived else without_archived(whole)
    say("\n".join(_lines(Forest(shown))) or "No runs yet. Start with `branchmark run` or `branchmark log`.")
    for outside in whole.production_without_experiment:
        say(f"In production with no experiment: {outside.model} version {outside.version}")
    for node in whole.nodes:
        if node.archived and node.stage == "production":
            say(f"Archived, and still in production: {node.name}")


def _lines(forest: Forest) -> Iterator[str]:
    indents: dict[str, str] = {}
    for run_id in forest.order:
        parent = forest.parents.get(run_id)
        if parent is None:
            indents[run_id] = ""
            yield _describe(forest, run_id)
            continue
        indent, last = indents[parent], forest.children[parent][-1] == run_id
        deeper = indent + ("   " if last else "│  ")
        indents[run_id] = deeper if len(deeper) <= MAX_INDENT else indent
        origin = f"  (from {forest.nodes[parent].name})" if len(deeper) > MAX_INDENT else ""
        yield indent + ("└─ " if last else "├─ ") + _describe(forest, run_id) + origin


def _describe(forest: Forest, run_id: str) -> str:
    node, edge = forest.nodes[run_id], forest.edges.get(run_id)
    parts = [
        node.name,
        "" if node.status == "succeeded" else node.status,
        "" if node.score is None else wording.selection_score(node),
        "" if node.holdout_score is None else f"held-out {formats.score(node.holdout_score, node.kind)}",
        formats.count(node.errors, "error") if node.errors else "",
        wording.outcome(node, edge) if edge or node.parent_deleted else "",
        wording.caveat(node, edge),
        f"[{edge.label}]" if edge else "",
        *(f"★ {marker}" for marker in wording.markers(node)),
        "archived" if node.archived else "",
    ]
    return "  ".join(filter(None, parts))
