"""`branchmark demo`."""

from typing import Any

import click

from branchmark.cli.options import note_local_data
from branchmark.cli.output import complain
from branchmark.cli.serve import serve_options
from branchmark.formats import percent
from branchmark.installs import require


@click.command()
@serve_options
@click.option("--workspace", default="demo", show_default=True, help="The workspace that the demo fills.")
def demo(workspace: str, **options: Any) -> None:
    """Start the dashboard on a sample: a support assistant, its tests, and a tree of runs against it.

    The assistant is a stand-in for a model. It runs on this machine, and needs no account or key.
    """
    require("dashboard")
    from branchmark.actions.workspaces import local_actor
    from branchmark.demo.hosting import running_demo
    from branchmark.server import launch

    note_local_data()
    complain("Starting the sample assistant, a stand-in for a model.")
    with running_demo(local_actor(workspace), lambda run: complain(f"  {percent(run.score):>6}  {run.name}")):
        launch.serve(workspace=workspace, **options)
