"""The command that audits a run."""

from typing import Any

import click

from branchmark import formats
from branchmark.actions.audits import AuditReport, Unreviewed, get_audit, unreviewed
from branchmark.actions.reviews import ReviewChange, change_review
from branchmark.analysis.reviews import Rate
from branchmark.cli.options import json_option, where_options
from branchmark.cli.output import complain, print_json, say, table
from branchmark.connection import Connection, connect
from branchmark.errors import BadInput
from branchmark.sdk import audits
from branchmark.store.tables.reviews import ReviewVerdict

_VERDICTS: dict[str, ReviewVerdict] = {"p": "pass", "f": "fail"}


@click.command()
@click.argument("run")
@click.option("--size", type=int, metavar="N", help="Draw a sample of N results, or extend it to N.")
@click.option("--review", "ask", is_flag=True, help="Show each result that waits, and ask for your verdict.")
@click.option("--unreviewed", "listed", is_flag=True, help="List the results that wait, with their outputs.")
@click.option("--reviews", metavar="FILE", help="Store its reviews. It has the columns test_id, repeat and review.")
@json_option
@where_options
def audit(
    run: str, size: int | None, ask: bool, listed: bool, reviews: str | None, as_json: bool, **where: Any
) -> None:
    """Correct a run's score by people's reviews of a random sample.

    With RUN alone, show the corrected score and each metric's false passes and false failures. With --size and
    --json, print the sample. The machine's verdicts are never shown.
    """
    if ask and (listed or as_json):
        raise BadInput("--review asks a person, so it goes with neither --unreviewed nor --json.")
    connection = connect(**where)
    found = audits.audit(run, size, reviews=reviews, **where)
    if listed:
        waiting = connection.call(unreviewed, found.run_id)
        print_json(waiting) if as_json else say("\n".join(map(_described, waiting)))
    elif as_json:
        print_json(found if size is None else found.sample)
    else:
        if ask:
            _ask(connection, found.run_id)
            found = connection.call(get_audit, found.run_id)
        _print_report(found)


def _ask(connection: Connection, run_id: str) -> None:
    """Each result is fetched when its turn comes, as a colleague may have reviewed it meanwhile."""
    skipped, given = 0, list[Unreviewed]()
    while waiting := connection.call(unreviewed, run_id, skipped, 1):
        say(_described(result := waiting[0]))
        keys = click.Choice(list("pfsuq" if given else "pfsq"), case_sensitive=False)
        asked = f"[p]ass, [f]ail, [s]kip for now{', [u]ndo' * bool(given)} or [q]uit"
        answer = click.prompt(f"\n{len(given):,} given. {asked}", type=keys, show_choices=False)
        if answer == "q":
            return
        if answer == "s":
            skipped += 1
        elif answer == "u":
            last = given.pop()
            connection.call(change_review, run_id, ReviewChange(test_id=last.test_id, repeat=last.repeat, undo=True))
        else:
            change = ReviewChange(test_id=result.test_id, repeat=result.repeat, verdict=_VERDICTS[answer])
            connection.call(change_review, run_id, change)
            given.append(result)


def _described(result: Unreviewed) -> str:
    parts = {
        "Messages": result.history,
        "Prompt": [result.prompt],
        "Context": result.context,
        "Tool calls": result.calls,
        "Output": [result.output],
        "Expected": result.expected,
    }
    lines = [f"\nTest {formats.shorten(result.test_id, 200)}" + f", repeat {result.repeat}" * bool(result.repeat)]
    for label, texts in parts.items():
        if texts:
            lines += [f"{label}:", *(f"  {line}" for text in texts for line in text.splitlines())]
    return "\n".join(lines)


def _print_report(found: AuditReport) -> None:
    say(repr(found))
    if found.correction:
        say(
            f"The machine's score is {formats.percent(found.score)}"
            + (f", by {found.metric}." if found.metric else ".")
        )
        rows = [(one.metric, *_cells(one.false_passes), *_cells(one.false_failures)) for one in found.metrics]
        say(table(("metric", "false passes", "95% interval", "false failures", "95% interval"), rows))
    if found.waiting or not found.sample:
        step = "--review" if found.sample else "--size 50"
        complain(f"Next: branchmark audit {found.run_id} {step}")


def _cells(rate: Rate) -> tuple[str, str]:
    return str(rate), formats.rate_interval(rate.interval) if rate.interval else ""
