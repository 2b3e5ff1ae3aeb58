import importlib
import os
import platform
from datetime import date

import click

SUITES = ("stopping", "audits", "peers", "scale", "pages", "features", "evidence", "curves")


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--quick", is_flag=True, help="Smaller inputs, to try a change. Its figures are not the documented ones.")
@click.option("--view", "views", multiple=True, help="Of the suite `pages`, only the views whose names start so.")
def main(suites: tuple[str, ...], quick: bool, views: tuple[str, ...]) -> None:
    """Times Branchmark, and prints Markdown tables. By default it runs every suite."""
    machine = f"{os.cpu_count()} cores, {platform.machine()}, {platform.system()}, Python {platform.python_version()}"
    print(f"{date.today()}: {machine}")
    if views:
        importlib.import_module("benchmarks.pages").run_views(quick, views)
        return
    for suite in suites or SUITES:
        print(f"\n## {suite}\n", flush=True)
        importlib.import_module(f"benchmarks.{suite}").run(quick)


main()
