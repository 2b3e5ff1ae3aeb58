"""`branchmark log` and `branchmark adopt`."""

import os
import sys
from pathlib import Path
from typing import Any, BinaryIO, get_args

import click

from branchmark.actions.tracking import log_experiments, summary_of
from branchmark.cli.options import json_option, pairs, where_options
from branchmark.cli.output import complain, print_json, report, say
from branchmark.connection import connect, take_where
from branchmark.errors import BadInput, validating
from branchmark.formats import count
from branchmark.model.experiment import Direction, ExperimentType
from branchmark.sdk.busy import busy
from branchmark.tracking.log_file import read_log


@click.command()
@click.argument("file", type=click.File("rb"))
@where_options
@json_option
def log(file: BinaryIO, as_json: bool, **where: Any) -> None:
    """Log tracked experiments from a JSON Lines file, or from standard input with `-`.

    The file is stored whole or not at all. Logging it again changes nothing. A line's `predictions` may name a CSV or
    Parquet file, relative to FILE.
    """
    data = file.read()
    with busy("Logging") as note:
        path = Path(getattr(file, "name", "<stdin>"))
        entries = read_log(data, path.name, path.parent)
        receipts = connect(**where, create=True).call(
            log_experiments, entries, on_progress=lambda done: note(f"{done:,} of {len(entries):,}")
        )
    for place, receipt in zip(entries, receipts, strict=True):
        for problem in receipt.notes:
            complain(f"{place}: {problem}")
    report(as_json, receipts, summary_of(receipt.outcome for receipt in receipts))


@click.command()
@click.argument("url")
@click.option("--metric", help="The metric that selects. Without it, the experiments and metrics are listed.")
@click.option("--dataset", metavar="NAME", help="The dataset that selects, where the metric is logged for several.")
@click.option("--holdout-metric", help="The held-out metric: shown beside the score, never ranked.")
@click.option("--holdout-dataset", metavar="NAME", help="The dataset of the held-out score.")
@click.option("--direction", type=click.Choice(get_args(Direction)), help="Which is better. Usual names need none.")
@click.option("--type", type=click.Choice(get_args(ExperimentType)), default="supervised", show_default=True)
@click.option("--experiment", "experiments", multiple=True, metavar="NAME", help="Only these experiments.")
@click.option("--target", help="Rank all the runs together, under this target. By default, each experiment apart.")
@click.option("--nested", is_flag=True, help="Also adopt nested runs, such as folds and trials.")
@click.option("--registry/--no-registry", default=True, help="Adopt model versions and their aliases.")
@click.option("--curves/--no-curves", default=True, help="Adopt each metric that was logged with steps as a curve.")
@click.option("--alias", "aliases", multiple=True, metavar="ALIAS=STAGE", help="The stage that an alias stands for.")
@click.option(
    "--replace-production/--keep-production",
    default=None,
    help="Whether MLflow's production version replaces one that was put there here. By default, it asks.",
)
@click.option("--token-env", metavar="VAR", help="The environment variable that holds MLflow's token.")
@where_options
@json_option
def adopt(url: str, aliases: tuple[str, ...], token_env: str | None, as_json: bool, **choices: Any) -> None:
    """Adopt the runs and the registry of the MLflow server at URL. It is safe to repeat.

    With --server, it is the team's server that calls MLflow.
    """
    from branchmark.actions.adopt import Adopted, adopt_mlflow, survey_mlflow
    from branchmark.tracking.adoption import Adoption

    connection, token = connect(**take_where(choices), create=True), os.environ.get(token_env) if token_env else None
    if token_env and not token:
        raise BadInput(f"The environment variable {token_env} is not set.")
    if choices["metric"] is None:
        found = connection.call(survey_mlflow, url, token=token, experiments=choices["experiments"])
        listed = f"Experiments: {', '.join(found.experiments)}\nMetrics: {', '.join(found.metrics) or 'none'}"
        listed += "".join(f"\nDatasets of {key}: {', '.join(names)}" for key, names in sorted(found.datasets.items()))
        raise BadInput(f"Say which metric selects, with --metric.\n{listed}")
    with validating("adopt"):
        asked = Adoption.model_validate(choices | {"aliases": pairs(aliases, "--alias")})

    def adopted(asked: Adoption) -> Adopted:
        with busy("Adopting") as note:
            return connection.call(
                adopt_mlflow, url, asked, token=token, on_progress=lambda read: note(count(read, "run"))
            )

    done = adopted(asked)
    if as_json:
        print_json(done)
        return
    say("\n".join([done.summary, *done.notes, *map(str, done.conflicts)]))
    if done.conflicts and sys.stdin.isatty():
        replace = click.confirm("Put MLflow's in production, and archive what is there?")
        adopted(asked.model_copy(update={"replace_production": replace}))
        say("MLflow's is in production." if replace else "Production stays as it is.")
    elif done.conflicts:
        say("Production stays as it is. To decide, adopt again with --replace-production or --keep-production.")
